"""Labelling rows by centres that no single fit gave."""

import numpy as np

from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.labelling.choice import label_rows


def nearest_of(centers: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return each row's nearest centre, exactly; of equal centres, the first.

    >>> nearest_of(np.array([[9.0], [0], [9]]), np.array([[1.0], [8]])).tolist()
    [1, 0]
    """
    if not len(matrix):
        return np.empty(0, np.int32)
    dtype = np.result_type(np.float32, centers, matrix)
    centers = np.ascontiguousarray(centers, dtype)
    data = Dataset(np.ascontiguousarray(matrix, dtype), also_cover=centers)
    return label_rows(CenterSet.at(data, centers))
