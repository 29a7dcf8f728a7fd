"""A pool of threads for kernels that release the GIL."""

import itertools
import os
import queue
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from steinhaus.base import tuning
from steinhaus.base.thread_limit import default_thread_count as default_thread_count

T = TypeVar("T")

# On Windows before Python 3.14, Ctrl-C does not end the wait for a lock.
_WAKE_SECONDS = 0.1


class _Job(Generic[T]):
    """Tasks that any thread may take, one at a time."""

    def __init__(self, task: Callable[[int, int], T], n_tasks: int) -> None:
        self.task: Callable[[int, int], T] | None = task
        self.n_tasks = n_tasks
        self.results: dict[int, T] = {}
        self.error: BaseException | None = None
        self.claims = itertools.count()
        self.completions = itertools.count(1)
        self.finished = threading.Lock()
        self.finished.acquire()

    def work(self, thread: int) -> None:
        while (index := next(self.claims)) < self.n_tasks:
            try:
                if self.task is not None and self.error is None:
                    self.results[index] = self.task(index, thread)
            except BaseException as error:
                self.error = error
            if next(self.completions) == self.n_tasks:
                self.finished.release()

    def wait(self) -> list[T]:
        """Return the results in order, or raise a task's error."""
        try:
            # Another thread's task may be a whole search. After Ctrl-C it runs to its end unseen.
            while not isinstance(self.error, KeyboardInterrupt):
                if self.finished.acquire(timeout=_WAKE_SECONDS):
                    break
        except KeyboardInterrupt as interrupt:
            self.error = interrupt
        if self.error is not None:
            raise self.error
        # A worker that has not woken yet still holds the job, and must not keep its arrays alive.
        self.task = None
        return [self.results.pop(index) for index in range(self.n_tasks)]


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.jobs: queue.SimpleQueue[tuple[_Job, int]] = queue.SimpleQueue()
        self.size = 0

    def submit(self, job: _Job, n_workers: int) -> None:
        while self.size < n_workers:
            self.size += 1
            threading.Thread(target=self._serve, name="steinhaus", daemon=True).start()
        for worker in range(1, n_workers + 1):
            self.jobs.put((job, worker))

    def _serve(self) -> None:
        while True:
            _Job.work(*self.jobs.get())


_POOL = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_POOL.reset)


def run_tasks(task: Callable[[int, int], T], n_tasks: int, n_threads: int) -> list[T]:
    """Call `task(index, thread)` for each index and return the results in that order.

    `thread` is below `n_threads`, and no two tasks run at once with the same one, so it can
    select scratch memory. The caller works too, so calls may nest and never wait for a free thread.
    """
    if min(n_tasks, n_threads) <= 1:
        return [task(index, 0) for index in range(n_tasks)]
    job = _Job(task, n_tasks)
    try:
        _POOL.submit(job, min(n_tasks, n_threads) - 1)
        job.work(0)
    except KeyboardInterrupt as interrupt:
        job.error = interrupt
    return job.wait()


def run_interruptibly(task: Callable[[], T], worst: float) -> T:
    """Call a task that cannot be split. A long one gets a thread, so that Ctrl-C still works.

    An interrupted task runs to its end unseen, so it may write only to arrays of its own.
    """
    if worst < tuning.LONGEST_TASK_WORK:
        return task()
    job = _Job(lambda *_: task(), 1)
    threading.Thread(target=job.work, args=(0,), name="steinhaus", daemon=True).start()
    return job.wait()[0]


def split(count: int, work: float, n_threads: int, step: int = 1, worst: float = 0) -> list[int]:
    """Return borders that cut `range(count)` into tasks, at multiples of `step`.

    `work` is what all of it is expected to cost, and `worst` what it may cost.
    """
    threads = max(1, min(n_threads, int(work / tuning.THREAD_WORK)))
    rounds = (
        min(tuning.TASKS_PER_THREAD, int(work / threads / tuning.TASK_WORK)) if threads > 1 else 0
    )
    n_tasks = threads * max(rounds, int(max(work, worst) / threads / tuning.LONGEST_TASK_WORK) + 1)
    size = -(-count // (n_tasks * step)) * step
    return [*range(0, count, max(size, 1)), count]


def run_spans(
    task: Callable[[int, int, int], T],
    count: int,
    work: float,
    n_threads: int | None,
    step: int = 1,
    worst: float = 0,
) -> list[T]:
    """Call `task(start, stop, thread)` on spans that cover `range(count)`; see `split`.

    The spans depend on the number of threads. A sum of floats needs borders of its own.
    """
    if work < 2 * tuning.THREAD_WORK and worst < tuning.LONGEST_TASK_WORK:
        return [task(0, count, 0)]
    n_threads = n_threads or default_thread_count()  # only now, as the first count is slow
    borders = split(count, work, n_threads, step, worst)
    return run_tasks(
        lambda index, thread: task(borders[index], borders[index + 1], thread),
        len(borders) - 1,
        n_threads,
    )
