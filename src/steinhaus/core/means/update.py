"""Keeping each cluster's sum in step with the labels, and moving the centres to the means."""

import functools
import threading

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.base.scratch import PerThread, aligned_zeros, round_up
from steinhaus.base.threads import run_spans
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.layouts import OCTET, Moves, Sums
from steinhaus.core.means.sparse_centers import move_sparse_centers
from steinhaus.core.means.sums import RUN, UNIT, move_centers, tally_moves
from steinhaus.core.passes import group_rows
from steinhaus.jit.cpu import WIDTH


class Means:
    """The centre update of k-means. The centres depend on the labels alone, to the last bit.

    With `in_blocks` the rows come later, a block at a time: see `set_rows`.
    """

    def __init__(self, centers: CenterSet, in_blocks: bool = False) -> None:
        self.centers = centers
        data = centers.data
        n_centers = len(centers)
        shape = len(data.rounders), round_up(data.n_columns + 1, OCTET)
        self._sums_anew = data.is_sparse and n_centers * data.n_columns > data.matrix.nnz
        n_summed = 0 if self._sums_anew else n_centers
        copy_bytes = 8 * n_summed * shape[0] * shape[1]
        n_copies = max(1, min(data.n_threads, tuning.SUM_COPIES_BYTES // (copy_bytes + 1)))
        limbs = aligned_zeros((n_copies, n_summed, *shape), np.float64)
        self.sums = Sums(limbs, np.zeros((n_copies, n_centers), np.bool_), data.rounders)
        self.moves = Moves(*np.zeros((3, n_centers)))
        self.set_rows(data, np.full(0 if in_blocks else data.n_rows, -1, np.int32))
        self._locks = [threading.Lock() for _ in range(n_copies)]
        self._n_copies_in_use = n_copies
        self._sparse_limbs = PerThread(lambda: aligned_zeros(shape, np.float64))

    def set_rows(self, data: Dataset, tallied: Array) -> None:
        """Tally these rows from now on. Each is summed under its label in `tallied`, unless -1."""
        self.data, self.tallied = data, tallied
        self.cost_changes = np.zeros(-(-len(tallied) // RUN))

    def tally(self, labels: Array, start: int, stop: int, thread: int) -> int:
        """Account for the rows of a span whose labels changed, and return their number.

        A row with the label -1 is in no cluster.
        """
        data = self.data
        copy = thread % self._n_copies_in_use
        with self._locks[copy]:
            return tally_moves(
                data.rows,
                start,
                stop,
                data.weights,
                self.centers.encoded,
                labels,
                self.tallied,
                self.sums,
                copy,
                self.cost_changes,
            )

    def tally_all(self, labels: Array, are_many: bool = True) -> int:
        """Tally all rows. `are_many` says whether most labels have changed."""
        work = self.data.row_work * (tuning.SUM_WORK if are_many else 1)
        return sum(self.data.over_rows(functools.partial(self.tally, labels), work))

    def take_cost_change(self) -> float:
        """Return the change in cost from the rows tallied since the last call."""
        change = float(np.add.reduce(self.cost_changes))
        self.cost_changes.fill(0)
        return change

    def take_sums(self) -> tuple[Array, Array]:
        """Return the clusters that rows joined or left and their change in limbs, and reset."""
        clusters = np.flatnonzero(self.sums.touched.any(axis=0))
        limbs = np.add.reduce(self.sums.limbs[:, clusters])
        self.sums.limbs[:, clusters] = 0
        self.sums.touched[:] = False
        return clusters, limbs

    def add_sums(self, clusters: Array, limbs: Array) -> None:
        """Account for rows that were tallied elsewhere."""
        self.sums.limbs[0, clusters] += limbs
        self.sums.touched[0, clusters] = True

    def count_weights(self) -> Array:
        """Return the weight that is tallied under each label."""
        data = self.centers.data
        if self._sums_anew:
            weights: Array = data.weigh(np.ones(data.n_rows))
            return np.bincount(self.tallied + 1, weights, len(self.centers) + 1)[1:]
        limbs = np.add.reduce(self.sums.limbs[..., data.n_columns])
        return np.add.reduce(limbs, axis=1) / UNIT

    def move_centers(self, n_moved_rows: int) -> Moves:
        data = self.centers.data
        n_centers = len(self.centers)
        work = 4 * tuning.EXACT_WORK * data.row_work * min(n_centers, 2 * n_moved_rows)
        centers = self.centers.encoded, data.on_sphere, self.moves
        if not data.is_sparse:
            run_spans(
                lambda start, stop, _: move_centers(self.sums, start, stop, *centers),
                n_centers,
                work,
                data.n_threads,
            )
            return self.moves
        # Merging a copy costs every column, which a few rows' entries do not repay.
        are_many = n_moved_rows * data.row_work > 16 * n_centers * data.n_columns
        self._n_copies_in_use = len(self._locks) if are_many else 1
        tallied = self.tallied[: data.n_rows * self._sums_anew]
        members, starts = group_rows(tallied + 1, n_centers + 1)
        rows = data.rows, data.weights, members, starts[1:]

        def move(start: int, stop: int, thread: int) -> None:
            move_sparse_centers(*rows, self.sums, start, stop, *centers, self._sparse_limbs[thread])

        step = WIDTH if n_centers > 2 * WIDTH else 1
        run_spans(move, n_centers, work * data.n_rows / n_centers, data.n_threads, step)
        return self.moves
