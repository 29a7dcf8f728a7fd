"""What codes leave of their vectors. Levels are added in their order, as decoding adds them."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import OCTET
from steinhaus.jit import simd
from steinhaus.jit.compiler import kernel
from steinhaus.jit.cpu import LANES


@kernel
def subtract_centers(rows: Array, centers: Array, codes: Array, residuals: Array) -> None:
    """Fill `residuals[row * width + entry]`, given `codes[row, entry, level]`."""
    n_rows, width, n_levels = codes.shape
    n_columns = rows.shape[1]
    for row in range(n_rows):
        for entry in range(width):
            for column in range(0, n_columns, LANES):
                count = n_columns - column
                total = simd.splat(rows.dtype.type(0), LANES)
                for level in range(n_levels):
                    place = level, codes[row, entry, level], column
                    total = total + simd.load_first(centers, place, LANES, count)
                left = simd.load_first(rows, (row, column), LANES, count) - total
                simd.store_first(residuals, (row * width + entry, column), left, count)


@kernel
def sum_squares(rows: Array, centers: Array, levels: int, codes: Array, totals: Array) -> None:
    """Set `totals` to the rows' summed squared error and squared length, in float64."""
    length = centers.shape[2]
    errors = lengths = simd.splat(0.0, OCTET)
    for row in range(len(rows)):
        for part in range(len(centers) // levels):
            first = part * levels
            for column in range(0, length, OCTET):
                count = length - column
                total = simd.load_first(centers, (first, codes[row, first], column), OCTET, count)
                for level in range(first + 1, first + levels):
                    place = level, codes[row, level], column
                    total = total + simd.load_first(centers, place, OCTET, count)
                stored = simd.load_first(rows, (row, part * length + column), OCTET, count)
                values = simd.convert(stored, np.float64)
                diffs = values - simd.convert(total, np.float64)
                errors = simd.multiply_add(diffs, diffs, errors)
                lengths = simd.multiply_add(values, values, lengths)
    totals[0], totals[1] = simd.lane_sum(errors), simd.lane_sum(lengths)
