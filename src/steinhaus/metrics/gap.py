"""The gap statistic: how much better the rows cluster than rows that have no clusters.

Tibshirani, Walther and Hastie, "Estimating the number of clusters in a data set via the gap
statistic", Journal of the Royal Statistical Society B 63, 2001.

The reference is a uniform box with the data's variance along each principal axis. The paper's box
spans the data's range instead, so that one outlier stretches it and a rotated box misfits it.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.checks import Seed, check_integer, check_rng
from steinhaus.base.threads import run_tasks
from steinhaus.core.dataset import Dataset
from steinhaus.metrics.axes import principal_variances
from steinhaus.metrics.inputs import check_ks, number_labels, read_data
from steinhaus.metrics.refitting import check_model, fit_afresh
from steinhaus.metrics.scatter import measure_scatter

#: Gives the share of the variance that is left within k clusters, for each k.
Curve = Callable[[Dataset, list[int], np.random.Generator], list[float]]

_LEAST_AXES, _MOST_FILLERS = 32, 128
_LEAST_ROWS, _ROWS_PER_CLUSTER = 2000, 50
# Past this k the reference's curve is smooth, and is measured at steps of this factor.
_SMOOTH_FROM, _STEP = 10, 1.4
_LEAST_SHARE = 1e-30
# A gap is clear if a reference would exceed it with at most this chance, after taking off the
# share of the reference's fall by which two searches of the same rows may differ.
_CHANCE, _SEARCH_NOISE = 0.005, 0.005
_REFERENCES_IN_DOUBT = 40


class GapStatistic(NamedTuple):
    """One entry for each of `ks`. `is_clear` marks the gaps that chance does not explain."""

    ks: Array
    gaps: Array
    standard_errors: Array
    is_clear: Array

    @property
    def k(self) -> int:
        """Return the smallest k within a standard error of the largest clear gap, or else 1."""
        if not self.is_clear.any():
            return 1
        best = np.where(self.is_clear, self.gaps, -np.inf).argmax()
        is_near = self.gaps >= self.gaps[best] - self.standard_errors[best]
        return int(self.ks[(is_near & self.is_clear).argmax()])


def gap_statistic(
    model: Any,
    X: MatrixLike,
    ks: Iterable[int] = range(1, 11),
    *,
    sample_weight: ArrayLike | None = None,
    n_references: int = 10,
    random_state: Seed = None,
) -> GapStatistic:
    """Return, for each k, the log of the inertia on uniform reference data minus that on X.

    It is 0 at k=1, near or below 0 throughout if X has no clusters, and highest at a good k.

    Parameters
    ----------
    model : estimator with an `n_clusters` or `n_components` parameter
        Copies of it do the fitting. Rows that they label -1 are left out.
    X : array, DataFrame or sparse matrix
    ks : iterable of int, default=range(1, 11)
    sample_weight : array of shape (n_rows,), optional
    n_references : int, default=10
        The number of reference sets; it doubles up to 40 while the result is unclear. Each has at
        most 2,000 rows, or 50 for each cluster.
    random_state : int, RandomState or Generator, optional

    Returns
    -------
    GapStatistic
        With the best `k`, and the arrays `ks`, `gaps`, `standard_errors` and `is_clear`.

    Examples
    --------
    >>> import steinhaus as sh
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs(600, centers=4, random_state=7)
    >>> sh.metrics.gap_statistic(sh.KMeans(), X, range(1, 7), random_state=0).k
    4
    """
    check_model(model)
    n_references = check_integer("n_references", n_references, 2)
    rng = check_rng(random_state)
    data = read_data(X, sample_weight, getattr(model, "n_threads", None))
    if data.given_weights is not None:
        data = data.subset(data.given_weights > 0)

    parameter = "n_clusters" if hasattr(model, "n_clusters") else "n_components"

    def curve(rows: Dataset, counts: list[int], rng: np.random.Generator) -> list[float]:
        shares = []
        for k in counts:
            labels = fit_afresh(model, rows.matrix, rows.given_weights, rng, **{parameter: k})
            kept = rows if labels.min() >= 0 else rows.subset(labels >= 0)
            scatter = measure_scatter(kept, number_labels(labels[labels >= 0], kept.n_rows))
            shares.append(scatter.within / (scatter.within + scatter.between or 1))
        return shares

    ks = check_ks(ks, data.n_rows)
    return measure_gaps(data, ks, curve(data, ks, rng), curve, n_references, rng)


def measure_gaps(
    data: Dataset,
    ks: Sequence[int],
    shares: Sequence[float],
    curve: Curve,
    n_references: int,
    rng: np.random.Generator,
    side_by_side: bool = False,
) -> GapStatistic:
    """Compare the data's `shares`, as `curve` would give them, with those of reference sets.

    A curve that takes one thread can serve several sets `side_by_side`.
    """
    counts = np.array(ks)
    variances, rest = principal_variances(data, max(_LEAST_AXES, ks[-1]), rng)
    if not len(variances):
        return GapStatistic(counts, np.zeros(len(ks)), np.zeros(len(ks)), np.zeros(len(ks), bool))
    reference = _Reference(data, variances, rest)
    observed = -np.log(np.maximum(shares, _LEAST_SHARE))
    falls = np.empty((0, len(ks)))
    is_testable = (counts > 1) & (2 * counts <= reference.n_rows)
    n_threads = data.n_threads if side_by_side else 1

    def more_falls(count: int) -> list[Array]:
        own = [np.random.default_rng(seed) for seed in rng.integers(2**63, size=count)]
        return run_tasks(lambda index, _: reference.fall(ks, curve, own[index]), count, n_threads)

    while True:
        falls = np.concatenate([falls, more_falls(len(falls) or n_references)])
        expected = falls.mean(axis=0)
        errors = falls.std(axis=0, ddof=1) * math.sqrt(1 + 1 / len(falls))
        gaps = np.where(counts > 1, observed - expected, 0)
        excess = np.where(is_testable, gaps - _SEARCH_NOISE * expected, -np.inf)
        thresholds = stdtrit(len(falls) - 1, 1 - _CHANCE) * errors
        # With few rows in a cluster, the log of the inertia has a longer tail than Student's t.
        thresholds *= 1 + counts / reference.n_rows
        is_settled = (excess > 2 * thresholds).any() or (excess <= errors).all()
        if is_settled or len(falls) >= _REFERENCES_IN_DOUBT:
            return GapStatistic(counts, gaps, errors, excess > thresholds)


class _Reference:
    """Uniform boxes with the data's weights, and its shares of the variance along their sides."""

    def __init__(self, data: Dataset, variances: Array, rest: float) -> None:
        self.weights = None if data.given_weights is None else data.weights[data.weights > 0]
        self.n_rows = data.n_rows if self.weights is None else len(self.weights)
        self.n_threads = data.n_threads
        # The minor axes are many, and with few rows k-means finds chance splits in them. They are
        # packed into axes as long as the last measured one, which can only favour the reference.
        n_fillers = min(round(rest / variances[-1]), _MOST_FILLERS, data.n_columns)
        self.variances = np.append(variances, np.full(n_fillers, variances[-1]))
        self.variances /= max(self.variances.sum(), 1)

    def fall(self, ks: Sequence[int], curve: Curve, rng: np.random.Generator) -> Array:
        """Return by how much the log of a new box's inertia falls from one cluster to each k."""
        size = min(self.n_rows, max(_LEAST_ROWS, _ROWS_PER_CLUSTER * ks[-1]))
        weights = None if self.weights is None else rng.choice(self.weights, size, replace=False)
        points = rng.random((size, len(self.variances)), np.float32)
        shares = np.full(size, 1 / size) if weights is None else weights / weights.sum()
        shares = shares.astype(np.float32)
        points -= np.einsum("i,ij->j", shares, points)
        spreads = np.einsum("i,ij->j", shares, points * points)
        points *= np.sqrt(self.variances / np.maximum(spreads, _LEAST_SHARE)).astype(np.float32)
        knots = _knots(ks)
        packed = self.variances.sum()
        box = Dataset(points, weights, n_threads=self.n_threads)
        left = packed * np.array(curve(box, knots, rng))
        # What is not packed shrinks as it does under any partition.
        left += (1 - packed) * (self.n_rows - np.array(knots)) / (self.n_rows - 1)
        return np.interp(np.log(ks), np.log(knots), -np.log(np.maximum(left, _LEAST_SHARE)))


def _knots(ks: Sequence[int]) -> list[int]:
    knots = [ks[0]]
    for k in ks[1:]:
        if k <= _SMOOTH_FROM or k >= _STEP * knots[-1] or k == ks[-1]:
            knots.append(k)
    return knots
