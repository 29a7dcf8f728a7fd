"""Directions: rows scaled to unit length, for the cosine distance."""

from typing import Any

import numpy as np
import scipy.sparse

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import read_only
from steinhaus.base.threads import default_thread_count, run_spans
from steinhaus.core.layouts import OCTET
from steinhaus.jit.compiler import kernel
from steinhaus.jit.simd import (
    absolute,
    convert,
    lane_max,
    lane_sum,
    load_first,
    maximum,
    multiply_add,
    splat,
    store_first,
)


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


@kernel
def scale_to_unit(
    values: Array, borders: Array, start: int, stop: int, units: Array, is_zero: Array
) -> None:
    """Row i is `values[borders[i]:borders[i + 1]]`. Rows that are not finite stay so."""
    for row in range(start, stop):
        first, end = borders[row], borders[row + 1]
        largest = squares = splat(0.0, OCTET)
        for at in range(first, end, OCTET):
            part = convert(load_first(values, at, OCTET, end - at), np.float64)
            largest = maximum(absolute(part), largest)
        # Dividing by the largest value first keeps the squares in range.
        shrink = 1 / max(lane_max(largest), 1e-300)
        for at in range(first, end, OCTET):
            part = convert(load_first(values, at, OCTET, end - at), np.float64) * shrink
            squares = multiply_add(part, part, squares)
        is_zero[row] = lane_sum(squares) == 0
        stretch = 0.0 if is_zero[row] else 1 / np.sqrt(lane_sum(squares))
        for at in range(first, end, OCTET):
            part = convert(load_first(values, at, OCTET, end - at), np.float64) * shrink
            store_first(units, at, convert(part * stretch, units.dtype), end - at)
