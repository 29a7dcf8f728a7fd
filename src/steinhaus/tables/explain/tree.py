"""One small decision tree, in the table's own units, that gives every row a cluster.

Breiman, Friedman, Olshen and Stone, "Classification and regression trees", 1984: it is grown by the
Gini index, and then pruned with a price for each leaf.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from steinhaus.tables.explain.profiles import ClusterRows, Profile
from steinhaus.tables.explain.rules import Condition, thresholds
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source

MAX_TREE_COLUMNS = 48
_MAX_DEPTH = 7
_GROWN = 3  # times the leaves that may stay
_ROUNDNESS = 0.01  # the share of a split's gain that a round threshold is worth
_LEAF_PRICE = 0.008  # the share of the rows that a leaf must put right
_LEAST_SHARE = 0.04  # a smaller cluster counts as this much, so that it can earn a leaf


@dataclass(frozen=True)
class TreeNode:
    """A leaf, or a question. Rows that fail it, and empty cells, take the second branch."""

    cluster: int  # the commonest here; -1 is noise
    question: Condition | None = None
    branches: tuple["TreeNode", ...] = ()
    has_empty: bool = False  # whether the question's column has empty cells
    rows: int = 0  # that end in this leaf
    hits: int = 0  # of those, the rows that are in its cluster

    @property
    def answers(self) -> list[str]:
        """Return the condition of each branch."""
        if self.question is None:
            return []
        opposite = replace(self.question, is_above=not self.question.is_above)
        return [str(self.question), f"{opposite}{' or empty' * self.has_empty}"]

    def paths(self) -> Iterator[tuple[list[str], "TreeNode"]]:
        """Yield each leaf, after the conditions that lead to it."""
        if not self.branches:
            yield [], self
        for answer, branch in zip(self.answers, self.branches, strict=True):
            yield from (([answer, *path], leaf) for path, leaf in branch.paths())


@dataclass(frozen=True)
class DecisionTree:
    """A tree that gives each row exactly one cluster.

    Attributes
    ----------
    leaves : list of (list of str, TreeNode)
        The conditions that lead to each leaf, which has its `cluster`, `rows` and `hits`.
    agreement : float
        The share of all clustered rows to which it gives their own cluster.
    """

    root: TreeNode

    @property
    def leaves(self) -> list[tuple[list[str], TreeNode]]:
        return list(self.root.paths())

    @property
    def agreement(self) -> float:
        leaves = [leaf for _, leaf in self.leaves]
        return sum(leaf.hits for leaf in leaves) / sum(leaf.rows for leaf in leaves)

    def __str__(self) -> str:
        lines = (f"{' and '.join(path)}: cluster {leaf.cluster}" for path, leaf in self.leaves)
        return "\n".join(lines)


@dataclass
class _Draft:
    rows: np.ndarray  # of the sample
    masses: np.ndarray  # by class
    depth: int
    split: tuple[int, int] = (0, 0)  # a column, and the first bin of the upper branch
    branches: list["_Draft"] = field(default_factory=list)


def find_tree(
    columns: list[tuple[Profile, Source, np.ndarray]], groups: ClusterRows, labels: np.ndarray
) -> DecisionTree | None:
    """Grow the tree on a sample, and count its leaves on all rows. None if it would not branch.

    Each column has its values in all rows, and in the sample, which has these labels.
    """
    classes, places = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        return None
    counts = np.array([*groups.counts[:-1], groups.counts[-1] - sum(groups.counts[:-1])])
    shares = counts[classes] / groups.counts[-1]
    masses = np.maximum(shares, min(_LEAST_SHARE, 1 / len(classes))) / np.bincount(places)
    splitter = _Splitter(columns, places, masses)
    most = len(classes) + min(len(classes) + 2, 6)
    draft = splitter.grow(_GROWN * most)
    price = _LEAF_PRICE
    while _prune(draft, price)[1] > most:
        price *= 1.25

    def finished(node: _Draft) -> TreeNode:
        cluster = int(classes[node.masses.argmax()])
        if not node.branches:
            return TreeNode(cluster)
        return TreeNode(cluster, splitter.condition(*node.split), (*map(finished, node.branches),))

    sources = {profile.position: values for profile, values, _ in columns}
    return DecisionTree(_counted(finished(draft), sources, groups)) if draft.branches else None


class _Splitter:
    """A sample whose columns are cut at round thresholds."""

    def __init__(
        self,
        columns: list[tuple[Profile, Source, np.ndarray]],
        places: np.ndarray,
        masses: np.ndarray,
    ) -> None:
        self.profiles = [profile for profile, _, _ in columns]
        self.places, self.masses = places, masses
        self.cuts, bins, ranks = [], [], []
        for profile, _, values in columns:
            # Each class adds its own quantiles, so that a small one can be cut out exactly.
            ends = _class_ends(values, places) if profile.statistic != "share" else []
            cuts, rank = np.unique(thresholds(profile, values, *ends), return_index=True)
            self.cuts.append(cuts)
            ranks.append(rank)
            bins.append(np.where(np.isnan(values), 0, cuts.searchsorted(values, "right")))
        self.bins = np.array(bins).T
        self.width = 1 + max(map(len, self.cuts))
        # Of nearly equal splits, the one with the roundest threshold wins.
        self.favours = np.zeros((len(columns), self.width - 1))
        for at, rank in enumerate(ranks):
            self.favours[at, : len(rank)] = 1 - _ROUNDNESS * rank / max(len(rank), 1)

    def condition(self, column: int, first_bin: int) -> Condition:
        return Condition(self.profiles[column], float(self.cuts[column][first_bin - 1]), True)

    def grow(self, n_leaves: int) -> _Draft:
        """Split the leaf that gains most, until there are so many."""
        waiting: list[tuple[float, int, _Draft]] = []

        def new(rows: np.ndarray, depth: int) -> _Draft:
            counts = np.bincount(self.places[rows], minlength=len(self.masses))
            node = _Draft(rows, counts * self.masses, depth)
            if depth < _MAX_DEPTH + len(self.masses) // 4 and np.count_nonzero(counts) > 1:
                gain, node.split = self._best_split(rows)
                if gain > 1e-9:
                    heapq.heappush(waiting, (-gain, int(rows[0]), node))
            return node

        root = new(np.arange(len(self.places)), 0)
        for _ in range(n_leaves - 1):
            if not waiting:
                break
            node = heapq.heappop(waiting)[2]
            is_above = self.bins[node.rows, node.split[0]] >= node.split[1]
            node.branches = [new(node.rows[side], node.depth + 1) for side in (is_above, ~is_above)]
        return root

    def _best_split(self, rows: np.ndarray) -> tuple[float, tuple[int, int]]:
        if self.width == 1:
            return 0, (0, 0)
        shape = self.bins.shape[1], self.width, len(self.masses)
        cells = (self.bins[rows] + shape[1] * np.arange(shape[0])) * shape[2]
        cells += self.places[rows, None]
        counts = np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape).cumsum(axis=1)
        below, whole = counts[:, :-1], counts[:, -1:]

        def purity(counts: np.ndarray) -> np.ndarray:
            masses = counts * self.masses
            return np.asarray(np.square(masses).sum(axis=2) / masses.sum(axis=2).clip(1e-300))

        gains = (purity(below) + purity(whole - below) - purity(whole)) * self.favours
        column, cut = divmod(int(gains.argmax()), self.width - 1)
        return float(gains[column, cut]), (column, cut + 1)


def _class_ends(values: np.ndarray, places: np.ndarray) -> list[np.ndarray]:
    """Return the lowest and the highest value of each class, each as a group of its own."""
    ends = np.full((2, places.max() + 1), np.nan)
    np.fmin.at(ends[0], places, values)
    np.fmax.at(ends[1], places, values)
    return [ends[0], ends[1]]


def _prune(node: _Draft, price: float) -> tuple[float, int]:
    """Cut the branches that are not worth their leaves. Return the cost, and the leaves left."""
    as_leaf = float(node.masses.sum() - node.masses.max()) + price
    if node.branches:
        costs, leaves = zip(*(_prune(branch, price) for branch in node.branches), strict=True)
        if sum(costs) < as_leaf:
            return sum(costs), sum(leaves)
        node.branches = []
    return as_leaf, 1


def _counted(root: TreeNode, sources: dict[int | None, Source], groups: ClusterRows) -> TreeNode:
    """Send all rows down the tree, in one pass."""

    def walk(node: TreeNode) -> Iterator[TreeNode]:
        yield node
        for branch in node.branches:
            yield from walk(branch)

    used = list({node.question.profile.position for node in walk(root) if node.question})

    def tally(labels: np.ndarray, weights: np.ndarray, *parts: np.ndarray) -> np.ndarray:
        def visit(node: TreeNode, rows: np.ndarray) -> Iterator[tuple[int, int]]:
            if node.question is None:
                yield len(rows), int(np.count_nonzero(labels[rows] == node.cluster))
                return
            values = parts[used.index(node.question.profile.position)][rows]
            yield len(rows), int(np.isnan(values).sum())
            holds = node.question.holds(values)
            for branch, side in zip(node.branches, (holds, ~holds), strict=True):
                yield from visit(branch, rows[side])

        return np.array(list(visit(root, np.flatnonzero(weights > 0))))

    counts = iter(
        spans.total(tally, groups.labels, groups.weights, *map(sources.get, used)).tolist()
    )

    def filled(node: TreeNode) -> TreeNode:
        rows, marked = next(counts)
        if node.question is None:
            return replace(node, rows=rows, hits=marked)
        return replace(node, has_empty=marked > 0, branches=(*map(filled, node.branches),))

    return filled(root)
