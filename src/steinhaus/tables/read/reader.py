"""Read a table of any format."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, NoReturn, Protocol, TypeAlias, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.base.arrays import PathLike
from steinhaus.base.errors import InputError, counted, option, reading_as
from steinhaus.io.database_url import DatabaseUrl, safe_name, url_of
from steinhaus.io.plain_text import reading_text
from steinhaus.io.scratch import MemoryBudget
from steinhaus.io.shards import open_vectors
from steinhaus.io.vectors import map_vectors
from steinhaus.tables.read import labelled, records
from steinhaus.tables.read.columns import type_columns
from steinhaus.tables.read.delimited import read_delimited
from steinhaus.tables.read.files import decoded, find_encoding, opened
from steinhaus.tables.read.layout import locate_table
from steinhaus.tables.read.missing import apply_missing
from steinhaus.tables.read.totals import find_totals
from steinhaus.tables.store import spans
from steinhaus.tables.store.table import (
    ReadOptions,
    Sheet,
    Table,
    as_array,
    may_contain,
    unique_names,
)


class Engine(Protocol):
    """An engine of SQLAlchemy."""

    def connect(self) -> object: ...


class Connection(Protocol):
    """A connection of SQLAlchemy, sqlite3 or DuckDB."""

    def rollback(self) -> object: ...


TableSource: TypeAlias = PathLike | pd.DataFrame | np.ndarray | Engine | Connection

# The memory taken for each byte of the file, in formats whose libraries read all of it at once.
_WORKBOOK_GROWTH = 30
_TEXT_GROWTH = 12
_STREAMABLE = "save it as CSV, JSON Lines or Parquet"


def read_table(
    source: TableSource, options: ReadOptions | None = None, budget: MemoryBudget | None = None
) -> Table:
    """Read a file ("-" is standard input), a database, a data frame or an array.

    The format is detected from the content. What is ambiguous raises an `InputError`: at once if it
    concerns the whole table, and from `Column.numbers` if it concerns one column. A file that
    exceeds the `budget` gives a table whose cells, values and row numbers are on disk.
    """
    options = options or ReadOptions()
    path = None
    if url := find_database(source):
        from steinhaus.tables.read.database.reader import read_database

        sheet = read_database(source, url, options, budget)
        path = Path(safe_name(options.table_name) if options.table_name else url.name)
    elif options.query is not None or options.table_name is not None:
        _refuse_as_database(source, options)
    elif isinstance(source, pd.DataFrame):
        sheet = records.read_frame(source)
    elif isinstance(source, np.memmap):
        sheet = records.read_mapped(source, budget)
    elif isinstance(source, np.ndarray):
        sheet = records.read_array(source)
    else:
        path = None if source == "-" else Path(cast(PathLike, source))
        sheet = _read_path(path, options, budget)

    is_free_form = sheet.names is None
    if is_free_form:
        sheet.columns = [spans.derived(_unguarded, cells) for cells in sheet.columns]
        sheet = locate_table(sheet, options.header_row)
    if not sheet.columns or not len(sheet.columns[0]):
        raise InputError("the table has no rows")
    row_numbers = sheet.row_numbers
    if row_numbers is None:
        row_numbers = spans.positions(sheet.columns[0], 1)
    columns, decimal = type_columns(sheet, unique_names(sheet.names or []), row_numbers, options)
    for at, label in sheet.labels.items():
        columns[at] = replace(columns[at], label=label)
    columns, unmatched = apply_missing(columns, options.missing, decimal or ".")

    # Where semicolons separate, spreadsheets expect decimal commas; and the other way round.
    dialect = replace(sheet.dialect, decimal=decimal or ("," if sheet.sep == ";" else "."))
    if decimal == ",":
        sheet.notes.append(f"Numbers have a decimal comma ({option('decimal')}).")
        if sheet.printed or not sheet.sep:
            dialect = replace(dialect, decimal=".")
        elif dialect.sep == "," != sheet.sep:
            dialect = replace(dialect, sep=";")
    totals = find_totals(columns) if is_free_form else None
    if totals is None:
        totals = spans.derived(lambda rows: rows < 0, row_numbers)
    row_numbers, totals = map(as_array, (row_numbers, totals))
    table = Table(columns, row_numbers, totals, dialect, sheet.notes, path, budget, unmatched)
    return _handle_totals(table)


def find_database(source: object) -> DatabaseUrl | None:
    """Return the URL of a source that is a database, or the file of one."""
    if not (isinstance(source, str | os.PathLike) and os.path.isfile(source)):  # noqa: PTH113
        return url_of(source)
    with suppress(OSError), Path(source).open("rb", buffering=0) as file:
        magic = file.read(16)
        file.seek(0)  # on macOS, /dev/stdin shares its position with later readers
        if kind := _database_kind(magic):
            return DatabaseUrl(kind, database=str(Path(source).absolute()))
    return None


def _database_kind(magic: bytes) -> str | None:
    if magic.startswith(b"SQLite format 3\0"):
        return "sqlite"
    return "duckdb" if magic[8:12] == b"DUCK" and magic[13:16] == bytes(3) else None


def _refuse_as_database(source: object, options: ReadOptions) -> NoReturn:
    if isinstance(source, str | os.PathLike) and not os.path.lexists(source) and source != "-":
        raise InputError(f"cannot read {str(source)!r}: there is no such file; check the path")
    given = option("table_name", flag="--table") if options.query is None else option("query")
    raise InputError(f"{given} needs a database's URL, or a file of SQLite or DuckDB")


def _unguarded(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Drop the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    if not (may_contain(cells, b"'") and pc.any(pc.starts_with(cells, "'")).as_py()):
        return cells
    return pc.replace_substring_regex(cells, r"^'('*(?:\s*[-+=@]|[\t\r]))", r"\1")


def _handle_totals(table: Table) -> Table:
    """Drop a lone total at the top or the end. Totals among the rows stay, marked."""
    if (row := spans.first(np.asarray, table.subtotals)) is None:
        return table
    if row == len(table) - 1:
        table.notes.append(f"Skipped row {table.row_numbers[row]}, the total of those above it.")
        return table.cut(lambda source: spans.window(source, 0, row))
    if row == 0 and spans.count(np.asarray, table.subtotals) == 1:
        table.notes.append(f"Skipped row {table.row_numbers[0]}, the total of those below it.")
        return table.cut(lambda source: spans.window(source, 1, len(table)))
    table.notes.append(
        f"Found {counted(spans.count(np.asarray, table.subtotals), 'row')} of totals, the first "
        f"being row {table.row_numbers[row]}: they do not affect the clusters."
    )
    return table


def _read_path(path: Path | None, options: ReadOptions, budget: MemoryBudget | None) -> Sheet:
    if path and os.path.isdir(path):  # noqa: PTH112  (Path.is_dir raises if a name is too long)
        if (vectors := open_vectors(path)) is not None:
            return records.read_mapped(vectors, budget)
        from steinhaus.tables.read.parquet import read_parquet

        return read_parquet(path, budget)
    with opened(path, budget) as file:
        if path and (vectors := map_vectors(path)) is not None:
            with reading_as(".npy"):
                return records.read_mapped(vectors, budget)
        return _read_file(file, options, budget)


def _read_file(file: IO[bytes], options: ReadOptions, budget: MemoryBudget | None) -> Sheet:
    magic = file.read(labelled.HEAD_BYTES)
    size = file.seek(0, os.SEEK_END)
    file.seek(0)

    def require_all(kind: str, growth: int) -> None:
        if budget:
            budget.require(growth * size, f"{kind} is read at once, and this one", _STREAMABLE)

    if _database_kind(magic):
        raise InputError("a database cannot be read from a pipe or from gzip; give its own file")
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from steinhaus.tables.read.workbook import read_workbook

        require_all("a workbook", _WORKBOOK_GROWTH)
        with reading_as("Excel"):
            return read_workbook(file.read(), options.sheet, budget)
    if magic.startswith(b"PAR1\x15"):
        from steinhaus.tables.read.parquet import read_parquet

        return read_parquet(file, budget)
    if ending := labelled.labelled_format(magic):
        return labelled.read_labelled(file, ending, options.encoding, budget)
    if magic.startswith(b"\x93NUMPY"):
        require_all("a piped or gzipped array", 3)
        with reading_as(".npy"):
            return records.read_array(np.load(file, allow_pickle=False))

    encoding = find_encoding(file, options.encoding)
    with reading_text(encoding), decoded(file, encoding) as text:
        content = (line.strip() for line in iter(lambda: text.readline(2**20), ""))
        start = "\n".join(islice((line for line in content if line and line[0] != "%"), 2))
    if not start:
        raise InputError("the file is empty")
    with decoded(file, encoding) as text:
        if re.match(r"(?i)@relation\b", start):
            from steinhaus.tables.read.arff import read_arff

            require_all("an ARFF file", _TEXT_GROWTH)
            with reading_as("ARFF"):
                return read_arff(text.read())
        if re.search(r'(?m)^(\[\s*)?\{\s*("|$)|\n\[$', start):
            if start[0] == "[":
                require_all("a JSON array", _TEXT_GROWTH)
            with reading_as("JSON Lines"):
                return records.read_json_lines(text, budget)
        with reading_as(f"{encoding} CSV"):
            return read_delimited(text, encoding, options.sep, budget)
