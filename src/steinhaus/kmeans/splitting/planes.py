"""The plane between two centres, the heights of rows above it, and how far those can be trusted."""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment"

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import FLOOR, OCTET, Csr, Frame
from steinhaus.core.scoring.distance import entries_and_values, is_dense
from steinhaus.jit import simd
from steinhaus.jit.compiler import Function, by_type, inline, kernel, subroutine
from steinhaus.jit.cpu import LANES, WIDTH
from steinhaus.jit.simd import Vector

#: The third of a pair's centres is that of the cluster which they split.
PARENT = 2

# The entries of `Plane.terms`.
OFFSET = 0  # a row is on the second side if its height above the parent exceeds this
_BASE = 1  # the parent's own height above the origin
TURN, SLIDE = 2, 3  # what the last move cost a row's slack: for each unit of radius, and in all
TILT, BLUR = 4, 5  # the same for what rounding may do to a height
REACH = 6  # the largest radius
N_PLANE_TERMS = 7


class Pair(NamedTuple):
    """Two centres and their parent, with what `scoring.distance` needs for sparse rows."""

    values: Array
    frame: Frame
    norms: Array
    occupied: Array
    spare_row: Array  # zeros of shape (1, n_columns) if the rows are narrowed, else empty


class Plane(NamedTuple):
    """Vectors are in the frame's units and the rows' type, with zeros up to a multiple of LANES."""

    normal: Array
    anchor: Array  # minus the parent; empty for sparse rows
    terms: Array


@inline
def _octet(pair: Pair, center: int, column: int) -> Vector:
    count = pair.values.shape[1] - column
    if count >= OCTET:
        values = simd.load(pair.values, (center, column), OCTET)
    else:
        values = simd.load_first(pair.values, (center, column), OCTET, count)
    return simd.convert(values, np.float64) * pair.frame.scale


@subroutine
def index_for_sparse(pair: Pair, center: int) -> None:
    squares = simd.splat(0.0, OCTET)
    for word in range(pair.occupied.shape[1]):
        first, octets = word * 64 * OCTET, 0
        for column in range(first, min(first + 64 * OCTET, pair.values.shape[1]), OCTET):
            values = _octet(pair, center, column)
            squares = simd.multiply_add(values, values, squares)
            octets |= np.int64(simd.bits(values != 0) != 0) << (column - first) // OCTET
        pair.occupied[center, word] = octets
    pair.norms[center] = simd.lane_sum(squares)


@subroutine
def aim(pair: Pair, plane: Plane) -> None:
    """Put the plane between the two centres."""
    n_columns, terms = pair.values.shape[1], plane.terms
    # Few rows need an exact distance, so it costs less to let those read every column.
    for word in range(pair.occupied.shape[1]):
        pair.occupied[0, word] = pair.occupied[1, word] = -1
    lengths = spreads = offsets = bases = turns = parents = simd.splat(0.0, OCTET)
    for column in range(0, n_columns, OCTET):
        diffs = _octet(pair, 1, column) - _octet(pair, 0, column)
        lengths = simd.multiply_add(diffs, diffs, lengths)
    # Centres too close to give a direction leave every row in doubt.
    per_length = 1 / np.sqrt(max(simd.lane_sum(lengths), 1e-250))
    for column in range(0, n_columns, OCTET):
        first, second = _octet(pair, 0, column), _octet(pair, 1, column)
        parent = _octet(pair, PARENT, column)
        normal = (second - first) * per_length
        first, second = first - parent, second - parent
        offsets = simd.multiply_add(first + second, normal, offsets)
        spreads = spreads + first * first + second * second
        old = simd.convert(simd.load(plane.normal, column, OCTET), np.float64)
        simd.store(plane.normal, column, simd.convert(normal, plane.normal.dtype))
        if len(plane.anchor):
            simd.store(plane.anchor, column, simd.convert(parent * -1, plane.anchor.dtype))
        new = simd.convert(simd.load(plane.normal, column, OCTET), np.float64)
        turns, bases = (
            simd.multiply_add(new - old, new - old, turns),
            simd.multiply_add(new, parent, bases),
        )
        parents = simd.multiply_add(parent, parent, parents)
    offset = simd.lane_sum(offsets) / 2
    spread = simd.lane_sum(spreads)
    # A height is off by float32 rounding, and the distances that define the sides by float64's.
    # Sparse rows have no anchor, and their heights are summed in float64.
    coarse = (len(plane.anchor) / 4 + 32) * 2.0**-23
    fine = (n_columns + 8) * 2.0**-50
    coarse += fine
    terms[TILT] = coarse + fine * terms[REACH] * per_length
    terms[BLUR] = coarse * np.sqrt(spread) + fine * spread * per_length + FLOOR
    terms[BLUR] += fine * np.sqrt(simd.lane_sum(parents))
    terms[TURN] = np.sqrt(simd.lane_sum(turns)) + terms[TILT]
    terms[SLIDE] = abs(offset - terms[OFFSET]) + terms[BLUR]
    terms[OFFSET] = offset
    terms[_BASE] = simd.lane_sum(bases)


@inline
def _lift(values: Vector, scale: float, plane: Plane, column: int, heights: Vector) -> Vector:
    diffs = simd.multiply_add(values, scale, simd.load(plane.anchor, column, WIDTH))
    return simd.multiply_add(diffs, simd.load(plane.normal, column, WIDTH), heights)


def _dense_height(rows: Array, row: int, scale: float, plane: Plane) -> float:
    factor = rows.dtype.type(scale)
    n_columns = rows.shape[1]
    heights = others = simd.splat(rows.dtype.type(0), WIDTH)
    whole = n_columns - n_columns % LANES
    for column in range(0, whole, LANES):
        heights = _lift(simd.load(rows, (row, column), WIDTH), factor, plane, column, heights)
        onward = column + WIDTH
        others = _lift(simd.load(rows, (row, onward), WIDTH), factor, plane, onward, others)
    for column in range(whole, n_columns, WIDTH):
        values = simd.load_first(rows, (row, column), WIDTH, n_columns - column)
        heights = _lift(values, factor, plane, column, heights)
    return np.float64(simd.lane_sum(heights + others))


def _sparse_height(rows: Csr, row: int, scale: float, plane: Plane) -> float:
    start, stop = np.int64(rows.indptr[row]), np.int64(rows.indptr[row + 1])
    heights = simd.splat(0.0, OCTET)
    for entry in range(start, stop, OCTET):
        values, normal = entries_and_values(rows, entry, stop, plane.normal)
        heights = simd.multiply_add(values * scale, normal, heights)
    return simd.lane_sum(heights) - plane.terms[_BASE]


@by_type
def height_of(rows: object, *_: object) -> Function:
    return _dense_height if is_dense(rows) else _sparse_height


@kernel
def aim_plane(pair: Pair, plane: Plane) -> None:
    aim(pair, plane)
