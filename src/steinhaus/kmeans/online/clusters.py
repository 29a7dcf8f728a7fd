"""The state of a training: encoded rows in random order, and clusters that follow them."""

import math
from functools import partial

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.base.scratch import PerThread, aligned_zeros
from steinhaus.base.threads import run_spans
from steinhaus.core.dataset import Dataset
from steinhaus.core.index.cells import CellIndex, IndexBuilder
from steinhaus.core.index.kernels import CELL
from steinhaus.core.index.vectors import encode_into, new_vectors, new_vectors_like
from steinhaus.core.layouts import NORM, RESIDUAL
from steinhaus.core.sphere import unit_rows
from steinhaus.jit.cpu import LANES
from steinhaus.kmeans.online import kernels, splits

# Past this gain, all shares are scaled back, long before float32 could overflow.
_LARGEST_GAIN = 1e10
# Lighter rows count as this share of the mean weight, so that their products do not underflow.
_LEAST_WEIGHT = 1e-12
# On the sphere, a small cluster is the cheapest for any one row, and a whole batch would join it.
_DAMPING_ON_SPHERE = 2.0
_LEAST_TRIALS = 16
_LISTED_ROWS = 4096


class OnlineClusters:
    """Up to `capacity` clusters of some rows of a dataset. There is one at first.

    Parameters
    ----------
    order : int32 array
        The rows, in the order of their visits.
    weights : array or None
        Those of these rows, all positive, in the frame's units.

    Attributes
    ----------
    n_seen : int
        The rows up to here have been visited.
    effective_rows : float
        So many rows of equal weight would give means as steady as these do.
    least_utility : float
        What removing the least useful centre would have cost, when that was last measured.
    """

    def __init__(
        self,
        data: Dataset,
        order: Array,
        weights: Array | None,
        capacity: int,
        as_integers: bool,
        rng: np.random.Generator,
    ) -> None:
        n_rows = len(order)
        self.data, self.order, self.capacity = data, order, capacity
        self.n_clusters = 1
        self.n_seen = 0
        self.least_utility = 0.0
        self._rng = rng
        self._gain = 1.0
        self._index: CellIndex | None = None
        vectors = new_vectors(n_rows, data.n_columns, as_integers)
        self._rows = encode_into(vectors, data.rows, data.frame, data.n_threads, order)
        self._builder = IndexBuilder(self._rows, capacity, data.n_threads, rng)
        self._given_weights = weights
        self._mean_weight = data.total_weight / n_rows if weights is None else float(weights.mean())
        relative, shares, distances, margins = np.zeros((4, n_rows), np.float32)
        relative.fill(1)
        self.effective_rows = float(n_rows)
        if weights is not None:
            relative[:] = np.maximum(weights / self._mean_weight, _LEAST_WEIGHT)
            self.effective_rows /= float(np.square(relative, dtype=np.float64).mean())
        labels = np.full(n_rows, -1, np.int32)
        self._state = kernels.RowState(
            relative, labels, shares, np.zeros_like(labels), distances, margins
        )
        self._clusters = self._new_clusters()
        width = self._clusters.sums.shape[1]
        shapes = (splits.N_VECTORS, width), (2, splits.N_BINS)
        self._scratch = PerThread(lambda: [aligned_zeros(shape) for shape in shapes])

    def _new_clusters(self) -> kernels.ClusterState:
        data, capacity, width = self.data, self.capacity, self._rows.values.shape[1]
        return kernels.ClusterState(
            sums=aligned_zeros((capacity, width)),
            masses=np.zeros(capacity),
            weights=np.zeros(capacity),
            counts=np.zeros(capacity, np.int32),
            means=aligned_zeros((capacity, width)),
            encoded=new_vectors_like(self._rows, capacity),
            factors=np.ones(capacity, np.float32),
            is_stale=np.zeros(2 * (capacity + CELL), np.bool_),
            frame=self._builder.frame,
            origin=data.frame.origin.astype(np.float32),
            radius=data.frame.scale if data.on_sphere else 0.0,
            damping=_DAMPING_ON_SPHERE if data.on_sphere else 0.0,
        )

    def guesses(self) -> Array:
        """Return a label for each row of the dataset; -1 for those that are not in `order`."""
        guesses = np.full(self.data.n_rows, -1, np.int32)
        labels = self._state.labels
        guesses[self.order] = np.where(labels < 0, self._state.runners_up, labels)
        return guesses

    def release_rows(self) -> None:
        """Free the encoded rows and the index, after which there can be no further sweep."""
        del self._rows, self._index

    def largest_distance(self) -> float:
        return float(self._state.distances.max())

    def cost(self) -> float:
        """Estimate the cost of all rows from the distances at which those seen last chose."""
        weights = self._state.weights[: self.n_seen]
        total = np.einsum("i,i", weights, self._state.distances[: self.n_seen], dtype=np.float64)
        return float(total / weights.sum(dtype=np.float64)) * self._mean_weight * len(self.order)

    def rounding_share(self) -> float:
        """Return the rounding error of the scores over the cost, both for the rows seen."""
        seen = slice(0, self.n_seen, self.n_seen // 4096 + 1)
        terms, state = self._rows.terms[seen].astype(np.float64), self._state
        errors = terms[:, RESIDUAL] ** 2 + 2.0**-21 * terms[:, NORM]
        # A row that is a cluster of its own is in the right place, however it was rounded.
        weights = state.weights[seen] * (self._clusters.counts[state.labels[seen]] > 1)
        error, cost = (weights * errors).sum(), (weights * state.distances[seen]).sum()
        return float(error / cost) if cost > 0 else math.inf

    def sweep(self, n_rows: int, n_batches: int, n_probes: int, forgetting: float) -> int:
        """Visit the first rows batch by batch, and return how many changed their cluster.

        By its end, the earlier shares of rows have shrunk by e to the power of `forgetting`.
        """
        state, clusters = self._state, self._clusters
        self.n_seen = n_rows
        self._index = CellIndex(
            self._builder,
            clusters.encoded,
            self.n_clusters,
            n_probes,
            n_rows,
            clusters.factors,
            self._index,
        )
        n_moved = 0
        for batch in range(n_batches):
            if self._gain > _LARGEST_GAIN:
                for scaled in clusters.sums, clusters.masses, state.shares:
                    scaled *= 1 / self._gain
                self._gain = 1.0
            self._gain *= math.exp(forgetting / n_batches)
            first, stop = n_rows * batch // n_batches, n_rows * (batch + 1) // n_batches
            n_moved += self._learn(self._index, first, stop - first)
        return n_moved

    def _learn(self, index: CellIndex, first: int, count: int) -> int:
        """Choose a cluster for each row of a batch, move the centres, and count the moved rows."""
        rows, state, clusters, run = self._rows, self._state, self._clusters, self._builder.run
        kinds = np.int32, np.float32, np.int8
        changes = kernels.BatchChanges(first, *(np.empty(2 * count, kind) for kind in kinds))

        def choose(start: int, stop: int, thread: int) -> int:
            n_moved = 0
            for row in range(first + start, first + stop, run):
                size = min(run, first + stop - row)
                nearest = index.search(rows, row, size, 2, thread, state.labels[row:])
                n_moved += kernels.choose_clusters(
                    row, *nearest, self._gain, state, clusters, index.positions, changes
                )
            return n_moved

        def move(start: int, stop: int, _: int) -> None:
            listed = np.empty(2 * count + LANES, np.int32)
            kernels.move_rows(
                rows, changes, state.weights, clusters, start, stop, index.cells, listed
            )

        n_moved = sum(run_spans(choose, count, count * index.row_work, self.data.n_threads))
        n_vectors = count + 4 * min(count, self.n_clusters)
        work = tuning.ENCODE_WORK * n_vectors * (clusters.sums.shape[1] + 32)
        run_spans(move, len(index.cells.words), work, self.data.n_threads)
        return n_moved

    def _members(self) -> tuple[Array, Array]:
        """Return the rows in order of their clusters, and where each cluster's run starts."""
        starts = np.zeros(self.capacity + 1, np.int32)
        self._clusters.counts.cumsum(out=starts[1:])
        ends, members = starts.copy(), np.empty(starts[-1], np.int32)
        labels = self._state.labels[: self.n_seen]

        def collect(start: int, stop: int, _: int) -> None:
            kernels.list_members(
                labels, start, stop, ends, members, np.empty(_LISTED_ROWS, np.int32)
            )

        run_spans(collect, self.n_clusters, tuning.GROUPING_WORK * self.n_seen, self.data.n_threads)
        return members, starts

    def relocate(self, n_new: int, tried_share: float, trust: float) -> float:
        """Split clusters, with up to `n_new` more centres and with those that help least.

        Splits are tried on the costliest `tried_share` of the clusters. A centre is moved if
        `trust` times a split's gain exceeds its utility. Returns the gain that the moves promise.
        """
        state, n_clusters, n_threads = self._state, self.n_clusters, self.data.n_threads
        members, starts = self._members()
        costs, utilities = np.zeros((2, n_clusters + n_new))
        measure = partial(splits.measure_clusters, members, starts)
        work = tuning.GROUPING_WORK * self.n_seen
        run_spans(
            lambda start, stop, _: measure(start, stop, state, self._clusters, costs, utilities),
            n_clusters,
            work,
            n_threads,
        )
        self.least_utility = max(float(utilities[:n_clusters].min()), 0) * self._mean_weight
        costs[np.diff(starts[: len(costs) + 1]) < 2] = 0
        n_trials = max(int(tried_share * n_clusters), n_new, _LEAST_TRIALS)
        tried = np.argsort(-costs)[: min(n_trials, np.count_nonzero(costs))]
        # In this order the tasks are of like length.
        tried.sort()
        sides, gains = self._try_splits(members, starts, tried)
        # A cluster that is worth splitting is worth keeping, whatever its rows noted earlier.
        utilities[tried] = np.maximum(utilities[tried], gains)
        best = np.argsort(-gains)[: np.count_nonzero(gains > 0)]
        cheapest = np.append(np.arange(n_clusters, len(costs)), np.argsort(utilities[:n_clusters]))
        pairs = np.empty((len(best), 2), np.int64)
        offers = cheapest, utilities, tried[best], trust * gains[best]
        roles = np.zeros(len(costs), np.int8)
        count: int = splits.pair_moves(*offers, members, starts, state.runners_up, roles, pairs)
        apply = partial(splits.apply_moves, self._rows, members, starts, sides)
        work = tuning.SUM_WORK * self._clusters.sums.shape[1] * self.n_seen * count / n_clusters
        run_spans(
            lambda start, stop, _: apply(pairs[start:stop], state, self._clusters),
            count,
            work,
            n_threads,
        )
        self.n_clusters += min(count, n_new)
        split, removed = pairs[:count].T
        gain = gains[tried.searchsorted(split)].sum() - utilities[removed].sum()
        return float(gain) * self._mean_weight

    def _try_splits(self, members: Array, starts: Array, tried: Array) -> tuple[Array, Array]:
        """Return the side of each of the members, and each trial's gain."""
        sides = np.empty(self.n_seen, np.float32)
        gains = np.zeros(len(tried))
        uniforms = self._rng.random(len(tried))

        def split(start: int, stop: int, thread: int) -> None:
            span = slice(start, stop)
            trials = members, starts, tried[span], uniforms[span], self._state
            splits.try_splits(self._rows, *trials, sides, gains[span], *self._scratch[thread])

        n_members = self.n_seen * len(tried) / self.n_clusters
        work = tuning.SUM_WORK * n_members * (self._clusters.sums.shape[1] + 64)
        run_spans(split, len(tried), work, self.data.n_threads)
        return sides, gains

    def centers(self) -> Array:
        """Return the means of the clusters' stored rows, which the encoding has not rounded.

        An empty cluster gets the first row.
        """
        data = self.data
        members, starts = self._members()
        weights = (
            np.ones(len(members)) if self._given_weights is None else self._given_weights[members]
        )
        rows = self.order.take(members)
        means = np.empty((self.capacity, data.n_columns), data.dtype)
        means[starts[1:] == starts[:-1]] = data.rows[self.order[0]]

        def average(start: int, stop: int, _: int) -> None:
            total = np.empty(self._clusters.sums.shape[1])
            kernels.average_rows(data.rows, rows, starts, start, stop, weights, means, total)

        run_spans(
            average, self.capacity, tuning.EXACT_WORK * len(rows) * data.row_work, data.n_threads
        )
        if data.on_sphere:
            means, is_zero = unit_rows(means, data.n_threads)
            means[is_zero] = data.rows[self.order[0]]
        return means
