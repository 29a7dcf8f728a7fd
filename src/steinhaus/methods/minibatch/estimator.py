"""The mini-batch k-means estimator."""

import math
from dataclasses import KW_ONLY
from typing import Self

import numpy as np

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.checks import Seed, check_integer, check_number
from steinhaus.base.public import public
from steinhaus.core.centers import CenterSet
from steinhaus.core.lloyd import Run, Step
from steinhaus.core.passes import total_cost
from steinhaus.core.remote import AnyDataset, RemoteDataset, stand_in
from steinhaus.core.sampling.subsets import count_rows, sample_with_far_rows
from steinhaus.io.model_checks import require_floats
from steinhaus.kmeans.base.center_estimator import CenterEstimator
from steinhaus.kmeans.base.failures import all_or_nothing, warn_caller
from steinhaus.kmeans.base.inputs import Weights, has_no_rows
from steinhaus.kmeans.base.parameters import Init, RunSettings, with_parameters
from steinhaus.kmeans.base.progress import Callback
from steinhaus.methods.minibatch import fit as minibatch
from steinhaus.methods.minibatch.running_means import RunningMeans

# A step visits every block, so batches of remote rows are large enough for about this many to do.
_REMOTE_STEPS = 50


@public
@with_parameters
class MiniBatchKMeans(CenterEstimator):
    """Approximate k-means from small random batches, or from a stream with `partial_fit`.

    Each centre is a running mean of the rows that it has been given. The centres are not the means
    of the final clusters, and their inertia is usually a little above that of `KMeans`. Labels are
    exact, and the same input and seed give the same bits on any number of threads.

    For a file or a Dask collection the start comes from all rows, and only the centres of empty
    clusters move. A batch has at least a fiftieth of the rows named in `max_no_improvement`.

    Parameters
    ----------
    n_clusters : int, default=8
    init : str, array or callable, default="k-means++"
        As in `KMeans`, but chosen from a sample of `init_size` rows, or from the first chunk.
    max_iter : int, default=100
        The most passes over the rows that the batches may add up to.
    batch_size : int, default=1024
        Rows per step, drawn in proportion to their weights. If it covers all rows, the steps are
        those of Lloyd's algorithm.
    compute_labels : bool, default=True
        If False, the rows are not labelled at the end, and `inertia_` is an estimate.
    tol : float, default=0.0
        A fit stops when a step's summed squared shift of the centres is at most `tol` times the
        inertia per unit of weight.
    max_no_improvement : int or None, default=10
        A fit stops after this many steps without a new low in the smoothed inertia of the batches,
        but not before they add up to all rows or to 10,000 for each cluster. If the rows fill at
        most 8 batches, it also stops once the centres hardly move, after one step on all rows.
        With None, neither rule applies.
    init_size : int, optional
        By default three times the larger of `batch_size` and `n_clusters`. The sample favours far
        rows and weighs them down to make up for it, so that rare groups are in it.
    n_init : int or "auto", default="auto"
        The number of starts, of which the best on the sample is run. "auto" is as in `KMeans`.
    reassignment_ratio : float, default=0.01
        A centre that has had at most this share of the heaviest one's weight moves
        to a row of the batch if that saves more than leaving its place costs. In a stream, a chunk
        that fits twice as badly as usual may also move other centres, as may those after it while
        that pays. With 0, no centre is reassigned.
    random_state, n_threads, memory, verbose
        As in `KMeans`.
    callback : callable, optional
        As in `KMeans`, after each step of `fit`. Rows that no batch has held have the label -1.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_columns)
        After `fit`, by falling weight unless `init` gave them. `partial_fit` never renumbers.
    labels_ : int32 array of shape (n_rows,)
    inertia_ : float
        Like `labels_`, that of the last call's rows under the final centres.
    n_steps_ : int
        The number of batches and chunks so far.
    n_iter_ : int
        The passes over the rows that the last call's steps came to, rounded up.
    history_ : record array
        For each step of the last call: the `inertia` of all its rows as estimated from the batch,
        before the step, and how many of the batch's rows were new or `moved` to another cluster.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import steinhaus as sh
    >>> model = sh.MiniBatchKMeans(2, init=[[0], [9]])
    >>> for chunk in [[1], [10]], [], [[3], [12], [14]]:
    ...     _ = model.partial_fit(chunk)
    >>> model.cluster_centers_.tolist()
    [[2.0], [12.0]]
    """

    n_clusters: int = 8
    _: KW_ONLY
    init: Init = "k-means++"
    max_iter: int = 100
    batch_size: int = 1024
    verbose: int = 0
    compute_labels: bool = True
    random_state: Seed = None
    tol: float = 0.0
    max_no_improvement: int | None = 10
    init_size: int | None = None
    n_init: int | str = "auto"
    reassignment_ratio: float = 0.01
    n_threads: int | None = None
    memory: int | str = "auto"
    callback: Callback | None = None

    def _fit(self, X: MatrixLike, sample_weight: Weights) -> None:
        n_clusters, _, max_iter, _, rng = settings = self._check_settings()
        data = self._training_data_anywhere(X, sample_weight, n_clusters)
        if isinstance(data, RemoteDataset):
            least = minibatch.rows_before_a_plateau(data, n_clusters) // _REMOTE_STEPS
            batches = self._batches(data, settings, least)
            state = self._start(data, data, settings)
            steps = batches.steps_in_blocks(state, rng)
        else:
            batches = self._batches(data, settings)
            rows, weights = sample = sample_with_far_rows(data, self._sample_size(n_clusters), rng)
            takes_first = isinstance(self.init, str) and self.init == "first"
            is_whole = takes_first or len(rows) == data.n_rows
            source = data if is_whole else stand_in(data, data.matrix[rows], weights)
            state = self._start(data, source, settings)
            steps = batches.steps_in_memory(state, sample, rng)
        data = state.data
        with self._watching(1, batches.max_steps) as watcher:
            batches.observe = watcher.observer(tuple, data.true_cost)
            run, cost = batches.run(state, steps)
        points = state.centers.values.copy()
        self.__dict__.pop("labels_", None)
        if self.compute_labels:
            solution, order = minibatch.label_all(state.centers, self._order)
            self.labels_, cost, sizes = solution.labels, solution.cost, solution.weights
        else:
            order = self._order(state.counts, points)
            sizes = state.counts[order]
        self.inertia_ = data.true_cost(cost)
        # Reaching max_iter is a usual end here, and gives no warning.
        self._finish(
            Run(run.history, "converged"), data.true_cost, sizes if self.compute_labels else None
        )
        self.n_steps_: int = len(run.history)
        n_passes = -(-self.n_steps_ * batches.batch_size // count_rows(data))
        self.n_iter_ = min(n_passes, max_iter)
        self.cluster_centers_ = state.centers.values[order]
        # In float64. Labelling has moved the centres that had no rows.
        self._means = np.where(points == state.centers.values, state.means, state.centers.values)[
            order
        ]
        # Later chunks are weighed against the rows of X, however many of them the batches held.
        self._counts = data.true_weights(sizes * (data.total_weight / sizes.sum()))
        # The root of the recent cost per unit of weight.
        self._usual_distance = math.sqrt(cost / data.total_weight) / data.frame.scale
        self._seed = int(rng.integers(2**53))

    @all_or_nothing
    def partial_fit(self, X: MatrixLike, y: object = None, sample_weight: Weights = None) -> Self:
        """Take in one chunk of a stream. It may have any number of rows, or none."""
        ratio = check_number("reassignment_ratio", self.reassignment_ratio)
        if has_no_rows(X):
            if self.__sklearn_is_fitted__() and self.compute_labels:
                self.labels_, self.inertia_ = np.empty(0, np.int32), 0.0
            return self
        if self.__sklearn_is_fitted__():
            state = self._resume(X, sample_weight)
            step = self.n_steps_ + 1
            usual = (self._usual_distance * state.data.frame.scale) ** 2
            seed = self._seed
        else:
            settings = self._check_settings()
            data = self._training_data(X, sample_weight, settings.n_clusters, may_be_short=True)
            state = self._start(data, data, settings)
            step = 1
            usual = math.inf
            seed = int(settings.rng.integers(2**53))
        centers = state.centers
        data = state.data
        batch = minibatch.whole_batch(state.data)
        cost, usual = minibatch.absorb_chunk(state, batch, step, usual, ratio, seed)
        self._finish(Run([Step(cost, data.n_rows)], "converged"), data.true_cost, None)
        self.__dict__.pop("labels_", None)
        if self.compute_labels:
            self.labels_ = state.relabel(batch)
            cost = total_cost(centers, self.labels_)
        self._usual_distance = math.sqrt(usual) / data.frame.scale
        self._seed = seed
        self.cluster_centers_, self._means = centers.values, state.means
        self._counts = data.true_weights(state.counts)
        self.inertia_ = data.true_cost(cost)
        self.n_steps_ = step
        return self

    def fit_predict(self, X: MatrixLike, y: object = None, sample_weight: Weights = None) -> Array:
        """Fit, and return each row's label."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if self.compute_labels else self.predict(X)

    def _batches(
        self, data: AnyDataset, settings: RunSettings, least_size: int = 1
    ) -> minibatch.MiniBatches:
        n_rows = count_rows(data)
        size = min(max(check_integer("batch_size", self.batch_size), least_size), n_rows)
        patience = math.inf
        if self.max_no_improvement is not None:
            patience = check_integer("max_no_improvement", self.max_no_improvement, 0)
        return minibatch.MiniBatches(
            batch_size=size,
            max_steps=settings.max_iter * n_rows // size,
            tol=settings.tol,
            patience=patience,
            ratio=check_number("reassignment_ratio", self.reassignment_ratio),
        )

    def _sample_size(self, n_clusters: int) -> int:
        if self.init_size is None:
            return 3 * max(self.batch_size, n_clusters)
        if (size := check_integer("init_size", self.init_size)) < n_clusters:
            message = f"init_size={size} is less than n_clusters, so {n_clusters} rows are drawn."
            warn_caller(message, RuntimeWarning)
        return max(size, n_clusters)

    def _start(self, data: AnyDataset, source: AnyDataset, settings: RunSettings) -> RunningMeans:
        points = minibatch.best_start(self._starts(source, settings), settings.n_runs)
        return RunningMeans(CenterSet.at(data.covering(points), points))

    def _resume(self, X: MatrixLike, sample_weight: Weights) -> RunningMeans:
        """Return a copy of the state, so that a chunk that is refused changes nothing."""
        centers = self._centers_for(self._check_new_rows(X), sample_weight)
        counts = self._counts / centers.data.true_weights(np.ones(1))
        return RunningMeans(centers, self._means.copy(), counts)

    def _check_stored_centers(self, n_clusters: int) -> None:
        super()._check_stored_centers(n_clusters)
        require_floats(self, _means=self.cluster_centers_.shape, _counts=(n_clusters,))
