"""The steps of the loop on observed values.

Chi, Chi and Baraniuk, "k-POD: A method for k-means clustering of missing data", The American
Statistician 70, 2016, state the cost. Here each step minimises it outright, with nothing filled in.
Leaving out columns shortens a centre's move, so the margins of Hamerly, "Making k-means even
faster", SDM 2010, still hold.
"""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import OCTET
from steinhaus.kmeans.missing.kernels import (
    Nearest,
    Prototypes,
    Tallies,
    move_prototypes,
    tally_moves,
)
from steinhaus.kmeans.missing.rows import IncompleteRows

_CLOSE_ROWS = 16  # for each cluster, of those nearest to a border, that a transfer may move
_ROUNDING = 1e-9


class ObservedPartition:
    """Clusters of incomplete rows. `usual` stands in where no member has a column's number."""

    def __init__(self, data: IncompleteRows, start: Prototypes, usual: Array) -> None:
        self.data, self.usual = data, usual
        self.centers = Prototypes(start.means.copy(), start.modes.copy())
        self.nearest = Nearest(np.zeros(len(data), np.int32), *np.zeros((3, len(data))))
        self._drifts = np.zeros(len(start.means))
        self._forget()

    def _forget(self) -> None:
        """Empty the tallies, so that the next assignment adds all rows."""
        (k, n_numbers), firsts = self.centers.means.shape, self.data.firsts
        deviations, weights, counts = np.zeros((3, k, n_numbers + OCTET))
        votes = np.zeros((k, firsts[-1]))
        self.tallies = Tallies(deviations, weights, counts, votes, firsts, np.zeros(k))
        self._tallied = np.full(len(self.data), -1, np.int32)
        self.cost = 0.0

    def assign(self) -> int:
        self.data.renew(self.nearest, self.centers, self._drifts)
        self._drifts[:] = 0
        return self._tally()

    def _tally(self) -> int:
        data, labels = self.data, self.nearest.labels
        moved, change = tally_moves(
            data.cells, data.weights, self.centers, self._tallied, labels, self.tallies
        )
        self.cost = max(self.cost + change, 0.0)
        return moved

    def move_centers(self) -> float:
        shifts = np.empty_like(self._drifts)
        gamma = self.data.cells.gamma
        fall = move_prototypes(self.centers, self.tallies, self.usual, gamma, shifts)
        self.cost = max(self.cost - fall, 0.0)
        moves = np.sqrt(shifts)
        self._drifts += moves + moves.max()
        return float(shifts.sum())

    def refill_empty_clusters(self) -> bool:
        """Put the centres without rows on the rows that are farthest from theirs."""
        if not self.lost_a_cluster():
            return False
        empty = np.flatnonzero(self.tallies.sizes == 0)
        found = self.data.nearest(self.centers)
        costs = found.costs * (self.data.weights > 0)
        rows = np.argsort(-costs, kind="stable")[: len(empty)]
        rows = rows[costs[rows] > 0]
        own = Prototypes(*(part[found.labels[rows]] for part in self.centers))
        for part, values in zip(self.centers, self.data.filled(rows, own), strict=True):
            part[empty[: len(rows)]] = values
        self.nearest.margins[:] = 0
        return len(rows) > 0

    def lost_a_cluster(self) -> bool:
        return not self.tallies.sizes.all()

    def measure(self) -> float:
        """Measure all rows without the margins, and return their cost."""
        self.nearest = self.data.nearest(self.centers)
        return self.data.total(self.nearest)

    def transfer_rows(self) -> bool:
        """Move rows to their runners-up where that pays once both means have moved.

        Hartigan and Wong, "A k-means clustering algorithm", Applied Statistics 28, 1979. The modes
        count as fixed. No cluster takes part twice, so the gains are exact.
        """
        self.measure()
        self._tally()
        data, (labels, costs, second_costs, margins) = self.data, self.nearest
        closeness = np.where(data.weights > 0, costs / (second_costs + 1e-300), 0)
        count = min(len(data), _CLOSE_ROWS * len(self._drifts))
        rows = np.sort(np.argpartition(-closeness, count - 1)[:count])
        weights, own = data.weights[rows], labels[rows]
        table = data.subset(rows, weights).costs(self.centers)
        table[np.arange(count), own] = np.inf
        other = table.argmin(axis=1)
        numbers, means = data.cells.numbers[rows] * data.cells.scale, self.centers.means
        gains = costs[rows] - second_costs[rows]
        for clusters, sign in (own, -1), (other, 1):
            after = self.tallies.weights[clusters, : means.shape[1]] + sign * weights[:, None]
            shares = weights[:, None] / np.where(after > 0, after, np.inf)
            gains += np.nansum((numbers - means[clusters]) ** 2 * shares, axis=1)
        is_busy = np.zeros(len(means), bool)
        paying = np.flatnonzero((gains > _ROUNDING * costs[rows]) & (weights > 0))
        for at in paying[np.argsort(-(gains * weights)[paying], kind="stable")]:
            if not (is_busy[own[at]] or is_busy[other[at]]):
                is_busy[[own[at], other[at]]] = True
                labels[rows[at]], margins[rows[at]] = other[at], 0
        if self._tally():
            self.move_centers()
        return bool(is_busy.any())

    def recompute_centers(self) -> None:
        """Move to the centres of fresh sums, which lack the rounding of the running ones."""
        self._forget()
        self._tally()
        self.move_centers()


def overall_center(data: IncompleteRows) -> tuple[Prototypes, Array]:
    """Return the means and modes of all rows, and whether each column has any number."""
    n_numbers, n_codes = data.cells.numbers.shape[1], data.cells.codes.shape[1]
    origin = Prototypes(np.zeros((1, n_numbers)), np.zeros((1, n_codes), np.int32))
    whole = ObservedPartition(data, origin, np.zeros(n_numbers))
    whole.recompute_centers()
    return whole.centers, whole.tallies.counts[0, :n_numbers] > 0
