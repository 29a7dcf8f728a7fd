"""Read a column by the points of its answers, as when they were learned."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from steinhaus.tables.prepare.answer_words import degree_of
from steinhaus.tables.prepare.bands import band_of
from steinhaus.tables.prepare.categories import categories_of
from steinhaus.tables.read.answers import is_no_answer
from steinhaus.tables.read.numerals import MISSING
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Column, folded


def is_unanswered(answer: str, column: Column, is_listed: bool = False) -> bool:
    """Return whether a cell is missing. Among ordered answers, "none" is the lowest."""
    if folded(answer) in map(folded, column.options.missing) or is_no_answer(answer):
        return True
    return not is_listed and answer.lower() in MISSING - {"none"}


def points_of(column: Column, points: Mapping[str, float]) -> Source:
    """Return each row's point, or NaN. A column of plain numbers may hold the points themselves."""
    if column.answers == points and column.values is not None:
        return column.values
    if _holds_points(column, points):
        return column.numbers()
    codes, labels = categories_of(column)
    return spans.derived(
        np.array([*map(point_reader(points, column.options.missing), labels), np.nan]).take, codes
    )


def strays(column: Column, points: Mapping[str, float]) -> list[str]:
    """Return the answers that count as missing only because they are not on the scale."""
    if _holds_points(column, points):
        return []
    read = point_reader(points, column.options.missing)
    labels = categories_of(column)[1]
    return [a for a in labels if np.isnan(read(a)) and not is_unanswered(a, column)]


def _holds_points(column: Column, points: Mapping[str, float]) -> bool:
    if column.values is None or column.problem or column.is_worded:
        return False
    low, high = min(points.values()) - 1e-9, max(points.values()) + 1e-9
    if spans.anywhere(lambda part: (part < low) | (part > high), column.values):
        return False
    numerals = [band.low for a in points if (band := band_of(a)) and band.low == band.high]
    return spans.anywhere(lambda part: ~np.isin(part, numerals) & ~np.isnan(part), column.values)


def point_reader(points: Mapping[str, float], missing: Sequence[str]) -> Callable[[str], float]:
    """Return a function that gives an answer's point, or NaN."""
    known = dict.fromkeys(map(folded, missing), np.nan)
    known = {folded(answer): point for answer, point in points.items()} | known
    degrees = [degree for answer in points if (degree := degree_of(answer))]
    strengths = [degree.strength for degree in degrees]
    is_worded = len(degrees) == len(points) and strengths == sorted(strengths)
    scales = {"", *(degree.scale for degree in degrees)}
    bands = {band: point for answer, point in points.items() if (band := band_of(answer))}

    def read(answer: str) -> float:
        """Place a new answer between its neighbours on the scale, or in the band that holds it."""
        if folded(answer) in known:
            return known[folded(answer)]
        if is_worded and (degree := degree_of(answer)) and degree.scale in scales:
            return float(np.interp(degree.strength, strengths, list(points.values())))
        if new := band_of(answer):
            for band, point in bands.items():
                if band.unit == new.unit and band.low <= new.low and new.high <= band.high:
                    return point
        return np.nan

    return read
