"""The rows of a workbook's sheets, read within the memory that they are worth."""

import io
import re
import shutil
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
from python_calamine import CalamineSheet, CalamineWorkbook

from steinhaus.base.errors import InputError
from steinhaus.io.scratch import MemoryBudget
from steinhaus.tables.read import sheet_sizes as sizes
from steinhaus.tables.read.sheet_sizes import Extent, Packing

_SMALL_BYTES = 2**24
# Whatever the budget, a workbook may not take both over 1 GB and 500 times its file's size.
_ALWAYS_ALLOWED, _MOST_GROWTH = 10**9, 500
# What the library reads of a package at the start.
_COMMON_PART = re.compile(r"(?i)(sharedStrings|styles|workbook|content)\.(xml|bin)$")
_SAVE_AS_CSV = "save the table as CSV"

#: A row's place in the sheet, from 0, and its values.
Row = tuple[int, Sequence[object]]


class WorkbookFile:
    """A workbook whose parts are measured before the library may read them."""

    def __init__(self, raw: bytes, budget: MemoryBudget | None) -> None:
        self._budget = budget
        self._file_bytes = len(raw)
        self._held_bytes = 0
        self._package = package = ZipFile(io.BytesIO(raw)) if raw.startswith(b"PK") else None
        # The sheets of .xls and .ods files are all read at the start.
        extents = [] if package else sizes.measure_xls(raw)
        if package:
            common = filter(_COMMON_PART.search, package.namelist())
            self._held_bytes = 2 * sum(package.getinfo(name).file_size for name in common)
            self._require(0)
            if "content.xml" in package.namelist():
                extents = sizes.measure_ods(package.open("content.xml"))
        self._require(0, *extents)
        self.library = CalamineWorkbook.from_filelike(io.BytesIO(raw))

    def _require(self, n_bytes: int, *extents: Extent) -> None:
        grid_bytes = sum(extent.n_bytes for extent in extents)
        n_bytes += self._held_bytes + grid_bytes
        job, fix = "a workbook is read at once, and this one", _SAVE_AS_CSV
        if 2 * grid_bytes > n_bytes:
            height, width = max(extents, key=lambda extent: extent.n_bytes)
            job = f"a sheet whose cells reach to {sizes.column_letters(width)}{height}"
            fix = f"delete any cells far from the table or {fix}"
        if n_bytes > max(_ALWAYS_ALLOWED, _MOST_GROWTH * self._file_bytes):
            raise InputError(
                f"{job} needs about {n_bytes / 1e6:,.0f} MB in memory, over {_MOST_GROWTH} times "
                f"the file's size; {fix}"
            )
        if self._budget:
            self._budget.require(n_bytes, job, fix)

    def rows(self, name: str) -> Iterator[Row]:
        """Yield the sheet's rows in order. Wholly empty rows and columns may be left out."""
        if (package := self._package) and (part := self._part_of(package, name)):
            n_bytes = 2 * package.getinfo(part).file_size
            self._require(n_bytes)
            if part.endswith(".bin"):
                extent = sizes.measure_xlsb(package.read(part))
            else:
                extent, text_bytes = sizes.measure_xlsx(package.open(part), self._shared_lengths)
                n_bytes += 2 * text_bytes
                if extent.n_bytes > max(_SMALL_BYTES, n_bytes):
                    return self._packed_rows(package, part, name, n_bytes)
            self._require(n_bytes, extent)
        return _rows_of(_open(self.library, name))

    @cached_property
    def _shared_lengths(self) -> np.ndarray:
        assert self._package is not None
        return sizes.shared_lengths(self._package)

    @staticmethod
    def _part_of(package: ZipFile, name: str) -> str | None:
        """Return the member of an .xlsx or .xlsb package that holds the sheet."""
        members = {"/" + member.lower(): member for member in package.namelist()}
        for path, member in members.items():
            if not (found := re.fullmatch(r"(.*/)_rels/(workbook\.(?:xml|bin))\.rels", path)):
                continue
            key = _relationship(package.read(members[found[1] + found[2]]), name)
            for link in ElementTree.fromstring(package.read(member)):
                if link.get("Id") == key:
                    target = link.attrib["Target"].lower()
                    return members.get(str(PurePosixPath(found[1], target)))
        return None

    def _packed_rows(self, package: ZipFile, part: str, name: str, n_bytes: int) -> Iterator[Row]:
        """Read a copy of the sheet that lacks the empty space between its cells."""
        packing = Packing()
        with ZipFile(content := io.BytesIO(), "w") as copy:
            for member in package.namelist():
                if member == part:
                    with copy.open(member, "w") as out:
                        packing.rewrite(package.open(member), out)
                elif _COMMON_PART.search(member) or member.endswith(".rels"):
                    with copy.open(member, "w") as out:
                        shutil.copyfileobj(package.open(member), out)
        self._require(n_bytes + Extent(len(packing.rows), len(packing.columns)).n_bytes)
        content.seek(0)
        rows = dict(_rows_of(_open(CalamineWorkbook.from_filelike(content), name)))
        order = [new - 1 for _, new in sorted(packing.columns.items())]
        for old, new in sorted(packing.rows.items()):
            if values := rows.pop(new - 1, None):
                yield old - 1, [values[at] if at < len(values) else "" for at in order]


def _relationship(workbook: bytes, name: str) -> str | None:
    """Return the key under which a workbook's list of sheets links to that sheet."""
    if workbook.startswith(b"\x83\x01"):  # in .xlsb, the key stands before the name
        text = name.encode("utf-16-le")
        counted = re.escape((len(text) // 2).to_bytes(4, "little") + text)
        found = re.search(rb"\0\0\0((?:\w\0)+)" + counted, workbook)
        return found[1].decode("utf-16-le") if found else None
    for sheet in ElementTree.fromstring(workbook).iterfind(".//{*}sheet"):
        if sheet.get("name") == name:
            return next((key for field, key in sheet.items() if field.endswith("}id")), None)
    return None


def _open(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _rows_of(sheet: CalamineSheet) -> Iterator[Row]:
    if sheet.end is None:
        return
    width = sheet.end[1] + 1
    for place, values in enumerate(sheet.iter_rows()):
        if values.count("") < len(values):
            yield place, [""] * (width - len(values)) + values
