"""The state of Hartigan-Wong and MacQueen; see `kmeans.hartigan.kernels`."""

from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import aligned_zeros, round_up
from steinhaus.base.threads import run_spans
from steinhaus.core.centers import CenterSet
from steinhaus.core.passes import nearest_centers, runners_up
from steinhaus.kmeans.hartigan import kernels
from steinhaus.kmeans.hartigan.cluster_kernels import WEIGHT, Clusters
from steinhaus.kmeans.hartigan.clusters import (
    clusters_at,
    clusters_of,
    means_of,
    total_cost_of,
    with_rows,
)
from steinhaus.kmeans.hartigan.kernels import PANEL, SweepState

# The quick stage only saves time, so it may be cut short; the next optimal stage sees every row.
_MOST_QUICK_SWEEPS = 1000


class OneByOne:
    """Clusters, and the labels of their rows."""

    def __init__(self, start: CenterSet, clusters: Clusters, labels: Array) -> None:
        self.data, self.labels, self._start, self._clusters = start.data, labels, start, clusters
        width = round_up(len(start), PANEL)
        sizes, changed_at, prices = aligned_zeros((3, width), np.float64)
        changed_at[len(start) :] = -np.inf
        n_columns = 0 if self.data.is_sparse else self.data.n_columns
        panels = aligned_zeros((width // PANEL, n_columns, PANEL), np.float64)
        no_rows = np.empty(0, np.int32), np.empty(0)
        self._sweep = SweepState(
            self.data.weights, labels, *no_rows, panels, sizes, changed_at, prices
        )

    def iterate(self) -> int:
        """Return the number of moves."""
        raise NotImplementedError

    @property
    def cost(self) -> float:
        return total_cost_of(self._clusters)

    @property
    def weights(self) -> Array:
        weights: Array = self._clusters.stats[:, WEIGHT]
        return weights

    def means(self, dtype: DTypeLike | None = None) -> Array:
        return means_of(self.data, self._clusters, self._start.values, dtype)

    @property
    def centers(self) -> CenterSet:
        return CenterSet.at(self.data, self.means())

    def _over_rows(self, stage: Callable[..., int], *arguments: int) -> int:
        data, state = self.data, (*arguments, self._clusters, self._sweep)
        work = 8 * data.n_rows * data.row_work * (len(self._start) + PANEL)
        moves = run_spans(lambda a, b, _: stage(data.rows, a, b, *state), data.n_rows, work, 1)
        return sum(moves)


class MacQueen(OneByOne):
    @classmethod
    def before_any_row(
        cls, start: CenterSet, means: Array | None = None, weights: Array | None = None
    ) -> Self:
        """Start at these centres or, in a stream, at the unrounded means and weights so far."""
        clusters = clusters_at(start.data, start.values if means is None else means, weights)
        return cls(start, clusters, np.full(start.data.n_rows, -1, np.int32))

    @classmethod
    def around(cls, start: CenterSet) -> Self:
        """Start with each row in the cluster of its nearest centre, as R does."""
        data = start.data
        labels = nearest_centers(start)
        return cls(start, with_rows(clusters_at(data, start.values, None), data, labels), labels)

    def iterate(self) -> int:
        return self._over_rows(kernels.move_to_nearest)


class HartiganWong(OneByOne):
    def __init__(self, start: CenterSet) -> None:
        data = start.data
        labels = nearest_centers(start)
        super().__init__(start, clusters_of(data, labels, len(start)), labels)
        self._clock = 0
        limits = np.where(data.weigh(np.ones(data.n_rows)) > 0, -1.0, np.inf)
        self._sweep = self._sweep._replace(runners_up=runners_up(start, labels), limits=limits)

    def iterate(self) -> int:
        """Run an optimal-transfer stage and, if any row moved, a quick-transfer stage."""
        if len(self._start) == 1:
            return 0
        moved = latest = self._over_rows(kernels.transfer_optimally, self._clock)
        self._clock += self.data.n_rows
        for _ in range(_MOST_QUICK_SWEEPS):
            if not latest:
                break
            latest = self._over_rows(kernels.transfer_quickly, self._clock)
            moved += latest
        return moved
