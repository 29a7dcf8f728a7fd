"""The row that stands for each cluster, in the table's units."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from steinhaus.kmeans.base.voting import group_means
from steinhaus.tables.explain.profiles import ClusterRows
from steinhaus.tables.prepare.preparation import CategoryFeature
from steinhaus.tables.prepare.rows import Rows
from steinhaus.tables.store.table import Column, Table


def central_rows(matrix: np.ndarray, weights: np.ndarray | None, labels: np.ndarray) -> np.ndarray:
    """Return the index of the row nearest to each cluster's mean."""
    means = group_means(matrix, labels, labels.max() + 1, weights)
    order = np.lexsort((squared_errors(matrix, means, labels), labels))
    return order[np.diff(labels[order], prepend=-1) > 0]


def squared_errors(matrix: np.ndarray, points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    squares = np.empty(len(matrix))
    step = 1 + 2**17 // matrix.shape[1]
    for start in range(0, len(matrix), step):
        span = slice(start, start + step)
        squares[span] = np.square(matrix[span] - points[labels[span]]).sum(axis=1)
    return squares


def real_rows(table: Table, indices: np.ndarray, names: list[str]) -> Table:
    """Return these rows and columns, with their cells as they were."""
    columns = [
        replace(
            column,
            cells=column.cells.take(indices),
            values=None if column.values is None else column.values[indices],
        )
        for column in map(table.__getitem__, names)
    ]
    return Table(columns, table.row_numbers[indices], table.subtotals[indices], table.dialect, [])


def mean_rows(central: Table, table: Table, rows: Rows, groups: ClusterRows) -> Table:
    """Return the central rows, with each number's mean and each category's mode."""
    found = {}
    for feature in rows.preparation.features:
        name = feature.column
        original = feature.original(table[name])
        is_complete = not np.isnan(original).any()
        means = np.array([groups.means(values, is_complete)[:-1] for values in original.T])
        if isinstance(feature, CategoryFeature):
            shares = np.nan_to_num(means)
            modes = np.array(feature.categories, object)[shares.argmax(axis=0)]
            cells = pa.array(modes, pa.string(), mask=~shares.any(axis=0))
            found[name] = Column(name, "text", pa.chunked_array([cells]))
            continue
        # Rounding must not take the mean of equal values away from them.
        nearest = central[name].numbers()
        values = np.where(abs(means[0] - nearest) <= 1e-13 * abs(nearest), nearest, means[0])
        found[name] = Column(name, "number", pa.chunked_array([values]), values)
    return replace(central, columns=[found.get(each.name, each) for each in central.columns])
