"""One run of sweeps, on dense or on sparse rows."""

from abc import ABC, abstractmethod

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import read_only
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.layouts import STRIDE
from steinhaus.core.lloyd import Observer, Run, Step
from steinhaus.core.means.update import Means
from steinhaus.kmeans.seeding.kmeans_plusplus import seed_plusplus
from steinhaus.kmeans.small.kernels import run_sweeps
from steinhaus.kmeans.small.layouts import new_sweeps
from steinhaus.kmeans.small.sparse import new_sparse_sweeps, sum_sparse_rows, sweep_sparse_rows

# So that a kernel's call is short enough for Ctrl-C.
_SWEEPS_PER_CALL = 64
_NO_DRAWS = np.empty((0, STRIDE))


class CannotSweep(Exception):
    """The rounding of float32 products may exceed the cost, or the distinct rows are too few."""


class SweepRun(ABC):
    """Clusters whose rows move one at a time. An observer sees it as it would a partition."""

    labels: Array

    def __init__(self, data: Dataset, n_clusters: int, rng: np.random.Generator) -> None:
        self.data, self.n_clusters = data, n_clusters
        self.run = Run()
        self._problem = data.rows, read_only(data.weights)

    @property
    def cost(self) -> float:
        return self.run.history[-1].inertia

    @property
    @abstractmethod
    def centers(self) -> CenterSet[Dataset]:
        """Return the means, to within the rounding of running sums."""

    @abstractmethod
    def _advance(self, most_steps: int, least_gain: float) -> bool:
        """Add steps to the history, and return whether the last gained too small a share."""

    def converge(self, max_iter: int, tol: float, observe: Observer | None) -> Run:
        # The loop's shifts gain about this share of the cost when they meet `tol`.
        run, least_gain = self.run, tol / self.n_clusters
        while run.ending == "max_iter" and (left := max_iter - len(run.history)):
            is_settled = self._advance(min(left, 1 if observe else _SWEEPS_PER_CALL), least_gain)
            if observe is not None and observe(self, run.history):
                run.ending = "callback"
            elif is_settled:
                run.ending = "converged"
        return run


class DenseRun(SweepRun):
    def __init__(self, data: Dataset, n_clusters: int, rng: np.random.Generator) -> None:
        super().__init__(data, n_clusters, rng)
        self._state = new_sweeps(data.n_rows, n_clusters, data.n_columns)
        self._centers = CenterSet(data, n_clusters, screen=False)
        self._draws = rng.random((n_clusters, STRIDE))
        self.labels = self._state.labels[: data.n_rows]
        # The kernel's costs are for weights whose largest is 1.
        self._unit = float(data.weights.max()) if len(data.weights) else 1.0
        self._cost = 0.0

    @property
    def centers(self) -> CenterSet[Dataset]:
        return self._centers

    def _advance(self, most_steps: int, least_gain: float) -> bool:
        steps = np.empty((most_steps, 2))
        state = self._draws, self._centers.encoded, self._state, self._cost
        count, is_settled = run_sweeps(*self._problem, *state, least_gain, steps)
        if not count:
            raise CannotSweep
        taken = steps[:count].tolist()
        self.run.history += [Step(self._unit * cost, int(moved)) for cost, moved in taken]
        self._draws, self._cost = _NO_DRAWS, taken[-1][0]
        return bool(is_settled)


class SparseRun(SweepRun):
    def __init__(self, data: Dataset, n_clusters: int, rng: np.random.Generator) -> None:
        super().__init__(data, n_clusters, rng)
        self.labels = seed_plusplus(data, n_clusters, rng).labels
        shape = n_clusters, data.n_columns
        self._state = new_sparse_sweeps(self.labels, *shape, data.frame.scale, data.on_sphere)

    @property
    def centers(self) -> CenterSet[Dataset]:
        centers = CenterSet(self.data, self.n_clusters)
        means = Means(centers)
        means.move_centers(means.tally_all(self.labels))
        return centers

    def _advance(self, most_steps: int, least_gain: float) -> bool:
        history = self.run.history
        if not history:
            history.append(Step(*sum_sparse_rows(*self._problem, self._state)))
            if not self.cost:
                raise CannotSweep
            return False
        gain, moved = sweep_sparse_rows(*self._problem, self._state)
        history.append(Step(max(self.cost - gain, 0.0), moved))
        return bool(gain <= least_gain * self.cost)
