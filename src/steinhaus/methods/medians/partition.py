"""The steps of k-medians: the nearest centre by Manhattan distance, and medians for means.

Bradley, Mangasarian and Street, "Clustering via concave minimization", NIPS 1996. Rows are skipped
by the bounds of Hamerly, "Making k-means even faster", SDM 2010, which hold in any metric.
"""

import math

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import read_only
from steinhaus.base.threads import run_spans
from steinhaus.core.assign.drift import list_doubtful
from steinhaus.core.dataset import Dataset
from steinhaus.core.distances.base import Ranking
from steinhaus.core.distances.geometric import geometric_distances
from steinhaus.core.layouts import OCTET
from steinhaus.core.passes import farthest_distinct, group_rows
from steinhaus.methods.medians.kernels import N_TALLIES, MedianWorkspace, move_to_medians

# The columns that one job copies: a cache line of each row, if that stays within so many values.
_JOB_COLUMNS, _JOB_VALUES = 16, 2**21
# What finding a median costs for each value, in multiply-adds.
_SELECTION_WORK = 150


def _rounders(weights: Array, n_rows: int) -> Array:
    """Return the places at which weights of at most 1 are cut, so that the parts sum exactly."""
    rounders: list[float] = []
    per_limb = 50 - n_rows.bit_length()
    while not rounders or weights.any():
        rounders.append(math.ldexp(1.5, 53 - per_limb * (len(rounders) + 1)))
        weights = weights - (weights + rounders[-1] - rounders[-1])
    return np.array(rounders)


class MedianPartition:
    """The state of a k-medians run. Weights are in the frame's units, and distances are not.

    Attributes
    ----------
    cost : float
        The sum of distances when the centres last moved.
    """

    def __init__(self, data: Dataset, centers: Array) -> None:
        self.data = data
        self.centers = np.array(centers, data.dtype, order="C")
        self.cost = 0.0
        self.distances = geometric_distances("manhattan", data.matrix, self.centers, data.n_threads)
        self._ranking = Ranking.blank(data.n_rows)
        self.labels = self._ranking.ranks[0]
        self._row_weights = data.weigh(np.ones(data.n_rows))
        self._counts = self._row_weights > 0
        self._rounders = _rounders(data.weights, data.n_rows)
        self._slots = np.arange(len(centers))
        self._costs = np.zeros(self.centers.shape)
        self._sizes = np.zeros(len(centers), np.intp)
        self._touched = np.ones(len(centers), bool)
        self._assigned_to: Array | None = None

    def assign(self) -> int:
        """Give each row its nearest centre; return how many rows of positive weight moved."""
        is_first = self._assigned_to is None
        rows = self._doubtful_rows()
        before = self.labels[rows]
        self._update_targets()
        self.distances.rank(rows, self._slots, rows, self._ranking)
        self._assigned_to = self.centers.astype(np.float64)
        after = self.labels[rows]
        moved = (((after != before) | is_first) & self._counts[rows]).nonzero()[0]
        self._touched[before[moved]] = self._touched[after[moved]] = True
        return len(moved)

    def _update_targets(self) -> None:
        if self.data.is_sparse:
            self.distances.aim_at(self.centers)

    def _doubtful_rows(self) -> Array:
        if self._assigned_to is None:
            return np.arange(self.data.n_rows)
        shifts = np.abs(self.centers - self._assigned_to).sum(axis=1) * (1 + 1e-9)
        order = shifts.argsort()
        other_shifts = shifts[order[-1:]].repeat(len(shifts))
        other_shifts[order[-1]] = shifts[order[-2]] if len(order) > 1 else 0
        rows = np.empty(self.data.n_rows, np.intp)
        return rows[: list_doubtful(*self._ranking, shifts, other_shifts, rows)]

    def move_centers(self) -> float:
        """Move each centre to its cluster's median; return the sum of the distances they went."""
        data = self.data
        n_centers = len(self.centers)
        labels = (
            np.where(self._counts, self.labels, n_centers) if len(data.weights) else self.labels
        )
        members, starts = group_rows(labels, n_centers + 1)
        self._sizes = starts[1:-1] - starts[:-2]
        clusters = (self._touched & (self._sizes > 0)).nonzero()[0]
        before = self.centers[clusters].astype(np.float64)
        self._costs[self._touched] = 0
        self._touched[:] = False
        if data.is_sparse:
            for cluster in clusters.tolist():
                self._move_sparse(cluster, members[starts[cluster] : starts[cluster + 1]])
        elif len(clusters):
            groups = members, starts, clusters
            self._select(data.rows, data.weights, groups, self.centers, self._costs)
        self.cost = float(self._costs.sum())
        return float(np.abs(self.centers[clusters] - before).sum())

    def _select(
        self, rows: Array, weights: Array, groups: tuple[Array, ...], centers: Array, costs: Array
    ) -> None:
        """Run `move_to_medians` on all jobs, given its `members`, `starts` and `clusters`."""
        _, starts, clusters = groups
        sizes = (starts[1:] - starts[:-1])[clusters].tolist()
        largest, n_columns = max(sizes), rows.shape[1]
        width = min(max(_JOB_VALUES // largest, 1), _JOB_COLUMNS, n_columns)
        # Rows an odd number of cache lines long do not evict each other.
        length = (largest // OCTET + 2 | 1) * OCTET

        def select(start: int, stop: int, _: int) -> None:
            tallies = np.empty((N_TALLIES, len(self._rounders)))
            work = MedianWorkspace(np.empty((width + 1, length)), np.empty((2, length)), tallies)
            move_to_medians(
                rows, weights, self._rounders, *groups, start, stop, centers, costs, work
            )

        n_jobs = len(clusters) * -(-n_columns // width)
        run_spans(select, n_jobs, _SELECTION_WORK * sum(sizes) * n_columns, self.data.n_threads)

    def _move_sparse(self, cluster: int, members: Array) -> None:
        """Move one centre. A mostly zero column has the median 0, and is not made dense."""
        rows, weights = self.data.matrix[members], self._row_weights[members]
        n_columns = self.data.n_columns
        entry_weights = weights.repeat(np.diff(rows.indptr))
        self.centers[cluster] = 0
        self._costs[cluster] = np.bincount(rows.indices, entry_weights * abs(rows.data), n_columns)
        filled = np.flatnonzero(
            np.bincount(rows.indices, entry_weights, n_columns) > 0.49 * weights.sum()
        )
        borders = np.array([0, len(members)], np.int32)
        groups = np.arange(len(members), dtype=np.int32), borders, np.zeros(1, np.intp)
        for start in range(0, len(filled), step := _JOB_VALUES // len(members) + 1):
            columns = filled[start : start + step]
            medians, costs = np.zeros((1, len(columns)), rows.dtype), np.empty((1, len(columns)))
            self._select(read_only(rows[:, columns].toarray()), weights, groups, medians, costs)
            self.centers[cluster, columns], self._costs[cluster, columns] = medians[0], costs[0]

    def refill_empty_clusters(self) -> bool:
        """Put their centres on the rows farthest from any other; return whether any moved."""
        if self._sizes.all():
            return False
        nearest = self.nearest()[1] * self._counts
        rows = farthest_distinct(nearest, int((self._sizes == 0).sum()))
        self.centers[np.flatnonzero(self._sizes == 0)[: len(rows)]] = self.data.points(rows)
        return len(rows) > 0

    def nearest(self) -> tuple[Array, Array]:
        """Return each row's nearest centre and its distance, found without bounds."""
        self._update_targets()
        return self.distances.nearest(self._slots)

    def measure_cost(self) -> float:
        """Return the cost under the present labels, which the last assignment may have lowered."""
        if self._touched.any():
            self.cost = float((self.nearest()[1] * self._row_weights).sum())
        return self.cost

    def count_weights(self) -> Array:
        """Return the weight of each cluster under the present labels."""
        return np.bincount(self.labels, self._row_weights, len(self.centers))

    def lost_a_cluster(self) -> bool:
        """Return whether the last assignment emptied a cluster."""
        return bool(self._sizes[self.count_weights() == 0].any())
