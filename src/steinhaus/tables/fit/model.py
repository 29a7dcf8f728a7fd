"""All that is needed to label another table, and nothing of the first one's rows."""

import copy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa

from steinhaus.base.errors import InputError, counted, quoted
from steinhaus.base.public import public
from steinhaus.tables.fit.methods import METHODS
from steinhaus.tables.prepare.distribution import Distribution
from steinhaus.tables.prepare.notes import gap_notes
from steinhaus.tables.prepare.outcomes import Outcome, check_outcomes
from steinhaus.tables.prepare.preparation import (
    CategoryFeature,
    NumericFeature,
    Preparation,
)
from steinhaus.tables.prepare.rows import Rows
from steinhaus.tables.read.reader import TableSource, read_table
from steinhaus.tables.store import spans
from steinhaus.tables.store.disk_array import Recorder, mapped
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import ReadOptions, Table, unique_names
from steinhaus.tables.wording import listed, percent

FAR_QUANTILE = 0.99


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
        Each cluster's name, from what sets it apart.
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

    @property
    def k(self) -> int:
        return len(self.names)

    @property
    def sizes(self) -> list[int]:
        """The number of rows in each cluster."""
        return spans.total(
            lambda own: np.bincount(own[own >= 0], None, self.k), self.labels
        ).tolist()

    @property
    def noise(self) -> int:
        """The number of usable rows that the method put into no cluster."""
        return spans.count(lambda own, far: (own < 0) & ~np.isnan(far), self.labels, self.distances)

    @property
    def expected(self) -> dict[str, np.ndarray]:
        """By target, what each row's cluster leads one to expect; NaN for an unusable row."""

        def look_up(expected: np.ndarray, labels: np.ndarray, distances: np.ndarray) -> np.ndarray:
            return np.where(np.isnan(distances), np.nan, expected[labels])

        return {
            own.name: spans.derived(partial(look_up, own.expected), self.labels, self.distances)
            for own in self.outcomes
        }

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        counts: dict[str, Any]
        counts = {"k": self.k, "rows": len(self.table), "sizes": self.sizes, "noise": self.noise}
        if self.outcomes:
            counts["outcomes"] = [outcome.summary() for outcome in self.outcomes]
        return counts | {"names": self.names, "notes": self.notes}

    def cells(self) -> dict[str, Source]:
        """The table's cells as they were, plus `cluster` and `distance`."""
        cells = [column.cells for column in self.table.columns]
        cells.append(
            spans.derived(
                lambda own, far: pa.chunked_array([pa.array(own, mask=np.isnan(far))]),
                self.labels,
                self.distances,
            )
        )
        # Seven digits are plenty.
        fits = Distribution(self.distances).high <= float(np.finfo(np.float32).max)
        kind = np.float32 if fits else np.float64
        cells.append(
            spans.derived(lambda far: pa.chunked_array([far.astype(kind)]), self.distances)
        )
        names = unique_names([*self.table.names, "cluster", "distance"])
        return dict(zip(names, cells, strict=True))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(k={self.k}, sizes={self.sizes}, names={self.names})"


@public
@dataclass(frozen=True, repr=False, eq=False)
class TableModel:
    """A table's preparation with the estimator that was fitted after it.

    Attributes
    ----------
    estimator
        It takes prepared rows.
    centers : ndarray of shape (k, prepared columns)
        From which Euclidean distances are measured.
    names : list of str
        The clusters' names.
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
    estimator: Any
    centers: np.ndarray
    names: list[str]
    far: float
    missing: list[str] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_outcomes(self.outcomes, len(self.names))

    @property
    def columns(self) -> list[str]:
        return self.preparation.columns

    @classmethod
    def around(cls, estimator: Any, table: Table) -> Self:
        """For an estimator that was fitted without a preparation, so to numbers as they are."""
        names = list(getattr(estimator, "feature_names_in_", []))
        numeric = [column.name for column in table.columns if column.kind == "number"]
        if not names and len(numeric) != estimator.n_features_in_:
            raise InputError(
                f"the model takes {counted(estimator.n_features_in_, 'unnamed column')}, but the "
                f"table has {len(numeric)} of numbers; fit it to a DataFrame to match them by name"
            )
        metric, centers = getattr(estimator, "metric", None), own_centers(estimator)
        if metric in ("gower", "precomputed") or centers is None:
            raise InputError("this model takes its rows only in Python; use steinhaus.load")
        for name in names or numeric:
            if (row := spans.first(np.isnan, table[name].numbers())) is not None:
                raise InputError(
                    f"row {table.row_numbers[row]} of {quoted(name)} is "
                    "empty, and only a model of steinhaus cluster knows what to fill in; mend it"
                )
        features: list[Any] = [NumericFeature(name, 0, None, 0, 1) for name in names or numeric]
        kind = type(estimator).__name__
        usual = (method.metric for method in METHODS.values() if method.kind == kind)
        metric = metric or next(usual, "euclidean")
        bare = copy.copy(estimator)
        vars(bare).pop("feature_names_in_", None)  # they are matched here
        return cls(
            Preparation("none", features), kind, metric, bare, centers, [""] * len(centers), np.inf
        )

    def predict(self, table: TableSource) -> np.ndarray:
        """The cluster of each row of a file or frame, whose columns are matched by name."""
        return self.label(read_table(table, ReadOptions(missing=self.missing))).labels

    def label(self, table: Table) -> LabelledTable:
        if absent := [name for name in self.columns if not table.has(name)]:
            raise InputError(
                f"the table lacks the model's {counted(len(absent), 'column')} "
                f"{listed(map(quoted, absent))}; its own are {listed(map(quoted, table.names))}; "
                "rename them, or check --header-row"
            )
        prepared = self.preparation.apply(table)
        places = spans.places(np.asarray, prepared.usable)
        if spans.anywhere(lambda own: ~(np.abs(own) <= 1e150), prepared.matrix):
            raise InputError("the table's values are far beyond the model's; check their units")
        rows = Rows(prepared.matrix, None, places, self.preparation, self.metric == "gower")
        try:
            own = rows.predicted(self.estimator) if len(rows) else np.empty(0, int)
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"the model cannot label these rows: {error}") from error
        far = measure(rows, own, self.estimator, self.centers, self.metric)
        labels, distances = rows.over_table(own, table, -1), rows.over_table(far, table, np.nan)
        notes = table.notes + gap_notes(self.preparation, prepared) + self._news(table, distances)
        return LabelledTable(table, labels, distances, self.names, notes, outcomes=self.outcomes)

    def _news(self, table: Table, distances: Source) -> list[str]:
        """Signs that this table is unlike the one that the model was fitted to."""
        notes = [
            f"New to the model in {feature.column}, so none of its categories: {listed(unseen)}."
            for feature in self.preparation.features
            if isinstance(feature, CategoryFeature)
            and (unseen := feature.unseen(table[feature.column]))
        ]
        count, usable = spans.count(lambda own: own > self.far, distances), Distribution(distances)
        if count > 0.1 * usable.count and (count > 2 or usable.high > 3 * self.far):
            notes.append(
                f"Warning: {percent(count / usable.count)} of the rows lie farther from their "
                f"centre than {FAR_QUANTILE:.0%} of the training rows did. "
                "Check the units and --decimal."
            )
        return notes

    def __repr__(self) -> str:
        return f"TableModel(method={self.method!r}, k={len(self.names)}, columns={self.columns})"


def own_centers(estimator: Any) -> np.ndarray | None:
    return getattr(estimator, "cluster_centers_", getattr(estimator, "means_", None))


def measure(rows: Rows, labels: Source, estimator: Any, centers: np.ndarray, metric: str) -> Source:
    """Each row's distance to its own centre, or for noise to the nearest one."""
    from scipy.spatial.distance import cdist

    distances = Recorder(spans.room_of(rows.matrix), len(rows))
    for span in spans.spans(len(rows), 32 * max(centers.shape)):
        block, own = rows.take(span), labels[span]
        if metric == "euclidean" or not len(own):
            found = np.linalg.norm(block.matrix - centers[own], axis=1)
            found[own < 0] = cdist(block.matrix[own < 0], centers).min(axis=1)
        else:
            to_all = np.asarray(estimator.transform(block.input), float)
            found = np.where(own < 0, to_all.min(axis=1), to_all[np.arange(len(own)), own])
        distances.add(found)
    return distances.result()


Result = TypeVar("Result", bound=LabelledTable)


def with_arrays(result: Result) -> Result:
    """The caller gets true arrays. The same object keeps what it has worked out already."""
    vars(result).update(labels=mapped(result.labels), distances=mapped(result.distances))
    return result
