"""A table's cells as Excel stores them: numbers, serial days, truth values and text."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.base.errors import InputError
from steinhaus.tables.read.columns import type_columns
from steinhaus.tables.read.dates import DAY, read_days
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Cells, Source
from steinhaus.tables.store.table import Column, Dialect, ReadOptions, Sheet

_EPOCH = 25_569  # 1970-01-01 as Excel counts days
_DAYS = 61, 2_958_466  # Excel's calendar is right from March 1900, and ends with 9999
# What a number would lose: a leading zero or plus, or the digits beyond Excel's 15.
_IDENTIFIER = r"^\s*(0\d.*|\+(\d ?){7,}|-?\d{16,}|-?\d{1,3}(\D\d{3}){5,})\s*$"
# A unit or a currency says something that a bare number would not.
_UNIT = r"[^\d\s\pZ.,'’()%eE+\-−$€£¥]"  # noqa: RUF001
_SYMBOLS = "$€£¥"
_ZONE = r"(?i):\d\d([.,]\d+)? ?([ap]m ?)?(z|[-+]\d\d?(:?\d\d)?|[a-z]{2,4}[tcz]|\w+/\S+)\s*$"


@dataclass(frozen=True)
class ExcelColumn:
    name: str
    cells: Cells
    numbers: Source | None = None  # NaN where the cell is written as it is
    number_format: str = ""

    def part(self, span: slice) -> list[float | str | bool | None]:
        cells = self.cells[span]
        if pa.types.is_boolean(cells.type):
            return list(cells.to_pylist())
        if self.numbers is None:
            return list(cells.cast(pa.string()).to_pylist())
        numbers = self.numbers[span]
        found = numbers.tolist()
        if len(others := np.flatnonzero(~np.isfinite(numbers))):
            texts = cells.take(others).cast(pa.string()).to_pylist()
            is_float = pa.types.is_floating(cells.type)
            for at, text in zip(others.tolist(), texts, strict=True):
                found[at] = None if is_float and text == "nan" else text
        return list(found)


def excel_columns(columns: Mapping[str, Source], dialect: Dialect | None) -> list[ExcelColumn]:
    """Type the columns as the reader would. Without a dialect, text is not read as anything."""
    names, sources = list(columns), list(columns.values())
    options = ReadOptions(decimal="," if dialect and dialect.decimal == "," else None)
    sheet = Sheet(sources, sep=dialect.sep if dialect else None)
    typed = type_columns(sheet, names, spans.positions(sources[0], 2), options)[0]
    if dialect is None:
        typed = [replace(c, kind="text") if pa.types.is_string(c.cells.type) else c for c in typed]
    return list(map(_excel_column, typed))


def _excel_column(column: Column) -> ExcelColumn:
    as_text = ExcelColumn(column.name, column.cells)
    kind = column.cells.type
    if column.kind == "date":
        return _dates(column) or as_text
    if pa.types.is_floating(kind):
        return replace(as_text, numbers=spans.derived(_floats, column.cells))
    if column.kind != "number" or column.values is None or column.is_worded:
        return as_text
    if column.problem and "thousands mark" in column.problem:
        return as_text
    if _matches(column, _IDENTIFIER):
        return as_text
    if not pa.types.is_string(kind):
        return replace(as_text, numbers=column.values)

    def without_units(cells: pa.ChunkedArray, values: np.ndarray) -> np.ndarray:
        return np.where(_marks(cells, _UNIT), np.nan, values)

    symbol = next((each for each in _SYMBOLS if _matches(column, f"[{each}]")), "")
    code = f'"{symbol}"#,##0.00' if symbol else "0.0#%" if _matches(column, "%") else ""
    numbers = spans.derived(without_units, column.cells, column.values)
    return replace(as_text, numbers=numbers, number_format=code)


def _floats(cells: pa.ChunkedArray) -> np.ndarray:
    """Widen through text, so that a float32 of 0.1 does not become 0.100000001."""
    cells = cells if pa.types.is_float64(cells.type) else cells.cast(pa.string()).cast(pa.float64())
    return np.asarray(cells.to_numpy())


def _dates(column: Column) -> ExcelColumn | None:
    """Return None for dates that are ambiguous, or have a time zone, which Excel lacks."""
    if _matches(column, _ZONE):
        return None
    try:
        days = read_days(column)[0]
    except InputError:
        return None

    def serial(part: np.ndarray) -> np.ndarray:
        part = part + _EPOCH
        return np.where((_DAYS[0] <= part) & (part < _DAYS[1]), part, np.nan)

    has_times = spans.anywhere(lambda part: part % 1 * DAY >= 0.5, days)
    code = "yyyy-mm-dd hh:mm:ss" if has_times else "yyyy-mm-dd"
    return ExcelColumn(column.name, column.cells, spans.derived(serial, days), code)


def _marks(cells: pa.ChunkedArray, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(cells.cast(pa.string()), pattern)
    return np.asarray(found.fill_null(False))


def _matches(column: Column, pattern: str) -> bool:
    return spans.anywhere(lambda cells: _marks(cells, pattern), column.cells)
