"""Indices that set the distances between clusters against the spread inside them."""

import math
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from steinhaus.metrics.scatter import Scatter, read_scatter

_BLOCK = 256


def calinski_harabasz_score(
    X: Any, labels: Any, *, sample_weight: Any = None, n_threads: int | None = None
) -> float:
    """The variance between clusters over that within them. Higher is better.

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
    X: Any, labels: Any, *, sample_weight: Any = None, n_threads: int | None = None
) -> float:
    """How much the average cluster overlaps its closest rival. Lower is better, and 0 is least.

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
    return davies_bouldin(_read(X, labels, sample_weight, n_threads))


def _read(X: Any, labels: Any, sample_weight: Any, n_threads: Any) -> Scatter:
    scatter = read_scatter(X, labels, sample_weight, n_threads)
    if not scatter.is_proper:
        raise ValueError(
            f"Number of labels is {len(scatter.counts)}. This index needs at least 2 clusters, "
            f"and fewer clusters than rows ({scatter.n_observations:.0f})."
        )
    return scatter


def calinski_harabasz(scatter: Scatter) -> float:
    if scatter.within == 0:
        return math.inf if scatter.between else 0.0
    k = len(scatter.counts)
    return scatter.between / scatter.within * (scatter.n_observations - k) / (k - 1)


def davies_bouldin(scatter: Scatter) -> float:
    means, radii, worst = scatter.means, scatter.radii, []
    for first in range(0, len(means), _BLOCK):
        block = slice(first, first + _BLOCK)
        gaps = cdist(means[block], means)
        overlaps = np.divide(
            radii[block, None] + radii, gaps, out=np.full(gaps.shape, np.inf), where=gaps > 0
        )
        np.fill_diagonal(overlaps[:, first:], 0)
        worst.append(overlaps.max(axis=1))
    return float(np.concatenate(worst).mean())
