"""The trimmed k-means estimator."""

import math
import operator
from dataclasses import KW_ONLY

import numpy as np

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.checks import Seed, check_choice, check_number
from steinhaus.base.errors import InputError
from steinhaus.base.public import public
from steinhaus.core.assign.choice import METHODS
from steinhaus.core.centers import CenterSet
from steinhaus.core.labelling.choice import label_rows
from steinhaus.core.passes import assigned_distances
from steinhaus.core.trimming import cutoff, trimmed_cost
from steinhaus.io.model_checks import require_type
from steinhaus.kmeans.base.center_estimator import CenterEstimator
from steinhaus.kmeans.base.inputs import Weights
from steinhaus.kmeans.base.parameters import Init, with_parameters
from steinhaus.kmeans.base.progress import Callback
from steinhaus.methods.trimmed.partition import TRIMMED, TrimmedPartition


@public
@with_parameters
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
    tol : float, default=1e-5
        A run stops when the summed squared shift of the centres is at most `tol` times the inertia
        per unit of weight. With 0 it goes on until no label changes.
    algorithm : str, default="auto"
        "auto", "lloyd", "elkan", "hamerly", "yinyang" or "filtering". All give the same result.
    random_state, n_threads, memory, callback, verbose
        As in `KMeans`.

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

    n_clusters: int = 8
    _: KW_ONLY
    trim: float = 0.05
    init: Init = "k-means++"
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = 1e-5
    algorithm: str = "auto"
    random_state: Seed = None
    n_threads: int | None = None
    memory: int | str = "auto"
    callback: Callback | None = None
    verbose: int = 0

    def _fit(self, X: MatrixLike, sample_weight: Weights) -> None:
        settings = self._check_settings()
        if (trim := check_number("trim", self.trim)) >= 1:
            raise InputError(f"trim is a share and must be below 1, such as 0.05, not {trim!r}.")
        algorithm = check_choice("algorithm", self.algorithm, ["auto", *METHODS])
        data = self._training_data(X, sample_weight, settings.n_clusters)

        def objective(state: TrimmedPartition) -> float:
            ratio = data.frame.scale / state.data.frame.scale
            squares = assigned_distances(state.centers, state.labels)
            return trimmed_cost(squares, data.weights, trim) * ratio * ratio

        starts = self._robust_starts(data, settings, "sqeuclidean", trim)
        states = (TrimmedPartition(centers, trim, algorithm) for centers in starts)
        snapshot = operator.attrgetter("centers.values", "kept")
        best, run = self._best_run(states, settings, objective, snapshot)
        data, points = best.data, best.centers.values
        weights = best.count_weights()
        self.cluster_centers_ = points[self._order(weights, points)]
        centers = CenterSet.at(data, self.cluster_centers_)
        labels = label_rows(centers)
        squares = assigned_distances(centers, labels)
        self.threshold_ = math.sqrt(cutoff(squares, data.weights, trim)) / data.frame.scale
        self.labels_ = self._trim(centers, labels, squares)
        self.inertia_ = data.true_cost(float(data.weigh(squares * (self.labels_ >= 0)).sum()))
        self._finish(run, data.true_cost, weights)

    def _trim(self, centers: CenterSet, labels: Array, squares: Array) -> Array:
        is_far = np.sqrt(squares) / centers.data.frame.scale > self.threshold_
        return np.where(is_far, np.int32(TRIMMED), labels)

    def _measure(
        self, X: MatrixLike, sample_weight: Weights = None
    ) -> tuple[CenterSet, Array, Array]:
        centers = self._centers_for(self._check_new_rows(X), sample_weight)
        labels = label_rows(centers)
        return centers, labels, assigned_distances(centers, labels)

    def predict(self, X: MatrixLike) -> Array:
        """Return each row's nearest centre, or -1 if that is farther than `threshold_`."""
        return self._trim(*self._measure(X))

    def score(self, X: MatrixLike, y: object = None, sample_weight: Weights = None) -> float:
        """Return minus the inertia of X without its farthest share `trim`; higher is better."""
        centers, _, squares = self._measure(X, sample_weight)
        data = centers.data
        is_kept = squares <= cutoff(squares, data.weights, self.trim)
        return -data.true_cost(float(data.weigh(squares * is_kept).sum()))

    def _check_stored(self) -> None:
        super()._check_stored()
        require_type(self.threshold_, float, "threshold_")
