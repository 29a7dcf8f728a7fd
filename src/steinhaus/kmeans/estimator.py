"""The k-means estimator."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from steinhaus.base.arrays import Array, Matrix, MatrixLike, PathLike
from steinhaus.base.checks import Seed, check_choice
from steinhaus.base.gpu_arrays import is_on_gpu
from steinhaus.base.public import public
from steinhaus.core.assign.choice import METHODS
from steinhaus.core.backends import refuse
from steinhaus.core.inputs import naming_bad_values
from steinhaus.core.lloyd import Run, Step
from steinhaus.core.passes import nearest_centers, total_cost
from steinhaus.kmeans import one_by_one
from steinhaus.kmeans.base.center_estimator import CenterEstimator
from steinhaus.kmeans.base.failures import all_or_nothing
from steinhaus.kmeans.base.inputs import Weights, has_no_rows
from steinhaus.kmeans.base.metric_estimator import nearest_by_blocks
from steinhaus.kmeans.base.parameters import DEFAULT_TOL, Init, with_parameters
from steinhaus.kmeans.base.progress import Callback
from steinhaus.kmeans.base.remote_rows import cuda_rows, uses_gpu
from steinhaus.kmeans.checkpoint import Checkpoint, check_checkpoint
from steinhaus.kmeans.effort import EFFORTS, fit_with_effort
from steinhaus.kmeans.fit import Fit
from steinhaus.kmeans.hartigan.state import MacQueen
from steinhaus.kmeans.missing.policy import (
    against_centers,
    fit_omitting,
    naming_the_policy,
    rows_to_omit_from,
)


@public
@with_parameters
class KMeans(CenterEstimator):
    """Minimise the sum of squared distances from the rows to their clusters' means.

    Labels are exact: each row goes to the centre that float64 differences say is nearest. The same
    input and seed give the same bits on any number of threads.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    init : str, array or callable, default="k-means++"
        Where a run starts: "k-means++" (greedy), "k-means||" (few passes; it stands in for
        "k-means++" unless the rows are in memory), "random" (distinct rows), "first" (the first
        distinct rows), "random-partition", "farthest", "subsample" (refined on small samples),
        "bisecting" (quick for very many clusters), an array of centres, or
        `init(X, n_clusters, random_state)` that returns them.
    n_init : int or "auto", default="auto"
        The number of runs, of which the lowest inertia is kept. "auto" is 10 for "random",
        "random-partition" and a callable, else 1.
    max_iter : int, default=300
        The most iterations and epochs of one run. Reaching it gives a `ConvergenceWarning`.
    tol : float, default=1e-4
        A run stops when the summed squared shift of the centres is at most `tol` times the inertia
        per unit of weight. With 0 it goes on until no label changes. A large fit iterates after its
        training only while that is cheap, unless `tol` is below its default.
    algorithm : str, default="auto"
        "auto", "lloyd", "elkan", "hamerly", "yinyang" and "filtering" differ in the distances that
        they skip, and give the same result. Two other methods update the means after every row, on
        one thread. "hartigan-wong" moves a row whenever that lowers the inertia, and ignores `tol`.
        "macqueen" moves it to its nearest mean, and has `partial_fit`. With `init="first"` the
        rows join one by one, so `max_iter=1` is the original one-pass method; from other starts
        they are all assigned before the first pass, as in R.
    effort : {"auto", "draft", "quick", "normal", "best"}, default="auto"
        "quick" is the textbook method. "normal" adds a short search that moves centres to where
        they help more, and "best" a long one. For one column both give the true optimum, "normal"
        up to a million distinct values. With the default `init` and `algorithm`, a small fit starts
        with sweeps that move single rows, after which "draft" stops. A large fit of dense rows
        trains for a few epochs of mini-batches, and then labels all rows exactly; "draft" trains
        for one. "auto" is "normal" when `algorithm` is "auto" and `init` is a name, else "quick".
    nan_policy : {"raise", "omit"}, default="raise"
        With "omit", NaN is a missing value: distances and means are over the observed values
        alone, also in `predict`, `nearest`, `transform` and `score`. A row without any value has
        the label 0. The fit needs dense rows in memory, and "auto", "lloyd" or "hamerly" as
        `algorithm`.
    random_state : int, RandomState or Generator, optional
        Makes the fit repeatable.
    n_threads : int, optional
        By default all usable cores, or `OMP_NUM_THREADS` if that is lower.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where `fit`, `predict`, `transform` and `score` run. "auto" is where X is: on its GPU if it
        is a CUDA tensor or a CuPy array. A GPU needs the extra `gpu`, and has "auto", "lloyd" and
        "hamerly" as `algorithm`. Methods return arrays of the kind of X; attributes are NumPy's.
    memory : int or str, default="auto"
        The most memory for bounds, in bytes or as "1GB"; "auto" is 512 MB. Past it a method keeps
        coarser bounds or none. For a file it also covers the labels and the blocks being read, and
        on a Dask cluster it holds for each worker. A memmap that is larger is read as a file.
    checkpoint : path, optional
        A file that is written after each iteration and removed at the end. The same fit, started
        again, goes on from there to the same result. A fit by sweeps starts anew.
    callback : callable, optional
        Called with an `Iteration` after each one. Returning True ends the fit.
    verbose : int, default=0
        If not 0, shows a progress bar on stderr.
    copy_x : bool, default=True
        Has no effect, as the input is never changed.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_columns)
        By falling weight, then by coordinates, unless `init` gave the centres.
    labels_ : int32 array of shape (n_rows,)
        A lazy Dask array for Dask input, and a memmap for a file if it is past half of `memory`.
    inertia_ : float
        The weighted sum of squared distances from the rows to their centres.
    n_iter_ : int
        Like `history_`, this describes the best run, before the search.
    history_ : record array of shape (n_iter_,)
        For each iteration, the `inertia` after it and the number of rows that it `moved`.
    algorithm_ : str
        The method that ran; if "auto" changed it on the way, the one that made the most passes.
        It is "hartigan" for a small fit by sweeps, and "online" for one that was trained.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import steinhaus as sh
    >>> model = sh.KMeans(2, random_state=0).fit([[1, 2], [1, 4], [1, 0], [10, 2], [10, 4]])
    >>> model.cluster_centers_
    array([[ 1.,  2.],
           [10.,  3.]])
    >>> model.predict([[0, 0], [12, 3]]).tolist()
    [0, 1]
    """

    _ALGORITHMS: ClassVar[tuple[str, ...]] = ("auto", *METHODS, *one_by_one.METHODS)

    n_clusters: int = 8
    _: KW_ONLY
    init: Init = "k-means++"
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = DEFAULT_TOL
    algorithm: str = "auto"
    effort: str = "auto"
    nan_policy: str = "raise"
    random_state: Seed = None
    n_threads: int | None = None
    device: str = "auto"
    memory: int | str = "auto"
    checkpoint: PathLike | None = None
    callback: Callback | None = None
    verbose: int = 0
    copy_x: bool = True

    def _fit(self, X: MatrixLike, sample_weight: Weights) -> None:
        n_clusters, n_runs, max_iter, _, rng = settings = self._check_settings()
        algorithm = check_choice("algorithm", self.algorithm, self._ALGORITHMS)
        effort = check_choice("effort", self.effort, ["auto", *EFFORTS])
        if effort == "auto":
            effort = "normal" if algorithm == "auto" and isinstance(self.init, str) else "quick"
        if (incomplete := rows_to_omit_from(self, X, reset=True)) is not None:
            fit_omitting(self, incomplete, sample_weight, settings, effort)
            return
        path = check_checkpoint(self.checkpoint, algorithm)
        data = self._training_data_anywhere(X, sample_weight, n_clusters, algorithm=algorithm)
        checkpoint = None if path is None else Checkpoint(path, self, data, rng)
        with self._watching(n_runs, max_iter) as watcher:
            is_default = (
                algorithm == "auto" and isinstance(self.init, str) and self.init == "k-means++"
            )
            starts = self._starts(data, settings)
            fit = fit_with_effort(
                data, settings, effort, starts, algorithm, is_default, watcher, checkpoint
            )
        self._adopt(fit)
        if checkpoint:
            checkpoint.remove()

    def predict(self, X: MatrixLike) -> Array:
        """Return the index of each row's nearest centre; in a tie, the lowest one."""
        if self.nan_policy == "raise" or (incomplete := rows_to_omit_from(self, X)) is None:
            return super().predict(X)
        rows, centers = against_centers(self, incomplete)
        return rows.nearest(centers).labels

    def nearest(self, X: MatrixLike, n: int) -> tuple[Array, Array]:
        """Return `(distances, labels)` of each row's n nearest centres, of shape (n_rows, n).

        The nearest comes first, and of equally near ones the lowest index. The distances are those
        of `transform`.
        """
        if self.nan_policy == "raise" or (incomplete := rows_to_omit_from(self, X)) is None:
            return super().nearest(X, n)
        rows, centers = against_centers(self, incomplete)
        distances, labels = nearest_by_blocks(
            lambda some: rows.subset(some, rows.weights[some]).distances(centers),
            (len(rows), len(centers.means)),
            n,
            rows.n_threads,
        )
        return distances.astype(np.result_type(incomplete, self.cluster_centers_)), labels

    def transform(self, X: MatrixLike) -> Array:
        """Return each row's distance to each centre, in the shape (n_rows, n_clusters)."""
        if (incomplete := rows_to_omit_from(self, X)) is None:
            return super().transform(X)
        rows, centers = against_centers(self, incomplete)
        return rows.distances(centers).astype(np.result_type(incomplete, self.cluster_centers_))

    def score(self, X: MatrixLike, y: object = None, sample_weight: Weights = None) -> float:
        """Return minus the inertia of X under the fitted centres, so that higher is better."""
        if (incomplete := rows_to_omit_from(self, X)) is None:
            return super().score(X, y, sample_weight)
        rows, centers = against_centers(self, incomplete, sample_weight)
        return -rows.true_cost(rows.total(rows.nearest(centers)))

    def fit_predict(self, X: MatrixLike, y: object = None, sample_weight: Weights = None) -> Any:
        """Fit, and return `labels_`; for rows on a GPU, in the form that `predict` would."""
        labels = super().fit_predict(X, sample_weight=sample_weight)
        on_gpu = is_on_gpu(X) and uses_gpu(self, X)
        return cuda_rows().labels_beside(X, labels) if on_gpu else labels

    @available_if(lambda self: self.algorithm == "macqueen" and "macqueen" in self._ALGORITHMS)
    @all_or_nothing
    def partial_fit(self, X: MatrixLike, y: object = None, sample_weight: Weights = None) -> Self:
        """Let the rows of one chunk of a stream join their nearest clusters, one after another.

        The first chunk that has rows gives the starting centres. Clusters keep their numbers.
        `labels_` and `inertia_` describe the latest chunk.
        """
        if uses_gpu(self, X):
            refuse("cuda", "algorithm", self.algorithm)
        if has_no_rows(X):
            if self.__sklearn_is_fitted__():
                self.labels_, self.inertia_ = np.empty(0, np.int32), 0.0
            return self
        if self.__sklearn_is_fitted__():
            start = self._centers_for(self._check_new_rows(X), sample_weight)
            means = getattr(self, "_stream_means", self.cluster_centers_)
            state = MacQueen.before_any_row(
                start, means, self._weights / start.data.true_weights(np.ones(1))
            )
        else:
            settings = self._check_settings()
            may_be_short = self._has_given_centers()
            data = self._training_data(X, sample_weight, settings.n_clusters, may_be_short)
            state = MacQueen.before_any_row(next(self._starts(data, settings)).centers)
        moved = state.iterate()
        centers = state.centers
        data = state.data
        self.cluster_centers_ = centers.values
        self.labels_ = nearest_centers(centers)
        cost = total_cost(centers, self.labels_)
        self.inertia_ = data.true_cost(cost)
        self._finish(Run([Step(cost, moved)], "converged"), data.true_cost, None)
        self._stream_means = state.means(np.float64)
        self._weights: Array = data.true_weights(state.weights)
        self.algorithm_ = "macqueen"
        return self

    def _adopt(self, fit: Fit) -> Self:
        """Set the fitted attributes from this result."""
        solution = fit.solution
        # One pass is all of MacQueen's original method.
        is_one_pass = (fit.algorithm, self.max_iter) == ("macqueen", 1)
        self._set_result(solution, Run(fit.run.history, "converged") if is_one_pass else fit.run)
        self.algorithm_ = fit.algorithm
        self.__dict__.pop("_stream_means", None)
        weights = solution.centers.data.true_weights(solution.weights)
        self._weights = np.sort(weights)[::-1].copy() if self._renumbers() else weights
        return self

    def _naming_bad_values(self, matrix: Matrix) -> naming_bad_values:
        may_omit = self.nan_policy == "raise" and not self._on_sphere
        naming = naming_the_policy if may_omit else naming_bad_values
        return naming(matrix, getattr(self, "feature_names_in_", None))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.nan_policy == "omit"
        return tags
