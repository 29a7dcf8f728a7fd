"""The k-medoids estimator."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.checks import (
    Seed,
    check_choice,
    check_integer,
    check_memory,
    check_rng,
    check_threads,
    is_auto,
)
from steinhaus.base.errors import InputError
from steinhaus.base.public import public
from steinhaus.core.distances.base import Distances
from steinhaus.core.distances.metric import Metric
from steinhaus.core.inputs import check_weights
from steinhaus.core.numbering import standard_order
from steinhaus.core.pam import clara
from steinhaus.core.pam.medoid_set import MedoidSet, Sites
from steinhaus.core.pam.starts import STARTERS, Starter
from steinhaus.io.model_checks import FLOATS, INTEGERS, require, require_array, require_indices
from steinhaus.kmeans.base.failures import warn_caller
from steinhaus.kmeans.base.inputs import Weights, check_enough_rows
from steinhaus.kmeans.base.metric_estimator import MetricEstimator, sum_of_distances
from steinhaus.kmeans.base.parameters import with_parameters
from steinhaus.kmeans.base.progress import Callback
from steinhaus.methods.medoids.fit import METHODS, MedoidSettings, fit_medoids

# The most rows whose pairs "auto" goes through, and the fewest rows in a sample.
_ALL_PAIRS_ROWS, _SAMPLE_ROWS = 20_000, 2_000
# A distance that Python computes costs as much as this number squared of the others.
_PYTHON_SLOWDOWN = 10
# FasterPAM ends no lower from a careful start than from a random one.
_AUTO_STARTS = {"pam": "build", "fasterpam": "random", "clara": "k-medoids++"}


@public
@with_parameters
class KMedoids(MetricEstimator):
    """Choose rows as centres, so that the sum of distances to the nearest of them is least.

    Any distance will do, and each centre is a real row. Distances are computed as they are needed,
    so memory is linear in the rows. The time of "pam" and "fasterpam" is quadratic.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    metric : str or callable, default="euclidean"
        A name from SciPy or scikit-learn, such as "manhattan" or "cosine"; a function of two rows;
        "gower" for a table with categories and missing values; or "precomputed", where `X[i, j]` is
        the distance of row i to training row j. Gower's distance is a mean over the columns that
        both rows fill, so a row with very few values can be near to many and become a medoid.
    metric_params : dict, optional
        Passed to the metric, such as `{"p": 3}` for "minkowski".
    method : str, default="auto"
        "pam" makes the best exchange of a medoid for another row in each iteration. "fasterpam"
        makes good ones as it finds them. Both end where no single exchange helps. "clara" runs
        "fasterpam" on samples, keeps what is best for all rows, and then looks for a better medoid
        in each cluster. "auto" is "clara" above 20,000 rows (2,000 if `metric` is a function) and
        three times `sample_size`, unless the distances are precomputed; else "fasterpam".
    init : str or array of int, default="auto"
        Where a run starts: "build" (PAM's greedy start), "k-medoids++", "random", or the indices of
        rows. "auto" is "build" for "pam", "random" for "fasterpam" and "k-medoids++" for "clara".
    n_init : int or "auto", default="auto"
        The number of runs, of which the lowest inertia is kept. "auto" is 1.
    max_iter : int, default=300
        The most exchanges of "pam", passes over the rows of "fasterpam" or samples of "clara".
    effort : str, default="auto"
        "quick" stops after the runs. "normal" goes on with a short search for better medoids (none
        with hundreds of them among many rows), and "best" with a long one. For "clara" they mean
        5, 10 and 40 samples.
        "auto" is "normal" if `method` is "auto" and `init` is a name, else "quick".
    sample_size : int, optional
        The rows that "clara" draws at a time. By default 2,000 (200 if `metric` is a function) and
        8 for each cluster.
    memory : int or str, default="auto"
        Distances that are slow to compute are stored if they fit into this many bytes, or into a
        size such as "1GB"; "auto" is 512 MB. It changes the time, and not the result. The
        candidates at hand take a few hundred distances a row beside that, or up to 32 MB.
    random_state, n_threads, callback, verbose
        As in `KMeans`.

    Attributes
    ----------
    medoid_indices_ : array of shape (n_clusters,)
        The medoids' positions in X, all different. They are ordered by the falling weight of their
        clusters, unless `init` gave rows.
    cluster_centers_ : array of shape (n_clusters, n_columns)
        Those rows. For "gower" with categories they are records, which `pandas.DataFrame` takes,
        with dates as seconds since 1970. For "precomputed" they are rows of the matrix.
    labels_ : int32 array of shape (n_rows,)
    inertia_ : float
        The weighted sum of the distances, not squared, from the rows to their medoids.
    n_iter_ : int
    history_ : record array of shape (n_iter_,)
        For each iteration before the search, the `inertia` after it and the rows that it `moved`.
        On wide rows, "fasterpam" measures that inertia in float32.
    method_ : str
        The method that ran.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import pandas as pd, steinhaus as sh
    >>> model = sh.KMedoids(2, random_state=0).fit([[0], [1], [2], [3], [4], [50], [52], [59]])
    >>> model.medoid_indices_.tolist(), model.inertia_
    ([2, 6], 15.0)
    >>> pets = pd.DataFrame({"kind": ["cat"] * 3 + ["dog"] * 4, "kg": [3, 4, 6, 9, 20, 20, 31]})
    >>> sh.KMedoids(2, metric="gower", random_state=0).fit(pets).cluster_centers_.tolist()
    [('dog', 20.0), ('cat', 4.0)]
    """

    n_clusters: int = 8
    _: KW_ONLY
    metric: str | Callable[..., float] = "euclidean"
    metric_params: dict[str, object] | None = None
    method: str = "auto"
    init: str | ArrayLike = "auto"
    n_init: int | str = "auto"
    max_iter: int = 300
    effort: str = "auto"
    sample_size: int | None = None
    random_state: Seed = None
    n_threads: int | None = None
    memory: int | str = "auto"
    callback: Callback | None = None
    verbose: int = 0

    def _fit(self, X: MatrixLike, sample_weight: Weights) -> None:
        n_clusters = check_integer("n_clusters", self.n_clusters)
        rng = check_rng(self.random_state)
        metric = Metric(self.metric, self.metric_params)
        rows = metric.read(X, self)
        check_enough_rows(n_clusters, rows.shape[0])
        given_weights = check_weights(sample_weight, rows.shape[0])
        weights = np.ones(rows.shape[0]) if given_weights is None else given_weights
        with self._naming_bad_values(rows):
            metric.learn(rows, given_weights)
            distances = metric.distances(rows, n_threads=check_threads(self.n_threads))
        unit = math.ldexp(1, math.frexp(weights.max())[1] - 1)
        sites = Sites.of(distances, weights / unit, n_clusters)
        settings = self._medoid_settings(sites, n_clusters)

        def true_cost(cost: float) -> float:
            return cost * unit

        def snapshot(medoids: MedoidSet) -> tuple[Array, Array]:
            indices = sites.rows[medoids.chosen]
            return _rows_at(rows, indices, metric), distances.nearest(indices)[0]

        with self._watching(settings.n_runs, settings.max_iter) as watcher:
            medoids, run = fit_medoids(sites, settings, rng, watcher.observer(snapshot, true_cost))
        indices = sites.rows[medoids.chosen]
        centers, order = _rows_at(rows, indices, metric), np.arange(n_clusters)
        if isinstance(self.init, str):
            keys = indices[:, None] if metric.name in ("gower", "precomputed") else centers
            order = standard_order(medoids.cluster_weights(), np.where(np.isnan(keys), 0, keys))
        indices, centers = indices[order], centers[order]
        if medoids.sites.is_exact_copy and len(sites) == rows.shape[0]:
            distances = medoids.sites.distances
        self.labels_, nearest = distances.nearest(indices)
        self.inertia_ = sum_of_distances(nearest, given_weights)
        self.medoid_indices_, self.cluster_centers_ = indices, centers
        self._statistics, self._levels = metric.statistics, metric.levels
        self.method_ = settings.method
        self._finish(run, true_cost, np.bincount(self.labels_, weights, n_clusters))

    def _medoid_settings(self, sites: Sites, n_clusters: int) -> MedoidSettings:
        method = check_choice("method", self.method, ["auto", *METHODS])
        effort = check_choice("effort", self.effort, ["auto", "quick", "normal", "best"])
        is_named = isinstance(self.init, str)
        if effort == "auto":
            effort = "normal" if method == "auto" and is_named else "quick"
        slowdown = _PYTHON_SLOWDOWN if callable(self.metric) else 1
        size = _SAMPLE_ROWS // slowdown + 8 * n_clusters
        memory = check_memory(self.memory)
        if self.sample_size is not None:
            size = check_integer("sample_size", self.sample_size, least=n_clusters)
        if method == "auto":
            is_small = len(sites) <= max(_ALL_PAIRS_ROWS // slowdown, 3 * size)
            method = "fasterpam" if is_small or self.metric == "precomputed" else "clara"
        n_runs = 1 if is_auto(self.n_init) else check_integer("n_init", self.n_init)
        if is_named:
            init = check_choice("init", self.init, ["auto", *STARTERS])
            starter = STARTERS.get(init) or STARTERS[_AUTO_STARTS[method]]
            starter = clara.on_a_sample(starter, size, memory) if method == "clara" else starter
        else:
            starter = _given_start(self.init, sites, n_clusters)
            if n_runs > 1:
                message = f"init gives the medoids, so there is one run and not n_init={n_runs}."
                warn_caller(message, RuntimeWarning)
                n_runs = 1
        max_iter = check_integer("max_iter", self.max_iter)
        return MedoidSettings(n_clusters, method, starter, n_runs, max_iter, effort, size, memory)

    def _distances_to_centers(self, X: MatrixLike) -> tuple[Distances, Array]:
        check_is_fitted(self)
        metric = Metric(self.metric, self.metric_params, self._statistics, self._levels)
        rows = metric.read(X, self, reset=False)
        with self._naming_bad_values(rows):
            distances = metric.distances(rows, self.cluster_centers_, check_threads(self.n_threads))
        if metric.name == "precomputed":
            return distances, self.medoid_indices_
        return distances, np.arange(len(self.medoid_indices_))

    def _check_stored_centers(self, n_clusters: int) -> None:
        n_columns = self.n_features_in_
        centers = self.cluster_centers_
        require_array(self.medoid_indices_, (n_clusters,), "medoid_indices_", INTEGERS)
        for name in "_statistics", "_levels":
            require(isinstance(getattr(self, name), np.ndarray), f"{name} is not an array")
        if n_axes := {"gower": 1, "seuclidean": 1, "mahalanobis": 2}.get(str(self.metric)):
            statistics = self._statistics  # of any numeric type, as the user may have given them
            require(statistics.dtype.kind in "iuf", "_statistics does not hold numbers")
            require_array(statistics, (n_columns,) * n_axes, "_statistics", [statistics.dtype])
        if self.metric == "precomputed":
            require_indices(self.medoid_indices_, 0, n_columns, "medoid_indices_")
        if self.metric == "gower":
            are_valid = self._levels.dtype.kind == "U" and self._levels.shape[:-1] == (n_columns,)
            require(are_valid, "_levels does not hold the categories of each column")
        if self.metric == "gower" and centers.dtype.names:
            kinds = [centers.dtype[name].kind for name in centers.dtype.names]
            are_valid = centers.ndim == 1 and len(kinds) == n_columns and set(kinds) <= {"f", "U"}
            require(are_valid, "cluster_centers_ does not hold a number or text for each column")
        else:
            require_array(centers, (n_clusters, n_columns), "cluster_centers_", FLOATS)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        takes_nan = self.metric in ("gower", "nan_euclidean")
        tags.input_tags.allow_nan = takes_nan or callable(self.metric)
        tags.input_tags.categorical = tags.input_tags.string = self.metric == "gower"
        tags.input_tags.sparse = self.metric not in ("gower", "precomputed")
        return tags


def _rows_at(rows: Any, indices: Array, metric: Metric) -> Array:
    if metric.name == "gower":
        from steinhaus.core.distances.gower import plain_rows

        return plain_rows(rows.iloc[indices], metric.statistics, metric.levels)
    if not scipy.sparse.issparse(rows):
        return np.asarray(rows[indices])
    # SciPy's indexing would take a tenth of a small fit.
    points = np.zeros((len(indices), rows.shape[1]), rows.dtype)
    for point, start, stop in zip(
        points, rows.indptr[indices], rows.indptr[indices + 1], strict=True
    ):
        point[rows.indices[start:stop]] = rows.data[start:stop]
    return points


def _given_start(init: ArrayLike, sites: Sites, n_clusters: int) -> Starter:
    indices = np.asarray(init)
    if indices.shape != (n_clusters,) or indices.dtype.kind not in "iu":
        raise InputError(
            f"init must be a name, or the integer indices of {n_clusters} rows, "
            f"not {indices.dtype} values of shape {indices.shape}."
        )
    if len(np.unique(indices)) < n_clusters:
        raise InputError("init names a row twice. Medoids must be different rows.")
    if len(unknown := np.setdiff1d(indices, sites.rows)):
        raise InputError(f"init names row {unknown[0]}, which is not in X or has no weight.")
    return lambda stored, *_: MedoidSet(stored, sites.rows.searchsorted(indices))
