"""The row that stands for each cell, in the table's units."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from steinhaus.kmeans.base.voting import group_means
from steinhaus.tables.explain.profiles import ClusterRows
from steinhaus.tables.prepare.preparation import CategoryFeature
from steinhaus.tables.prepare.rows import Rows
from steinhaus.tables.store.table import Column, Table


def central_rows(rows: Rows, cells: np.ndarray) -> np.ndarray:
    """The place in the table of the row nearest to each cell's mean."""
    means = group_means(rows.matrix, cells, cells.max() + 1, rows.weights)
    order = np.lexsort((squared_errors(rows.matrix, means, cells), cells))
    return np.asarray(rows.places[order[np.diff(cells[order], prepend=-1) > 0]])


def squared_errors(matrix: np.ndarray, points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    squares, step = np.empty(len(matrix)), 1 + 2**17 // matrix.shape[1]
    for start in range(0, len(matrix), step):
        span = slice(start, start + step)
        squares[span] = np.square(matrix[span] - points[cells[span]]).sum(axis=1)
    return squares


def real_rows(table: Table, places: np.ndarray, names: list[str]) -> Table:
    """These rows and columns, with their cells as they were."""
    columns = [
        replace(
            own,
            cells=own.cells.take(places),
            values=None if own.values is None else own.values[places],
        )
        for own in map(table.__getitem__, names)
    ]
    return Table(columns, table.row_numbers[places], table.subtotals[places], table.dialect, [])


def mean_rows(central: Table, table: Table, rows: Rows, groups: ClusterRows) -> Table:
    """The central rows, with the mean of each number and the most frequent of each category."""
    found = {}
    for feature in rows.preparation.features:
        name, original = feature.column, feature.original(table[feature.column])
        means = np.array([groups.means(values)[:-1] for values in original.T])
        if isinstance(feature, CategoryFeature):
            shares = np.nan_to_num(means)
            modes = np.array(feature.categories, object)[shares.argmax(axis=0)]
            cells = pa.array(modes, pa.string(), mask=~shares.any(axis=0))
            found[name] = Column(name, "text", pa.chunked_array([cells]))
            continue
        # Rounding must not take the mean of equal values away from them.
        own = central[name].numbers()
        values = np.where(np.isclose(means[0], own, rtol=1e-13, atol=0), own, means[0])
        found[name] = Column(name, "number", pa.chunked_array([values]), values)
    return replace(central, columns=[found.get(own.name, own) for own in central.columns])
