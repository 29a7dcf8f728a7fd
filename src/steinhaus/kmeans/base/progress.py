"""Showing a fit's iterations to the user: `callback`, `verbose` and `history_`."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError
from steinhaus.core.lloyd import Observer, Step
from steinhaus.core.partition import LloydSteps

if TYPE_CHECKING:
    from rich.progress import Progress

_HISTORY = np.dtype((np.record, [("inertia", np.float64), ("moved", np.int64)]))


class Iteration(NamedTuple):
    """What a `callback` sees after each iteration. The arrays are its own copies.

    Clusters still have the numbers that they started with.
    """

    run: int  # which restart, from 0
    iteration: int  # from 1
    inertia: float
    moved: int  # rows that changed cluster
    centers: Array  # after their move
    labels: Array | None  # from which they were computed; None unless the rows are in memory


Callback = Callable[[Iteration], object]
#: Gives the centres and the labels of a method's state, whose type only that method knows.
Snapshot = Callable[[Any], tuple[Array, object]]


def history_table(steps: Iterable[Step], true_cost: Callable[[float], float]) -> np.recarray:
    """Return a fit's `history_`, with a record of `inertia` and `moved` for each iteration."""
    return np.array([(true_cost(cost), moved) for cost, moved in steps], _HISTORY).view(np.recarray)


def _centers_and_labels(partition: LloydSteps) -> tuple[Array, object]:
    return partition.centers.values, partition.labels


class Watcher:
    """Passes each iteration on to the callback and the progress bar, where there are any."""

    def __init__(
        self, callback: Callback | None, bar: "Progress | None", n_runs: int | None
    ) -> None:
        self._callback = callback
        self._bar = bar
        self._n_runs = n_runs
        self._run = -1

    def announce(self, stage: str) -> None:
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], description=stage)

    def observer(
        self, snapshot: Snapshot | None = None, true_cost: Callable[[float], float] | None = None
    ) -> Observer | None:
        """Return the loop's observer, or None if there is neither a callback nor a bar.

        `snapshot` may take a pass over the rows, so it is called only for a callback. It and
        `true_cost` default to those of a `Partition`.
        """
        if self._callback is None and self._bar is None:
            return None

        def observe(state: Any, history: list[Step]) -> bool:
            cost, moved = history[-1]
            step = len(history), (true_cost or state.data.true_cost)(cost), moved
            self._advance(*step)
            if self._callback is None:
                return False
            centers, labels = (snapshot or _centers_and_labels)(state)
            labels = labels.copy() if isinstance(labels, np.ndarray) else None
            return bool(self._callback(Iteration(self._run, *step, centers.copy(), labels)))

        return observe

    def _advance(self, iteration: int, inertia: float, moved: int) -> None:
        # A run that goes on from a checkpoint does not begin at 1.
        self._run += iteration == 1 or self._run < 0
        if self._bar is not None:
            of_runs = f"/{self._n_runs}" if self._n_runs else ""
            self._bar.update(
                self._bar.task_ids[0],
                completed=iteration,
                description=f"run {self._run + 1}{of_runs}, iteration {iteration}",
                status=f"inertia {inertia:.6g}, {moved:,} rows moved",
            )


@contextlib.contextmanager
def watching(
    callback: Callback | None, verbose: int, n_runs: int | None, max_iter: int
) -> Iterator[Watcher]:
    """Yield a watcher, and show the progress bar until the fit ends."""
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function or None, not {callback!r}.")
    if not verbose:
        yield Watcher(callback, None, n_runs)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = "{task.description}", BarColumn(20), "{task.fields[status]}", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        bar.add_task("choosing starts", total=max_iter, status="")
        yield Watcher(callback, bar, n_runs)
        bar.update(bar.task_ids[0], completed=max_iter)
