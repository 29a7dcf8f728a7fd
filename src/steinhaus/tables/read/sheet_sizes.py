"""How much a workbook's sheets hold, found before its library reads them.

The library fills the whole rectangle around a sheet's cells, copies a shared text into every cell
that uses it, and ends the process if it gets no memory for that.
"""

import re
import struct
from collections.abc import Iterator
from typing import IO, NamedTuple
from zipfile import ZipFile

import numpy as np

_BLOCK_BYTES = 2**20
_CELL_BYTES = 32

_REFERENCE = re.compile(rb"""\sr=["']([A-Za-z]*)(\d+)""")
_COLUMN = re.compile(rb""" r=["']([A-Za-z]+)""")
_ROW = re.compile(rb""" r=["'][A-Za-z]*(\d+)""")
_ROW_OR_CELL = re.compile(rb"<((?:\w+:)?)(row|c)(?=[\s/>])([^>]*)>")
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[\s/>]")
_SHARED_USE = re.compile(rb"""t=["']s["'][^>]*>\s*<(?:\w+:)?v>(\d+)""")
_ODS_TAG = re.compile(rb"<table:(?:covered-)?table(-row|-cell|)(?=[\s/>])([^>]*)>")
_ODS_REPEATS = re.compile(rb"""-repeated=["'](\d+)""")
# The record DIMENSIONS of a .xls sheet: the first and last row and column.
_XLS_DIMENSIONS = re.compile(rb"\0\x02\x0e\0..\0\0(..[\0\x01]\0).\0(.[\0\x01])\0\0", re.DOTALL)


class Extent(NamedTuple):
    """The rows and columns from A1 to a sheet's farthest cells."""

    height: int
    width: int

    @property
    def n_bytes(self) -> int:
        return _CELL_BYTES * self.height * self.width


def blocks(file: IO[bytes]) -> Iterator[bytes]:
    """Yield XML in pieces that do not end within a tag."""
    rest = b""
    while more := file.read(max(_BLOCK_BYTES, len(rest))):
        block = rest + more
        # A cell stays with its value, where it can be told that one ends.
        end = at + 2 if (at := block.rfind(b"c>")) >= 0 else max(block.rfind(b"<"), 0)
        yield block[:end]
        rest = block[end:]
    yield rest


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**at for at, letter in enumerate(reversed(letters.upper())))


def shared_lengths(package: ZipFile) -> np.ndarray:
    """Return the bytes of each text that the cells of an .xlsx file share, with its markup."""
    starts, size = [], 0
    for name in package.namelist():
        if name.lower().endswith("sharedstrings.xml"):
            for block in blocks(package.open(name)):
                starts += [size + match.start() for match in _SHARED_TEXT.finditer(block)]
                size += len(block)
    return np.diff([*starts, size])


def measure_xlsx(sheet: IO[bytes], lengths: np.ndarray) -> tuple[Extent, int]:
    """Return the extent, in which formatted empty cells count, and the bytes of shared text."""
    height = width = text_bytes = 0
    for block in blocks(sheet):
        height = max([height, *map(int, set(_ROW.findall(block)))])
        width = max([width, *map(_column_number, set(_COLUMN.findall(block)))])
        if len(lengths):
            uses = np.array(list(map(int, _SHARED_USE.findall(block))), np.intp)
            text_bytes += int(lengths.take(uses, mode="clip").sum())
    return Extent(height, width), text_bytes


class Packing:
    """Moves the filled cells of an .xlsx sheet together.

    `rows` and `columns` map each old place that is in use to its new one, both from 1.
    """

    def __init__(self) -> None:
        self.rows: dict[int, int] = {}
        self.columns: dict[int, int] = {}
        self._row = self._column = 0

    def rewrite(self, sheet: IO[bytes], out: IO[bytes]) -> None:
        for block in blocks(sheet):
            out.write(_ROW_OR_CELL.sub(self._moved, block))

    def _moved(self, tag: re.Match[bytes]) -> bytes:
        prefix, name, attributes = tag.groups()
        # Without a reference, a row or a cell follows the last one.
        place = _REFERENCE.search(attributes)
        if name == b"row":
            self._row, self._column = int(place[2]) if place else self._row + 1, 0
            return tag[0]
        self._column = _column_number(place[1]) if place else self._column + 1
        if attributes.endswith(b"/"):
            return b""
        row = self.rows.setdefault(int(place[2]) if place else self._row, len(self.rows) + 1)
        column = self.columns.setdefault(self._column, len(self.columns) + 1)
        if place:
            attributes = attributes[: place.start()] + attributes[place.end() + 1 :]
        return b'<%sc r="%s%d"%s>' % (prefix, column_letters(column).encode(), row, attributes)


def column_letters(number: int) -> str:
    """Return a column's name in a spreadsheet.

    >>> column_letters(1), column_letters(26), column_letters(16384)
    ('A', 'Z', 'XFD')
    """
    return column_letters((number - 1) // 26) + chr(65 + (number - 1) % 26) if number else ""


def measure_ods(content: IO[bytes]) -> list[Extent]:
    extents: list[Extent] = []
    row = column = 0
    for block in blocks(content):
        for name, attributes in _ODS_TAG.findall(block):
            count = int(found[1]) if (found := _ODS_REPEATS.search(attributes)) else 1
            if name == b"-cell":
                column += count
                if b"value-type" in attributes:
                    extents[-1] = Extent(row, max(column, extents[-1].width))
            elif name:
                row, column = row + count, 0
            else:
                row = 0
                extents.append(Extent(0, 0))
    return extents


def measure_xlsb(content: bytes) -> Extent:
    """Walk the records, each a type, a size and a body. Type 0 is a row, and 2 to 11 are values."""
    at = row = height = width = 0

    def number() -> int:
        nonlocal at
        value = shift = 0
        while True:
            value, shift, at = value | (content[at] & 127) << shift, shift + 7, at + 1
            if content[at - 1] < 128 or shift == 28:
                return value

    while at < len(content):
        kind, size = number(), number()
        if kind == 0:
            row = struct.unpack_from("<I", content, at)[0] + 1
        elif 2 <= kind <= 11:
            height = max(height, row)
            width = max(width, struct.unpack_from("<I", content, at)[0] + 1)
        at += size
    return Extent(height, width)


def measure_xls(content: bytes) -> list[Extent]:
    found = _XLS_DIMENSIONS.findall(content)
    return [Extent(*(int.from_bytes(end, "little") for end in ends)) for ends in found]
