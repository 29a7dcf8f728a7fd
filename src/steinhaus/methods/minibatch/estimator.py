"""The mini-batch k-means estimator."""

import math
from typing import Any, Self

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.checks import Seed, check_integer, check_number, check_rng
from steinhaus.base.public import public
from steinhaus.core.centers import CenterSet
from steinhaus.core.lloyd import Step
from steinhaus.core.numbering import standard_order
from steinhaus.core.passes import total_cost
from steinhaus.core.remote import AnyDataset, RemoteDataset, stand_in
from steinhaus.core.sampling.subsets import count_rows, sample_with_far_rows
from steinhaus.kmeans.base.center_estimator import CenterEstimator
from steinhaus.kmeans.base.failures import all_or_nothing, warn_caller, warn_if_clusters_are_empty
from steinhaus.kmeans.base.inputs import has_no_rows
from steinhaus.kmeans.base.progress import Callback, history_table, watching
from steinhaus.methods.minibatch.fit import (
    MiniBatches,
    absorb_chunk,
    best_start,
    label_all,
    rows_before_a_plateau,
    whole_batch,
)
from steinhaus.methods.minibatch.running_means import RunningMeans

# A step visits every block, so batches of remote rows are large enough for about this many to do.
_REMOTE_STEPS = 50


@public
class MiniBatchKMeans(CenterEstimator):
    """Approximate k-means from small random batches, or from a stream with `partial_fit`.

    Each centre is a running mean of the rows that it has been given. The centres are not the means
    of the final clusters, and their inertia is usually a little above that of `KMeans`. Labels are
    exact, and the same input and seed give the same bits on any number of threads.

    For a file or a Dask collection the start comes from all rows, and only the centres of empty
    clusters jump. A batch has at least a fiftieth of the rows named in `max_no_improvement`.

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
        but not before they add up to all rows or to 10,000 for each cluster.
    init_size : int, optional
        By default three times the larger of `batch_size` and `n_clusters`. The sample favours far
        rows and weighs them down to make up for it, so that rare groups are in it.
    n_init : int or "auto", default="auto"
        The number of starts, of which the best on the sample is run. "auto" is as in `KMeans`.
    reassignment_ratio : float, default=0.01
        A centre that has had at most this share of the heaviest one's weight is starved. It moves
        to a row of the batch if that saves more than leaving its place costs. In a stream, a chunk
        that fits twice as badly as usual may also move other centres, as may those after it while
        that pays. With 0, no centre jumps.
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

    n_steps_: int
    _means: Array  # the centres in float64
    _counts: Array  # the weight that each has taken in
    _usual_distance: float  # the root of the recent cost per weight
    _seed: int

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Seed = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        n_threads: int | None = None,
        memory: int | str = "auto",
        callback: Callback | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.n_threads = n_threads
        self.memory = memory
        self.callback = callback

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X, which is what `KMeans.fit` takes. `y` is ignored."""
        n_clusters, rng = check_integer("n_clusters", self.n_clusters), check_rng(self.random_state)
        data = self._training_data_anywhere(X, sample_weight, n_clusters)
        if isinstance(data, RemoteDataset):
            least = rows_before_a_plateau(data, n_clusters) // _REMOTE_STEPS
            settings, state = self._settings(data, least), self._start(data, data, n_clusters, rng)
            steps = settings.steps_in_blocks(state, rng)
        else:
            settings = self._settings(data)
            rows, weights = sample = sample_with_far_rows(data, self._sample_size(n_clusters), rng)
            takes_first = isinstance(self.init, str) and self.init == "first"
            is_whole = takes_first or len(rows) == data.n_rows
            source = data if is_whole else stand_in(data, data.matrix[rows], weights)
            state = self._start(data, source, n_clusters, rng)
            steps = settings.steps_in_memory(state, sample, rng)
        data = state.data
        with watching(self.callback, self.verbose, 1, settings.max_steps) as watcher:
            settings.observe = watcher.observer(tuple, data.true_cost)
            run, cost = settings.run(state, steps)
        solution = label_all(state) if self.compute_labels else None
        cost = cost if solution is None else solution.cost
        sizes = state.counts if solution is None else solution.weights
        self.inertia_ = data.true_cost(cost)
        self.history_ = history_table(run.history, data.true_cost)
        self.n_steps_ = len(run.history)
        n_passes = -(-self.n_steps_ * settings.batch_size // count_rows(data))
        self.n_iter_ = min(n_passes, self.max_iter)
        is_named = isinstance(self.init, str)
        order = standard_order(sizes, state.centers.values) if is_named else np.arange(n_clusters)
        self.cluster_centers_, self._means = state.centers.values[order], state.means[order]
        # Later chunks are weighed against the rows of X, however many of them the batches held.
        self._counts = data.true_weights(sizes[order] * (data.total_weight / sizes.sum()))
        self._usual_distance = math.sqrt(cost / data.total_weight) / data.frame.scale
        self._seed = int(rng.integers(2**53))
        self.__dict__.pop("labels_", None)
        if solution is not None:
            export = solution.in_standard_order if is_named else solution.in_given_order
            self.labels_ = export()[1]
            warn_if_clusters_are_empty(sizes)
        return self

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take in one chunk of a stream. It may have any number of rows, or none."""
        ratio = check_number("reassignment_ratio", self.reassignment_ratio)
        if has_no_rows(X):
            if self.__sklearn_is_fitted__() and self.compute_labels:
                self.labels_, self.inertia_ = np.empty(0, np.int32), 0.0
            return self
        if self.__sklearn_is_fitted__():
            state, step = self._resume(X, sample_weight), self.n_steps_ + 1
            usual, seed = (self._usual_distance * state.data.frame.scale) ** 2, self._seed
        else:
            n_clusters = check_integer("n_clusters", self.n_clusters)
            data = self._training_data(X, sample_weight, n_clusters, may_be_short=True)
            rng = check_rng(self.random_state)
            state, step = self._start(data, data, n_clusters, rng), 1
            usual, seed = math.inf, int(rng.integers(2**53))
        centers, data, batch = state.centers, state.data, whole_batch(state.data)
        cost, usual = absorb_chunk(state, batch, step, usual, ratio, seed)
        self.history_ = history_table([Step(cost, data.n_rows)], data.true_cost)
        self.__dict__.pop("labels_", None)
        if self.compute_labels:
            self.labels_ = state.relabel(batch)
            cost = total_cost(centers, self.labels_)
        self._usual_distance, self._seed = math.sqrt(usual) / data.frame.scale, seed
        self.cluster_centers_, self._means = centers.values, state.means
        self._counts, self.inertia_ = data.true_weights(state.counts), data.true_cost(cost)
        self.n_steps_, self.n_iter_ = step, 1
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return each row's label."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if self.compute_labels else self.predict(X)

    def _settings(self, data: AnyDataset, least_size: int = 1) -> MiniBatches:
        n_rows = count_rows(data)
        size = min(max(check_integer("batch_size", self.batch_size), least_size), n_rows)
        patience = math.inf
        if self.max_no_improvement is not None:
            patience = check_integer("max_no_improvement", self.max_no_improvement, 0)
        return MiniBatches(
            batch_size=size,
            max_steps=check_integer("max_iter", self.max_iter) * n_rows // size,
            tol=check_number("tol", self.tol),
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

    def _start(
        self, data: AnyDataset, source: AnyDataset, n_clusters: int, rng: np.random.Generator
    ) -> RunningMeans:
        n_starts = self._count_runs()
        points = best_start(self._starts(source, n_clusters, n_starts, rng), n_starts)
        return RunningMeans(CenterSet.at(data.covering(points), points))

    def _resume(self, X: Any, sample_weight: Any) -> RunningMeans:
        """A copy of the state, so that a chunk that is refused changes nothing."""
        centers = self._centers_for(self._check_new_rows(X), sample_weight)
        counts = self._counts / centers.data.true_weights(np.ones(1))
        return RunningMeans(centers, self._means.copy(), counts)
