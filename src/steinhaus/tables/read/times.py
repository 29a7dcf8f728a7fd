"""A column of moments, in the spellings that logs and exports use."""

import zoneinfo
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.base.errors import InputError, quoted
from steinhaus.tables.read.numerals import MISSING
from steinhaus.tables.store.table import Column

DAY = 86_400
ORDERS = ("dmy", "mdy", "ymd")
_SECONDS_IN = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "minutes": 60, "hours": 3600}
_SECONDS_IN |= {"days": DAY, "excel": DAY}
_EXCEL_ORIGIN = -25_569 * DAY
_EARLIEST, _LATEST = -9.2e9, 9.2e9  # the years 1678 and 2261, beyond which a date is a placeholder

_MONTHS = "jan feb mar|mär|mrz apr may|mai jun jul aug sep oct|okt nov dec|dez"
_MONTH_NUMBERS = {name: at for at, own in enumerate(_MONTHS.split(), 1) for name in own.split("|")}
_WEEKDAY = r"(?:(?:mo|tu|we|th|fr|sa|su|di|mi|do|so)\pL*\.?,? +)?"
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))? ?"
    r"(?:(?P<half>[ap])\.?m\.?)?(?: ?uhr)?"
    r" ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<ahead>\d\d?):?(?P<more>\d\d)?)?"
)
_DATE_AND_CLOCK = rf"^{_WEEKDAY}(?P<date>.+?)(?:(?:t|:|,? +|_|,? at | - ){_CLOCK})?$"
_PART = r"\d{1,4}|\pL{3,9}"
_DATE = (
    rf"^(?P<first>{_PART})(?:st|nd|rd|th)?(?P<mark>[-/. ]) ?(?P<middle>{_PART})(?:st|nd|rd|th)?"
    r"(?:[-/.,]* *(?P<last>\d{4}|\d\d?))?\.?$"
)


@dataclass(frozen=True)
class TimeOptions:
    """Settings that overrule what the reader finds; docs/events.md describes each."""

    order: str | None = None
    unit: str | None = None
    origin: str | None = None
    timezone: str | None = None

    def __post_init__(self) -> None:
        if self.order not in (None, *ORDERS):
            raise InputError(f"--date-order takes {', '.join(ORDERS)}, not {quoted(self.order)}")
        if self.unit not in (None, *_SECONDS_IN):
            raise InputError(f"--time-unit takes {', '.join(_SECONDS_IN)}, not {quoted(self.unit)}")
        if self.timezone and self.timezone not in zoneinfo.available_timezones():
            raise InputError(
                f"--timezone takes a name such as Europe/Berlin, not {quoted(self.timezone)}"
            )


@dataclass(frozen=True)
class Times:
    """Seconds since 1970, NaN where missing."""

    clock: np.ndarray  # as the local clock showed them
    instants: np.ndarray  # in UTC where the offset is known, else the same
    notes: list[str]


def read_times(column: Column, row_numbers: np.ndarray, options: TimeOptions) -> Times:
    """What could be read in two ways is refused, with the option that settles it."""
    if column.kind == "empty":
        raise InputError(f"column {quoted(column.name)} is empty; give --time another")
    reader = _TimeParser(column, row_numbers, options)
    clock, offsets = reader.numbers() if column.kind == "number" else reader.texts()
    reader.refuse((clock < _EARLIEST) | (clock > _LATEST), "is no plausible time")
    is_absolute = ~np.isnan(offsets)
    instants = np.where(is_absolute, clock - offsets, clock)
    if options.timezone:
        moments = pd.to_datetime(np.floor(instants), unit="s", utc=True)
        shifts = moments.tz_convert(options.timezone).tz_localize(None) - moments.tz_localize(None)
        clock = np.where(is_absolute, instants + shifts.total_seconds().to_numpy(), clock)
    elif (offsets[~np.isnan(clock)] == 0).all():
        reader.notes.append("Times of day and weekdays are those of UTC (--timezone).")
    return Times(clock, instants, reader.notes)


def read_moment(text: str, option: str) -> float:
    """An option's value, in seconds since 1970.

    >>> read_moment("1970-01-02 00:01", "--origin")
    86460.0
    """
    try:
        return float(pd.to_datetime(str(text), format="ISO8601").tz_localize(None).timestamp())
    except ValueError:
        raise InputError(f"{option} takes a date like 2024-01-31, not {quoted(text)}") from None


class _TimeParser:
    """Its readings are the clock's seconds, and its lead on UTC or NaN if that is unknown."""

    def __init__(self, column: Column, row_numbers: np.ndarray, options: TimeOptions) -> None:
        self.column, self.row_numbers, self.options = column, row_numbers, options
        self.notes: list[str] = []

    def cell(self, rows: np.ndarray) -> str:
        row = int(rows.argmax())
        text, name = quoted(self.column.cells[row].as_py()), quoted(self.column.name)
        return f"{text} in row {self.row_numbers[row]} of column {name}"

    def refuse(self, rows: np.ndarray, fault: str) -> None:
        if rows.any():
            raise InputError(f"{self.cell(rows)} {fault}; mend it, or skip it with --missing")

    def numbers(self) -> tuple[np.ndarray, np.ndarray]:
        values, (unit, origin) = self.column.numbers(), (self.options.unit, self.options.origin)
        unknown, is_filled = np.full(len(values), np.nan), ~np.isnan(values)
        least, middle, most = np.quantile(values[is_filled], [0, 0.5, 1], method="lower")
        if not unit and not origin:
            for factor in (1e6, 1e2, 1):
                clock = _compact(values * factor)
                if np.mean(~np.isnan(clock[is_filled])) > 0.9:
                    self.refuse(is_filled & np.isnan(clock), "is no date")
                    return clock, unknown
            if least > 20_000 and most < 60_000:
                unit = "excel"
        if not unit and most < 1e6:
            raise InputError(
                f"{self.cell(is_filled)} could count seconds, hours or days; "
                "settle it with --time-unit s, hours or days"
            )
        unit = unit or ("s", "ms", "us", "ns")[np.searchsorted([1e11, 1e14, 1e17], middle)]
        clock = values * _SECONDS_IN[unit]
        if unit == "excel":
            self.notes.append(f"Read {self.column.name} as a spreadsheet's days (--time-unit).")
            return np.round(clock + _EXCEL_ORIGIN, 0), unknown
        if origin:
            return clock + read_moment(origin, "--origin"), unknown
        if middle * _SECONDS_IN[unit] < 3e8:
            self.notes.append(
                f"Read {self.column.name} as {'seconds' if unit == 's' else unit} (--time-unit) "
                "since Thursday 1970-01-01. For true weekdays and hours, give the start (--origin)."
            )
            return clock, unknown
        self.notes.append(f"Read {self.column.name} as Unix time in {unit} (--time-unit).")
        return clock, np.zeros(len(values))

    def texts(self) -> tuple[np.ndarray, np.ndarray]:
        cells = self.column.cells.cast(pa.string()).combine_chunks()
        try:  # the usual case, ten times as fast
            for part in (cells[:100], cells):
                micros = part.cast(pa.timestamp("us")).cast(pa.int64())
            return micros.to_numpy(zero_copy_only=False) / 1e6, np.full(len(cells), np.nan)
        except pa.ArrowInvalid:
            pass
        encoded = cells.fill_null("").dictionary_encode()
        rows = encoded.indices.to_numpy()
        texts = pc.utf8_lower(pc.utf8_trim(encoded.dictionary, " \t[]'\u00a0"))
        is_filled = ~np.asarray(pc.is_in(texts, pa.array(MISSING | {"nat"})))[rows]
        parts = _fields(_tidied(texts), _DATE_AND_CLOCK)
        seconds, offsets = _time_of_day(parts)
        self.refuse(is_filled & np.isnan(seconds)[rows], "is no date or time")
        dates = parts["date"].dictionary_encode()
        days = self._days(dates.dictionary, dates.indices.to_numpy()[rows], is_filled)
        return days * DAY + seconds[rows], offsets[rows]

    def _days(self, dates: pa.Array, rows: np.ndarray, is_filled: np.ndarray) -> np.ndarray:
        parts = _fields(dates, _DATE)
        readings = {order: _days_in_order(parts, order)[rows] for order in ORDERS}
        faults = {order: is_filled & np.isnan(days) for order, days in readings.items()}
        best = self.options.order or min(ORDERS, key=lambda order: faults[order].sum())
        is_anyhow = ~(faults["dmy"] & faults["mdy"] & faults["ymd"])
        self.refuse(faults[best] & ~is_anyhow, "is no date that steinhaus knows, like 2024-01-31")
        self.refuse(faults[best], f"is no date in the order {best} (--date-order)")
        marks = set(parts["mark"].filter(_numbers(parts["first"]) < 100).to_pylist())
        # Dotted dates start with the day, and a short year leads only before a dash.
        rivals = [] if self.options.order or marks == {"."} else ["mdy"] + ["ymd"] * ("-" in marks)
        for rival in rivals:
            differs = is_filled & (readings[rival] != readings[best])
            if not faults[rival].any() and differs.any():
                raise InputError(
                    f"the order of day and month is unclear, as of {self.cell(differs)}; "
                    f"settle it with --date-order {best} or --date-order {rival}"
                )
        return readings[best]


def _tidied(texts: pa.Array) -> pa.Array:
    """Rewrites 20240131t0930, and the `jan 31 09:30:00 2024` of C, as other dates are written."""
    for pattern, tidy in [
        (r"\pZ{2,}|[^\PZ ]", " "),
        (r"^(\d{4})(\d\d)(\d\d)[t _]?(\d\d):?(\d\d):?(\d\d)", r"\1-\2-\3 \4:\5:\6"),
        (r"^(\d{4})(\d\d)(\d\d)\b", r"\1-\2-\3"),
        (r" (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})$", r" \2 \1"),
    ]:
        if pc.any(pc.match_substring_regex(texts, pattern)).as_py():
            texts = pc.replace_substring_regex(texts, pattern, tidy)
    return texts


def _fields(texts: pa.Array, pattern: str) -> dict[str, pa.Array]:
    found = pc.extract_regex(texts, pattern)
    fields = zip(found.type, found.flatten(), strict=True)
    return {field.name: cells.fill_null("") for field, cells in fields}


def _numbers(cells: pa.Array) -> np.ndarray:
    """NaN for words and empty cells."""
    digits = pc.if_else(pc.utf8_is_digit(pc.utf8_slice_codeunits(cells, 0, 1)), cells, None)
    numbers = pc.replace_substring(digits, ",", ".").cast(pa.float64())
    return np.asarray(numbers.to_numpy(zero_copy_only=False))


def _time_of_day(parts: dict[str, pa.Array]) -> tuple[np.ndarray, np.ndarray]:
    hour, minute, second, ahead, more = (
        np.nan_to_num(_numbers(parts[name]))
        for name in ("hour", "minute", "second", "ahead", "more")
    )

    def has(name: str, text: str) -> np.ndarray:
        return np.asarray(pc.equal(parts[name], text))

    is_valid = (hour <= 24) & (minute < 60) & (second < 61)
    hour = np.where(has("half", ""), hour, hour % 12 + 12 * has("half", "p"))
    offsets = np.where(has("sign", "-"), -1, 1) * (3600 * ahead + 60 * more)
    return (
        np.where(is_valid, 3600 * hour + 60 * minute + second, np.nan),
        np.where(has("sign", "") & has("utc", ""), np.nan, offsets),
    )


def _days_in_order(parts: dict[str, pa.Array], order: str) -> np.ndarray:
    """The order decides only where no long year and no month's name does."""
    first, middle, last = (_numbers(parts[name]) for name in ("first", "middle", "last"))
    named_first, named_middle = (
        np.array([_MONTH_NUMBERS.get(word[:3], np.nan) for word in parts[name].to_pylist()])
        for name in ("first", "middle")
    )
    is_open = np.isnan(named_first) & np.isnan(named_middle)
    starts_with_year = (first > 999) | (is_open & (last < 100) & (order == "ymd"))
    starts_with_month = ~np.isnan(named_first) | (is_open & (order == "mdy"))
    first, middle = np.fmax(first, named_first), np.fmax(middle, named_middle)
    last = np.where(np.isnan(last) & (first > 999), 1, last)  # 2024-01
    year, month, day = np.select(
        [starts_with_year, starts_with_month],
        [np.array([first, middle, last]), np.array([last, first, middle])],
        np.array([last, middle, first]),
    )
    days = _days(year + np.select([year < 69, year < 100], [2000, 1900], 0), month, day)
    return np.where(is_open & ~starts_with_year & (order == "ymd"), np.nan, days)


def _days(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Since 1970; NaN where there is no such day."""
    months = np.nan_to_num(12 * (year - 1970) + month - 1).astype(np.int64).astype("M8[M]")
    start, end = (own.astype("M8[D]").astype(np.int64) for own in (months, months + 1))
    is_valid = (year > 0) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    return np.where(is_valid, start + day - 1, np.nan)


def _compact(values: np.ndarray) -> np.ndarray:
    """Seconds for numbers like 20240131093000, else NaN."""
    values = np.where((values > 1900e10) & (values < 2101e10), values, np.nan)
    month, day, hour, minute, second = (values // 100**power % 100 for power in range(4, -1, -1))
    seconds = _days(values // 1e10, month, day) * DAY + 3600 * hour + 60 * minute + second
    return np.where((hour < 24) & (minute < 60) & (second < 61), seconds, np.nan)
