"""Which row names the columns, if any does."""

import re
from collections import Counter

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.tables.read.shape import REMARK, Row, Shape

_UNIT = re.compile(r"[(\[].*[)\]]|.{0,5}")
_NO_DATA = re.compile(r"[-=:$€£%]+|[(\[]\D*[)\]]")  # an underline, a sign or a bracketed word


def find_header(head: list[Row], shape: Shape) -> int | None:
    """Return the header's place in `head`, if there is one."""
    start = first_data_row(head, shape)
    if not shape.units:
        return None if _recurs(head[start], head, shape.text_columns) else start

    # "Exported, 2024" above a narrow table looks like data, but a blank row follows it.
    block = 0
    for at, row in enumerate(head[: min(20, len(head) // 2)]):
        if row.after_blank and shape.is_mostly_words(row) and len(row.filled) >= shape.usual_fill:
            if sum(_is_full_data_row(other, shape) for other in head[:at]) <= 1:
                block = at
            break
    first_data = block
    while first_data < len(head) - 1 and not _is_full_data_row(head[first_data], shape):
        first_data += 1

    above = range(block, first_data if len(head) > 1 else 1)
    wordy = [at for at in above if shape.is_mostly_words(head[at])]
    wordy = [at for at in wordy if 2 * len(head[at].filled) >= shape.usual_fill]
    wordy = [at for at in wordy if len(head[at].filled) > 1 or shape.usual_fill == 1] or [
        at for at in wordy if not head[at].cells[0] and head[at].width >= shape.usual_width
    ]
    if wordy:
        return _best_header(wordy, head, shape)
    series = [at for at in above if shape.is_series(head[at])]
    if series and _could_name_columns(head[series[-1]], shape):
        return series[-1]

    categories = [at for at in shape.text_columns if _is_category(at, shape.body)]
    if series or (categories and not _recurs(head[start], head, categories)):
        raise _unclear_header(head[start])
    return None


def is_plain_header(head: list[Row], shape: Shape) -> bool:
    """Return whether the first row has a word above each number of the second, a row of data."""
    numbers, words = shape.split(head[1])
    are_names = len(shape.split(head[0])[1]) >= max(1, len(shape.units) - (not head[0].cells[0]))
    return are_names and bool(numbers) and not words and _is_full_data_row(head[1], shape)


def first_data_row(head: list[Row], shape: Shape) -> int:
    """Return the first row that is not a title."""
    for at, row in enumerate(head):
        is_comment = row.cells[0].startswith("# ")
        if not is_comment and (shape.split(row)[0] or 2 * len(row.filled) > shape.usual_fill):
            return at
    return 0


def column_names(header: Row, shape: Shape, sep: str | None) -> list[str] | None:
    """Return the names in the header, or None if the row is a title after all."""
    names = header.cells[: header.width]
    if sep == " " and names[0] == "#" and len(names) > shape.usual_width:  # from numpy.savetxt
        names = names[1:]
    if sep in (" ", "\t") and len(names) == shape.usual_width - 1:
        rows = shape.body  # R writes row names, but no name for their column
        if all(row.cells[len(names)] for row in rows) and _is_unique(0, rows):
            return ["", *names]
    return None if sep == " " and len(names) > shape.usual_width else names


def check_lone_column(above: Row, first: Row, shape: Shape) -> None:
    all_whole = all(cell.lstrip("-").isdecimal() for row in shape.body for cell in row.filled)
    if above.width == 1 and not first.after_blank and shape.usual_width == 2 and all_whole:
        raise InputError(
            f"row {first.number} ({quoted(','.join(first.filled))}) may be one number or two; "
            f"use {option('sep', ';')} for one, or {option('header_row', 0)} for two"
        )


def _is_full_data_row(row: Row, shape: Shape) -> bool:
    full = len(row.filled) >= shape.usual_fill and not row.cells[0].startswith("# ")
    return full and not shape.is_mostly_words(row) and not shape.is_series(row)


def _best_header(candidates: list[int], head: list[Row], shape: Shape) -> int:
    """Return the most varied row. Group names above it and units below it repeat more."""
    width = int(shape.usual_width)  # a title with many commas is wider than the table
    variety = {
        at: len(set(head[at].cells[:width]) - {""}) - any(head[at].cells[width:])
        for at in candidates
    }
    best, *rivals = [at for at in candidates if variety[at] == max(variety.values())]
    for rival in rivals:
        if head[rival].after_blank or REMARK.match(head[best].filled[0]):
            best = rival
        elif is_units_row(head[rival], shape) and not all(map(_UNIT.fullmatch, head[rival].cells)):
            raise _unclear_header(head[rival])
    return best


def is_units_row(row: Row, shape: Shape) -> bool:
    if all(_NO_DATA.fullmatch(cell) for cell in row.filled):
        return True
    numbers, words = shape.split(row)
    has_text = any(row.cells[position] for position in shape.text_columns)
    # "Bob, tbd, tbd" is a row with invalid numbers, which must not vanish.
    if numbers or (has_text and (len(set(words)) < 2 or not all(map(_UNIT.fullmatch, words)))):
        return False
    return len(words) > 1 or (len(words) == 1 and bool(shape.text_columns))


def _could_name_columns(row: Row, shape: Shape) -> bool:
    numbers = shape.split(row)[0]
    below = [cell for other in shape.body if other is not row for cell in shape.split(other)[0]]
    if int(numbers[0]) >= 1900:  # years, unless the rows below start with years too
        return not (below and re.fullmatch(r"(19|20)\d\d", below[0]))
    return not all(map(str.isdecimal, below)) or (numbers[0] == "0" and len(numbers) > 4)


def _is_unique(position: int, body: list[Row]) -> bool:
    return len({row.cells[position] for row in body}) == len(body)


def _is_category(position: int, body: list[Row]) -> bool:
    counts = Counter(row.cells[position] for row in body)
    return len(body) >= 10 and min(counts.values()) > 2


def _recurs(row: Row, head: list[Row], positions: list[int]) -> bool:
    """Return whether a cell of the row appears again in its column, as a name would not."""
    others = [other for other in head if other is not row]
    return any(
        row.cells[at] and row.cells[at] == other.cells[at] for at in positions for other in others
    )


def _unclear_header(row: Row) -> InputError:
    return InputError(
        f"it is unclear whether row {row.number} ({quoted(', '.join(row.filled))}) is the header; "
        f"settle it with {option('header_row', row.number)}, or {option('header_row', 0)} for none"
    )
