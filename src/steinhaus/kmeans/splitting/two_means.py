"""Two-means on the rows of one cluster, and the way down a tree of such splits.

Two centres part the rows by a plane, so one product tells a row's side. While the plane turns and
slides, a row at a known radius from the cluster's centre keeps its side until its slack is used up.
Rows that rounding leaves in doubt are decided by `exact_distance`. Only the second side is summed:
the sums are exact, so the first is the whole less that.
"""

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import OCTET, Centers, Csr, SparseCenters, Sums
from steinhaus.core.means.sums import add_limb, add_row, weight_in, weight_of, write_mean
from steinhaus.core.scoring import distance
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import Vector
from steinhaus.kmeans.splitting import planes
from steinhaus.kmeans.splitting.planes import Pair, Plane

#: Rows whose slack is checked before those in doubt are read.
STRETCH = 512


class Members(NamedTuple):
    """The rows of a cluster. The arrays that a split writes have LANES spare entries."""

    rows: Array
    radii: Array  # float32, at least the distances from the parent
    slacks: Array  # float32, at most the distances from the plane
    sides: Array  # uint8


@subroutine
def _sweep(
    rows: Array | Csr,
    weights: Array,
    members: Members,
    start: int,
    stop: int,
    pair: Pair,
    plane: Plane,
    sums: Sums,
    copy: int,
    queue: Array,
) -> bool:
    """Bring the sides and the sums up to date; return whether any row moved."""
    any_moved = False
    terms, scale, slacks, sides = plane.terms, pair.frame.scale, members.slacks, members.sides
    turn, slide = np.float32(terms[planes.TURN]), np.float32(terms[planes.SLIDE])
    offset, tilt, blur = terms[planes.OFFSET], terms[planes.TILT], terms[planes.BLUR]
    for first in range(start, stop, STRETCH):
        end = min(first + STRETCH, stop)
        count = 0
        for place in range(first, end, LANES):
            radii = simd.load_first(members.radii, place, LANES, end - place)
            left = simd.load(slacks, place, LANES) - simd.multiply_add(radii, turn, slide)
            simd.store(slacks, place, left)
            doubtful = ~simd.bits(left > 0) & ((1 << min(LANES, end - place)) - 1)
            if doubtful:
                count += simd.store_selected(
                    queue, count, simd.lane_numbers(LANES) + place, doubtful
                )
        n_moved = np.uint64(0)
        last = np.uint64(count) - np.uint64(1)
        for index in range(np.uint64(count)):
            ahead = queue[min(index + np.uint64(distance.PREFETCH_ROWS), last)]
            distance.prefetch_row(rows, np.uint32(members.rows[np.uint32(ahead)]))
            member = np.uint32(queue[index])
            row = np.uint32(members.rows[member])
            height = planes.height_of(rows, row, scale, plane) - offset
            slack = abs(height) - (members.radii[member] * tilt + blur)
            side = height > 0
            if not slack > 0:
                side = distance.exact_distance(rows, row, pair, 1) < distance.exact_distance(
                    rows, row, pair, 0
                )
            slacks[member], queue[n_moved] = slack, member
            n_moved += np.uint64(side != sides[member])
            sides[member] = side
        for index in range(n_moved):
            member = np.uint32(queue[index])
            row = np.uint32(members.rows[member])
            sign = 2.0 * sides[member] - 1
            add_row(rows, row, weight_of(weights, row), sign, pair, sums, (copy, np.int64(0)))
            any_moved = True
    return any_moved


@inline
def _sum_sides(whole: Array, sums: Sums, column: int) -> tuple[tuple[Vector, Vector], ...]:
    first = second = simd.splat(0.0, OCTET), simd.splat(0.0, OCTET)
    for limb in range(np.uint64(len(whole))):
        part = simd.load(sums.limbs, (0, 0, limb, column), OCTET)
        for copy in range(1, len(sums.limbs)):
            part = part + simd.load(sums.limbs, (copy, 0, limb, column), OCTET)
        first = add_limb(first, simd.load(whole, (limb, column), OCTET) - part)
        second = add_limb(second, part)
    return first, second


@subroutine
def _move(whole: Array, sums: Sums, pair: Pair) -> float:
    """Move the centres to their sides' means. Returns the squared shifts' sum."""
    n_columns = pair.values.shape[1]
    shifts = simd.splat(0.0, OCTET)
    first, second = _sum_sides(whole, sums, n_columns - n_columns % OCTET)
    first_weight, second_weight = weight_in(first, n_columns), weight_in(second, n_columns)
    for column in range(0, n_columns, OCTET):
        first, second = _sum_sides(whole, sums, column)
        if first_weight[0] > 0:
            shifts = shifts + write_mean(first, column, first_weight, pair, 0)[0]
        if second_weight[0] > 0:
            shifts = shifts + write_mean(second, column, second_weight, pair, 1)[0]
    return simd.lane_sum(shifts)


@kernel
def advance(
    rows: Array | Csr,
    weights: Array,
    members: Members,
    start: int,
    stop: int,
    pair: Pair,
    plane: Plane,
    sums: Sums,
    copy: int,
    queue: Array,
    whole: Array,
    n_moves: int,
    enough: float,
) -> float:
    """Give a span of the members their sides; then up to `n_moves` times, move and do so again.

    Ends early at a squared shift of at most `enough`. Returns the last shift, or 0 if the last
    sweep moved no row.
    """
    shift = np.inf
    for done in range(n_moves + 1):
        if done:
            shift = _move(whole, sums, pair)
            planes.aim(pair, plane)
        moved = _sweep(rows, weights, members, start, stop, pair, plane, sums, copy, queue)
        if not moved and (done or not n_moves):
            return 0.0
        if shift <= enough:
            break
    return shift


@kernel
def move_pair(whole: Array, sums: Sums, pair: Pair) -> float:
    return _move(whole, sums, pair)


@kernel
def index_pair(pair: Pair) -> None:
    """Ready the centres for `measure_members`."""
    for side in range(2 if pair.occupied.shape[1] else 0):
        planes.index_for_sparse(pair, side)


@kernel
def add_members(
    rows: Array | Csr, weights: Array, picked: Array, pair: Pair, sums: Sums, copy: int
) -> None:
    for index in range(np.uint64(len(picked))):
        row = np.uint32(picked[index])
        add_row(rows, row, weight_of(weights, row), 1.0, pair, sums, (copy, np.int64(0)))


@kernel
def descend(
    rows: Array | Csr,
    start: int,
    stop: int,
    centers: Centers | SparseCenters,
    lefts: Array,
    nodes: Array,
) -> None:
    """Find each row's leaf. A node's children are `lefts[node]` and the next, if that is not -1."""
    for row in range(start, stop):
        node = 0
        while lefts[node] >= 0:
            left = np.int64(lefts[node])
            held = distance.rough_distance(rows, row, centers, left)
            node = distance.compare_exactly(rows, row, centers, left, held, left + 1)[0]
        nodes[row] = node
