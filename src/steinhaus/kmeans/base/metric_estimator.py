"""What the estimators share whose inertia is a sum of plain distances, not of squares."""

import abc
import math
from typing import Any

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.distances.base import Distances
from steinhaus.core.inputs import check_weights
from steinhaus.kmeans.base.center_estimator import CenterEstimator


def sum_of_distances(distances: Array, weights: Array | None) -> float:
    with np.errstate(over="ignore"):
        total = float((distances if weights is None else distances * weights).sum())
    if total == math.inf:
        raise ValueError("The inertia exceeds float64. Rescale the data or the weights.")
    return total


class MetricEstimator(CenterEstimator, abc.ABC):
    """An estimator whose rows belong to the centre that is nearest in some metric."""

    @abc.abstractmethod
    def _distances_to_centers(self, X: Any) -> tuple[Distances, Array]:
        """Check new rows; return their distances, and which of the targets are the centres."""

    def predict(self, X: Any) -> Array:
        """The index of each row's nearest centre; the lowest one if several are equally near."""
        distances, targets = self._distances_to_centers(X)
        return distances.nearest(targets)[0]

    def transform(self, X: Any) -> Any:
        """Each row's distance to each centre, as float64 of shape (n_rows, n_clusters)."""
        distances, targets = self._distances_to_centers(X)
        return distances.between(np.arange(distances.n_rows), targets)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the sum of the distances to the nearest centres, so that higher is better."""
        distances, targets = self._distances_to_centers(X)
        weights = check_weights(sample_weight, distances.n_rows)
        return -sum_of_distances(distances.nearest(targets)[1], weights)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags
