"""Blocks that stay on the workers of a Dask cluster.

A pass is one task for each worker, over all the blocks that it has and on all its threads. So the
scheduler's work grows with the workers, and a task that moves finds only its cache gone.
"""

import functools
import itertools
import math
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Generic

import distributed
from distributed import Client, Future

from steinhaus.base.arrays import Array
from steinhaus.core.blocks.cache import Cache
from steinhaus.core.blocks.shard import RawBlock, Shard, T, Task

# The most summaries that one task, or the client, merges.
_FAN_IN = 8
# A worker keeps its blocks up to this multiple of its share.
_TOLERATED_LOAD = 1.05
# Shares of a worker's memory limit. Past the first, Dask soon keeps some blocks on disk. As a task
# has all its blocks in memory, those that run at once may then take only the second.
_MOST_HELD, _MOST_IN_USE, _MOST_CACHED = 0.4, 0.15, 0.2
# In a worker: its tasks take turns, as each uses all of its threads.
_LOCKS: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


class _Opaque(Generic[T]):
    """Hides a value from Dask, which would search it for tasks and futures."""

    def __init__(self, value: T) -> None:
        self.value = value


#: The number and the first row of each block.
Starts = _Opaque[list[tuple[int, int]]]


def _run_on_worker(
    task: _Opaque[Task[T]], starts: Starts, cache: Cache, n_threads: int | None, *parts: Array
) -> T:
    """Run the task on some blocks. `parts` are their values, followed by their weights if any."""
    weights = parts[len(starts.value) :] or itertools.repeat(None)
    blocks = zip(starts.value, parts, weights, strict=False)
    raw = [RawBlock(*start, values, weight) for start, values, weight in blocks]
    worker = distributed.get_worker()
    slots = worker.state.nthreads
    with _LOCKS[worker.address]:
        return task.value(Shard(raw, cache, min(n_threads or slots, slots)))


def _memory_limit() -> float:
    return distributed.get_worker().memory_manager.memory_limit or math.inf


def _merge_all(merge: _Opaque[Callable[[T, T], T]], *summaries: T) -> T:
    return functools.reduce(merge.value, summaries)


def _identity(value: T) -> T:
    return value


def plan_moves(
    homes: Sequence[str | None], lengths: Sequence[int], threads: Mapping[str, int]
) -> dict[int, str]:
    """Return new workers for some blocks, since a pass waits for the busiest worker."""
    held: dict[str, list[int]] = {worker: [] for worker in sorted(threads)}
    for number, home in enumerate(homes):
        if home in held:
            held[home].append(number)
    rows = {worker: sum(lengths[number] for number in numbers) for worker, numbers in held.items()}
    fair = sum(rows.values()) / max(sum(threads.values()), 1)
    moves = {}
    for busy, numbers in held.items():
        for number in sorted(numbers, key=lengths.__getitem__, reverse=True):
            if rows[busy] / threads[busy] <= _TOLERATED_LOAD * fair:
                break
            loads = {worker: (rows[worker] + lengths[number]) / threads[worker] for worker in held}
            if loads[idle := min(loads, key=loads.__getitem__)] < rows[busy] / threads[busy]:
                moves[number] = idle
                rows[busy] -= lengths[number]
                rows[idle] += lengths[number]
    return moves


def plan_tasks(sizes: Sequence[int], limit: float, n_threads: int) -> list[int]:
    """Return, for each block of one worker, the number of the task that takes it in a pass."""
    if sum(sizes) <= _MOST_HELD * limit:
        return [0] * len(sizes)
    return [int(end * n_threads / (_MOST_IN_USE * limit)) for end in itertools.accumulate(sizes)]


#: A worker, or None for blocks that are being computed again, and one of its tasks in a pass.
TaskSlot = tuple[str | None, int]


class Workers:
    """Runs passes over persisted blocks, given the futures of their values and weights."""

    def __init__(
        self,
        client: Client,
        values: list[Future],
        weights: list[Future],
        lengths: Sequence[int],
        row_bytes: int,
        n_threads: int | None,
        memory: int,
    ) -> None:
        self._client = client
        self._row_bytes = row_bytes
        self._n_threads, self._memory = n_threads, memory
        self._values, self._weights, self._lengths = values, weights, lengths
        self._first_rows = list(itertools.accumulate(lengths, initial=0))
        self._homes: list[str | None] = [None] * len(self._values)
        self._threads: dict[str, int] = {}
        self._limits: dict[str | None, float] = {}
        # As results of tasks, the caches are freed by Dask once nobody holds their futures.
        self._caches: dict[TaskSlot, Future] = {}

    def run(self, task: Task[T], merge: Callable[[T, T], T]) -> T:
        groups = self._group_by_worker()
        opaque = _Opaque(task)
        if len(groups) > _FAN_IN:
            # Sent once, and then passed on among the workers.
            opaque = self._submit("centers", _identity, opaque)
        summaries = [self._start_pass(opaque, *group) for group in groups.items()]
        while len(summaries) > _FAN_IN:
            summaries = [
                self._submit("merge", _merge_all, _Opaque(merge), *summaries[at : at + _FAN_IN])
                for at in range(0, len(summaries), _FAN_IN)
            ]
        return functools.reduce(merge, self._client.gather(summaries))

    def _find_homes(self) -> None:
        holders = self._client.who_has(self._values)
        for number, future in enumerate(self._values):
            if self._homes[number] not in (workers := holders.get(future.key, ())):
                self._homes[number] = min(workers, default=None)

    def _rebalance(self) -> None:
        """Spread the blocks, as Dask often puts all of a source or a lost worker on one worker."""
        distributed.wait(self._values + self._weights)
        self._find_homes()
        self._threads = self._client.nthreads()
        for number, home in plan_moves(self._homes, self._lengths, self._threads).items():
            self._homes[number] = home
            self._values[number] = self._submit("block", _identity, self._values[number], home=home)
        # Dask drops spare copies, so weights that lay elsewhere would travel again and again.
        holders = self._client.who_has(self._weights) if self._weights else {}
        for number, future in enumerate(self._weights):
            if (target := self._homes[number]) not in holders.get(future.key, ()):
                self._weights[number] = self._submit("weights", _identity, future, home=target)
        self._limits = self._client.gather(
            {home: self._submit("limit", _memory_limit, home=home) for home in self._threads}
        )
        distributed.wait(self._values + self._weights)

    def _group_by_worker(self) -> dict[TaskSlot, list[int]]:
        if None in self._homes or self._client.nthreads() != self._threads:
            self._rebalance()
        self._find_homes()
        held, groups = defaultdict(list), defaultdict(list)
        caches = {}
        for number, home in enumerate(self._homes):
            held[home].append(number)
        for home in sorted(held, key=str):
            limit = self._limits.get(home) or min(self._limits.values(), default=math.inf)
            sizes = [self._lengths[number] * self._row_bytes for number in held[home]]
            turns = plan_tasks(sizes, limit, self._threads.get(home or "", 1))
            for number, turn in zip(held[home], turns, strict=True):
                groups[home, turn].append(number)
            memory = int(min(self._memory, _MOST_CACHED * limit) / len(set(turns)))
            for turn in set(turns):
                caches[home, turn] = self._caches.get((home, turn)) or self._submit(
                    "cache", Cache, memory, home=home
                )
        self._caches = caches
        return groups

    def _start_pass(self, task: object, slot: TaskSlot, numbers: list[int]) -> Future:
        starts = _Opaque([(number, self._first_rows[number]) for number in numbers])
        parts = [each[at] for each in (self._values, self._weights) if each for at in numbers]
        arguments = task, starts, self._caches[slot], self._n_threads, *parts
        return self._submit("pass", _run_on_worker, *arguments, home=slot[0])

    def _submit(self, name: str, *call: object, home: str | None = None) -> Future:
        where = {} if home is None else {"workers": [home], "allow_other_workers": True}
        return self._client.submit(*call, key=f"steinhaus-{name}-{uuid.uuid4().hex}", **where)
