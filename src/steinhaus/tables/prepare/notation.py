"""How a column writes its numbers.

The reader finds this out from a whole column. A query sees one cell at a time, so the model has to
tell it.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.tables.prepare.categories import few_categories
from steinhaus.tables.read.answers import labelled_point, scale_points
from steinhaus.tables.read.numerals import parse_numbers
from steinhaus.tables.store.table import Column, has_only

_FIRST_CELLS = 999  # with one more, those by which the reader judges a dash
_DASHES = "-", "\u2013", "\u2014"
_AROUND_DIGITS = re.compile(
    r"[-+(\s]*([^\d\s.,'(+\u2212\u2013-]*).*?\d[\d.,'\u2019\s]*(?:[eE][-+]?\d+)?[-)\s]*(.*?)[-)\s]*"
)


def notation_of(column: Column) -> tuple[str, dict[str, float | None] | None]:
    """Return the numbers' unit, and the cells that are no numerals, each with its number if any."""
    if column.answers or column.values is None or not pa.types.is_string(column.cells.type):
        return "", None
    if column.is_worded:
        points = scale_points(few_categories(column) or []) or {}
        labelled = {a: None if np.isnan(p) else p for a, p in points.items() if labelled_point(a)}
        return "", labelled or None
    first = column.cells[:_FIRST_CELLS]
    if has_only(first, b"-+.,0123456789eE"):
        return "", None
    is_decorated = np.asarray(pc.match_substring_regex(first, r"[^-+.,\deE]").fill_null(False))
    is_decorated = is_decorated & ~np.isnan(column.values[:_FIRST_CELLS])
    if not (cells := first.filter(is_decorated).unique().to_pylist()):
        return "", None
    matches = filter(None, map(_AROUND_DIGITS.fullmatch, cells))
    unit = next(filter(None, (match[1] or match[2] for match in matches)), "")
    with_dash = pa.chunked_array([*first.chunks, pa.array(["-"], first.type)])
    dash = np.asarray(parse_numbers(with_dash, ".", column.options.missing).values)[-1]
    if dash != 0 and not any(cell.strip() in _DASHES for cell in cells):
        return unit, None
    zeros = [*_DASHES]
    zeros += [form for gap in ("", " ") for form in (f"{unit}{gap}-", f"-{gap}{unit}") if unit]
    return unit, dict.fromkeys(zeros, 0.0)
