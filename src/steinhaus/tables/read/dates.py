"""Dates and times in text, in the spellings that logs and exports use."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.tables.read.missing import blanked_cells
from steinhaus.tables.read.numerals import MISSING
from steinhaus.tables.read.regions import REGION, unknown_regions, with_regional_offsets
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Column

DAY = 86_400
ORDERS = ("dmy", "mdy", "ymd")

# A month is known by its first three letters, in English or German.
_MONTHS = "jan feb mar|mär|mrz apr may|mai jun jul aug sep oct|okt nov dec|dez"
MONTH_NUMBERS = {
    name: number for number, names in enumerate(_MONTHS.split(), 1) for name in names.split("|")
}
_MONTH = f"(?:{'|'.join(MONTH_NUMBERS)})"
_WEEKDAY = r"(?:(?:mo|tu|we|th|fr|sa|su|di|mi|do|so)\pL*\.?,? +)?"
# Hours ahead of UTC. IST is India's, Ireland's or Israel's, so its offset stays unknown.
ZONES = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "ist": np.nan}
ZONES |= {"cet": 1, "mez": 1, "cest": 2, "mesz": 2, "eet": 2, "eest": 3, "sast": 2, "msk": 3}
ZONES |= {"hst": -10, "akst": -9, "akdt": -8, "pst": -8, "pdt": -7, "mst": -7, "mdt": -6}
ZONES |= {"cst": -6, "cdt": -5, "est": -5, "edt": -4, "ast": -4, "adt": -3, "brt": -3}
ZONES |= {"sgt": 8, "hkt": 8, "awst": 8, "jst": 9, "kst": 9, "acst": 9.5, "acdt": 10.5}
ZONES |= {"aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13}
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d?)(?::(?P<second>\d\d?(?:[.,]\d*)?))? ?"
    r"(?:(?P<half>[ap])\.?m\.?)?(?: ?uhr)?"
    rf" ?(?P<zone>{'|'.join([*ZONES, REGION])})?"
    r" ?(?:(?P<sign>[-+])(?P<ahead>\d\d?):?(?P<more>\d\d)?)?"
)
_DATE_AND_CLOCK = rf"^{_WEEKDAY}(?P<date>.+?)(?:(?:t|:|,? +|,|_|,? at | - ){_CLOCK})?$"
_PART = r"\d{1,4}|\pL{3,9}"
_DATE = (
    rf"^(?P<first>{_PART})(?:st|nd|rd|th)?(?P<mark>[-/. ])[- ]?(?P<middle>{_PART})(?:st|nd|rd|th)?"
    r"(?:[-/.,]* *(?P<last>\d{4}|\d\d?))?\.?$"
)
# Cells of digits alone are matched many times faster by these two.
_PLAIN_DATE = r"^(?P<first>\d{1,4})(?P<mark>[-/.])(?P<middle>\d\d?)[-/.](?P<last>\d{4}|\d\d?)$"
_PLAIN_DATE_AND_CLOCK = (
    r"^(?P<date>\d+[-/.]\d+[-/.]\d+)(?: (?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?)?$"
)
_FULL_DATE = rf"^{_WEEKDAY}(?:\d{{4}}[-/. ]\w+[-/. ]\d\d?|\w+[-/. ]+\w+[-/., ]+\d{{4}})"
# Rarer spellings are first rewritten as the usual ones.
_REWRITES = [
    (r"\pZ{2,}|[^\PZ ]", " "),
    # After its offset, JavaScript, Java and Go each name the zone.
    (r"([-+]\d\d:?\d\d|\dz)(?: \(.*\)|\[[\w/+-]+| [a-z]{2,4}[tc])$", r"\1"),
    (r"^(\d{4})(\d\d)(\d\d)(\b|[t_])", r"\1-\2-\3\4"),
    (r"^(\d{4})(\d\d)(\d\d)(\d\d:?\d\d(?:\d\d)?\b|\d{6})", r"\1-\2-\3 \4"),
    (r"^(\d\d?)(\pL{3})(\d{4})", r"\1 \2 \3"),
    (rf"({_FULL_DATE})[t _](\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4"),
    (rf"({_FULL_DATE})[t _](\d\d)(\d\d)($|[-+z])", r"\1 \2:\3\4"),
    (rf"({_FULL_DATE})[t ](\d\d)($|[-+z])", r"\1 \2:00\3"),
    (r" (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})$", r" \2 \1"),  # jan 31 09:30:00 2024, from C
    (r"^(\d{4})$", r"\1-01"),
    # A month and its year. "jan 24" is rather a day without a year, and "junior 2024" is no date.
    (
        rf"^({_MONTH})(?:r?uary?|ch|z|il|[eiy]|ust|t|t?ember|ober)?\.?(?:[- ](\d{{4}})|-(\d\d))$",
        r"\1 1 \2\3",
    ),
]
# Nobody would take these spellings for a number, a code or a version.
_EVIDENT_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d|\d{4})|\d{4}-\d\d"
    rf"|(?:\d\d?\.?[- ]{_MONTH}[a-z]*\.?[- ]|{_MONTH}[a-z]*\.?[- ](?:\d\d?,? )?)\d{{2,4}})"
    r"(?:[T ,]+\d\d?:\d\d.*)?",
    re.IGNORECASE,
)


def are_dates(sample: list[str]) -> bool:
    """Return whether most cells are evidently dates, and the parser reads them.

    >>> are_dates(["14-Okt-2024"]), are_dates(["20241014"]), are_dates(["2024-25"])
    (True, False, False)
    """
    evident = [cell for cell in sample if _EVIDENT_DATE.fullmatch(cell)]
    if 2 * len(evident) <= len(sample):
        return False
    readings = [DateParser(order).parse(pa.chunked_array([evident]))[0] for order in ORDERS]
    return 2 * int(np.isfinite(readings).any(axis=0).sum()) > len(sample)


def read_days(column: Column, known_pattern: str = "") -> tuple[Source, str]:
    """Return the days since 1970 in UTC (NaN where missing), and a pattern like `%d/%m/%Y`.

    Where 01/02/2024 could be either day, `known_pattern` settles it, or else it is refused.
    """
    if known_pattern in column.memo:
        return column.memo[known_pattern], known_pattern
    # Without an option to settle it, a short year leads only where no other order fits.
    parser = DateParser(known_pattern=known_pattern, rivals=("mdy",), as_utc=True)
    cells = blanked_cells(column)
    days = spans.recorded(parser.days, cells)
    if problem := parser.problem():
        raise InputError(
            f"{quoted(column.cells[problem[0]].as_py())} in column {quoted(column.name)} "
            f"{problem[1]}; write the dates as 2024-01-31, or leave the column out with "
            f"{option('ignore')}"
        )
    if parser.orders_used - {parser.order}:  # a late cell has settled the order
        days = spans.recorded(DateParser(parser.order, as_utc=True).days, cells)
    if spans.budget_of(column.cells):
        column.memo[parser.pattern] = days
    return days, parser.pattern


def day_text(days: float) -> str:
    """Return the date that is so many days after 1970 began.

    >>> day_text(365.5), day_text(float("nan"))
    ('1971-01-01', '')
    """
    return "" if np.isnan(days) else str(np.datetime64(int(np.floor(days)), "D"))


class DateParser:
    """Reads a column, at once or span by span, and finds the order of day, month and year.

    An `order` is binding. That of a `known_pattern` is taken if it fits. Otherwise the best order
    must not disagree with one of the `rivals` that fits too. With `as_utc`, the caller does not
    need a time's offset from UTC, so it may be applied instead of returned. `zones` gives the
    hours ahead of UTC for names such as CST that mean another zone than usual.
    """

    def __init__(
        self,
        order: str | None = None,
        known_pattern: str = "",
        rivals: tuple[str, ...] = ("mdy", "ymd"),
        as_utc: bool = False,
        zones: Mapping[str, float] | None = None,
    ) -> None:
        self._zones = {**ZONES, **(zones or {})}
        self.orders_used: set[str] = set()
        self._given_order = order
        self._known = re.match(r"%([dm])([-/. ])%[dm]\2%[yY]", known_pattern)
        self._rivals = rivals
        self._as_utc = as_utc
        self._n_rows = 0
        self._marks: set[str] = set()  # the separators in dates whose order is open
        self._n_misfits = dict.fromkeys(ORDERS, 0)
        # The first row that is no date, is none in some order, or differs between two orders.
        self._first_rows: dict[str | tuple[str, str], int] = {}

    @property
    def order(self) -> str:
        """The order that fits the cells so far."""
        return self._settled_order() or min(ORDERS, key=self._n_misfits.__getitem__)

    @property
    def pattern(self) -> str:
        """The order and separator in the notation of `strptime`, for a model to store."""
        if not self._marks:
            return "ISO8601"
        return min(self._marks).join(f"%{field}" for field in self.order).replace("y", "Y")

    def problem(self) -> tuple[int, str, list[str]] | None:
        """Return a row that cannot be read, the reason, and the orders that it could have."""
        rows, order = self._first_rows, self.order
        if "none" in rows:
            return rows["none"], "is not a date or time in a known format", []
        if order in rows:
            return rows[order], f"is not a date in the order {order}", []
        # Dotted dates start with the day, and a short year leads only before a dash.
        for rival in () if self._settled_order() or self._marks == {"."} else self._rivals:
            fits = rival not in rows and (rival != "ymd" or "-" in self._marks)
            if fits and (order, rival) in rows:
                return rows[order, rival], "can be read as two different dates", [order, rival]
        return None

    def days(self, cells: pa.ChunkedArray) -> np.ndarray:
        """Return the days since 1970 in UTC, to the microsecond."""
        clock, offsets = self.parse(cells)
        return np.asarray(np.rint((clock - np.nan_to_num(offsets)) * 1e6) / (DAY * 1e6))

    def parse(self, cells: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
        """Return the clock's seconds since 1970 and its offset from UTC, each NaN if unknown."""
        start = self._n_rows
        self._n_rows += len(cells)
        unknown = np.full(len(cells), np.nan)
        if not pa.types.is_timestamp(cells.type) or (cells.type.tz and not self._as_utc):
            cells = cells.cast(pa.string())
        if (clock := self._parse_iso(cells)) is not None:
            return clock, unknown
        encoded = cells.combine_chunks().fill_null("").dictionary_encode()
        rows = encoded.indices.to_numpy()
        texts = pc.utf8_trim(encoded.dictionary, " \t\r\n[]'\u00a0")
        lowered = pc.utf8_lower(texts)
        is_missing = pc.is_in(lowered, pa.array(MISSING | {"nat"}))
        if (clock := self._parse_iso(pc.if_else(is_missing, None, texts))) is not None:
            return clock[rows], unknown

        lowered = pc.if_else(is_missing, "", lowered)
        parts = _plain_fields(lowered, _PLAIN_DATE_AND_CLOCK)
        parts = parts or _fields(_rewritten(lowered), _DATE_AND_CLOCK)
        seconds, offsets = _time_of_day(parts, self._zones)
        dates = parts["date"].dictionary_encode()
        fields = _plain_fields(dates.dictionary, _PLAIN_DATE) or _fields(dates.dictionary, _DATE)
        readings = _days_by_order(fields)[:, dates.indices.to_numpy()] * DAY + seconds
        is_open = (_numbers(fields["first"]) < 100) & (_numbers(fields["middle"]) < 100)
        self._marks.update(pc.unique(fields["mark"].filter(is_open)).to_pylist())
        zones = parts.get("zone", pa.array([], pa.string()))
        readings[:, unknown_regions(zones)] = np.nan
        self._note_misfits(readings, ~np.asarray(is_missing), rows, start)
        self.orders_used.add(self.order)
        clock = readings[ORDERS.index(self.order)]
        return clock[rows], with_regional_offsets(offsets, clock, zones)[rows]

    def _parse_iso(self, cells: pa.Array | pa.ChunkedArray) -> np.ndarray | None:
        """Let Arrow read the usual case, ten times as fast. Return None if it cannot."""
        for zone in (None, "UTC") if self._as_utc else (None,):
            try:
                for part in (cells[:100], cells):  # a failing cast is slow
                    micros = part.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64())
            except pa.ArrowInvalid:
                continue
            return np.asarray(micros.to_numpy(zero_copy_only=False) / 1e6)
        return None

    def _settled_order(self) -> str | None:
        if self._given_order or not self._known or self._marks != {self._known[2]}:
            return self._given_order
        order = "dmy" if self._known[1] == "d" else "mdy"
        return None if self._n_misfits[order] else order

    def _note_misfits(
        self, readings: np.ndarray, is_filled: np.ndarray, rows: np.ndarray, start: int
    ) -> None:
        def note(key: str | tuple[str, str], texts: np.ndarray) -> int:
            if not (texts := texts & is_filled).any():
                return 0
            self._first_rows.setdefault(key, start + int(texts[rows].argmax()))
            return int(texts[rows].sum())

        note("none", np.isnan(readings).all(axis=0))
        for at, order in enumerate(ORDERS):
            self._n_misfits[order] += note(order, np.isnan(readings[at]))
            for later in range(at + 1, len(ORDERS)):
                note((order, ORDERS[later]), readings[at] != readings[later])


def _rewritten(texts: pa.Array) -> pa.Array:
    any_pattern = "|".join(pattern for pattern, _ in _REWRITES)
    if not pc.any(pc.match_substring_regex(texts, any_pattern)).as_py():
        return texts
    for pattern, replacement in _REWRITES:
        if pc.any(pc.match_substring_regex(texts, pattern)).as_py():
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _plain_fields(texts: pa.Array, pattern: str) -> dict[str, pa.Array] | None:
    """Return the fields if all filled texts match."""
    if pc.all(pc.match_substring_regex(texts, f"^$|{pattern}")).as_py():
        return _fields(texts, pattern)
    return None


def _fields(texts: pa.Array, pattern: str) -> dict[str, pa.Array]:
    found = pc.extract_regex(texts, pattern)
    fields = zip(found.type, found.flatten(), strict=True)
    return {field.name: cells.fill_null("") for field, cells in fields}


def _numbers(cells: pa.Array) -> np.ndarray:
    """Return the cells as numbers, with NaN for words and empty cells."""
    if pc.all(pc.ascii_is_decimal(cells)).as_py():
        return np.asarray(cells.cast(pa.float64()))
    digits = pc.if_else(pc.utf8_is_digit(pc.utf8_slice_codeunits(cells, 0, 1)), cells, None)
    numbers = pc.replace_substring(digits, ",", ".").cast(pa.float64())
    return np.asarray(numbers.to_numpy(zero_copy_only=False))


def _months(cells: pa.Array) -> np.ndarray:
    words = cells.dictionary_encode()
    numbers = [MONTH_NUMBERS.get(word[:3], np.nan) for word in words.dictionary.to_pylist()]
    return np.array(numbers)[words.indices.to_numpy()]


def _time_of_day(
    parts: dict[str, pa.Array], zones: Mapping[str, float]
) -> tuple[np.ndarray, np.ndarray]:
    hour, minute, second, ahead, more = (
        np.nan_to_num(_numbers(parts[name])) if name in parts else np.zeros(1)
        for name in ("hour", "minute", "second", "ahead", "more")
    )

    def has(name: str, text: str) -> np.ndarray:
        return np.asarray(pc.equal(parts[name], text) if name in parts else not text)

    is_valid = (hour <= 24) & (minute < 60) & (second < 61)
    hour = np.where(has("half", ""), hour, hour % 12 + 12 * has("half", "p"))
    offsets = np.where(has("sign", "-"), -1, 1) * (3600 * ahead + 60 * more)
    named = np.full(hour.shape, np.nan)
    if "zone" in parts:
        names = parts["zone"].dictionary_encode()
        hours = [zones.get(name, np.nan) for name in names.dictionary.to_pylist()]
        named = 3600 * np.array(hours)[names.indices.to_numpy()]
    return (
        np.where(is_valid, 3600 * hour + 60 * minute + second, np.nan),
        np.where(has("sign", ""), named, offsets),
    )


def _days_by_order(parts: dict[str, pa.Array]) -> np.ndarray:
    """Return a row of days for each order, which matters only without a long year or a name."""
    first, middle, last = (_numbers(parts[name]) for name in ("first", "middle", "last"))
    named_first, named_middle = (_months(parts[name]) for name in ("first", "middle"))
    long_first, long_last = (
        np.asarray(pc.match_substring_regex(parts[name], r"\d{4}")) for name in ("first", "last")
    )
    order = np.array(ORDERS)[:, None]
    is_open = np.isnan(named_first) & np.isnan(named_middle)
    starts_with_year = long_first | (is_open & ~long_last & (order == "ymd"))
    starts_with_month = ~np.isnan(named_first) | (is_open & (order == "mdy"))
    first, middle = np.fmax(first, named_first), np.fmax(middle, named_middle)
    last = np.where(np.isnan(last) & long_first, 1, last)  # 2024-01
    year = np.where(starts_with_year, first, last)
    month = np.where(starts_with_month & ~starts_with_year, first, middle)
    day = np.where(starts_with_year, last, np.where(starts_with_month, middle, first))
    year += np.select([long_first | long_last, year < 69, year < 100], [0, 2000, 1900], 0)
    is_misfit = is_open & ~starts_with_year & (order == "ymd")
    return np.where(is_misfit, np.nan, days_since_1970(year, month, day))


def days_since_1970(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Return the number of each day, or NaN where there is no such day."""
    months = np.nan_to_num(12 * (year - 1970) + month - 1).astype(np.int64).astype("M8[M]")
    following = months + np.timedelta64(1, "M")
    start, end = (first.astype("M8[D]").astype(np.int64) for first in (months, following))
    is_valid = (year > 0) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    return np.where(is_valid, start + day - 1, np.nan)
