"""The short search that follows a run of the loop; see `kmeans.swaps.kernels`."""

import math

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.kmeans.swaps.state import SwapSearch, distance_work

# A unit of work takes about a fifth of a nanosecond.
_LEAST_BUDGET = 2.5e5  # times the square root of the number of centres
_DISTANCES_PER_ROW_AND_CENTER = 1.5
_MOST_DISTANCES_PER_ROW = 70
# Cutting the cost by this share doubles the budget, as more large gains are then likely.
_WORTH_A_BUDGET = 0.03
# Shares of one cluster's cost: a swap must gain the first, a round's transfers the second.
_NEGLIGIBLE, _WORTH_A_ROUND = 5e-4, 5e-2
_FAILURES_PER_CENTER = 3
# Shares of the budget: for one round, and for swaps that fail in a row. Most gains come early.
_ROUND_SHARE, _FAILED_SHARE = 1 / 3, 1 / 6
_SHORTEST_ROUND, _FEWEST_FAILED = 4e6, 2e6


def least_budget(n_centers: int) -> float:
    """Return what even a tiny job may spend. More centres leave more to be put right."""
    return _LEAST_BUDGET * math.sqrt(n_centers)


def normal_budget(data: Dataset, n_centers: int) -> float:
    """Return about the work of the run that the search follows, and more where that is tiny."""
    per_row = min(_DISTANCES_PER_ROW_AND_CENTER * n_centers, _MOST_DISTANCES_PER_ROW)
    return least_budget(n_centers) + data.n_rows * per_row * (distance_work(data) + 15)


def search_swaps(
    centers: CenterSet, labels: Array, rng: np.random.Generator, budget: float, patience: float
) -> SwapSearch:
    """Search until the budget is spent, or swaps keep failing: `patience` per centre at most."""
    search = SwapSearch(centers, labels)
    n_centers = len(centers)
    first_cost, failures = search.cost, 0
    while (cost := search.cost) > 0:
        left = budget * (1 + min((1 - cost / first_cost) / _WORTH_A_BUDGET, 8)) - search.work
        if not left > 0:
            break
        n_trials = min(max(n_centers // 2, 16), math.ceil(patience * n_centers) - failures)
        uniforms = rng.random(max(n_trials, 0))
        share = cost / n_centers
        allowance = min(left, max(_ROUND_SHARE * budget, _SHORTEST_ROUND))
        most_failed = max(_FAILED_SHARE * budget, _FEWEST_FAILED)
        result = search.run_round(uniforms, _NEGLIGIBLE * share, allowance, most_failed)
        kept = result.gains.nonzero()[0]
        failures = len(result.gains) - 1 - kept[-1] if len(kept) else failures + len(result.gains)
        is_over = result.is_exhausted or failures >= patience * n_centers
        if is_over and result.settled <= _WORTH_A_ROUND * share and not len(kept):
            break
    return search


def short_search(
    centers: CenterSet, labels: Array, rng: np.random.Generator, budget: float | None = None
) -> SwapSearch:
    budget = budget or normal_budget(centers.data, len(centers))
    return search_swaps(centers, labels, rng, budget, _FAILURES_PER_CENTER)
