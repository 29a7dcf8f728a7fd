"""Columns that are too long for memory, kept in a scratch file."""

import math
import mmap
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from steinhaus.base.errors import InputError
from steinhaus.io.spool import ScratchFile

_NEARBY_BYTES = 2**19  # rows within this distance are fetched by one read


class MemoryBudget(ScratchFile):
    """How many bytes a table may take in memory, and the disk for what is beyond them.

    Unless it `is_strict`, a job that cannot work from disk may take more.
    """

    def __init__(self, share: float, folder: str | None = None, is_strict: bool = False) -> None:
        super().__init__(folder)
        self.share, self.is_strict, self._end = share, is_strict, 0

    def require(self, n_bytes: float, job: str, mend: str) -> None:
        """Refuse a job that needs all its data in memory, if that is against the user's word."""
        if self.is_strict and n_bytes > 2 * self.share:
            raise InputError(
                f"{job} needs about {n_bytes / 1e6:,.0f} MB in memory, more than --memory leaves; "
                f"{mend}, or raise --memory"
            )

    def reserve(self, n_bytes: int, alignment: int = 1) -> int:
        """The offset of that many bytes, which take no disk until they are written."""
        with self._lock:
            offset = self._end + -self._end % alignment
            self._end = offset + n_bytes
        return offset


def scratch_folder(out: str | os.PathLike[str] | None) -> str | None:
    """Beside the outputs unless TMPDIR is set, as /tmp is often small or itself in memory."""
    if out is None or os.environ.get("TMPDIR"):
        return None
    path = Path(out).absolute()
    return next(str(own) for own in (path, *path.parents) if os.path.isdir(own))  # noqa: PTH112


@dataclass(frozen=True, eq=False)
class DiskArray:
    """Stands in for an array or an Arrow column. Indexing it reads those rows into memory."""

    budget: MemoryBudget
    length: int
    read: Callable[[slice], Any]
    row_bytes: float
    offset: int | None = None  # in the file, if its rows lie there as an array's do

    def __len__(self) -> int:
        return self.length

    @cached_property
    def _no_rows(self) -> Any:
        return self.read(slice(0, 0))

    @property
    def type(self) -> pa.DataType:
        return self._no_rows.type

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.length, *self._no_rows.shape[1:])

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(self.length)
            return self.read(slice(start, max(start, stop)))
        if isinstance(rows, np.ndarray):
            return self.take(rows)
        row = range(self.length)[rows]
        return self.read(slice(row, row + 1))[0]

    def take(self, rows: np.ndarray) -> Any:
        if not len(rows):
            return self._no_rows
        wanted, order = np.unique(rows, return_inverse=True)
        borders = np.flatnonzero(np.diff(wanted // math.ceil(_NEARBY_BYTES / self.row_bytes))) + 1
        runs = ((self[own[0] : own[-1] + 1], own - own[0]) for own in np.split(wanted, borders))
        if isinstance(self._no_rows, np.ndarray):
            return np.concatenate([run[places] for run, places in runs])[order]
        chunks = [chunk for run, places in runs for chunk in run.take(places).chunks]
        return pa.chunked_array(chunks).take(order)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


def mapped(source: Any) -> np.ndarray:
    """As a true array, which takes memory only as far as it is read."""
    if not isinstance(source, DiskArray):
        return source
    if source.offset is None or not len(source):
        return source[:]
    return source.budget.map(source.offset, source.shape, source[:0].dtype)


class Recorder:
    """Joins the parts of an array of at most `length` rows: in the room, or else in memory."""

    def __init__(self, budget: MemoryBudget | None, length: int) -> None:
        self._room, self._length, self._count = budget, length, 0
        self._array: Any = None

    def add(self, part: np.ndarray) -> None:
        if self._array is None:
            self._array = np.empty((0 if self._room else self._length, *part.shape[1:]), part.dtype)
            self._row_bytes = part.itemsize * math.prod(part.shape[1:])
            if self._room:
                self._offset = self._room.reserve(self._length * self._row_bytes, mmap.PAGESIZE)
        if self._room:
            content = np.asarray(part, self._array.dtype)
            self._room.write(self._offset + self._count * self._row_bytes, content)
        else:
            self._array[self._count : self._count + len(part)] = part
        self._count += len(part)

    def result(self) -> Any:
        budget, empty = self._room, self._array
        if budget is None:
            return empty[: self._count]

        def read(span: slice) -> np.ndarray:
            start, count = self._offset + span.start * self._row_bytes, span.stop - span.start
            content = budget.read(start, count * self._row_bytes)
            return content.view(empty.dtype).reshape(count, *empty.shape[1:])

        return DiskArray(budget, self._count, read, self._row_bytes, self._offset)
