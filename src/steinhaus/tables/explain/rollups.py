"""What a table is: one that `steinhaus rollup` made, and one of customers or the like."""

import numpy as np
import pyarrow as pa

from steinhaus.tables.explain.words import id_noun
from steinhaus.tables.store.table import Table

_CHECKED_ROWS = 1_000


def is_rollup(table: Table) -> bool:
    """Return whether `total` is `basket` times the visits, whatever format the table came in."""
    visits = "frequency" if "frequency" in table.names else "events"
    if not {"total", "basket", visits} <= set(table.names):
        return False
    columns = [table[name] for name in ("total", "basket", visits)]
    if any(column.values is None or column.problem for column in columns):
        return False
    total, basket, count = (column.numbers()[:_CHECKED_ROWS] for column in columns)
    known = ~np.isnan(total + basket + count)
    # Returns count as events, but not as visits.
    matches = np.isclose(total[known], (basket * count)[known], rtol=0.01)
    return bool(known.any() and matches.mean() > 0.5)


def noun_of(table: Table) -> str:
    """Return what a row is: "customer" if each has a `CustomerID` of its own, and else "row"."""
    for column in table.columns:
        if noun := id_noun(column.name):
            cells = column.cells[:_CHECKED_ROWS].cast(pa.string())
            if len(cells.unique()) == len(cells):
                return noun
    return "customer" if is_rollup(table) else "row"
