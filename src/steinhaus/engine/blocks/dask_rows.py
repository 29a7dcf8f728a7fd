"""A Dask array or DataFrame as blocks of rows."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import dask.array as da
import numpy as np
import scipy.sparse

from steinhaus.engine.blocks.cache import Cache
from steinhaus.engine.blocks.files import spooled
from steinhaus.engine.blocks.shard import Shard, Stored, as_matrix
from steinhaus.engine.inputs import check_table_shape, check_weights_shape, working_type
from steinhaus.engine.sphere import unit_rows
from steinhaus.kernels.layouts import Array

T = TypeVar("T")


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
    return next(task(Shard([Stored(0, 0, values, None)], Cache(memory), 1)))


class DaskRows:
    """With a `distributed` client the blocks stay on its workers; else they are computed here."""

    def __init__(self, X: Any, n_threads: int | None, memory: int) -> None:
        self._n_threads, self._memory = n_threads, memory
        self.names = list(X.columns) if hasattr(X, "columns") else None
        if self.names is None:
            check_table_shape(X.shape)
            if scipy.sparse.issparse(X._meta) or not isinstance(X._meta, np.ndarray):
                raise ValueError("The blocks of a Dask array must be dense NumPy arrays.")
            if math.isnan(X.shape[1]):
                X = X.copy().compute_chunk_sizes()
        self._array = X.rechunk({1: -1}) if self.names is None else _from_frame(X)
        self.shape, self.dtype = self._array.shape, working_type(self._array.dtype)

    def store(self, sample_weight: Any, on_sphere: bool) -> DaskStore:
        array, like = self._array, np.empty((0, 0), self.dtype)
        if on_sphere or array.dtype != self.dtype:
            array = array.map_blocks(as_matrix, meta=like)
        if on_sphere:
            array = array.map_blocks(_on_sphere, meta=like)
        if (client := _current_client()) is None:
            return self._spooled(array, sample_weight)
        from steinhaus.engine.blocks.cluster import Workers, evened_out

        values = _persisted(client, array)
        lengths = client.gather(client.map(len, values, pure=False))
        check_table_shape((sum(lengths), self.shape[1]))
        values, weights = evened_out(client, values, lengths), [None] * len(values)
        if sample_weight is not None:
            weights = _persisted(client, _weights_like(sample_weight, lengths))
        blocks = zip(np.cumsum([0, *lengths]).tolist(), values, weights, strict=False)
        filled = [block for block, length in zip(blocks, lengths, strict=True) if length]
        workers = Workers(client, filled, self._n_threads, self._memory)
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
        chunks = filter(len, (block.compute() for block in array.to_delayed().ravel()))
        runner = spooled(chunks, len(array), weights, self._n_threads, self._memory)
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
    if not isinstance(sample_weight, da.Array):
        return da.from_array(check_weights_shape(sample_weight, sum(lengths)), (tuple(lengths),))
    if math.isnan(sample_weight.size):
        sample_weight = sample_weight.copy().compute_chunk_sizes()
    check_weights_shape(np.broadcast_to(1.0, sample_weight.shape), sum(lengths))
    return sample_weight.rechunk((tuple(lengths),))
