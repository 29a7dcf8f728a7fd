"""Keeping each cluster's sum in step with the labels, and moving the centres to the means."""

import functools
import math

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.base.scratch import PerThread, aligned_zeros, round_up
from steinhaus.base.threads import run_spans
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.layouts import OCTET, Moves, Sums
from steinhaus.core.means.sparse_centers import move_sparse_centers
from steinhaus.core.means.sums import RUN, UNIT, move_centers, sum_moves, tally_moves
from steinhaus.core.passes import group_rows
from steinhaus.jit.cpu import WIDTH


def _limbs_shape(centers: CenterSet) -> tuple[int, int, int]:
    """Return the shape of one copy of the sums: clusters, limbs and columns."""
    data = centers.data
    # Sums that would be far larger than the rows are not kept, but made when the centres move.
    sums_anew = data.is_sparse and centers.values.size > data.matrix.nnz
    return 0 if sums_anew else len(centers), len(data.rounders), round_up(data.n_columns + 1, OCTET)


def sums_bytes(centers: CenterSet) -> int:
    """Return the size of one copy of the clusters' sums."""
    return 8 * math.prod(_limbs_shape(centers))


class Means:
    """The centre update of k-means. The centres depend on the labels alone, to the last bit.

    Threads never wait for each other. Each adds the rows that it labels to its own copy of the
    sums. Where copies would cost too much, the rows are added after the pass, and each thread takes
    a range of clusters.

    With `in_blocks` the rows come later, a block at a time: see `set_rows`.
    """

    def __init__(self, centers: CenterSet, in_blocks: bool = False) -> None:
        self.centers = centers
        data = centers.data
        n_centers = len(centers)
        shape = _limbs_shape(centers)
        self._sums_anew = shape[0] == 0
        copies_fit = data.n_threads * sums_bytes(centers) <= tuning.SUM_COPIES_BYTES
        n_copies = data.n_threads if copies_fit else 1
        limbs = aligned_zeros((n_copies, *shape), np.float64)
        self._sums = Sums(limbs, np.zeros((n_copies, n_centers), np.bool_), data.rounders)
        self.moves = Moves(*np.zeros((3, n_centers)))
        self._unsummed: list[int] = []  # per span: the rows that are tallied but not yet added
        self.set_rows(data, np.full(0 if in_blocks else data.n_rows, -1, np.int32))
        self._sparse_limbs = PerThread(lambda: aligned_zeros(shape[1:], np.float64))

    def set_rows(self, data: Dataset, tallied: Array) -> None:
        """Tally these rows from now on. Each is summed under its label in `tallied`, unless -1."""
        self._catch_up()
        self.data, self.tallied = data, tallied
        self.cost_changes = np.zeros(-(-len(tallied) // RUN))
        self._use_copies(True)

    def _use_copies(self, do_pay: bool) -> None:
        """Choose between copies and ranges of clusters for the next pass."""
        n_copies = len(self._sums.limbs) if do_pay else 1
        #: The labels by which the sums hold the rows, if they may lag behind the tallied ones.
        self._summed = self.tallied.copy() if n_copies < self.data.n_threads else None

    def _catch_up(self) -> None:
        if not self._unsummed:
            return
        data = self.data
        moves = data.rows, data.weights, self.centers.encoded, self._summed, self.tallied
        run_spans(
            lambda start, stop, _: sum_moves(*moves, self._sums, start, stop),
            self._sums.limbs.shape[1],
            2 * tuning.SUM_WORK * data.row_work * sum(self._unsummed),
            data.n_threads,
        )
        self._summed = self.tallied.copy()
        self._unsummed.clear()

    @property
    def sums(self) -> Sums:
        """Return the sums of all the rows tallied so far."""
        self._catch_up()
        return self._sums

    def tally(self, labels: Array, start: int, stop: int, thread: int) -> int:
        """Account for the rows of a span whose labels changed, and return their number.

        A row with the label -1 is in no cluster.
        """
        data, sums = self.data, self._sums
        is_put_off = self._summed is not None
        moved: int = tally_moves(
            data.rows,
            start,
            stop,
            data.weights,
            self.centers.encoded,
            labels,
            self.tallied,
            sums._replace(limbs=sums.limbs[:, :0]) if is_put_off else sums,
            0 if is_put_off else thread,
            self.cost_changes,
        )
        if is_put_off and moved:
            self._unsummed.append(moved)
        return moved

    def tally_all(self, labels: Array, are_many: bool = True) -> int:
        """Tally all rows. `are_many` says whether most labels have changed."""
        work = self.data.row_work * (tuning.SUM_WORK if are_many else 1)
        return sum(self.data.over_rows(functools.partial(self.tally, labels), work))

    def take_cost_change(self) -> float:
        """Return the change in cost from the rows tallied since the last call.

        The rows are not read again after this, so a block's buffer may then be reused.
        """
        self._catch_up()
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
        sums, centers = self.sums, (self.centers.encoded, data.on_sphere, self.moves)
        if not data.is_sparse:
            run_spans(
                lambda start, stop, _: move_centers(sums, start, stop, *centers),
                n_centers,
                work,
                data.n_threads,
            )
            return self.moves
        # Merging a copy costs every column, which a few rows' entries do not repay.
        are_many = n_moved_rows * data.row_work > 16 * n_centers * data.n_columns
        self._use_copies(are_many or self._sums_anew)
        tallied = self.tallied[: data.n_rows * self._sums_anew]
        members, starts = group_rows(tallied + 1, n_centers + 1)
        rows = data.rows, data.weights, members, starts[1:]

        def move(start: int, stop: int, thread: int) -> None:
            move_sparse_centers(*rows, sums, start, stop, *centers, self._sparse_limbs[thread])

        step = WIDTH if n_centers > 2 * WIDTH else 1
        run_spans(move, n_centers, work * data.n_rows / n_centers, data.n_threads, step)
        return self.moves
