"""The centres of one level of a residual codebook.

Residuals are close to noise, and k-means on all their columns learns that noise. So the clusters
are found on the leading principal axes, and their means are then shrunk toward the common mean.

Liu, Lu and Shao, "Improved residual vector quantization for high-dimensional approximate nearest
neighbor search", arXiv 1509.05195, 2015.
Efron and Morris, "Stein's estimation rule and its competitors: an empirical Bayes approach",
Journal of the American Statistical Association 68, 1973.
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse

from steinhaus.base.arrays import Array
from steinhaus.core.dataset import NotFiniteError

# Larger clusters tell their means from noise along more axes.
_AXES_PER_MEMBER, _LEAST_AXES, _MOST_AXES = 4, 64, 256
_ROWS_FOR_AXES, _POWER_ITERATIONS = 8192, 3


def level_centers(
    residuals: Array,
    n_vectors: int,
    k: int,
    cluster: Callable[[Array], Array],
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Return k centres and their clusters' sizes. `cluster` labels rows; BLAS needs one thread.

    The residuals, which are overwritten, come from `n_vectors` vectors.
    """
    n_rows, dtype = len(residuals), residuals.dtype
    origin = residuals[:: -(-n_rows // _ROWS_FOR_AXES)].mean(axis=0, dtype=np.float64).astype(dtype)
    residuals -= origin
    if not np.isfinite(largest := np.maximum(residuals.max(), -residuals.min())):
        raise NotFiniteError("the vectors' differences are too large; rescale the vectors")
    # Scaled exactly to about 1, no square leaves the range of float32.
    exponent = max(int(np.frexp(largest)[1]), np.finfo(dtype).minexp)
    residuals *= dtype.type(2.0**-exponent)
    n_axes = min(max(_AXES_PER_MEMBER * n_vectors // k, _LEAST_AXES), _MOST_AXES)
    axes = _leading_axes(residuals[:: -(-n_rows // _ROWS_FOR_AXES)], n_axes, rng)
    projected = residuals @ axes
    labels = cluster(projected)
    sizes = np.bincount(labels, minlength=k)
    members = scipy.sparse.csc_array(
        (np.ones(n_rows, dtype), labels, np.arange(n_rows + 1)), (k, n_rows)
    )
    means = (members @ residuals).astype(np.float64) / np.maximum(sizes, 1)[:, None]

    # The directions beyond the axes share one factor, in a last column.
    on_axes = means @ axes
    beyond = means - on_axes @ axes.T
    totals = np.einsum("ij,ij->j", projected, projected, dtype=np.float64) / n_rows
    whole = np.einsum("ij,ij->i", residuals, residuals).mean(dtype=np.float64)
    squares = np.column_stack([on_axes**2, (beyond**2).sum(axis=1)])
    shares = _noise_shares(squares, np.append(totals, whole - totals.sum()), sizes, n_vectors)
    means -= (on_axes * shares[:, :-1]) @ axes.T + beyond * shares[:, -1:]
    return (origin + np.ldexp(means, exponent)).astype(dtype), sizes


def _leading_axes(rows: Array, n_axes: int, rng: np.random.Generator) -> Array:
    """Return orthonormal columns near the leading principal axes, by subspace iteration."""
    rows = np.ascontiguousarray(rows)
    axes = np.eye(rows.shape[1], min(rows.shape[1], n_axes), dtype=rows.dtype)
    if rows.shape[1] > n_axes:
        axes = rng.standard_normal(axes.shape).astype(rows.dtype)
        for _ in range(_POWER_ITERATIONS):
            axes = np.linalg.qr(rows.T @ (rows @ axes))[0]
    projected = rows @ axes
    return np.asarray(axes @ np.linalg.eigh(projected.T @ projected)[1])


def _noise_shares(squares: Array, totals: Array, sizes: Array, n_vectors: int) -> Array:
    """Return the share of each cluster's mean, in each direction, that is sampling noise.

    `squares` holds the squared means, and `totals` the rows' mean squares.
    """
    # The residuals of one vector are alike, and so count as one.
    counts = np.maximum(sizes, 1) * min(n_vectors / sizes.sum(), 1)
    between = sizes @ squares / sizes.sum()
    within = np.maximum(totals - between, 0)
    signal = np.maximum(between - within * len(sizes) / counts.sum(), 1e-3 * between)
    noise = within / counts[:, None]
    return np.asarray(noise / np.maximum(signal + noise, np.finfo(np.float64).tiny))
