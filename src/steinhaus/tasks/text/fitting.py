"""Spherical k-means, set up for texts."""

import numpy as np
from scipy.sparse import csr_array

from steinhaus.base.arrays import Matrix
from steinhaus.kmeans.spherical import SphericalKMeans

# A run on texts misses one of a few topics about one time in three. Among many, luck evens out.
_MOST_RUNS, _CLUSTERS_IN_ALL_RUNS = 8, 72
_RUNS_WORK = 3e7  # values x clusters that all runs together may cost per pass


def fit_directions(
    points: Matrix, weights: np.ndarray | None, k: int, seed: int
) -> SphericalKMeans:
    """Return the best of several whole runs, as on texts a good start says little about the end."""
    n_runs = int(np.clip(min(_RUNS_WORK / points.size, _CLUSTERS_IN_ALL_RUNS) / k, 1, _MOST_RUNS))
    return SphericalKMeans(k, n_init=n_runs, random_state=seed).fit(points, sample_weight=weights)


def best_fit(
    points: Matrix, copies: np.ndarray, k: int, starts: list[int], seed: int
) -> SphericalKMeans:
    """Fit distinct points with so many copies each, from the rows `starts` if there are any."""
    weights = copies if copies.max() > 1 else None
    if starts:
        estimator = SphericalKMeans(k, init=csr_array(points[starts]).toarray())
        sizes = np.bincount(estimator.fit(points, sample_weight=weights).labels_, copies, k)
        estimator.cluster_centers_ = estimator.cluster_centers_[np.argsort(-sizes, kind="stable")]
        return estimator
    return fit_directions(points, weights, k, seed)
