"""Exact weighted medians of each cluster's columns.

Selection is by partitioning (Hoare, "Algorithm 65: Find", CACM 4, 1961), starting at the old
median. Weights are cut into limbs as in `core.means.sums`, so that the two sides of a value are
compared without rounding.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment"

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import OCTET
from steinhaus.core.means.sums import weight_of
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.simd import (
    absolute,
    lane_min,
    lane_sum,
    load,
    minimum,
    multiply_add,
    splat,
    store,
    where,
)

_MOST_PROBES = 64
# The rows of `MedianWorkspace.tallies`: the weight on each side of the pivot among the remaining
# values, and the weight that was set aside below them less that above them.
_LESS, _EQUAL, _MORE, _BALANCE = range(4)
N_TALLIES = 4


class MedianWorkspace(NamedTuple):
    """One thread's scratch. Each run of values has an OCTET of padding."""

    values: Array  # [column, member]; the last row holds the remaining values
    weights: Array  # the members' weights, and those of the remaining values
    tallies: Array  # [tally, limb]


@inline
def _pad(values: Array, weights: Array, count: int) -> None:
    store(values, count, splat(values[0], OCTET))
    store(weights, count, splat(0.0, OCTET))


@inline
def _weigh_sides(
    values: Array, weights: Array, count: int, pivot: float, rounders: Array, tallies: Array
) -> None:
    for limb in range(len(rounders)):
        less = more = total = splat(0.0, OCTET)
        for first in range(0, count, OCTET):
            parts = load(weights, first, OCTET)
            if len(rounders) > 1:
                for higher in range(limb):
                    parts = parts - (parts + rounders[higher] - rounders[higher])
                parts = parts + rounders[limb] - rounders[limb]
            octet = load(values, first, OCTET)
            less = less + where(octet < pivot, parts, 0)
            more = more + where(octet > pivot, parts, 0)
            total = total + parts
        tallies[_LESS, limb], tallies[_MORE, limb] = lane_sum(less), lane_sum(more)
        tallies[_EQUAL, limb] = lane_sum(total - less - more)


@inline
def _excess(tallies: Array, side: float) -> float:
    """Return the weight below the pivot minus that above, with the pivot's counted `side` times.

    The sum rounds only once it is too large for later limbs to change its sign.
    """
    total = 0.0
    for limb in range(tallies.shape[1]):
        sides = tallies[_LESS, limb] - tallies[_MORE, limb] + side * tallies[_EQUAL, limb]
        total += tallies[_BALANCE, limb] + sides
    return total


@inline
def _next_pivot(values: Array, count: int, share: float, state: int) -> tuple[float, int]:
    """Return a value with about `share` of the weight below it, erring toward the middle."""
    edge = max(min(share, 1 - share), 0.25 / _MOST_PROBES)
    least, most = np.inf, -np.inf
    for _ in range(max(min(int(0.25 / edge), count // 4), 1)):
        state = state * 6364136223846793005 + 1442695040888963407
        value = values[(state >> 33 & 0x7FFFFFFF) * count >> 31]
        least, most = min(least, value), max(most, value)
    return least if share < 0.5 else most, state


@subroutine
def _lower_median(
    column: int, count: int, pivot: float, rounders: Array, work: MedianWorkspace
) -> tuple[float, bool]:
    """Return the least value with half of the weight up to it, and whether it is just half."""
    values = work.values[column]
    weights = work.weights[0]
    tallies = work.tallies
    state = count
    kept_values, kept_weights = work.values[-1], work.weights[1]
    for limb in range(len(rounders)):
        tallies[_BALANCE, limb] = 0
    while True:
        _weigh_sides(values, weights, count, pivot, rounders, tallies)
        without, including = _excess(tallies, -1.0), _excess(tallies, 1.0)
        if without < 0 <= including:
            return pivot, including == 0
        # Looking downward is looking upward among the negated values.
        sign, aside, onward = (-1.0, _MORE, _LESS) if without >= 0 else (1.0, _LESS, _MORE)
        remaining = balance = 0.0
        for limb in range(len(rounders)):
            tallies[_BALANCE, limb] += sign * (tallies[aside, limb] + tallies[_EQUAL, limb])
            remaining = remaining + tallies[onward, limb]
            balance = balance + tallies[_BALANCE, limb]
        kept = np.uint64(0)
        for member in range(np.uint64(count)):
            value = values[member]
            kept_values[kept], kept_weights[kept] = value, weights[member]
            kept += np.uint64(sign * value > sign * pivot)
        values, weights, count = kept_values, kept_weights, np.int64(kept)
        _pad(values, weights, count)
        pivot, state = _next_pivot(values, count, 0.5 - 0.5 * balance / remaining, state)


@inline
def _successor(values: Array, count: int, value: float) -> float:
    least = splat(np.inf, OCTET)
    for first in range(0, count, OCTET):
        octet = load(values, first, OCTET)
        least = minimum(where(octet > value, octet, np.inf), least)
    return lane_min(least)


@inline
def _cost(values: Array, weights: Array, count: int, center: float) -> float:
    total = splat(0.0, OCTET)
    for first in range(0, count, OCTET):
        distances = absolute(load(values, first, OCTET) - center)
        total = multiply_add(distances, load(weights, first, OCTET), total)
    return lane_sum(total)


@kernel
def move_to_medians(
    rows: Array,
    weights: Array,
    rounders: Array,
    members: Array,
    starts: Array,
    clusters: Array,
    first_job: int,
    stop_job: int,
    centers: Array,
    costs: Array,
    work: MedianWorkspace,
) -> None:
    """Set `centers[cluster, column]` to the median, and `costs` to the sum of distances from it.

    A job is one of `clusters`, and as many columns as `work` holds. The cluster's rows are the
    `members` from its start to the next, and have positive weight. Where a range of values are
    medians, its middle is taken.
    """
    values = work.values
    member_weights = work.weights[0]
    width = len(values) - 1
    per_cluster = -(-rows.shape[1] // width)
    for job in range(first_job, stop_job):
        cluster, first = clusters[job // per_cluster], job % per_cluster * width
        start, count = np.int64(starts[cluster]), np.int64(starts[cluster + 1] - starts[cluster])
        n_columns = min(width, rows.shape[1] - first)
        for member in range(np.uint64(count)):
            row = rows[members[start + np.int64(member)], first:]
            member_weights[member] = weight_of(weights, members[start + np.int64(member)])
            for column in range(np.uint64(n_columns)):
                values[column, member] = row[column]
        for column in range(n_columns):
            place = cluster, first + column
            _pad(values[column], member_weights, count)
            median, is_half = _lower_median(
                column, count, np.float64(centers[place]), rounders, work
            )
            if is_half:
                median = (median + _successor(values[column], count, median)) / 2
            centers[place] = median
            costs[place] = _cost(values[column], member_weights, count, np.float64(centers[place]))
