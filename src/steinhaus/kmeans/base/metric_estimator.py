"""What the estimators share whose inertia is a sum of plain distances, not of squares."""

import abc
import math

import numpy as np
from sklearn.utils import Tags

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.checks import check_integer
from steinhaus.base.errors import InputError
from steinhaus.base.tuning import BLOCK_PAIRS
from steinhaus.core.distances.base import Distances
from steinhaus.core.inputs import check_weights
from steinhaus.kmeans.base.center_estimator import CenterEstimator
from steinhaus.kmeans.base.inputs import Weights


def sum_of_distances(distances: Array, weights: Array | None) -> float:
    with np.errstate(over="ignore"):
        total = float((distances if weights is None else distances * weights).sum())
    if total == math.inf:
        raise InputError("The inertia exceeds float64. Rescale the data or the weights.")
    return total


class MetricEstimator(CenterEstimator, abc.ABC):
    """An estimator whose rows belong to the centre that is nearest in some metric."""

    @abc.abstractmethod
    def _distances_to_centers(self, X: MatrixLike) -> tuple[Distances, Array]:
        """Check new rows; return their distances, and which of the targets are the centres."""

    def predict(self, X: MatrixLike) -> Array:
        """Return the index of each row's nearest centre; in a tie, the lowest one."""
        distances, targets = self._distances_to_centers(X)
        return distances.nearest(targets)[0]

    def nearest(self, X: MatrixLike, n: int) -> tuple[Array, Array]:
        """Return `(distances, labels)` of each row's n nearest centres, of shape (n_rows, n).

        The nearest comes first, and of equally near ones the lowest index.
        """
        distances, targets = self._distances_to_centers(X)
        rows, n = np.arange(distances.n_rows), check_integer("n", n, 1, len(targets))
        reaches, labels = np.empty((len(rows), n)), np.empty((len(rows), n), np.int32)
        step = distances.n_threads * BLOCK_PAIRS // len(targets) + 1
        for first in range(0, len(rows), step):
            span = slice(first, first + step)
            block = distances.between(rows[span], targets)
            labels[span] = block.argsort(axis=1, kind="stable")[:, :n]
            reaches[span] = np.take_along_axis(block, labels[span], axis=1)
        return reaches, labels

    def transform(self, X: MatrixLike) -> Array:
        """Return each row's distance to each centre, as float64 of shape (n_rows, n_clusters)."""
        distances, targets = self._distances_to_centers(X)
        return distances.between(np.arange(distances.n_rows), targets)

    def score(self, X: MatrixLike, y: object = None, sample_weight: Weights = None) -> float:
        """Return minus the sum of the distances to the nearest centres; higher is better."""
        distances, targets = self._distances_to_centers(X)
        weights = check_weights(sample_weight, distances.n_rows)
        return -sum_of_distances(distances.nearest(targets)[1], weights)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags
