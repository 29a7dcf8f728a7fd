"""Which columns have a say in a row's score."""

from collections.abc import Sequence

import numpy as np

from steinhaus.tables.prepare.categories import categories_of
from steinhaus.tables.prepare.selection import (
    ColumnChoice,
    choose_columns,
    reason_to_leave_out,
    resolve_names,
)
from steinhaus.tables.store.table import Column, Table
from steinhaus.tasks.outliers.evidence import MOST_LEVELS
from steinhaus.tasks.outliers.model import ADDED


def choose_evidence(
    table: Table,
    scored: Table,
    columns: str | Sequence[str],
    ignore: str | Sequence[str],
    encode: bool | str | Sequence[str],
) -> ColumnChoice:
    """As for clustering, but with categories, and with constants, in which any change is news.

    `ignore` may name columns that only the scored table has.
    """
    both = table.columns + [own for own in scored.columns if not table.has(own.name)]
    ignored = resolve_names(
        Table(both, table.row_numbers, table.subtotals, table.dialect, []), ignore
    )
    wanted = resolve_names(table, columns)
    encoded = set() if isinstance(encode, bool) else resolve_names(table, encode)
    left_out, named = {}, wanted | encoded
    for column in table.columns:
        name, reason = column.name, reason_to_leave_out(column, table)
        if name in named:
            encoded |= {name} if column.kind in ("text", "date") else set()
        elif wanted or name in ignored:
            left_out[name] = "ignored" if name in ignored else "not chosen"
        elif table.names[-3:] == ADDED and name in ADDED:
            left_out[name] = "earlier result"
        elif reason in ("text", "code") and _repeats(column):
            encoded.add(name)
        elif reason not in (None, "constant"):
            left_out[name] = str(reason)
    choice = choose_columns(
        table,
        columns=[name for name in table.names if name not in left_out],
        ignore=[name for name in ignored if table.has(name)],
        encode=sorted(encoded),
    )
    choice.left_out = left_out
    return choice


def _repeats(column: Column) -> bool:
    """Names and free text would make every row rare."""
    codes, labels = categories_of(column)
    return 0 < len(labels) <= min(MOST_LEVELS, np.count_nonzero(codes >= 0) / 2)
