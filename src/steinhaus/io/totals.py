"""Rows that add up other rows, which would each form a cluster of their own."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.io.table import Column

_LABEL = r"(?i)\b(sub|zwischen)?(totals?|summe|insgesamt|gesamt)\b"


def find_totals(columns: list[Column]) -> np.ndarray:
    """Mark totals and subtotals. A label alone is not enough: the sums must agree."""
    rows = len(columns[0].cells)
    numeric = [column.values for column in columns if column.values is not None]
    labels = [
        np.asarray(pc.match_substring_regex(column.cells, _LABEL).fill_null(False))
        for column in columns
        if column.kind == "text" and pa.types.is_string(column.cells.type)
    ]
    for labelled in (np.any(labels, axis=0), *labels):
        # Subtotals with a grand total hold everything twice.
        if 0 < labelled.sum() < rows / 3 and any(
            _adds_up(values, labelled, times, 2e-3) for values in numeric for times in (1, 2)
        ):
            return labelled

    last = np.arange(rows) == rows - 1
    filled = [values for values in numeric if not np.isnan(values[-1])]
    sums = sum(_adds_up(values, last, 1, 1e-6) for values in filled)
    return last & (rows > 4 and sums >= 2 and 2 * sums >= len(filled))


def _adds_up(values: np.ndarray, totals: np.ndarray, times: int, tolerance: float) -> bool:
    parts = values[~totals & (values != 0) & ~np.isnan(values)]
    expected = times * parts.sum()
    return len(parts) > 2 and abs(np.nansum(values[totals]) - expected) < tolerance * abs(expected)
