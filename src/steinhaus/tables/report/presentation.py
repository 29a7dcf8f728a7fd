"""What the user asked a report to say, beyond the clusters."""

from dataclasses import dataclass

from steinhaus.base.arrays import PathLike
from steinhaus.base.errors import InputError, option
from steinhaus.tables.explain.profiles import ClusterRows
from steinhaus.tables.explain.value import Amounts, ValueShares, measure_value, read_amounts
from steinhaus.tables.store.table import Table
from steinhaus.tables.workbook import check_room

WORKBOOK = "clusters.xlsx"


@dataclass(frozen=True)
class Presentation:
    title: str | None = None
    amounts: Amounts | None = None

    def value(self, groups: ClusterRows) -> ValueShares | None:
        return measure_value(self.amounts, groups) if self.amounts else None


def read_presentation(
    table: Table, title: str | None = None, value: str | bool | None = None, excel: bool = False
) -> Presentation:
    """Check the options against the table, before any time is spent on a fit."""
    if excel:
        check_room(len(table), len(table.columns) + 3)
    return Presentation(" ".join(str(title or "").split()) or None, read_amounts(table, value))


def with_workbook(outputs: tuple[str, ...], excel: bool, out: PathLike | None) -> tuple[str, ...]:
    """Return the names of the files to write, with the report last."""
    if excel and out is None:
        raise InputError(f"{option('excel')} writes into a folder; add {option('out')}")
    return (*outputs[:-1], WORKBOOK, outputs[-1]) if excel else outputs
