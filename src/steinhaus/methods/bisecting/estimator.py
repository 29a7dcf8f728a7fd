"""The bisecting k-means estimator.

Steinbach, Karypis and Kumar, "A comparison of document clustering techniques", KDD workshop, 2000.
"""

import math
from dataclasses import KW_ONLY

import numpy as np

from steinhaus.base.arrays import Array, Matrix, MatrixLike
from steinhaus.base.checks import Seed, check_choice, check_integer, is_auto
from steinhaus.base.public import public
from steinhaus.base.threads import run_spans
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.lloyd import Run
from steinhaus.core.numbering import standard_order
from steinhaus.core.passes import renumber, total_cost
from steinhaus.io.model_checks import (
    FLOATS,
    INTEGERS,
    require,
    require_array,
    require_indices,
    stored_length,
)
from steinhaus.kmeans.base.center_estimator import CenterEstimator
from steinhaus.kmeans.base.inputs import Weights, call_init
from steinhaus.kmeans.base.parameters import Init, RunSettings, with_parameters
from steinhaus.kmeans.base.progress import Callback
from steinhaus.kmeans.splitting.splits import COST, WEIGHT
from steinhaus.kmeans.splitting.splitter import Splitting, find_leaves
from steinhaus.kmeans.splitting.tree import BisectingTree

_STRATEGIES = "biggest_inertia", "largest_cluster"
# Threads that copy fewer values at a time mostly wait for each other.
_LONG_COPY = 2**13


@public
@with_parameters
class BisectingKMeans(CenterEstimator):
    """Split one cluster in two with k-means, until there are enough of them.

    The time grows with the logarithm of `n_clusters`, and the clusters form a tree. A row gets its
    label by going from the root to the nearer child each time, exactly, and to the left one in a
    tie. That may not be its nearest centre, so the inertia is higher than that of `KMeans`, which
    can start from this method with `init="bisecting"`.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    init : str or callable, default="k-means++"
        Where a split starts: "k-means++", "random" (two different rows), or
        `init(rows, 2, random_state)` that returns two centres.
    n_init : int or "auto", default="auto"
        The number of runs for each split, of which the lowest inertia is kept. "auto" is 2 for a
        cluster with less than four times the final mean weight, where it helps most, unless it
        has over 256 rows and over 32 columns. Else it is 1.
    random_state : int, RandomState or Generator, optional
        Makes the fit repeatable, on any number of threads. With the same integers here and for
        `n_init`, the tree for fewer clusters is the top of the tree for more.
    max_iter : int, default=300
        The most iterations of one split. Reaching it gives a `ConvergenceWarning`.
    tol : float, default=1e-6
        A split stops when the summed squared shift of its centres is at most `tol` times the
        cluster's inertia per unit of weight. With 0 it goes on until no label changes.
    copy_x : bool, default=True
        Has no effect, as the input is never changed.
    algorithm : str, default="lloyd"
        "auto", "lloyd" or "elkan". Has no effect: splits have bounds of their own, and give
        Lloyd's result.
    bisecting_strategy : str, default="biggest_inertia"
        Which cluster is split next: "biggest_inertia", or "largest_cluster" by weight.
    n_threads, verbose
        As in `KMeans`.
    callback : callable, optional
        Called with an `Iteration` for the root and after each split. Returning True ends the fit
        with the clusters that there are.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_columns)
        By falling weight, then by coordinates.
    labels_ : int32 array of shape (n_rows,)
    inertia_ : float
        The weighted sum of squared distances from the rows to their centres.
    tree_ : record array of shape (2 * n_clusters - 1,)
        For each node its `parent`, `left` and `right` child, `label`, `weight`, `inertia` and
        `center`, with -1 for none. Node 0 is the root, and split i made nodes 2i + 1 and 2i + 2.
    n_iter_ : int
        The number of splits, plus one for the root.
    history_ : record array of shape (n_iter_,)
        The `inertia` with 1, 2, 3, ... clusters, and the rows that `moved` into the newest.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import steinhaus as sh
    >>> model = sh.BisectingKMeans(3, random_state=0).fit([[0], [1], [2], [10], [12], [100]])
    >>> model.cluster_centers_.tolist(), model.history_.inertia.tolist()[1:]
    ([[1.0], [11.0], [100.0]], [124.0, 4.0])
    >>> root = model.tree_[0]
    >>> sorted(model.tree_.center[[root.left, root.right]].tolist())
    [[5.0], [100.0]]
    """

    n_clusters: int = 8
    _: KW_ONLY
    init: Init = "k-means++"
    n_init: int | str = "auto"
    random_state: Seed = None
    max_iter: int = 300
    verbose: int = 0
    tol: float = 1e-6
    copy_x: bool = True
    algorithm: str = "lloyd"
    bisecting_strategy: str = "biggest_inertia"
    n_threads: int | None = None
    callback: Callback | None = None

    def _fit(self, X: MatrixLike, sample_weight: Weights) -> None:
        settings = self._check_settings()
        n_clusters = settings.n_clusters
        data = self._training_data(X, sample_weight, n_clusters)
        strategy = check_choice("bisecting_strategy", self.bisecting_strategy, _STRATEGIES)
        by_weight = strategy == "largest_cluster"
        tree = BisectingTree(
            data, n_clusters, self._splitting(data, settings), settings.rng, by_weight
        )
        history = []
        with self._watching(1, n_clusters) as watcher:
            observe = watcher.observer(lambda grown: (grown.centers(), grown.labels()))
            for step in tree.grow():
                history.append(step)
                if observe and observe(tree, history):
                    n_clusters = len(history)
                    break
        leaves = np.array(list(tree.leaves))
        order = standard_order(tree.nodes.amounts[leaves, WEIGHT], tree.nodes.centers, leaves)
        self.tree_ = _tree_table(tree, np.array(list(tree.leaves.values()))[order])
        self.cluster_centers_ = tree.nodes.centers[np.resize(leaves[order], n_clusters)]
        self.labels_ = renumber(tree.labels(), order)
        if len(data.weights) and len(weightless := np.flatnonzero(data.weights == 0)):
            self.labels_[weightless] = self._descend(data.matrix[weightless])[2]
        self.inertia_ = data.true_cost(history[-1].inertia)
        run = Run(history, "converged" if tree.converged else "max_iter")
        self._finish(run, data.true_cost, np.arange(n_clusters) < len(order))

    def _count_runs(self) -> int:
        if not callable(self.init):
            check_choice("init", self.init, ["k-means++", "random"])
        return 1 if is_auto(self.n_init) else check_integer("n_init", self.n_init)

    def _splitting(self, data: Dataset, settings: RunSettings) -> Splitting:
        def given_pair(rows: Array, rng: np.random.Generator) -> Array:
            assert callable(self.init)
            return call_init(self.init, data.matrix[rows], 2, rng)

        check_choice("algorithm", self.algorithm, ["auto", "lloyd", "elkan"])
        init = self.init if isinstance(self.init, str) else given_pair
        small_share = 4 / self.n_clusters if is_auto(self.n_init) else 0
        return Splitting(init, settings.n_runs, small_share, settings.max_iter, settings.tol)

    def _descend(self, matrix: Matrix, weights: Weights = None) -> tuple[CenterSet, Array, Array]:
        """Return the nodes' centres, and each row's leaf and label."""
        nodes = self._centers_for(matrix, weights, points=self.tree_["center"])
        leaves = find_leaves(nodes, self.tree_["left"].copy(), math.log2(len(self.tree_)))
        return nodes, leaves, self.tree_["label"][leaves]

    def predict(self, X: MatrixLike) -> Array:
        """Return the label of the leaf at which each row ends on its way down the tree."""
        return self._descend(self._check_new_rows(X))[2]

    def score(self, X: MatrixLike, y: object = None, sample_weight: Weights = None) -> float:
        """Return minus the inertia of X under the labels of `predict`, so that higher is better."""
        nodes, leaves, _ = self._descend(self._check_new_rows(X), sample_weight)
        return -nodes.data.true_cost(total_cost(nodes, leaves))

    def _check_stored_centers(self, n_clusters: int) -> None:
        super()._check_stored_centers(n_clusters)
        tree = self.tree_
        n_nodes = stored_length(self.tree_, "tree_")
        require_array(tree["center"], (n_nodes, self.n_features_in_), "tree_", FLOATS, finite=True)
        for field in "left", "label":
            require_array(tree[field], (n_nodes,), f"tree_.{field}", INTEGERS)
        # Children come in pairs after their parent, so every way down ends at a leaf.
        is_leaf = tree["left"] == -1
        require((is_leaf | (tree["left"] > np.arange(n_nodes))).all(), "tree_ has a cycle")
        require_indices(tree["left"], -1, n_nodes - 1, "tree_.left")
        require_indices(tree["label"][is_leaf], 0, n_clusters, "tree_.label")


def _tree_table(tree: BisectingTree, leaves: Array) -> np.recarray:
    """Return the `tree_`, given the leaves in the order of their labels."""
    data = tree.data
    totals = tree.nodes.amounts[tree.members]
    links = [(name, np.int32) for name in ("parent", "left", "right", "label")]
    amounts = [("weight", np.float64), ("inertia", np.float64)]
    fields = [*links, *amounts, ("center", data.dtype, (data.n_columns,))]
    table = np.recarray(len(totals), np.dtype(fields))
    table["parent"] = tree.parents
    centers = table["center"]

    # Those of sparse rows can be most of a fit's memory, so they are copied only once.
    def copy_centers(start: int, stop: int, _: int) -> None:
        for position in range(start, stop):
            centers[position] = tree.nodes.centers[tree.members[position]]

    is_long = data.n_columns >= _LONG_COPY
    run_spans(copy_centers, len(table), 100 * centers.size * is_long, data.n_threads)
    table["weight"] = data.true_weights(totals[:, WEIGHT])
    table["inertia"] = list(map(data.true_cost, totals[:, COST]))
    table["left"] = table["right"] = table["label"] = -1
    lefts = np.arange(1, len(table), 2)
    table["left"][table["parent"][lefts]], table["right"][table["parent"][lefts]] = lefts, lefts + 1
    table["label"][leaves] = np.arange(len(leaves))
    return table
