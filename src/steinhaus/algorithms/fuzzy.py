"""A whole fuzzy c-means fit: restarts of the loop, of which the lowest objective is kept."""

from collections.abc import Callable, Iterable

import numpy as np

from steinhaus.algorithms.kmeans import Fit, Solution
from steinhaus.algorithms.lloyd import Run, Step, run_lloyd
from steinhaus.algorithms.restarts import best_run, root_cost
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
    tol = max(tol, _ROUNDING)

    def fit_from(centers: CenterSet) -> tuple[FuzzyPartition, Run]:
        partition = FuzzyPartition(centers, m)
        run = run_lloyd(partition, max_iter, tol, observe)
        # The loop also takes settled labels for convergence, but fuzzy centres go on moving.
        is_moving = partition.shift > tol * run.history[-1].inertia / centers.data.total_weight
        if run.ending == "converged" and is_moving:
            run.ending = "max_iter"
        return partition, run

    best, run, _ = best_run(map(fit_from, starts), root_cost)
    labels, data = nearest_centers(best.centers), best.data
    weights = np.bincount(labels, data.weigh(np.ones(data.n_rows)), len(best.centers))
    return Fit(Solution(best.centers, labels, best.cost, weights, has_ties=True), run, "fuzzy")
