"""A Parquet file or folder as rows of numbers, read a batch at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from steinhaus.base.errors import InputError, quoted, reading_as
from steinhaus.io.folders import parquet_files
from steinhaus.io.scratch import ScratchFile

_BATCH_VALUES = 2**21
# A column that is being read takes some megabytes, or its part of the row group if that is less.
_COLUMNS_AT_ONCE, _SMALL_GROUP_BYTES = 32, 2**26


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _used_fields(schema: pa.Schema) -> list[pa.Field]:
    """The one column of lists, beside which others are mere ids, or else all but pandas' index."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    fields = [field for field in schema if field.name not in index]
    if len(lists := [field for field in fields if _is_list(field.type)]) > 1:
        names = " and ".join(quoted(field.name) for field in lists[:2])
        raise InputError(f"both {names} hold lists; save the one to cluster in a file of its own")
    return lists or fields


def _number_type(field: pa.Field) -> np.dtype[Any]:
    kind = field.type.value_type if _is_list(field.type) else field.type
    if pa.types.is_decimal(kind):
        return np.dtype(np.float64)
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
        raise InputError(
            f"column {quoted(field.name)} holds {kind}, not numbers; "
            "leave it out, or use cluster_table"
        )
    return np.dtype(kind.to_pandas_dtype())


class ParquetRows:
    """Its numeric columns, or its one column of equally long lists.

    Attributes
    ----------
    dtype : float32 if that holds the type of every column, else float64
    names : the columns' names, or None for lists
    """

    def __init__(self, path: Path) -> None:
        self.n_rows, types = 0, set[np.dtype[Any]]()
        with reading_as("Parquet"):
            self._files = parquet_files(path) if path.is_dir() else [path]
            for position, name in enumerate(self._files):
                with open_parquet(name) as file:
                    fields = _used_fields(file.schema_arrow)
                    self.n_rows += file.metadata.num_rows
                if position == 0:
                    self._columns = [field.name for field in fields]
                    self._has_lists = any(_is_list(field.type) for field in fields)
                if sorted(field.name for field in fields) != sorted(self._columns):
                    raise InputError(
                        f"{quoted(name.name)} has other columns than "
                        f"{quoted(self._files[0].name)}; move one of them"
                    )
                if len(set(self._columns)) < len(self._columns):
                    raise InputError("two columns have the same name; rename one of them")
                types.update(map(_number_type, fields))
            if self.n_rows <= 0 or not types:
                raise InputError(f"{str(path)!r} holds no rows of Parquet; check the path")
            self.n_columns = len(self._columns)
            if self._has_lists:
                self.n_columns = self._length_of_first_list()
                if not self.n_columns:
                    raise InputError("the first list is empty or missing; drop such rows")
        is_single = np.result_type(*types) in (np.float16, np.float32)
        self.dtype = np.dtype(np.float32 if is_single else np.float64)
        self.names = None if self._has_lists else self._columns

    def chunks(self) -> Iterator[np.ndarray]:
        """A missing value is NaN."""
        done = 0
        with reading_as("Parquet"):
            for name in self._files:
                with open_parquet(name) as file:
                    for chunk in self._chunks_of(file, done):
                        if (done := done + len(chunk)) > self.n_rows:
                            raise ValueError(f"it has more than the {self.n_rows:,} rows declared")
                        yield chunk
            if done != self.n_rows:
                raise ValueError(f"it has {done:,} rows where it declared {self.n_rows:,}")
        pa.default_memory_pool().release_unused()

    def _length_of_first_list(self) -> int:
        for name in self._files:
            with open_parquet(name) as file:
                for batch in filter(len, file.iter_batches(1, columns=self._columns)):
                    return pc.list_value_length(batch.column(0))[0].as_py() or 0
        return 0

    def _chunks_of(self, file: pq.ParquetFile, first_row: int) -> Iterator[np.ndarray]:
        size, groups = _BATCH_VALUES // self.n_columns + 1, range(file.num_row_groups)
        largest = max((file.metadata.row_group(at).total_byte_size for at in groups), default=0)
        if len(self._columns) > _COLUMNS_AT_ONCE and largest > _SMALL_GROUP_BYTES:
            scratch = ScratchFile()
            for group in groups:
                yield from self._in_bands(file, group, size, scratch)
            return
        for batch in filter(len, file.iter_batches(size, columns=self._columns)):
            if self._has_lists:
                yield self._from_lists(batch, first_row)
            else:
                yield self._from_columns(batch, self._columns)
            first_row += len(batch)

    def _in_bands(
        self, file: pq.ParquetFile, group: int, size: int, scratch: ScratchFile
    ) -> Iterator[np.ndarray]:
        """Decode a few columns at a time into the scratch file, and join their rows from there."""
        n_rows, bands, end = file.metadata.row_group(group).num_rows, [], 0
        for at in range(0, self.n_columns, _COLUMNS_AT_ONCE):
            names, start = self._columns[at : at + _COLUMNS_AT_ONCE], end
            for batch in file.iter_batches(_BATCH_VALUES // _COLUMNS_AT_ONCE, [group], names):
                scratch.write(end, values := self._from_columns(batch, names))
                end += values.nbytes
            if end - start != n_rows * (row_bytes := len(names) * self.dtype.itemsize):
                raise ValueError(f"a row group has not the {n_rows:,} rows that it declares")
            bands.append((start, row_bytes))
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

    def _from_lists(self, batch: pa.RecordBatch, first_row: int) -> np.ndarray:
        lengths = pc.list_value_length(batch.column(0)).fill_null(0).to_numpy()
        if (others := lengths != self.n_columns).any():
            raise InputError(
                f"the list in row {first_row + others.argmax()} has {lengths[others.argmax()]} "
                f"values, but the first has {self.n_columns}; drop such rows"
            )
        return self._numbers(batch.column(0).flatten()).reshape(-1, self.n_columns)


def open_parquet(source: Any) -> pq.ParquetFile:
    # By default a whole row group is read at once, and that may be the whole file.
    return pq.ParquetFile(source, buffer_size=2**20, pre_buffer=False)
