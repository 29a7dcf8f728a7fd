"""Remarks and summaries below a table."""

import re

from steinhaus.tables.read.answers import is_degree
from steinhaus.tables.read.numerals import MISSING, unit_of
from steinhaus.tables.read.shape import REMARK, Row, Shape

_SUMMARY = re.compile(
    r"(grand |sub)?totals?|sum|summe|gesamt\w*|insgesamt|average|mean|mittelwert", re.IGNORECASE
)


def find_footer(foot: list[Row], shape: Shape) -> list[Row]:
    """Return the last rows, as far as they are remarks or summaries."""
    blanks = [at for at, row in enumerate(foot) if row.after_blank]
    start = len(foot)
    while start and _is_footer(foot[start - 1], shape, bool(blanks) and start > blanks[-1]):
        start -= 1
    return foot[start:]


def _is_footer(row: Row, shape: Shape, below_blank: bool) -> bool:
    numbers, words = shape.split(row)
    label = row.filled[0]
    position = row.cells.index(label)
    if any(other.cells[position] == label for other in shape.body if other.number != row.number):
        return False  # a category, such as the grade "Average"
    bare = label.rstrip(":* ").lstrip("* ").lower()
    if _SUMMARY.fullmatch(bare) or set(label) == {"*"}:
        # In a complete row, "Total" may be a company, and a star a mark. The sums will tell.
        incomplete = len(row.filled) < shape.usual_fill
        is_open = label.lower() == "total" or not bare
        return label in words or incomplete or below_blank or not is_open
    if unit_of(label) == "" or label.lower() in MISSING or is_degree(label):
        return False
    is_remark = bool(REMARK.match(label)) or label.endswith(":")
    if len(row.filled) > max(1, shape.usual_fill / 2):
        return is_remark and (below_blank or label.endswith(":")) and len(row.filled) == 2
    if shape.usual_fill == 1:
        return bool(words) and (is_remark or below_blank)
    if numbers:
        return is_remark or (below_blank and row.width < shape.usual_width)
    is_sentence = label in words and " " in label
    return is_remark or is_sentence or below_blank or row.width < shape.usual_width
