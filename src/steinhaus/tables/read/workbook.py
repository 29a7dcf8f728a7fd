"""Excel and OpenDocument workbooks to a sheet of text cells."""

from collections.abc import Iterator, Sequence
from itertools import islice

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.io.scratch import MemoryBudget
from steinhaus.tables.read.numerals import unit_of
from steinhaus.tables.read.stored_types import printed
from steinhaus.tables.read.workbook_file import Row, WorkbookFile
from steinhaus.tables.store.table import Dialect, Sheet, folded

_BATCH_CELLS = 2**17
_RESULT_SHEETS = ["Rows", "Profiles"]  # with which the workbook of `cluster` begins


def read_workbook(raw: bytes, sheet_name: str | None, budget: MemoryBudget | None = None) -> Sheet:
    """Read the named sheet, or the only one that is a table of numbers.

    As in a CSV export, merged cells have their value in the first one, and the others are empty.
    """
    workbook = WorkbookFile(raw, budget)
    if not sheet_name and workbook.library.sheet_names[:2] == _RESULT_SHEETS:
        sheet_name = _RESULT_SHEETS[0]
    name = _named(workbook.library, sheet_name) if sheet_name else _data_sheet(workbook)
    sheet = _as_text(workbook.rows(name))
    if len(workbook.library.sheet_names) > 1:
        sheet.notes.append(f"Read the sheet {quoted(name)} ({option('sheet')}).")
    return sheet


def _as_text(rows: Iterator[Row]) -> Sheet:
    sheet = Sheet([], dialect=Dialect(encoding="utf-8-sig"))  # Excel needs the mark to see UTF-8
    chunks: dict[int, list[pa.Array]] = {}
    for batch in _batches(rows):
        if isinstance(batch, int):
            blank = pa.repeat("", batch)
            for column in chunks.values():
                column.append(blank)
            continue
        for position, cells in enumerate(zip(*batch, strict=True)):
            chunks.setdefault(position, []).append(pa.array(map(printed, cells), pa.string()))
            if any(isinstance(cell, float) and not cell.is_integer() for cell in cells):
                sheet.printed.add(position)
    sheet.columns = [pa.chunked_array(column, pa.string()) for column in chunks.values()]
    return sheet


def _batches(rows: Iterator[Row]) -> Iterator[list[Sequence[object]] | int]:
    """Yield batches of all rows. A long run of empty ones is given as its length."""
    batch: list[Sequence[object]] = []
    end = 0
    for place, values in rows:
        if n_empty := place - end:
            batch.append([""] * len(values))
            if n_empty * len(values) < _BATCH_CELLS:
                batch += batch[-1:] * (n_empty - 1)
            else:
                yield from (batch, n_empty - 1)
                batch = []
        batch.append(values)
        end = place + 1
        if len(batch) * len(values) >= _BATCH_CELLS:
            yield batch
            batch = []
    yield batch


def _named(workbook: CalamineWorkbook, wanted: str) -> str:
    names = workbook.sheet_names
    for name in names:
        if folded(name) == folded(wanted):
            return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    listed = ", ".join(map(quoted, names))
    raise InputError(f"there is no sheet {quoted(wanted)}; {option('sheet')} takes one of {listed}")


def _data_sheet(workbook: WorkbookFile) -> str:
    names = [
        sheet.name
        for sheet in workbook.library.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    if len(names) == 1:
        return names[0]
    amounts = {name: _amount(workbook.rows(name)) for name in names}
    tables = [name for name in names if 5 * amounts[name] >= max(amounts.values())]
    if len(tables) > 1:
        listed = ", ".join(map(quoted, tables))
        raise InputError(f"several sheets hold a table ({listed}); pick one with {option('sheet')}")
    return tables[0]


def _amount(rows: Iterator[Row]) -> float:
    """Return how much data the first rows hold. Text, as in descriptions, counts for little."""
    cells = [printed(cell) for _, values in islice(rows, 200) for cell in values]
    return sum(1 if unit_of(cell) == "" else 0.01 for cell in cells if cell)
