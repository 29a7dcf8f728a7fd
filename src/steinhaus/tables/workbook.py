"""Excel workbooks, with numbers and dates as such, and with text that is never a formula."""

import contextlib
import datetime
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.base.errors import InputError, counted, quoted
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Dialect
from steinhaus.tables.workbook_cells import ExcelColumn, excel_columns

if TYPE_CHECKING:
    from xlsxwriter import Workbook
    from xlsxwriter.worksheet import Worksheet

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 2**20 - 1, 2**14, 2**15 - 1  # the header takes a row
_BATCH_CELLS = 200_000
_MEASURED_ROWS = 200
_CREATED = datetime.datetime(2000, 1, 1)  # so that the same table gives the same bytes


@dataclass(frozen=True)
class Tab:
    """A sheet: columns by name, and Excel's number formats for some of them."""

    title: str
    columns: Mapping[str, Source]
    formats: Mapping[str, str] = field(default_factory=dict)
    dialect: Dialect | None = None  # of cells that were read as text; None keeps text as text


def check_room(n_rows: int, n_columns: int) -> None:
    for count, most, noun in (n_rows, MAX_ROWS, "row"), (n_columns, MAX_COLUMNS, "column"):
        if count > most:
            raise InputError(
                f"an Excel sheet holds {counted(most, noun)}, but this table has {count:,}; "
                "write a CSV file instead"
            )


def write_workbook(path: Path, tabs: Sequence[Tab]) -> None:
    for tab in tabs:
        check_room(len(next(iter(tab.columns.values()))), len(tab.columns))
    with _opened(path) as book:
        for tab in tabs:
            _fill(book, book.add_worksheet(tab.title), tab)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator["Workbook"]:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    # Finished rows wait on disk, beside the output and with its permissions.
    with TemporaryDirectory(dir=path.parent, ignore_cleanup_errors=True) as scratch:
        book = Workbook(path, {"constant_memory": True, "tmpdir": scratch})
        book.set_properties({"created": _CREATED})
        try:
            yield book
        finally:
            try:
                book.close()
            except FileCreateError as error:
                raise error.args[0] from None


def _fill(book: "Workbook", sheet: "Worksheet", tab: Tab) -> None:
    columns = excel_columns(tab.columns, tab.dialect)
    header = book.add_format({"bold": True, "bottom": 1, "bg_color": "#eef1f5"})
    styles = {}
    for at, column in enumerate(columns):
        if code := tab.formats.get(column.name, column.number_format):
            styles[at] = book.add_format({"num_format": code})
        sheet.set_column(at, at, _width(column))
        _text_writer(sheet, column.name)(0, at, column.name, header)
    writers = [_text_writer(sheet, column.name) for column in columns]
    row = 0
    for span in spans.spans(len(columns[0].cells), 2**24 * len(columns) / _BATCH_CELLS):
        for cells in zip(*(column.part(span) for column in columns), strict=True):
            row += 1
            for at, cell in enumerate(cells):
                if isinstance(cell, bool):
                    sheet.write_boolean(row, at, cell)
                elif isinstance(cell, float):
                    sheet.write_number(row, at, cell, styles.get(at))
                elif cell:
                    writers[at](row, at, cell, None)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, row, len(columns) - 1)


def _text_writer(sheet: "Worksheet", name: str) -> Callable[[int, int, str, object], None]:
    def write(row: int, column: int, text: str, style: object) -> None:
        if len(text) > MAX_CHARACTERS:
            raise InputError(
                f"an Excel cell holds {MAX_CHARACTERS:,} characters, but one in column "
                f"{quoted(name)} has {len(text):,}; write a CSV file instead"
            )
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take this for its own markup, and write it unescaped.
            sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, column, text, style)

    return write


def _width(column: ExcelColumn) -> float:
    """Return a width in characters that shows the header and the first cells."""
    cells = column.cells[:_MEASURED_ROWS]
    longest = 10 if pa.types.is_floating(cells.type) else 0
    if not longest:
        longest = pc.max(pc.utf8_length(cells.cast(pa.string()))).as_py() or 0
    longest = max(longest, len(column.number_format), min(len(column.name), 28) + 2)
    return float(np.clip(longest + 2, 8, 60))
