"""The sheets that the workbooks of tables and of places share."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from steinhaus.tables.explain.value import ValueShares
from steinhaus.tables.fit.labelled import LabelledTable
from steinhaus.tables.store.table import unique_names
from steinhaus.tables.workbook import Tab

SHARE = "0.0%"
_AMOUNT = "#,##0.00"


class SheetColumn(NamedTuple):
    name: str
    cells: Sequence[object] | np.ndarray
    number_format: str = ""


def tab_of(title: str, columns: Sequence[SheetColumn]) -> Tab:
    named = list(zip(unique_names(column.name for column in columns), columns, strict=True))
    cells = {name: pa.chunked_array([pa.array(c.cells, from_pandas=True)]) for name, c in named}
    return Tab(title, cells, {name: c.number_format for name, c in named if c.number_format})


def rows_tab(result: LabelledTable) -> Tab:
    return Tab("Rows", result.cells(), dialect=result.table.dialect)


def overview(result: LabelledTable, value: ValueShares | None) -> Iterator[SheetColumn]:
    """Yield each segment's name, size, value and outcomes, and then those of all rows."""
    numbers = result.numbers
    sizes = np.append(np.array(result.sizes)[numbers], sum(result.sizes) + result.noise)
    yield SheetColumn("cluster", [*numbers, None])
    yield SheetColumn("segment", [*(result.names[at] for at in numbers), "all rows"])
    yield SheetColumn("rows", sizes, "#,##0")
    yield SheetColumn("share of rows", sizes / sizes[-1], SHARE)
    if value:
        totals = np.append(value.totals[numbers], value.totals.sum())
        yield SheetColumn(f"{value.label} (sum)", totals, _AMOUNT)
        if value.has_shares:
            yield SheetColumn(f"share of {value.label}", totals / totals[-1], SHARE)
    for outcome in result.outcomes:
        word, code = ("rate", SHARE) if outcome.is_rate else ("mean", "General")
        means = np.append(outcome.means[numbers], outcome.overall)
        yield SheetColumn(f"{outcome.name} ({word})", means, code)
