"""The CSV files of labelled rows, and of their clusters."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from steinhaus.tables.fit.model import LabelledTable
from steinhaus.tables.store import spans
from steinhaus.tables.store.table import unique_names
from steinhaus.tables.write import write_csv


def write_rows(result: LabelledTable, path: Path, with_expected: bool = False) -> str:
    """Write the labelled rows, and return the name that the column of clusters got."""
    cells = result.cells()
    added = list(cells)[-2:]
    if added != ["cluster", "distance"]:
        result.notes.append(f"To keep the table's own, the new columns are {' and '.join(added)}.")
    for name, values in result.expected.items() if with_expected else ():
        unique = unique_names([*cells, f"expected_{name}"])[-1]
        cells[unique] = spans.derived(lambda part: pa.chunked_array([part]), values)
    write_csv(path, cells, result.table.dialect)
    return added[0]


def write_clusters(
    result: LabelledTable, frame: pd.DataFrame, path: Path, cluster_column: str
) -> None:
    """Write a frame that has one row for each cluster, followed by the outcomes' columns."""
    pairs = [*frame.items(), *(pair for o in result.outcomes for pair in o.columns().items())]
    *names, number = unique_names([*(name for name, _ in pairs), cluster_column])
    columns = {number: pa.chunked_array([np.arange(result.k)])}
    for name, (_, values) in zip(names, pairs, strict=True):
        cells = pa.chunked_array([pa.array(np.asarray(values))])
        columns[name] = cells.cast(pa.date32()) if values.dtype.kind == "M" else cells
    write_csv(path, columns, result.table.dialect)
