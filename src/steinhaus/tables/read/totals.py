"""Rows that add up other rows, which would each form a cluster of their parts."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Column

_LABEL = r"(?i)\b(sub|zwischen)?(totals?|summe|insgesamt|gesamt)\b|^\s*\*+(\s|$)"


def find_totals(columns: list[Column]) -> Source | None:
    """Mark totals and subtotals. A label alone is not enough: the sums must agree."""
    rows = len(columns[0].cells)
    numeric = [column.values for column in columns if column.values is not None]
    labels = [
        spans.recorded(_are_labels, column.cells)
        for column in columns
        if (column.kind == "text" or column.problem)
        and pa.types.is_string(column.cells.type)
        and spans.anywhere(_are_labels, column.cells)
    ]
    in_any = [spans.derived(lambda *marks: np.any(marks, 0), *labels)] if len(labels) > 1 else []
    for labelled in (*in_any, *labels):
        # Subtotals with a grand total hold everything twice, or three times on two levels.
        if spans.count(np.asarray, labelled) < rows / 3 and any(
            _adds_up(values, labelled) for values in numeric
        ):
            return labelled

    ends = [0, rows - 1] if rows > 4 and numeric else []
    with np.errstate(over="ignore", invalid="ignore"):
        counts, sums = (
            np.array([spans.total(_tally, values) for values in numeric]).reshape(-1, 2).T
        )
        for end in reversed(ends):
            stated = np.array([values[end] for values in numeric])
            agrees = abs(sums - 2 * stated) < 1e-6 * abs(stated)
            # A sum of few numbers may agree by chance. Beside sums, a total may have averages.
            n_few, n_many = ((agrees & (counts > least)).sum() for least in (3, 10))
            n_filled = np.count_nonzero(~np.isnan(stated))
            if n_few >= max(2, n_filled / 2) or n_many >= max(1, n_filled / 5):
                return spans.derived(partial(np.equal, end), spans.positions(columns[0].cells))
    return None


def _tally(values: np.ndarray) -> np.ndarray:
    parts = values[~np.isnan(values)]
    return np.array([np.count_nonzero(parts), parts.sum()])


def _are_labels(cells: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, _LABEL).fill_null(False))


def _adds_up(values: Source, totals: Source) -> bool:
    def tally(values: np.ndarray, totals: np.ndarray) -> np.ndarray:
        parts = values[~totals & (values != 0) & ~np.isnan(values)]
        return np.array([len(parts), parts.sum(), np.nansum(values[totals])])

    with np.errstate(over="ignore", invalid="ignore"):
        count, parts, stated = spans.total(tally, values, totals)
        expected = parts * np.arange(1, 4)
        return bool(count > 2 and (abs(stated - expected) < 2e-3 * abs(expected)).any())
