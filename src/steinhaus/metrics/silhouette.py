"""The silhouette, exactly and in linear memory.

Rousseeuw, "Silhouettes: a graphical aid to the interpretation and validation of cluster analysis",
Journal of Computational and Applied Mathematics 20, 1987.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.checks import Seed, check_integer, check_rng, check_threads
from steinhaus.base.errors import InputError
from steinhaus.base.scratch import PerThread, aligned_zeros
from steinhaus.base.threads import run_tasks
from steinhaus.core.distances.base import BLOCK_PAIRS, Distances, padded
from steinhaus.core.distances.foreign import GivenDistances
from steinhaus.core.distances.metric import Metric
from steinhaus.core.inputs import check_weights, naming_bad_values
from steinhaus.core.vectors import column_names
from steinhaus.metrics.inputs import number_labels
from steinhaus.metrics.silhouette_kernels import LABEL, N_STATES, OTHER, OWN, fold_clusters

MetricLike = str | Callable[[Array, Array], float]


class SampledSilhouette(NamedTuple):
    """An estimate of the mean silhouette. The error is 0 if every row was measured."""

    score: float
    standard_error: float
    n_sampled: int


def silhouette_samples(
    X: MatrixLike,
    labels: ArrayLike,
    *,
    metric: MetricLike = "euclidean",
    sample_weight: ArrayLike | None = None,
    n_threads: int | None = None,
    **metric_params: object,
) -> Array:
    """Return each row's silhouette, from -1 (in the wrong cluster) to 1 (well separated).

    It is (b - a) / max(a, b), where a is the row's mean distance to the rest of its cluster and b
    that to the nearest other cluster. A row alone in its cluster gets 0. The time grows with the
    square of the rows: for millions, see `sampled_silhouette`.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        The rows, or with `metric="precomputed"` the square matrix of their distances.
    labels : array of shape (n_rows,)
        Numbers or strings. Each value is a cluster, -1 too.
    metric : str or callable, default="euclidean"
        Any name that SciPy or scikit-learn knows, "gower" for a table with categories and missing
        values, "precomputed", or a function of two rows. Further keywords go to it.
    sample_weight : array of shape (n_rows,), optional
        A row of weight 3 counts as three equal rows.
    n_threads : int, optional
        By default all usable cores. The result has the same bits on any number.

    Examples
    --------
    >>> from steinhaus.metrics import silhouette_samples
    >>> silhouette_samples([[0], [2], [8], [12]], ["a", "a", "b", "b"]).round(2).tolist()
    [0.8, 0.75, 0.43, 0.64]
    """
    clusters = _read(X, labels, metric, metric_params, sample_weight, n_threads)
    return clusters.silhouettes(np.arange(len(clusters.weights)))


def silhouette_score(
    X: MatrixLike,
    labels: ArrayLike,
    *,
    metric: MetricLike = "euclidean",
    sample_weight: ArrayLike | None = None,
    sample_size: int | None = None,
    random_state: Seed = None,
    n_threads: int | None = None,
    **metric_params: object,
) -> float:
    """Return the weighted mean of `silhouette_samples`, whose parameters it takes.

    With `sample_size` it is the score of `sampled_silhouette` instead.

    Examples
    --------
    >>> from steinhaus.metrics import silhouette_score
    >>> round(silhouette_score([[0], [2], [8], [12]], [0, 0, 1, 1]), 3)
    0.654
    """
    clusters = _read(X, labels, metric, metric_params, sample_weight, n_threads)
    if sample_size is None:
        return clusters.mean_silhouette()
    return clusters.estimate(sample_size, random_state).score


def sampled_silhouette(
    X: MatrixLike,
    labels: ArrayLike,
    *,
    metric: MetricLike = "euclidean",
    sample_weight: ArrayLike | None = None,
    sample_size: int = 2000,
    random_state: Seed = None,
    n_threads: int | None = None,
    **metric_params: object,
) -> SampledSilhouette:
    """Estimate `silhouette_score` from `sample_size` random rows, in time linear in the rows.

    Each drawn row is measured against all rows, so the estimate has no bias, and small clusters
    keep their place as neighbours. The other parameters are those of `silhouette_samples`.

    Returns
    -------
    SampledSilhouette
        With `score`, `standard_error` and `n_sampled`.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from steinhaus.metrics import sampled_silhouette, silhouette_score
    >>> X, labels = make_blobs(5000, random_state=0)
    >>> score, error, _ = sampled_silhouette(X, labels, sample_size=500, random_state=0)
    >>> abs(score - silhouette_score(X, labels)) < 3 * error
    True
    """
    clusters = _read(X, labels, metric, metric_params, sample_weight, n_threads)
    return clusters.estimate(sample_size, random_state)


def _read(
    X: MatrixLike,
    labels: ArrayLike,
    name: MetricLike,
    params: dict[str, object],
    sample_weight: ArrayLike | None,
    n_threads: int | None,
) -> "_SortedRows":
    n_threads = check_threads(n_threads)
    metric = Metric(name, params)
    rows = metric.read(X)
    weights = check_weights(sample_weight, rows.shape[0])
    with naming_bad_values(rows, column_names(X)):
        metric.learn(rows, weights)
        distances = metric.distances(rows, n_threads=n_threads)
    if isinstance(distances, GivenDistances):
        # Rounding leaves a little on the diagonal of, say, a matrix of cosine distances.
        if (diagonal := rows.diagonal()).max() > 1e-3 * rows.max():
            raise InputError(
                f"Row {diagonal.argmax()} is at distance {diagonal.max()} from itself. With "
                "metric='precomputed' X must hold distances, with zeros on the diagonal."
            )
        # The rows whose silhouettes are measured serve as targets.
        distances.transposed = True
    return _SortedRows(distances, number_labels(labels, rows.shape[0]), weights)


class _SortedRows:
    """The rows in the order of their labels, so that each cluster's sum is one stretch."""

    def __init__(self, distances: Distances, labels: Array, weights: Array | None) -> None:
        self.distances, self.is_weighted = distances, weights is not None
        weights = np.ones(len(labels)) if weights is None else weights
        self.weights = weights / weights.max()
        self.order = np.argsort(labels, kind="stable")
        self.labels, self.sorted_weights = labels[self.order], self.weights[self.order]
        self.ends = np.bincount(labels).cumsum()
        self.totals = np.bincount(labels, self.weights)
        # A row leaves out one copy of itself, or all of itself if it weighs less than that.
        self.selves = np.minimum(weights[self.order], 1) / weights.max()
        n_clusters = np.count_nonzero(self.totals)
        n_rows = np.maximum(weights, weights > 0).sum()
        if not 2 <= n_clusters < n_rows:
            raise InputError(
                f"Number of labels is {n_clusters}. The silhouette needs at least 2 clusters, "
                f"and fewer clusters than rows ({n_rows:.0f})."
            )

    def mean_silhouette(self) -> float:
        rows = np.flatnonzero(self.weights)
        return float(np.average(self.silhouettes(rows), weights=self.weights[rows]))

    def estimate(self, size: int, random_state: Seed) -> SampledSilhouette:
        check_integer("sample_size", size, 2)
        n_rows = int(np.count_nonzero(self.weights))
        if size >= n_rows:
            return SampledSilhouette(self.mean_silhouette(), 0.0, n_rows)
        rng = check_rng(random_state)
        if self.is_weighted:
            shares = self.weights / self.weights.sum()
            rows = rng.choice(len(shares), size, p=shares)
            unseen = 1.0
        else:
            rows = rng.choice(n_rows, size, replace=False)
            unseen = 1 - size / n_rows
        values = self.silhouettes(rows)
        error = math.sqrt(values.var(ddof=1) / size * unseen)
        return SampledSilhouette(float(values.mean()), error, int(size))

    def silhouettes(self, rows: Array) -> Array:
        places = np.empty_like(self.order)
        places[self.order] = np.arange(len(places))
        places, batch = places[rows], self.distances.batch
        step = min(BLOCK_PAIRS // batch, len(self.order))
        scratch = PerThread(lambda: aligned_zeros((step * batch,), np.float64))
        sums = run_tasks(
            lambda task, thread: self._sum(places[task * batch :][:batch], step, scratch[thread]),
            -(-len(rows) // batch),
            self.distances.n_threads,
        )
        within, other = np.concatenate(sums, axis=1)
        if not np.isfinite(within + other).all():
            raise InputError("The sums of distances exceed float64. Rescale the data.")
        peers = self.totals[self.labels[places]] - self.selves[places]
        within /= np.where(peers > 0, peers, 1)
        larger = np.maximum(within, other)
        is_defined = (peers > 0) & (larger > 0)
        values: Array = np.divide(other - within, larger, out=np.zeros(len(rows)), where=is_defined)
        return values

    def _sum(self, places: Array, step: int, scratch: Array) -> Array:
        """Return these rows' sums of distances in their own cluster, and least means to another."""
        fill = self.distances.toward(self.order[places])
        width = padded(len(places))
        state = aligned_zeros((N_STATES, width), np.float64)
        state[LABEL, : len(places)], state[OTHER] = self.labels[places], np.inf
        clusters = self.labels, self.sorted_weights, self.ends, self.totals
        for first in range(0, len(self.order), step):
            rows = self.order[first : first + step]
            block = scratch[: len(rows) * width].reshape(len(rows), width)
            fill(rows, block)
            fold_clusters(block, first, places, *clusters, state)
        return state[[OWN, OTHER], : len(places)]
