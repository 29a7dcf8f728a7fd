"""What the rows of a sheet look like, by which titles, headers and footers stand out."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import chain, filterfalse, pairwise
from statistics import median

from steinhaus.tables.read.answers import is_degree, labelled_point
from steinhaus.tables.read.numerals import MISSING, is_plain, unit_of

REMARK = re.compile(
    r"#\D|[*©`]|(sources?|notes?|quelle|stand|generated|exported|printed|created|end of)\b"
    r"|\(?\d+ (rows|records)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Row:
    number: int
    cells: list[str]  # trimmed
    width: int  # fewer than the cells where a line of text ends early
    after_blank: bool

    @property
    def filled(self) -> list[str]:
        return list(filter(None, self.cells))


class Shape:
    """What a data row of this sheet looks like, judged by the later rows of its head."""

    def __init__(self, head: list[Row]) -> None:
        fullest = sorted(len(row.filled) for row in head)[len(head) * 3 // 4]
        full = [row for row in head if 2 * len(row.filled) > fullest]
        self.body = full[max(1, len(full) // 4) :] or full
        self.usual_fill = median(len(row.filled) for row in self.body)
        self.usual_width = median(row.width for row in self.body)
        self.units: dict[int, str] = {}  # by position, for the numeric columns
        self.text_columns: list[int] = []
        # "1 - Disagree" is a number, but a header may have "1 - Age", which does not recur.
        counts = Counter(filterfalse(is_plain, chain.from_iterable(row.cells for row in head)))
        self._points = {cell for cell, n in counts.items() if n > 1 and labelled_point(cell)}
        self._points |= {cell for cell in counts.keys() - head[0].cells if is_degree(cell)}
        for position, cells in enumerate(zip(*(row.cells for row in self.body), strict=True)):
            if counts.keys().isdisjoint(cells):
                self.units[position] = ""
                continue
            units = Counter(self._unit_of(cell) for cell in cells if cell.lower() not in MISSING)
            for unit, count in units.most_common(1):
                if unit is not None and 2 * count >= units.total():
                    self.units[position] = unit
                else:
                    self.text_columns.append(position)

    def _unit_of(self, cell: str) -> str | None:
        unit = unit_of(cell)
        return "" if cell in self._points or unit in ("N", "S", "E", "W") else unit

    def split(self, row: Row) -> tuple[list[str], list[str]]:
        """Return the numbers and the words that the row has in the numeric columns."""
        numbers, words = [], []
        for position, unit in self.units.items():
            cell = row.cells[position]
            if self._unit_of(cell) in ("", unit):
                numbers.append(cell)
            elif cell.lower() not in MISSING:
                words.append(cell)
        return numbers, words

    def is_mostly_words(self, row: Row) -> bool:
        numbers, words = self.split(row)
        return len(words) > len(numbers) or (bool(words) and _is_series(numbers))

    def is_series(self, row: Row) -> bool:
        """Return whether the row counts up, as years or column numbers do, and data rows do not."""
        if not _is_series(self.split(row)[0]):
            return False
        return not any(_is_series(self.split(other)[0]) for other in self.body if other is not row)


def _is_series(numbers: list[str]) -> bool:
    if not all(cell.isdecimal() and len(cell) < 6 for cell in numbers):
        return False
    values = [int(cell) for cell in numbers]
    if len(values) >= 2 and all(1900 <= value <= 2100 for value in values):
        return len(set(values)) == len(values)
    steps = {later - earlier for earlier, later in pairwise(values)}
    return len(values) >= 3 and len(steps) == 1 and min(steps) > 0
