"""SciPy's agglomerative clustering, cut at any number of clusters.

Ward, "Hierarchical grouping to optimize an objective function", Journal of the American
Statistical Association 58, 1963.
"""

from dataclasses import KW_ONLY

import numpy as np

from steinhaus.base.checks import check_choice
from steinhaus.base.errors import InputError, option
from steinhaus.kmeans.base.parameters import with_parameters
from steinhaus.kmeans.base.voting import VotingClusterer, are_tiny
from steinhaus.kmeans.estimator import KMeans
from steinhaus.metrics.silhouette import silhouette_score

_LEAVES = 4_000  # SciPy keeps all their distances
_MICRO_CLUSTERS = 1_000
_TRAINING_ROWS = 100_000


@with_parameters
class Hierarchical(VotingClusterer):
    """Merge the nearest clusters again and again. Of a list as `n_clusters`, the best is taken.

    `tree_` is SciPy's linkage matrix. Its leaves belong to `leaf_labels_` and stand for
    `leaf_shares_` of the weight.
    """

    n_clusters: int | list[int] = 2
    _: KW_ONLY
    linkage: str = "ward"
    random_state: int | None = None

    def _fit(self, X: np.ndarray, weights: np.ndarray) -> None:
        from scipy.cluster.hierarchy import linkage

        method = check_choice("linkage", self.linkage, ["ward", "average", "complete", "single"])
        rows = np.flatnonzero(weights)
        if len(rows) < 2:
            raise InputError(f"a hierarchy needs at least 2 rows; use another {option('method')}")
        if len(rows) <= _LEAVES:
            points = X[rows]
            point_of_row = np.arange(len(rows))
        else:
            points, nearest = self._micro_clusters(X, weights)
            used, point_of_row = np.unique(nearest[rows], return_inverse=True)
            points = points[used]
        shares = np.bincount(point_of_row, weights[rows]) / weights.sum()
        # SciPy takes no weights, but equal leaves merge first and then count together.
        copies = np.maximum(1, np.rint(shares * min(_LEAVES, 1 / shares.min()))).astype(int)
        leaves = np.repeat(points, copies, axis=0)
        self.tree_ = linkage(leaves, method)
        leaf_labels = _cut(self.tree_, self._best_count(leaves))

        self.voters_, self.voter_labels_ = points, leaf_labels[copies.cumsum() - 1]
        self.reach_ = np.inf
        self.on_micro_clusters_ = len(rows) > _LEAVES
        numbers = self._label_all(X, weights, rows, self.voter_labels_[point_of_row])
        self.leaf_labels_ = numbers[leaf_labels]
        self.leaf_shares_ = np.repeat(shares / copies, copies)

    def _micro_clusters(self, X: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = self._sample(weights, _TRAINING_ROWS)
        count = min(_MICRO_CLUSTERS, len(np.unique(X[rows], axis=0)))
        model = KMeans(count, algorithm="yinyang", tol=1e-2, random_state=self.random_state)
        model.fit(X[rows], sample_weight=weights[rows])
        return model.cluster_centers_, model.predict(X)

    def _best_count(self, leaves: np.ndarray) -> int:
        heights = self.tree_[::-1, 2]  # undoing the first k - 1 of these merges leaves k clusters
        most = 1 + np.count_nonzero(heights)
        wanted = np.atleast_1d(self.n_clusters).tolist()
        if min(wanted) > most:
            raise InputError(
                f"this tree has at most {most} clusters; ask for a lower {option('k')}"
            )
        counts = [k for k in wanted if 1 < k <= most and k < len(leaves)]
        if len(counts) < 2:
            return int(min(counts or wanted))
        cuts = {k: _cut(self.tree_, k) for k in counts}
        # A cut that only sets stray rows apart scores best, and divides nothing.
        counts = [k for k in counts if np.sum(~are_tiny(np.bincount(cuts[k]))) > 1] or counts
        if self.linkage == "single":  # the silhouette knows only round clusters
            return int(max(counts, key=lambda k: heights[k - 2] - heights[k - 1]))
        return int(max(counts, key=lambda k: silhouette_score(leaves, cuts[k])))


def _cut(tree: np.ndarray, k: int) -> np.ndarray:
    """Return the labels of exactly k clusters, even where merges tie in height."""
    from scipy.cluster.hierarchy import fcluster

    if k > len(tree):
        return np.arange(k)
    ranked = tree.copy()
    ranked[:, 2] = np.arange(len(tree))
    return np.asarray(fcluster(ranked, len(tree) - k + 0.5, "distance") - 1)
