"""Which columns count towards a row's score."""

from collections.abc import Sequence

import numpy as np

from steinhaus.tables.prepare.categories import categories_of
from steinhaus.tables.prepare.column_choice import (
    ColumnChoice,
    choose_columns,
    reason_to_leave_out,
    resolve_names,
)
from steinhaus.tables.privacy.rule import Privacy
from steinhaus.tables.store.table import Column, Table
from steinhaus.tasks.outliers.evidence import MOST_LEVELS
from steinhaus.tasks.outliers.model import ADDED


def choose_scored_columns(
    table: Table,
    scored: Table,
    columns: str | Sequence[str],
    ignore: str | Sequence[str],
    encode: bool | str | Sequence[str],
    privacy: Privacy,
) -> ColumnChoice:
    """Choose columns as for clustering, plus categories, and constants, where any change counts.

    `ignore` may name columns that only the scored table has.
    """
    both = table.columns + [column for column in scored.columns if not table.has(column.name)]
    ignored = resolve_names(
        Table(both, table.row_numbers, table.subtotals, table.dialect, []), ignore
    )
    wanted = resolve_names(table, columns)
    categorical = set() if isinstance(encode, bool) else resolve_names(table, encode)
    named = wanted | categorical
    left_out = {}
    for column in table.columns:
        name = column.name
        reason = reason_to_leave_out(column, table)
        if name in named:
            categorical |= {name} if column.kind in ("text", "date") else set()
        elif wanted or name in ignored:
            left_out[name] = "ignored" if name in ignored else "not chosen"
        elif name in ADDED and table.names[-3:] == ADDED:
            left_out[name] = "earlier result"
        elif reason == "constant" or (reason in ("text", "code") and _repeats(column)):
            if not privacy.values(column, MOST_LEVELS):
                left_out[name] = "identifier"
            elif reason != "constant":
                categorical.add(name)
        elif reason:
            left_out[name] = reason
    choice = choose_columns(
        table,
        columns=[name for name in table.names if name not in left_out],
        ignore=[name for name in ignored if table.has(name)],
        encode=sorted(categorical),
    )
    choice.left_out = left_out
    return choice


def _repeats(column: Column) -> bool:
    """Return whether values repeat. Names and free text would make every row rare."""
    codes, labels = categories_of(column)
    return 0 < len(labels) <= min(MOST_LEVELS, np.count_nonzero(np.asarray(codes) >= 0) / 2)
