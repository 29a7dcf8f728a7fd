"""Labelling rows by centres that no single fit gave."""

import numpy as np

from steinhaus.estimators.kmeans import KMeans


def nearest_of(centers: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Each row's nearest centre, exactly; of equal centres, the first.

    >>> nearest_of(np.array([[9.0], [0], [9]]), np.array([[1.0], [8]])).tolist()
    [1, 0]
    """
    if not len(matrix):
        return np.empty(0, np.intp)
    places = np.sort(np.unique(centers, axis=0, return_index=True)[1])
    # Fitted to themselves, the centres stay where they are.
    model = KMeans(len(places), init=centers[places]).fit(centers[places])
    return np.asarray(places[model.predict(matrix)])
