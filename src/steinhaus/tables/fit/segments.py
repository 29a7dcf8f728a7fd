"""The segments of a model: which of its estimator's clusters each one consists of."""

import copy
import re
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from steinhaus.io.model_checks import require, require_array
from steinhaus.tables.prepare.outcomes import Outcome
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Table, as_array


class _Parts:
    """What each model has among its own fields."""

    estimator: BaseEstimator
    names: list[str]
    outcomes: list[Outcome]


@dataclass(frozen=True, repr=False, eq=False)
class Segmented(_Parts):
    """What the models of tables, places and texts share.

    Labels are segment numbers, and they index `names` and the arrays of `outcomes`. A number whose
    segment was merged into another or has vanished is retired: it keeps its place in those lists,
    and is never given out again.

    Attributes
    ----------
    segment_of : list of int
        The segment of each of the estimator's clusters. If empty, they have the same numbers.
    named : list of int
        The segments whose names the user gave.
    merged : list of [int, int]
        Each number that a merge retired, with the segment that took its rows.
    taken : list of str
        The training table's own columns such as `segment`, whose names a query must not add.
    """

    segment_of: list[int] = field(default_factory=list, kw_only=True)
    named: list[int] = field(default_factory=list, kw_only=True)
    merged: list[list[int]] = field(default_factory=list, kw_only=True)
    taken: list[str] = field(default_factory=list, kw_only=True)

    def changed(self, **fields: object) -> Self:
        """Return a copy with other values in these fields."""
        changed = copy.copy(self)
        vars(changed).update(fields)
        return changed

    def __setstate__(self, state: dict[str, object]) -> None:
        """Give a pickle of version 0.2.0 the lists that it lacks."""
        vars(self).update({"segment_of": [], "named": [], "merged": [], "taken": []} | state)

    @property
    def center_segments(self) -> np.ndarray:
        """Return the segment of each of the estimator's clusters."""
        return np.array(self.segment_of or range(len(self.names)), int)

    @property
    def numbers(self) -> list[int]:
        """Return the numbers that are in use, in ascending order."""
        return np.unique(self.center_segments).tolist()

    @property
    def retired(self) -> list[int]:
        return sorted({*range(len(self.names))} - {*self.numbers})

    def to_segments(self, labels: Source) -> np.ndarray:
        """Turn the estimator's labels into segment numbers; -1 stays."""
        if not self.segment_of:
            return as_array(labels)
        return as_array(spans.derived(np.array([*self.segment_of, -1]).take, labels))

    def check_segments(self) -> int:
        """Require that a loaded model's segments suit its estimator, and return that one's k."""
        centers = fitted_centers(self.estimator)
        k = self.estimator.n_clusters_ if centers is None else len(centers)
        given = "segment_of" if self.segment_of else "names"
        count = len(self.center_segments)
        require(count == k, f"{given} has {count} entries, expected {k}")
        require(all(len(pair) == 2 for pair in self.merged), "merged must hold pairs")
        numbers = [*self.segment_of, *self.named, *(n for pair in self.merged for n in pair)]
        are_known = all(0 <= number < len(self.names) for number in numbers)
        require(are_known, f"segment numbers must be from 0 to {len(self.names) - 1}")
        for outcome in self.outcomes:
            require_array(outcome.expected, (len(self.names) + 1,), "an outcome")
        return k


def taken_names(table: Table) -> list[str]:
    return [name for name in table.names if re.fullmatch(r"(?i)(cluster|segment)(_\d+)?", name)]


def fitted_centers(estimator: BaseEstimator) -> np.ndarray | None:
    return getattr(estimator, "cluster_centers_", getattr(estimator, "means_", None))
