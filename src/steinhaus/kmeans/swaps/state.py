"""The state of a local search over one partition; see `kmeans.swaps.kernels`."""

import functools
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.threads import run_interruptibly
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.passes import runners_up
from steinhaus.kmeans.hartigan.cluster_kernels import TRAVEL
from steinhaus.kmeans.hartigan.clusters import clusters_of, means_of, total_cost_of
from steinhaus.kmeans.swaps import kernels
from steinhaus.kmeans.swaps.kernels import OWN, RUNNER_UP, SearchState, try_swaps

BYTES_PER_ROW = 50
# Vectorised multiply-adds that take as long as one unit of the search's work.
_UNIT = 16
_ROUND_WORK = 3e5


def distance_work(data: Dataset) -> float:
    return 12 + data.row_work * (0.5 if data.is_sparse else 0.3)


class Round(NamedTuple):
    settled: float  # what moving single rows gained
    gains: Array  # and then each swap, or 0
    is_exhausted: bool  # no swap is left that could gain


class SwapSearch:
    """Improves on labels. Work is counted from the data alone, so that searches repeat."""

    def __init__(self, centers: CenterSet, labels: Array) -> None:
        data = centers.data
        n_centers = len(centers)
        self.data, self._first_values = data, centers.values
        self._centers, self._is_current = centers, True
        self._clusters = clusters_of(data, labels, n_centers)
        self._state = SearchState(
            weights=data.weights,
            clusters=np.empty((2, data.n_rows, 2), np.int32),
            measures=np.empty((2, data.n_rows, 2), np.float32),
            is_touched=np.zeros(data.n_rows, np.bool_),
            touched=np.empty(data.n_rows, np.int32),
            queue=np.empty(data.n_rows + 1, np.int32),
            rivals=np.empty(n_centers + 2, np.int32),
            notes=np.zeros((n_centers, kernels.N_NOTES)),
            counts=np.zeros(kernels.N_COUNTS),
            distance_work=distance_work(data),
        )
        self._state.clusters[0] = labels[:, None]
        self._first_limits = np.where(data.weights > 0, -1, np.inf) if len(data.weights) else -1

    @property
    def work(self) -> float:
        return float(self._state.counts[kernels.WORK])

    @property
    def cost(self) -> float:
        return total_cost_of(self._clusters)

    def labels(self) -> Array:
        labels: Array = self._state.clusters[0, :, OWN].copy()
        return labels

    def centers(self) -> CenterSet:
        if not self._is_current:
            means = means_of(self.data, self._clusters, self._first_values)
            if self._centers.values is self._first_values:
                self._centers = CenterSet(self.data, len(means))
            self._centers.place(np.arange(len(means)), means)
            self._is_current = True
        return self._centers

    def run_round(self, uniforms: Array, negligible: float, allowance: float) -> Round:
        """Renew the runners-up, settle the rows, and try a swap for each of the uniforms."""
        data = self.data
        state = self._state
        gains = np.zeros(len(uniforms) + 1)
        n_centers = len(state.notes)
        n_rivals = 0
        pass_work = data.n_rows * n_centers * data.row_work / _UNIT
        if data.n_rows * n_centers * state.distance_work < _ROUND_WORK:
            # Not worth a pass of its own.
            state.rivals[:n_centers] = np.arange(n_centers)
            n_rivals = n_centers
        else:
            state.clusters[0, :, RUNNER_UP] = runners_up(self.centers(), self.labels())
        state.measures[0, :, kernels.LIMIT] = self._first_limits
        self._clusters.stats[:, TRAVEL] = 0
        state.counts[kernels.WORK] += _ROUND_WORK + pass_work / 4
        settings = n_rivals, uniforms, negligible, self.work + allowance, gains
        trials = functools.partial(try_swaps, data.rows, self._clusters, state, *settings)
        n_trials, is_exhausted = run_interruptibly(trials, _UNIT * (allowance + pass_work))
        self._is_current = self._is_current and not gains.any()
        return Round(gains[0], gains[1 : n_trials + 1], is_exhausted)
