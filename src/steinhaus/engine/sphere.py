"""Directions: rows scaled to unit length, for the cosine distance."""

from typing import Any

import numpy as np
import scipy.sparse

from steinhaus.engine.scratch import read_only
from steinhaus.engine.threads import default_thread_count, run_spans
from steinhaus.kernels.layouts import Array
from steinhaus.kernels.rows.sphere import scale_to_unit


def unit_rows(matrix: Any, n_threads: int | None = 1) -> tuple[Any, Array]:
    """A copy of a C-contiguous array or CSR with rows of length one, and which rows are zero."""
    n_rows, is_sparse = matrix.shape[0], scipy.sparse.issparse(matrix)
    values = read_only(matrix.data if is_sparse else matrix.reshape(-1))
    borders = (
        matrix.indptr.astype(np.intp) if is_sparse else np.arange(n_rows + 1) * matrix.shape[1]
    )
    units, is_zero = np.empty_like(values), np.empty(n_rows, np.bool_)
    run_spans(
        lambda start, stop, _: scale_to_unit(values, borders, start, stop, units, is_zero),
        n_rows,
        40 * len(values),
        n_threads or default_thread_count(),
    )
    if is_sparse:
        return scipy.sparse.csr_array((units, matrix.indices, matrix.indptr), matrix.shape), is_zero
    return units.reshape(matrix.shape), is_zero


def without_zero_rows(is_zero: Array, weights: Array | None) -> Array | None:
    """The weights, with none for the rows that have no direction."""
    if not is_zero.any():
        return weights
    return np.where(is_zero, 0.0, 1.0 if weights is None else weights)


def check_some_direction(weights: Array | None) -> None:
    if weights is not None and not weights.any():
        raise ValueError("All rows of X that have weight are zero, so they have no direction.")
