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

# The system maps up to 2 MB around each place that is read.
_COLUMNS_AT_ONCE = 32
# About what a pass holds for each row of a block.
_WORKING_BYTES = 40


class RawBlock(NamedTuple):
    """A block as it lies, in any type and layout. It has at least one row."""

    number: int
    first_row: int
    values: Array
    weights: Array | None


class DatasetInfo(NamedTuple):
    """What every pass is told about the rows as a whole."""

    survey: DataSummary
    with_zero_rows: frozenset[int]  # the blocks with rows that have no direction, and so no weight


class Block(Dataset):
    """Some of the rows, in the units of all."""

    def __init__(
        self, whole: Units, matrix: Array, weights: Array | None, stored: RawBlock
    ) -> None:
        Units.__init__(self, whole.survey, whole.n_threads, whole.memory)
        if weights is None and whole.survey.weights is not None:
            weights = np.ones(len(matrix))
        self._hold(matrix, weights, keeps_codes=False)
        self.number, self.first_row = stored[:2]


def as_matrix(values: Array) -> Array:
    layout: Any = "C_CONTIGUOUS", "ALIGNED"
    return np.require(values, working_type(values.dtype), layout)


def is_by_columns(values: Array) -> bool:
    """Whether a row lies in many places, as in a wide array in Fortran's order."""
    return values.shape[1] > _COLUMNS_AT_ONCE and abs(values.strides[1]) > abs(values.strides[0])


def _is_usable(values: Array) -> bool:
    """Kernels also take rows with gaps between them, as in .fvecs."""
    is_run = values.strides[1] == values.itemsize and values.strides[0] > 0
    return is_run and values.flags.aligned and values.dtype == working_type(values.dtype)


def weights_of(stored: RawBlock, has_zero_rows: bool) -> Array | None:
    weights = None if stored.weights is None else np.asarray(stored.weights, np.float64)
    if not has_zero_rows:
        return weights
    return np.where(stored.values.any(axis=1), 1.0 if weights is None else weights, 0.0)


class Shard:
    """If its blocks are mapped from a file, only two of them are in memory at a time."""

    def __init__(
        self, stored: Sequence[RawBlock], cache: Cache, n_threads: int, is_mapped: bool = False
    ) -> None:
        self.stored, self.cache, self.n_threads = stored, cache, n_threads
        self._pages = Pages(stored[0].values if is_mapped else None)
        self._weight_pages, self._is_mapped = Pages(stored[0].weights), is_mapped
        self.n_rows = sum(len(each.values) for each in stored)
        #: What the blocks that are being read take, with the work on one of them.
        first = stored[0].values
        self.buffer_bytes = (2 * first.nbytes + _WORKING_BYTES * len(first)) * is_mapped

    def units(self, layout: DatasetInfo) -> Units:
        """Those of all the rows, but with the number that are here, on which speed depends."""
        units = Units(layout.survey, self.n_threads, self.cache.memory)
        units.n_rows = self.n_rows
        return units

    def visit(self) -> Iterator[RawBlock]:
        """For passes that read only a few rows."""
        for stored in self.stored:
            self._pages.check()
            self._weight_pages.check()
            yield stored
            self._pages.release(stored.values)
            if stored.weights is not None:
                self._weight_pages.release(stored.weights)

    def matrices(self) -> Iterator[tuple[RawBlock, Array]]:
        """Each block as kernels take it. The next is read while the caller works on this one."""
        if not self._is_mapped or len(self.stored) == 1:
            yield from ((stored, as_matrix(stored.values)) for stored in self.visit())
            return
        with ThreadPoolExecutor(1, "steinhaus-reader") as reader:
            coming = reader.submit(self._read, self.stored[0])
            for position, stored in enumerate(self.visit(), 1):
                matrix = coming.result()
                if position < len(self.stored):
                    coming = reader.submit(self._read, self.stored[position])
                yield stored, matrix

    def blocks(self, layout: DatasetInfo) -> Iterator[Block]:
        units = self.units(layout)
        for stored, matrix in self.matrices():
            weights = weights_of(stored, stored.number in layout.with_zero_rows)
            yield Block(units, matrix, weights, stored)

    def _read(self, stored: RawBlock) -> Array:
        self._pages.check()
        if _is_usable(stored.values):
            self._pages.fetch(stored.values)
            return stored.values
        if not is_by_columns(values := stored.values):
            matrix = as_matrix(values)
            self._pages.release(values)
            return matrix
        matrix = np.empty(values.shape, working_type(values.dtype))
        for first in range(0, values.shape[1], _COLUMNS_AT_ONCE):
            band = np.s_[:, first : first + _COLUMNS_AT_ONCE]
            matrix[band] = values[band]
            self._pages.release(values[band])
        return matrix


class BlockStore(Protocol):
    """Where the blocks live."""

    place: str
    n_rows: int

    def run(self, task: Callable[[Shard], T], merge: Callable[[T, T], T]) -> T:
        """Call the task in each process that has blocks. Merging must not depend on the order."""

    def collect(self, task: Callable[[Shard], Iterator[Array]], like: Array) -> Any:
        """The task's results for each row, which are `like` this one, as users get them."""
