"""The steps of the loop in a kernel's feature space.

A centre is a combination of landmarks. Where those are all rows, it is the mean of its cluster:
Schölkopf, Smola and Müller, "Nonlinear component analysis as a kernel eigenvalue problem", Neural
Computation 10, 1998. Otherwise it is the nearest combination to that mean: Chitta, Jin, Havens and
Jain, "Approximate kernel k-means", KDD 2011, which is Nyström's approximation.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.threads import run_tasks
from steinhaus.base.tuning import DEFAULT_MEMORY
from steinhaus.core.numbering import standard_order
from steinhaus.core.passes import renumber
from steinhaus.methods.kernel.similarity import Similarity

_BLOCK_VALUES = 2**17  # a block of similarities stays in the cache while it is used
_BLOCKS_AT_ONCE = 64  # whose partial sums are held
_LEAST_EIGENVALUE = 1e-10  # of the largest; smaller ones are mostly rounding


class KernelCenters(NamedTuple):
    coefficients: Array  # [cluster, landmark]
    norms: Array  # squared, in the feature space


class KernelRows:
    """Weighted rows and their similarities to the landmarks, in blocks with fixed borders."""

    noise = 0.0  # for the loop: no cost is small enough to end a run

    def __init__(
        self,
        matrix: Array,
        weights: Array,
        landmarks: Array,
        similarity: Similarity,
        n_threads: int,
        memory: int = DEFAULT_MEMORY,
    ) -> None:
        self.matrix, self.weights, self.landmarks = matrix, weights, landmarks
        self.similarity, self.n_threads = similarity, n_threads
        self.total_weight = float(weights.sum())
        self.diagonal = similarity.to_self(matrix)
        self._size = max(_BLOCK_VALUES // len(landmarks), 128)
        self._n_kept = memory // (8 * self._size * len(landmarks))
        self._kept: dict[int, Array] = {}

    def hold(self, similarities: Array) -> None:
        """Take all similarities, where they are at hand."""
        firsts = range(0, len(similarities), self._size)
        self._kept = dict(enumerate(similarities[first : first + self._size] for first in firsts))

    def true_cost(self, cost: float) -> float:
        return cost

    def summed(self, task: Callable[[slice, Array], Array | float]) -> Array:
        """Call the task with each block's rows and similarities, and add the results in order."""

        def on_block(block: int) -> Array | float:
            rows = slice(block * self._size, (block + 1) * self._size)
            if (values := self._kept.get(block)) is None:
                values = self.similarity.between(self.matrix[rows], self.landmarks)
                if block < self._n_kept:
                    self._kept[block] = values
            return task(rows, values)

        def on_blocks(blocks: range) -> list[Array | float]:
            return run_tasks(lambda index, _: on_block(blocks[index]), len(blocks), self.n_threads)

        blocks = range(-(-len(self.matrix) // self._size))
        parts = (on_blocks(blocks[at : at + _BLOCKS_AT_ONCE]) for at in blocks[::_BLOCKS_AT_ONCE])
        return np.asarray(sum(sum(part) for part in parts))

    def scores(self, centers: KernelCenters) -> Array:
        """Return the squared distances to the centres, less each row's similarity to itself."""
        table = np.empty((len(self.matrix), len(centers.norms)))

        def fill(rows: slice, values: Array) -> float:
            table[rows] = centers.norms - 2 * (values @ centers.coefficients.T)
            return 0.0

        self.summed(fill)
        return table

    def nearest(self, centers: KernelCenters) -> tuple[Array, Array]:
        """Return each row's label, and its squared distance to that centre."""
        labels, costs = np.empty(len(self.matrix), np.int32), self.diagonal.copy()

        def label(rows: slice, values: Array) -> float:
            scores = centers.norms - 2 * (values @ centers.coefficients.T)
            labels[rows] = scores.argmin(axis=1)
            costs[rows] += scores[np.arange(len(scores)), labels[rows]]
            return 0.0

        self.summed(label)
        return labels, np.maximum(costs, 0)

    def means(self, labels: Array, count: int) -> KernelCenters:
        """Return the clusters' centres. An empty one repeats the first that has rows."""
        sizes = np.bincount(labels, self.weights, count)
        shares = self.weights / np.where(sizes > 0, sizes, 1)[labels]

        def members(rows: slice) -> Array:
            return np.asarray((labels[rows] == np.arange(count)[:, None]) * shares[rows])

        products = self.summed(lambda rows, values: members(rows) @ values)
        if self.landmarks is self.matrix:
            coefficients = members(slice(None))
        else:
            coefficients = (products @ self._whitening) @ self._whitening.T
        sources = np.where(sizes > 0, np.arange(count), (sizes > 0).argmax())
        return KernelCenters(coefficients[sources], (coefficients * products).sum(axis=1)[sources])

    @cached_property
    def _whitening(self) -> Array:
        values, vectors = np.linalg.eigh(self.similarity.between(self.landmarks, self.landmarks))
        is_kept = values > max(values[-1], 0) * _LEAST_EIGENVALUE
        return np.asarray(vectors[:, is_kept] / np.sqrt(values[is_kept]))


class KernelPartition:
    """Clusters that start from given labels. A run ends when no label changes."""

    def __init__(self, data: KernelRows, labels: Array, count: int) -> None:
        self.data, self.count = data, count
        self.labels = labels
        self.centers = data.means(labels, count)
        self._moved = 0

    def assign(self) -> int:
        labels, self._costs = self.data.nearest(self.centers)
        self._moved = int(np.count_nonzero((labels != self.labels) & (self.data.weights > 0)))
        self.labels, self.cost = labels, float((self._costs * self.data.weights).sum())
        return self._moved

    def move_centers(self) -> float:
        """Return the rows that moved in place of a shift, which is 0 just when that is."""
        if self._moved:
            self.centers = self.data.means(self.labels, self.count)
        return float(self._moved)

    def refill_empty_clusters(self) -> bool:
        """Give an empty cluster the row that is farthest from its centre, with its repeats."""
        sizes, matrix = self.count_weights(), self.data.matrix
        if sizes.all():
            return False
        counts = self.data.weights > 0
        # A cluster of equal rows has nothing to give, whatever rounding says of its costs.
        member = np.zeros(self.count, np.intp)
        member[self.labels[counts]] = np.flatnonzero(counts)
        differs = (matrix != matrix[member[self.labels]]).any(axis=1) & counts
        can_give = (np.bincount(self.labels, differs, self.count) > 0)[self.labels] & counts
        costs = np.where(can_give, self._costs, 0)
        if costs.max() <= _LEAST_EIGENVALUE * np.abs(self.data.diagonal).max():
            return False
        self.labels[(matrix == matrix[costs.argmax()]).all(axis=1)] = sizes.argmin()
        self.centers = self.data.means(self.labels, self.count)
        return True

    def renumber(self) -> bool:
        """Put the clusters in the standard order, and return whether that changed it."""
        order = standard_order(self.count_weights(), self.centers.coefficients)
        self.centers = KernelCenters(*(part[order] for part in self.centers))
        self.labels = renumber(self.labels, order)
        return bool((order != np.arange(self.count)).any())

    def lost_a_cluster(self) -> bool:
        return not self.count_weights().all()

    def count_weights(self) -> Array:
        return np.bincount(self.labels, self.data.weights, self.count)
