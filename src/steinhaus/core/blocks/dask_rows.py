"""A Dask array or DataFrame as blocks of rows."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import dask
import dask.array as da
import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError
from steinhaus.core.blocks.cache import Cache
from steinhaus.core.blocks.files import HELD_SHARE, MappedStore, store_of_copy
from steinhaus.core.blocks.shard import RawBlock, Shard, Task
from steinhaus.core.inputs import check_table_shape, check_weights_shape, working_type
from steinhaus.core.sphere import unit_rows
from steinhaus.io.disk_array import ArrayBuilder, mapped
from steinhaus.io.scratch import MemoryBudget

if TYPE_CHECKING:
    import dask.dataframe as dd
    import pandas as pd
    from distributed import Client, Future

    from steinhaus.core.blocks.workers import Workers

#: A function of the values of a block and of its number.
BlockFunction = Callable[[Array, int], Array]

# In each pass, a block costs about as much as reading a tiny one.
_TINY_BYTES, _ENOUGH_BLOCKS = 2**19, 128
_NOT_DENSE = "The blocks of a Dask array must be dense NumPy arrays."


def _numbers_of(frame: "pd.DataFrame", dtype: np.dtype) -> Array:
    return np.ascontiguousarray(frame.to_numpy(dtype, na_value=np.nan))


def _from_frame(frame: "dd.DataFrame") -> da.Array:
    types = [getattr(dtype, "numpy_dtype", dtype) for dtype in frame.dtypes]
    for name, dtype in zip(frame.columns, types, strict=True):
        if getattr(dtype, "kind", "O") not in "biuf":
            raise InputError(
                f"Column {name!r} is of type {frame.dtypes[name]}, not numbers. "
                "Leave the column out, or encode it as numbers."
            )
    check_table_shape((1, len(types)))
    dtype = working_type(np.result_type(*types))
    parts = [
        da.from_delayed(part.pipe(_numbers_of, dtype), (np.nan, len(types)), dtype)
        for part in frame.to_delayed()
    ]
    return da.concatenate(parts, allow_unknown_chunksizes=True)


def _as_declared(dtype: np.dtype, n_columns: int, values: object) -> Array:
    """Return the block in the declared type, and check its width, since Dask does neither."""
    if not isinstance(values, np.ndarray):
        raise InputError(_NOT_DENSE)
    if values.shape[1:] != (n_columns,):
        raise InputError(
            f"A block has shape {values.shape}, but its Dask array declares {n_columns} columns."
        )
    if np.ma.is_masked(values):
        values = np.ma.filled(values.astype(dtype), np.nan)
    return np.require(values, dtype, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"])


def _inspect(conform: Callable[[object], Array], values: object) -> tuple[int, bool]:
    """Return the block's length, and whether the kernels take it as it is."""
    return len(matrix := conform(values)), matrix is values


def _joined(conform: Callable[[object], Array], *blocks: object) -> Array:
    return np.concatenate([conform(block) for block in blocks])


def _runs_of(lengths: list[int], row_bytes: int) -> list[list[int]]:
    """Group the numbers of the blocks that have rows. Many tiny neighbours share a group."""
    least = min(sum(lengths) / _ENOUGH_BLOCKS, _TINY_BYTES / row_bytes)
    runs: list[list[int]] = []
    n_rows = math.inf
    for number, length in enumerate(lengths):
        if length and max(n_rows, length) < least:
            runs[-1].append(number)
            n_rows += length
        elif length:
            runs.append([number])
            n_rows = length
    return runs


def _put(builder: ArrayBuilder, first_row: int, length: int, values: Array) -> None:
    if len(values) != length:
        raise InputError(
            f"A block has {len(values)} rows, but its Dask array declares {length}. "
            "Call compute_chunk_sizes() on it."
        )
    builder.add(values, first_row)


def _on_sphere(values: Array) -> Array:
    return unit_rows(values)[0] if len(values) else values


def _map_blocks(array: da.Array, function: BlockFunction, like: Array) -> da.Array:
    """Lazily call `function(values, number)` on each block that has rows."""
    on_block = partial(_on_block, function, like)
    chunks = array.chunks[0], *((width,) for width in like.shape[1:])
    dropped = {"drop_axis": 1} if like.ndim == 1 else {}
    return array.map_blocks(on_block, chunks=chunks, meta=like, dtype=like.dtype, **dropped)


def _on_block(
    function: BlockFunction, like: Array, values: Array, block_id: Sequence[int] = (0,)
) -> Array:
    return function(values, block_id[0]) if len(values) else like


def _numbering_rows(
    function: Callable[..., Array], first_rows: list[float], values: Array, number: int
) -> Array:
    if math.isnan(first_rows[number]):
        return function(values, 0, f" of partition {number}")
    return function(values, int(first_rows[number]))


def _with_known_chunks(array: da.Array, axis: int = 0) -> da.Array:
    return array.copy().compute_chunk_sizes() if math.isnan(array.shape[axis]) else array


class DaskStore:
    """Passes go to `runner`. Results for each row are lazy, so they outlive the cluster."""

    backend = "dask"

    def __init__(self, array: da.Array, runner: "MappedStore | Workers", memory: int) -> None:
        self._array, self._memory = array, memory
        self.n_rows = len(array)
        self.run = runner.run

    def collect(self, task: Task[Iterator[Array]], like: Array) -> da.Array:
        return _map_blocks(self._array, partial(_run_alone, task, self._memory), like)


def _run_alone(task: Task[Iterator[Array]], memory: int, values: Array, _: int) -> Array:
    return next(task(Shard([RawBlock(0, 0, values, None)], Cache(memory), 1)))


class DaskRows:
    """With a `distributed` client the blocks stay on its workers; else they are computed here."""

    def __init__(self, X: "da.Array | dd.DataFrame", n_threads: int | None, memory: int) -> None:
        self._n_threads, self._memory = n_threads, memory
        if not isinstance(X, da.Array) and not hasattr(type(X), "to_dask_array"):
            raise InputError(f"X is a Dask {type(X).__name__}, and not a Dask array or DataFrame.")
        if X.ndim == 1 and not isinstance(X, da.Array):
            raise InputError("X is a Series, but it needs rows and columns. Use X.to_frame().")
        _free_task_slot()
        self.names = None if isinstance(X, da.Array) else list(X.columns)
        if self.names is None:
            check_table_shape(X.shape)
            if not isinstance(X._meta, np.ndarray):
                raise InputError(_NOT_DENSE)
            X = _with_known_chunks(X, axis=1)
        self._array = X.rechunk({1: -1}) if self.names is None else _from_frame(X)
        self.shape = self._array.shape
        self.dtype = working_type(self._array.dtype)

    def store(self, sample_weight: object, on_sphere: bool) -> DaskStore:
        like = np.empty((0, 0), self.dtype)
        conform = partial(_as_declared, self.dtype, self.shape[1])
        array = self._array.map_blocks(conform, meta=like)
        if on_sphere:
            array = array.map_blocks(_on_sphere, meta=like)
        if (client := _current_client()) is None:
            return self._spooled(array, sample_weight)
        from steinhaus.core.blocks.workers import Workers

        # Dask would count the memory of persisted blocks again under the keys of `array`.
        is_other = on_sphere or self._array.dtype != self.dtype
        values = _persisted(client, array if is_other else self._array)
        found = client.gather(client.map(partial(_inspect, conform), values, pure=False))
        lengths = [length for length, _ in found]
        check_table_shape((sum(lengths), self.shape[1]))
        row_bytes = self.shape[1] * self.dtype.itemsize
        runs = _runs_of(lengths, row_bytes)
        ready = [
            values[run[0]]
            if len(run) == 1 and found[run[0]][1]
            else client.submit(_joined, conform, *(values[number] for number in run), pure=False)
            for run in runs
        ]
        sizes = [sum(lengths[number] for number in run) for run in runs]
        weights = (
            [] if sample_weight is None else _persisted(client, _chunked(sample_weight, sizes))
        )
        workers = Workers(client, ready, weights, sizes, row_bytes, self._n_threads, self._memory)
        array = da.Array(
            array.dask, array.name, (tuple(lengths), array.chunks[1]), meta=array._meta
        )
        return DaskStore(array, workers, self._memory)

    def map_rows(self, function: Callable[..., Array], like: Array) -> da.Array:
        first_rows = np.cumsum([0, *self._array.chunks[0]]).tolist()
        return _map_blocks(self._array, partial(_numbering_rows, function, first_rows), like)

    def _spooled(self, array: da.Array, sample_weight: object) -> DaskStore:
        array = _with_known_chunks(array)
        check_table_shape(array.shape)
        weights = check_weights_shape(sample_weight, len(array))
        budget = MemoryBudget(HELD_SHARE * self._memory)
        builder = ArrayBuilder(budget, len(array), prefers_memory=True)
        builder.add(np.empty((0, array.shape[1]), self.dtype))  # sets the dtype
        put = dask.delayed(partial(_put, builder), name="steinhaus-spool", pure=False)
        starts = np.cumsum([0, *array.chunks[0]]).tolist()
        # In one graph, what the blocks have in common is computed once. Threads share the array.
        dask.compute(
            *map(put, starts, array.chunks[0], array.to_delayed().ravel()), scheduler="threads"
        )
        runner = store_of_copy(
            mapped(builder.result(), "r+"), weights, self._n_threads, self._memory
        )
        return DaskStore(array, runner, self._memory)


def _free_task_slot() -> None:
    """Inside a task, leave the worker's pool of threads, or our own tasks may wait for ever."""
    pool = sys.modules.get("distributed.threadpoolexecutor")
    # This is true only on a thread of the pool that has not left it yet.
    if pool and getattr(pool.thread_state, "proceed", False):
        from distributed import secede

        secede()


def _current_client() -> "Client | None":
    try:
        from distributed import get_client

        return get_client()
    except (ImportError, ValueError):
        return None


def _persisted(client: "Client", array: da.Array) -> list["Future"]:
    """Persist the array, and return the futures of its blocks in order."""
    kept = client.persist(array)
    futures = {future.key[1]: future for future in client.futures_of(kept)}
    return [futures[number] for number in range(kept.numblocks[0])]


def _chunked(sample_weight: Any, lengths: list[int]) -> da.Array:
    if hasattr(sample_weight, "to_dask_array"):
        sample_weight = sample_weight.astype(np.float64).to_dask_array(lengths=True)
    if not isinstance(sample_weight, da.Array) or sample_weight.ndim == 0:
        return da.from_array(check_weights_shape(sample_weight, sum(lengths)), (tuple(lengths),))
    if math.isnan(sample_weight.size):
        sample_weight = sample_weight.copy().compute_chunk_sizes()
    check_weights_shape(np.broadcast_to(1.0, sample_weight.shape), sum(lengths))
    return sample_weight.rechunk((tuple(lengths),))
