"""All that is needed to label another table, and nothing of the first one's rows."""

import copy
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa

from steinhaus.apps.tables.density import Dbscan, Optics
from steinhaus.apps.tables.hierarchy import Hierarchical
from steinhaus.apps.tables.methods import METHODS
from steinhaus.apps.tables.notes import gap_notes
from steinhaus.apps.tables.outcomes import Outcome, check_outcomes
from steinhaus.apps.tables.preparation import (
    CategoryFeature,
    DateFeature,
    NumericFeature,
    Preparation,
)
from steinhaus.apps.tables.rows import Rows
from steinhaus.apps.tables.wording import listed, percent
from steinhaus.io.errors import InputError, counted, quoted
from steinhaus.io.read import TableSource, read_table
from steinhaus.io.table import ReadOptions, Table, unique_names

_BLOCK_CELLS = 1 << 19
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
        return np.bincount(self.labels[self.labels >= 0], minlength=self.k).tolist()

    @property
    def noise(self) -> int:
        """The number of usable rows that the method put into no cluster."""
        return int(np.count_nonzero((self.labels < 0) & ~np.isnan(self.distances)))

    @property
    def expected(self) -> dict[str, np.ndarray]:
        """By target, what each row's cluster leads one to expect; NaN for an unusable row."""
        return {
            outcome.name: np.where(np.isnan(self.distances), np.nan, outcome.expected[self.labels])
            for outcome in self.outcomes
        }

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        counts: dict[str, Any]
        counts = {"k": self.k, "rows": len(self.table), "sizes": self.sizes, "noise": self.noise}
        if self.outcomes:
            counts["outcomes"] = [outcome.summary() for outcome in self.outcomes]
        return counts | {"names": self.names, "notes": self.notes}

    def cells(self) -> dict[str, pa.ChunkedArray]:
        """The table's cells as they were, plus `cluster` and `distance`."""
        cells = [column.cells for column in self.table.columns]
        cells.append(pa.chunked_array([pa.array(self.labels, mask=np.isnan(self.distances))]))
        with np.errstate(over="ignore"):
            short = self.distances.astype(np.float32)  # seven digits are plenty
        cells.append(pa.chunked_array([self.distances if np.isinf(short).any() else short]))
        names = unique_names([*self.table.names, "cluster", "distance"])
        return dict(zip(names, cells, strict=True))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(k={self.k}, sizes={self.sizes}, names={self.names})"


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
            if np.isnan(values := table[name].numbers()).any():
                raise InputError(
                    f"row {table.row_numbers[np.isnan(values).argmax()]} of {quoted(name)} is "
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
        places = np.flatnonzero(prepared.usable)
        if not np.isfinite(prepared.matrix).all() or np.abs(prepared.matrix).max(initial=0) > 1e150:
            raise InputError("the table's values are far beyond the model's; check their units")
        rows = Rows(prepared.matrix, None, places, self.preparation, self.metric == "gower")
        labels, distances = np.full(len(table), -1), np.full(len(table), np.nan)
        if len(rows):
            try:
                labels[places] = self.estimator.predict(rows.input)
            except ValueError as error:
                raise InputError(f"the model cannot label these rows: {error}") from error
            distances[places] = measure(
                rows, labels[places], self.estimator, self.centers, self.metric
            )
        notes = table.notes + gap_notes(self.preparation, prepared) + self._news(table, distances)
        return LabelledTable(table, labels, distances, self.names, notes, outcomes=self.outcomes)

    def _news(self, table: Table, distances: np.ndarray) -> list[str]:
        """Signs that this table is unlike the one that the model was fitted to."""
        notes = [
            f"New to the model in {feature.column}, so none of its categories: {listed(unseen)}."
            for feature in self.preparation.features
            if isinstance(feature, CategoryFeature)
            and (unseen := feature.unseen(table[feature.column]))
        ]
        count, usable = np.count_nonzero(distances > self.far), np.count_nonzero(distances >= 0)
        if count > 0.1 * usable and (count > 2 or np.nanmax(distances) > 3 * self.far):
            notes.append(
                f"Warning: {percent(count / usable)} of the rows lie farther from their centre "
                f"than {FAR_QUANTILE:.0%} of the training rows did. Check the units and --decimal."
            )
        return notes

    def __repr__(self) -> str:
        return f"TableModel(method={self.method!r}, k={len(self.names)}, columns={self.columns})"


def own_centers(estimator: Any) -> np.ndarray | None:
    return getattr(estimator, "cluster_centers_", getattr(estimator, "means_", None))


def measure(
    rows: Rows, labels: np.ndarray, estimator: Any, centers: np.ndarray, metric: str
) -> np.ndarray:
    """Each row's distance to its own centre, or for noise to the nearest one."""
    from scipy.spatial.distance import cdist

    distances, step = np.empty(len(rows)), max(1, _BLOCK_CELLS // max(centers.shape))
    for start in range(0, len(rows), step):
        span = slice(start, start + step)
        block, own = rows.take(span), labels[span]
        if metric == "euclidean":
            distances[span] = np.linalg.norm(block.matrix - centers[own], axis=1)
            distances[span][own < 0] = cdist(block.matrix[own < 0], centers).min(axis=1)
        else:
            to_all = np.asarray(estimator.transform(block.input))
            distances[span] = np.where(
                own < 0, to_all.min(axis=1), to_all[np.arange(len(own)), own]
            )
    return distances


#: A model file names these classes and their fields, so neither may be renamed.
SAVED_KINDS: dict[str, type] = {
    kind.__name__: kind
    for kind in (
        TableModel,
        Outcome,
        Preparation,
        NumericFeature,
        DateFeature,
        CategoryFeature,
        Dbscan,
        Optics,
        Hierarchical,
    )
}
