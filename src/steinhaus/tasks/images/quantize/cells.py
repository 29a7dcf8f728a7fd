"""Merging neighbouring colours, finely where pixels are many and coarsely where they are few.

As in Gervautz and Purgathofer, "A simple method for color quantization: octree quantization",
1988, but a cell is halved by its weight times its squared size, which bounds its error.
"""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.jit.compiler import kernel

_BITS = 10


def _z_order(points: Array) -> Array:
    """Return the interleaved bits of each point's coordinates on a grid."""
    n_columns = points.shape[1]
    levels = np.arange(2**_BITS)
    spread = sum((levels >> bit & 1) << (n_columns * bit) for bit in range(_BITS))
    low = [column.min() for column in points.T]
    extent = max(column.max() - least for column, least in zip(points.T, low, strict=True))
    codes = np.zeros(len(points), np.int64)
    for axis, column in enumerate(points.T):
        steps = ((column - low[axis]) * ((2**_BITS - 1) / extent)).astype(np.int32)
        codes |= np.take(spread << axis, steps)
    return codes


@kernel
def weigh_boxes(levels: Array, before: Array, total: float, held: Array, stack: Array) -> None:
    """Fill `held` with the weight of the box that each cut halves, given that before each cut.

    The box reaches to the nearest cut of a higher level on either side.
    """
    depth = 0
    for cut in range(len(levels) + 1):
        is_end = cut == len(levels)
        while depth and (is_end or levels[stack[depth - 1]] < levels[cut]):
            depth -= 1
            start = before[stack[depth - 1]] if depth else 0.0
            held[stack[depth]] = (total if is_end else before[cut]) - start
        if not is_end:
            stack[depth] = cut
            depth += 1


def merge_into_cells(points: Array, weights: Array, n_cells: int) -> tuple[Array, Array]:
    """Return the means and weights of at most `n_cells` boxes that hold all the points."""
    if len(points) <= n_cells:
        return points, weights
    codes = _z_order(points)
    # A point's index is kept in the low bits, as sorting is far faster than finding the order.
    number_bits = (len(points) - 1).bit_length()
    if number_bits + _BITS * points.shape[1] < 64:
        order = np.sort(codes << number_bits | np.arange(len(points))) & (2**number_bits - 1)
    else:
        order = np.argsort(codes, kind="stable")
    codes, weights = codes[order], weights[order]
    # Two neighbours in this order part where one box is halved: at their highest differing bit.
    cuts = np.flatnonzero(codes[1:] != codes[:-1]) + 1
    if len(cuts) >= n_cells:
        level = np.frexp(codes[cuts] ^ codes[cuts - 1])[1].astype(np.int32, copy=False)
        held, running = np.empty(len(cuts)), np.cumsum(weights, dtype=np.float64)
        weigh_boxes(level, running[cuts - 1], running[-1], held, np.empty_like(level))
        error = held * np.exp2(np.arange(64) * 2 / points.shape[1])[level]
        cuts = cuts[error > np.partition(error, -n_cells)[-n_cells]]
    starts = np.concatenate([[0], cuts])
    totals = np.add.reduceat(weights, starts)
    sums = [np.add.reduceat(column * weights, starts) for column in points.take(order, axis=0).T]
    return (np.stack(sums, axis=1) / totals[:, None]).astype(np.float32), totals
