"""The k-medians estimator."""

from typing import Any, Self

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.checks import Seed, check_integer, check_number, check_rng, check_threads
from steinhaus.base.public import public
from steinhaus.base.threads import default_thread_count
from steinhaus.core.distances.base import Distances
from steinhaus.core.distances.geometric import geometric_distances
from steinhaus.core.lloyd import Run, run_lloyd
from steinhaus.core.numbering import standard_order
from steinhaus.core.restarts import best_run
from steinhaus.kmeans.base.failures import (
    all_or_nothing,
    warn_if_clusters_are_empty,
    warn_if_unfinished,
)
from steinhaus.kmeans.base.metric_estimator import MetricEstimator, sum_of_distances
from steinhaus.kmeans.base.progress import Callback, history_table, watching
from steinhaus.kmeans.base.robust_estimator import robust_starts
from steinhaus.kmeans.seeding.starts import Start
from steinhaus.methods.medians.partition import MedianPartition


@public
class KMedians(MetricEstimator):
    """Minimise the sum of Manhattan distances from the rows to their clusters' medians.

    A centre is the exact weighted median of each column, so wild values hardly move it. Where half
    of the weight lies on each side of a gap, the median is the middle of that gap.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    init : str, array or callable, default="k-means++"
        As for `KMeans`. Here "k-means++" draws rows by their Manhattan distance, and then exchanges
        them for better ones.
    n_init : int or "auto", default="auto"
        The number of runs, as for `KMeans`.
    max_iter : int, default=300
        The most iterations of one run. Reaching it gives a `ConvergenceWarning`.
    tol : float, default=1e-4
        A run stops when the centres together move at most `tol` times the inertia per unit of
        weight. With 0 it goes on until no label changes.
    random_state : int, RandomState or Generator, optional
        Makes the fit repeatable, on any number of threads.
    n_threads : int, optional
        By default all usable cores, or `OMP_NUM_THREADS` if that is lower.
    callback : callable, optional
        Called with an `Iteration` after each one. Returning True ends the fit.
    verbose : int, default=0
        If not 0, shows a progress bar on stderr.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_columns)
        By falling weight, then by coordinates, unless `init` gave the centres.
    labels_ : int32 array of shape (n_rows,)
    inertia_ : float
        The weighted sum of Manhattan distances from the rows to their centres.
    n_iter_ : int
    history_ : record array of shape (n_iter_,)
        For each iteration, the `inertia` after it and the number of rows that it `moved`.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import steinhaus as sh
    >>> X = [[0, 1], [1, 0], [2, 9], [1, 2], [50, 50], [51, 53], [55, 52]]
    >>> model = sh.KMedians(2, random_state=0).fit(X)
    >>> model.cluster_centers_.tolist(), model.inertia_
    ([[1.0, 1.5], [51.0, 52.0]], 20.0)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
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

        def true_cost(cost: float) -> float:
            return float(data.true_weights(np.array(cost)))

        def run_from(start: Start) -> tuple[MedianPartition, Run]:
            state = MedianPartition(data, start.centers.values)
            return state, run_lloyd(state, max_iter, tol, observe)

        with watching(self.callback, self.verbose, n_runs, max_iter) as watcher:
            observe = watcher.observer(lambda state: (state.centers, state.labels), true_cost)
            starts = robust_starts(self, data, n_clusters, n_runs, rng, "manhattan")
            best, run, _ = best_run(map(run_from, starts), MedianPartition.measure_cost)
        weights = best.count_weights()
        if isinstance(self.init, str):
            best.centers[:] = best.centers[standard_order(weights, best.centers)]
        self.labels_, nearest = best.nearest()
        self.inertia_ = sum_of_distances(nearest, data.given_weights)
        self.history_ = history_table(run.history, true_cost)
        self.cluster_centers_, self.n_iter_ = best.centers, len(run.history)
        warn_if_unfinished(run.ending, max_iter)
        warn_if_clusters_are_empty(weights)
        return self

    def _distances_to_centers(self, X: Any) -> tuple[Distances, Array]:
        rows, n_threads = self._check_new_rows(X), check_threads(self.n_threads)
        with self._naming_bad_values(rows):
            distances = geometric_distances(
                "manhattan", rows, self.cluster_centers_, n_threads or default_thread_count()
            )
        return distances, np.arange(len(self.cluster_centers_))
