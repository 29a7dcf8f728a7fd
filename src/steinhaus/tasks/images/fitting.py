"""The engine's k-means on float32 rows, without an estimator's imports and checks."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.kmeans.fit import Solution, fit_from_starts
from steinhaus.kmeans.search.effort import improve_fit
from steinhaus.kmeans.seeding.starts import Start, greedy_plusplus
from steinhaus.kmeans.swaps.search import search_swaps

_COARSE_ITERATIONS, _FINE_ITERATIONS = 10, 5
_BUDGET, _PATIENCE = 1e7, 3  # on photos, seven times the search gains only 0.3%


def fit_centers(points: Array, weights: Array | None, k: int, seed: int) -> Solution:
    """Fit as `KMeans` does by default, with at most as many clusters as there are rows."""
    rng = np.random.default_rng(seed)
    data = Dataset(np.ascontiguousarray(points), weights)
    fit = fit_from_starts([greedy_plusplus(data, min(k, len(points)), rng)])
    return improve_fit(fit, "normal", rng).solution


def fit_coarse_to_fine(coarse: Dataset, points: Array, weights: Array, k: int, seed: int) -> Array:
    """Search briefly on `coarse`, then refine the centres on the points that it summarises."""
    rng = np.random.default_rng(seed)
    start = greedy_plusplus(coarse, min(k, coarse.n_rows), rng)
    draft = fit_from_starts([start], max_iter=_COARSE_ITERATIONS).solution
    centers = search_swaps(draft.centers, draft.labels, rng, _BUDGET, _PATIENCE).centers().values
    start = Start(CenterSet.at(Dataset(points, weights, also_cover=centers), centers))
    return fit_from_starts([start], max_iter=_FINE_ITERATIONS).solution.centers.values
