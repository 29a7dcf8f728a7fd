"""Arrays and columns that are too long for memory, kept in a scratch file."""

import math
import mmap
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from steinhaus.io.scratch import MemoryBudget

if TYPE_CHECKING:
    import pyarrow as pa

#: Some rows in memory.
Part: TypeAlias = "np.ndarray | pa.ChunkedArray"

_NEARBY_BYTES = 2**19  # rows within this distance are fetched by one read


@dataclass(frozen=True, eq=False)
class DiskArray:
    """An array or an Arrow column on disk. Indexing it reads those rows into memory."""

    budget: MemoryBudget
    length: int
    read: Callable[[slice], Part]
    row_bytes: float
    offset: int | None = None  # in the file, if its rows lie there as an array's do

    def __len__(self) -> int:
        return self.length

    @cached_property
    def _no_rows(self) -> Part:
        return self.read(slice(0, 0))

    @property
    def type(self) -> "pa.DataType":
        return self[:0].type

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.length, *self._no_rows.shape[1:])

    def __getitem__(self, rows: int | np.integer | slice | np.ndarray) -> Any:
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(self.length)
            return self.read(slice(start, max(start, stop)))
        if isinstance(rows, np.ndarray):
            return self.take(rows)
        row = range(self.length)[rows]
        return self.read(slice(row, row + 1))[0]

    def take(self, rows: np.ndarray) -> Part:
        if not len(rows):
            return self._no_rows
        wanted, order = np.unique(rows, return_inverse=True)
        borders = np.flatnonzero(np.diff(wanted // math.ceil(_NEARBY_BYTES / self.row_bytes))) + 1
        runs = ((self[run[0] : run[-1] + 1], run - run[0]) for run in np.split(wanted, borders))
        if isinstance(self._no_rows, np.ndarray):
            return np.concatenate([run[places] for run, places in runs])[order]
        import pyarrow as pa

        chunks = [chunk for run, places in runs for chunk in run.take(places).chunks]
        return pa.chunked_array(chunks).take(order)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


def mapped(source: np.ndarray | DiskArray, mode: Literal["r", "r+"] = "r") -> np.ndarray:
    """Return a NumPy array, which takes memory only as far as it is read."""
    if not isinstance(source, DiskArray):
        return source
    if source.offset is None or not len(source):
        return source[:]
    return source.budget.map(source.offset, source.shape, source[:0].dtype, mode)


class ArrayBuilder:
    """Joins parts into an array of at most `length` rows, with the first part's dtype.

    The array is in the budget's scratch file. It is in memory if there is no budget, or if it
    `prefers_memory` and fits. Several threads may add parts.
    """

    def __init__(
        self, budget: MemoryBudget | None, length: int, prefers_memory: bool = False
    ) -> None:
        self._budget = budget
        self._length = length
        self._prefers_memory = prefers_memory
        self._count = 0
        self._lock = threading.Lock()

    def add(self, part: np.ndarray, first_row: int | None = None) -> None:
        """Append the part, or put it at `first_row` if parts come in any order."""
        with self._lock:
            if not hasattr(self, "_array"):
                self._allocate(part)
            start = self._count if first_row is None else first_row
            self._count += len(part)
        if self._budget:
            content = np.asarray(part, self._array.dtype)
            self._budget.write(self._offset + start * self._row_bytes, content)
        else:
            self._array[start : start + len(part)] = part

    def _allocate(self, part: np.ndarray) -> None:
        self._row_bytes = part.itemsize * math.prod(part.shape[1:])
        n_bytes = self._length * self._row_bytes
        if self._budget and self._prefers_memory and n_bytes <= self._budget.share:
            self._budget = None
        self._offset = self._budget.reserve(n_bytes, mmap.PAGESIZE) if self._budget else 0
        self._array = np.empty((0 if self._budget else self._length, *part.shape[1:]), part.dtype)

    def result(self) -> np.ndarray | DiskArray:
        if (budget := self._budget) is None:
            return self._array[: self._count]

        def read(span: slice) -> np.ndarray:
            count = span.stop - span.start
            start = self._offset + span.start * self._row_bytes
            content = budget.read(start, count * self._row_bytes)
            return content.view(self._array.dtype).reshape(count, *self._array.shape[1:])

        return DiskArray(budget, self._count, read, self._row_bytes, self._offset)


def gather_rows(parts: Iterable[np.ndarray], n_rows: int, max_bytes: float) -> np.ndarray:
    """Join the parts into one array, which is a memmap of a scratch file above `max_bytes`."""
    builder = ArrayBuilder(MemoryBudget(max_bytes), n_rows, prefers_memory=True)
    for part in parts:
        builder.add(part)
    return mapped(builder.result(), "r+")
