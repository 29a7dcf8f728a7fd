"""Cluster a table that has been read, and sum up the clusters in its own units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from steinhaus.apps.tables.choice import ColumnChoice
from steinhaus.apps.tables.notes import preparation_notes
from steinhaus.apps.tables.preparation import Preparation, fit_preparation
from steinhaus.estimators.kmeans import KMeans
from steinhaus.io.errors import InputError, counted, quoted
from steinhaus.io.table import Table, unique_names

_BLOCK_ROWS = 16_384
_CHEAP_FIT = 10**7  # rows x columns x clusters, below which restarts take no time worth saving


@dataclass(frozen=True, repr=False)
class TableClusters:
    """The clusters of a table's rows.

    Attributes
    ----------
    labels : ndarray of shape (rows,)
        Each row's cluster; -1 for a row with no usable value.
    distances : ndarray of shape (rows,)
        Each row's distance to its centre after preparation; NaN where the label is -1.
    centers : DataFrame
        Each cluster's mean in the table's units, and its share of each encoded category.
    left_out : dict
        The columns that took no part, each with the reason.
    missing : dict
        The number of cells filled in, by column.
    notes : list of str
        What was decided in reading and preparing.
    table, preparation, estimator
        The input as read, the way from it to the matrix, and the estimator fitted to that.
    """

    labels: np.ndarray
    distances: np.ndarray
    centers: pd.DataFrame
    left_out: dict[str, str]
    missing: dict[str, int]
    notes: list[str]
    table: Table
    preparation: Preparation
    estimator: KMeans

    @property
    def k(self) -> int:
        return len(self.centers)

    @property
    def columns(self) -> list[str]:
        """The columns that took part, in the table's order."""
        return self.preparation.columns

    @property
    def sizes(self) -> list[int]:
        """The number of rows in each cluster."""
        return np.bincount(self.labels[self.labels >= 0], minlength=self.k).tolist()

    @property
    def inertia(self) -> float:
        """The weighted sum of squared distances after preparation."""
        return float(self.estimator.inertia_)

    def summary(self) -> dict[str, Any]:
        """What `steinhaus cluster --json` prints."""
        return {
            "k": self.k,
            "rows": len(self.table),
            "columns": self.columns,
            "sizes": self.sizes,
            "inertia": self.inertia,
            "scale": self.preparation.scale,
            "left_out": self.left_out,
            "missing": self.missing,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        return f"TableClusters(k={self.k}, sizes={self.sizes}, columns={self.columns})"


def fit_table(
    table: Table, choice: ColumnChoice, *, k: int, scale: str, weights: str | None, seed: int
) -> TableClusters:
    """Prepare the chosen columns and cluster the rows."""
    row_weights = _row_weights(table, weights)
    preparation = fit_preparation(table, choice, scale, row_weights)
    prepared = preparation.apply(table)
    fit_weights = None if row_weights is None else row_weights[prepared.usable]
    _check_k(k, prepared.matrix, fit_weights)
    restarts = 10 if prepared.matrix.size * k <= _CHEAP_FIT else 1
    estimator = KMeans(k, n_init=restarts, random_state=seed)
    estimator.fit(prepared.matrix, sample_weight=fit_weights)

    labels, distances = np.full(len(table), -1), np.full(len(table), np.nan)
    labels[prepared.usable] = estimator.labels_
    distances[prepared.usable] = distances_to_centers(
        prepared.matrix, estimator.cluster_centers_, estimator.labels_
    )
    return TableClusters(
        labels=labels,
        distances=distances,
        centers=_means(table, preparation, labels, k, row_weights),
        left_out=choice.left_out,
        missing=prepared.missing,
        notes=table.notes + preparation_notes(choice, preparation, prepared),
        table=table,
        preparation=preparation,
        estimator=estimator,
    )


def distances_to_centers(matrix: np.ndarray, centers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's distance to its own centre, without a second copy of the matrix."""
    blocks = (slice(start, start + _BLOCK_ROWS) for start in range(0, len(matrix), _BLOCK_ROWS))
    return np.concatenate(
        [np.linalg.norm(matrix[block] - centers[labels[block]], axis=1) for block in blocks]
    )


def labelled_columns(
    table: Table, labels: np.ndarray, distances: np.ndarray
) -> dict[str, pa.ChunkedArray]:
    """The table's cells as they were, plus `cluster` and `distance`."""
    cells = [column.cells for column in table.columns]
    cells.append(pa.chunked_array([pa.array(labels, mask=labels < 0)]))
    cells.append(pa.chunked_array([distances.astype(np.float32)]))  # seven digits are plenty
    return dict(zip(unique_names([*table.names, "cluster", "distance"]), cells, strict=True))


def _row_weights(table: Table, name: str | None) -> np.ndarray | None:
    if name is None:
        return (~table.subtotals).astype(float) if table.subtotals.any() else None
    column = table[name]
    weights = np.where(table.subtotals, 0.0, column.numbers())
    bad = ~(weights >= 0)
    if bad.any():
        row = int(bad.argmax())
        raise InputError(
            f"--weights needs a number of at least 0 in every row, but row {table.row_numbers[row]}"
            f" of {quoted(column.name)} has {quoted(column.cells[row].as_py())}; mend that cell"
        )
    if not weights.any():
        raise InputError(f"column {quoted(column.name)} is all 0; give --weights another")
    return weights


def _check_k(k: int, matrix: np.ndarray, weights: np.ndarray | None) -> None:
    distinct: set[bytes] = set()
    for row in range(len(matrix)) if weights is None else np.flatnonzero(weights):
        distinct.add((matrix[row] + 0.0).tobytes())  # adding 0 turns -0 into 0
        if len(distinct) >= k:
            return
    raise InputError(
        f"-k {k} is more than the table's {counted(len(distinct), 'distinct usable row')}; "
        "ask for fewer clusters"
    )


def _means(
    table: Table, preparation: Preparation, labels: np.ndarray, k: int, weights: np.ndarray | None
) -> pd.DataFrame:
    """Means of the cells that are there, as a pivot table of the labelled rows would give."""
    means = []
    for feature in preparation.features:
        for values in feature.original(table[feature.column]).T:
            known = ~np.isnan(values)
            counted_weights = known if weights is None else known * weights
            members = np.maximum(labels, 0)  # rows without a cluster have no known cell
            sums = np.bincount(members, np.where(known, values, 0) * counted_weights, k)
            totals = np.bincount(members, counted_weights, k)
            means.append(sums / np.where(totals > 0, totals, np.nan))
    return pd.DataFrame(
        np.column_stack(means), pd.RangeIndex(k, name="cluster"), unique_names(preparation.names)
    )
