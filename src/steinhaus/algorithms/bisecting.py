"""Bisecting k-means: split one cluster in two, again and again.

Steinbach, Karypis and Kumar, "A comparison of document clustering techniques", KDD Workshop on Text
Mining, 2000.
"""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from steinhaus.algorithms.lloyd import Step
from steinhaus.engine.bisection import Bench, Bisection, Cluster, Split, all_rows
from steinhaus.engine.dataset import Dataset
from steinhaus.engine.scratch import PerThread
from steinhaus.engine.threads import run_tasks
from steinhaus.kernels.layouts import Array

#: Gives two starting centres for some rows.
Seeding = Callable[[Array, np.random.Generator], Array]

# Threads split a few clusters ahead of their turn, if those are nearly as urgent and not tiny.
_AHEAD_PER_THREAD = 4
_NEARLY = 1 / 8
_TINY = 1e4


@dataclass(frozen=True)
class Splitting:
    """How to choose a cluster and split it. `init` is "k-means++", "random" or a function."""

    by_weight: bool = False
    init: str | Seeding = "k-means++"
    n_runs: int = 1
    retry_below: float = 0  # a cluster with less than this share of the weight gets one more run
    max_iter: int = 300
    tol: float = 1e-6


class Node(NamedTuple):
    parent: int
    center: Array
    cost: float
    weight: float


class Tree:
    """The clusters so far. Node 0 is the root, and split i makes nodes 2i + 1 and 2i + 2.

    A cluster's draws depend on the seed and its place alone, so the order of work changes nothing.
    """

    def __init__(self, data: Dataset, splitting: Splitting, rng: np.random.Generator) -> None:
        self.data, self.splitting, self.converged = data, splitting, True
        self.nodes: list[Node] = []
        self.leaves: dict[int, Cluster] = {}
        self._queue: list[tuple[float, int]] = []
        self._ready: dict[int, Split | None] = {}
        self._places: list[int] = []
        self._seed, self._cost = int(rng.integers(2**63)), Fraction(0)
        self._benches = PerThread(lambda: Bench(data))
        self._add(all_rows(data), -1, 0)

    def _add(self, cluster: Cluster, parent: int, place: int) -> None:
        node = len(self.nodes)
        self.nodes.append(Node(parent, cluster.center, cluster.cost, cluster.weight))
        self._places.append(place)
        self.leaves[node] = cluster
        self._cost += Fraction(cluster.cost)
        if cluster.cost > 0 and len(cluster.rows) > 1:
            urgency = cluster.weight if self.splitting.by_weight else cluster.cost
            heapq.heappush(self._queue, (-urgency, node))

    def grow(self, n_leaves: int) -> Iterator[Step]:
        """Yield a step for the root and then for each split, while any cluster has two points."""
        yield Step(float(self._cost), len(self.leaves[0].rows))
        while self._queue and len(self.leaves) < n_leaves:
            if self._queue[0][1] not in self._ready:
                self._prepare(n_leaves - len(self.leaves))
            node = heapq.heappop(self._queue)[1]
            if split := self._ready.pop(node):
                self._cost -= Fraction(self.leaves.pop(node).cost)
                self._add(split.first, node, self._places[node])
                self._add(split.second, node, self._places[node] + len(split.first.rows))
                self.converged &= split.converged
                yield Step(float(self._cost), len(split.second.rows))

    def _prepare(self, n_wanted: int) -> None:
        data, queue = self.data, self._queue
        taken = [heapq.heappop(queue)]
        is_tiny = len(self.leaves[taken[0][1]].rows) * data.row_work < _TINY
        # A user's function may not be safe on threads.
        if data.n_threads > 1 and not is_tiny and not callable(self.splitting.init):
            limit = min(_AHEAD_PER_THREAD * data.n_threads, (n_wanted + 1) // 2)
            while queue and len(taken) < limit and queue[0][0] <= taken[0][0] * _NEARLY:
                taken.append(heapq.heappop(queue))
        nodes = [node for _, node in taken if node not in self._ready]
        nodes.sort(key=lambda node: -len(self.leaves[node].rows))
        splits = run_tasks(
            lambda i, thread: self._split(nodes[i], thread), len(nodes), data.n_threads
        )
        self._ready.update(zip(nodes, splits, strict=True))
        for entry in taken:
            heapq.heappush(queue, entry)

    def _split(self, node: int, thread: int) -> Split | None:
        """The best of the runs, or None if all the cluster's rows are equal."""
        cluster, how = self.leaves[node], self.splitting
        rng = np.random.default_rng([self._seed, self._places[node], len(cluster.rows)])

        n_runs = how.n_runs + (cluster.weight < how.retry_below * self.data.total_weight)

        def run(init: str | Seeding, max_iter: int) -> Split | None:
            bisection = Bisection(self.data, cluster, self._benches[thread])
            if callable(init):
                bisection.pair.values[:2] = init(cluster.rows, rng)
            elif not bisection.seed(rng, init == "k-means++"):
                return None
            return bisection.run(max_iter, how.tol)

        splits = filter(None, (run(how.init, how.max_iter) for _ in range(n_runs)))
        best = min(splits, key=lambda split: split.first.cost + split.second.cost, default=None)
        # A given start, or means that round to one point, can leave a side empty. Two rows cannot.
        return best or run("k-means++", how.max_iter) or run("k-means++", 0)

    def centers(self) -> Array:
        """The leaves' centres, in the order of their nodes."""
        return np.array([leaf.center for leaf in self.leaves.values()])

    def labels(self) -> Array:
        """The position among those of each row's leaf; 0 for rows without weight."""
        labels = np.zeros(self.data.n_rows, np.int32)
        for label, leaf in enumerate(self.leaves.values()):
            labels[leaf.rows] = label
        return labels


def bisected(data: Dataset, n_centers: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Starting centres and their rows' labels, in a time that grows with the logarithm of k.

    With fewer distinct rows than centres, some are repeated.
    """
    # Lloyd's iterations follow, so the splits need not be polished.
    tree = Tree(data, Splitting(tol=1e-2), rng)
    for _ in tree.grow(n_centers):
        pass
    return np.resize(tree.centers(), (n_centers, data.n_columns)), tree.labels()
