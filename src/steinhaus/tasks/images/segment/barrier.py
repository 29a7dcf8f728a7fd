"""The minimum barrier distance: the least range of values along any path from a seed.

Approximated by raster scans, after Zhang, Sclaroff, Lin, Shen, Price and Mech, "Minimum barrier
salient object detection at 80 FPS", ICCV 2015.
"""

from steinhaus.base.arrays import Array
from steinhaus.jit.compiler import kernel


@kernel
def lower_barriers(values: Array, step: int, lows: Array, highs: Array) -> None:
    """One scan, forward if `step` is 1 and backward if -1, that extends the best known paths.

    `lows` and `highs` bound each pixel's path: its own value for a seed, else minus and plus
    infinity.
    """
    height, width = values.shape
    for row in range(height):
        y = row if step > 0 else height - 1 - row
        for column in range(width):
            x = column if step > 0 else width - 1 - column
            for from_y, from_x in (y - step * (row > 0), x), (y, x - step * (column > 0)):
                low = min(lows[from_y, from_x], values[y, x])
                high = max(highs[from_y, from_x], values[y, x])
                if high - low < highs[y, x] - lows[y, x]:
                    lows[y, x], highs[y, x] = low, high
