"""A Dask array or DataFrame as blocks of rows."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import dask
import dask.array as da
import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.blocks.cache import Cache
from steinhaus.core.blocks.files import HELD_SHARE, store_of_copy
from steinhaus.core.blocks.shard import RawBlock, Shard
from steinhaus.core.inputs import check_table_shape, check_weights_shape, working_type
from steinhaus.core.sphere import unit_rows
from steinhaus.io.spool import Spool

T = TypeVar("T")

# In each pass, a block costs about as much as reading a tiny one.
_TINY_BYTES, _ENOUGH_BLOCKS = 2**19, 128
_NOT_DENSE = "The blocks of a Dask array must be dense NumPy arrays."


def _numbers_of(frame: Any, dtype: np.dtype[Any]) -> Array:
    return np.ascontiguousarray(frame.to_numpy(dtype, na_value=np.nan))


def _from_frame(frame: Any) -> Any:
    types = [getattr(dtype, "numpy_dtype", dtype) for dtype in frame.dtypes]
    for name, dtype in zip(frame.columns, types, strict=True):
        if getattr(dtype, "kind", "O") not in "biuf":
            raise ValueError(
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


def _as_declared(dtype: np.dtype[Any], n_columns: int, values: Any) -> Array:
    """Dask does not check that a block is what its array declares."""
    if not isinstance(values, np.ndarray):
        raise ValueError(_NOT_DENSE)
    if values.shape[1:] != (n_columns,):
        raise ValueError(
            f"A block has shape {values.shape}, but its Dask array declares {n_columns} columns."
        )
    if np.ma.is_masked(values):
        values = np.ma.filled(values.astype(dtype), np.nan)
    layout: Any = "C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"
    return np.require(values, dtype, layout)


def _inspect(conform: Callable[[Any], Array], values: Any) -> tuple[int, bool]:
    """The block's length, and whether the kernels take it as it is."""
    return len(matrix := conform(values)), matrix is values


def _joined(conform: Callable[[Any], Array], *blocks: Any) -> Array:
    return np.concatenate([conform(block) for block in blocks])


def _runs_of(lengths: list[int], row_bytes: int) -> list[list[int]]:
    """The blocks that have rows. Where there are many tiny ones, neighbours share a run."""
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


def _put(spool: Spool, first_row: int, length: int, values: Array) -> None:
    if len(values) != length:
        raise ValueError(
            f"A block has {len(values)} rows, but its Dask array declares {length}. "
            "Call compute_chunk_sizes() on it."
        )
    spool.put(first_row, values)


def _on_sphere(values: Array) -> Array:
    return unit_rows(values)[0] if len(values) else values


def _with_lengths(array: Any, lengths: list[int]) -> Any:
    return da.Array(array.dask, array.name, (tuple(lengths), *array.chunks[1:]), meta=array._meta)


def _on_block(
    function: Callable[[Array, int], Array], like: Array, values: Array, block_id: Any = (0,)
) -> Array:
    return function(values, block_id[0]) if len(values) else like


def _numbering_rows(
    function: Callable[..., Array], first_rows: list[float], values: Array, number: int
) -> Array:
    if math.isnan(first_rows[number]):
        return function(values, 0, f" of partition {number}")
    return function(values, int(first_rows[number]))


def _map_blocks(array: Any, function: Callable[[Array, int], Array], like: Array) -> Any:
    """Lazily call `function(values, number)` on each block that has rows."""
    on_block = functools.partial(_on_block, function, like)
    chunks = array.chunks[0], *((width,) for width in like.shape[1:])
    dropped = {"drop_axis": 1} if like.ndim == 1 else {}
    return array.map_blocks(on_block, chunks=chunks, meta=like, dtype=like.dtype, **dropped)


class DaskStore:
    """Passes go to `runner`. Results for each row are lazy, so they outlive the cluster."""

    place = "dask"

    def __init__(self, array: Any, runner: Any, memory: int) -> None:
        self._array, self._runner, self._memory, self.n_rows = array, runner, memory, len(array)

    def run(self, task: Callable[[Shard], T], merge: Callable[[T, T], T]) -> T:
        summary: T = self._runner.run(task, merge)
        return summary

    def collect(self, task: Callable[[Shard], Iterator[Array]], like: Array) -> Any:
        return _map_blocks(self._array, functools.partial(_run_alone, task, self._memory), like)


def _run_alone(
    task: Callable[[Shard], Iterator[Array]], memory: int, values: Array, _: int
) -> Array:
    return next(task(Shard([RawBlock(0, 0, values, None)], Cache(memory), 1)))


class DaskRows:
    """With a `distributed` client the blocks stay on its workers; else they are computed here."""

    def __init__(self, X: Any, n_threads: int | None, memory: int) -> None:
        self._n_threads, self._memory = n_threads, memory
        if not isinstance(X, da.Array) and not hasattr(type(X), "to_dask_array"):
            raise ValueError(f"X is a Dask {type(X).__name__}, and not a Dask array or DataFrame.")
        if X.ndim == 1 and not isinstance(X, da.Array):
            raise ValueError("X is a Series, but it needs rows and columns. Use X.to_frame().")
        self.names = None if isinstance(X, da.Array) else list(X.columns)
        if self.names is None:
            check_table_shape(X.shape)
            if not isinstance(X._meta, np.ndarray):
                raise ValueError(_NOT_DENSE)
            if math.isnan(X.shape[1]):
                X = X.copy().compute_chunk_sizes()
        self._array = X.rechunk({1: -1}) if self.names is None else _from_frame(X)
        self.shape, self.dtype = self._array.shape, working_type(self._array.dtype)

    def store(self, sample_weight: Any, on_sphere: bool) -> DaskStore:
        like = np.empty((0, 0), self.dtype)
        conform = functools.partial(_as_declared, self.dtype, self.shape[1])
        array = self._array.map_blocks(conform, meta=like)
        if on_sphere:
            array = array.map_blocks(_on_sphere, meta=like)
        if (client := _current_client()) is None:
            return self._spooled(array, sample_weight)
        from steinhaus.core.blocks.workers import Workers

        # Dask would count the memory of persisted blocks again under the keys of `array`.
        is_other = on_sphere or self._array.dtype != self.dtype
        values = _persisted(client, array if is_other else self._array)
        found = client.gather(client.map(functools.partial(_inspect, conform), values, pure=False))
        lengths = [length for length, _ in found]
        check_table_shape((sum(lengths), self.shape[1]))
        runs, ready = _runs_of(lengths, row_bytes := self.shape[1] * self.dtype.itemsize), []
        for run in runs:
            if len(run) == 1 and found[run[0]][1]:
                ready.append(values[run[0]])
            else:
                parts = (values[number] for number in run)
                ready.append(client.submit(_joined, conform, *parts, pure=False))
        sizes, weights = [sum(lengths[number] for number in run) for run in runs], None
        if sample_weight is not None:
            weights = _persisted(client, _weights_like(sample_weight, sizes))
        workers = Workers(client, ready, weights, sizes, row_bytes, self._n_threads, self._memory)
        return DaskStore(_with_lengths(array, lengths), workers, self._memory)

    def map_rows(self, function: Callable[..., Array], like: Array) -> Any:
        first_rows = np.cumsum([0, *self._array.chunks[0]]).tolist()
        return _map_blocks(
            self._array, functools.partial(_numbering_rows, function, first_rows), like
        )

    def _spooled(self, array: Any, sample_weight: Any) -> DaskStore:
        array = array.copy().compute_chunk_sizes() if math.isnan(array.shape[0]) else array
        check_table_shape(array.shape)
        weights = check_weights_shape(sample_weight, len(array))
        spool, lengths = Spool(array.shape, self.dtype, HELD_SHARE * self._memory), array.chunks[0]
        put = dask.delayed(functools.partial(_put, spool), name="steinhaus-spool", pure=False)
        starts = np.cumsum([0, *lengths]).tolist()
        # In one graph, what the blocks have in common is computed once. Threads share the spool.
        dask.compute(*map(put, starts, lengths, array.to_delayed().ravel()), scheduler="threads")
        runner = store_of_copy(spool.result(), weights, self._n_threads, self._memory)
        return DaskStore(array, runner, self._memory)


def _current_client() -> Any:
    try:
        from distributed import get_client

        return get_client()
    except (ImportError, ValueError):
        return None


def _persisted(client: Any, array: Any) -> list[Any]:
    """The futures of the blocks, in order."""
    kept = client.persist(array)
    futures = {future.key[1]: future for future in client.futures_of(kept)}
    return [futures[number] for number in range(kept.numblocks[0])]


def _weights_like(sample_weight: Any, lengths: list[int]) -> Any:
    if hasattr(sample_weight, "to_dask_array"):
        sample_weight = sample_weight.astype(np.float64).to_dask_array(lengths=True)
    if not isinstance(sample_weight, da.Array) or sample_weight.ndim == 0:
        return da.from_array(check_weights_shape(sample_weight, sum(lengths)), (tuple(lengths),))
    if math.isnan(sample_weight.size):
        sample_weight = sample_weight.copy().compute_chunk_sizes()
    check_weights_shape(np.broadcast_to(1.0, sample_weight.shape), sum(lengths))
    return sample_weight.rechunk((tuple(lengths),))
