"""Excel and OpenDocument workbooks to a sheet of text cells."""

import io
from itertools import islice

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.tables.read.numerals import unit_of
from steinhaus.tables.read.records import printed
from steinhaus.tables.store.table import Dialect, Sheet, folded


def read_workbook(raw: bytes, sheet_name: str | None) -> Sheet:
    """Read the named sheet, or the only one that is a table of numbers."""
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    name = _named(workbook, sheet_name) if sheet_name else _data_sheet(workbook)
    rows = _open(workbook, name).to_python(skip_empty_area=False)
    sheet = Sheet([], dialect=Dialect(encoding="utf-8-sig"))  # Excel needs the mark to see UTF-8
    for position, cells in enumerate(zip(*rows, strict=True)):
        sheet.columns.append(pa.chunked_array([list(map(printed, cells))], pa.string()))
        if any(isinstance(cell, float) and not cell.is_integer() for cell in cells):
            sheet.printed.add(position)
    if len(workbook.sheet_names) > 1:
        sheet.notes.append(f"Read the sheet {quoted(name)} ({option('sheet')}).")
    return sheet


def _open(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _named(workbook: CalamineWorkbook, wanted: str) -> str:
    names = workbook.sheet_names
    for name in names:
        if folded(name) == folded(wanted):
            return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    listed = ", ".join(map(quoted, names))
    raise InputError(f"there is no sheet {quoted(wanted)}; {option('sheet')} takes one of {listed}")


def _data_sheet(workbook: CalamineWorkbook) -> str:
    names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    if len(names) == 1:
        return names[0]
    sizes = {name: _size(_open(workbook, name)) for name in names}
    tables = [name for name in names if 5 * sizes[name] >= max(sizes.values())]
    if len(tables) > 1:
        listed = ", ".join(map(quoted, tables))
        raise InputError(f"several sheets hold a table ({listed}); pick one with {option('sheet')}")
    return tables[0]


def _size(sheet: CalamineSheet) -> float:
    """Return how much data the first rows hold. Text, as in descriptions, counts for little."""
    if not sheet.height:
        return 0
    cells = [printed(cell) for row in islice(sheet.iter_rows(), 200) for cell in row]
    return sum(1 if unit_of(cell) == "" else 0.01 for cell in cells if cell)
