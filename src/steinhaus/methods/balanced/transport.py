"""Labels under limits on the clusters' sizes; see `methods.balanced.kernels`."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import PerThread, round_up
from steinhaus.base.threads import run_spans
from steinhaus.core.centers import CenterSet
from steinhaus.core.soft.all_pairs import PairWorkspace
from steinhaus.core.soft.moments import batches_for, scaled_points
from steinhaus.jit.cpu import LANES, WIDTH
from steinhaus.methods.balanced.kernels import (
    UNFINISHED,
    Costs,
    Forest,
    Market,
    Search,
    grow_trees,
    label_at_prices,
    pass_rows_on,
    seat_rows,
)

# Ctrl-C waits for one call of a kernel.
_WORK_PER_CALL = 4e9
_EASING_ROUNDS = 40


def _costs(centers: CenterSet) -> Costs:
    return Costs(centers.data.rows, centers.data.weights, centers.encoded, scaled_points(centers))


def _row_work(centers: CenterSet) -> float:
    return 4 * len(centers) * centers.data.row_work


def label_by_prices(
    centers: CenterSet,
    prices: Array,
    labels: Array,
    batches: PerThread[PairWorkspace] | None = None,
) -> None:
    """Put each row where weight times squared distance plus price is least. -1 is no label yet."""
    costs, scratch = _costs(centers), batches_for(centers) if batches is None else batches
    centers.data.over_rows(
        lambda start, stop, thread: label_at_prices(
            costs, start, stop, prices, scratch[thread], labels
        ),
        _row_work(centers),
    )


class Transport:
    """Keeps from `least` to `most` rows of positive weight in each cluster, at the lowest cost.

    The prices are kept from one call to the next. Once the centres move little, they leave only a
    few rows to be passed on.
    """

    def __init__(self, centers: CenterSet, labels: Array, least: int, most: int) -> None:
        self.centers, self.data, self.labels = centers, centers.data, labels
        self.least, self.most, self._batches = least, most, batches_for(centers)
        width = round_up(len(centers) + 1, WIDTH)
        self._all_prices = np.zeros(width)
        self.prices = self._all_prices[: len(centers)]
        kinds = float, float, np.int64, np.int64, float, float
        self._search = Search(*(np.zeros(width, kind) for kind in kinds))
        self._search.from_bank.fill(np.inf)
        self._counted = np.flatnonzero(self.data.weights) if len(self.data.weights) else slice(None)

    def count_sizes(self) -> Array:
        return np.bincount(self.labels[self._counted], minlength=len(self.centers))

    def assign(self) -> None:
        prices, bank = self.prices, len(self.centers)
        label_by_prices(self.centers, prices, self.labels, self._batches)
        sizes = self.count_sizes()
        # Only a full cluster may cost extra, and only one at its least size may offer a discount.
        quotas = np.where(prices < 0, self.least, sizes.clip(self.least, self.most))
        quotas[prices > 0] = self.most
        surpluses = np.append(sizes - quotas, quotas.sum() - sizes.sum())
        market = Market(self._all_prices, quotas, surpluses, self.least, self.most)
        while surpluses.any():
            self._balance(market)
        self._all_prices[: bank + 1] -= self._all_prices[bank]
        np.minimum(prices, 0, out=prices, where=quotas < self.most)
        np.maximum(prices, 0, out=prices, where=quotas > self.least)

    def eased_prices(self, margin: float) -> Array:
        """Prices under which no row is torn between two clusters, unless it must be.

        Shortest paths leave a row on every border that they crossed. Each round moves a price away
        from the nearer of its two limits, if that is within `margin`.
        """
        sizes, bank = self.count_sizes(), len(self.centers)
        forest = self._plant(sizes, sizes)
        steps = np.full((bank + 1, bank + 1), np.inf)
        steps[:bank, :bank] = forest.nodes[2 * forest.first_leaves[:-1] + 1, :bank]
        steps[:bank, bank][sizes < self.most] = steps[bank, :bank][sizes > self.least] = 0
        np.fill_diagonal(steps, np.inf)
        prices = self._all_prices[: bank + 1].copy()
        for _ in range(_EASING_ROUNDS):
            slack = steps + (prices - prices[:, None])
            prices += (slack.min(axis=1).clip(0, margin) - slack.min(axis=0).clip(0, margin)) / 3
        eased: Array = prices[:bank] - prices[bank]
        return eased

    def _balance(self, market: Market) -> None:
        """Pass rows on until all is well, or until some cluster needs more seats."""
        sizes, n_clusters = market.quotas + market.surpluses[:-1], len(self.centers)
        wanted = np.maximum(sizes, np.minimum(market.quotas, sizes + 2 * sizes.sum() // n_clusters))
        forest = self._plant(sizes, np.maximum(wanted, np.minimum(wanted * 5 // 4, self.most)))
        chain_work = 4 * LANES * _row_work(self.centers) + 20 * n_clusters**2
        task = _costs(self.centers), forest, market, self._search, self._batches[0], self.labels
        while pass_rows_on(*task, int(_WORK_PER_CALL / chain_work) + 1) == UNFINISHED:
            pass

    def _plant(self, sizes: Array, capacities: Array) -> Forest:
        """Seat the rows, with more than so many seats in each cluster, and fill the trees."""
        first_leaves = np.append(0, np.cumsum(capacities // LANES + 1))
        n_leaves, costs = first_leaves[-1], _costs(self.centers)
        forest = Forest(
            first_leaves,
            seats=np.empty(n_leaves * LANES, np.int32),
            vacancies=np.empty(n_leaves * LANES, np.int64),
            n_vacant=np.empty_like(sizes),
            nodes=np.empty((2 * n_leaves, len(self._all_prices))),
        )
        seat_rows(self.labels, self.data.weights, forest)
        run_spans(
            lambda start, stop, thread: grow_trees(
                costs, start, stop, forest, self._batches[thread]
            ),
            len(sizes),
            self.data.n_rows * _row_work(self.centers),
            self.data.n_threads,
        )
        return forest
