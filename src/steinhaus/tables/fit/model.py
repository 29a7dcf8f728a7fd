"""The model that labels other tables."""

import copy
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator

from steinhaus.base.errors import InputError, counted, option, quoted
from steinhaus.base.public import public
from steinhaus.io.disk_array import ArrayBuilder
from steinhaus.io.model_checks import require, require_array
from steinhaus.tables.fit.labelled import LabelledTable
from steinhaus.tables.fit.methods import METHODS
from steinhaus.tables.fit.observed import without_estimates
from steinhaus.tables.fit.segments import Segmented, fitted_centers
from steinhaus.tables.formatting import listed, percent
from steinhaus.tables.prepare.distribution import MAX_VALUE, Distribution
from steinhaus.tables.prepare.notes import missing_value_notes
from steinhaus.tables.prepare.outcomes import Outcome
from steinhaus.tables.prepare.preparation import (
    CategoryFeature,
    NumericFeature,
    Preparation,
    Prepared,
)
from steinhaus.tables.prepare.rows import Rows
from steinhaus.tables.read.reader import TableSource, read_table
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import ReadOptions, Table
from steinhaus.tables.track.drift import Baseline, measure_drift
from steinhaus.tables.track.tracking import Tracking, shares_of

FAR_QUANTILE = 0.99


class Assignment(NamedTuple):
    """A table's usable rows, each with the estimator's cluster and its distance to that."""

    prepared: Prepared
    rows: Rows
    labels: Source
    distances: Source


@public
@dataclass(frozen=True, repr=False, eq=False)
class TableModel(Segmented):
    """A table's preparation with the estimator that was fitted after it.

    Attributes
    ----------
    estimator
        It takes prepared rows.
    centers : ndarray of shape (estimator's clusters, prepared columns)
        From which Euclidean distances are measured.
    names : list of str
        By segment number.
    segment_of : list of int
        After a merge or a refit, the segment of each of the estimator's clusters.
    numbers : list of int
        Those in use. The number of a segment that was merged away or vanished is not used again.
    far : float
        The distance within which 99% of the training rows lay.
    missing : list of str
        The further spellings of a missing number that the training table was read with.
    outcomes : list of Outcome
        What to expect of each target, by cluster.
    baseline : Baseline or None
        The segments' sizes and the columns' distributions in the training rows.
    weights : str or None
        The column by which the training rows were weighted.
    """

    preparation: Preparation
    method: str
    metric: str
    estimator: BaseEstimator
    centers: np.ndarray
    names: list[str]
    far: float
    missing: list[str] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    baseline: Baseline | None = None
    weights: str | None = None

    def _check_stored(self) -> None:
        k = self.check_segments()
        width = len(self.preparation.names)
        require_array(self.centers, (k, width), "centers", finite=True)
        given = len(self.columns) if self.metric == "gower" else width
        taken = self.estimator.n_features_in_
        require(taken == given, f"the estimator takes {taken} columns, expected {given}")
        require(self.far >= 0, f"far is {self.far}, expected a distance")
        can_measure = self.metric == "euclidean" or hasattr(self.estimator, "transform")
        require(can_measure, f"the estimator does not support the metric {quoted(self.metric)}")
        if self.baseline:
            self.baseline.check(self.preparation, len(self.names))

    @property
    def columns(self) -> list[str]:
        return self.preparation.columns

    @classmethod
    def from_estimator(cls, estimator: BaseEstimator, table: Table) -> Self:
        """Wrap an estimator that was fitted without a preparation, so to numbers as they are."""
        names = list(getattr(estimator, "feature_names_in_", []))
        numeric = [column.name for column in table.columns if column.kind == "number"]
        if not names and len(numeric) != estimator.n_features_in_:
            raise InputError(
                f"the model takes {counted(estimator.n_features_in_, 'unnamed column')}, but the "
                f"table has {len(numeric)} of numbers; fit it to a DataFrame to match them by name"
            )
        metric = getattr(estimator, "metric", None)
        centers = fitted_centers(estimator)
        if metric in ("gower", "precomputed") or centers is None or centers.dtype == object:
            raise InputError("this model takes its rows only in Python; use steinhaus.load")
        omits = getattr(estimator, "nan_policy", None) == "omit"
        for name in [] if omits else names or numeric:
            if (row := spans.first(np.isnan, table[name].numbers())) is not None:
                raise InputError(
                    f"row {table.row_numbers[row]} of {quoted(name)} is "
                    "empty, and a plain estimator cannot fill in missing values; fill it in"
                )
        preparation = Preparation(
            "none", [NumericFeature(n, 0, None, 0, 1) for n in names or numeric]
        )
        kind = type(estimator).__name__
        usual = (method.metric for method in METHODS.values() if method.kind == kind)
        metric = metric or next(usual, "euclidean")
        bare = copy.copy(estimator)
        vars(bare).pop("feature_names_in_", None)  # they are matched here
        return cls(preparation, kind, metric, bare, centers, [""] * len(centers), np.inf)

    def predict(self, table: TableSource) -> np.ndarray:
        """Return the cluster of each row of a file or frame. Columns are matched by name."""
        data = read_table(table, ReadOptions(missing=self.missing))
        found = self.assign(data)
        return found.rows.over_table(data, self.to_segments(found.labels), found.distances)[0]

    def assign(self, table: Table) -> Assignment:
        """Prepare a table's usable rows, and find the estimator's cluster for each."""
        if absent := [name for name in self.columns if not table.has(name)]:
            raise InputError(
                f"the table lacks the model's {counted(len(absent), 'column')} "
                f"{listed(map(quoted, absent))}; it has {listed(map(quoted, table.names))}; "
                f"rename them, or check {option('header_row')}"
            )
        self.preparation.check_filled(table)
        prepared = self.preparation.apply(table)
        places = spans.places(np.asarray, prepared.usable)
        if not all(_is_bounded(part) for (part,) in spans.parts(prepared.matrix)):
            raise InputError("the table's values are far beyond the model's; check their units")
        rows = Rows(prepared.matrix, None, places, self.preparation, self.metric == "gower")
        omits = getattr(self.estimator, "nan_policy", None) == "omit"
        labels = (without_estimates(rows, table) if omits else rows).predicted(self.estimator)
        distances = center_distances(rows, labels, self.estimator, self.centers, self.metric)
        return Assignment(prepared, rows, labels, distances)

    def label(self, table: Table) -> LabelledTable:
        found = self.assign(table)
        segments = self.to_segments(found.labels)
        labels, distances = found.rows.over_table(table, segments, found.distances)
        notes = table.notes + self.preparation.code_notes(table)
        notes += missing_value_notes(self.preparation, found.prepared)
        result = LabelledTable.of(self, table, labels, distances, notes)
        tracking = self.compare(result, found.rows)
        notes += self.comparison_notes(tracking) + self._drift_notes(table, distances)
        return replace(result, tracking=tracking)

    def compare(self, result: LabelledTable, rows: Rows) -> Tracking:
        """Set a table's shares and columns beside those of the training rows."""
        now = shares_of([*result.sizes, result.noise])
        if self.baseline is None:
            return Tracking(None, now)
        *sizes, noise = self.baseline.sizes
        then = shares_of([*sizes, *[0] * (len(result.names) - len(sizes)), noise])
        return Tracking(then, now, measure_drift(self.baseline, result.table, rows))

    def comparison_notes(self, tracking: Tracking) -> list[str]:
        if self.baseline is not None or not any(self.names):
            return tracking.drift_notes()
        return [
            "This model is from version 0.2.0, which stored neither the segments' shares nor the "
            "columns' distributions, so drift by column is not checked. To add them, give "
            "steinhaus edit the model and the table that it was fitted to."
        ]

    def _drift_notes(self, table: Table, distances: Source) -> list[str]:
        """Return signs that this table is unlike the one that the model was fitted to."""
        notes = [
            f"Rare or new in {feature.column}, so none of the model's categories: {listed(unseen)}."
            for feature in self.preparation.features
            if isinstance(feature, CategoryFeature)
            and (unseen := feature.unseen(table[feature.column]))
        ]
        count = spans.count(lambda part: part > self.far, distances)
        usable = Distribution(distances)
        if count > 0.1 * usable.count and (count > 2 or usable.high > 3 * self.far):
            notes.append(
                f"Warning: {percent(count / usable.count)} of the rows lie farther from their "
                f"centre than {FAR_QUANTILE:.0%} of the training rows did. "
                f"Check the units and {option('decimal')}."
            )
        return notes

    def __repr__(self) -> str:
        return f"TableModel(method={self.method!r}, k={len(self.numbers)}, columns={self.columns})"


def _is_bounded(matrix: np.ndarray) -> bool:
    return bool(matrix.min(initial=0) >= -MAX_VALUE and matrix.max(initial=0) <= MAX_VALUE)


def center_distances(
    rows: Rows, labels: Source, estimator: BaseEstimator, centers: np.ndarray, metric: str
) -> Source:
    """Return each row's distance to its cluster's centre, or for noise to the nearest one."""
    from scipy.spatial.distance import cdist

    distances = ArrayBuilder(spans.budget_of(rows.matrix), len(rows))
    is_short = metric == "euclidean" and not rows.is_stored
    for span in spans.spans(len(rows), 32 * max(centers.shape), is_short):
        block, ids = rows.take(span), labels[span]
        if metric == "euclidean" or not len(ids):
            offsets = block.matrix - centers.take(ids, axis=0)
            found = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
            if (is_noise := ids < 0).any():
                found[is_noise] = cdist(block.matrix[is_noise], centers).min(axis=1)
        else:
            to_all = np.asarray(estimator.transform(block.input), float)
            found = np.where(ids < 0, to_all.min(axis=1), to_all[np.arange(len(ids)), ids])
        distances.add(found)
    return distances.result()
