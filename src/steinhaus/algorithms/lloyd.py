"""The loop: assign the rows, move the centres, refill empty clusters, test for convergence.

Lloyd, "Least squares quantization in PCM", IEEE Transactions on Information Theory 28, 1982.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, TypeVar

from steinhaus.engine.dataset import Dataset
from steinhaus.engine.partition import Partition


class Step(NamedTuple):
    """One iteration: the inertia after it, and the number of rows that changed cluster in it."""

    inertia: float
    moved: int


@dataclass
class Run:
    """How a run went. Its partition's labels are the nearest to its centres."""

    history: list[Step] = field(default_factory=list)
    ending: Literal["converged", "max_iter", "callback"] = "max_iter"


class Steps(Protocol):
    """What the loop advances. `Partition` describes the methods."""

    data: Dataset
    cost: float

    def assign(self) -> int: ...
    def move_centers(self) -> float: ...
    def refill_empty_clusters(self) -> bool: ...
    def lost_a_cluster(self) -> bool: ...


S = TypeVar("S", bound=Steps)

#: Sees each iteration after its centres moved, and ends the run by returning True.
Observer = Callable[[Partition, list[Step]], bool]


def run_lloyd(
    partition: S, max_iter: int, tol: float, observe: Callable[[S, list[Step]], bool] | None = None
) -> Run:
    """Iterate until the summed squared shifts are at most `tol` times the cost per weight."""
    run, data = Run(), partition.data
    moved = partition.assign()
    while len(run.history) < max_iter:
        shift = partition.move_centers()
        refilled = partition.refill_empty_clusters()
        run.history.append(Step(partition.cost, moved))
        stopped = observe is not None and observe(partition, run.history)
        settled = not refilled and shift <= tol * partition.cost / data.total_weight
        if shift > 0 or refilled:
            moved = partition.assign()
        if stopped:
            run.ending = "callback"
            break
        is_perfect = not refilled and abs(partition.cost) < data.noise * data.total_weight
        if is_perfect or (settled and (shift == 0 or not partition.lost_a_cluster())):
            run.ending = "converged"
            break
    else:
        if moved == 0:
            run.ending = "converged"
    return run
