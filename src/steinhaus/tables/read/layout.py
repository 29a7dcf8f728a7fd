"""Find the table within a sheet: below titles, above footers, between empty rows."""

from bisect import bisect_left
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.base.errors import InputError, counted, option, quoted
from steinhaus.tables.read import header as headers
from steinhaus.tables.read.footer import find_footer
from steinhaus.tables.read.shape import Row, Shape
from steinhaus.tables.read.stacked_header import find_stacked_header
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Sheet, end_in_alphanumerics

_CONTENT = r"[^\s\x1a=+|_-]|^\s*[^\s\x1a]{1,3}\s*$"  # neither blank nor a ruled line
_HEAD_ROWS = 150
_FOOT_ROWS = 30
_PLAIN_ROWS = 6
_MANY_ROWS = 1_000  # so long a file was written by a program, which ends its last line


class _Layout(NamedTuple):
    names: list[str]
    start: int  # of the data, among the filled rows
    n_footer: int
    notes: list[str]


def locate_table(sheet: Sheet, header_row: int | None) -> Sheet:
    """Cut a sheet down to its data rows and name their columns."""
    filled = spans.places(_are_filled, *sheet.columns) if sheet.columns else []
    filled = spans.window(filled, int(sheet.dialect.declares_sep), len(filled))
    if not len(filled):
        raise InputError("the file is empty")
    if header_row:
        filled = spans.window(filled, bisect_left(filled, header_row - 1), len(filled))
        if not len(filled) or filled[0] != header_row - 1:
            raise InputError(f"{option('header_row', header_row)} points at an empty row")
    layout = None if header_row is not None else _plain_layout(sheet, filled)
    names, start, n_footer, notes = layout or _find_layout(sheet, filled, header_row)
    kept = spans.window(filled, start, len(filled) - n_footer)
    if not len(kept):
        raise InputError("the table has a header but no rows")

    columns = [spans.picked(column, kept) for column in sheet.columns]
    row_numbers = spans.derived(lambda rows: rows + 1, kept)
    notes = sheet.notes + notes
    _check_widths(columns, len(names), row_numbers, notes, sheet.ends_in_line and not n_footer)
    used = [at for at, name in enumerate(names) if name or spans.anywhere(_are_filled, columns[at])]
    return replace(
        sheet,
        columns=[columns[position] for position in used],
        names=[names[position] for position in used],
        row_numbers=row_numbers,
        printed={new for new, old in enumerate(used) if old in sheet.printed},
        notes=notes,
    )


def _plain_layout(sheet: Sheet, filled: Source) -> _Layout | None:
    """Return the layout if a few rows show that a full header has only data below it."""
    if len(filled) <= _PLAIN_ROWS or filled[-1] - filled[0] >= len(filled):
        return None
    head = _rows(sheet, filled, 0, _PLAIN_ROWS)
    shape = Shape(head)
    is_plain = (
        all(head[0].cells[1:])
        and shape.usual_width == len(sheet.columns)
        and headers.is_plain_header(head, shape)
        and not find_stacked_header(head, shape)
        and not find_footer(_rows(sheet, filled, len(filled) - 1, len(filled)), shape)
    )
    names = headers.column_names(head[0], shape, sheet.sep) if is_plain else None
    return _Layout(names, 1, 0, []) if names else None


def _find_layout(sheet: Sheet, filled: Source, header_row: int | None) -> _Layout:
    head = _rows(sheet, filled, 0, _HEAD_ROWS)
    shape = Shape(head)
    notes = []
    setting = option("header_row")
    stacked = None if header_row == 0 else find_stacked_header(head, shape)
    if stacked and header_row and stacked.first:
        stacked = None
    header = stacked.last if stacked else 0 if header_row else None
    if header is None and header_row is None:
        header = headers.find_header(head, shape)
    names = None if header is None else headers.column_names(head[header], shape, sheet.sep)
    if stacked:
        names, start = stacked.names, stacked.last + 1
        rows = f"{head[stacked.first].number} to {head[stacked.last].number}"
        notes.append(f"The header is rows {rows} ({setting}).")
    elif header is not None and names is not None:
        start = header + 1
        if start < len(head) - 1 and headers.is_units_row(head[start], shape):
            notes.append(f"Skipped row {head[start].number}, which holds units or an underline.")
            start += 1
        if header:
            notes.append(f"The header is row {head[header].number} ({setting}).")
    else:
        start = headers.first_data_row(head, shape) if header is None else header + 1
        names = [""] * int(shape.usual_width)
        skipped = f"; skipped {counted(start, 'title row')}" if start else ""
        notes.append(f"No header, so columns are named by position{skipped} ({setting}).")
        if start and header_row is None and sheet.sep == ",":
            headers.check_lone_column(head[start - 1], head[start], shape)

    foot = _rows(sheet, filled, max(start + 1, len(filled) - _FOOT_ROWS), len(filled))
    footer = find_footer(foot, shape)
    if footer:
        notes.append(
            f"Skipped {counted(len(footer), 'footer row')} from row {footer[0].number}: "
            f"{quoted(footer[0].filled[0])}."
        )
    return _Layout(names, start, len(footer), notes)


def _are_filled(*columns: pa.ChunkedArray) -> np.ndarray:
    filled = np.zeros(len(columns[0]), bool)
    for column in columns:
        filled |= end_in_alphanumerics(column)
        if filled.all():
            return filled
    for column in columns:
        if not len(rows := np.flatnonzero(~filled)):
            break
        cells = spans.picked(column, rows)
        filled[rows] = np.asarray(pc.match_substring_regex(cells, _CONTENT).fill_null(False))
    return filled


def _rows(sheet: Sheet, filled: Source, start: int, stop: int) -> list[Row]:
    places = filled[start:stop]
    if not len(places):
        return []
    after_blank = np.diff(places, prepend=filled[start - 1] if start else places[0]) > 1
    columns: list[pa.ChunkedArray] = [spans.picked(column, places) for column in sheet.columns]
    rows = zip(*(column.to_pylist() for column in columns), strict=True)
    return [
        Row(int(place) + 1, [(c or "").strip() for c in row], len(row) - row.count(None), blank)
        for place, row, blank in zip(places, rows, after_blank, strict=True)
    ]


def _check_widths(
    columns: list[Source], width: int, row_numbers: Source, notes: list[str], ends_in_row: bool
) -> None:
    if columns[width:] and (row := spans.first(_are_filled, *columns[width:])) is not None:
        raise InputError(
            f"row {row_numbers[row]} has more cells than the table's {width}; put quotes around "
            f"cells that hold the separator, or check {option('sep')} and {option('header_row')}"
        )
    n_short = spans.total(lambda cells: cells.null_count, columns[width - 1])
    if not 0 < n_short < len(row_numbers):
        return
    row = spans.first(pc.is_null, columns[width - 1]) or 0
    if ends_in_row and row == len(row_numbers) - 1 >= _MANY_ROWS:
        raise InputError(
            f"the file is cut off in the middle of row {row_numbers[row]}; "
            "copy or export it again, or delete that row"
        )
    notes.append(
        f"{counted(n_short, 'row')} with too few cells, the first being row "
        f"{row_numbers[row]}: the last cells count as missing."
    )
