"""The one way in for tables of every format."""

import codecs
import gzip
import os
import re
import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from steinhaus.io import records
from steinhaus.io.columns import type_columns
from steinhaus.io.delimited import lines, read_delimited
from steinhaus.io.errors import InputError, counted, quoted, reading_as
from steinhaus.io.layout import locate_table
from steinhaus.io.table import ReadOptions, Sheet, Table, unique_names
from steinhaus.io.totals import find_totals

TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame | np.ndarray

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_table(source: TableSource, options: ReadOptions | None = None) -> Table:
    """Read a file ("-" is standard input), a data frame or an array.

    The format is told by the content. What is ambiguous raises an `InputError`: at once if it
    concerns the whole table, and from `Column.numbers` if it concerns one column.
    """
    options = options or ReadOptions()
    path = None
    if isinstance(source, pd.DataFrame):
        sheet = records.read_frame(source)
    elif isinstance(source, np.ndarray):
        sheet = records.read_array(source)
    else:
        path = None if source == "-" else Path(source)
        sheet = _read_sheet(read_bytes(path), options)

    typed_by_hand = sheet.names is None
    if typed_by_hand:
        sheet = locate_table(sheet, options.header_row)
    if not sheet.columns or not len(sheet.columns[0]):
        raise InputError("the table has no rows")
    row_numbers = sheet.row_numbers
    if row_numbers is None:
        row_numbers = np.arange(1, len(sheet.columns[0]) + 1)
    columns, decimal = type_columns(sheet, unique_names(sheet.names or []), row_numbers, options)

    # Where semicolons separate, spreadsheets expect decimal commas; and the other way round.
    dialect = replace(sheet.dialect, decimal=decimal or ("," if sheet.sep == ";" else "."))
    if decimal == ",":
        sheet.notes.append("Numbers have a decimal comma (--decimal).")
        if sheet.printed or not sheet.sep:
            dialect = replace(dialect, decimal=".")
        elif dialect.sep == "," != sheet.sep:
            dialect = replace(dialect, sep=";")
    totals = find_totals(columns) if typed_by_hand else np.zeros(len(row_numbers), bool)
    return _settle_totals(Table(columns, row_numbers, totals, dialect, sheet.notes, path))


def _settle_totals(table: Table) -> Table:
    """A lone total at the end is a footer. Totals among the rows stay, marked."""
    count = int(table.subtotals.sum())
    if count == 1 and table.subtotals[-1]:
        table.notes.append(f"Skipped row {table.row_numbers[-1]}, the total of those above it.")
        columns = [
            replace(c, cells=c.cells[:-1], values=None if c.values is None else c.values[:-1])
            for c in table.columns
        ]
        return replace(
            table,
            columns=columns,
            row_numbers=table.row_numbers[:-1],
            subtotals=table.subtotals[:-1],
        )
    if count:
        table.notes.append(
            f"Found {counted(count, 'row')} of totals, the first being row "
            f"{table.row_numbers[table.subtotals.argmax()]}: they have no say in the clusters."
        )
    return table


def read_bytes(path: Path | None) -> bytes:
    try:
        raw = path.read_bytes() if path else sys.stdin.buffer.read()
    except OSError as error:
        raise InputError(f"cannot read {str(path)!r}: {error.strerror}; check the path") from None
    if raw.startswith(b"\x1f\x8b"):
        with reading_as("gzip"):
            return gzip.decompress(raw)
    return raw


def _read_sheet(raw: bytes, options: ReadOptions) -> Sheet:
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from steinhaus.io.workbook import read_workbook

        with reading_as("Excel"):
            return read_workbook(raw, options.sheet)
    if raw.startswith(b"PAR1\x15"):
        with reading_as("Parquet"):
            return records.read_parquet(raw)
    if raw.startswith(b"\x93NUMPY"):
        with reading_as(".npy"):
            return records.read_npy(raw)

    encoding = _encoding(raw, options.encoding)
    with reading_as(f"{encoding} text; check --encoding"):
        content = (line.strip() for line in lines(raw, encoding))
        start = "\n".join(islice((line for line in content if line and line[0] != "%"), 2))
    if not start:
        raise InputError("the file is empty")
    if re.match(r"(?i)@relation\b", start):
        with reading_as("ARFF"):
            return records.read_arff("\n".join(raw.decode(encoding).splitlines()))
    if re.search(r'(?m)^(\[\s*)?\{\s*("|$)', start):
        with reading_as("JSON Lines"):
            return records.read_json_lines(lines(raw, encoding))
    with reading_as(f"{encoding} CSV"):
        return read_delimited(raw, encoding, options.sep)


def _encoding(raw: bytes, named: str | None) -> str:
    if not named:
        import charset_normalizer

        # All that decode, taken in our order: by its own ranking, "3 €" would be cp1252.
        matches = charset_normalizer.from_bytes(raw, cp_isolation=_ENCODINGS, threshold=np.inf)
        if not matches:
            raise InputError("the file is no table, or its encoding is unusual; try --encoding")
        named = min((match.encoding for match in matches), key=_ENCODINGS.index)
    try:
        encoding = codecs.lookup(named).name
    except LookupError:
        raise InputError(f"--encoding {quoted(named)} is unknown; try utf-8 or cp1252") from None
    return "utf-8-sig" if encoding == "utf-8" and raw.startswith(codecs.BOM_UTF8) else encoding
