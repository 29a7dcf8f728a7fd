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
from typing import Any, TypeVar

import distributed

from steinhaus.core.blocks.cache import Cache
from steinhaus.core.blocks.shard import RawBlock, Shard

T = TypeVar("T")

# The most summaries that one task, or the client, merges.
_FAN_IN = 8
# A worker keeps its blocks up to this multiple of its share.
_TOLERATED_LOAD = 1.05
# Shares of a worker's memory limit. Past the first, Dask soon keeps some blocks on disk. As a task
# has all its blocks in memory, those that run at once may then take only the second.
_MOST_HELD, _MOST_IN_USE, _MOST_CACHED = 0.4, 0.15, 0.2
# In a worker: its tasks take turns, as each uses all of its threads.
_TURNS: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


class _Sealed:
    """Hides a value from Dask, which would search it for tasks and futures."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _run_on_worker(
    task: _Sealed, places: _Sealed, cache: Cache, n_threads: int | None, *parts: Any
) -> Any:
    worker, count = distributed.get_worker(), len(places.value)
    weights = parts[count:] or [None] * count
    stored = [
        RawBlock(number, first_row, values, own)
        for (number, first_row), values, own in zip(places.value, parts, weights, strict=False)
    ]
    slots = worker.state.nthreads
    with _TURNS[worker.address]:
        return task.value(Shard(stored, cache, min(n_threads or slots, slots)))


def _memory_limit() -> float:
    return distributed.get_worker().memory_manager.memory_limit or math.inf


def _merge_all(merge: _Sealed, *summaries: Any) -> Any:
    return functools.reduce(merge.value, summaries)


def _itself(value: T) -> T:
    return value


def _submit(client: Any, name: str, function: Any, *arguments: Any, home: str | None = None) -> Any:
    where = {} if home is None else {"workers": [home], "allow_other_workers": True}
    return client.submit(function, *arguments, key=f"steinhaus-{name}-{uuid.uuid4().hex}", **where)


def plan_moves(
    homes: Sequence[str | None], lengths: Sequence[int], threads: Mapping[str, int]
) -> dict[int, str]:
    """New workers for some blocks, as a pass lasts as long as the busiest worker's part."""
    held: dict[str, list[int]] = {worker: [] for worker in sorted(threads)}
    for number, home in enumerate(homes):
        if home in held:
            held[home].append(number)
    rows = {worker: sum(lengths[number] for number in own) for worker, own in held.items()}
    fair, moves = sum(rows.values()) / max(sum(threads.values()), 1), {}
    for busy, own in held.items():
        for number in sorted(own, key=lengths.__getitem__, reverse=True):
            if rows[busy] / threads[busy] <= _TOLERATED_LOAD * fair:
                break
            loads = {worker: (rows[worker] + lengths[number]) / threads[worker] for worker in held}
            if loads[idle := min(loads, key=loads.__getitem__)] < rows[busy] / threads[busy]:
                moves[number] = idle
                rows[busy], rows[idle] = rows[busy] - lengths[number], rows[idle] + lengths[number]
    return moves


def plan_shifts(sizes: Sequence[int], limit: float, n_threads: int) -> list[int]:
    """For each block of one worker, the task of a pass that takes it."""
    if sum(sizes) <= _MOST_HELD * limit:
        return [0] * len(sizes)
    return [int(end * n_threads / (_MOST_IN_USE * limit)) for end in itertools.accumulate(sizes)]


#: A worker, or None for blocks that are being computed again, and one of its tasks in a pass.
Shift = tuple[str | None, int]


class Workers:
    """Runs passes over persisted blocks, given the futures of their values and weights."""

    def __init__(
        self,
        client: distributed.Client,
        values: Sequence[Any],
        weights: Sequence[Any] | None,
        lengths: Sequence[int],
        row_bytes: int,
        n_threads: int | None,
        memory: int,
    ) -> None:
        self._client, self._row_bytes = client, row_bytes
        self._n_threads, self._memory = n_threads, memory
        self._values, self._weights, self._lengths = list(values), list(weights or ()), lengths
        self._first_rows = list(itertools.accumulate(lengths, initial=0))
        self._homes: list[str | None] = [None] * len(self._values)
        self._threads: dict[str, int] = {}
        self._limits: dict[str | None, float] = {}
        # As results of tasks, the caches are freed by Dask once nobody holds their futures.
        self._caches: dict[Shift, Any] = {}

    def run(self, task: Callable[[Shard], T], merge: Callable[[T, T], T]) -> T:
        groups, sealed = self._group_by_worker(), _Sealed(task)
        if len(groups) > _FAN_IN:
            # Sent once, and then passed on among the workers.
            sealed = _submit(self._client, "centers", _itself, sealed)
        summaries = [self._start_pass(sealed, *group) for group in groups.items()]
        while len(summaries) > _FAN_IN:
            summaries = [
                _submit(
                    self._client, "merge", _merge_all, _Sealed(merge), *summaries[at : at + _FAN_IN]
                )
                for at in range(0, len(summaries), _FAN_IN)
            ]
        return functools.reduce(merge, self._client.gather(summaries))

    def _find_homes(self) -> None:
        holders = self._client.who_has(self._values)
        for number, future in enumerate(self._values):
            if self._homes[number] not in (own := holders.get(future.key, ())):
                self._homes[number] = min(own, default=None)

    def _settle(self) -> None:
        """Dask often leaves the blocks of one source, or of a lost worker, on one worker."""
        client = self._client
        distributed.wait(self._values + self._weights)
        self._find_homes()
        self._threads = client.nthreads()
        for number, home in plan_moves(self._homes, self._lengths, self._threads).items():
            self._homes[number] = home
            self._values[number] = _submit(
                client, "block", _itself, self._values[number], home=home
            )
        # Dask drops spare copies, so weights that lay elsewhere would travel again and again.
        holders = client.who_has(self._weights) if self._weights else {}
        for number, future in enumerate(self._weights):
            if (own := self._homes[number]) not in holders.get(future.key, ()):
                self._weights[number] = _submit(client, "weights", _itself, future, home=own)
        self._limits = client.gather(
            {home: _submit(client, "limit", _memory_limit, home=home) for home in self._threads}
        )
        distributed.wait(self._values + self._weights)

    def _group_by_worker(self) -> dict[Shift, list[int]]:
        if None in self._homes or self._client.nthreads() != self._threads:
            self._settle()
        self._find_homes()
        held, groups, caches = defaultdict(list), defaultdict(list), {}
        for number, home in enumerate(self._homes):
            held[home].append(number)
        for home in sorted(held, key=str):
            limit = self._limits.get(home) or min(self._limits.values(), default=math.inf)
            sizes = [self._lengths[number] * self._row_bytes for number in held[home]]
            turns = plan_shifts(sizes, limit, self._threads.get(home or "", 1))
            for number, turn in zip(held[home], turns, strict=True):
                groups[home, turn].append(number)
            memory = int(min(self._memory, _MOST_CACHED * limit) / len(set(turns)))
            for turn in set(turns):
                caches[home, turn] = self._caches.get((home, turn)) or _submit(
                    self._client, "cache", Cache, memory, home=home
                )
        self._caches = caches
        return groups

    def _start_pass(self, task: Any, shift: Shift, numbers: list[int]) -> Any:
        places = _Sealed([(number, self._first_rows[number]) for number in numbers])
        parts = [own[number] for own in (self._values, self._weights) if own for number in numbers]
        arguments = task, places, self._caches[shift], self._n_threads, *parts
        return _submit(self._client, "pass", _run_on_worker, *arguments, home=shift[0])
