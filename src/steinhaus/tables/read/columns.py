"""Decide what each column holds, and which decimal mark the table uses."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.base.errors import counted, option, quoted
from steinhaus.base.threads import default_thread_count, run_tasks
from steinhaus.tables.formatting import listed
from steinhaus.tables.read.angles import are_angles, parse_angles
from steinhaus.tables.read.answers import are_ticks, labelled_point, scale_points
from steinhaus.tables.read.dates import are_dates
from steinhaus.tables.read.numerals import (
    MISSING,
    Parsed,
    blank_words,
    is_plain,
    parse_notation,
    parse_numbers,
    unit_of,
)
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Cells, Source
from steinhaus.tables.store.table import Column, ReadOptions, Sheet, as_array, folded

_MOST_BANDS = 12
_MOST_POINTS = 30  # the spellings on a scale
_MOST_LISTS = 5_000
_FIRST_CELLS = 4
_THREADED_ROWS = 8_000


def type_columns(
    sheet: Sheet, names: list[str], row_numbers: Source, options: ReadOptions
) -> tuple[list[Column], str | None]:
    """Return the typed columns, and the table's decimal mark if anything shows it."""
    columns: list[Column] = []
    readings: dict[int, tuple[str, Parsed]] = {}
    lists: dict[int, list[str]] = {}  # the distinct cells of what may be ticked options
    plain = _plain_readings(sheet, options)
    for position, (name, cells) in enumerate(zip(names, sheet.columns, strict=True)):
        if position in sheet.scales:
            columns.append(_stored_scale(name, cells, sheet.scales[position], options))
            continue
        if not pa.types.is_string(cells.type):
            columns.append(replace(_stored_column(name, cells, row_numbers), options=options))
            continue
        if parsed := plain[position]:  # such a column is spared the tests for all else
            readings[position] = ".", parsed
            columns.append(Column(name, "text", cells, options=options))
            continue
        sample = _sample(cells, options)
        decimal = "." if position in sheet.printed else options.decimal
        column = Column(name, "date" if are_dates(sample) else "text", cells, options=options)
        if column.kind == "text" and are_angles(name, sample):
            column = as_angles(column, row_numbers)
        elif column.kind == "text":
            reading = None
            if _may_be_numbers(sample, cells):
                reading = _best_reading(cells, sample, decimal, options.missing)
            is_clean = reading is not None and not reading[1].n_invalid
            if not is_clean and (scale := _as_scale(column, sample, row_numbers)):
                column = scale
            elif reading:
                readings[position] = reading
                if not is_clean or reading[0] == ",":
                    lists[position] = _answers(column, sample, _MOST_LISTS)
        columns.append(column)

    ticked = [position for position, answers in lists.items() if are_ticks(answers, ".")]
    others = _shown_marks([each for position, each in readings.items() if position not in ticked])
    # Of the two marks, min takes the comma.
    usual = options.decimal or min(others, default="," if sheet.sep == ";" else None)
    for position in ticked:
        if are_ticks(lists[position], usual):
            del readings[position]
            columns[position] = _as_ticks(columns[position], lists[position], sheet.notes)

    shown = _shown_marks(readings.values())
    table_decimal = options.decimal or (shown.pop() if len(shown) == 1 else None)
    dashed = []
    for position, (decimal, parsed) in readings.items():
        column = columns[position]
        ambiguity = None
        if not parsed.shows_decimal and position not in sheet.printed:
            if table_decimal is None:
                ambiguity = _ambiguity(column, parsed, sheet.sep, row_numbers)
            elif table_decimal != decimal and parsed.ambiguous_row is not None:
                parsed = parse_numbers(column.cells, table_decimal, options.missing)
        # A wrong decimal mark must not quietly turn numbers into text.
        if _is_numeric(parsed) or _is_numeric(
            parse_numbers(column.cells, "." if decimal == "," else ",", options.missing)
        ):
            problem = ambiguity or _invalid_problem(column, parsed, row_numbers)
            columns[position] = replace(
                column, kind="number", values=parsed.values, problem=problem
            )
            dashed += [column.name] * parsed.has_zero_dash
        elif not parsed.n_invalid:
            columns[position] = replace(column, kind="empty")
    if dashed:
        setting = option("missing", "-")
        sheet.notes.append(f"A dash is 0, as in accounts ({setting}), in {listed(dashed)}.")
    return columns, table_decimal


def _plain_readings(sheet: Sheet, options: ReadOptions) -> list[Parsed | None]:
    """Read the text columns that begin with numbers as programs print them, and hold no others."""
    blank = blank_words(options.missing)

    def read(position: int, _: int) -> Parsed | None:
        cells = sheet.columns[position]
        if not pa.types.is_string(cells.type) or position in sheet.scales:
            return None
        if options.decimal == "," and position not in sheet.printed:
            return None
        first = [cell for cell in cells[:_FIRST_CELLS].to_pylist() if cell and cell not in blank]
        if not (first and all(map(is_plain, first))):
            return None
        parsed = parse_numbers(cells, ".", options.missing)
        return None if parsed.n_invalid else parsed

    # The threads would only wait for each other on short columns, and for the disk on stored ones.
    is_worth = len(sheet.columns[0]) >= _THREADED_ROWS and not spans.budget_of(*sheet.columns)
    return run_tasks(read, len(sheet.columns), default_thread_count() if is_worth else 1)


def _shown_marks(readings: Iterable[tuple[str, Parsed]]) -> set[str]:
    # Text columns with a few numbers in them say nothing about the table.
    return {mark for mark, parsed in readings if parsed.shows_decimal and _is_numeric(parsed)}


def as_angles(column: Column, row_numbers: Source) -> Column:
    """Return a column of text cells read as latitudes or longitudes."""
    return _worded(column, parse_angles(column.cells, column.options.missing), row_numbers)


def _as_scale(column: Column, sample: list[str], row_numbers: Source) -> Column | None:
    """Return the column as numbers if it is a scale with labels, such as "1 - Disagree"."""
    if not any(cell.isdecimal() or labelled_point(cell) for cell in sample[:20]):
        return None
    if not (points := scale_points(_answers(column, sample, _MOST_POINTS))):
        return None

    def read(texts: pa.Array) -> np.ndarray:
        return np.array([points.get(text, np.nan) for text in texts.to_pylist()])

    unanswered = [answer for answer, point in points.items() if np.isnan(point)]
    parsed = parse_notation(column.cells, [*column.options.missing, *unanswered], read)
    return _worded(column, parsed, row_numbers) if _is_numeric(parsed) else None


def _worded(column: Column, parsed: Parsed, row_numbers: Source) -> Column:
    problem = _invalid_problem(column, parsed, row_numbers)
    return replace(column, kind="number", values=parsed.values, problem=problem, is_worded=True)


def _as_ticks(column: Column, answers: list[str], notes: list[str]) -> Column:
    example = quoted(next(answer for answer in answers if not answer.isdecimal()))
    found = f"holds lists of ticked options, such as {example}"
    notes.append(f"{column.name} {found}, and so counts as text ({option('decimal')}).")
    fix = f"if these are fractions, add {option('decimal', ',')}"
    return replace(column, problem=f"column {quoted(column.name)} {found}; {fix}")


def _answers(column: Column, sample: list[str], most: int) -> list[str]:
    """Return the distinct filled cells, or none if there are more than `most`."""
    if len(set(sample)) > min(most, 100) or len(found := _distinct(column.cells, most + 1)) > most:
        return []
    blank = blank_words(column.options.missing)
    return [cell for cell in dict.fromkeys(map(str.strip, found)) if cell.lower() not in blank]


def _stored_column(name: str, cells: Cells, row_numbers: Source) -> Column:
    """Return a column whose type the file format records."""
    kind = cells.type
    if not spans.anywhere(pc.is_valid, cells):
        return Column(name, "empty", cells)
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)):
        is_date = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
        return Column(name, "date" if is_date else "text", cells)
    values = spans.derived(_floats, cells)
    if not spans.anywhere(lambda part: ~np.isnan(part), values):
        return Column(name, "empty", cells)
    if (row := spans.first(np.isinf, values)) is None:
        return Column(name, "number", cells, as_array(values))
    problem = (
        f"column {quoted(name)} is infinite in row {row_numbers[row]}; "
        f"fix that cell, or leave the column out with {option('ignore')}"
    )
    finite = spans.derived(lambda part: np.where(np.isinf(part), np.nan, part), values)
    return Column(name, "number", cells, as_array(finite), problem)


def _stored_scale(
    name: str, cells: pa.ChunkedArray, answers: dict[str, float], options: ReadOptions
) -> Column:
    """Return a column of answers whose numbers the file records."""
    missing = set(map(folded, options.missing))
    answers = {answer: point for answer, point in answers.items() if folded(answer) not in missing}
    places = pc.index_in(cells, pa.array(list(answers), pa.string())).fill_null(-1).to_numpy()
    values = np.array([*answers.values(), np.nan])[places]
    if np.isnan(values).all():
        return Column(name, "empty", cells, options=options)
    return Column(name, "number", cells, values, None, True, options, answers)


def _floats(cells: pa.ChunkedArray) -> np.ndarray:
    if pa.types.is_decimal(cells.type):  # Arrow's direct cast makes 253.20000000000002 of 253.20
        cells = cells.cast(pa.string())
    return cells.cast(pa.float64(), safe=False).to_numpy()


def _distinct(column: Cells, enough: int) -> list[str]:
    """Return up to `enough` distinct cells, in the order in which they appear."""
    found: dict[str, None] = {}
    for (cells,) in spans.parts(column):
        found |= dict.fromkeys(pc.unique(cells).drop_null()[:enough].to_pylist())
        if len(found) >= enough:
            break
    return list(found)[:enough]


@functools.lru_cache
def _spread(length: int, size: int) -> np.ndarray:
    return np.unique(np.linspace(0, length - 1, size).astype(int))


def _sample(cells: Cells, options: ReadOptions, size: int = 200) -> list[str]:
    """Return filled cells from all over the column."""
    missing = blank_words(options.missing)
    places = _spread(len(cells), size)
    taken: list[str | None] = []
    if isinstance(cells, pa.ChunkedArray):  # whose own `take` would first join the chunks
        start = 0
        for chunk in cells.chunks:
            low, high = places.searchsorted([start, start + len(chunk)])
            taken += chunk.take(places[low:high] - start).to_pylist() if low < high else []
            start += len(chunk)
    else:
        taken = [cells[place].as_py() for place in places.tolist()]
    sample = [cell for each in taken if (cell := (each or "").strip()).lower() not in missing]
    if len(sample) < len(places) / 4:
        distinct = map(str.strip, _distinct(cells, size))
        sample += [cell for cell in distinct if cell.lower() not in missing]
    return sample


def _may_be_numbers(sample: list[str], cells: Cells) -> bool:
    units = Counter(map({cell: unit_of(cell) for cell in set(sample)}.get, sample))
    if units[None] > 0.75 * len(sample):
        return False
    if units[""] or not sample:
        return True
    # A few bands such as "1 year", "2 years" and "more than 7" are categories.
    distinct = _distinct(cells, _MOST_BANDS + 1)
    if len(distinct) > min(_MOST_BANDS, len(cells) / 3):
        return True
    spellings = {cell.strip().lower() for cell in distinct} - MISSING
    return len({unit_of(cell) for cell in spellings}) == 1


def _best_reading(
    cells: Cells, sample: list[str], decimal: str | None, missing: Sequence[str]
) -> tuple[str, Parsed]:
    """Read with the given decimal mark, or else with the one that leaves fewer invalid cells."""
    likelier_first = ",." if any(re.search(r",(\d\d?|\d{4,})\b", cell) for cell in sample) else ".,"
    readings = []
    for mark in decimal or likelier_first:
        readings.append((mark, parsed := parse_numbers(cells, mark, missing)))
        if not parsed.n_invalid:
            break
    return min(readings, key=lambda reading: reading[1].n_invalid)


def _is_numeric(parsed: Parsed) -> bool:
    """Return whether at least half of the filled cells are numbers."""
    return parsed.n_numbers >= max(1, parsed.n_invalid)


def _ambiguity(column: Column, parsed: Parsed, sep: str | None, row_numbers: Source) -> str | None:
    """Return an error message if a cell such as 1,234 could well be meant the other way."""
    if parsed.ambiguous_row is None or sep == ",":
        return None
    cell = column.cells[parsed.ambiguous_row].as_py()
    if sep != ";" and not spans.anywhere(_lack_points, column.cells):
        return None
    return (
        f"{quoted(cell)} in row {row_numbers[parsed.ambiguous_row]} of column "
        f"{quoted(column.name)} may have a decimal mark or a thousands mark; "
        f"settle it with {option('decimal', '.')} or {option('decimal', ',')}"
    )


def _lack_points(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.invert(pc.match_substring_regex(cells, r"\.|^\D*$")).fill_null(False)


def _invalid_problem(column: Column, parsed: Parsed, row_numbers: Source) -> str | None:
    if (row := parsed.invalid_row) is None:
        return None
    cell = column.cells[row].as_py().strip()
    others = f" (and {counted(parsed.n_invalid - 1, 'other cell')})" if parsed.n_invalid > 1 else ""
    fix = "fix it"
    if unit_of(cell) == "" and re.search("[.,]", cell):
        fix = f"fix it, check {option('decimal')}"
    elif row == 0:
        fix = f"fix it, check {option('header_row')} if that row is not data"
    # `quoted` keeps control characters and very long cells out of the message.
    setting = option("missing", quoted(cell)[1:-1])
    return (
        f"column {quoted(column.name)} holds numbers, but row {row_numbers[row]} has "
        f"{quoted(cell)}{others}; {fix}, count it as missing with {setting}, "
        f"or leave the column out with {option('ignore')}"
    )
