"""A whole fuzzy c-means fit: restarts of the loop, of which the lowest objective is kept."""

from collections.abc import Iterable

from steinhaus.core.blocks.dataset import BlockDataset
from steinhaus.core.centers import CenterSet
from steinhaus.core.lloyd import Observer, Run, run_lloyd
from steinhaus.core.remote import draw_rows
from steinhaus.core.restarts import best_run, rank_of
from steinhaus.core.sampling.priority import SampleRequest
from steinhaus.kmeans.fit import Fit, Solution
from steinhaus.methods.fuzzy.blocks import BlockFuzzyPartition
from steinhaus.methods.fuzzy.partition import FuzzyPartition

# Memberships never stop changing in their last digits, so a tolerance of 0 means this.
_ROUNDING = 1e-26


def fit_fuzzy(
    starts: Iterable[CenterSet],
    m: float,
    max_iter: int,
    tol: float,
    observe: Observer | None = None,
) -> Fit:
    """The solution's weights are those of the nearest centres. It leaves the labels to be made."""
    tol = max(tol, _ROUNDING)

    def fit_from(centers: CenterSet) -> tuple[FuzzyPartition, Run]:
        steps = BlockFuzzyPartition if isinstance(centers.data, BlockDataset) else FuzzyPartition
        partition = steps(centers, m)
        run = run_lloyd(partition, max_iter, tol, observe)
        # The loop also takes settled labels for convergence, but fuzzy centres go on moving.
        is_moving = partition.shift > tol * run.history[-1].inertia / centers.data.total_weight
        if run.ending == "converged" and is_moving:
            run.ending = "max_iter"
        return partition, run

    best, run, _ = best_run(map(fit_from, starts), rank_of)
    weights = draw_rows(best.data, SampleRequest(0, 0, best.centers.values)).sizes
    return Fit(Solution(best.centers, None, best.cost, weights, has_ties=True), run, "fuzzy")
