"""Blocks that stay on the workers of a Dask cluster.

A pass is one task for each worker, over all the blocks that it has and on all its threads. So the
scheduler's work grows with the workers, and a task that moves finds only its cache gone.
"""

import functools
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import distributed

from steinhaus.engine.blocks.cache import Cache
from steinhaus.engine.blocks.shard import Shard, Stored

T = TypeVar("T")

# The most summaries that one task, or the client, merges.
_FAN_IN = 8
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
            sealed = self._submit("centers", _itself, sealed)
        summaries = [self._start_pass(sealed, *group) for group in groups.items()]
        while len(summaries) > _FAN_IN:
            summaries = [
                self._submit("merge", _merge_all, _Sealed(merge), *summaries[at : at + _FAN_IN])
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
            home: self._caches.get(home) or self._submit("cache", Cache, self._memory, home=home)
            for home in sorted(groups, key=str)
        }
        return {home: groups[home] for home in self._caches}

    def _start_pass(self, task: Any, home: str | None, numbers: list[int]) -> Any:
        first_rows, values, weights = zip(*(self._blocks[n] for n in numbers), strict=True)
        places = _Sealed(list(zip(numbers, first_rows, strict=True)))
        parts = *values, *(own for own in weights if own is not None)
        arguments = task, places, self._caches[home], self._n_threads, *parts
        return self._submit("pass", _run_on_worker, *arguments, home=home)

    def _submit(self, name: str, function: Any, *arguments: Any, home: str | None = None) -> Any:
        where = {} if home is None else {"workers": [home], "allow_other_workers": True}
        key = f"steinhaus-{name}-{uuid.uuid4().hex}"
        return self._client.submit(function, *arguments, key=key, **where)
