"""Rows, their labels and their centres: the state that the loop advances."""

import functools
import math

import numpy as np

from steinhaus.engine.assigners.base import Assigner, Tally
from steinhaus.engine.assigners.choice import Choice
from steinhaus.engine.centers import CenterSet
from steinhaus.engine.means import Means
from steinhaus.engine.passes import farthest_rows, total_cost
from steinhaus.kernels.layouts import Array

# The running cost is measured afresh once it has fallen this far, as digits have cancelled.
_CANCELLATION = 1e-5


class Partition:
    """The steps of Lloyd's algorithm on rows in memory. Costs and weights are in the frame's units.

    Parameters
    ----------
    hints : int32 array, optional
        Labels that are probably right, such as the seeding's. They save time, and are overwritten.

    Attributes
    ----------
    cost : float
        The inertia, kept up to date from the rows and centres that move.
    ties : int
        Zero only if no row was equally near to two centres in the last assignment.
    """

    def __init__(self, centers: CenterSet, algorithm: str = "auto", hints: Array | None = None):
        self.centers, self.data = centers, centers.data
        self.labels = np.zeros(self.data.n_rows, np.int32) if hints is None else hints
        self.choice = Choice(centers, algorithm)
        self.assigner: Assigner = self.choice.method(centers, self.labels)
        self.means = Means(centers)
        self.weights = self.means.moves.weights
        self.cost, self.ties, self.moved = 0.0, 0, 0
        self._peak_cost = 0.0
        self._shifts = None if hints is None else np.zeros(len(centers), np.float32)

    def assign(self) -> int:
        """Give each row its nearest centre; return how many rows of positive weight moved."""
        self._relabel(functools.partial(self.means.tally, self.labels))
        self._add_cost(self.means.take_cost_change())
        return self.moved

    def _relabel(self, tally: Tally) -> None:
        if type(self.assigner) is not self.choice.method:
            self.assigner = self.choice.method(self.centers, self.labels)
        self.moved, self.ties = self.assigner.assign(self._shifts, tally)
        self.choice.review(self.assigner, self.moved)
        self._shifts = np.zeros(len(self.centers), np.float32)

    def move_centers(self) -> float:
        """Move each centre to its cluster's mean; return the sum of the squared shifts."""
        moves = self.means.move_centers(self.moved)
        self._note_shifts(slice(None), moves.squared_shifts)
        self._add_cost(-float(np.add.reduce(moves.savings)))
        return float(np.add.reduce(moves.squared_shifts))

    def refill_empty_clusters(self) -> bool:
        """Put their centres on the rows farthest from their own; return whether any moved."""
        if self.weights.all():
            return False
        empty = np.flatnonzero(self.weights == 0)
        rows = self._rows_for_refill(len(empty))
        empty = empty[: len(rows)]
        self.centers.place_on_rows(empty, rows)
        self._note_shifts(empty, np.full(len(empty), 1e70))
        return len(rows) > 0

    def _rows_for_refill(self, count: int) -> Array:
        return farthest_rows(self.centers, self.labels, count)

    def count_weights(self) -> Array:
        """The weight of each cluster under the present labels."""
        return self.means.count_weights()

    def lost_a_cluster(self) -> bool:
        """Whether the last assignment emptied a cluster."""
        return self.moved > 0 and bool(self.weights[self.count_weights() == 0].any())

    def measure_cost(self) -> float:
        """Replace the running cost by a direct sum, and return it."""
        self.cost = self._peak_cost = total_cost(self.centers, self.labels)
        return self.cost

    def _add_cost(self, change: float) -> None:
        self.cost += change
        self._peak_cost = max(self._peak_cost, self.cost)
        if not _CANCELLATION * self._peak_cost <= self.cost < math.inf:
            self.measure_cost()

    def _note_shifts(self, centers: Array | slice, squared_shifts: Array) -> None:
        if self._shifts is not None:
            self._shifts[centers] += np.sqrt(squared_shifts) * (1 + 1e-6)
