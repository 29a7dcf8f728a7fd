"""A Parquet file, or a folder of them, to a sheet."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from steinhaus.base.errors import reading_as
from steinhaus.io.parquet import ParquetReader, check_lengths, is_list, read_batches
from steinhaus.io.scratch import MemoryBudget
from steinhaus.tables.read.stored_types import duration_notes, plain, register_periods, unnested
from steinhaus.tables.store.column_store import ColumnStore
from steinhaus.tables.store.table import Sheet, unique_names

_BATCH_BYTES = 2**23
_BATCH_ROWS = 2**16
_COLUMNS_AT_ONCE = 16  # each takes some megabytes while it is read
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(source: Path | IO[bytes], budget: MemoryBudget | None) -> Sheet:
    """Read a file or a folder. Folders named like `year=2024` give a column of categories."""
    register_periods()
    reader = ParquetReader(source)
    schema = reader.schemas[0]
    if len(reader.parts) > 1:
        with reading_as("Parquet, as its parts have different columns"):
            schema = pa.unify_schemas(reader.schemas, promote_options="permissive")
    vector = _vector_column(reader)
    store = ColumnStore(budget)
    for part in reader.parts:
        start = store.length
        with reader.open(part) as file:
            _add_columns(file, schema, vector, store)
        if isinstance(source, Path) and isinstance(part, Path):
            _add_partitions(part.parent.relative_to(source), schema, start, store)
    columns = store.columns()
    fields = unnested(pa.Table.from_batches([], schema)).schema
    notes = duration_notes(zip(fields.names, fields.types, strict=True))
    return Sheet(list(columns.values()), names=list(columns), notes=notes)


def _vector_column(reader: ParquetReader) -> tuple[str, int] | None:
    """Return the name and length of a column of vectors, if no other column holds floats."""
    schema = reader.schemas[0]
    lists = [
        field.name
        for field in schema
        if is_list(field.type) and pa.types.is_floating(field.type.value_type)
    ]
    if len(lists) != 1 or any(map(pa.types.is_floating, schema.types)):
        return None
    lengths = set(reader.first_lengths(lists[0], 100)) - {None}
    return (lists[0], length) if len(lengths) == 1 and (length := lengths.pop()) else None


def _add_columns(
    file: pq.ParquetFile, schema: pa.Schema, vector: tuple[str, int] | None, store: ColumnStore
) -> None:
    names = file.schema_arrow.names
    start = store.length
    step = _COLUMNS_AT_ONCE if len(set(names)) == len(names) else len(names)
    for at in range(0, len(names), step):
        some = names[at : at + step]
        size = _batch_rows(file.metadata, some)
        row = start
        for group in range(file.num_row_groups):
            for _, batch in read_batches(file, some if len(names) > step else None, size, group):
                table = pa.Table.from_batches([batch])
                if schema != file.schema_arrow:
                    table = table.cast(pa.schema(map(schema.field, table.column_names)))
                store.add(row, _flat(unnested(table), vector, row))
                row += len(table)


def _add_partitions(folders: Path, schema: pa.Schema, start: int, store: ColumnStore) -> None:
    pairs = (name.partition("=") for name in folders.parts)
    keys = {key: unquote(value) for key, equals, value in pairs if equals}
    for row in range(start, store.length, _BATCH_ROWS):
        length = min(_BATCH_ROWS, store.length - row)
        for key, value in keys.items():
            if key not in schema.names and value != _NO_VALUE:
                cells = pa.chunked_array([pa.repeat(value, length).dictionary_encode()])
                store.add(row, [(key, cells)])


def _batch_rows(metadata: pq.FileMetaData, names: list[str]) -> int:
    prefixes = tuple(f"{name}." for name in names)
    row_bytes = 1.0
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        size = sum(
            max(chunk.total_uncompressed_size, 8 * chunk.num_values)
            for chunk in map(group.column, range(group.num_columns))
            if f"{chunk.path_in_schema}.".startswith(prefixes)
        )
        row_bytes = max(row_bytes, size / max(group.num_rows, 1))
    return int(np.clip(_BATCH_BYTES / row_bytes, 1, _BATCH_ROWS))


def _flat(
    table: pa.Table, vector: tuple[str, int] | None, row: int
) -> Iterator[tuple[str, pa.ChunkedArray]]:
    names = table.column_names
    names = names if len(set(names)) == len(names) else unique_names(names)
    for name, cells in zip(names, table.columns, strict=True):
        if vector is None or name != vector[0]:
            yield name, plain(cells)
            continue
        check_lengths(pc.list_value_length(cells), vector[1], name, row + 1)
        for at in range(vector[1]):
            yield f"{name}.{at + 1}", plain(pc.list_element(cells, at))
