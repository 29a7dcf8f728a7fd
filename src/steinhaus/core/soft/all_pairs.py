"""Float64 work on every pair of a row and a centre, for methods that can rule no centre out.

A batch holds its rows side by side, one to a lane. All sums are of differences from a centre, so
no digits are lost to an offset in the data.
"""

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import AnyCenters, Csr, by_layout
from steinhaus.core.means.sums import weight_of
from steinhaus.core.scoring.distance import precise_distance
from steinhaus.jit import simd
from steinhaus.jit.argument_types import ArgumentType, is_none
from steinhaus.jit.compiler import Function, by_type, inline, subroutine
from steinhaus.jit.cpu import LANES, WIDTH
from steinhaus.jit.simd import Vector, convert, load, multiply_add, splat, store, where

#: Centres or columns that the inner loops take at once. Arrays are padded by this many.
QUAD = 4
_HALF = WIDTH // 2  # float64 values in a register

_Sums = tuple[Vector, Vector]  # of differences, and of their squares

# The places in `Moments.totals`.
COST, MOVED = 0, 1


class PairWorkspace(NamedTuple):
    """One thread's scratch. A row's place in it is its slot."""

    picked: Array  # [slot]: the row
    weights: Array  # [slot]: zero in spare slots
    columns: Array  # [column, slot]
    pairs: Array  # [center, slot]: distances, and what a method makes of them; then spare places
    least: Array  # [slot]: the smallest of its pairs,
    labels: Array  # and the first centre that has it


class Moments(NamedTuple):
    """What a pass keeps of a block. Those of two blocks merge by addition."""

    totals: Array
    weights: Array  # [center]: the sum of the rows' shares in it
    sums: Array  # [center, column]: of share times difference from the centre
    squares: Array  # of share times two differences, in a layout that the method chooses


@inline
def in_lanes(count: int) -> int:
    return (count + LANES - 1) // LANES * LANES


@inline
def _quad_from(first: int, last: np.uint64) -> tuple[np.uint64, ...]:
    """Return QUAD unsigned indices, repeating the last one past the end."""
    b, c = min(np.uint64(first + 1), last), min(np.uint64(first + 2), last)
    return np.uint64(first), b, c, min(np.uint64(first + 3), last)


@subroutine
def pick_run(start: int, stop: int, weights: Array, batch: PairWorkspace) -> int:
    """Pick as many rows from `start` on as fit, and count them. Spare slots repeat the last."""
    count = min(len(batch.picked), stop - start)
    for slot in range(count):
        batch.picked[slot], batch.weights[slot] = start + slot, weight_of(weights, start + slot)
    for slot in range(count, in_lanes(count)):
        batch.picked[slot], batch.weights[slot] = start + count - 1, 0
    return count


def _load_dense(rows: Array, count: int, scale: float, batch: PairWorkspace) -> None:
    for slot in range(0, in_lanes(count), QUAD):
        a, b = rows[np.uint32(batch.picked[slot])], rows[np.uint32(batch.picked[slot + 1])]
        c, d = rows[np.uint32(batch.picked[slot + 2])], rows[np.uint32(batch.picked[slot + 3])]
        for column in range(rows.shape[1]):
            values = convert(
                simd.vector_of((a[column], b[column], c[column], d[column])), np.float64
            )
            store(batch.columns, (column, slot), values * scale)


def _load_sparse(rows: Csr, count: int, scale: float, batch: PairWorkspace) -> None:
    for column in range(len(batch.columns)):
        for slot in range(0, count, LANES):
            store(batch.columns, (column, slot), splat(0.0, LANES))
    for slot in range(in_lanes(count)):
        row = batch.picked[slot]
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            batch.columns[rows.indices[entry], slot] = rows.data[entry] * scale


#: Fill `batch.columns` with the picked rows, times a scale.
load_columns = by_layout(_load_dense, _load_sparse)


@by_type
def _stretch(diffs: ArgumentType, factors: ArgumentType, place: ArgumentType) -> Function:
    if is_none(factors):
        return lambda diffs, factors, place: diffs
    return lambda diffs, factors, place: diffs * factors[place]


@inline
def _add_square(
    total: Vector, values: Vector, points: Array, factors: Array | None, place: tuple[int, int]
) -> Vector:
    diffs = _stretch(values - points[place], factors, place)
    return multiply_add(diffs, diffs, total)


@subroutine
def measure_columns(
    count: int, columns: Array, points: Array, factors: Array | None, pairs: Array
) -> None:
    """Set the pairs to squared distances, with differences times `factors` unless that is None."""
    last = np.uint64(len(points) - 1)
    for first in range(0, len(points), QUAD):
        a, b, c, d = _quad_from(first, last)
        for slot in range(0, in_lanes(count), WIDTH):
            to_a = to_b = to_c = to_d = splat(0.0, WIDTH)
            for column in range(points.shape[1]):
                values = load(columns, (column, slot), WIDTH)
                to_a = _add_square(to_a, values, points, factors, (a, column))
                to_b = _add_square(to_b, values, points, factors, (b, column))
                to_c = _add_square(to_c, values, points, factors, (c, column))
                to_d = _add_square(to_d, values, points, factors, (d, column))
            store(pairs, (first, slot), to_a)
            store(pairs, (first + 1, slot), to_b)
            store(pairs, (first + 2, slot), to_c)
            store(pairs, (first + 3, slot), to_d)


def _measure_dense(
    rows: Array, count: int, centers: AnyCenters, points: Array, batch: PairWorkspace
) -> None:
    load_columns(rows, count, centers.frame.scale, batch)
    measure_columns(count, batch.columns, points, None, batch.pairs)


def _measure_sparse(
    rows: Csr, count: int, centers: AnyCenters, points: Array, batch: PairWorkspace
) -> None:
    for center in range(len(points)):
        for slot in range(in_lanes(count)):
            batch.pairs[center, slot] = precise_distance(rows, batch.picked[slot], centers, center)


#: Set the pairs to the picked rows' squared distances. `points` are the centres, scaled.
measure_rows = by_layout(_measure_dense, _measure_sparse)


@subroutine
def find_least(count: int, n_centers: int, batch: PairWorkspace) -> None:
    for slot in range(0, count, LANES):
        least, labels = splat(np.inf, LANES), splat(0, LANES)
        for center in range(n_centers):
            values = load(batch.pairs, (center, slot), LANES)
            labels = where(values < least, center, labels)
            least = simd.minimum(values, least)
        store(batch.least, slot, least)
        store(batch.labels, slot, labels)


@inline
def record_labels(start: int, count: int, batch: PairWorkspace, labels: Array) -> int:
    """Copy a run's labels out, and return how many rows of positive weight changed theirs."""
    moved = 0
    for slot in range(count):
        moved += (labels[start + slot] != batch.labels[slot]) & (batch.weights[slot] > 0)
        labels[start + slot] = batch.labels[slot]
    return moved


@inline
def record_pairs(start: int, count: int, batch: PairWorkspace, table: Array) -> None:
    """Copy a run's pairs to `table[row, center]`."""
    for slot in range(count):
        for center in range(table.shape[1]):
            table[start + slot, center] = batch.pairs[center, slot]


@inline
def _accumulate(
    totals: _Sums, values: Vector, origin: float, shares: Vector, square: bool
) -> _Sums:
    diffs = values - origin
    if square:
        weighted: Vector = shares * diffs
        return totals[0] + weighted, multiply_add(weighted, diffs, totals[1])
    return multiply_add(shares, diffs, totals[0]), totals[1]


@inline
def _add_totals(totals: _Sums, center: int, column: int, moments: Moments, square: bool) -> None:
    if column < moments.sums.shape[1]:
        moments.sums[center, column] += simd.lane_sum(totals[0])
        if square:
            moments.squares[center, 0, column] += simd.lane_sum(totals[1])


@inline
def add_moments(
    count: int, points: Array, batch: PairWorkspace, moments: Moments, square: bool
) -> None:
    """Add the loaded rows, whose shares are the pairs. Squares go to `[center, 0, column]`."""
    columns = batch.columns
    last = np.uint64(points.shape[1] - 1)
    spare = np.uint64(batch.pairs.shape[1] - 1)
    for center in range(len(points)):
        weight = splat(0.0, LANES)
        for slot in range(0, count, LANES):
            weight = weight + load(batch.pairs, (center, slot), LANES)
        batch.pairs[center, spare] = simd.lane_sum(weight)
        moments.weights[center] += batch.pairs[center, spare]
    # A few columns stay in the nearest cache while all centres meet them.
    for first in range(0, points.shape[1], QUAD):
        a, b, c, d = _quad_from(first, last)
        for center in range(len(points)):
            if not batch.pairs[center, spare] > 0:
                continue
            point = points[center]
            of_a = of_b = of_c = of_d = splat(0.0, _HALF), splat(0.0, _HALF)
            for slot in range(0, count, _HALF):
                shares = load(batch.pairs, (center, slot), _HALF)
                of_a = _accumulate(of_a, load(columns, (a, slot), _HALF), point[a], shares, square)
                of_b = _accumulate(of_b, load(columns, (b, slot), _HALF), point[b], shares, square)
                of_c = _accumulate(of_c, load(columns, (c, slot), _HALF), point[c], shares, square)
                of_d = _accumulate(of_d, load(columns, (d, slot), _HALF), point[d], shares, square)
            _add_totals(of_a, center, first, moments, square)
            _add_totals(of_b, center, first + 1, moments, square)
            _add_totals(of_c, center, first + 2, moments, square)
            _add_totals(of_d, center, first + 3, moments, square)
