"""The variance of the rows along their principal axes."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from steinhaus.base.arrays import Array
from steinhaus.base.blas import one_blas_thread
from steinhaus.core.dataset import Dataset

_BLOCK_VALUES, _DENSE_VALUES = 2**20, 2**23
# With more columns than this the covariance matrix is never formed.
_MOST_COLUMNS = 1024
# Flatter axes are rounding.
_LEAST_SHARE = 1e-14


def principal_variances(
    data: Dataset, n_axes: int, rng: np.random.Generator
) -> tuple[Array, float]:
    """Return the shares of the variance on up to `n_axes` leading axes, and the rest."""
    shares = data.weigh(np.ones(data.n_rows)) / data.total_weight
    # BLAS adds in another order on more threads.
    with one_blas_thread():
        # The products of few rows have the same eigenvalues as those of the columns.
        is_short = data.n_rows < min(data.n_columns, _MOST_COLUMNS, _DENSE_VALUES / data.n_columns)
        if is_short or data.n_columns <= max(_MOST_COLUMNS, 2 * n_axes):
            covariance = (_row_products if is_short else _covariance)(data, shares)
            variances = np.linalg.eigvalsh(covariance)[-n_axes:]
            total = covariance.trace()
        else:
            variances, total = _leading_variances(data, shares, n_axes, rng)
    variances = variances[variances > _LEAST_SHARE * total][::-1] / (total or 1)
    return variances, max(1 - float(variances.sum()), 0)


def _row_products(data: Dataset, shares: Array) -> Array:
    rows = data.points(slice(None)) - data.points([shares.argmax()]).astype(np.float64)
    rows -= shares @ rows
    rows *= (np.sqrt(shares) * data.frame.scale)[:, None]
    return np.asarray(rows @ rows.T)


def _covariance(data: Dataset, shares: Array) -> Array:
    # Measured from a row, the mean is of the size of the spread, and few digits cancel.
    origin = data.points([shares.argmax()]).astype(np.float64)
    mean, moments = np.zeros(data.n_columns), np.zeros((data.n_columns, data.n_columns))
    step = max(_BLOCK_VALUES // data.n_columns, 1)
    for start in range(0, data.n_rows, step):
        roots = np.sqrt(shares[start : start + step])
        block = data.points(slice(start, start + step)) - origin
        block *= (roots * data.frame.scale)[:, None]
        mean += roots @ block
        moments += block.T @ block
    return moments - np.outer(mean, mean)


def _leading_variances(
    data: Dataset, shares: Array, n_axes: int, rng: np.random.Generator
) -> tuple[Array, float]:
    rows = data.matrix.astype(np.float64) * data.frame.scale
    if not data.is_sparse:
        rows -= rows[shares.argmax()].copy()
    mean = shares @ rows
    squares = (rows * rows).sum(axis=1) if data.is_sparse else np.einsum("ij,ij->i", rows, rows)
    total = float(shares @ squares - mean @ mean)
    if total <= _LEAST_SHARE * (mean @ mean):
        return np.empty(0), 0.0
    covariance = LinearOperator(
        (data.n_columns, data.n_columns),
        lambda axis: (shares * (rows @ axis - mean @ axis)) @ rows,
        dtype=np.float64,
    )
    start = rng.normal(size=data.n_columns)
    return np.sort(eigsh(covariance, n_axes, v0=start, tol=1e-3, return_eigenvectors=False)), total
