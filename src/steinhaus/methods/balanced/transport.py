"""Labels under limits on the clusters' sizes; see `methods.balanced.kernels`."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import PerThread, round_up
from steinhaus.base.threads import run_spans
from steinhaus.base.tuning import LONGEST_TASK_WORK
from steinhaus.core.centers import CenterSet
from steinhaus.core.soft.all_pairs import PairWorkspace
from steinhaus.core.soft.moments import batches_for, scaled_points
from steinhaus.jit.compiler import kernel
from steinhaus.jit.cpu import LANES, WIDTH
from steinhaus.jit.simd import lane_min, load, minimum, splat, store
from steinhaus.methods.balanced.kernels import (
    UNFINISHED,
    Costs,
    Forest,
    Network,
    ShortestPaths,
    augment_paths,
    fill_trees,
    label_at_prices,
    place_rows,
)

_EASING_ROUNDS = 40
# A move needs the distances of a whole leaf. For long rows they are kept, if they are few enough.
_LONG_ROW, _MOST_KEPT = 16, 2**23


def _costs(centers: CenterSet, table: Array) -> Costs:
    data = centers.data
    return Costs(data.rows, data.weights, centers.encoded, scaled_points(centers), table)


def _row_work(centers: CenterSet) -> float:
    return 4 * len(centers) * centers.data.row_work


def label_by_prices(centers: CenterSet, prices: Array, labels: Array) -> None:
    """Put each row where weight times squared distance plus price is least. -1 is no label yet."""
    costs = _costs(centers, np.empty((len(labels), 0)))
    _label(centers, costs, prices, labels, batches_for(centers))


def _label(
    centers: CenterSet,
    costs: Costs,
    prices: Array,
    labels: Array,
    scratch: PerThread[PairWorkspace],
) -> None:
    centers.data.over_rows(
        lambda start, stop, thread: label_at_prices(
            costs, start, stop, prices, scratch[thread], labels
        ),
        _row_work(centers),
    )


@kernel
def _ease(steps: Array, margin: float, prices: Array, least: Array) -> None:
    """`least` is scratch for the least slack of the steps from each node, and of those to it."""
    for _ in range(_EASING_ROUNDS):
        for at in range(0, len(prices), WIDTH):
            store(least, (1, at), splat(margin, WIDTH))
        for node in range(len(steps)):
            lowest = splat(margin, WIDTH)
            for at in range(0, len(prices), WIDTH):
                slack = load(steps, (node, at), WIDTH) + (load(prices, at, WIDTH) - prices[node])
                lowest = minimum(slack, lowest)
                store(least, (1, at), minimum(slack, load(least, (1, at), WIDTH)))
            least[0, node] = lane_min(lowest)
        for node in range(len(steps)):
            prices[node] += (max(least[0, node], 0.0) - max(least[1, node], 0.0)) / 3


class Transport:
    """The cheapest labels with `least` to `most` rows of positive weight in each cluster.

    The prices are kept from one call to the next. Once the centres move little, they leave only a
    few rows to be passed on.
    """

    def __init__(self, centers: CenterSet, labels: Array, least: int, most: int) -> None:
        self.centers = centers
        self.data = centers.data
        self.labels = labels
        self.least = least
        self.most = most
        self._batches = batches_for(centers)
        n_rows = self.data.n_rows
        keeps = self.data.row_work >= _LONG_ROW and n_rows * len(centers) <= _MOST_KEPT
        self._costs = _costs(centers, np.empty((n_rows, len(centers) * keeps)))
        width = round_up(len(centers) + 1, WIDTH)
        self._all_prices = np.zeros(width)
        self.prices = self._all_prices[: len(centers)]
        kinds = float, float, np.int64, np.int64, float, float
        self._search = ShortestPaths(*(np.zeros(width, kind) for kind in kinds))
        self._search.from_sink.fill(np.inf)
        self._counted = np.flatnonzero(self.data.weights) if len(self.data.weights) else slice(None)

    def count_sizes(self) -> Array:
        return np.bincount(self.labels[self._counted], minlength=len(self.centers))

    def assign(self) -> None:
        prices = self.prices
        sink = len(self.centers)
        self._costs = _costs(self.centers, self._costs.table)
        _label(self.centers, self._costs, prices, self.labels, self._batches)
        sizes = self.count_sizes()
        # Only a full cluster may cost extra, and only one at its least size may offer a discount.
        quotas = np.where(prices < 0, self.least, sizes.clip(self.least, self.most))
        quotas[prices > 0] = self.most
        surpluses = np.append(sizes - quotas, quotas.sum() - sizes.sum())
        network = Network(self._all_prices, quotas, surpluses, self.least, self.most)
        while surpluses.any():
            self._balance(network)
        self._all_prices[: sink + 1] -= self._all_prices[sink]
        np.minimum(prices, 0, out=prices, where=quotas < self.most)
        np.maximum(prices, 0, out=prices, where=quotas > self.least)

    def eased_prices(self, margin: float) -> Array:
        """Return prices under which no row is tied between two clusters, unless it must be.

        Shortest paths leave a row on every border that they crossed. Each round moves a price away
        from the nearer of its two limits, if that is within `margin`.
        """
        sizes = self.count_sizes()
        sink = len(self.centers)
        forest = self._build_forest(sizes, sizes)
        steps = np.full((sink + 1, len(self._all_prices)), np.inf)
        steps[:sink, :sink] = forest.nodes[2 * forest.first_leaves[:-1] + 1, :sink]
        steps[:sink, sink][sizes < self.most] = steps[sink, :sink][sizes > self.least] = 0
        np.fill_diagonal(steps, np.inf)
        prices = self._all_prices.copy()
        _ease(steps, margin, prices, np.empty((2, len(prices))))
        eased: Array = prices[:sink] - prices[sink]
        return eased

    def _balance(self, network: Network) -> None:
        """Move rows until the limits hold, or until some cluster needs more slots."""
        sizes = network.quotas + network.surpluses[:-1]
        n_clusters = len(self.centers)
        wanted = np.maximum(
            sizes, np.minimum(network.quotas, sizes + 2 * sizes.sum() // n_clusters)
        )
        forest = self._build_forest(
            sizes, np.maximum(wanted, np.minimum(wanted * 5 // 4, self.most))
        )
        path_work = 4 * LANES * _row_work(self.centers) + 20 * n_clusters**2
        task = self._costs, forest, network, self._search, self._batches[0], self.labels
        while augment_paths(*task, int(LONGEST_TASK_WORK / path_work) + 1) == UNFINISHED:
            pass

    def _build_forest(self, sizes: Array, capacities: Array) -> Forest:
        """Place the rows, with more than so many slots in each cluster, and fill the trees."""
        first_leaves = np.append(0, np.cumsum(capacities // LANES + 1))
        n_leaves = first_leaves[-1]
        forest = Forest(
            first_leaves,
            slots=np.empty(n_leaves * LANES, np.int32),
            vacant_slots=np.empty(n_leaves * LANES, np.int64),
            n_vacant=np.empty_like(sizes),
            nodes=np.empty((2 * n_leaves, len(self._all_prices))),
        )
        place_rows(self.labels, self.data.weights, forest)
        run_spans(
            lambda start, stop, thread: fill_trees(
                self._costs, start, stop, forest, self._batches[thread]
            ),
            len(sizes),
            self.data.n_rows * _row_work(self.centers),
            self.data.n_threads,
        )
        return forest
