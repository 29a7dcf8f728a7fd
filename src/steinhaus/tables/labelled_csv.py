"""The CSV files of labelled rows, and of their clusters."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from steinhaus.tables.fit.labelled import LabelledTable
from steinhaus.tables.formatting import joined
from steinhaus.tables.store.table import unique_names
from steinhaus.tables.write import write_table


def write_rows(result: LabelledTable, path: Path, with_expected: bool = False) -> str:
    """Write the labelled rows, and return the name that the column of clusters got."""
    cells = result.cells(with_expected)
    added = list(cells)[len(result.table.columns) :]
    usual = {"cluster": added[0], "distance": added[1], "segment": added[-1]}
    if renamed := [name for wanted, name in usual.items() if name != wanted]:
        which = "columns are" if renamed[1:] else "column is"
        result.notes.append(f"To keep the table's own, the new {which} {joined(renamed)}.")
    write_table(path, cells, result.table.dialect)
    return added[0]


def write_clusters(
    result: LabelledTable, frame: pd.DataFrame, path: Path, cluster_column: str
) -> None:
    """Write a frame that has one row for each cluster, followed by the outcomes' columns."""
    outcomes = (pair for outcome in result.outcomes for pair in outcome.columns().items())
    pairs = [*frame.items(), *((name, values[result.numbers]) for name, values in outcomes)]
    *names, number = unique_names([*(name for name, _ in pairs), cluster_column])
    columns = {number: pa.chunked_array([result.numbers])}
    for name, (_, values) in zip(names, pairs, strict=True):
        cells = pa.chunked_array([pa.array(np.asarray(values))])
        columns[name] = cells.cast(pa.date32()) if values.dtype.kind == "M" else cells
    write_table(path, columns, result.table.dialect)
