"""A column of dates as numbers of days."""

import contextlib
import functools
import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from steinhaus.base.errors import InputError, quoted
from steinhaus.tables.read.numerals import MISSING
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Column


def read_days(column: Column, known_pattern: str = "") -> tuple[Source, str]:
    """Days since 1970 (NaN where missing), and the `strptime` pattern that reads every cell.

    Where 01/02/2024 could be either day, `known_pattern` settles it, or else it is refused.
    """
    if known_pattern in column.memo:
        return column.memo[known_pattern], known_pattern
    cells = column.cells
    row = spans.first(lambda own: pc.is_valid(_texts(own)), cells)
    cell = "" if row is None else _texts(cells[row : row + 1])[0].as_py()
    readings: dict[str, Source] = {}
    for pattern in _patterns(cell, known_pattern) if cell else ["ISO8601"]:
        with contextlib.suppress(_OtherPatternError):
            readings[pattern] = spans.recorded(functools.partial(_days, pattern=pattern), cells)
        if known_pattern in readings:
            break
    pattern = next(iter(readings), "")
    if not readings or any(
        spans.anywhere(lambda one, other: np.abs(one - other) > 0, days, readings[pattern])
        for days in list(readings.values())[1:]
    ):
        raise InputError(
            f"the dates in column {quoted(column.name)} cannot all be read in one way; "
            "write them as 2024-01-31, or leave the column out with --ignore"
        )
    if spans.room_of(cells):
        column.memo[pattern] = readings[pattern]
    return readings[pattern], pattern


class _OtherPatternError(Exception):
    pass


def _texts(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Null where missing."""
    texts = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    return pc.if_else(pc.is_in(pc.utf8_lower(texts), pa.array(MISSING)), None, texts)


def _days(cells: pa.ChunkedArray, pattern: str) -> np.ndarray:
    encoded = _texts(cells).combine_chunks().dictionary_encode()
    try:
        times = pd.to_datetime(encoded.dictionary.to_pandas(), format=pattern, utc=True)
    except ValueError as error:
        raise _OtherPatternError from error
    days = ((times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy()
    return np.r_[days, np.nan][encoded.indices.fill_null(-1).to_numpy()]


def _patterns(cell: str, known: str) -> list[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns when a cell allows only the other order
        if re.match(r"\d{4}\D", cell):
            guesses = ["ISO8601", guess_datetime_format(cell)]
        else:
            orders = [True] if re.match(r"\d+\.", cell) else [True, False]
            guesses = [guess_datetime_format(cell, dayfirst=order) for order in orders]
            if short := re.fullmatch(r"\d\d?([-/.])\d\d?\1\d\d( \d\d?:\d\d)?", cell):
                time = " %H:%M" if short[2] else ""
                fields = (("%d", "%m", "%y") if order else ("%m", "%d", "%y") for order in orders)
                guesses = [short[1].join(parts) + time for parts in fields]
    return [pattern for pattern in dict.fromkeys([known, *guesses]) if pattern]


def day_text(days: float) -> str:
    """
    >>> day_text(365.5), day_text(float("nan"))
    ('1971-01-01', '')
    """
    return "" if np.isnan(days) else str(np.datetime64(int(np.floor(days)), "D"))
