"""The loop: assign the rows, move the centres, refill empty clusters, test for convergence.

Lloyd, "Least squares quantization in PCM", IEEE Transactions on Information Theory 28, 1982.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, TypeVar

from steinhaus.core.units import Units


class Step(NamedTuple):
    """One iteration: the inertia after it, and the number of rows that changed cluster in it."""

    inertia: float
    moved: int


@dataclass
class Run:
    """How a run went. Its partition's labels are the nearest to its centres."""

    history: list[Step] = field(default_factory=list)
    ending: Literal["converged", "max_iter", "callback", "budget"] = "max_iter"


class Steps(Protocol):
    """What the loop advances. `LloydSteps` describes the methods."""

    cost: float

    @property
    def data(self) -> Units: ...
    def assign(self) -> int: ...
    def move_centers(self) -> float: ...
    def refill_empty_clusters(self) -> bool: ...
    def lost_a_cluster(self) -> bool: ...


State = TypeVar("State", contravariant=True)
S = TypeVar("S", bound=Steps)

#: Receives a method's state and history after each iteration, and ends the run by returning True.
Observer = Callable[[State, list[Step]], bool]


class RunStore(Protocol[State]):
    """Keeps the state of one run, so that it can go on in another process."""

    def restore(self, partition: State, run: Run, moved: int) -> tuple[Run, int]:
        """Return the run so far and the rows that it last moved, after the first assignment."""

    def record(self, partition: State, run: Run, moved: int) -> None:
        """Store the state after an assignment."""


def run_lloyd(
    partition: S,
    max_iter: int,
    tol: float,
    observe: Observer[S] | None = None,
    log: RunStore[S] | None = None,
    earlier: Sequence[Step] = (),
) -> Run:
    """Iterate until the summed squared shifts are at most `tol` times the cost per weight.

    The run's history begins with the `earlier` steps, which count towards `max_iter`.
    """
    run = Run(list(earlier))
    data = partition.data
    moved = partition.assign()
    if log is not None:
        run, moved = log.restore(partition, run, moved)
    while len(run.history) < max_iter and run.ending == "max_iter":
        shift = partition.move_centers()
        refilled = partition.refill_empty_clusters()
        run.history.append(Step(partition.cost, moved))
        stopped = observe is not None and observe(partition, run.history)
        settled = not refilled and shift <= tol * partition.cost / data.total_weight
        if shift > 0 or refilled:
            moved = partition.assign()
        is_perfect = not refilled and abs(partition.cost) < data.noise * data.total_weight
        if stopped:
            run.ending = "callback"
        elif is_perfect or (settled and (shift == 0 or not partition.lost_a_cluster())):
            run.ending = "converged"
        if log is not None:
            log.record(partition, run, moved)
    if run.ending == "max_iter" and moved == 0:
        run.ending = "converged"
    return run
