"""A Parquet file, or a folder of them, to a sheet."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from steinhaus.base.errors import InputError, quoted, reading_as
from steinhaus.io.folders import parquet_files
from steinhaus.io.parquet_rows import open_parquet
from steinhaus.io.scratch import MemoryBudget
from steinhaus.tables.read.records import plain
from steinhaus.tables.store.column_store import ColumnStore
from steinhaus.tables.store.table import Sheet, unique_names

_BATCH_BYTES, _BATCH_ROWS = 2**23, 2**16
_COLUMNS_AT_ONCE = 16  # each takes some megabytes while it is read
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(file: IO[bytes], budget: MemoryBudget | None) -> Sheet:
    store = ColumnStore(budget)
    with reading_as("Parquet"), open_parquet(file) as source:
        _shelve(source, source.schema_arrow, _vector_column(source), store)
    return _sheet(store)


def read_parquet_folder(folder: Path, budget: MemoryBudget | None) -> Sheet:
    """Folders named like `year=2024` give a column of categories."""
    if not (paths := parquet_files(folder)):
        raise InputError(
            f"cannot read {str(folder)!r}: it is a folder without .parquet files; name a file"
        )
    schemas = []
    for path in paths:
        with reading_as(f"Parquet in its part {quoted(path.name)}"):
            schemas.append(pq.read_schema(path))
    with reading_as("Parquet, as its parts have different columns"):
        schema = pa.unify_schemas(schemas, promote_options="permissive")

    store, vector = ColumnStore(budget), None
    for path in paths:
        start = store.length
        with reading_as(f"Parquet in its part {quoted(path.name)}"), open_parquet(path) as source:
            vector = vector if start else _vector_column(source)
            _shelve(source, schema, vector, store)
        pairs = (part.partition("=") for part in path.parent.relative_to(folder).parts)
        keys = {key: unquote(value) for key, equals, value in pairs if equals}
        for row in range(start, store.length, _BATCH_ROWS):
            length = min(_BATCH_ROWS, store.length - row)
            for key, value in keys.items():
                if key not in schema.names and value != _NO_VALUE:
                    cells = pa.chunked_array([pa.repeat(value, length).dictionary_encode()])
                    store.add(row, [(key, cells)])
    return _sheet(store)


def _sheet(store: ColumnStore) -> Sheet:
    columns = store.columns()
    return Sheet(list(columns.values()), names=list(columns))


def _vector_column(source: pq.ParquetFile) -> tuple[str, int] | None:
    """The name and length of a column of vectors, if all of the file's fractions are in it."""
    schema = source.schema_arrow
    lists = [
        field.name
        for field in schema
        if pa.types.is_nested(field.type)
        and pa.types.is_floating(getattr(field.type, "value_type", pa.null()))
    ]
    if len(lists) != 1 or any(map(pa.types.is_floating, schema.types)):
        return None
    for batch in source.iter_batches(100, columns=lists, use_threads=False):
        lengths = pc.unique(pc.list_value_length(batch[0]).drop_null()).to_pylist()
        return (lists[0], lengths[0]) if len(lengths) == 1 and lengths[0] else None
    return None


def _shelve(
    source: pq.ParquetFile, schema: pa.Schema, vector: tuple[str, int] | None, store: ColumnStore
) -> None:
    names, start = source.schema_arrow.names, store.length
    step = _COLUMNS_AT_ONCE if len(set(names)) == len(names) else len(names)
    for at in range(0, len(names), step):
        some, row = names[at : at + step], start
        size = _batch_rows(source.metadata, some)
        columns = some if len(names) > step else None
        for group in range(source.num_row_groups):
            for batch in source.iter_batches(size, [group], columns, use_threads=False):
                table = pa.Table.from_batches([batch])
                if schema != source.schema_arrow:
                    table = table.cast(pa.schema(map(schema.field, table.column_names)))
                store.add(row, _flat(table.flatten(), vector))
                row += len(table)


def _batch_rows(metadata: pq.FileMetaData, names: list[str]) -> int:
    prefixes, row_bytes = tuple(f"{name}." for name in names), 1.0
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        size = sum(
            max(chunk.total_uncompressed_size, 8 * chunk.num_values)
            for chunk in map(group.column, range(group.num_columns))
            if f"{chunk.path_in_schema}.".startswith(prefixes)
        )
        row_bytes = max(row_bytes, size / max(group.num_rows, 1))
    return int(np.clip(_BATCH_BYTES / row_bytes, 1, _BATCH_ROWS))


def _flat(table: pa.Table, vector: tuple[str, int] | None) -> Iterator[tuple[str, pa.ChunkedArray]]:
    names = table.column_names
    names = names if len(set(names)) == len(names) else unique_names(names)
    for name, cells in zip(names, table.columns, strict=True):
        if vector is None or name != vector[0]:
            yield name, plain(cells)
            continue
        if pc.any(pc.not_equal(pc.list_value_length(cells), vector[1])).as_py():
            raise InputError(
                f"not all vectors in column {quoted(name)} have {vector[1]:,} values, as the "
                "first do; drop the others"
            )
        for at in range(vector[1]):
            yield f"{name}.{at + 1}", plain(pc.list_element(cells, at))
