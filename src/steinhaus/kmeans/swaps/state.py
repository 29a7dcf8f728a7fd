"""The state of a local search over one partition; see `kmeans.swaps.kernels`."""

import functools
import math
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import aligned_zeros, round_up
from steinhaus.base.threads import run_interruptibly
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.passes import runners_up
from steinhaus.core.scoring.nearby import list_members
from steinhaus.jit.cpu import LANES
from steinhaus.kmeans.hartigan.cluster_kernels import N_STATS
from steinhaus.kmeans.hartigan.clusters import clusters_of, means_of, total_cost_of
from steinhaus.kmeans.swaps.kernels import N_NOTES, try_swaps
from steinhaus.kmeans.swaps.slots import N_COUNTS, NOW, OWN, RUNNER_UP, WORK, SearchState

_BYTES_PER_ROW = 60
#: Vectorised multiply-adds that take as long as one unit of the search's work.
WORK_UNIT = 16
_ROUND_WORK = 3e5
_SMALL_PASS = 2e6


def distance_work(data: Dataset) -> int:
    return 12 + int(data.row_work * (1.0 if data.is_sparse else 0.3))


def set_up_work(data: Dataset, n_centers: int) -> float:
    """Return what a search costs before its first swap."""
    pass_work = data.row_work * n_centers / WORK_UNIT
    return 2 * _ROUND_WORK + data.n_rows * (5 * distance_work(data) + 100 + pass_work)


def searches_at_once(data: Dataset) -> int:
    """Return how many searches the threads and the memory budget allow side by side."""
    return max(1, min(data.n_threads, data.memory // (_BYTES_PER_ROW * data.n_rows)))


def _new_state(data: Dataset, labels: Array, seconds: Array, n_centers: int) -> SearchState:
    """Give the rows of positive weight their slots, in the order of their labels and runners-up."""
    rows = np.flatnonzero(data.weights) if len(data.weights) else np.arange(data.n_rows)
    rows = rows.astype(np.int32)
    by_second, starts = np.empty_like(rows), np.empty(n_centers + 1, np.int32)
    list_members(rows, seconds, by_second, starts)
    list_members(by_second, labels, rows, starts)
    n_slots = round_up(len(rows), LANES)
    pairs = aligned_zeros((2, 2, n_slots), np.int32)
    pairs[NOW, :, len(rows) :] = n_centers
    labels.take(rows, out=pairs[NOW, OWN, : len(rows)], mode="clip")
    # Blocks grow with the clusters, so that their bits take at most four bytes a row.
    block_shift = (max(LANES, n_centers // 32) - 1).bit_length()
    n_words = (n_slots >> block_shift) // 64 + 1
    return SearchState(
        weights=data.weights,
        rows=rows,
        pairs=pairs,
        measures=aligned_zeros((2, 2, n_slots)),
        blocks=np.zeros((n_centers, n_words), np.int64),
        block_shift=block_shift,
        selected=np.zeros(n_words, np.int64),
        tiles=np.empty(max(n_slots // LANES, LANES), np.int32),
        is_saved=np.zeros(n_slots // LANES, np.bool_),
        saved=np.empty(n_slots // LANES, np.int32),
        queue=np.empty(n_slots + LANES, np.int32),
        listed=np.empty(n_centers, np.int32),
        is_listed=np.zeros(n_centers, np.bool_),
        travels=np.zeros((2, n_centers + 1), np.float32),
        kept_stats=np.empty((n_centers, N_STATS)),
        notes=np.zeros((n_centers, N_NOTES)),
        points=aligned_zeros((2 if data.is_sparse else data.n_columns, LANES), np.float64),
        prices=aligned_zeros((LANES,), np.float64),
        counts=np.zeros(N_COUNTS, np.int64),
        distance_work=distance_work(data),
    )


class Round(NamedTuple):
    settled: float  # what moving single rows gained
    gains: Array  # and then each swap, or 0
    is_exhausted: bool  # no swap is left that is likely to gain


class SwapSearch:
    """Improves on labels. Work is counted from the data alone, so that searches repeat."""

    def __init__(self, centers: CenterSet, labels: Array) -> None:
        data = centers.data
        n_centers = len(centers)
        self.data, self._first_values = data, centers.values
        self._centers, self._is_current = centers, True
        self._clusters = clusters_of(data, labels, n_centers)
        self._first_labels = labels
        # Few rows and centres are not worth a pass of their own.
        self._meets_all = data.n_rows * n_centers * distance_work(data) < _SMALL_PASS
        #: The rows' runners-up, while they suit the present centres.
        self._seconds: Array | None = labels if self._meets_all else runners_up(centers, labels)
        self._state = _new_state(data, labels, self._seconds, n_centers)

    @property
    def work(self) -> float:
        return float(self._state.counts[WORK])

    @property
    def cost(self) -> float:
        return total_cost_of(self._clusters)

    def labels(self) -> Array:
        labels, rows = self._first_labels.copy(), self._state.rows
        labels[rows] = self._state.pairs[NOW, OWN, : len(rows)]
        return labels

    def centers(self) -> CenterSet:
        if not self._is_current:
            means = means_of(self.data, self._clusters, self._first_values)
            if self._centers.values is self._first_values:
                self._centers = CenterSet(self.data, len(means))
            self._centers.place(np.arange(len(means)), means)
            self._is_current = True
        return self._centers

    def run_round(
        self,
        uniforms: Array,
        negligible: float,
        allowance: float,
        most_failed_work: float = math.inf,
    ) -> Round:
        """Renew the runners-up, settle the rows, and try a swap for each of the uniforms."""
        data = self.data
        state = self._state
        gains = np.zeros(len(uniforms) + 1)
        pass_work = data.n_rows * len(state.notes) * data.row_work / WORK_UNIT
        seconds, self._seconds = self._seconds, None
        if seconds is None and not self._meets_all:
            seconds = runners_up(self.centers(), self.labels())
        if seconds is not None:
            seconds.take(
                state.rows, out=state.pairs[NOW, RUNNER_UP, : len(state.rows)], mode="clip"
            )
        state.blocks.fill(0)
        state.counts[WORK] += int(_ROUND_WORK + pass_work / 4)
        limits = negligible, self.work + allowance, most_failed_work
        settings = self._meets_all, uniforms, *limits, gains
        trials = functools.partial(try_swaps, data.rows, self._clusters, state, *settings)
        n_trials, is_exhausted = run_interruptibly(trials, WORK_UNIT * (allowance + pass_work))
        self._is_current = self._is_current and not gains.any()
        return Round(gains[0], gains[1 : n_trials + 1], is_exhausted)
