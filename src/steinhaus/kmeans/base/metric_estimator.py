"""What the estimators share whose inertia is a sum of plain distances, not of squares."""

import abc
import math
from collections.abc import Callable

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


def nearest_by_blocks(
    measure: Callable[[Array], Array], shape: tuple[int, int], n: int, n_threads: int
) -> tuple[Array, Array]:
    """Return each row's n lowest distances and their places, in a table that `measure` gives."""
    rows, n = np.arange(shape[0]), check_integer("n", n, 1, shape[1])
    reaches, labels = np.empty((len(rows), n)), np.empty((len(rows), n), np.int32)
    step = n_threads * BLOCK_PAIRS // shape[1] + 1
    for first in range(0, len(rows), step):
        span = slice(first, first + step)
        block = measure(rows[span])
        labels[span] = block.argsort(axis=1, kind="stable")[:, :n]
        reaches[span] = np.take_along_axis(block, labels[span], axis=1)
    return reaches, labels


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
        shape = distances.n_rows, len(targets)
        return nearest_by_blocks(
            lambda rows: distances.between(rows, targets), shape, n, distances.n_threads
        )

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
