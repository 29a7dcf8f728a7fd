"""The steps of fuzzy c-means, for the loop.

Bezdek, Ehrlich and Full, "FCM: the fuzzy c-means clustering algorithm", Computers & Geosciences
10, 1984.
"""

import math
from typing import Any

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import PerThread
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.passes import farthest_rows, nearest_centers
from steinhaus.core.soft.all_pairs import COST, MOVED, Moments, PairWorkspace
from steinhaus.core.soft.moments import batches_for, scaled_points, sum_blocks
from steinhaus.methods.fuzzy.kernels import list_memberships, sum_memberships

_TABLE_VALUES = 2**22


def _row_work(centers: CenterSet, m: float) -> float:
    return len(centers) * (8 * centers.data.row_work + (0 if m == 2 else 150))


def fuzzy_moments(
    centers: CenterSet, m: float, labels: Array, batches: PerThread[PairWorkspace] | None = None
) -> Moments:
    """Make the pass of one iteration, which also overwrites the labels and counts changes."""
    data = centers.data
    points = scaled_points(centers)
    scratch = batches_for(centers) if batches is None else batches

    def add_block(start: int, stop: int, thread: int, moments: Moments) -> None:
        problem = data.weights, centers.encoded, points, m
        sum_memberships(data.rows, start, stop, *problem, scratch[thread], labels, moments)
        if data.is_sparse:
            share_of_zeros = moments.weights[:, None] - moments.squares[:, 0]
            moments.sums[...] -= share_of_zeros * points

    shape = len(centers), int(data.is_sparse), data.n_columns
    return sum_blocks(data, add_block, len(centers), shape, _row_work(centers, m))


def memberships(centers: CenterSet, m: float) -> Array:
    """Return each row's membership in each cluster."""
    data = centers.data
    batches = batches_for(centers)
    table = np.empty((data.n_rows, len(centers)))
    problem = data.weights, centers.encoded, scaled_points(centers), m
    data.over_rows(
        lambda start, stop, thread: list_memberships(
            data.rows, start, stop, *problem, batches[thread], table
        ),
        _row_work(centers, m),
    )
    return table


def weigh_squares(data: Dataset, table: Array) -> float:
    """Return the weighted sum of the rows' squared memberships."""
    return float(data.weigh(np.einsum("ij,ij->i", table, table)).sum())


def sum_squared_memberships(centers: CenterSet, m: float) -> float:
    """Return `weigh_squares` for dense rows, without the whole table."""
    data = centers.data
    total = 0.0
    for first in range(0, data.n_rows, step := _TABLE_VALUES // len(centers) + 1):
        span = slice(first, first + step)
        part = Dataset(data.matrix[span], n_threads=data.n_threads, also_cover=centers.values)
        table = memberships(CenterSet.at(part, centers.values, screen=False), m)
        squares = np.einsum("ij,ij->i", table, table)
        total += float((squares * data.weights[span] if len(data.weights) else squares).sum())
    return total


class FuzzyPartition:
    """Centres and the sums of the rows' memberships in them, in the frame's units.

    Attributes
    ----------
    cost : float
        The sum of weight times membership^m times squared distance. `assign` measures it directly.
    shift : float
        What `move_centers` last returned.
    """

    moments: Moments

    def __init__(self, centers: CenterSet, m: float) -> None:
        self.centers = centers
        self.data = centers.data
        self.m = m
        self.labels = self._no_labels()
        self.cost = 0.0
        self.shift = math.inf
        self._batches = batches_for(centers)

    def _no_labels(self) -> Any:
        return np.full(self.data.n_rows, -1, np.int32)

    def _measure(self) -> Moments:
        return fuzzy_moments(self.centers, self.m, self.labels, self._batches)

    def _rows_for_refill(self, count: int) -> Array:
        return farthest_rows(self.centers, nearest_centers(self.centers), count)

    def assign(self) -> int:
        """Sum the memberships; return how many rows have another nearest centre than before."""
        self.moments = self._measure()
        self.cost = float(self.moments.totals[COST])
        return int(self.moments.totals[MOVED])

    def move_centers(self) -> float:
        """Move each centre to its weighted mean; return the sum of the squared shifts."""
        weights = self.moments.weights
        sums = self.moments.sums
        old = scaled_points(self.centers)
        means = old + sums / np.where(weights > 0, weights, 1)[:, None]
        self.centers.place(np.arange(len(old)), means / self.data.frame.scale)
        shifts = scaled_points(self.centers) - old
        saving = float((shifts * (2 * sums - weights[:, None] * shifts)).sum())
        self.cost = max(self.cost - saving, 0.0)
        self.shift = float(np.square(shifts).sum())
        return self.shift

    def refill_empty_clusters(self) -> bool:
        """Move to far rows the centres that have no members, or that sit on an earlier one."""
        weights = self.moments.weights
        values = self.centers.values
        is_unused = weights == 0
        # Equal centres have equal weights, and would stay together for ever.
        if len(np.unique(weights)) < len(weights):
            firsts: dict[bytes, int] = {}
            is_unused |= [firsts.setdefault(v.tobytes(), i) != i for i, v in enumerate(values)]
        if not is_unused.any():
            return False
        unused = np.flatnonzero(is_unused)
        rows = self._rows_for_refill(len(unused))
        self.centers.place_on_rows(unused[: len(rows)], rows)
        return len(rows) > 0

    def lost_a_cluster(self) -> bool:
        return not self.moments.weights.all()
