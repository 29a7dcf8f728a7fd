"""The steps of fuzzy c-means, for the loop.

Bezdek, Ehrlich and Full, "FCM: the fuzzy c-means clustering algorithm", Computers & Geosciences
10, 1984. The steps have momentum, which is dropped whenever it overshoots (O'Donoghue and Candès,
"Adaptive restart for accelerated gradient schemes", Foundations of Computational Mathematics 15,
2015).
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
from steinhaus.methods.fuzzy.kernels import (
    list_memberships,
    move_beyond,
    move_to_means,
    sum_memberships,
)

_TABLE_VALUES = 2**22
# Momentum pays where a squared shift is more than this share of the one before.
_SLOW = 0.1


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


def memberships(centers: CenterSet, m: float) -> tuple[Array, Array | None]:
    """Return each row's membership in each cluster, and its label unless some may be inexact."""
    data = centers.data
    batches = batches_for(centers)
    table, labels = np.empty((data.n_rows, len(centers))), np.zeros(data.n_rows, np.int32)
    problem = data.weights, centers.encoded, scaled_points(centers), m
    ties = data.over_rows(
        lambda start, stop, thread: list_memberships(
            data.rows, start, stop, *problem, batches[thread], table, labels
        ),
        _row_work(centers, m),
    )
    return table, None if data.is_sparse or any(ties) else labels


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
        table = memberships(CenterSet.at(part, centers.values, screen=False), m)[0]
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
        self._means = centers.values.astype(np.float64)
        self._strides, self._point = np.zeros(self._means.shape), np.zeros(self.data.n_columns)
        self._momentum = 0.0
        self._n_steps = 0  # since the momentum was last dropped

    def _no_labels(self) -> Any:
        return np.full(self.data.n_rows, -1, np.int32)

    def _measure(self) -> Moments:
        return fuzzy_moments(self.centers, self.m, self.labels, self._batches)

    def _rows_for_refill(self, count: int) -> Array:
        return farthest_rows(self.centers, nearest_centers(self.centers), count)

    def _go_beyond_means(self) -> None:
        move_beyond(self.centers.encoded, self._means, self._strides, self._momentum, self._point)

    def assign(self) -> int:
        """Sum the memberships; return how many rows have another nearest centre than before.

        The centres first go on beyond their means, and come back unless that lowers the cost.
        """
        moved = 0.0
        if self._momentum:
            self._go_beyond_means()
            self.moments = self._measure()
            if not self.moments.totals[COST] <= self.cost:
                moved = self.moments.totals[MOVED]
                self._momentum, self._n_steps = 0.0, 0
                self._go_beyond_means()
        if not self._momentum:
            self.moments = self._measure()
        self.cost, also_moved = self.moments.totals.tolist()
        return min(int(moved + also_moved), self.data.n_rows)

    def move_centers(self) -> float:
        """Move each centre to its weighted mean; return the sum of the squared shifts."""
        moves = move_to_means(self.moments, self.centers.encoded, self._means, self._strides)
        shift: float = moves[0]
        self.cost = max(self.cost - moves[1], 0.0)
        # Steps that shrink fast need no help.
        rate = shift / self.shift if self.shift else 0.0
        self._momentum = min(rate, self._n_steps / (self._n_steps + 3)) * (rate > _SLOW)
        self._n_steps += 1
        self.shift = shift
        return shift

    def refill_empty_clusters(self) -> bool:
        """Move to far rows the centres that have no members, or that sit on an earlier one."""
        weights = self.moments.weights
        values = self.centers.values
        # Equal centres have equal weights, and would stay together for ever.
        if len({0.0, *weights.tolist()}) > len(weights):
            return False
        firsts: dict[bytes, int] = {}
        is_repeat = [firsts.setdefault(v.tobytes(), i) != i for i, v in enumerate(values)]
        if not (is_unused := (weights == 0) | is_repeat).any():
            return False
        self._momentum, self._n_steps = 0.0, 0
        unused = np.flatnonzero(is_unused)
        rows = self._rows_for_refill(len(unused))
        self.centers.place_on_rows(unused[: len(rows)], rows)
        return len(rows) > 0

    def lost_a_cluster(self) -> bool:
        return not self.moments.weights.all()
