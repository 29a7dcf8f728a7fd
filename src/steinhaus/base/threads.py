"""A pool of threads for kernels that release the GIL."""

import functools
import itertools
import os
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import joblib

T = TypeVar("T")


@functools.cache
def _usable_cores() -> int:
    return int(joblib.cpu_count())


def default_thread_count() -> int:
    """The cores that this process may use, or fewer if OMP_NUM_THREADS says so."""
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(_usable_cores(), int(limit)) if limit.isdigit() and int(limit) else _usable_cores()


class _Job:
    """Tasks that any thread may take, one at a time."""

    def __init__(self, task: Callable[[int, int], Any], n_tasks: int) -> None:
        self.task, self.results = task, [None] * n_tasks
        self.error: BaseException | None = None
        self.claims, self.completions = itertools.count(), itertools.count(1)
        self.finished = threading.Lock()
        self.finished.acquire()

    def work(self, thread: int) -> None:
        while (index := next(self.claims)) < len(self.results):
            try:
                if self.error is None:
                    self.results[index] = self.task(index, thread)
            except BaseException as error:
                self.error = error
            if next(self.completions) == len(self.results):
                self.finished.release()


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.invitations: queue.SimpleQueue[tuple[_Job, int]] = queue.SimpleQueue()
        self.size = 0

    def invite(self, job: _Job, n_helpers: int) -> None:
        while self.size < n_helpers:
            self.size += 1
            threading.Thread(target=self._serve, name="steinhaus", daemon=True).start()
        for helper in range(1, n_helpers + 1):
            self.invitations.put((job, helper))

    def _serve(self) -> None:
        while True:
            _Job.work(*self.invitations.get())


_POOL = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_POOL.reset)


def run_tasks(task: Callable[[int, int], T], n_tasks: int, n_threads: int) -> list[T]:
    """Call `task(index, thread)` for each index and return the results in that order.

    `thread` is below `n_threads`, and no two tasks run at once with the same one, so it can
    select scratch memory. The caller works too, so calls may nest and never wait for a helper.
    """
    if min(n_tasks, n_threads) <= 1:
        return [task(index, 0) for index in range(n_tasks)]
    job = _Job(task, n_tasks)
    try:
        _POOL.invite(job, min(n_tasks, n_threads) - 1)
        job.work(0)
        # A helper's task may be a whole search. After Ctrl-C it runs to its end unseen.
        if not isinstance(job.error, KeyboardInterrupt):
            job.finished.acquire()
    except KeyboardInterrupt as interrupt:
        job.error = interrupt
    if job.error is not None:
        raise job.error
    return job.results  # type: ignore[return-value]


# Work is counted in multiply-adds, of which a core does about 10^11 a second.
_WORTH_A_THREAD = 4e6
_WORTH_A_TASK = 5e7
_LONGEST_TASK = 4e9  # Ctrl-C waits for the caller's own task


def run_interruptibly(task: Callable[[], T], worst: float) -> T:
    """Call a task that cannot be split. If it may take long, wait beside it, where Ctrl-C is heard.

    An interrupted task runs to its end unseen, so it may write only to arrays of its own.
    """
    if worst < _LONGEST_TASK:
        return task()
    job = _Job(lambda *_: task(), 1)
    threading.Thread(target=job.work, args=(0,), name="steinhaus", daemon=True).start()
    job.finished.acquire()
    if job.error is not None:
        raise job.error
    return job.results[0]  # type: ignore[return-value]


def split(count: int, work: float, n_threads: int, step: int = 1, worst: float = 0) -> list[int]:
    """Borders that cut `range(count)` into tasks, at multiples of `step`.

    `work` is what all of it is expected to cost, and `worst` what it may cost.
    """
    threads = max(1, min(n_threads, int(work / _WORTH_A_THREAD)))
    rounds = min(8, int(work / threads / _WORTH_A_TASK)) if threads > 1 else 0
    n_tasks = threads * max(rounds, int(max(work, worst) / threads / _LONGEST_TASK) + 1)
    size = -(-count // (n_tasks * step)) * step
    return [*range(0, count, max(size, 1)), count]


def run_spans(
    task: Callable[[int, int, int], T],
    count: int,
    work: float,
    n_threads: int,
    step: int = 1,
    worst: float = 0,
) -> list[T]:
    """Call `task(start, stop, thread)` on spans that cover `range(count)`; see `split`.

    The spans depend on the number of threads. A sum of floats needs borders of its own.
    """
    if work < 2 * _WORTH_A_THREAD and worst < _LONGEST_TASK:
        return [task(0, count, 0)]
    borders = split(count, work, n_threads, step, worst)
    return run_tasks(
        lambda index, thread: task(borders[index], borders[index + 1], thread),
        len(borders) - 1,
        n_threads,
    )
