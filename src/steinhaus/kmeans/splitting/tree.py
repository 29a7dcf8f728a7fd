"""Bisecting k-means: split one cluster in two, again and again.

Steinbach, Karypis and Kumar, "A comparison of document clustering techniques", KDD Workshop on Text
Mining, 2000.
"""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.dataset import Dataset
from steinhaus.core.lloyd import Step
from steinhaus.kmeans.splitting.splits import COST, UNFINISHED, UNUSED, WEIGHT, Nodes
from steinhaus.kmeans.splitting.splitter import Splitter, Splitting

# Clusters whose priority is near that of the next one are split with it, ahead of their turn.
_NEARLY = 1 / 4
# Every float64 is a whole number of 2^-1074, so a running cost in that unit never rounds.
_FINEST = 1074


def _exactly(cost: float) -> int:
    numerator, denominator = cost.as_integer_ratio()
    return numerator << (_FINEST + 1 - denominator.bit_length())


class _Candidate(NamedTuple):
    """A cluster that may be split. These sort by falling priority, then by their place."""

    rank: float
    start: int
    node: int  # of the splitter, which also holds nodes that the tree never uses
    cost: float
    size: int


class BisectingTree:
    """The clusters so far. Position 0 is the root, and split i adds 2i + 1 and 2i + 2.

    Attributes
    ----------
    parents, members : list
        For each position, that of its parent, and its node in `nodes`.
    leaves : dict
        From the nodes that are leaves to their positions.
    """

    def __init__(
        self,
        data: Dataset,
        n_leaves: int,
        how: Splitting,
        rng: np.random.Generator,
        by_weight: bool = False,
    ) -> None:
        self.data, self._n_leaves, self._by_weight = data, n_leaves, by_weight
        # Any leaf may have been split ahead of a turn that never came.
        self._splitter = Splitter(data, how, 4 * n_leaves, rng)
        self.nodes: Nodes = self._splitter.nodes
        self.converged: bool = True
        self.parents: list[int] = []
        self.members: list[int] = []
        self.leaves: dict[int, int] = {}
        self._queue: list[_Candidate] = []
        self._unsplit: list[_Candidate] = []
        self._children: dict[int, list[_Candidate]] = {}
        self._cost = 0

    def grow(self) -> Iterator[Step]:
        """Yield a step for the root and then for each split, while any cluster has two points."""
        yield self._add(self._candidates(np.zeros(1, np.intp)), -1)
        while self._queue and len(self.leaves) < self._n_leaves:
            parent = heapq.heappop(self._queue)
            if parent.node not in self._children:
                self._split_ahead()
            children = self._children.pop(parent.node)
            if (state := self.nodes.states[children[0].node]) != UNUSED:
                self.converged &= state != UNFINISHED
                self._cost -= _exactly(parent.cost)
                yield self._add(children, self.leaves.pop(parent.node))

    def _add(self, clusters: list[_Candidate], parent: int) -> Step:
        for cluster in clusters:
            self.leaves[cluster.node] = len(self.members)
            self.members.append(cluster.node)
            self.parents.append(parent)
            self._cost += _exactly(cluster.cost)
            if cluster.cost > 0 and cluster.size > 1:
                heapq.heappush(self._queue, cluster)
                heapq.heappush(self._unsplit, cluster)
        return Step(self._cost / (1 << _FINEST), clusters[-1].size)

    def _candidates(self, nodes: Array) -> list[_Candidate]:
        amounts, (starts, stops) = self.nodes.amounts[nodes], self.nodes.spans[nodes].T
        ranks = -amounts[:, WEIGHT if self._by_weight else COST]
        columns = ranks, starts, nodes, amounts[:, COST], stops - starts
        return list(map(_Candidate, *(column.tolist() for column in columns)))

    def _split_ahead(self) -> None:
        waiting = self._unsplit
        limit = (self._n_leaves - len(self.leaves) - len(self._children)) // 2
        taken = [heapq.heappop(waiting)]
        while waiting and len(taken) < limit and waiting[0].rank <= taken[0].rank * _NEARLY:
            taken.append(heapq.heappop(waiting))
        firsts = self._splitter.split(np.array([parent.node for parent in taken]))
        children = self._candidates((firsts[:, None] + np.arange(2)).ravel())
        for index, parent in enumerate(taken):
            self._children[parent.node] = children[2 * index : 2 * index + 2]

    def centers(self) -> Array:
        """Return the leaves' centres, in the order of their positions."""
        return self.nodes.centers[list(self.leaves)]

    def labels(self) -> Array:
        """Return the index among those of each row's leaf; 0 for rows without weight."""
        labels = np.zeros(self.data.n_rows, np.int32)
        spans = self.nodes.spans[list(self.leaves)]
        by_start = spans[:, 0].argsort()
        labels[self.nodes.order] = by_start.repeat(np.diff(spans)[by_start, 0])
        return labels


def bisected(data: Dataset, n_centers: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return starting centres and their rows' labels, in a time that grows with the logarithm of k.

    With fewer distinct rows than centres, some are repeated.
    """
    # Lloyd's iterations follow, so the splits need not be polished.
    tree = BisectingTree(data, n_centers, Splitting(retry_below=4 / n_centers, tol=1e-3), rng)
    for _ in tree.grow():
        pass
    return np.resize(tree.centers(), (n_centers, data.n_columns)), tree.labels()
