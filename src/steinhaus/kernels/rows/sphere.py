"""Rows scaled to unit length."""

import numpy as np

from steinhaus.kernels.compiler.jit import kernel
from steinhaus.kernels.compiler.simd import (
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
from steinhaus.kernels.layouts import OCTET, Array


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
