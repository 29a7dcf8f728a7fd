"""Gather a file's cells piece by piece: in memory while they fit, and from then on in scratch."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.io.disk_array import DiskArray
from steinhaus.io.scratch import MemoryBudget
from steinhaus.tables.store.spans import Source

# What clustering a table in memory takes beside its cells: their numbers, and labels and the like.
_BYTES_PER_CELL, _BYTES_PER_ROW = 8, 80


class ColumnStore:
    """Columns by name. Rows that a column never gets are null."""

    def __init__(self, budget: MemoryBudget | None) -> None:
        self.length = 0
        self._budget = budget
        self._size = 0
        self._is_stored = False
        self._columns: dict[str, _StoredColumn] = {}

    def add(self, start: int, columns: Iterable[tuple[str, pa.ChunkedArray]]) -> None:
        """Add the cells of these columns, beginning at row `start`."""
        for name, cells in columns:
            if name not in self._columns:
                self._columns[name] = _StoredColumn(cells.type)
            self._columns[name].held.append((start, cells))
            self._size += cells.nbytes + _BYTES_PER_CELL * len(cells)
            self.length = max(self.length, start + len(cells))
        if self._budget and self._size + _BYTES_PER_ROW * self.length > self._budget.share:
            for column in self._columns.values():
                column.store(self._budget)
            if not self._is_stored:
                pa.default_memory_pool().release_unused()
            self._is_stored = True

    def columns(self, types: Mapping[str, pa.DataType] | None = None) -> dict[str, Source]:
        """Return the columns. Where the pieces differ in type, `types` says what they become."""
        for name, kind in (types or {}).items():
            self._columns[name].kind = kind
        return {name: column.column(self.length) for name, column in self._columns.items()}


class _StoredColumn:
    def __init__(self, kind: pa.DataType) -> None:
        self.held: list[tuple[int, pa.ChunkedArray]] = []
        self.kind = kind
        self._order: pa.Array | None = None  # of ordered categories
        self._row_bytes = 8.0
        self._budget: MemoryBudget | None = None
        self._starts = array("q")
        self._offsets = array("q")
        self._sizes = array("q")
        self._schemas: list[pa.Schema] = []

    def store(self, budget: MemoryBudget) -> None:
        self._budget = budget
        for start, cells in self.held:
            schema = _stored_schema(cells.type)
            if getattr(cells.type, "ordered", False) and cells.num_chunks:
                known = [] if self._order is None else [self._order]
                levels = [chunk.dictionary.cast(schema[0].type) for chunk in cells.chunks]
                self._order = pa.concat_arrays(known + levels).unique()
            if cells.null_count < len(cells):
                chunk = cells.cast(schema[0].type).combine_chunks()
                content = pa.record_batch([chunk], schema=schema).serialize()
                self._schemas.append(schema)
                self._starts.append(start)
                self._offsets.append(budget.reserve(content.size))
                self._sizes.append(content.size)
                budget.write(self._offsets[-1], np.frombuffer(content, np.uint8))
                self._row_bytes = max(self._row_bytes, chunk.nbytes / len(chunk))
        self.held.clear()

    def column(self, length: int) -> Source:
        if self._budget is None:
            return _joined(self.held, slice(0, length), self.kind)
        return DiskArray(self._budget, length, self._read, self._row_bytes)

    def _read(self, span: slice) -> pa.ChunkedArray:
        assert self._budget is not None
        pieces = []
        earliest = max(0, bisect_right(self._starts, span.start) - 1)
        for at in range(earliest, bisect_left(self._starts, span.stop)):
            content = pa.py_buffer(self._budget.read(self._offsets[at], self._sizes[at]))
            batch = pa.ipc.read_record_batch(content, self._schemas[at])
            pieces.append((self._starts[at], batch[0]))
        cells = _joined(pieces, span, _stored_schema(self.kind)[0].type)
        if self._order is not None:
            codes = pc.index_in(cells, self._order).combine_chunks()
            return pa.chunked_array(
                [pa.DictionaryArray.from_arrays(codes, self._order, ordered=True)]
            )
        return cells.dictionary_encode() if pa.types.is_dictionary(self.kind) else cells


@cache
def _stored_schema(kind: pa.DataType) -> pa.Schema:
    # A serialised batch does not hold its dictionary.
    return pa.schema([("cells", kind.value_type if pa.types.is_dictionary(kind) else kind)])


def _joined(
    pieces: list[tuple[int, pa.ChunkedArray]], span: slice, kind: pa.DataType
) -> pa.ChunkedArray:
    """Return the span of a column that is given as pairs of a first row and cells."""
    chunks = []
    row = span.start
    for start, cells in pieces:
        if start > row:
            chunks.append(pa.nulls(start - row, kind))
            row = start
        cells = cells[row - start : span.stop - start]
        cells = cells if cells.type == kind else cells.cast(kind)
        chunks += getattr(cells, "chunks", [cells])
        row += len(cells)
    if row < span.stop or not chunks:
        chunks.append(pa.nulls(span.stop - row, kind))
    return pa.chunked_array(chunks, kind)
