"""Rows that add up other rows, which would each form a cluster of their parts."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Column

_LABEL = r"(?i)\b(sub|zwischen)?(totals?|summe|insgesamt|gesamt)\b"


def find_totals(columns: list[Column]) -> Source | None:
    """Mark totals and subtotals. A label alone is not enough: the sums must agree."""
    rows = len(columns[0].cells)
    numeric = [column.values for column in columns if column.values is not None]
    labels = [
        spans.recorded(_are_labels, column.cells)
        for column in columns
        if column.kind == "text"
        and pa.types.is_string(column.cells.type)
        and spans.anywhere(_are_labels, column.cells)
    ]
    in_any = [spans.derived(lambda *marks: np.any(marks, 0), *labels)] if len(labels) > 1 else []
    for labelled in (*in_any, *labels):
        # Subtotals with a grand total hold everything twice.
        if spans.count(np.asarray, labelled) < rows / 3 and any(
            _adds_up(values, labelled, (1, 2), 2e-3) for values in numeric
        ):
            return labelled

    last = spans.derived(lambda row: row == rows - 1, spans.positions(columns[0].cells))
    filled = [values for values in numeric if not np.isnan(values[-1])]
    sums = sum(_adds_up(values, last, (1,), 1e-6) for values in filled)
    return last if rows > 4 and sums >= 2 and 2 * sums >= len(filled) else None


def _are_labels(cells: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, _LABEL).fill_null(False))


def _adds_up(values: Source, totals: Source, times: tuple[int, ...], tolerance: float) -> bool:
    def tally(values: np.ndarray, totals: np.ndarray) -> np.ndarray:
        parts = values[~totals & (values != 0) & ~np.isnan(values)]
        return np.array([len(parts), parts.sum(), np.nansum(values[totals])])

    with np.errstate(over="ignore", invalid="ignore"):
        count, parts, stated = spans.total(tally, values, totals)
        expected = parts * np.array(times)
        return bool(count > 2 and (abs(stated - expected) < tolerance * abs(expected)).any())
