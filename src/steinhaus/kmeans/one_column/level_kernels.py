"""Passes over single numbers: spread them onto knots, index them by a table, pack the indices."""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment"

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.jit import simd
from steinhaus.jit.compiler import kernel

_LANES = 8


@kernel
def spread_onto_knots(ordered: Array, knots: Array, places: Array, masses: Array) -> float:
    """Share each value between the knots around it, keeping its mean; return the added variance.

    `places` says where each knot first occurs among the values.
    """
    variance, masses[0] = 0.0, 0.0
    for knot in range(len(knots) - 1):
        low, high, stop = knots[knot], knots[knot + 1], places[knot + 1]
        offsets = products = simd.splat(0.0, _LANES)
        for first in range(places[knot], stop, _LANES):
            count = min(_LANES, stop - first)
            values = simd.convert(simd.load_first(ordered, first, _LANES, count), np.float64)
            offset = simd.where(simd.lane_numbers(_LANES) < count, values - low, 0.0)
            offsets = offsets + offset
            products = products + offset * (high - values)
        masses[knot + 1] = simd.lane_sum(offsets) / (high - low)
        masses[knot] += stop - places[knot] - masses[knot + 1]
        variance += simd.lane_sum(products)
    masses[len(knots) - 1] += len(ordered) - places[len(knots) - 1]
    return variance


@kernel
def index_values(values: Array, levels: Array, limits: Array, indices: Array) -> float:
    """Give each value the first level whose limit it does not pass; return the squared error.

    The number of levels is a power of two.
    """
    errors = simd.splat(0.0, _LANES)
    for first in range(0, len(values), _LANES):
        count = min(_LANES, len(values) - first)
        some = simd.load_first(values, first, _LANES, count)
        index = simd.splat(np.int32(0), _LANES)
        stride = len(levels) >> 1
        while stride:
            index = simd.where(
                some > simd.gather(limits, index + (stride - 1)), index + stride, index
            )
            stride >>= 1
        simd.store_first(indices, first, simd.convert(index, np.uint8), count)
        error = simd.convert(some, np.float64) - simd.gather(levels, index)
        errors = errors + simd.where(simd.lane_numbers(_LANES) < count, error * error, 0.0)
    return simd.lane_sum(errors)


@kernel
def regroup_bits(source: Array, source_bits: int, target: Array, target_bits: int) -> None:
    """Read the low `source_bits` of each byte as one stream, lowest bit first, and cut it anew."""
    pending, n_pending, read = 0, 0, 0
    for written in range(len(target)):
        while n_pending < target_bits and read < len(source):
            pending |= np.int64(source[np.uint64(read)]) << n_pending
            n_pending += source_bits
            read += 1
        target[written] = pending & ((1 << target_bits) - 1)
        pending >>= target_bits
        n_pending -= target_bits
