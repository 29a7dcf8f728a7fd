"""One look at every value, which sets the scale and the depth of exact sums."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.jit.compiler import kernel
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import (
    absolute,
    lane_max,
    lane_min,
    lane_sum,
    load_first,
    maximum,
    minimum,
    splat,
    where,
)


@kernel
def magnitudes(values: Array, start: int, stop: int) -> tuple[float, float]:
    """The largest magnitude, NaN if any value is not finite, and the smallest one above zero."""
    largest = poison = splat(values.dtype.type(0), LANES)
    smallest = largest + np.inf
    for first in range(start, stop, LANES):
        sizes = absolute(load_first(values, first, LANES, min(LANES, stop - first)))
        poison = poison + sizes * 0
        largest = maximum(sizes, largest)
        smallest = minimum(where(sizes > 0, sizes, np.inf), smallest)
    return lane_max(largest) + lane_sum(poison), lane_min(smallest)
