"""A whole k-means fit: restarts of the loop, and the numbering of the best."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.lloyd import Observer, Run, RunStore, run_lloyd
from steinhaus.core.numbering import standard_order
from steinhaus.core.partition import LloydSteps
from steinhaus.core.remote import export_labels, new_partition
from steinhaus.core.restarts import best_run, cost_rank, side_by_side
from steinhaus.kmeans import one_by_one
from steinhaus.kmeans.seeding.starts import Start


@dataclass
class Solution:
    """Centres and their exact labels. The cost and the weights are in the frame's units."""

    centers: CenterSet
    labels: Any  # an array, or the handle of a remote dataset
    cost: float
    weights: Array
    has_ties: bool

    @classmethod
    def of(cls, partition: LloydSteps) -> "Solution":
        """Return the result of a finished partition, without its bounds and sums."""
        cost = partition.measure_cost()
        weights = partition.count_weights()
        return cls(partition.centers, partition.labels, cost, weights, partition.ties > 0)

    @property
    def rank(self) -> tuple[float, float]:
        return cost_rank(self.cost, self.centers.data)

    def beats(self, other: "Solution") -> bool:
        return self.rank < other.rank

    def export(self, renumber: bool) -> tuple[Array, Any]:
        """Return the centres, and the labels in the form that users get.

        If clusters are renumbered by weight, a tied row goes to its lowest new number.
        """
        centers, data = self.centers.values, self.centers.data
        if not renumber:
            return centers, export_labels(data, centers, self.labels, None)
        order = standard_order(self.weights, centers)
        centers = centers[order]
        return centers, export_labels(data, centers, None if self.has_ties else self.labels, order)


@dataclass
class Fit:
    solution: Solution
    run: Run
    algorithm: str


def fit_from_starts(
    starts: Iterable[Start],
    algorithm: str = "auto",
    max_iter: int = 300,
    tol: float = 1e-4,
    observe: Observer | None = None,
    log: RunStore | None = None,
) -> Fit:
    """Run the loop from each start and keep the lowest cost.

    Small runs go side by side, unless `observe` or `log` needs them in sequence.
    """

    def fit_from(start: Start) -> tuple[Fit, Run]:
        if algorithm in one_by_one.METHODS:
            final, run = one_by_one.run_one_by_one(start, algorithm, max_iter, tol, observe)
            return Fit(Solution.of(final), run, algorithm), run
        partition = new_partition(start.centers, algorithm, start.hints)
        run = run_lloyd(partition, max_iter, tol, observe, log)
        return Fit(Solution.of(partition), run, partition.method), run

    if observe is None and log is None:
        runs = side_by_side(
            fit_from, starts, lambda start: (start.centers.data, len(start.centers))
        )
    else:
        runs = map(fit_from, starts)
    best, run, was_stopped = best_run(runs, lambda fit: fit.solution.rank)
    if was_stopped:
        run.ending = "callback"
    return best
