"""The engine's k-means on float32 rows, without an estimator's imports and checks."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.kmeans.fit import Solution, fit_from_starts
from steinhaus.kmeans.search.effort import improve_fit
from steinhaus.kmeans.search.swaps import search_swaps
from steinhaus.kmeans.seeding.starts import Start, greedy_plusplus

_DRAFT_ITERATIONS, _DRAFT_BUDGET, _PATIENCE = 10, 1e7, 3


def fit_centers(points: Array, weights: Array | None, k: int, seed: int) -> Solution:
    """What `KMeans` does by default, for at most as many clusters as there are rows."""
    rng, data = np.random.default_rng(seed), Dataset(np.ascontiguousarray(points), weights)
    fit = fit_from_starts([greedy_plusplus(data, min(k, len(points)), rng)])
    return improve_fit(fit, "normal", rng).solution


def draft_centers(points: Array, weights: Array, k: int, seed: int) -> Array:
    """A few iterations and a brief search. On photos, seven times the search gains only 0.3%."""
    rng, data = np.random.default_rng(seed), Dataset(points, weights)
    start = greedy_plusplus(data, min(k, len(points)), rng)
    draft = fit_from_starts([start], max_iter=_DRAFT_ITERATIONS).solution
    return search_swaps(draft.centers, draft.labels, rng, _DRAFT_BUDGET, _PATIENCE).centers().values


def refine_centers(points: Array, weights: Array, centers: Array, n_iterations: int) -> Solution:
    start = Start(CenterSet.at(Dataset(points, weights, also_cover=centers), centers))
    return fit_from_starts([start], max_iter=n_iterations).solution
