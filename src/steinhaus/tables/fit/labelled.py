"""A table with each row's segment, as a fit or a model returns it."""

from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa

from steinhaus.io.disk_array import mapped
from steinhaus.tables.fit.segments import Segmented
from steinhaus.tables.prepare.distribution import Distribution
from steinhaus.tables.prepare.outcomes import Outcome
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Table, unique_names
from steinhaus.tables.track.tracking import Tracking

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
    tracking : Tracking or None
        The shares then and now, the drift by column, and the movements since a previous result.
    """

    table: Table
    labels: np.ndarray
    distances: np.ndarray
    names: list[str]
    notes: list[str]
    outcomes: list[Outcome] = field(default_factory=list, kw_only=True)
    retired: list[int] = field(default_factory=list, kw_only=True)
    tracking: Tracking | None = field(default=None, kw_only=True)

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
        optional = {
            "numbers": self.retired and self.numbers,
            "outcomes": [each.summary(self.retired) for each in self.outcomes],
            "tracking": self.tracking and self.tracking.summary(),
        }
        given = {key: value for key, value in optional.items() if value}
        return {**counts, **given, "names": self.names, "notes": self.notes}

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


Result = TypeVar("Result", bound=LabelledTable)


def with_arrays(result: Result) -> Result:
    """Replace the labels and distances by NumPy arrays, in place so as to keep cached values."""
    vars(result).update(labels=mapped(result.labels), distances=mapped(result.distances))
    return result
