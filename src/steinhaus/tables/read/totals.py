"""Rows that add up other rows, which would each form a cluster of their parts."""

import math
from functools import partial
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Column, may_spell

_LABEL = r"(?i)\b(sub|zwischen)?(totals?|summe|insgesamt|gesamt)\b|^\s*\*+(\s|$)"
# Tried second, as an ordinary row with a footnote's star would spoil the sums.
_LOOSE_LABEL = (
    rf"{_LABEL}|^\s*\*|\*\s*$|ergebnis\b|\b(sum|totaal|totale|totalt|totaux)\b|合計|[合总小]计"
)
# One of these is in each label.
_STEMS = [stem.encode() for stem in ("*", "tota", "sum", "gesamt", "ergebnis", "計", "计")]
_PLAIN_TOTAL = r"(?i)^[\s*]*(grand )?totals?[\s*:]*$"
_ROUNDING = 2e-3  # of a sum whose parts were rounded


def find_totals(columns: list[Column]) -> Source | None:
    """Mark totals and subtotals. A label alone is not enough: the sums must agree."""
    numeric: list[Source] = [column.values for column in columns if column.values is not None]
    texts = [
        column.cells
        for column in columns
        if (column.kind == "text" or column.problem) and pa.types.is_string(column.cells.type)
    ]
    marked = [cells for cells in texts if _has_label(cells)]
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        if ends := _summaries_at_ends(numeric, marked):
            is_end = partial(np.isin, test_elements=ends)
            at_ends = spans.derived(is_end, spans.positions(columns[0].cells))
            if len(ends) > 1:  # which leaves no room for subtotals
                return at_ends
        for pattern in _LABEL, _LOOSE_LABEL:
            if (labelled := _labelled_totals(numeric, marked, pattern)) is not None:
                return labelled
    return at_ends if ends else None


def _has_label(column: Source) -> bool:
    return any(
        may_spell(cells, _STEMS) and _match(_LOOSE_LABEL, cells).any()
        for (cells,) in spans.parts(column)
    )


def _labelled_totals(numeric: list[Source], texts: list[Source], pattern: str) -> Source | None:
    are_labels = partial(_match, pattern)
    labels = [
        spans.recorded(are_labels, each) for each in texts if spans.anywhere(are_labels, each)
    ]
    in_any = [spans.derived(lambda *marks: np.any(marks, 0), *labels)] if len(labels) > 1 else []
    for labelled in (*in_any, *labels):
        # Subtotals with a grand total hold everything twice, or three times on two levels.
        if spans.count(np.asarray, labelled) < len(labelled) / 3 and any(
            _adds_up(values, labelled) for values in numeric
        ):
            return labelled
    return None


def _summaries_at_ends(numeric: list[Source], texts: list[Source]) -> list[int]:
    """Return the first and last rows that are the total of the others, or their mean beside it."""
    if not numeric or (last := len(numeric[0]) - 1) < 4:
        return []
    counts, sums, filled = np.array([spans.total(_tally, values) for values in numeric]).T
    rows = {end: np.array([values[end] for values in numeric], float) for end in (0, 1, last)}
    is_named = any(_match(_PLAIN_TOTAL, cells[:1])[0] for cells in texts)
    candidates = []
    for ends in [last], [0], [0, last], [0, 1]:
        stated = np.array([rows[end] for end in ends])
        parts = sums - np.where(np.isnan(stated), 0, stated).sum(axis=0)
        if is_named or (abs(stated - parts) < _ROUNDING * abs(stated)).any():
            candidates.append((ends, stated, parts))
    # Exact sums go first: in a long table, one row more or less is within the rounding.
    for is_rough, (ends, stated, parts) in product((False, True), candidates):
        n_parts = counts - np.count_nonzero(np.nan_to_num(stated), axis=0)
        agrees = abs(stated - parts) < (_ROUNDING if is_rough else 1e-6) * abs(stated)
        if is_rough and is_named and ends == [0]:  # it may count rows that are not shown
            agrees |= (parts > 0) & (stated > parts)
        # A sum of few numbers may agree by chance. Beside sums, a total may have averages.
        n_few, n_many = ((agrees & (n_parts > least)).sum(axis=1) for least in (2, 9))
        n_filled = np.isfinite(stated).sum(axis=1)
        if is_rough:
            are_totals = n_many >= np.maximum(2, n_filled / 2)
        else:
            are_totals = n_few >= np.maximum(2, n_filled / 2)
            are_totals |= n_many >= np.maximum(1, n_filled / 5)
        means = parts / (filled - np.isfinite(stated).sum(axis=0))
        are_means = 2 * (abs(stated - means) < 0.02 * abs(means)).sum(axis=1) > n_filled
        if are_totals.any() and (are_totals | are_means).all():
            return ends
    return []


def _tally(values: np.ndarray) -> np.ndarray:
    if math.isnan(total := values.sum()):
        values = values[~np.isnan(values)]
        total = values.sum()
    return np.array([np.count_nonzero(values != 0), total, len(values)])


def _match(pattern: str, cells: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def _adds_up(values: Source, totals: Source) -> bool:
    def tally(values: np.ndarray, totals: np.ndarray) -> np.ndarray:
        parts = values[~totals & (values != 0) & ~np.isnan(values)]
        return np.array([len(parts), parts.sum(), np.nansum(values[totals])])

    count, parts, stated = spans.total(tally, values, totals)
    expected = parts * np.arange(1, 4)
    return bool(count > 2 and (abs(stated - expected) < _ROUNDING * abs(expected)).any())
