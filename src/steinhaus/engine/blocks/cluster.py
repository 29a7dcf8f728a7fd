"""Blocks that stay on the workers of a Dask cluster.

A pass is one task for each worker, over all the blocks that it has and on all its threads. So the
scheduler's work grows with the workers, and a task that moves finds only its cache gone.
"""

import functools
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import distributed

from steinhaus.engine.blocks.cache import Cache
from steinhaus.engine.blocks.shard import Shard, Stored

T = TypeVar("T")

# The most summaries that one task, or the client, merges.
_FAN_IN = 8
# A worker keeps its blocks up to this multiple of its share.
_TOLERATED_LOAD = 1.05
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
        Stored(number, first_row, values, own)
        for (number, first_row), values, own in zip(places.value, parts, weights, strict=False)
    ]
    slots = worker.state.nthreads
    with _TURNS[worker.address]:
        return task.value(Shard(stored, cache, min(n_threads or slots, slots)))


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


def evened_out(client: Any, values: Sequence[Any], lengths: Sequence[int]) -> list[Any]:
    """The same blocks. Dask often leaves those of one source on one worker, so some move, once."""
    holders = client.who_has(values)
    homes = [min(holders.get(future.key, ()), default=None) for future in values]
    moved = list(values)
    for number, worker in plan_moves(homes, lengths, client.nthreads()).items():
        moved[number] = _submit(client, "block", _itself, values[number], home=worker)
    distributed.wait(moved)
    return moved


class Workers:
    """Runs passes over persisted blocks.

    Parameters
    ----------
    blocks : list
        For each block its first row, the future of its values, and that of its weights or None.
    """

    def __init__(
        self,
        client: distributed.Client,
        blocks: Sequence[tuple[int, Any, Any]],
        n_threads: int | None,
        memory: int,
    ) -> None:
        self._client, self._blocks, self._n_threads, self._memory = (
            client,
            blocks,
            n_threads,
            memory,
        )
        self._homes: dict[int, str | None] = {}
        # As results of tasks, the caches are freed by Dask once nobody holds their futures.
        self._caches: dict[str | None, Any] = {}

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

    def _group_by_worker(self) -> dict[str | None, list[int]]:
        """A block that is being computed again has no worker yet."""
        holders = self._client.who_has([values for _, values, _ in self._blocks])
        groups = defaultdict(list)
        for number, (_, values, _) in enumerate(self._blocks):
            if self._homes.get(number) not in (own := holders.get(values.key, ())):
                self._homes[number] = min(own, default=None)
            groups[self._homes[number]].append(number)
        self._caches = {
            home: self._caches.get(home)
            or _submit(self._client, "cache", Cache, self._memory, home=home)
            for home in sorted(groups, key=str)
        }
        return {home: groups[home] for home in self._caches}

    def _start_pass(self, task: Any, home: str | None, numbers: list[int]) -> Any:
        first_rows, values, weights = zip(*(self._blocks[n] for n in numbers), strict=True)
        places = _Sealed(list(zip(numbers, first_rows, strict=True)))
        parts = *values, *(own for own in weights if own is not None)
        arguments = task, places, self._caches[home], self._n_threads, *parts
        return _submit(self._client, "pass", _run_on_worker, *arguments, home=home)
