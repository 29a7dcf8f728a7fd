"""Whether each cluster comes back when the rows are drawn again.

Hennig, "Cluster-wise assessment of cluster stability", Computational Statistics and Data Analysis
52, 2007.
"""

from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.checks import Seed, check_integer, check_rng
from steinhaus.base.errors import InputError
from steinhaus.core.distances.metric import Metric
from steinhaus.core.inputs import check_rows, check_weights
from steinhaus.core.sampling.rare_groups import draw_by_cluster
from steinhaus.metrics.refitting import check_model, fit_afresh


def cluster_stability(
    model: Any,
    X: MatrixLike,
    *,
    sample_weight: ArrayLike | None = None,
    n_resamples: int = 20,
    sample_size: int = 10_000,
    random_state: Seed = None,
) -> Array:
    """Return for each cluster, from 0 to 1, how well fits to resampled rows find it again.

    A copy of the model is fitted to each bootstrap sample. A cluster's score is its Jaccard
    similarity to the most similar new cluster, averaged over the samples that have rows of it.
    Above 0.75 it is stable, and below 0.5 it dissolves. Stable does not mean well separated: a
    long, even cloud is cut in the same place every time.

    Parameters
    ----------
    model : estimator
        Fitted to X, with `labels_`. Negative labels are outliers, and get no score.
    X : array, DataFrame or sparse matrix
    sample_weight : array of shape (n_rows,), optional
        The weights of the fit. A drawn row keeps its weight.
    n_resamples : int, default=20
    sample_size : int, default=10_000
        With more rows than this, each sample has about this many, weighted so that small clusters
        keep their place. The model must then take `sample_weight`.
    random_state : int, RandomState or Generator, optional

    Returns
    -------
    array of shape (n_clusters,)
        By label. NaN for a cluster without weight.

    Examples
    --------
    >>> import steinhaus as sh
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs(600, centers=4, random_state=7)
    >>> model = sh.KMeans(4, random_state=0).fit(X)
    >>> sh.metrics.cluster_stability(model, X, random_state=0).round(1).tolist()
    [1.0, 1.0, 1.0, 1.0]
    """
    check_model(model)
    check_is_fitted(model, "labels_")
    n_resamples = check_integer("n_resamples", n_resamples)
    rng = check_rng(random_state)
    sample_size = check_integer("sample_size", sample_size, 2)
    labels = np.asarray(model.labels_)
    metric = getattr(model, "metric", None)
    takes_categories = metric == "gower" or hasattr(model, "is_categorical_")
    table = Metric("gower").read(X) if takes_categories else check_rows(X)
    if table.shape[0] != len(labels):
        raise InputError(f"The model was fitted to {len(labels)} rows, but X has {table.shape[0]}.")
    weights = check_weights(sample_weight, len(labels))
    n_clusters = max(len(getattr(model, "cluster_centers_", ())), labels.max() + 1)
    sums, counts = np.zeros((2, n_clusters))
    for _ in range(n_resamples):
        rows, row_weights = _resample(labels, weights, max(sample_size, 50 * n_clusters), rng)
        sample = getattr(table, "iloc", table)[rows]
        sample = sample[:, rows] if metric == "precomputed" else sample
        found = fit_afresh(model, sample, row_weights, rng)
        # A row that was drawn twice counts once.
        distinct, first = np.unique(rows, return_index=True)
        masses = np.ones(len(first)) if row_weights is None else row_weights[first]
        sums += _best_jaccards(labels[distinct], found[first], masses, n_clusters)
        counts += np.isin(np.arange(n_clusters), labels[distinct])
    scores: Array = sums / np.where(counts > 0, counts, np.nan)
    return scores


def _resample(
    labels: Array, weights: Array | None, size: int, rng: np.random.Generator
) -> tuple[Array, Array | None]:
    counted = np.arange(len(labels)) if weights is None else np.flatnonzero(weights)
    rows = np.sort(rng.choice(counted, len(counted)))
    row_weights = None if weights is None else weights[rows]
    if len(rows) <= size:
        return rows, row_weights
    kept, row_weights = draw_by_cluster(np.maximum(labels[rows] + 1, 0), row_weights, size, rng)
    return rows[kept], row_weights


def _best_jaccards(labels: Array, found: Array, masses: Array, n_clusters: int) -> Array:
    # Index 0 takes the outliers.
    old, new = np.maximum(labels + 1, 0), np.maximum(found + 1, 0)
    shared = scipy.sparse.csr_array((masses, (old, new))).tocoo()
    unions = np.bincount(old, masses)[shared.row] + np.bincount(new, masses)[shared.col]
    best = np.zeros(n_clusters + 1)
    np.maximum.at(best, shared.row, (shared.col > 0) * shared.data / (unions - shared.data))
    return np.minimum(best[1:], 1)
