"""A table's rows for an estimator that omits missing values, in place of their estimates."""

from dataclasses import replace

import numpy as np

from steinhaus.tables.prepare.rows import Rows
from steinhaus.tables.store import spans
from steinhaus.tables.store.table import Table


def without_estimates(rows: Rows, table: Table) -> Rows:
    """Return the rows with NaN in all columns of each cell that is missing in the table."""
    features = rows.preparation.features
    widths = [len(feature.names) for feature in features]

    def blanked(matrix: np.ndarray, *readings: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(readings).repeat(widths, axis=0).T, np.nan, matrix)

    readings = [rows.from_table(feature.read(table[feature.column])) for feature in features]
    return replace(rows, matrix=spans.recorded(blanked, rows.matrix, *readings))
