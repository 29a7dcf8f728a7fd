"""Directions: rows scaled to unit length, for the cosine distance."""

from typing import Any

import numpy as np

from steinhaus.base.arrays import Array, Matrix
from steinhaus.base.errors import InputError
from steinhaus.base.scratch import read_only
from steinhaus.base.sparse import new_csr
from steinhaus.base.threads import run_spans
from steinhaus.core.layouts import OCTET
from steinhaus.jit import simd
from steinhaus.jit.compiler import kernel
from steinhaus.jit.simd import convert, multiply_add, splat


def unit_rows(matrix: Matrix, n_threads: int | None = 1) -> tuple[Any, Array]:
    """Return a copy of checked rows, scaled to length one, and which of them are zero."""
    if isinstance(matrix, np.ndarray):
        borders = np.arange(len(matrix) + 1) * matrix.shape[1]
        units, is_zero = _scale_runs(matrix.reshape(-1), borders, n_threads)
        return units.reshape(matrix.shape), is_zero
    units, is_zero = _scale_runs(matrix.data, matrix.indptr.astype(np.intp), n_threads)
    return new_csr((units, matrix.indices, matrix.indptr), matrix.shape), is_zero


def _scale_runs(values: Array, borders: Array, n_threads: int | None) -> tuple[Array, Array]:
    units = np.empty_like(values)
    is_zero = np.empty(len(borders) - 1, np.bool_)

    def scale(start: int, stop: int, _: int) -> None:
        scale_to_unit(read_only(values), borders, start, stop, units, is_zero)

    run_spans(scale, len(is_zero), 40 * len(values), n_threads)
    return units, is_zero


def without_zero_rows(is_zero: Array, weights: Array | None) -> Array | None:
    """Return the weights, with zero for the rows that have no direction."""
    if not is_zero.any():
        return weights
    return np.where(is_zero, 0.0, 1.0 if weights is None else weights)


def check_some_direction(weights: Array | None) -> None:
    if weights is not None and not weights.any():
        raise InputError("All rows of X that have weight are zero, so they have no direction.")


@kernel
def scale_to_unit(
    values: Array, borders: Array, start: int, stop: int, units: Array, is_zero: Array
) -> None:
    """Scale each `values[borders[i]:borders[i + 1]]`. Rows that are not finite stay so."""
    for row in range(start, stop):
        first, end = borders[row], borders[row + 1]
        largest = squares = splat(0.0, OCTET)
        for at in range(first, end, OCTET):
            part = convert(simd.load_first(values, at, OCTET, end - at), np.float64)
            largest = simd.maximum(simd.absolute(part), largest)
        # Dividing by the largest value first keeps the squares in range.
        shrink = 1 / max(simd.lane_max(largest), 1e-300)
        for at in range(first, end, OCTET):
            part = convert(simd.load_first(values, at, OCTET, end - at), np.float64) * shrink
            squares = multiply_add(part, part, squares)
        is_zero[row] = simd.lane_sum(squares) == 0
        stretch = 0.0 if is_zero[row] else 1 / np.sqrt(simd.lane_sum(squares))
        for at in range(first, end, OCTET):
            part = convert(simd.load_first(values, at, OCTET, end - at), np.float64) * shrink
            simd.store_first(units, at, convert(part * stretch, units.dtype), end - at)
