"""Blocks of a file or a memmap, read by this process."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

from steinhaus.base.arrays import Array, PathLike
from steinhaus.base.errors import InputError
from steinhaus.base.threads import default_thread_count
from steinhaus.core.blocks.cache import Cache
from steinhaus.core.blocks.shard import RawBlock, Shard, T, Task, as_matrix, is_by_columns
from steinhaus.core.inputs import check_table_shape, check_weights_shape, working_type
from steinhaus.core.sphere import unit_rows
from steinhaus.io.disk_array import gather_rows
from steinhaus.io.pages import Pages
from steinhaus.io.shards import find_vectors

# The borders of the blocks depend on the shape alone.
BLOCK_BYTES, BLOCK_ROWS = 2**25, 2**20
#: A copy of the rows stays in memory if it takes at most this share of the memory budget.
HELD_SHARE = 0.25


class MappedStore:
    """The rows of one array, which is usually a memmap."""

    backend = "file"

    def __init__(self, array: Array, weights: Array | None, n_threads: int | None, memory: int):
        self.n_rows = len(array)
        self._memory = memory
        #: The file of which the array is a copy. A fit is not to outlast a change of it.
        self.original = Pages(None)
        row_bytes = array.shape[1] * working_type(array.dtype).itemsize
        step = min(BLOCK_BYTES // row_bytes + 1, BLOCK_ROWS)
        spans = (slice(first, first + step) for first in range(0, len(array), step))
        raw = [
            RawBlock(number, span.start, array[span], None if weights is None else weights[span])
            for number, span in enumerate(spans)
        ]
        self.shard = Shard(raw, Cache(memory), n_threads or default_thread_count(), is_mapped=True)

    def run(self, task: Task[T], merge: Callable[[T, T], T]) -> T:
        self.original.check()
        return task(self.shard)

    def collect(self, task: Task[Iterator[Array]], like: Array) -> Array:
        # The cache still holds a copy of the labels.
        return gather_rows(task(self.shard), self.n_rows, self._memory / 8)


class FileRows:
    """Paths or a memmap. Few rows, and rows that a pass cannot read as they lie, are copied."""

    def __init__(
        self, X: PathLike | Sequence[PathLike] | Array, n_threads: int | None, memory: int
    ) -> None:
        self._n_threads, self._memory = n_threads, memory
        self._source = np.asarray(X) if isinstance(X, np.ndarray) else _open(X)
        if isinstance(self._source, np.ndarray):
            check_table_shape(self._source.shape)
            self.shape = self._source.shape
            self.names = None
            self.dtype = working_type(self._source.dtype)
        else:
            self.shape = self._source.n_rows, self._source.n_columns
            self.names, self.dtype = self._source.names, working_type(self._source.dtype)

    def chunks(self) -> Iterator[Array]:
        if not isinstance(self._source, np.ndarray):
            return map(as_matrix, self._source.chunks())
        shard = MappedStore(self._source, None, 1, 0).shard
        return (as_matrix(matrix) for _, matrix in shard.matrices())

    def store(self, sample_weight: object, on_sphere: bool) -> MappedStore:
        weights = check_weights_shape(sample_weight, self.shape[0])
        source = self._source
        pages = Pages(source if isinstance(source, np.ndarray) else None)
        held = HELD_SHARE * self._memory
        if isinstance(source, np.ndarray) and not on_sphere and not is_by_columns(source):
            is_small = source.size * self.dtype.itemsize <= held
            if not (pages.is_copied and is_small):
                return MappedStore(source, weights, self._n_threads, self._memory)
        chunks = self.chunks()
        if on_sphere:
            chunks = (unit_rows(chunk, self._n_threads)[0] for chunk in chunks)
        array = gather_rows(chunks, self.shape[0], held)
        store = store_of_copy(array, weights, self._n_threads, self._memory)
        store.original = pages
        return store

    def map_rows(self, function: Callable[[Array, int], Array], like: Array) -> Array:
        def results() -> Iterator[Array]:
            done = 0
            step = BLOCK_BYTES // (like.itemsize * like.shape[-1] or 1) + 1
            for chunk in self.chunks():
                for first in range(0, len(chunk), step):
                    yield function(chunk[first : first + step], done + first)
                done += len(chunk)

        return gather_rows(results(), self.shape[0], self._memory)


def store_of_copy(
    array: Array, weights: Array | None, n_threads: int | None, memory: int
) -> MappedStore:
    """Store a copy of the rows. Unless it is in a scratch file, it counts against `memory`."""
    held = 0 if isinstance(array, np.memmap) else array.nbytes
    return MappedStore(np.asarray(array), weights, n_threads, memory - held)


def _open(source: PathLike | Sequence[PathLike]) -> Any:
    if (found := find_vectors(source)) is not None:
        return found
    path = Path(cast(PathLike, source)).expanduser()
    is_parquet = path.is_file() and np.fromfile(path, np.uint8, 4).tobytes() == b"PAR1"
    if not (is_parquet or path.is_dir()):
        raise InputError(
            f"{str(path)!r} is not .npy, .fvecs, .bvecs, .fbin or Parquet; "
            "for other tables use cluster_table"
        )
    from steinhaus.io.parquet_rows import ParquetRows

    return ParquetRows(path)
