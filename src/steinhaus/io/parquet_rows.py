"""A Parquet file or folder as rows of numbers, read a batch at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from steinhaus.base.errors import InputError, quoted, reading_as
from steinhaus.io.parquet import ParquetReader, check_lengths, is_list, read_batches
from steinhaus.io.scratch import ScratchFile

_BATCH_VALUES = 2**21
# A column that is being read takes some megabytes, or its part of the row group if that is less.
_COLUMNS_AT_ONCE = 32
_SMALL_GROUP_BYTES = 2**26


def _used_fields(schema: pa.Schema) -> list[pa.Field]:
    """Return the one column of lists (the others are then IDs), or all but pandas' index."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    fields = [field for field in schema if field.name not in index]
    if len(lists := [field for field in fields if is_list(field.type)]) > 1:
        names = " and ".join(quoted(field.name) for field in lists[:2])
        raise InputError(f"both {names} hold lists; save the one to cluster in a file of its own")
    return lists or fields


def _number_type(field: pa.Field) -> np.dtype:
    kind = field.type.value_type if is_list(field.type) else field.type
    if pa.types.is_decimal(kind):
        return np.dtype(np.float64)
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
        raise InputError(
            f"column {quoted(field.name)} holds {kind}, not numbers; "
            "leave it out, or use cluster_table"
        )
    return np.dtype(kind.to_pandas_dtype())


class ParquetRows:
    """The numeric columns of a Parquet table, or its one column of equally long lists.

    Attributes
    ----------
    dtype : float32 if that holds the type of every column, else float64
    names : the columns' names, or None for lists
    """

    def __init__(self, path: Path) -> None:
        self._reader = reader = ParquetReader(path)
        with reading_as("Parquet"):
            fields = [_used_fields(schema) for schema in reader.schemas]
            types = {_number_type(field) for part in fields for field in part}
        self._columns = [field.name for field in fields[0]]
        self._has_lists = any(is_list(field.type) for field in fields[0])
        for part, others in zip(reader.parts, fields, strict=True):
            if sorted(field.name for field in others) != sorted(self._columns):
                name, first = (quoted(Path(file.name).name) for file in (part, reader.parts[0]))
                raise InputError(f"{name} and {first} have different columns; move one of them")
        if len(set(self._columns)) < len(self._columns):
            raise InputError("two columns have the same name; rename one of them")
        if reader.n_rows <= 0 or not types:
            raise InputError(f"{str(path)!r} holds no rows of Parquet; check the path")
        self.n_rows = reader.n_rows
        self.n_columns = len(self._columns)
        if self._has_lists:
            self.n_columns = reader.first_lengths(self._columns[0], 1)[0] or 0
            if not self.n_columns:
                raise InputError("the first list is empty or missing; drop such rows")
        is_single = np.result_type(*types) in (np.float16, np.float32)
        self.dtype = np.dtype(np.float32 if is_single else np.float64)
        self.names = None if self._has_lists else self._columns

    def chunks(self) -> Iterator[np.ndarray]:
        """Yield the rows in order, with NaN for missing values."""
        done = 0
        for part in self._reader.parts:
            with self._reader.open(part) as file:
                if done + file.metadata.num_rows > self.n_rows:
                    raise ValueError("it has more rows than it declared")
                yield from self._chunks_of(file, done)
                done += file.metadata.num_rows
        if done != self.n_rows:
            raise InputError("the Parquet data changed while in use; run again")
        pa.default_memory_pool().release_unused()

    def _chunks_of(self, file: pq.ParquetFile, first_row: int) -> Iterator[np.ndarray]:
        size = _BATCH_VALUES // self.n_columns + 1
        groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
        largest = max((group.total_byte_size for group in groups), default=0)
        if len(self._columns) > _COLUMNS_AT_ONCE and largest > _SMALL_GROUP_BYTES:
            if sum(group.num_rows for group in groups) != file.metadata.num_rows:
                raise ValueError("its row groups do not have the rows that it declares")
            scratch = ScratchFile()
            for group in range(len(groups)):
                yield from self._in_bands(file, group, size, scratch)
            return
        for row, batch in read_batches(file, self._columns, size, use_threads=True):
            if self._has_lists:
                lengths = pc.list_value_length(batch[0]).fill_null(0)
                check_lengths(lengths, self.n_columns, self._columns[0], first_row + row)
                yield self._numbers(batch[0].flatten()).reshape(-1, self.n_columns)
            else:
                yield self._from_columns(batch, self._columns)

    def _in_bands(
        self, file: pq.ParquetFile, group: int, size: int, scratch: ScratchFile
    ) -> Iterator[np.ndarray]:
        """Decode a few columns at a time into the scratch file, and join their rows from there."""
        bands = []
        end = 0
        for at in range(0, self.n_columns, _COLUMNS_AT_ONCE):
            names = self._columns[at : at + _COLUMNS_AT_ONCE]
            bands.append((end, len(names) * self.dtype.itemsize))
            batch_rows = _BATCH_VALUES // _COLUMNS_AT_ONCE
            for _, batch in read_batches(file, names, batch_rows, group, use_threads=True):
                scratch.write(end, values := self._from_columns(batch, names))
                end += values.nbytes
        n_rows = file.metadata.row_group(group).num_rows
        for first in range(0, n_rows, size):
            count = min(size, n_rows - first)
            parts = [scratch.read(start + first * width, count * width) for start, width in bands]
            yield np.hstack([part.reshape(count, -1) for part in parts]).view(self.dtype)

    def _numbers(self, values: pa.Array) -> np.ndarray:
        floats = values.cast(pa.from_numpy_dtype(self.dtype), safe=False)
        return np.asarray(floats.to_numpy(zero_copy_only=False))

    def _from_columns(self, batch: pa.RecordBatch, names: list[str]) -> np.ndarray:
        columns = np.array([self._numbers(batch.column(name)) for name in names])
        return np.ascontiguousarray(columns.T)
