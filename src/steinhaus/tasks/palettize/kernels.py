"""The search for each block's scale."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.jit import simd
from steinhaus.jit.compiler import kernel

N_CANDIDATES = 16


@kernel
def candidate_errors(
    blocks: Array, scales: Array, firsts: Array, grid: Array, low: float, step: float, errors: Array
) -> None:
    """Measure each block's squared error under the `N_CANDIDATES` scales from its first one on.

    `grid[i]` is the level nearest to the middle of the cell from `low + i * step`.
    """
    start, last = np.float32(-low / step), np.float32(len(grid) - 1)
    for block in range(len(blocks)):
        scale = simd.load(scales, firsts[block], N_CANDIDATES)
        to_cells = simd.splat(np.float32(1 / step), N_CANDIDATES) / scale
        total = simd.splat(np.float32(0), N_CANDIDATES)
        for place in range(blocks.shape[1]):
            value = simd.splat(blocks[block, place], N_CANDIDATES)
            cell = simd.minimum(simd.maximum(value * to_cells + start, np.float32(0)), last)
            error = value - scale * simd.gather(grid, simd.convert(cell, np.int32))
            total = total + error * error
        simd.store(errors, block * N_CANDIDATES, total)
