"""The cells of a segment's typical rows, as far as a report may print them."""

import math
import re
from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from steinhaus.tables.explain.profiles import Profile
from steinhaus.tables.formatting import shortened
from steinhaus.tables.prepare.categories import categories_of
from steinhaus.tables.privacy.rule import approximately
from steinhaus.tables.read.stored_types import printed
from steinhaus.tasks.cluster.clustering import TableClusters
from steinhaus.tasks.cluster.explanation import Segment

_SHOWN_CELLS = 4
_SHOWN_CHARACTERS = 44
_LONG_FRACTION = re.compile(r"[.,]\d{5}")


class Grid(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def typical_rows(
    result: TableClusters,
    printer: Callable[[str], Callable[[int], str]],
    segment: Segment,
    profiles: list[Profile],
) -> Grid:
    """Return the typical rows in the columns asked for, and in those that set the segment apart."""
    profiles = profiles or result.profiles
    names = [*dict.fromkeys(profile.column for profile in profiles)][:_SHOWN_CELLS]

    def width(name: str) -> int:
        cells = [printer(name)(place) for place in segment.typical_rows]
        return max(7, *map(len, re.split("[ _]", shortened(name, 36)) + cells))

    widths = accumulate(map(width, names))
    names = names[: max(1, sum(total <= _SHOWN_CHARACTERS for total in widths))]
    names = list(dict.fromkeys([*result.privacy.shown, *names]))
    rows = [
        [str(result.table.row_numbers[place]), *(printer(name)(place) for name in names)]
        for place in segment.typical_rows
    ]
    return Grid(["Row", *names], rows)


def cell_printer(result: TableClusters, name: str) -> Callable[[int], str]:
    """Return the function that gives a row's cell in this column, as far as it may be printed."""
    column = result.table[name]
    is_shown = name in result.privacy.shown
    stored = {p.category for p in result.profiles if p.column == name and p.category}
    codes, labels = categories_of(column) if stored else (np.empty(0, int), [])
    step = 0 if stored else result.privacy.step(column)

    def print_cell(place: int) -> str:
        value = column.cells[place].as_py()
        if isinstance(value, float) and math.isnan(value):
            return ""
        text = printed(value)
        if is_shown:
            return shortened(text, 60)
        if stored and codes[place] >= 0 and labels[codes[place]] not in stored:
            return "(other)"
        if step and not math.isnan(number := column.numbers()[place]):
            return approximately(number, step)
        if not stored and column.values is not None and _LONG_FRACTION.search(text):
            number = float(column.values[place])
            return f"{number:.2f}" if abs(number) >= 10 else f"{number:.4g}"
        return shortened(text, 24)

    return print_cell
