"""Headers of two or three rows: those of survey tools, and group names in merged cells."""

import re
from collections import Counter
from dataclasses import dataclass

from steinhaus.tables.read.shape import REMARK, Row, Shape

_SEARCHED_ROWS = 12
_YEAR = re.compile(r"(19|20)\d\d")
_FILLER = re.compile(r"(?i)(open-ended )?response")  # SurveyMonkey's, below a plain question
_SHORT_WORDS = 3  # of a group's name, which then leads the names in the group


@dataclass(frozen=True)
class StackedHeader:
    first: int  # places in the head
    last: int
    names: list[str]


def find_stacked_header(head: list[Row], shape: Shape) -> StackedHeader | None:
    """Return the header, unless one row by itself names all columns and no other describes them."""
    for at, row in enumerate(head[1:_SEARCHED_ROWS], 1):
        if '{"ImportId":' in row.filled[0]:  # Qualtrics: names, questions, and then these
            first = max(0, at - 2)
            return StackedHeader(first, at, head[first].cells[: head[first].width])
    top = []
    for row in head[: min(_SEARCHED_ROWS, len(head) - 1)]:
        if not _is_heading(row, shape) and 2 * len(row.filled) > shape.usual_fill:
            break
        top.append(row)
    for last in range(1, len(top)):
        for first in range(max(0, last - 2), last):
            rows = top[first : last + 1]
            if any(row.after_blank for row in rows[1:]) or REMARK.match(rows[0].filled[0]):
                continue
            if len(rows) == 2 and _describes(rows[1], rows[0], shape):
                return StackedHeader(first, last, rows[0].cells[: rows[0].width])
            if _are_levels(rows, shape) and (names := _joined_names(rows)):
                below = head[last + 1]  # pandas names its index in a row of its own
                if not names[0] and below.filled == below.cells[:1] and last + 2 < len(head):
                    return StackedHeader(first, last + 1, [below.cells[0], *names[1:]])
                return StackedHeader(first, last, names)
    return None


def _is_heading(row: Row, shape: Shape) -> bool:
    """Return whether the row has no numbers that could be data."""
    years = [
        row.cells[at]
        for at in shape.units
        if _YEAR.fullmatch(row.cells[at]) and not _YEAR.fullmatch(shape.body[-1].cells[at])
    ]
    return shape.split(row)[0] == years or shape.is_series(row)


def _describes(lower: Row, upper: Row, shape: Shape) -> bool:
    """Return whether the lower row holds the questions that belong to short names such as Q1."""
    if list(map(bool, upper.cells)) != list(map(bool, lower.cells)):
        return False
    if len(set(upper.filled)) < max(2, len(upper.filled), shape.usual_fill):
        return False
    words = shape.split(lower)[1]
    if len(words) < len(shape.units) or len(set(words)) < min(2, len(words)):
        return False
    pairs = list(zip(upper.filled, lower.filled, strict=True))
    echoes = sum(
        name.lower() == text.replace(" ", "").lower() != text.lower() for name, text in pairs
    )
    asked = sum(bool(re.fullmatch(r"[^\W\d]+\d\S*", name)) and " " in text for name, text in pairs)
    return echoes > 0 or (bool(words) and 2 * asked >= max(len(pairs), 3))


def _are_levels(rows: list[Row], shape: Shape) -> bool:
    """Return whether the last row divides the groups above it, and does not do by itself."""
    *above, lowest = rows
    used = [at for at in range(len(lowest.cells)) if any(row.cells[at] for row in shape.body)]
    if not used or not all(any(row.cells[used[0] + 1 :]) for row in above):  # a title
        return False
    if not all(any(row.cells[at] for row in rows) for at in used[1:]):
        return False
    if all(map(_FILLER.fullmatch, lowest.filled)):
        return True
    if len({lowest.cells[at] for at in used} - {""}) == len(used):
        return False
    # A row of data with text in every cell has nothing in the numeric columns either.
    if lowest.cells[used[0]] and not any(shape.split(lowest)):
        return False
    upper = above[-1].cells
    return any(
        upper[at] and upper[at + 1] in ("", upper[at]) and "" not in lowest.cells[at : at + 2]
        for at in used
        if at + 1 in used
    )


def _joined_names(rows: list[Row]) -> list[str] | None:
    """Name each column by its cells from the top down. A group's name reaches to the next one."""
    paths: list[list[str]] = []
    for at in range(max(row.width for row in rows)):
        path = [row.cells[at] for row in rows]
        depth = next((level for level, cell in enumerate(path) if cell), 0)
        paths.append([*paths[-1][:depth], *path[depth:]] if paths else path)
    paths = [[cell for cell in path if cell and not _FILLER.fullmatch(cell)] for path in paths]
    ends = Counter(path[-1] for path in paths if path)
    # A long question is left out where the options below it are clear by themselves.
    unclear = {path[0] for path in paths if path and (ends[path[-1]] > 1 or len(path[-1]) < 5)}
    sizes = Counter(path[0] for path in paths if path)
    names = []
    for path in paths:
        if len(path) > 1 and path[0] not in unclear and sizes[path[0]] > 1:
            path = path[len(path[0].split()) > _SHORT_WORDS :]
        names.append(" ".join(dict.fromkeys(path)))
    grouped = [name for name, path in zip(names, paths, strict=True) if len(path) > 1]
    return names if len(set(grouped)) > len(grouped) / 2 or not grouped else None
