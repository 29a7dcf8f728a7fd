"""The blocks that one process has, as a pass sees them."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.blocks.cache import Cache
from steinhaus.core.dataset import Dataset
from steinhaus.core.inputs import working_type
from steinhaus.core.units import DataSummary, Units
from steinhaus.io.pages import Pages

T = TypeVar("T")

# Up to so many columns in Fortran order are gathered in each pass.
_FEW_COLUMNS = 32
# About what a pass holds for each row of a block.
_WORKING_BYTES = 40


class RawBlock(NamedTuple):
    """A block as it is stored, in any type and memory order. It has at least one row."""

    number: int
    first_row: int
    values: Array
    weights: Array | None


class DatasetInfo(NamedTuple):
    """What every pass is told about the rows as a whole."""

    summary: DataSummary
    with_zero_rows: frozenset[int]  # the blocks with rows that have no direction, and so no weight


class Block(Dataset):
    """Some of the rows, in the units of all."""

    def __init__(self, whole: Units, matrix: Array, weights: Array | None, raw: RawBlock) -> None:
        Units.__init__(self, whole.summary, whole.n_threads, whole.memory)
        if weights is None and whole.summary.weights is not None:
            weights = np.ones(len(matrix))
        self._hold(matrix, weights, keeps_codes=False)
        self.number, self.first_row = raw[:2]


def as_matrix(values: Array) -> Array:
    return np.require(values, working_type(values.dtype), ["C_CONTIGUOUS", "ALIGNED"])


def is_by_columns(values: Array) -> bool:
    """Return whether each row is scattered in memory, as in a wide array in Fortran order."""
    return values.shape[1] > _FEW_COLUMNS and abs(values.strides[1]) > abs(values.strides[0])


def _is_usable(values: Array) -> bool:
    """Return whether kernels take the rows as they are. These may be strided, as in .fvecs."""
    is_run = values.strides[1] == values.itemsize and values.strides[0] > 0
    return is_run and values.flags.aligned and values.dtype == working_type(values.dtype)


def weights_of(raw: RawBlock, has_zero_rows: bool) -> Array | None:
    weights = None if raw.weights is None else np.asarray(raw.weights, np.float64)
    if not has_zero_rows:
        return weights
    return np.where(raw.values.any(axis=1), 1.0 if weights is None else weights, 0.0)


class Shard:
    """The blocks of one process. Of those in a file, only two are in memory at a time."""

    def __init__(
        self, raw_blocks: Sequence[RawBlock], cache: Cache, n_threads: int, is_mapped: bool = False
    ) -> None:
        self.raw_blocks, self.cache, self.n_threads = raw_blocks, cache, n_threads
        first = raw_blocks[0].values
        self._pages = Pages(first if is_mapped else None)
        self._weight_pages = Pages(raw_blocks[0].weights)
        self._is_mapped = is_mapped
        self.n_rows = sum(len(raw.values) for raw in raw_blocks)
        #: The memory for the two blocks that are being read, and for the work on one of them.
        self.buffer_bytes = (2 * first.nbytes + _WORKING_BYTES * len(first)) * is_mapped

    def units(self, info: DatasetInfo) -> Units:
        """Return the units of all rows, with this shard's row count, on which speed depends."""
        units = Units(info.summary, self.n_threads, self.cache.memory)
        units.n_rows = self.n_rows
        return units

    def visit(self) -> Iterator[RawBlock]:
        """Yield the blocks without reading them, for passes that `take` only a few rows."""
        self._check()
        for raw in self.raw_blocks:
            yield raw
            self._check()
            self._pages.release(raw.values)
            if raw.weights is not None:
                self._weight_pages.release(raw.weights)

    def _check(self) -> None:
        self._pages.check()
        self._weight_pages.check()

    def take(self, raw: RawBlock, rows: Array) -> Array:
        return as_matrix(self._pages.take(raw.values, rows))

    def matrices(self) -> Iterator[tuple[RawBlock, Array]]:
        """Yield each block as kernels take it, while a second thread reads the next one.

        A matrix is valid until the next one is asked for.
        """
        first = self.raw_blocks[0].values
        in_place = _is_usable(first) and not self._pages.is_copied
        if not self._is_mapped or (in_place and len(self.raw_blocks) == 1):
            yield from ((raw, as_matrix(raw.values)) for raw in self.visit())
            return
        buffers = np.empty((0 if in_place else 2, *first.shape), working_type(first.dtype))

        def read(position: int) -> Array:
            values = self.raw_blocks[position].values
            if not in_place:
                return self._pages.read(values, buffers[position % 2, : len(values)])
            self._pages.fetch(values)
            return values

        with ThreadPoolExecutor(1, "steinhaus-reader") as reader:
            coming = reader.submit(read, 0)
            for position, raw in enumerate(self.visit(), 1):
                matrix = coming.result()
                if position < len(self.raw_blocks):
                    coming = reader.submit(read, position)
                yield raw, matrix

    def blocks(self, info: DatasetInfo) -> Iterator[Block]:
        units = self.units(info)
        for raw, matrix in self.matrices():
            weights = weights_of(raw, raw.number in info.with_zero_rows)
            yield Block(units, matrix, weights, raw)


#: The part of a pass that one process runs on its blocks.
Task = Callable[[Shard], T]


class BlockStore(Protocol):
    """Where the blocks live."""

    backend: str
    n_rows: int

    def run(self, task: Task[T], merge: Callable[[T, T], T]) -> T:
        """Call the task in each process that has blocks. Merging must not depend on the order."""

    def collect(self, task: Task[Iterator[Array]], like: Array) -> Any:
        """Return the task's results for all rows as one array, of the type and width of `like`."""
