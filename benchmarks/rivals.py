"""The other k-means tools, each as a function that returns centres. Each is imported when used."""

from typing import Any

import numpy as np


def scikit_learn(X: Any, start: np.ndarray, n_iter: int) -> Any:
    from sklearn.cluster import KMeans

    model = KMeans(len(start), init=start, max_iter=n_iter, tol=0)
    return model.fit(X).cluster_centers_


def intelex(X: Any, start: np.ndarray, n_iter: int) -> Any:
    from sklearnex.cluster import KMeans

    return KMeans(len(start), init=start, n_init=1, max_iter=n_iter, tol=0).fit(X).cluster_centers_


def faiss_on_all_rows(X: Any, start: np.ndarray, n_iter: int) -> Any:
    import faiss

    model = faiss.Kmeans(
        X.shape[1],
        len(start),
        niter=n_iter,
        max_points_per_centroid=len(X),
        min_points_per_centroid=1,
    )
    model.train(X.astype(np.float32, copy=False), init_centroids=start.astype(np.float32))
    return model.centroids


def opencv(X: Any, labels: np.ndarray, n_centers: int, n_iter: int) -> Any:
    """It starts from labels, so it counts one iteration more for as many assignments."""
    import cv2

    criteria = cv2.TERM_CRITERIA_MAX_ITER, n_iter + 1, 0
    rows, flags = X.astype(np.float32, copy=False), cv2.KMEANS_USE_INITIAL_LABELS
    return cv2.kmeans(rows, n_centers, labels[:, None].copy(), criteria, 1, flags)[2]
