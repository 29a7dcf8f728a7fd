"""A column of dates as numbers of days."""

import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from steinhaus.io.errors import InputError, quoted
from steinhaus.io.numerals import MISSING
from steinhaus.io.table import Column


def read_days(column: Column, known_pattern: str = "") -> tuple[np.ndarray, str]:
    """Days since 1970 (NaN where missing), and the `strptime` pattern that reads every cell.

    Where 01/02/2024 could be either day, `known_pattern` settles it, or else it is refused.
    """
    encoded = pc.utf8_trim_whitespace(column.cells.cast(pa.string())).combine_chunks()
    encoded = encoded.dictionary_encode()
    texts = encoded.dictionary.to_pandas()
    texts = texts.mask(texts.str.lower().isin(MISSING))
    filled = texts.dropna()
    readings: dict[str, np.ndarray] = {}
    for pattern in _patterns(filled.iloc[0], known_pattern) if len(filled) else ["ISO8601"]:
        try:
            times = pd.to_datetime(texts, format=pattern, utc=True)
        except ValueError:
            continue
        readings[pattern] = ((times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy()
    pattern = next(iter(readings), "")
    is_clear = pattern == known_pattern or all(
        np.array_equal(days, readings[pattern], equal_nan=True) for days in readings.values()
    )
    if not readings or not is_clear:
        raise InputError(
            f"the dates in column {quoted(column.name)} cannot all be read in one way; "
            "write them as 2024-01-31, or leave the column out with --ignore"
        )
    return np.r_[readings[pattern], np.nan][encoded.indices.fill_null(-1).to_numpy()], pattern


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
