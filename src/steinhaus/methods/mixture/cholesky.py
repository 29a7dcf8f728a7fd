"""Cholesky factors. LAPACK's would depend on how many threads it happens to use."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.jit.compiler import inline, kernel
from steinhaus.jit.cpu import WIDTH
from steinhaus.jit.simd import lane_sum, load_first, multiply_add, splat


@inline
def _dot(a: Array, b: Array, start: int, stop: int) -> float:
    total = splat(0.0, WIDTH)
    for at in range(start, stop, WIDTH):
        left, right = load_first(a, at, WIDTH, stop - at), load_first(b, at, WIDTH, stop - at)
        total = multiply_add(left, right, total)
    return lane_sum(total)


@kernel
def factor_inverses(matrices: Array, start: int, stop: int, factors: Array) -> bool:
    """Make each of the zeroed `factors` the upper triangle U with U U' = inverse(matrix).

    Overwrites the matrices, and returns whether all were positive definite.
    """
    for index in range(start, stop):
        lower, upper = matrices[index], factors[index]
        for row in range(len(lower)):
            for column in range(row):
                rest = lower[row, column] - _dot(lower[row], lower[column], 0, column)
                lower[row, column] = rest * upper[column, column]
            pivot = lower[row, row] - _dot(lower[row], lower[row], 0, row)
            if not pivot > 0:
                return False
            upper[row, row] = 1 / np.sqrt(pivot)
            for column in range(row):
                upper[column, row] = -_dot(lower[row], upper[column], column, row) * upper[row, row]
    return True
