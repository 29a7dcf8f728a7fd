"""The cells that the user declares missing, matched by spelling and by value."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.tables.read.numerals import plain_number
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Column, as_array

_MIDNIGHT = r"[ t]00:00(:00(\.0*)?)?z?$"


def stored_forms(numbers: Iterable[float]) -> list[float]:
    """Return the numbers, and what float32 makes of fractions and of huge fill values.

    >>> stored_forms([-999, -99.9])
    [-999, -99.9, -99.9000015258789]
    """
    numbers = list(numbers)
    rounded = (
        float(np.float32(n)) for n in numbers if abs(n) < 3.5e38 and (n % 1 or abs(n) > 1e16)
    )
    return list(dict.fromkeys([*numbers, *rounded]))


def without(values: Source, numbers: Sequence[float]) -> Source:
    """Return the values with NaN in place of these numbers."""
    forms = stored_forms(numbers)
    return spans.derived(lambda part: np.where(np.isin(part, forms), np.nan, part), values)


def holds(values: Source, number: float) -> bool:
    forms = stored_forms([number])
    return spans.anywhere(lambda part: np.isin(part, forms), values)


def apply_missing(
    columns: list[Column], words: Sequence[str], decimal: str
) -> tuple[list[Column], list[str]]:
    """Return the columns without the numbers among the words, and the words that no cell has."""
    numbers = {word: n for word in words if (n := plain_number(word, decimal)) is not None}
    unmatched = set(words)
    result = []
    for column in columns:
        if pa.types.is_string(column.cells.type) or column.kind != "number" or column.problem:
            for (cells,) in spans.parts(column.cells) if unmatched else ():
                unmatched -= _spelled(cells, list(unmatched))
        values = column.values
        divisor = 100 if numbers and _is_percent(column) else 1
        codes = {word: number / divisor for word, number in numbers.items()}
        found = [word for word in codes if values is not None and holds(values, codes[word])]
        if values is not None and found:
            unmatched -= set(found)
            kept = without(values, [codes[word] for word in found])
            column = replace(column, values=as_array(kept))
            if not column.problem and not spans.anywhere(np.isfinite, kept):
                column = replace(column, kind="empty", values=None)
        result.append(column)
    return result, [word for word in words if word in unmatched]


def _is_percent(column: Column) -> bool:
    """Return whether the cells show a hundred times their values. A column has only one unit."""
    if column.values is None or not pa.types.is_string(column.cells.type):
        return False
    row = spans.first(lambda part: np.abs(part) > 0, column.values)
    return row is not None and "%" in (column.cells[row].as_py() or "")


def blanked_cells(column: Column) -> pa.ChunkedArray:
    """Return the cells, with nulls for those that are spelled as a missing one."""
    if not (words := column.options.missing):
        return column.cells
    listed = _comparable(pa.chunked_array([words])).combine_chunks()
    return spans.derived(
        lambda cells: pc.if_else(pc.is_in(_comparable(cells), listed), None, cells), column.cells
    )


def _spelled(cells: pa.ChunkedArray, words: list[str]) -> set[str]:
    found = pc.is_in(
        _comparable(pa.chunked_array([words], pa.string())), _comparable(cells.unique())
    )
    return {word for word, is_found in zip(words, found.to_pylist(), strict=True) if is_found}


def _comparable(cells: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    text = pc.utf8_lower(pc.utf8_trim_whitespace(cells.cast(pa.string())))
    return pc.replace_substring_regex(text, _MIDNIGHT, "")
