"""Making several runs, side by side where each is small, and keeping the best."""

import itertools
import math
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from steinhaus.base import tuning
from steinhaus.base.threads import run_tasks
from steinhaus.core.dataset import Dataset
from steinhaus.core.lloyd import Run, Steps
from steinhaus.core.units import Units

S = TypeVar("S")
T = TypeVar("T")

# The results of a batch are held until it ends, and its last runs leave threads idle.
_RUNS_PER_THREAD = 4


def _count_runs_at_once(data: Units, n_centers: int) -> int:
    """Return how many runs on these rows should be under way at a time."""
    work = data.pass_work(n_centers)
    # Below the range, a run is mostly Python, which only one thread at a time can execute.
    pays = tuning.THREAD_WORK <= work < data.n_threads * tuning.SIDE_BY_SIDE_WORK
    if not (pays and isinstance(data, Dataset)):
        return 1
    # At most a bound for each row and centre, a few numbers a row, and some copies of the centres.
    run_bytes = 4 * data.n_rows * (n_centers + 16) + 64 * n_centers * data.n_columns
    return max(1, min(data.n_threads, data.memory // run_bytes))


def side_by_side(
    run: Callable[[S], T], starts: Iterable[S], size_of: Callable[[S], tuple[Units, int]]
) -> Iterator[T]:
    """Yield what `map(run, starts)` does, with several runs under way if they are small.

    `size_of` gives a start's rows and number of centres. The starts are taken one after another, so
    they may share a random generator. The runs may not.
    """
    rest = iter(starts)
    firsts = [next(rest)]
    n_at_once = _count_runs_at_once(*size_of(firsts[0]))
    firsts += itertools.islice(rest, int(n_at_once > 1))
    if len(firsts) == 1:
        yield run(firsts.pop())
        yield from map(run, rest)
        return
    numbered, lock = enumerate(itertools.chain(firsts, rest)), threading.Lock()

    def run_next(*_: int) -> list[tuple[int, T]]:
        with lock:
            taken = list(itertools.islice(numbered, 1))
        return [(number, run(start)) for number, start in taken]

    batch_size = _RUNS_PER_THREAD * n_at_once
    while True:
        results = dict(itertools.chain(*run_tasks(run_next, batch_size, n_at_once)))
        yield from (results[number] for number in sorted(results))
        if len(results) < batch_size:
            return


def best_run(
    runs: Iterable[tuple[T, Run]], cost: Callable[[T], float | tuple[float, float]]
) -> tuple[T, Run, bool]:
    """Return the first result of the lowest cost, its run, and whether a callback stopped."""
    best = None
    for result, run in runs:
        value = cost(result)
        if best is None or value < best[0]:  # type: ignore[operator]
            best = value, result, run
        if run.ending == "callback":
            break
    assert best is not None
    return best[1], best[2], run.ending == "callback"


def cost_rank(cost: float, units: Units) -> tuple[float, float]:
    """Return a key by which costs in different frames compare exactly, however large they are."""
    mantissa, exponent = math.frexp(cost)
    return exponent - 2 * math.frexp(units.frame.scale)[1] if cost > 0 else -math.inf, mantissa


def rank_of(state: Steps) -> tuple[float, float]:
    return cost_rank(state.cost, state.data)
