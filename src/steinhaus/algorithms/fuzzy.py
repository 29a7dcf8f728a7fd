"""A whole fuzzy c-means fit: restarts of the loop, of which the lowest objective is kept."""

from collections.abc import Callable, Iterable

import numpy as np

from steinhaus.algorithms.kmeans import Fit, Solution
from steinhaus.algorithms.lloyd import Step, run_lloyd
from steinhaus.engine.centers import CenterSet
from steinhaus.engine.fuzzy import FuzzyPartition
from steinhaus.engine.passes import nearest_centers

# Memberships never stop changing in their last digits, so a tolerance of 0 means this.
_ROUNDING = 1e-26


def fit_fuzzy(
    starts: Iterable[CenterSet],
    m: float,
    max_iter: int,
    tol: float,
    observe: Callable[[FuzzyPartition, list[Step]], bool] | None = None,
) -> Fit:
    """The solution's labels and weights are those of the nearest centres."""
    best, tol = None, max(tol, _ROUNDING)
    for centers in starts:
        partition, data = FuzzyPartition(centers, m), centers.data
        run = run_lloyd(partition, max_iter, tol, observe)
        # The loop also takes settled labels for convergence, but fuzzy centres go on moving.
        is_moving = partition.shift > tol * run.history[-1].inertia / data.total_weight
        if run.ending == "converged" and is_moving:
            run.ending = "max_iter"
        labels = nearest_centers(centers)
        weights = np.bincount(labels, data.weigh(np.ones(data.n_rows)), len(centers))
        solution = Solution(centers, labels, partition.cost, weights, has_ties=True)
        if best is None or solution.beats(best.solution):
            best = Fit(solution, run, "fuzzy")
        if run.ending == "callback":
            break
    assert best is not None
    return best
