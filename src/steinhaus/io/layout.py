"""Find the table within a sheet: below titles, above footers, between empty rows."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.io.errors import InputError, counted, quoted
from steinhaus.io.footer import find_footer
from steinhaus.io.header import (
    check_lone_column,
    column_names,
    find_header,
    first_data_row,
    is_units_row,
)
from steinhaus.io.shape import Row, Shape
from steinhaus.io.table import Sheet

_HEAD_ROWS = 150
_FOOT_ROWS = 30


def locate_table(sheet: Sheet, header_row: int | None) -> Sheet:
    """Cut a sheet down to its data rows and name their columns."""
    filled = np.flatnonzero(_filled_rows(sheet.columns))
    filled = filled[int(sheet.dialect.declares_sep) :]
    if not len(filled):
        raise InputError("the file is empty")
    notes = list(sheet.notes)
    if header_row:
        if header_row - 1 not in filled:
            raise InputError(f"--header-row {header_row} points at an empty row")
        filled = filled[filled >= header_row - 1]
    head = _rows(sheet, filled, 0, _HEAD_ROWS)
    shape = Shape(head)

    header = 0 if header_row else find_header(head, shape) if header_row is None else None
    names = None if header is None else column_names(head[header], shape, sheet.sep)
    if header is not None and names is not None:
        start = header + 1
        if start < len(head) - 1 and is_units_row(head[start], shape):
            notes.append(f"Skipped row {head[start].number}, which holds units or an underline.")
            start += 1
        if header:
            notes.append(f"The header is row {head[header].number} (--header-row).")
    else:
        start = first_data_row(head, shape) if header is None else header + 1
        names = [""] * int(shape.usual_width)
        skipped = f"; skipped {counted(start, 'title row')}" if start else ""
        notes.append(f"No header, so columns are named by position{skipped} (--header-row).")
        if start and header_row is None and sheet.sep == ",":
            check_lone_column(head[start - 1], head[start], shape)

    foot = _rows(sheet, filled, max(start + 1, len(filled) - _FOOT_ROWS), len(filled))
    footer = find_footer(foot, shape)
    if footer:
        notes.append(
            f"Skipped {counted(len(footer), 'footer row')} from row {footer[0].number}: "
            f"{quoted(footer[0].filled[0])}."
        )
    kept = filled[start : len(filled) - len(footer)]
    if not len(kept):
        raise InputError("the table has a header but no rows")

    columns = [_select(column, kept) for column in sheet.columns]
    _check_widths(columns, len(names), kept + 1, notes)
    used = [at for at, name in enumerate(names) if name or _filled_rows([columns[at]]).any()]
    return replace(
        sheet,
        columns=[columns[position] for position in used],
        names=[names[position] for position in used],
        row_numbers=kept + 1,
        printed={new for new, old in enumerate(used) if old in sheet.printed},
        notes=notes,
    )


def _filled_rows(columns: list[pa.ChunkedArray]) -> np.ndarray:
    filled = np.zeros(len(columns[0]) if columns else 0, bool)
    for column in columns:
        filled |= np.asarray(pc.match_substring_regex(column, r"[^\s\x1a]").fill_null(False))
        if filled.all():
            break
    return filled


def _select(column: pa.ChunkedArray, rows: np.ndarray) -> pa.ChunkedArray:
    span = column[rows[0] : rows[-1] + 1]
    return span if len(span) == len(rows) else span.take(rows - rows[0])


def _rows(sheet: Sheet, filled: np.ndarray, start: int, stop: int) -> list[Row]:
    places = filled[start:stop]
    if not len(places):
        return []
    after_gap = np.diff(places, prepend=filled[start - 1] if start else places[0]) > 1
    rows = zip(*(_select(column, places).to_pylist() for column in sheet.columns), strict=True)
    return [
        Row(int(place) + 1, [(c or "").strip() for c in row], len(row) - row.count(None), gap)
        for place, row, gap in zip(places, rows, after_gap, strict=True)
    ]


def _check_widths(
    columns: list[pa.ChunkedArray], width: int, row_numbers: np.ndarray, notes: list[str]
) -> None:
    too_long = _filled_rows(columns[width:])
    if too_long.any():
        raise InputError(
            f"row {row_numbers[too_long.argmax()]} has more cells than the table's {width}; "
            "put quotes around cells that hold the separator, or check --sep and --header-row"
        )
    short = np.asarray(pc.is_null(columns[width - 1]))
    if short.any() and not short.all():
        notes.append(
            f"{counted(int(short.sum()), 'row')} with too few cells, the first being row "
            f"{row_numbers[short.argmax()]}: the last cells count as missing."
        )
