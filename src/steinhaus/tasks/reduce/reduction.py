"""Replace a table's rows by weighted representatives, and measure what is lost."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from steinhaus.base.errors import InputError, counted, quoted
from steinhaus.core.nearest import nearest_of
from steinhaus.tables.explain.profiles import ClusterRows
from steinhaus.tables.prepare.categories import categories_of
from steinhaus.tables.prepare.preparation import Preparation, fit_preparation
from steinhaus.tables.prepare.rows import PreparedTable
from steinhaus.tables.store.table import Table, unique_names
from steinhaus.tables.wording import listed
from steinhaus.tasks.reduce.cells import divide
from steinhaus.tasks.reduce.representatives import (
    central_rows,
    mean_rows,
    real_rows,
    squared_errors,
)


@dataclass(frozen=True, repr=False, eq=False)
class Reduced:
    """The fields are described at `Reduction`."""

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

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        names = "weight_column", "inertia", "lost", "accuracy", "notes"
        sizes = {"k": self.k, "rows": len(self.labels), "columns": self.preparation.columns}
        return sizes | {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        return f"{type(self).__name__}(k={self.k}, rows={len(self.labels)}, lost={self.lost:.3g})"


def reduce_rows(
    prepared: PreparedTable, k: int, is_real: bool, per_class: str | None, seed: int, device: str
) -> Reduced:
    table, rows, notes = prepared.table, prepared.rows, list(prepared.notes)
    classes, names = (
        categories_of(table[per_class]) if per_class else (np.zeros(len(table), int), [])
    )
    counts = classes[rows.places] >= 0
    if unclassed := int(np.count_nonzero(~counts)):
        notes.append(f"Left out {counted(unclassed, 'row')} without a class.")
    if rows.weights is not None:
        counts &= rows.weights > 0
    if not counts.any():
        raise InputError(f"no usable row has a class in {quoted(per_class)}; check --per-class")
    rows = rows if counts.all() else rows.take(counts)
    classes, weights = (
        classes[rows.places],
        np.ones(len(rows)) if rows.weights is None else rows.weights,
    )

    cells = divide(rows, classes, k, seed, device)
    labels, table_weights = np.full(len(table), -1), np.zeros(len(table))
    labels[rows.places], table_weights[rows.places] = cells, weights
    groups, places = ClusterRows(labels, table_weights, cells.max() + 1), central_rows(rows, cells)
    if groups.k < k:
        notes.append(f"The table has only {counted(groups.k, 'distinct row')}, so all are kept.")
    left_out = prepared.choice.left_out
    kept = [
        name
        for name in table.names
        if left_out.get(name) in (None, "truth") or (is_real and left_out[name] != "weights")
    ]
    found = real_rows(table, places, kept)
    found = found if is_real else mean_rows(found, table, rows, groups)
    sums, points = groups.sums(1)[:-1], _points(rows.preparation, found)

    inertia = float((weights * squared_errors(rows.matrix, points, cells)).sum())
    mean = np.einsum("i,ij->j", weights / weights.sum(), rows.matrix)[None]
    total = float((weights * squared_errors(rows.matrix, mean, 0 * cells)).sum())
    own_classes, accuracy = None, None
    if per_class:
        own = classes[rows.places.searchsorted(places)]
        accuracy = float(
            np.average(own[nearest_of(points, rows.matrix)] == classes, weights=weights)
        )
        own_classes = np.array(names, object)[own]
    return Reduced(
        representatives=found,
        weights=sums.astype(np.int64) if rows.weights is None else sums,
        weight_column=unique_names([*kept, "weight"])[-1],
        labels=labels,
        preparation=rows.preparation,
        points=points,
        classes=own_classes,
        inertia=inertia,
        lost=inertia / total if np.ptp(rows.matrix, axis=0).any() and total else 0.0,
        accuracy=accuracy,
        notes=notes + _on_logarithms(prepared, found, sums),
    )


def _points(preparation: Preparation, table: Table) -> np.ndarray:
    own = (
        feature.prepared(feature.original(table[feature.column]))
        for feature in preparation.features
    )
    return np.hstack(list(own), dtype=np.float64)


def _on_logarithms(prepared: PreparedTable, found: Table, weights: np.ndarray) -> list[str]:
    """Representatives have shorter tails, so `--scale auto` may treat a column otherwise."""
    before = prepared.rows.preparation
    filled = [name for name in before.columns if found[name].cells.null_count < len(found)]
    measured = [name for name in filled if name not in prepared.choice.encoded]
    after = fit_preparation(found, replace(prepared.choice, used=measured), before.scale, weights)
    logged = [
        {feature.column for feature in own.features if getattr(feature, "log_unit", None)}
        for own in (before, after)
    ]
    if not (changed := sorted(logged[0] ^ logged[1])):
        return []
    return [
        f"Warning: whether {listed(changed)} has a heavy tail differs in the result, so it may "
        "cluster differently. Raise -k, or give both commands --scale standard."
    ]
