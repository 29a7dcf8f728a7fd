"""Indices that set the distances between clusters against the spread inside them."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.checks import check_threads
from steinhaus.base.errors import InputError
from steinhaus.base.threads import default_thread_count
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.inputs import plain_numbers
from steinhaus.core.passes import distance_matrix
from steinhaus.metrics.inputs import number_labels, read_data
from steinhaus.metrics.scatter import Scatter, dense_scatter, measure_scatter

_BLOCK = 256
_FEW_PRODUCTS = 2**19  # which SciPy computes before our kernel is set up


def calinski_harabasz_score(
    X: MatrixLike,
    labels: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    n_threads: int | None = None,
) -> float:
    """Return the variance between clusters over that within them. Higher is better.

    It is infinite if each cluster is a single point. X is an array, a DataFrame or a sparse matrix,
    and the other parameters are those of `silhouette_samples`.

    Caliński and Harabasz, "A dendrite method for cluster analysis", Communications in Statistics 3,
    1974.

    Examples
    --------
    >>> from steinhaus.metrics import calinski_harabasz_score
    >>> round(calinski_harabasz_score([[0], [2], [8], [12]], [0, 0, 1, 1]), 3)
    16.2
    """
    return calinski_harabasz(_read(X, labels, sample_weight, n_threads))


def davies_bouldin_score(
    X: MatrixLike,
    labels: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    n_threads: int | None = None,
) -> float:
    """Return the mean overlap of each cluster with the most similar one. Lower is better.

    The overlap of two clusters is the sum of their mean radii over the distance of their means, so
    it is infinite if the means coincide. The parameters are those of `calinski_harabasz_score`.

    Davies and Bouldin, "A cluster separation measure", IEEE Transactions on Pattern Analysis and
    Machine Intelligence 1, 1979.

    Examples
    --------
    >>> from steinhaus.metrics import davies_bouldin_score
    >>> round(davies_bouldin_score([[0], [2], [8], [12]], [0, 0, 1, 1]), 3)
    0.333
    """
    return davies_bouldin(_read(X, labels, sample_weight, n_threads), check_threads(n_threads))


def _read(
    X: MatrixLike, labels: ArrayLike, sample_weight: ArrayLike | None, n_threads: int | None
) -> Scatter:
    scatter = _measure_in_place(X, labels, n_threads) if sample_weight is None else None
    if scatter is None:
        data = read_data(X, sample_weight, n_threads)
        scatter = measure_scatter(data, number_labels(labels, data.n_rows))
    if not scatter.is_proper:
        raise InputError(
            f"Number of labels is {len(scatter.counts)}. This index needs at least 2 clusters, "
            f"and fewer clusters than rows ({scatter.n_observations:.0f})."
        )
    return scatter


def _measure_in_place(X: MatrixLike, labels: ArrayLike, n_threads: int | None) -> Scatter | None:
    """Measure plain numbers without a copy or a check, which would take longer than measuring.

    Returns None for other input, and where the result shows values that are bad or need a frame.
    """
    if not (plain := plain_numbers(X)) or not (plain[0].flags.forc and plain[0].flags.aligned):
        return None
    matrix, n_threads = plain[0], check_threads(n_threads) or default_thread_count()
    numbers = number_labels(labels, len(matrix))
    with np.errstate(all="ignore"):
        scatter = dense_scatter(matrix, numbers, np.empty(0), len(matrix), 1.0, n_threads)
        is_sound = all(1e-100 < part < 1e100 for part in (scatter.within, scatter.between))
    return scatter if is_sound else None


def calinski_harabasz(scatter: Scatter) -> float:
    if scatter.within == 0:
        return math.inf if scatter.between else 0.0
    k = len(scatter.counts)
    return scatter.between / scatter.within * (scatter.n_observations - k) / (k - 1)


def _distances(some: Array, means: Array, n_threads: int | None) -> Array:
    if len(some) * means.size < _FEW_PRODUCTS:
        return np.asarray(cdist(some, means))
    data = Dataset(some, n_threads=n_threads, also_cover=means)
    return distance_matrix(CenterSet.at(data, means, screen=False))


def davies_bouldin(scatter: Scatter, n_threads: int | None = None) -> float:
    means, radii, worst = scatter.means, scatter.radii, []
    for first in range(0, len(means), _BLOCK):
        block = slice(first, first + _BLOCK)
        apart = _distances(means[block], means, n_threads)
        overlaps = np.full(apart.shape, np.inf)
        np.divide(radii[block, None] + radii, apart, out=overlaps, where=apart > 0)
        np.fill_diagonal(overlaps[:, first:], 0)
        worst.append(overlaps.max(axis=1))
    return float(np.concatenate(worst).mean())
