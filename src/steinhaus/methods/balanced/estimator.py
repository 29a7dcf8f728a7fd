"""The estimator of k-means with limits on the clusters' sizes."""

from typing import Any, Self

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.checks import Seed, check_integer, check_number, check_rng
from steinhaus.base.public import public
from steinhaus.core.centers import CenterSet
from steinhaus.core.numbering import standard_order
from steinhaus.core.passes import nearest_centers, renumber, total_cost
from steinhaus.kmeans.base.center_estimator import CenterEstimator
from steinhaus.kmeans.base.failures import all_or_nothing, warn_if_unfinished
from steinhaus.kmeans.base.progress import Callback, history_table, watching
from steinhaus.methods.balanced.fit import fit_balanced
from steinhaus.methods.balanced.transport import label_by_prices

# A fit holds about a byte for each pair of a row and a cluster, and 40 for each pair of clusters.
_MOST_PAIRS, _MOST_CLUSTERS = 2**31, 5000


def _check_limits(size_min: Any, size_max: Any, n_rows: int, n_clusters: int) -> tuple[int, int]:
    if n_clusters > _MOST_CLUSTERS or n_rows * n_clusters > _MOST_PAIRS:
        raise ValueError(
            f"n_clusters={n_clusters} is too many to balance on {n_rows:,} rows: the limits are "
            f"{_MOST_CLUSTERS:,} clusters, and {_MOST_PAIRS:,} for rows times clusters."
        )
    if n_rows < n_clusters:
        raise ValueError(
            f"n_clusters={n_clusters} is more than the {n_rows} rows of positive weight."
        )
    even = n_rows // n_clusters, -(-n_rows // n_clusters)
    if size_min is None and size_max is None:
        return even
    least = 1 if size_min is None else max(check_integer("size_min", size_min, 0), 1)
    most = n_rows if size_max is None else min(check_integer("size_max", size_max), n_rows)
    job = f"{n_clusters} clusters of {n_rows} rows in all"
    if least > even[0]:
        raise ValueError(f"size_min={least} is impossible for {job}. It may be at most {even[0]}.")
    if most < even[1]:
        raise ValueError(f"size_max={most} is impossible for {job}. It must be at least {even[1]}.")
    return least, most


@public
class BalancedKMeans(CenterEstimator):
    """K-means with clusters of equal size, or of sizes within limits.

    `labels_` are the cheapest for the centres among all labels that keep the limits, so a row need
    not be with its nearest centre. `predict` draws the same borders: it picks the least squared
    distance plus `penalties_`, row by row, and so gives like shares to like data but keeps no
    limit. It repeats `labels_`, except where a limit splits tied rows or the rows' weights differ.
    The same input and seed give the same bits on any number of threads.

    Sizes count rows. A `sample_weight` scales a row's cost and its pull on the centre, and a row of
    weight 0 takes no place.

    Parameters
    ----------
    n_clusters : int, default=8
        At most 5,000, and at most 2^31 when multiplied by the number of rows.
    size_min, size_max : int, optional
        The fewest and the most rows in a cluster. If neither is given, sizes differ by at most 1.
        If one is, the other side is free. No cluster is ever empty.
    init : str, array or callable, default="k-means++"
        As in `KMeans`. A start that is chosen by name is first improved by k-means without limits.
    n_init, max_iter, tol, random_state, n_threads, callback, verbose
        As in `KMeans`.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_columns)
        By falling weight, then by coordinates, unless `init` gave the centres.
    labels_ : int32 array of shape (n_rows,)
    penalties_ : array of shape (n_clusters,)
        What keeps a cluster's size down or, if negative, up, for a row of average weight.
    inertia_ : float
        The weighted sum of squared distances from the rows to the centres of their labels.
    n_iter_, history_, n_features_in_, feature_names_in_
        As in `KMeans`.

    Examples
    --------
    >>> import steinhaus as sh
    >>> model = sh.BalancedKMeans(2, random_state=0).fit([[0], [1], [2], [3], [10], [11]])
    >>> model.labels_.tolist()
    [0, 0, 0, 1, 1, 1]
    >>> model.predict([[1.5], [3.5]]).tolist()
    [0, 1]
    """

    _penalty_roots: Array  # with their signs; squares could leave the range of float64

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        size_min: int | None = None,
        size_max: int | None = None,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Seed = None,
        n_threads: int | None = None,
        callback: Callback | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.size_min = size_min
        self.size_max = size_max
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_threads = n_threads
        self.callback = callback
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X: an array, a DataFrame or a SciPy sparse matrix. `y` is ignored."""
        n_clusters = check_integer("n_clusters", self.n_clusters)
        max_iter, tol = check_integer("max_iter", self.max_iter), check_number("tol", self.tol)
        n_runs, rng = self._count_runs(), check_rng(self.random_state)
        data = self._training_data(X, sample_weight, n_clusters)
        weightless = np.flatnonzero(data.weights == 0)
        n_counted = data.n_rows - len(weightless)
        limits = _check_limits(self.size_min, self.size_max, n_counted, n_clusters)
        with watching(self.callback, self.verbose, n_runs, max_iter) as watcher:
            starts = self._warm_starts(data, n_clusters, n_runs, rng)
            solution, run, prices = fit_balanced(starts, limits, max_iter, tol, watcher.observer())
        centers, data = solution.centers.values, solution.centers.data
        self.history_ = history_table(run.history, data.true_cost)
        self.inertia_, self.n_iter_ = data.true_cost(solution.cost), len(run.history)
        is_named = isinstance(self.init, str)
        order = standard_order(solution.weights, centers) if is_named else np.arange(n_clusters)
        self.cluster_centers_, self.labels_ = centers[order], renumber(solution.labels, order)
        roots = np.copysign(np.sqrt(np.abs(prices[order])), prices[order]) / data.frame.scale
        self._penalty_roots, self.penalties_ = roots, roots * np.abs(roots)
        if len(weightless):
            self.labels_[weightless] = self._label(self._centers_for(data.matrix[weightless]))
        warn_if_unfinished(run.ending, max_iter)
        return self

    def predict(self, X: Any) -> Array:
        """Each row's cluster of least squared distance plus penalty."""
        return self._label(self._centers_for(self._check_new_rows(X)))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of X under the labels of `predict`, so that higher is better."""
        matrix = self._check_new_rows(X)
        centers = self._centers_for(matrix, sample_weight)
        return -centers.data.true_cost(total_cost(centers, self._label(self._centers_for(matrix))))

    def _label(self, centers: CenterSet) -> Array:
        if not self._penalty_roots.any():
            return nearest_centers(centers)
        roots = self._penalty_roots * centers.data.frame.scale
        labels = np.full(centers.data.n_rows, -1, np.int32)
        label_by_prices(centers, roots * np.abs(roots), labels)
        return labels
