"""Rows, their labels and their centres: the state that the loop advances."""

import functools
import math
from abc import ABC, abstractmethod
from typing import Generic, Self, TypeVar

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.assign.base import Assigner, Tally
from steinhaus.core.assign.choice import AssignerChoice
from steinhaus.core.centers import CenterSet, Data
from steinhaus.core.dataset import Dataset
from steinhaus.core.means.update import Means
from steinhaus.core.passes import farthest_rows, total_cost

Labels = TypeVar("Labels")

# The running cost is measured anew once it has fallen this far, as digits have cancelled.
_CANCELLATION = 1e-5


class LloydSteps(ABC, Generic[Data, Labels]):
    """The steps of Lloyd's algorithm, wherever the rows live. All is in the frame's units.

    Attributes
    ----------
    labels
        An array, or a handle to one where the rows are remote.
    cost : float
        The inertia, kept up to date from the rows and centres that move.
    peak_cost : float
        The highest that it has been since it was last measured.
    ties : int
        Zero only if no row was equally near to two centres in the last assignment.
    """

    labels: Labels

    def __init__(self, centers: CenterSet[Data], means: Means) -> None:
        self.centers = centers
        self.data = centers.data
        self.means: Means = means
        self.weights = means.moves.weights
        self.cost = 0.0
        self.peak_cost = 0.0
        self.ties = 0
        self.moved = 0

    @property
    @abstractmethod
    def method(self) -> str:
        """Return the name of the assigner that made the most passes."""

    @abstractmethod
    def assign(self) -> int:
        """Give each row its nearest centre; return how many rows of positive weight moved."""

    @abstractmethod
    def _rows_for_refill(self, count: int) -> Array:
        """Return up to `count` distinct rows, the farthest from the centres of their labels."""

    @abstractmethod
    def _direct_cost(self) -> float: ...

    @abstractmethod
    def _note_shifts(self, centers: Array | slice, squared_shifts: Array) -> None:
        """Record how far centres have moved, for the bounds."""

    def move_centers(self) -> float:
        """Move each centre to its cluster's mean; return the sum of the squared shifts."""
        moves = self.means.move_centers(self.moved)
        self._note_shifts(slice(None), moves.squared_shifts)
        self._add_cost(-float(np.add.reduce(moves.savings)))
        return float(np.add.reduce(moves.squared_shifts))

    def refill_empty_clusters(self) -> bool:
        """Put empty clusters' centres on the farthest rows, and return whether any moved."""
        return not self.weights.all() and self.refill(np.flatnonzero(self.weights == 0))

    def refill(self, clusters: Array) -> bool:
        rows = self._rows_for_refill(len(clusters))
        if len(clusters := clusters[: len(rows)]):
            self.centers.place_on_rows(clusters, rows)
            self._note_shifts(clusters, np.full(len(clusters), 1e70))
        return len(clusters) > 0

    def count_weights(self) -> Array:
        """Return the weight of each cluster under the present labels."""
        return self.means.count_weights()

    def lost_a_cluster(self) -> bool:
        """Return whether the last assignment emptied a cluster."""
        return self.moved > 0 and bool(self.weights[self.count_weights() == 0].any())

    def measure_cost(self) -> float:
        """Replace the running cost by a direct sum, and return it."""
        self.cost = self.peak_cost = self._direct_cost()
        return self.cost

    def _add_cost(self, change: float) -> None:
        self.cost += change
        self.peak_cost = max(self.peak_cost, self.cost)
        if not _CANCELLATION * self.peak_cost <= self.cost < math.inf:
            self.measure_cost()


class Partition(LloydSteps[Dataset, Array]):
    """The steps on rows in memory.

    Parameters
    ----------
    hints : int32 array, optional
        Labels that are probably right, such as the seeding's. They save time, and are overwritten.
    """

    def __init__(
        self, centers: CenterSet[Dataset], algorithm: str = "auto", hints: Array | None = None
    ):
        super().__init__(centers, Means(centers))
        self.labels = np.zeros(self.data.n_rows, np.int32) if hints is None else hints
        self.choice = AssignerChoice(centers, algorithm)
        self.assigner: Assigner = self.choice.method(centers, self.labels)
        self._shifts = None if hints is None else np.zeros(len(centers), np.float32)

    @property
    def method(self) -> str:
        return self.choice.main_name

    @classmethod
    def of_labels(cls, centers: CenterSet[Dataset], algorithm: str, labels: Array) -> Self:
        """Move the centres to the means of these labels, and start from there."""
        partition = cls(centers, algorithm, labels)
        partition.moved = partition.means.tally_all(labels)
        partition._add_cost(partition.means.take_cost_change())
        partition.move_centers()
        partition._shifts = np.zeros(len(centers), np.float32)
        return partition

    def assign(self) -> int:
        self._relabel(functools.partial(self.means.tally, self.labels))
        self._add_cost(self.means.take_cost_change())
        return self.moved

    def _relabel(self, tally: Tally) -> None:
        if type(self.assigner) is not self.choice.method:
            self.assigner = self.choice.method(self.centers, self.labels)
        self.moved, self.ties = self.assigner.assign(self._shifts, tally)
        self.choice.review(self.assigner, self.moved)
        self._shifts = np.zeros(len(self.centers), np.float32)

    def _rows_for_refill(self, count: int) -> Array:
        return farthest_rows(self.centers, self.labels, count)

    def _direct_cost(self) -> float:
        return total_cost(self.centers, self.labels)

    def _note_shifts(self, centers: Array | slice, squared_shifts: Array) -> None:
        if self._shifts is not None:
            self._shifts[centers] += np.sqrt(squared_shifts) * (1 + 1e-6)
