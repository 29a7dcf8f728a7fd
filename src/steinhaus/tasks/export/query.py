"""The whole query of a model: its preparation, its rule, and its segments' numbers and names."""

from collections.abc import Sequence

from steinhaus.tables.fit.labelled import NOISE
from steinhaus.tables.fit.model import TableModel
from steinhaus.tasks.export.cells import CellReader
from steinhaus.tasks.export.engines import Engine
from steinhaus.tasks.export.rows import place_row, table_row
from steinhaus.tasks.export.rules import label_of
from steinhaus.tasks.export.steps import Steps
from steinhaus.tasks.places.model import PlaceModel

# No name or category goes into a comment, where a line break would end it.
_HEADER = """\
-- Written by steinhaus for {0}: the table's rows, each with its cluster and segment.
-- The steps read the cells, scale them, estimate missing numbers and find the nearest centre.
-- Both columns are NULL for a row without any value, or with a cell that cannot be read.
"""
_JIT = "-- Run SET jit = off first: compiling so long a query can take longer than running it.\n"


def write_query(
    model: TableModel | PlaceModel,
    engine: Engine,
    table: str,
    columns: Sequence[str],
    added: Sequence[str],
    decimal: str,
    can_fill: bool,
) -> str:
    """Return the query. The names of the table, its columns and the `added` two are quoted."""
    steps = Steps(engine)
    reader = CellReader(steps, model.missing, decimal)
    cells = list(map(steps.cell, columns))
    if isinstance(model, PlaceModel):
        row = place_row(reader, *cells)
    else:
        omits = getattr(model.estimator, "nan_policy", None) == "omit"
        if_missing = "omit" if omits else "fill" if can_fill else "refuse"
        row = table_row(reader, cells, model.preparation, if_missing)
    label = label_of(steps, row, model.estimator)
    answer = steps.let("center", f"CASE WHEN {row.usable} = 1 THEN {label} END")

    def outputs(center: str) -> list[str]:
        numbers = dict(enumerate(model.center_segments.tolist()))
        names = {at: model.names[number] for at, number in numbers.items()}
        if hasattr(model.estimator, "threshold_"):
            names[-1] = NOISE
        moved = " ".join(
            f"WHEN {at} THEN {number}" for at, number in numbers.items() if at != number
        )
        cluster = f"CASE {center} {moved} ELSE {center} END" if moved else center
        cases = "".join(f"\n    WHEN {at} THEN {engine.string(name)}" for at, name in names.items())
        return [f"{cluster} AS {added[0]}", f"CASE {center}{cases}\n  END AS {added[1]}"]

    header = _HEADER.format(engine.name) + _JIT * (engine.name == "postgres")
    return header + steps.select(table, answer, outputs) + "\n"
