"""The steps of trimmed k-means, in which the farthest rows belong to no cluster.

Cuesta-Albertos, Gordaliza and Matrán, "Trimmed k-means: an attempt to robustify quantizers",
Annals of Statistics 25, 1997.
"""

import math

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.assign.drift import list_reaching
from steinhaus.core.centers import CenterSet
from steinhaus.core.partition import Partition
from steinhaus.core.passes import assigned_distances, farthest_distinct, member_distances
from steinhaus.core.trimming import cutoff

TRIMMED = -1


class TrimmedPartition(Partition):
    """A partition whose sums and cost leave out the rows beyond the `cutoff`.

    Attributes
    ----------
    labels : int32 array
        Every row's nearest centre.
    kept : int32 array
        The same, but TRIMMED for the rows that are left out.
    """

    def __init__(self, centers: CenterSet, trim: float, algorithm: str = "auto") -> None:
        super().__init__(centers, algorithm)
        self.trim = trim
        self.kept = self.labels.copy()
        self._limit = 0.0
        self._uppers = np.zeros(self.data.n_rows)  # at least each row's distance to its centre
        self._visited: set[int] = set()

    def assign(self) -> int:
        data = self.data
        candidates = self._candidates()
        before = self.kept
        self._relabel(lambda start, stop, _: self._count_moved(before, slice(start, stop)))
        self.kept = self.labels.copy()
        squares = member_distances(data, candidates, self.labels[candidates], self.centers.encoded)
        weights = data.weights[candidates] if len(data.weights) else data.weights
        limit = cutoff(squares, weights, self.trim, data.total_weight)
        self.kept[candidates[squares > limit]] = TRIMMED
        self._uppers[candidates] = np.sqrt(squares)
        self._limit = math.sqrt(limit)
        self.moved = self.means.tally_all(self.kept, are_many=self.cost == 0)
        self._add_cost(self.means.take_cost_change())
        return self.moved

    def _count_moved(self, before: Array, span: slice) -> int:
        return int(np.count_nonzero((self.labels[span] != before[span]) & (before[span] >= 0)))

    def _candidates(self) -> Array:
        """Return the rows that may reach the cutoff, which falls no more than a centre moves."""
        if self._shifts is None:
            return np.arange(self.data.n_rows if self.trim else 0, dtype=np.int32)
        # The shifts are float32, which loses the least of them.
        shifts = self._shifts + 1e-37
        rows = np.empty(self.data.n_rows, np.int32)
        floor = self._limit * (1 - 1e-9) - float(shifts.max())
        return rows[: list_reaching(self.labels, shifts, floor, self._uppers, rows)]

    def move_centers(self) -> float:
        shift = super().move_centers()
        # The row at the cutoff counts with all its weight, so the cost need not fall in each step.
        state = hash(self.centers.values.tobytes())
        is_cycle = state in self._visited
        self._visited.add(state)
        return 0.0 if is_cycle else shift

    def _rows_for_refill(self, count: int) -> Array:
        """Return the farthest kept rows or, if those all lie on centres, the nearest others."""
        distances = assigned_distances(self.centers, self.labels)
        distances[self.data.weigh(distances) == 0] = 0
        is_kept = self.kept != TRIMMED
        if len(rows := farthest_distinct(distances * is_kept, count)):
            return rows
        return farthest_distinct(distances, len(distances))[::-1][:count]

    def _direct_cost(self) -> float:
        distances = assigned_distances(self.centers, self.labels) * (self.kept != TRIMMED)
        return float(self.data.weigh(distances).sum())
