"""One look at every value, which sets the scale and the depth of exact sums."""

import numpy as np

from steinhaus.kernels.compiler.cpu import LANES
from steinhaus.kernels.compiler.jit import kernel
from steinhaus.kernels.compiler.simd import (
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
from steinhaus.kernels.layouts import Array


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
