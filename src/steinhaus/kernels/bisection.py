"""Two-means on the rows of one cluster, and the way down a tree of such splits.

Two centres part the rows by a plane, so one product tells a row's side. While the plane turns and
slides, a row at a known radius from the cluster's centre keeps its side until its slack is used up.
Rows that rounding leaves in doubt are decided by `exact_distance`. Only the second side is summed:
the sums are exact, so the first is the whole less that.
"""

from typing import Any, NamedTuple

import numpy as np

from steinhaus.kernels.cpu import LANES, WIDTH
from steinhaus.kernels.distance import (
    challenge,
    exact_distance,
    is_dense,
    precise_distance,
    rough_distance,
)
from steinhaus.kernels.jit import by_type, inline, kernel, subroutine
from steinhaus.kernels.layouts import FLOOR, OCTET, Array, Csr, Frame, Sums
from steinhaus.kernels.simd import (
    bits,
    convert,
    lane_max,
    lane_numbers,
    lane_sum,
    load,
    load_first,
    maximum,
    multiply_add,
    prefetch,
    splat,
    sqrt,
    store,
    store_first,
    store_selected,
    where,
)
from steinhaus.kernels.sums import add_row, total_weight, weight_of, write_mean

#: The third of a pair's centres is that of the cluster which they split.
PARENT = 2

# The entries of `Plane.terms`.
_OFFSET = 0  # a row is on the second side if its height above the parent exceeds this
_BASE = 1  # the parent's own height above the origin
_TURN, _SLIDE = 2, 3  # what the last move cost a row's slack: for each unit of radius, and in all
_TILT, _BLUR = 4, 5  # the same for what rounding may do to a height
REACH = 6  # the largest radius
N_PLANE_TERMS = 7

#: Rows whose slack is checked before those in doubt are read.
STRETCH = 512
_AHEAD = 8


class Pair(NamedTuple):
    """Two centres and their parent, with what `kernels.distance` needs for sparse rows."""

    values: Array
    frame: Frame
    norms: Array
    occupied: Array


class Plane(NamedTuple):
    """Vectors are in the frame's units and the rows' type, with zeros up to a multiple of LANES."""

    normal: Array
    anchor: Array  # minus the parent
    terms: Array


class Members(NamedTuple):
    """The rows of a cluster. The arrays that a split writes have LANES spare entries."""

    rows: Array
    radii: Array  # float32, at least the distances from the parent
    slacks: Array  # float32, at most the distances from the plane
    sides: Array  # uint8


@inline
def _octet(pair: Pair, center: int, column: int) -> Any:
    values = load_first(pair.values, (center, column), OCTET, pair.values.shape[1] - column)
    return convert(values, np.float64) * pair.frame.scale


@subroutine
def _index_for_sparse(pair: Pair, center: int) -> None:
    squares = splat(0.0, OCTET)
    for word in range(pair.occupied.shape[1]):
        first, octets = word * 64 * OCTET, 0
        for column in range(first, min(first + 64 * OCTET, pair.values.shape[1]), OCTET):
            values = _octet(pair, center, column)
            squares = multiply_add(values, values, squares)
            octets |= np.int64(bits(values != 0) != 0) << (column - first) // OCTET
        pair.occupied[center, word] = octets
    pair.norms[center] = lane_sum(squares)


@subroutine
def _aim(pair: Pair, plane: Plane) -> None:
    """Put the plane between the two centres."""
    n_columns, terms = pair.values.shape[1], plane.terms
    for side in range(2 if pair.occupied.shape[1] else 0):
        _index_for_sparse(pair, side)
    lengths = spreads = offsets = bases = turns = parents = splat(0.0, OCTET)
    for column in range(0, n_columns, OCTET):
        gaps = _octet(pair, 1, column) - _octet(pair, 0, column)
        lengths = multiply_add(gaps, gaps, lengths)
    # Centres too close to give a direction leave every row in doubt.
    per_length = 1 / np.sqrt(max(lane_sum(lengths), 1e-250))
    for column in range(0, n_columns, OCTET):
        first, second = _octet(pair, 0, column), _octet(pair, 1, column)
        parent, normal = _octet(pair, PARENT, column), (second - first) * per_length
        first, second = first - parent, second - parent
        offsets = multiply_add(first + second, normal, offsets)
        spreads = spreads + first * first + second * second
        old = convert(load(plane.normal, column, OCTET), np.float64)
        store(plane.normal, column, convert(normal, plane.normal.dtype))
        store(plane.anchor, column, convert(parent * -1, plane.anchor.dtype))
        new = convert(load(plane.normal, column, OCTET), np.float64)
        turns, bases = multiply_add(new - old, new - old, turns), multiply_add(new, parent, bases)
        parents = multiply_add(parent, parent, parents)
    offset, spread = lane_sum(offsets) / 2, lane_sum(spreads)
    # A height is off by float32 rounding, and the distances that define the sides by float64's.
    coarse, fine = (n_columns / 4 + 32) * 2.0**-23, (n_columns + 8) * 2.0**-50
    terms[_TILT] = coarse + fine * terms[REACH] * per_length
    terms[_BLUR] = coarse * np.sqrt(spread) + fine * spread * per_length + FLOOR
    terms[_BLUR] += fine * np.sqrt(lane_sum(parents))
    terms[_TURN] = np.sqrt(lane_sum(turns)) + terms[_TILT]
    terms[_SLIDE] = abs(offset - terms[_OFFSET]) + terms[_BLUR]
    terms[_OFFSET], terms[_BASE] = offset, lane_sum(bases)


@inline
def _lift(values: Any, scale: Any, plane: Plane, column: int, heights: Any) -> Any:
    gaps = multiply_add(values, scale, load(plane.anchor, column, WIDTH))
    return multiply_add(gaps, load(plane.normal, column, WIDTH), heights)


def _dense_height(rows: Array, row: int, scale: float, plane: Plane) -> float:
    own_scale, n_columns = rows.dtype.type(scale), rows.shape[1]
    heights = others = splat(rows.dtype.type(0), WIDTH)
    whole = n_columns - n_columns % LANES
    for column in range(0, whole, LANES):
        heights = _lift(load(rows, (row, column), WIDTH), own_scale, plane, column, heights)
        onward = column + WIDTH
        others = _lift(load(rows, (row, onward), WIDTH), own_scale, plane, onward, others)
    for column in range(whole, n_columns, WIDTH):
        values = load_first(rows, (row, column), WIDTH, n_columns - column)
        heights = _lift(values, own_scale, plane, column, heights)
    return np.float64(lane_sum(heights + others))


def _sparse_height(rows: Csr, row: int, scale: float, plane: Plane) -> float:
    height = 0.0
    for entry in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
        height += rows.data[entry] * scale * plane.normal[np.uint32(rows.indices[entry])]
    return height - plane.terms[_BASE]


@by_type
def _height(rows: Any, *_: Any) -> Any:
    return _dense_height if is_dense(rows) else _sparse_height


def _fetch_dense(rows: Array, row: int) -> None:
    prefetch(rows, (row, 0))
    prefetch(rows, (row, min(rows.shape[1] - 1, 32)))


def _fetch_sparse(rows: Csr, row: int) -> None:
    prefetch(rows.indptr, row)


@by_type
def _fetch(rows: Any, *_: Any) -> Any:
    return _fetch_dense if is_dense(rows) else _fetch_sparse


@subroutine
def _sweep(
    rows: Any,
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
    turn, slide = np.float32(terms[_TURN]), np.float32(terms[_SLIDE])
    offset, tilt, blur = terms[_OFFSET], terms[_TILT], terms[_BLUR]
    for first in range(start, stop, STRETCH):
        end, count = min(first + STRETCH, stop), 0
        for place in range(first, end, LANES):
            radii = load_first(members.radii, place, LANES, end - place)
            left = load(slacks, place, LANES) - multiply_add(radii, turn, slide)
            store(slacks, place, left)
            doubtful = ~bits(left > 0) & ((1 << min(LANES, end - place)) - 1)
            if doubtful:
                count += store_selected(queue, count, lane_numbers(LANES) + place, doubtful)
        n_moved, last = np.uint64(0), np.uint64(count) - np.uint64(1)
        for index in range(np.uint64(count)):
            ahead = queue[min(index + np.uint64(_AHEAD), last)]
            _fetch(rows, np.uint32(members.rows[np.uint32(ahead)]))
            member = np.uint32(queue[index])
            row = np.uint32(members.rows[member])
            height = _height(rows, row, scale, plane) - offset
            slack, side = abs(height) - (members.radii[member] * tilt + blur), height > 0
            if not slack > 0:
                side = exact_distance(rows, row, pair, 1) < exact_distance(rows, row, pair, 0)
            slacks[member], queue[n_moved] = slack, member
            n_moved += np.uint64(side != sides[member])
            sides[member] = side
        for index in range(n_moved):
            member = np.uint32(queue[index])
            row, sign = np.uint32(members.rows[member]), 2.0 * sides[member] - 1
            add_row(rows, row, weight_of(weights, row), sign, pair, sums, (copy, np.int64(0)))
            any_moved = True
    return any_moved


@subroutine
def _move(whole: Array, sums: Sums, halves: Array, pair: Pair) -> float:
    """Sum up both sides in `halves`, and move the centres. Returns the squared shifts' sum."""
    for limb in range(len(whole)):
        for column in range(0, whole.shape[1], OCTET):
            second = splat(0.0, OCTET)
            for copy in range(len(sums.limbs)):
                second = second + load(sums.limbs, (copy, 0, limb, column), OCTET)
            store(halves, (0, limb, column), load(whole, (limb, column), OCTET) - second)
            store(halves, (1, limb, column), second)
    n_columns, shifts = pair.values.shape[1], splat(0.0, OCTET)
    for side in range(2):
        weight = total_weight(halves[side], n_columns)
        for column in range(0, n_columns if weight[0] > 0 else 0, OCTET):
            shifts = shifts + write_mean(halves[side], column, weight, pair, side)[0]
    return lane_sum(shifts)


@kernel
def advance(
    rows: Any,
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
    halves: Array,
    n_moves: int,
    enough: float,
) -> float:
    """Give a span of the members their sides; then up to `n_moves` times, move and do so again.

    Ends early at a squared shift of at most `enough`. Returns the last shift.
    """
    shift = np.inf
    for done in range(n_moves + 1):
        if done:
            shift = _move(whole, sums, halves, pair)
            _aim(pair, plane)
        moved = _sweep(rows, weights, members, start, stop, pair, plane, sums, copy, queue)
        if done and not moved:
            return 0.0
        if shift <= enough:
            break
    return shift


@kernel
def aim_plane(pair: Pair, plane: Plane) -> None:
    _aim(pair, plane)


@kernel
def move_pair(whole: Array, sums: Sums, halves: Array, pair: Pair) -> float:
    shift = _move(whole, sums, halves, pair)
    _index_for_sparse(pair, 1)
    return shift


@kernel
def add_members(
    rows: Any, weights: Array, picked: Array, pair: Pair, sums: Sums, copy: int
) -> None:
    for index in range(np.uint64(len(picked))):
        row = np.uint32(picked[index])
        add_row(rows, row, weight_of(weights, row), 1.0, pair, sums, (copy, np.int64(0)))


@kernel
def measure_members(rows: Any, picked: Array, sides: Array, pair: Pair, squares: Array) -> None:
    """Fill `squares` with the squared distance from each row to the centre of its side."""
    last = np.uint64(len(picked)) - np.uint64(1)
    for index in range(np.uint64(len(picked))):
        _fetch(rows, np.uint32(picked[min(index + np.uint64(_AHEAD), last)]))
        squares[index] = precise_distance(rows, np.uint32(picked[index]), pair, sides[index])


@kernel
def part_members(
    picked: Array, sides: Array, squares: Array, n_first: int, parted: Array, ordered: Array
) -> None:
    """Copy the first side's rows and squares, then the second's, each in their order."""
    seconds = np.uint64(0)
    for index in range(np.uint64(len(picked))):
        side = np.uint64(sides[index])
        place = index - seconds + side * (np.uint64(n_first) + seconds + seconds - index)
        parted[place], ordered[place] = picked[index], squares[index]
        seconds += side


@kernel
def describe_members(
    picked: Array, squares: Array, weights: Array, radii: Array
) -> tuple[float, float, float]:
    """Fill `radii`, and return the rows' cost, weight and largest radius."""
    costs = totals = reaches = splat(0.0, OCTET)
    for first in range(0, len(picked), OCTET):
        count = min(OCTET, len(picked) - first)
        own = load_first(squares, first, OCTET, count)
        lengths = multiply_add(sqrt(own), 1 + 1e-6, FLOOR)
        store_first(radii, first, convert(lengths, np.float32), count)
        masses = where(lane_numbers(OCTET) < count, splat(1.0, OCTET), 0)
        for lane in range(count if len(weights) else 0):
            masses = where(lane_numbers(OCTET) == lane, weights[picked[first + lane]], masses)
        costs, totals = multiply_add(own, masses, costs), totals + masses
        reaches = maximum(lengths, reaches)
    return lane_sum(costs), lane_sum(totals), lane_max(reaches)


@inline
def _draw(
    picked: Array, radii: Array, weights: Array, cost: float, weight: float, pull: float, at: float
) -> int:
    """A member in proportion to its weight times `pull` plus its squared radius, if `cost`."""
    left = at * (cost + pull * weight)
    if not cost and not len(weights):
        return min(int(at * len(picked)), len(picked) - 1)
    first = 0
    while not len(weights) and first + LANES < len(picked):
        lengths = convert(load(radii, first, LANES), np.float64)
        mass = lane_sum(lengths * lengths) + LANES * pull
        if mass >= left:
            break
        first, left = first + LANES, left - mass
    for index in range(first, len(picked)):
        square = np.float64(radii[index]) ** 2 if cost else 0.0
        left -= weight_of(weights, picked[index]) * (square + pull)
        if left < 0:
            return index
    return len(picked) - 1


def _copy_dense(rows: Array, row: int, pair: Pair, center: int) -> None:
    for column in range(rows.shape[1]):
        pair.values[center, column] = rows[row, column]


def _copy_sparse(rows: Csr, row: int, pair: Pair, center: int) -> None:
    for entry in range(rows.indptr[row], rows.indptr[row + 1]):
        pair.values[center, rows.indices[entry]] = rows.data[entry]
    _index_for_sparse(pair, center)


@by_type
def _copy_row(rows: Any, *_: Any) -> Any:
    return _copy_dense if is_dense(rows) else _copy_sparse


@kernel
def seed_pair(
    rows: Any,
    weights: Array,
    members: Members,
    cost: float,
    weight: float,
    uniforms: Array,
    pair: Pair,
) -> bool:
    """Put the centres, which are zero, on two different rows; return whether there are two.

    Given the members' `cost`, the second is drawn as in k-means++, and without a pass: no squared
    distance exceeds twice the sum of the squared radii, so draws by that sum can be thinned out.
    With a cost of 0, both are drawn by weight alone.
    """
    picked, radii = members.rows, members.radii
    first = _draw(picked, radii, weights, 0.0, weight, 1.0, uniforms[0])
    _copy_row(rows, picked[first], pair, 0)
    pull = np.float64(radii[first]) ** 2 if cost else 1.0
    n_draws = (len(uniforms) - 1) // 2
    # If the draws find nothing, any row that differs will do.
    for attempt in range(n_draws + len(picked)):
        second, bar = attempt - n_draws, 0.0
        if attempt < n_draws:
            second = _draw(picked, radii, weights, cost, weight, pull, uniforms[2 * attempt + 1])
            if cost:
                bar = 2 * (pull + np.float64(radii[second]) ** 2) * uniforms[2 * attempt + 2]
        if exact_distance(rows, np.uint32(picked[second]), pair, 0) > bar:
            _copy_row(rows, picked[second], pair, 1)
            return True
    return False


@kernel
def descend(rows: Any, start: int, stop: int, centers: Any, lefts: Array, nodes: Array) -> None:
    """Find each row's leaf. A node's children are `lefts[node]` and the next, if that is not -1."""
    for row in range(start, stop):
        node = 0
        while lefts[node] >= 0:
            left = np.int64(lefts[node])
            held = rough_distance(rows, row, centers, left)
            node = challenge(rows, row, centers, left, held, left + 1)[0]
        nodes[row] = node
