"""The trimmed k-means estimator."""

import math
from typing import Any, Self

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.checks import Seed, check_choice, check_integer, check_number, check_rng
from steinhaus.base.public import public
from steinhaus.core.assign.choice import METHODS
from steinhaus.core.centers import CenterSet
from steinhaus.core.labelling import label_rows
from steinhaus.core.lloyd import Run, run_lloyd
from steinhaus.core.numbering import standard_order
from steinhaus.core.passes import own_distances
from steinhaus.core.restarts import best_run
from steinhaus.core.trimming import cutoff, trimmed_cost
from steinhaus.kmeans.base.center_estimator import CenterEstimator
from steinhaus.kmeans.base.failures import (
    all_or_nothing,
    warn_if_clusters_are_empty,
    warn_if_unfinished,
)
from steinhaus.kmeans.base.progress import Callback, history_table, watching
from steinhaus.kmeans.base.robust_estimator import robust_starts
from steinhaus.kmeans.seeding.starts import Start
from steinhaus.methods.trimmed.partition import TRIMMED, TrimmedPartition


@public
class TrimmedKMeans(CenterEstimator):
    """k-means that leaves the farthest rows out of the means, and labels them -1.

    A row belongs to its nearest centre unless it is farther from it than `threshold_`. The fit sets
    that so that at most the share `trim` of the weight lies beyond; equally far rows stay or go
    together. `predict` applies the same threshold, so new rows may hold any share of outliers.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    trim : float, default=0.05
        The share to leave out, from 0 to below 1. Err on the high side, as outliers beyond it can
        claim a centre. A real group that is smaller than this share may be left out whole.
    init : str, array or callable, default="k-means++"
        As for `KMeans`. Here "k-means++" counts no row as farther than the nearest trimmed one, so
        that outliers do not attract it, and then exchanges its rows for better ones.
    n_init : int or "auto", default="auto"
        The number of runs, as for `KMeans`.
    max_iter : int, default=300
        The most iterations of one run. Reaching it gives a `ConvergenceWarning`.
    tol : float, default=1e-4
        A run stops when the summed squared shift of the centres is at most `tol` times the inertia
        per unit of weight. With 0 it goes on until no label changes.
    algorithm : str, default="auto"
        "auto", "lloyd", "elkan", "hamerly", "yinyang" or "filtering". All give the same result.
    random_state : int, RandomState or Generator, optional
        Makes the fit repeatable, on any number of threads.
    n_threads : int, optional
        By default all usable cores, or `OMP_NUM_THREADS` if that is lower.
    memory : int or str, default="auto"
        The most memory for bounds, in bytes or as "1GB"; "auto" is 512 MB.
    callback : callable, optional
        Called with an `Iteration` after each one. Returning True ends the fit.
    verbose : int, default=0
        If not 0, shows a progress bar on stderr.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_columns)
        By falling weight, then by coordinates, unless `init` gave the centres.
    labels_ : int32 array of shape (n_rows,)
        -1 for the rows that are left out.
    threshold_ : float
        The largest distance at which a row belongs to a centre. Infinite if `trim` is 0.
    inertia_ : float
        The weighted sum of squared distances from the rows that are kept to their centres.
    n_iter_ : int
    history_ : record array of shape (n_iter_,)
        For each iteration, the `inertia` after it and the number of rows that it `moved`.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import steinhaus as sh
    >>> X = [[0], [1], [2], [3], [4], [20], [21], [22], [23], [900]]
    >>> model = sh.TrimmedKMeans(2, trim=0.1, random_state=0).fit(X)
    >>> model.cluster_centers_.tolist(), model.labels_.tolist()
    ([[2.0], [21.5]], [0, 0, 0, 0, 0, 1, 1, 1, 1, -1])
    >>> model.predict([[3.5], [12]]).tolist()
    [0, -1]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        trim: float = 0.05,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        algorithm: str = "auto",
        random_state: Seed = None,
        n_threads: int | None = None,
        memory: int | str = "auto",
        callback: Callback | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.trim = trim
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.algorithm = algorithm
        self.random_state = random_state
        self.n_threads = n_threads
        self.memory = memory
        self.callback = callback
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X: an array, a DataFrame or a SciPy sparse matrix. `y` is ignored."""
        n_clusters = check_integer("n_clusters", self.n_clusters)
        if (trim := check_number("trim", self.trim)) >= 1:
            raise ValueError(
                f"trim is a share and must be below 1, such as 0.05, not {self.trim!r}."
            )
        max_iter, tol = check_integer("max_iter", self.max_iter), check_number("tol", self.tol)
        algorithm = check_choice("algorithm", self.algorithm, ["auto", *METHODS])
        n_runs, rng = self._count_runs(), check_rng(self.random_state)
        data = self._training_data(X, sample_weight, n_clusters)

        def run_from(start: Start) -> tuple[TrimmedPartition, Run]:
            state = TrimmedPartition(start.centers, trim, algorithm)
            return state, run_lloyd(state, max_iter, tol, observe)

        def objective(state: TrimmedPartition) -> float:
            ratio = data.frame.scale / state.data.frame.scale
            squares = own_distances(state.centers, state.labels)
            return trimmed_cost(squares, data.weights, trim) * ratio * ratio

        with watching(self.callback, self.verbose, n_runs, max_iter) as watcher:
            observe = watcher.observer(lambda state: (state.centers.values, state.kept))
            starts = robust_starts(self, data, n_clusters, n_runs, rng, "sqeuclidean", trim)
            best, run, _ = best_run(map(run_from, starts), objective)
        data, points, weights = best.data, best.centers.values, best.count_weights()
        if isinstance(self.init, str):
            points = points[standard_order(weights, points)]
        centers = CenterSet.at(data, points)
        labels = label_rows(centers)
        squares = own_distances(centers, labels)
        self.threshold_ = math.sqrt(cutoff(squares, data.weights, trim)) / data.frame.scale
        self.labels_ = self._trim(centers, labels, squares)
        self.inertia_ = data.true_cost(float(data.weigh(squares * (self.labels_ >= 0)).sum()))
        self.history_ = history_table(run.history, data.true_cost)
        self.cluster_centers_, self.n_iter_ = points, len(run.history)
        warn_if_unfinished(run.ending, max_iter)
        warn_if_clusters_are_empty(weights)
        return self

    def _trim(self, centers: CenterSet, labels: Array, squares: Array) -> Array:
        is_far = np.sqrt(squares) / centers.data.frame.scale > self.threshold_
        return np.where(is_far, np.int32(TRIMMED), labels)

    def _measure(self, X: Any, sample_weight: Any = None) -> tuple[CenterSet, Array, Array]:
        centers = self._centers_for(self._check_new_rows(X), sample_weight)
        labels = label_rows(centers)
        return centers, labels, own_distances(centers, labels)

    def predict(self, X: Any) -> Array:
        """The index of each row's nearest centre, or -1 if that is farther than `threshold_`."""
        return self._trim(*self._measure(X))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of X without its own farthest share `trim`, so higher is better."""
        centers, _, squares = self._measure(X, sample_weight)
        data = centers.data
        is_kept = squares <= cutoff(squares, data.weights, self.trim)
        return -data.true_cost(float(data.weigh(squares * is_kept).sum()))
