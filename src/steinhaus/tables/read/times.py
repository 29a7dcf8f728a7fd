"""A column of timestamps, given as text or as numbers, in its time zone."""

import zoneinfo
from dataclasses import dataclass

import numpy as np
import pandas as pd

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.tables.read.dates import DAY, ORDERS, DateParser, days_since_1970
from steinhaus.tables.store.table import Column

_SECONDS_IN = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "minutes": 60, "hours": 3600}
_SECONDS_IN |= {"days": DAY, "excel": DAY}
_EXCEL_ORIGIN = -25_569 * DAY
_EARLIEST, _LATEST = -9.2e9, 9.2e9  # the years 1678 and 2261, beyond which a date is a placeholder


@dataclass(frozen=True)
class TimeOptions:
    """Settings that override what the reader finds; docs/events.md describes each."""

    order: str | None = None
    unit: str | None = None
    origin: str | None = None
    timezone: str | None = None

    def __post_init__(self) -> None:
        for keyword, value, choices in [
            ("date_order", self.order, ORDERS),
            ("time_unit", self.unit, tuple(_SECONDS_IN)),
        ]:
            if value not in (None, *choices):
                listed = ", ".join(choices)
                raise InputError(f"{option(keyword)} takes {listed}, not {quoted(value)}")
        if (zone := self.timezone) and zone not in zoneinfo.available_timezones():
            raise InputError(
                f"{option('timezone')} takes a name such as Europe/Berlin, not {quoted(zone)}"
            )


@dataclass(frozen=True)
class Times:
    """Seconds since 1970, NaN where missing."""

    clock: np.ndarray  # as the local clock showed them
    instants: np.ndarray  # in UTC where the offset is known, else the same
    notes: list[str]


def read_times(column: Column, row_numbers: np.ndarray, options: TimeOptions) -> Times:
    """Read a column as times. Ambiguous ones are refused, with the option that settles them."""
    if column.kind == "empty":
        raise InputError(f"column {quoted(column.name)} is empty; give {option('time')} another")
    reader = _TimeParser(column, row_numbers, options)
    clock, offsets = reader.numbers() if column.kind == "number" else reader.texts()
    reader.refuse((clock < _EARLIEST) | (clock > _LATEST), "is not a plausible time")
    is_absolute = ~np.isnan(offsets)
    instants = np.where(is_absolute, clock - offsets, clock)
    if options.timezone:
        moments = pd.to_datetime(np.floor(instants), unit="s", utc=True)
        shifts = moments.tz_convert(options.timezone).tz_localize(None) - moments.tz_localize(None)
        clock = np.where(is_absolute, instants + shifts.total_seconds().to_numpy(), clock)
    elif (offsets[~np.isnan(clock)] == 0).all():
        reader.notes.append(f"Times of day and weekdays are those of UTC ({option('timezone')}).")
    return Times(clock, instants, reader.notes)


def read_moment(text: str, setting: str) -> float:
    """Return the value of a setting in seconds since 1970.

    >>> read_moment("1970-01-02 00:01", "origin")
    86460.0
    """
    try:
        return float(pd.to_datetime(str(text), format="ISO8601").tz_localize(None).timestamp())
    except ValueError:
        raise InputError(f"{setting} takes a date like 2024-01-31, not {quoted(text)}") from None


class _TimeParser:
    """Reads the clock's seconds since 1970, and its offset from UTC or NaN if that is unknown."""

    def __init__(self, column: Column, row_numbers: np.ndarray, options: TimeOptions) -> None:
        self.column = column
        self.row_numbers = row_numbers
        self.options = options
        self.notes: list[str] = []

    def cell(self, row: int | np.integer) -> str:
        text = quoted(self.column.cells[int(row)].as_py())
        return f"{text} in row {self.row_numbers[row]} of column {quoted(self.column.name)}"

    def refuse(self, rows: np.ndarray, fault: str) -> None:
        if rows.any():
            raise InputError(
                f"{self.cell(rows.argmax())} {fault}; fix it, or skip it with {option('missing')}"
            )

    def texts(self) -> tuple[np.ndarray, np.ndarray]:
        parser = DateParser(self.options.order, zones=_zone_names(self.options.timezone))
        clock, offsets = parser.parse(self.column.cells)
        if problem := parser.problem():
            row, fault, orders = problem
            choices = " or ".join(option("date_order", order) for order in orders)
            fix = f"fix it, check {option('date_order')}, or skip it with {option('missing')}"
            fix = f"settle it with {choices}" if choices else fix
            raise InputError(f"{self.cell(row)} {fault}; {fix}")
        return clock, offsets

    def numbers(self) -> tuple[np.ndarray, np.ndarray]:
        values = self.column.numbers()
        unit, origin = self.options.unit, self.options.origin
        unknown = np.full(len(values), np.nan)
        is_filled = ~np.isnan(values)
        least, middle, most = np.quantile(values[is_filled], [0, 0.5, 1], method="lower")
        if not unit and not origin:
            for factor in (1e6, 1e2, 1):
                clock = _compact(values * factor)
                if np.mean(~np.isnan(clock[is_filled])) > 0.9:
                    self.refuse(is_filled & np.isnan(clock), "is not a date")
                    return clock, unknown
            if least > 20_000 and most < 60_000:
                unit = "excel"
        if not unit and most < 1e6:
            raise InputError(
                f"{self.cell(is_filled.argmax())} could count seconds, hours or days; "
                f"settle it with {option('time_unit')}: s, hours or days"
            )
        unit = unit or ("s", "ms", "us", "ns")[np.searchsorted([1e11, 1e14, 1e17], middle)]
        clock = values * _SECONDS_IN[unit]
        name = self.column.name
        setting = option("time_unit")
        if unit == "excel":
            self.notes.append(f"Read {name} as a spreadsheet's days ({setting}).")
            return np.round(clock + _EXCEL_ORIGIN, 0), unknown
        if origin:
            return clock + read_moment(origin, option("origin")), unknown
        if middle * _SECONDS_IN[unit] < 3e8:
            self.notes.append(
                f"Read {name} as {'seconds' if unit == 's' else unit} ({setting}) since Thursday "
                f"1970-01-01. For true weekdays and hours, give the start ({option('origin')})."
            )
            return clock, unknown
        self.notes.append(f"Read {name} as Unix time in {unit} ({setting}).")
        return clock, np.zeros(len(values))


def _zone_names(zone: str | None) -> dict[str, float]:
    """Return the hours ahead of UTC by the zone's own names for winter and summer time."""
    days = [pd.Timestamp(f"2020-{month}-01", tz=zone) for month in ("01", "07") if zone]
    return {day.strftime("%Z").lower(): day.utcoffset() / pd.Timedelta(hours=1) for day in days}


def _compact(values: np.ndarray) -> np.ndarray:
    """Return the seconds since 1970 for numbers like 20240131093000, and NaN for others."""
    values = np.where((values > 1900e10) & (values < 2101e10), values, np.nan)
    month, day, hour, minute, second = (values // 100**power % 100 for power in range(4, -1, -1))
    seconds = days_since_1970(values // 1e10, month, day) * DAY + 3600 * hour + 60 * minute + second
    return np.where((hour < 24) & (minute < 60) & (second < 61), seconds, np.nan)
