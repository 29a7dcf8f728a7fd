"""Reading a date or time of any type as days since 1970 in UTC.

The databases' own parsers differ in their formats, and some cannot be kept from ending the query
at a bad cell. So the text is taken apart with the functions that all of them have.
"""

import math
import re

from steinhaus.tables.read.dates import DAY, MONTH_NUMBERS, ZONES
from steinhaus.tasks.export.cells import UNREADABLE, CellReader, single_spaced
from steinhaus.tasks.export.steps import Steps

_FIELD = 20  # with so many spaces between them, each field of a date lies in a known window
_MARCH_OF_YEAR_0 = 719_468  # days before 1970


def read_days(reader: CellReader, cell: str, pattern: str) -> str:
    """Return the days, NULL or `UNREADABLE`. The model's `pattern` settles 01/02/2024."""
    steps, engine = reader.steps, reader.engine
    text = steps.let("text", reader.lowered((engine.date_text or engine.text).format(cell)))
    colon = steps.let("colon", engine.call("STRPOS({0}, ':')", text))

    def part(start: str, length: object, otherwise: str) -> str:
        piece = engine.call("SUBSTRING({0}, {1}, {2})", text, start, length)
        return f"CASE WHEN {colon} > 3 THEN {piece} ELSE {otherwise} END"

    date = part("1", f"{colon} - 3", text)
    hour = steps.let("hour", engine.trimmed(part(f"{colon} - 2", 2, "'0'"), " t"))
    minute = steps.let("minute", part(f"{colon} + 1", 2, "'0'"))
    rest = steps.let("rest", part(f"{colon} + 3", 60, "''"))
    days = _days(steps, date, text, pattern)
    seconds = _seconds(steps, hour, minute, rest)
    total = f"COALESCE(({days} * {DAY} + {seconds}) / {DAY}, {UNREADABLE})"
    return steps.let(
        "number", f"CASE WHEN {reader.is_blank(text, ['nat'])} THEN NULL ELSE {total} END"
    )


def _days(steps: Steps, date: str, text: str, pattern: str) -> str:
    engine = steps.engine
    for mark in "-/.,":
        date = f"REPLACE({date}, '{mark}', ' ')"
    date = single_spaced(engine.trimmed(date, " t"), f"'{' ' * _FIELD}'")
    date = steps.let("date", date)
    # The last window is long, so that whatever follows a date makes it unreadable.
    windows = [(1, _FIELD), (_FIELD + 1, _FIELD), (2 * _FIELD + 1, 10 * _FIELD)]
    fields = [
        steps.let("field", engine.call("TRIM(SUBSTRING({0}, {1}, {2}))", date, *window))
        for window in windows
    ]
    first, middle, last = (steps.let("field", engine.number.format(each)) for each in fields)
    months = " ".join(f"WHEN {engine.string(n)} THEN {at}" for n, at in MONTH_NUMBERS.items())
    named_first, named_middle = (
        steps.let("month", f"CASE {engine.call('SUBSTRING({0}, 1, 3)', each)} {months} END")
        for each in fields[:2]
    )
    long_first, long_last = (engine.call("LENGTH({0}) = 4", each) for each in fields[::2])
    year = f"{last} + CASE WHEN {long_last} THEN 0 WHEN {last} < 69 THEN 2000 ELSE 1900 END"
    day_or_first = f"CASE WHEN {fields[2]} = '' THEN 1 ELSE {last} END"
    # Each kind of date, with its year, month and day.
    kinds = [
        (f"{named_first} > 0 AND {fields[2]} = '' AND {middle} > 999", middle, named_first, "1"),
        (f"{named_first} > 0", year, named_first, middle),
        (long_first, first, f"COALESCE({middle}, {named_middle})", day_or_first),
        (f"{named_middle} > 0", year, named_middle, first),
    ]
    if known := re.match(r"%([dmY])([-/. ])", pattern):
        short_year = f"{first} + CASE WHEN {first} < 69 THEN 2000 ELSE 1900 END"
        orders = {"d": (year, middle, first), "m": (year, first, middle)}
        has_mark = engine.call("STRPOS({0}, {1}) BETWEEN 2 AND 3", text, f"'{known[2]}'")
        kinds.append((has_mark, *orders.get(known[1], (short_year, middle, last))))
    year, month, day = (
        steps.let(
            stem, engine.double(f"CASE {' '.join(f'WHEN {k[0]} THEN {k[at]}' for k in kinds)} END")
        )
        for at, stem in enumerate(["year", "month", "day"], 1)
    )
    is_valid = f"{year} BETWEEN 1 AND 9999 AND {month} BETWEEN 1 AND 12 AND {day} >= 1"
    start, end = (
        steps.let("start", f"CASE WHEN {is_valid} THEN {_first_day(year, each)} END")
        for each in (month, f"({month} + 1)")
    )
    return f"CASE WHEN {day} <= {end} - {start} THEN {start} + {day} - 1 END"


def _first_day(year: str, month: str) -> str:
    """Return the day on which a month from 1 to 13 begins. Years from March end with a leap day."""
    is_early = f"CASE WHEN {month} < 3 THEN 1 ELSE 0 END"
    years, months = f"({year} - {is_early})", f"({month} - 3 + 12 * {is_early})"
    leap_days = f"FLOOR({years} / 4) - FLOOR({years} / 100) + FLOOR({years} / 400)"
    return f"365 * {years} + {leap_days} + FLOOR((153 * {months} + 2) / 5) - {_MARCH_OF_YEAR_0}"


def _seconds(steps: Steps, hour: str, minute: str, rest: str) -> str:
    """Return the time of day in UTC. The `rest` follows the minutes, as in ":30.5 pm +01:00"."""
    engine = steps.engine

    def number(stem: str, text: str) -> str:
        return steps.let(stem, engine.number.format(steps.let(stem, text)))

    words = steps.let("words", engine.trimmed(rest, ":.0123456789", only_start=True))
    digits = engine.call("SUBSTRING({0}, 1, LENGTH({0}) - LENGTH({1}))", rest, words)
    second = number("second", engine.call("'0' || REPLACE({0}, ':', '')", digits))
    zone = words
    for word in ("am", "pm", " ", ":"):
        zone = f"REPLACE({zone}, '{word}', '')"
    zone = steps.let("zone", zone)
    hours = number("ahead", engine.call("SUBSTRING({0}, 2, 2)", zone))
    minutes = number("ahead", engine.call("'0' || SUBSTRING({0}, 4, 9)", zone))
    sign = f"CASE {engine.call('SUBSTRING({0}, 1, 1)', zone)} WHEN '+' THEN 1 WHEN '-' THEN -1 END"
    named = " ".join(
        f"WHEN '{name}' THEN {0 if math.isnan(ahead) else round(3600 * ahead)}"
        for name, ahead in {"": 0, **ZONES}.items()
    )
    offset = f"CASE {zone} {named} ELSE {sign} * (3600 * {hours} + 60 * {minutes}) END"
    hour, minute = (steps.let("clock", engine.number.format(each)) for each in (hour, minute))
    am, pm = (engine.call("STRPOS({0}, {1}) > 0", words, half) for half in ("'am'", "'pm'"))
    half = f"CASE WHEN {am} AND {hour} = 12 THEN -12 WHEN {pm} AND {hour} < 12 THEN 12 ELSE 0 END"
    is_valid = f"{hour} BETWEEN 0 AND 24 AND {minute} BETWEEN 0 AND 59 AND {second} < 61"
    total = f"3600 * ({hour} + {half}) + 60 * {minute} + {second} - {offset}"
    return steps.let("seconds", f"CASE WHEN {is_valid} THEN {total} END")
