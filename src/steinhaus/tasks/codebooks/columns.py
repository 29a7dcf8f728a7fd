"""The rows of a table as vectors, unscaled."""

from collections.abc import Sequence

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError, quoted
from steinhaus.tables.prepare.selection import choose_columns
from steinhaus.tables.store.table import Table

# A dimension in which nothing varies must still come back from decoding.
_STILL_DIMENSIONS = "constant", "code"
_LISTED = 8


def dimensions_of(
    table: Table, columns: str | Sequence[str] | None, ignore: str | Sequence[str]
) -> tuple[list[str], list[str]]:
    """The names of the columns to use, and notes on the others."""
    reasons = choose_columns(table, columns=columns, ignore=ignore).left_out
    left_out = {name: why for name, why in reasons.items() if why not in _STILL_DIMENSIONS}
    unasked = [
        f"{n} ({why})" for n, why in left_out.items() if why not in ("ignored", "not chosen")
    ]
    listed = ", ".join(unasked[:_LISTED]) + ", ..." * (len(unasked) > _LISTED)
    notes = [f"Left out (--columns): {listed}"] if unasked else []
    return [name for name in table.names if name not in left_out], notes


def vectors_of(table: Table, names: list[str]) -> Array:
    """As float32 where that loses nothing."""
    vectors = np.column_stack([table[name].numbers() for name in names])
    if len(gaps := np.argwhere(np.isnan(vectors))):
        row, column = gaps[0]
        raise InputError(
            f"row {table.row_numbers[row]} has no number in column {quoted(names[column])}; "
            "fill it in, or drop the row"
        )
    with np.errstate(over="ignore"):
        short = vectors.astype(np.float32)
    return short if np.array_equal(short, vectors) else vectors
