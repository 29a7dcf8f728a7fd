"""The k-medians estimator."""

import operator
from dataclasses import KW_ONLY

import numpy as np

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.checks import Seed, check_threads
from steinhaus.base.public import public
from steinhaus.base.threads import default_thread_count
from steinhaus.core.distances.base import Distances
from steinhaus.core.distances.geometric import geometric_distances
from steinhaus.kmeans.base.inputs import Weights
from steinhaus.kmeans.base.metric_estimator import MetricEstimator, sum_of_distances
from steinhaus.kmeans.base.parameters import Init, with_parameters
from steinhaus.kmeans.base.progress import Callback
from steinhaus.methods.medians.partition import MedianPartition


@public
@with_parameters
class KMedians(MetricEstimator):
    """Minimise the sum of Manhattan distances from the rows to their clusters' medians.

    A centre is the exact weighted median of each column, so wild values hardly move it. Where half
    of the weight lies on each side of an interval, the median is its middle.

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
    random_state, n_threads, callback, verbose
        As in `KMeans`.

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

    n_clusters: int = 8
    _: KW_ONLY
    init: Init = "k-means++"
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = 1e-4
    random_state: Seed = None
    n_threads: int | None = None
    callback: Callback | None = None
    verbose: int = 0

    def _fit(self, X: MatrixLike, sample_weight: Weights) -> None:
        settings = self._check_settings()
        data = self._training_data(X, sample_weight, settings.n_clusters)

        def true_cost(cost: float) -> float:
            return float(data.true_weights(np.array(cost)))

        starts = self._robust_starts(data, settings, "manhattan")
        states = (MedianPartition(data, centers.values) for centers in starts)
        snapshot = operator.attrgetter("centers", "labels")
        best, run = self._best_run(
            states, settings, MedianPartition.measure_cost, snapshot, true_cost
        )
        weights = best.count_weights()
        best.centers[:] = best.centers[self._order(weights, best.centers)]
        self.cluster_centers_ = best.centers
        self.labels_, nearest = best.nearest()
        self.inertia_ = sum_of_distances(nearest, data.given_weights)
        self._finish(run, true_cost, weights)

    def _distances_to_centers(self, X: MatrixLike) -> tuple[Distances, Array]:
        rows = self._check_new_rows(X)
        n_threads = check_threads(self.n_threads)
        with self._naming_bad_values(rows):
            distances = geometric_distances(
                "manhattan", rows, self.cluster_centers_, n_threads or default_thread_count()
            )
        return distances, np.arange(len(self.cluster_centers_))
