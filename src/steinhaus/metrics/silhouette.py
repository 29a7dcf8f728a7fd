"""The silhouette, exactly, and past a few thousand rows in linear memory.

Rousseeuw, "Silhouettes: a graphical aid to the interpretation and validation of cluster analysis",
Journal of Computational and Applied Mathematics 20, 1987.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.checks import Seed, check_integer, check_rng, check_threads
from steinhaus.base.errors import InputError
from steinhaus.base.scratch import aligned_zeros
from steinhaus.base.threads import run_tasks
from steinhaus.core.distances.base import CACHED_PAIRS, Distances, aligned_empty, padded
from steinhaus.core.distances.foreign import GivenDistances
from steinhaus.core.distances.metric import Metric
from steinhaus.core.inputs import check_weights, naming_bad_values
from steinhaus.core.vectors import column_names
from steinhaus.metrics.inputs import number_labels
from steinhaus.metrics.silhouette_kernels import add_by_cluster, own_and_other

MetricLike = str | Callable[[Array, Array], float]

# Above this work for a distance, it pays to compute each once and hold them: up to 256 MB.
_WORTH_HALVING, _MOST_HELD, _HELD_BATCH = 120, 2**25, 256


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
    return clusters.silhouettes(np.arange(len(clusters.weights)))[0]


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
    return clusters.estimate(sample_size, random_state)[0].score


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
    return clusters.estimate(check_integer("sample_size", sample_size, 2), random_state)[0]


def _read(
    X: MatrixLike,
    labels: ArrayLike,
    name: MetricLike,
    params: dict[str, object],
    sample_weight: ArrayLike | None,
    n_threads: int | None,
) -> "Partitions":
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
    return Partitions(distances, [number_labels(labels, rows.shape[0])], weights)


class Partitions:
    """Labellings of the same rows, each from 0. One look at the distances serves them all."""

    def __init__(
        self, distances: Distances, partitions: Sequence[Array], weights: Array | None
    ) -> None:
        self.distances, self.is_weighted = distances, weights is not None
        weights = np.ones(distances.n_rows) if weights is None else weights
        self.weights = weights / weights.max()
        totals = [np.bincount(labels, self.weights) for labels in partitions]
        self.borders = np.array([0, *map(len, totals)]).cumsum()
        self.clusters = np.array(partitions) + self.borders[:-1, None]
        self.totals = np.concatenate(totals)
        # A row leaves out one copy of itself, or all of itself if it weighs less than that.
        self.selves = np.minimum(weights, 1) / weights.max()
        n_rows = np.maximum(weights, weights > 0).sum()
        for n_clusters in map(np.count_nonzero, totals):
            if not 2 <= n_clusters < n_rows:
                raise InputError(
                    f"Number of labels is {n_clusters}. The silhouette needs at least 2 clusters, "
                    f"and fewer clusters than rows ({n_rows:.0f})."
                )

    def estimate(self, size: int | None, random_state: Seed) -> list[SampledSilhouette]:
        """Measure the same `size` random rows in each partition, or all rows."""
        rows = np.flatnonzero(self.weights)
        if size is None or check_integer("sample_size", size, 2) >= len(rows):
            weights = self.weights[rows]
            scores = (self.silhouettes(rows) * weights).sum(axis=1) / weights.sum()
            return [SampledSilhouette(score, 0.0, len(rows)) for score in scores.tolist()]
        rng = check_rng(random_state)
        if self.is_weighted:
            shares = self.weights / self.weights.sum()
            rows, unseen = rng.choice(len(shares), size, p=shares), 1.0
        else:
            rows, unseen = rng.choice(len(rows), size, replace=False), 1 - size / len(rows)
        return [
            SampledSilhouette(
                float(values.mean()), math.sqrt(values.var(ddof=1) / size * unseen), int(size)
            )
            for values in self.silhouettes(rows)
        ]

    def silhouettes(self, rows: Array) -> Array:
        """Return those of some rows, as `[partition, row]`."""
        within, other = self._sums(rows)
        if not np.isfinite(within + other).all():
            raise InputError("The sums of distances exceed float64. Rescale the data.")
        peers = self.totals[self.clusters[:, rows]] - self.selves[rows]
        within /= np.where(peers > 0, peers, 1)
        larger = np.maximum(within, other)
        is_defined = (peers > 0) & (larger > 0)
        values: Array = np.divide(other - within, larger, np.zeros(peers.shape), where=is_defined)
        return values

    def _sums(self, targets: Array) -> Array:
        """Return these rows' sums of distances in their own cluster, and least means to another."""
        distances, everyone = self.distances, np.arange(len(self.weights))
        fixed, batch, matrix = (self.clusters, self.weights), distances.batch, None
        is_slow = distances.is_symmetric and distances.pair_work > _WORTH_HALVING
        if is_slow and len(everyone) ** 2 <= _MOST_HELD and np.array_equal(targets, everyone):
            matrix, batch = distances.among(everyone, padded(len(everyone))), _HELD_BATCH
            np.fill_diagonal(matrix, 0)
        batch = min(batch, padded(CACHED_PAIRS // len(self.totals) + 1))
        step = min(CACHED_PAIRS // batch // 2, len(everyone))

        def measure(task: int, _: int) -> Array:
            picked = targets[task * batch :][:batch]
            sums = aligned_zeros((len(self.totals), width := padded(len(picked))), np.float64)
            if matrix is not None:
                add_by_cluster(matrix, 0, task * batch, *fixed, sums)
            else:
                fill, block = distances.toward(picked), aligned_empty((step, width))
                for first in range(0, len(everyone), step):
                    rows = everyone[first : first + step]
                    fill(rows, block[: len(rows)])
                    selves = ((first <= picked) & (picked < first + step)).nonzero()[0]
                    block[picked[selves] - first, selves] = 0
                    add_by_cluster(block[: len(rows)], first, 0, *fixed, sums)
            own = np.zeros((len(self.clusters), width), np.intp)
            own[:, : len(picked)] = self.clusters[:, picked]
            own_and_other(sums, self.totals, self.borders, own, out := np.empty((2, *own.shape)))
            return out[..., : len(picked)]

        parts = run_tasks(measure, -(-len(targets) // batch), distances.n_threads)
        return np.concatenate(parts, axis=2)
