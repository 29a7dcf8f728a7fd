"""Showing a fit's iterations to the user: the `callback` and `verbose` parameters."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from steinhaus.kernels.layouts import Array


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


Callback = Callable[[Iteration], Any]


class Watcher:
    """Passes each iteration on to the callback and the progress bar, where there are any."""

    def __init__(self, callback: Callback | None, bar: Any, n_runs: int | None) -> None:
        self._callback, self._bar, self._n_runs, self._run = callback, bar, n_runs, -1

    def announce(self, stage: str) -> None:
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], description=stage)

    def see(self, iteration: int, inertia: float, moved: int, centers: Array, labels: Any) -> bool:
        """Return whether the callback wants the fit to stop."""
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
        if self._callback is None:
            return False
        labels = labels.copy() if isinstance(labels, np.ndarray) else None
        state = Iteration(self._run, iteration, inertia, moved, centers.copy(), labels)
        return bool(self._callback(state))


@contextlib.contextmanager
def watching(
    callback: Any, verbose: int, n_runs: int | None, max_iter: int
) -> Iterator[Watcher | None]:
    """A watcher for the length of a fit, or None if nobody is looking."""
    if callback is not None and not callable(callback):
        raise ValueError(f"callback must be a function or None, not {callback!r}.")
    if not verbose:
        yield None if callback is None else Watcher(callback, None, n_runs)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = "{task.description}", BarColumn(20), "{task.fields[status]}", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        bar.add_task("choosing starts", total=max_iter, status="")
        yield Watcher(callback, bar, n_runs)
        bar.update(bar.task_ids[0], completed=max_iter)
