"""A whole k-means fit: restarts of the loop, and the numbering of the best."""

from collections.abc import Iterable
from dataclasses import dataclass

from steinhaus.algorithms import one_by_one
from steinhaus.algorithms.lloyd import Observer, Run, run_lloyd
from steinhaus.algorithms.numbering import renumber, standard_order
from steinhaus.algorithms.starts import Start
from steinhaus.engine.centers import CenterSet
from steinhaus.engine.partition import Partition
from steinhaus.engine.passes import nearest_centers
from steinhaus.kernels.layouts import Array


@dataclass
class Solution:
    """Centres and their exact labels. The cost and the weights are in the frame's units."""

    centers: CenterSet
    labels: Array
    cost: float
    weights: Array
    has_ties: bool

    @classmethod
    def of(cls, partition: Partition) -> "Solution":
        """The result of a finished partition, without its bounds and sums."""
        cost, weights = partition.measure_cost(), partition.count_weights()
        return cls(partition.centers, partition.labels, cost, weights, partition.ties > 0)

    def beats(self, other: "Solution") -> bool:
        ratio = other.centers.data.frame.scale / self.centers.data.frame.scale
        return self.cost * ratio * ratio < other.cost

    def in_standard_order(self) -> tuple[Array, Array]:
        """The centres and labels, renumbered. A tied row goes to its lowest new number."""
        order = standard_order(self.weights, self.centers.values)
        centers = self.centers.values[order]
        if self.has_ties:
            return centers, nearest_centers(CenterSet.at(self.centers.data, centers))
        return centers, renumber(self.labels, order)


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
) -> Fit:
    """Run the loop from each start and keep the lowest cost."""

    def fit_from(start: Start) -> Fit:
        if algorithm in one_by_one.METHODS:
            partition, run = one_by_one.run_one_by_one(start, algorithm, max_iter, tol, observe)
            return Fit(Solution.of(partition), run, algorithm)
        partition = Partition(start.centers, algorithm, start.hints)
        run = run_lloyd(partition, max_iter, tol, observe)
        return Fit(Solution.of(partition), run, partition.choice.main_name)

    best = None
    for fit in map(fit_from, starts):
        if best is None or fit.solution.beats(best.solution):
            best = fit
        if fit.run.ending == "callback":
            best.run.ending = "callback"
            break
    assert best is not None
    return best
