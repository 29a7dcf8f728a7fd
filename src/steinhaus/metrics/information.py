"""AIC and BIC of a partition, read as round Gaussians that each hold their own rows.

Pelleg and Moore, "X-means: extending k-means with efficient estimation of the number of clusters",
ICML 2000.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.checks import check_choice
from steinhaus.core.dataset import Dataset
from steinhaus.metrics.inputs import number_labels, read_data
from steinhaus.metrics.scatter import Scatter, measure_scatter

VARIANCES = "shared", "separate"

# Without a floor, clusters of equal rows would be infinitely likely. It is a share of the variance
# of all rows, so that differences between partitions do not depend on the data's scale.
_LEAST_VARIANCE = 1e-30


def bic_score(
    X: MatrixLike,
    labels: ArrayLike,
    *,
    variance: str = "shared",
    sample_weight: ArrayLike | None = None,
    n_threads: int | None = None,
) -> float:
    """Return the Bayesian information criterion. Lower is better, and a single cluster is allowed.

    It is -2 log L + p log n for n rows and p parameters. Only differences on the same data mean
    anything, and they do not depend on its scale, its origin or constant columns. It is infinite if
    every row is a cluster.

    Parameters
    ----------
    variance : "shared" or "separate", default="shared"
        One variance for all clusters, as k-means assumes, or one for each.
    X, labels, sample_weight, n_threads
        As in `calinski_harabasz_score`.

    Examples
    --------
    >>> from steinhaus.metrics import bic_score
    >>> X = [[0], [1], [2], [20], [21], [22]]
    >>> bic_score(X, [0, 0, 0, 1, 1, 1]) < bic_score(X, [0, 0, 0, 0, 0, 0])
    True
    """
    return _score("bic", read_data(X, sample_weight, n_threads), labels, variance)


def aic_score(
    X: MatrixLike,
    labels: ArrayLike,
    *,
    variance: str = "shared",
    sample_weight: ArrayLike | None = None,
    n_threads: int | None = None,
) -> float:
    """Return Akaike's information criterion, -2 log L + 2 p: `bic_score` with a milder penalty.

    Examples
    --------
    >>> from steinhaus.metrics import aic_score
    >>> X = [[0], [1], [2], [20], [21], [22]]
    >>> aic_score(X, [0, 0, 0, 1, 1, 1]) < aic_score(X, [0, 0, 0, 0, 0, 0])
    True
    """
    return _score("aic", read_data(X, sample_weight, n_threads), labels, variance)


def _score(name: str, data: Dataset, labels: ArrayLike, variance: str) -> float:
    check_choice("variance", variance, VARIANCES)
    scatter = measure_scatter(data, number_labels(labels, data.n_rows))
    return information(name, scatter, count_dimensions(data), variance)


def varying_columns(data: Dataset) -> Array:
    """Return the columns that vary. A constant one would seem to fit better with every split."""
    rows = data.matrix if data.given_weights is None else data.matrix[data.given_weights > 0]
    varies = rows.max(axis=0) != rows.min(axis=0)
    return np.flatnonzero(varies.toarray() if data.is_sparse else varies)


def count_dimensions(data: Dataset) -> int:
    return max(len(varying_columns(data)), 1)


def log_volumes(variances: Array, n_dimensions: int, steps: Array | None) -> Array:
    """Return the log determinants of the roundest covariances that have these traces.

    On a grid with these steps, each column also has the variance of a cell.
    """
    if steps is None:
        return n_dimensions * np.log(variances / n_dimensions)
    cells = np.sort(steps**2 / 12)
    levels = (variances[:, None] + cells.cumsum()) / np.arange(1, n_dimensions + 1)
    volumes: Array = np.log(np.maximum(levels.min(axis=1, keepdims=True), cells)).sum(axis=1)
    return volumes


def information(
    name: str,
    scatter: Scatter,
    n_dimensions: int,
    variance: str = "shared",
    steps: Array | None = None,
) -> float:
    """Return the criterion called "aic" or "bic", for values that were rounded to `steps`."""
    n = scatter.n_observations
    k = len(scatter.shares)
    counts = scatter.counts
    if k >= n:
        return math.inf if k > 1 else 0.0
    floor = _LEAST_VARIANCE * (scatter.within + scatter.between) or 1.0
    variances = np.full(k, max(scatter.within * n / (n - k), floor))
    n_parameters = k * (n_dimensions + 1)
    if variance == "separate":
        # The degree of freedom that a cluster's mean takes is made up from the shared variance. So
        # a cluster of one row, or of equal rows, has a variance too.
        variances = (counts * scatter.variances + variances) / np.maximum(counts, 1)
        n_parameters += k - 1
    steps = None if steps is None else steps * scatter.scale
    cells = 0 if steps is None else (steps**2 / 12).sum()
    deviances = log_volumes(variances, n_dimensions, steps)
    deviances += n_dimensions * (scatter.variances + cells) / (variances + cells)
    deviances += n_dimensions * (math.log(2 * math.pi) - 2 * math.log(scatter.scale))
    deviances -= 2 * np.log(scatter.shares)
    return float((counts * deviances).sum() + n_parameters * (math.log(n) if name == "bic" else 2))
