"""What the user asked a report to say, beyond the clusters."""

from dataclasses import dataclass

from steinhaus.tables.explain.profiles import ClusterRows
from steinhaus.tables.explain.value import Amounts, ValueShares, measure_value, read_amounts
from steinhaus.tables.store.table import Table
from steinhaus.tables.workbook import check_room


@dataclass(frozen=True)
class Presentation:
    title: str | None = None
    amounts: Amounts | None = None

    def value(self, groups: ClusterRows) -> ValueShares | None:
        return self.amounts and measure_value(self.amounts, groups)


def read_presentation(
    table: Table, title: str | None = None, value: str | bool | None = None, excel: bool = False
) -> Presentation:
    """Check the options against the table, before any time is spent on a fit."""
    if excel:
        check_room(len(table), len(table.columns) + 3)
    return Presentation(" ".join(str(title or "").split()) or None, read_amounts(table, value))
