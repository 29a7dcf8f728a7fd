"""The engine's k-means on float32 rows, without an estimator's imports and checks."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.kmeans.effort import default_solution
from steinhaus.kmeans.fit import Solution, fit_from_starts
from steinhaus.kmeans.seeding.starts import Start

_FINE_ITERATIONS = 5
_MOST_SEARCHED = 32  # with more colours, a search doubles the time to gain 1 or 2%


def fit_centers(points: Array, weights: Array | None, k: int, seed: int) -> Solution:
    """Fit as `KMeans` does by default, with at most as many clusters as there are rows."""
    data = Dataset(np.ascontiguousarray(points), weights)
    return default_solution(data, min(k, len(points)), np.random.default_rng(seed))


def fit_coarse_to_fine(coarse: Dataset, points: Array, weights: Array, k: int, seed: int) -> Array:
    """Fit `coarse`, then refine the centres on the points that it summarises."""
    rng, effort = np.random.default_rng(seed), "normal" if k <= _MOST_SEARCHED else "draft"
    centers = default_solution(coarse, min(k, coarse.n_rows), rng, effort).centers.values
    if coarse.n_rows == len(points):
        return centers
    start = Start(CenterSet.at(Dataset(points, weights, also_cover=centers), centers))
    return fit_from_starts([start], max_iter=_FINE_ITERATIONS).solution.centers.values
