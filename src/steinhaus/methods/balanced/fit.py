"""K-means in which each assignment is the cheapest that keeps the clusters' sizes within limits.

Bradley, Bennett and Demiriz, "Constrained k-means clustering", Microsoft Research, 2000.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.lloyd import Observer, Run, run_lloyd
from steinhaus.core.partition import Partition
from steinhaus.core.passes import nearest_centers, own_distances
from steinhaus.core.restarts import best_run, rank_of
from steinhaus.kmeans.fit import Solution
from steinhaus.methods.balanced.transport import Transport

# Prices of this many times the whole cost are left from a bad start, and would swallow its digits.
_STALE = 1e4
# As a share of a typical row's cost.
_MARGIN = 1e-3


class BalancedPartition(Partition):
    """A partition whose labels come from a `Transport`. No cluster is ever empty."""

    def __init__(self, centers: CenterSet, least: int, most: int) -> None:
        labels = nearest_centers(centers)
        super().__init__(centers, "lloyd", labels)
        self.transport = Transport(centers, labels, least, most)
        costs = self.data.weigh(own_distances(centers, labels))
        costs = costs[costs > 0]
        self.typical_cost = float(np.median(costs)) if len(costs) else 0.0

    def assign(self) -> int:
        prices = self.transport.prices
        if np.abs(prices).max() > _STALE * self.cost:
            prices.fill(0)
        self.transport.assign()
        self.moved = self.means.tally_all(self.labels, are_many=False)
        self._add_cost(self.means.take_cost_change())
        return self.moved

    def move_centers(self) -> float:
        """The squared shifts, magnified by as much as the cost exceeds that of typical rows.

        An outlier must share its cluster here, and its cost would make any shift look small.
        """
        shift, typical = super().move_centers(), self.typical_cost * self.data.n_rows
        return shift * max(self.cost / typical, 1) if typical else shift


class BalancedFit(NamedTuple):
    solution: Solution
    run: Run
    prices: Array  # for a row of average weight, in the frame's squared distances


def fit_balanced(
    starts: Iterable[CenterSet],
    limits: tuple[int, int],
    max_iter: int,
    tol: float,
    observe: Observer | None = None,
) -> BalancedFit:
    """Run the loop from each start and keep the lowest cost."""

    def fit_from(centers: CenterSet) -> tuple[BalancedPartition, Run]:
        partition = BalancedPartition(centers, *limits)
        run = run_lloyd(partition, max_iter, tol, observe)
        partition.measure_cost()
        return partition, run

    best, run, _ = best_run(map(fit_from, starts), rank_of)
    solution, transport = Solution.of(best), best.transport
    prices = transport.eased_prices(_MARGIN * (best.typical_cost or solution.cost or 1.0))
    mean_weight = transport.data.total_weight / transport.count_sizes().sum()
    return BalancedFit(solution, run, prices / mean_weight)
