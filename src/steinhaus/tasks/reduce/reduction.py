"""Replace a table's rows by weighted representatives, and measure what is lost."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Unpack

import numpy as np
import pandas as pd
import pyarrow as pa

from steinhaus.base.errors import InputError, counted, option, quoted
from steinhaus.base.public import public
from steinhaus.core.nearest import nearest_of
from steinhaus.tables import options as shared
from steinhaus.tables.explain.profiles import ClusterRows
from steinhaus.tables.formatting import listed
from steinhaus.tables.prepare.categories import categories_of
from steinhaus.tables.prepare.preparation import Preparation
from steinhaus.tables.prepare.rows import PreparedTable
from steinhaus.tables.prepare.scaling import fit_preparation
from steinhaus.tables.read.reader import TableSource
from steinhaus.tables.store.table import Table, unique_names
from steinhaus.tasks.reduce.clusters import cluster_by_class
from steinhaus.tasks.reduce.representatives import (
    central_rows,
    mean_rows,
    real_rows,
    squared_errors,
)


@public
@dataclass(frozen=True, repr=False, eq=False)
class Reduction:
    """Weighted rows that stand for a table.

    Attributes
    ----------
    k : int
    frame : DataFrame
        The representatives in the table's units, with their weights in `weight_column`.
    points, weights : ndarray
        The representatives as prepared, and how many rows or how much weight each stands for.
    labels : ndarray of shape (rows,)
        Each row's representative; -1 for a row without values, weight or class.
    inertia : float
        The weighted sum of squared distances from the rows to their representatives, as prepared.
    lost : float
        That as a share of the table's variance.
    classes : ndarray of str or None
        With `per_class`, each representative's class.
    accuracy : float or None
        With `per_class`, the share of the table's own rows whose nearest representative has their
        class. New rows will do a little worse.
    notes : list of str
        What was decided.
    """

    representatives: Table
    weights: np.ndarray
    weight_column: str
    labels: np.ndarray
    preparation: Preparation
    points: np.ndarray
    classes: np.ndarray | None
    inertia: float
    lost: float
    accuracy: float | None
    notes: list[str]

    @property
    def k(self) -> int:
        return len(self.weights)

    def cells(self) -> dict[str, pa.ChunkedArray]:
        cells = {column.name: column.cells for column in self.representatives.columns}
        return cells | {self.weight_column: pa.chunked_array([self.weights])}

    @cached_property
    def frame(self) -> pd.DataFrame:
        frame = pa.table(self.cells()).to_pandas()
        for name in self.preparation.columns:
            if (values := self.representatives[name].values) is not None:
                frame[name] = values
        return frame

    def summary(self) -> dict[str, object]:
        """Return what `--json` prints."""
        names = "weight_column", "inertia", "lost", "accuracy", "notes"
        sizes = {"k": self.k, "rows": len(self.labels), "columns": self.preparation.columns}
        return sizes | {name: getattr(self, name) for name in names}

    def classify(self, table: TableSource, **options: Unpack[shared.ReadingOptions]) -> np.ndarray:
        """Return the class of each row's nearest prototype as text, or None if it has no values."""
        if self.classes is None:
            raise InputError("these representatives have no classes; make them with per_class")
        shared.check_options(options, shared.ReadingOptions)
        prepared = self.preparation.apply(shared.read(table, options))
        classes = np.full(len(prepared.usable), None)
        classes[prepared.usable] = self.classes[
            nearest_of(self.points, np.asarray(prepared.matrix))
        ]
        return classes

    def _repr_html_(self) -> str:
        return str(self.frame.to_html(max_rows=10, max_cols=20, index=False))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(k={self.k}, rows={len(self.labels)}, lost={self.lost:.3g})"


def reduce_rows(
    prepared: PreparedTable, k: int, is_real: bool, per_class: str | None, seed: int, device: str
) -> Reduction:
    table, rows = prepared.table, prepared.rows
    notes = list(prepared.notes)
    classes, names = (
        categories_of(table[per_class]) if per_class else (np.zeros(len(table), int), [])
    )
    classes = np.asarray(classes)[rows.places]
    is_used = classes >= 0
    if unclassed := int(np.count_nonzero(~is_used)):
        notes.append(f"Left out {counted(unclassed, 'row')} without a class.")
    if rows.weights is not None:
        is_used &= np.asarray(rows.weights) > 0
    if not is_used.any():
        raise InputError(
            f"no usable row has a class in {quoted(per_class)}; check {option('per_class')}"
        )
    rows = rows if is_used.all() else rows.take(is_used)
    classes = classes[is_used]
    matrix, indices = np.asarray(rows.matrix), np.asarray(rows.places)
    weights = np.ones(len(rows)) if rows.weights is None else np.asarray(rows.weights)

    clusters = cluster_by_class(rows, classes, k, seed, device)
    labels = np.full(len(table), -1)
    table_weights = np.zeros(len(table))
    labels[indices] = clusters
    table_weights[indices] = weights
    groups = ClusterRows(labels, table_weights, clusters.max() + 1)
    central = central_rows(matrix, None if rows.weights is None else weights, clusters)
    if groups.k < k:
        notes.append(f"The table has only {counted(groups.k, 'distinct row')}, so all are kept.")
    left_out = prepared.choice.left_out
    kept = [
        name
        for name in table.names
        if left_out.get(name) in (None, "truth") or (is_real and left_out[name] != "weights")
    ]
    found = real_rows(table, indices[central], kept)
    found = found if is_real else mean_rows(found, table, rows, groups)
    sums = groups.sums(1)[:-1]
    points = _points(rows.preparation, found)

    inertia = float((weights * squared_errors(matrix, points, clusters)).sum())
    mean = np.einsum("i,ij->j", weights / weights.sum(), matrix)[None]
    total = float((weights * squared_errors(matrix, mean, 0 * clusters)).sum())
    prototype_classes = accuracy = None
    if per_class:
        codes = classes[central]
        is_right = codes[nearest_of(points, matrix)] == classes
        accuracy = float(np.average(is_right, weights=weights))
        prototype_classes = np.array(names, object)[codes]
    return Reduction(
        representatives=found,
        weights=sums.astype(np.int64) if rows.weights is None else sums,
        weight_column=unique_names([*kept, "weight"])[-1],
        labels=labels,
        preparation=rows.preparation,
        points=points,
        classes=prototype_classes,
        inertia=inertia,
        lost=inertia / total if np.ptp(matrix, axis=0).any() and total else 0.0,
        accuracy=accuracy,
        notes=notes + _on_logarithms(prepared, found, sums),
    )


def _points(preparation: Preparation, table: Table) -> np.ndarray:
    return np.asarray(preparation.apply(table).matrix)


def _on_logarithms(prepared: PreparedTable, found: Table, weights: np.ndarray) -> list[str]:
    """Warn if the representatives' shorter tails change which columns get a logarithm."""
    before = prepared.rows.preparation
    if before.scale != "auto":  # no other takes logarithms
        return []
    filled = [name for name in before.columns if found[name].cells.null_count < len(found)]
    measured = [name for name in filled if name not in prepared.choice.encoded]
    after = fit_preparation(found, replace(prepared.choice, used=measured), before.scale, weights)
    logged = [
        {feature.column for feature in each.features if getattr(feature, "log_unit", None)}
        for each in (before, after)
    ]
    if not (changed := sorted(logged[0] ^ logged[1])):
        return []
    return [
        f"Warning: whether {listed(changed)} has a heavy tail differs in the result, so it may "
        f"cluster differently. Raise {option('k')}, or reduce and cluster with "
        f"{option('scale', 'standard')}."
    ]
