"""The model that labels other tables, and the labelled table that it returns."""

import copy
from dataclasses import dataclass, field
from functools import partial
from typing import Self, TypeVar

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator

from steinhaus.base.errors import InputError, counted, option, quoted
from steinhaus.base.public import public
from steinhaus.io.disk_array import ArrayBuilder, mapped
from steinhaus.io.model_checks import require, require_array
from steinhaus.tables.fit.methods import METHODS
from steinhaus.tables.fit.observed import without_estimates
from steinhaus.tables.fit.segments import Segmented, fitted_centers
from steinhaus.tables.formatting import listed, percent
from steinhaus.tables.prepare.distribution import MAX_VALUE, Distribution
from steinhaus.tables.prepare.notes import missing_value_notes
from steinhaus.tables.prepare.outcomes import Outcome
from steinhaus.tables.prepare.preparation import CategoryFeature, NumericFeature, Preparation
from steinhaus.tables.prepare.rows import Rows
from steinhaus.tables.read.reader import TableSource, read_table
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import ReadOptions, Table, unique_names

FAR_QUANTILE = 0.99
NOISE = "noise"  # the name of cluster -1


@dataclass(frozen=True, repr=False, eq=False)
class LabelledTable:
    """A table with each row's cluster.

    Attributes
    ----------
    labels : ndarray of shape (rows,)
        Each row's cluster; -1 for noise, and for a row with no usable value.
    distances : ndarray of shape (rows,)
        Each row's distance to its centre after preparation, or for noise to the nearest centre.
        NaN for a row with no usable value.
    names : list of str
        Each cluster's name, by number.
    numbers : list of int
        The numbers in use: 0 to k - 1, unless a merge or a refit has left gaps.
    notes : list of str
        What was decided.
    outcomes : list of Outcome
        The rate or mean of each target, by cluster.
    """

    table: Table
    labels: np.ndarray
    distances: np.ndarray
    names: list[str]
    notes: list[str]
    outcomes: list[Outcome] = field(default_factory=list, kw_only=True)
    retired: list[int] = field(default_factory=list, kw_only=True)

    @staticmethod
    def of(
        model: Segmented, table: Table, labels: np.ndarray, distances: np.ndarray, notes: list[str]
    ) -> "LabelledTable":
        rest = model.names, notes
        return LabelledTable(
            table, labels, distances, *rest, outcomes=model.outcomes, retired=model.retired
        )

    @property
    def k(self) -> int:
        return len(self.names) - len(self.retired)

    @property
    def numbers(self) -> list[int]:
        return sorted({*range(len(self.names))} - {*self.retired})

    @property
    def sizes(self) -> list[int]:
        """Return the number of rows in each cluster, by number."""
        length = len(self.names)
        sizes = spans.total(lambda part: np.bincount(part[part >= 0], None, length), self.labels)
        return sizes.tolist()

    @property
    def noise(self) -> int:
        """Return the number of usable rows that the method put into no cluster."""
        return spans.count(lambda ids, d: (ids < 0) & ~np.isnan(d), self.labels, self.distances)

    @property
    def expected(self) -> dict[str, Source]:
        """Return each row's expected value of each target, or NaN for an unusable row."""

        def look_up(expected: np.ndarray, labels: np.ndarray, distances: np.ndarray) -> np.ndarray:
            return np.where(np.isnan(distances), np.nan, expected[labels])

        return {
            outcome.name: spans.derived(
                partial(look_up, outcome.expected), self.labels, self.distances
            )
            for outcome in self.outcomes
        }

    def summary(self) -> dict[str, object]:
        """Return what `--json` prints."""
        counts = {"k": self.k, "rows": len(self.table), "sizes": self.sizes, "noise": self.noise}
        outcomes = {"outcomes": [each.summary() for each in self.outcomes]} if self.outcomes else {}
        gaps = {"numbers": self.numbers} if self.retired else {}
        return {**counts, **gaps, **outcomes, "names": self.names, "notes": self.notes}

    def cells(self, with_expected: bool = False) -> dict[str, Source]:
        """Return the table's cells as they were, plus `cluster`, `distance` and `segment`."""
        segment_names = pa.array([*self.names, NOISE], pa.string())

        def name_cells(labels: np.ndarray, distances: np.ndarray) -> pa.ChunkedArray:
            places = pa.array(labels % len(segment_names), mask=np.isnan(distances))
            return pa.chunked_array([segment_names.take(places)])

        def label_cells(labels: np.ndarray, distances: np.ndarray) -> pa.ChunkedArray:
            return pa.chunked_array([pa.array(labels, mask=np.isnan(distances))])

        # Seven digits are plenty.
        fits = Distribution(self.distances).high <= float(np.finfo(np.float32).max)
        dtype = np.float32 if fits else np.float64
        expected = self.expected if with_expected else {}
        cells = [
            *(column.cells for column in self.table.columns),
            spans.derived(label_cells, self.labels, self.distances),
            spans.derived(lambda part: pa.chunked_array([part.astype(dtype)]), self.distances),
            *(spans.derived(lambda part: pa.chunked_array([part]), e) for e in expected.values()),
            spans.derived(name_cells, self.labels, self.distances),
        ]
        added = ["cluster", "distance", *(f"expected_{name}" for name in expected), "segment"]
        return dict(zip(unique_names([*self.table.names, *added]), cells, strict=True))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(k={self.k}, sizes={self.sizes}, names={self.names})"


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
        return self.label(read_table(table, ReadOptions(missing=self.missing))).labels

    def label(self, table: Table) -> LabelledTable:
        if absent := [name for name in self.columns if not table.has(name)]:
            raise InputError(
                f"the table lacks the model's {counted(len(absent), 'column')} "
                f"{listed(map(quoted, absent))}; it has {listed(map(quoted, table.names))}; "
                f"rename them, or check {option('header_row')}"
            )
        self.preparation.check_filled(table)
        prepared = self.preparation.apply(table)
        places = spans.places(np.asarray, prepared.usable)
        if spans.anywhere(lambda part: ~(np.abs(part) <= MAX_VALUE), prepared.matrix):
            raise InputError("the table's values are far beyond the model's; check their units")
        rows = Rows(prepared.matrix, None, places, self.preparation, self.metric == "gower")
        omits = getattr(self.estimator, "nan_policy", None) == "omit"
        labels = (without_estimates(rows, table) if omits else rows).predicted(self.estimator)
        distances = center_distances(rows, labels, self.estimator, self.centers, self.metric)
        labels, distances = rows.over_table(table, self.to_segments(labels), distances)
        notes = table.notes + self.preparation.code_notes(table)
        notes += missing_value_notes(self.preparation, prepared)
        notes += self._drift_notes(table, distances)
        return LabelledTable.of(self, table, labels, distances, notes)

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


def check_cluster_count(estimator: BaseEstimator, names: list[str], outcomes: list[Outcome]) -> int:
    """Return a loaded estimator's k, and require that the names and outcomes agree with it."""
    centers = fitted_centers(estimator)
    k = estimator.n_clusters_ if centers is None else len(centers)
    require(len(names) == k, f"names has {len(names)} entries, expected {k}")
    for outcome in outcomes:
        require_array(outcome.expected, (k + 1,), "an outcome")
    return k


def center_distances(
    rows: Rows, labels: Source, estimator: BaseEstimator, centers: np.ndarray, metric: str
) -> Source:
    """Return each row's distance to its cluster's centre, or for noise to the nearest one."""
    from scipy.spatial.distance import cdist

    distances = ArrayBuilder(spans.budget_of(rows.matrix), len(rows))
    for span in spans.spans(len(rows), 32 * max(centers.shape)):
        block, ids = rows.take(span), labels[span]
        if metric == "euclidean" or not len(ids):
            found = np.linalg.norm(block.matrix - centers[ids], axis=1)
            found[ids < 0] = cdist(block.matrix[ids < 0], centers).min(axis=1)
        else:
            to_all = np.asarray(estimator.transform(block.input), float)
            found = np.where(ids < 0, to_all.min(axis=1), to_all[np.arange(len(ids)), ids])
        distances.add(found)
    return distances.result()


Result = TypeVar("Result", bound=LabelledTable)


def with_arrays(result: Result) -> Result:
    """Replace the labels and distances by NumPy arrays, in place so as to keep cached values."""
    vars(result).update(labels=mapped(result.labels), distances=mapped(result.distances))
    return result
