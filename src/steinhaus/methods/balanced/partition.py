"""K-means in which each assignment is the cheapest that keeps the clusters' sizes within limits.

Bradley, Bennett and Demiriz, "Constrained k-means clustering", Microsoft Research, 2000.
"""

from abc import abstractmethod

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.partition import Partition
from steinhaus.core.passes import assigned_distances, nearest_centers
from steinhaus.methods.balanced.transport import Transport

# Prices of this many times the whole cost are left from a bad start, and would swallow its digits.
_STALE = 1e4
# As a share of a typical row's cost.
_MARGIN = 1e-3


class LimitedPartition(Partition):
    """A partition whose labels keep limits on the clusters' sizes. No cluster is ever empty."""

    @abstractmethod
    def prices_for_new_rows(self) -> Array:
        """Return the clusters' prices for a row of average weight, in scaled squared distances."""


class BalancedPartition(LimitedPartition):
    """A partition whose labels come from a `Transport`."""

    def __init__(self, centers: CenterSet, least: int, most: int) -> None:
        labels = nearest_centers(centers)
        super().__init__(centers, "lloyd", labels)
        self.transport = Transport(centers, labels, least, most)
        costs = self.data.weigh(assigned_distances(centers, labels))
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
        """Return the squared shifts, scaled up by the ratio of the cost to that of typical rows.

        An outlier must share its cluster here, and its cost would make any shift look small.
        """
        shift = super().move_centers()
        typical = self.typical_cost * self.data.n_rows
        return shift * max(self.cost / typical, 1) if typical else shift

    def prices_for_new_rows(self) -> Array:
        prices = self.transport.eased_prices(_MARGIN * (self.typical_cost or self.cost or 1.0))
        return prices / (self.data.total_weight / self.transport.count_sizes().sum())
