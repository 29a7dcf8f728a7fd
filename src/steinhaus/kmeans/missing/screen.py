"""Labels from float32 distances over the observed values, where rounding cannot change them."""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment"

import math

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import OCTET
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.simd import (
    absolute,
    convert,
    lane_sum,
    load,
    load_first,
    maximum,
    minimum,
    multiply_add,
    splat,
    store,
    where,
)
from steinhaus.kmeans.missing.kernels import GROUP, Nearest, ObservedValues

LANES = 32  # rows that are measured at once
_ROUNDING = 2.0**-23  # twice that of one operation
_UNDERFLOW = 2.0**-60  # the root of more than a square can lose


@subroutine
def _measure_tile(tile: Array, points: Array, costs: Array) -> None:
    """Fill `costs`, and put the rows' own squared lengths behind them."""
    last, width = len(points) - 1, points.shape[1]
    zero = lengths = splat(np.float32(0), LANES)
    for a in range(0, last + 1, GROUP):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        to_a = to_b = to_c = to_d = zero
        for column in range(width):
            values = load(tile, column * LANES, LANES)
            # It is -1 for an observed value; a missing one is 0 in both halves of the tile.
            signs = load(tile, (width + column) * LANES, LANES)
            step = multiply_add(signs, points[a, column], values)
            to_a = multiply_add(step, step, to_a)
            step = multiply_add(signs, points[b, column], values)
            to_b = multiply_add(step, step, to_b)
            step = multiply_add(signs, points[c, column], values)
            to_c = multiply_add(step, step, to_c)
            step = multiply_add(signs, points[d, column], values)
            to_d = multiply_add(step, step, to_d)
        store(costs, a * LANES, to_a)
        store(costs, b * LANES, to_b)
        store(costs, c * LANES, to_c)
        store(costs, d * LANES, to_d)
    for column in range(width):
        values = load(tile, column * LANES, LANES)
        lengths = multiply_add(values, values, lengths)
    store(costs, len(costs) - LANES, lengths)


@inline
def _mask_tile(tile: Array, width: int) -> None:
    zero = splat(np.float32(0), LANES)
    for column in range(width):
        values = load(tile, column * LANES, LANES)
        is_seen = absolute(values) > np.float32(-1)
        store(tile, column * LANES, where(is_seen, values, zero))
        store(tile, (width + column) * LANES, where(is_seen, zero - np.float32(1), zero))


@inline
def _rank_tile(costs: Array, n_centers: int) -> None:
    """Put each lane's label and second lowest cost at the start of `costs`."""
    best = second = splat(np.float32(np.inf), LANES)
    labels = splat(np.float32(0), LANES)
    for center in range(n_centers):
        found = load(costs, center * LANES, LANES)
        labels = where(found < best, np.float32(center), labels)
        second = minimum(maximum(found, best), second)
        best = minimum(found, best)
    store(costs, 0, labels)
    store(costs, LANES, second)


@inline
def _exact_cost(values: Array, scale: float, mean: Array) -> float:
    squares = splat(0.0, OCTET)
    for at in range(0, len(values), OCTET):
        n = min(OCTET, len(values) - at)
        step = convert(load_first(values, at, OCTET, n), np.float64) * scale
        step = step - load_first(mean, at, OCTET, n)
        step = where(absolute(step) > -1.0, step, 0.0)
        squares = multiply_add(step, step, squares)
    return float(lane_sum(squares))


@kernel
def screen_rows(
    cells: ObservedValues,
    means: Array,
    origin: Array,
    points: Array,
    start: int,
    stop: int,
    drifts: Array,
    nearest: Nearest,
    members: Array,
    tile: Array,
    costs: Array,
) -> None:
    """Label the rows whose margin the drift uses up. One left in doubt gets no positive margin.

    `points` are the means less `origin`, in float32. The second costs are lower bounds.
    """
    numbers, scale, width = cells.numbers, cells.scale, len(origin)
    row = start
    while row < stop:
        count = 0
        while count < LANES and row < stop:
            margin = nearest.margins[row] - drifts[nearest.labels[row]]
            nearest.margins[row] = margin
            members[count] = row
            count += not margin > 0
            row += 1
        for lane in range(count):
            values = numbers[members[lane]]
            for column in range(width):
                tile[column * LANES + lane] = values[column] * scale - origin[column]
        _mask_tile(tile, width)
        _measure_tile(tile, points, costs)
        _rank_tile(costs, len(points))
        for lane in range(count):
            member, label = members[lane], int(costs[lane])
            second = math.sqrt(np.float64(costs[LANES + lane]))
            # In the observed columns, a centre is no longer than the row plus their distance.
            length = math.sqrt(np.float64(costs[len(costs) - LANES + lane]))
            error = _ROUNDING * (2 * length + (width + 4) * second) + _UNDERFLOW * width
            second = max(second - error, 0.0)
            cost = _exact_cost(numbers[member], scale, means[label])
            nearest.labels[member], nearest.costs[member] = label, cost
            nearest.second_costs[member] = second * second
            nearest.margins[member] = second - math.sqrt(cost)
