"""The kernels of `core.serving.direct`.

Sums in the rows' own type decide, unless two are within their rounding. Then the exact distances
do. `centers` holds an even number for one part after another. `by_column` says that `matrix` is the
transpose of the rows. Both kernels return False for a value that is very large or not a number.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment, arg-type"

from typing import NamedTuple

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.core.scoring.distance import SAFE_HIGH, SAFE_LOW, dense_distance
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.cpu import LANES, WIDTH
from steinhaus.jit.simd import Vector, load, load_first, multiply_add, splat, store, where

_FEW_COLUMNS = 4  # are read one by one
_AHEAD = 4 * LANES  # rows; the processor does not foresee the reads of many columns


class Scratch(NamedTuple):
    tile: Array  # [column, lane]
    square: Array  # for rows that do not fill one
    row: Array  # [1, column of a part]
    labels: Array  # [place, lane]: the nearest centres, and one more
    sums: Array  # their rounded squared distances
    squares: Array  # exact ones, by lane or by place


@inline
def _load_rows(rows: Array, first: int, count: int, tile: Array, square: Array) -> None:
    n_columns = rows.shape[1]
    if n_columns <= _FEW_COLUMNS:
        numbers = where(simd.lane_numbers(LANES) < count, simd.lane_numbers(LANES), 0)
        for column in range(n_columns):
            store(tile, (column, 0), simd.gather_column(rows[first:], numbers, column))
        return
    for lane in range(0, count, WIDTH):
        for column in range(0, n_columns, WIDTH):
            if lane + WIDTH <= count and n_columns >= WIDTH:
                start = min(column, n_columns - WIDTH)
                simd.transpose(tile, (start, lane), rows, (first + lane, start))
                continue
            for at in range(WIDTH):
                row = first + min(lane + at, count - 1)
                store(square, (at, 0), load_first(rows, (row, column), WIDTH, n_columns - column))
            simd.transpose(tile, (column, lane), square, (0, 0))


@inline
def _load_columns(columns: Array, first: int, count: int, tile: Array) -> None:
    ahead = min(first + _AHEAD, columns.shape[1] - 1)
    for column in range(len(columns)):
        for line in range(0, LANES, tuning.CACHE_LINE_BYTES // columns.itemsize):
            simd.prefetch(columns, (column, min(ahead + line, columns.shape[1] - 1)))
        store(tile, (column, 0), load_first(columns, (column, first), LANES, count))


@subroutine
def _load(matrix: Array, by_column: bool, first: int, count: int, work: Scratch) -> None:
    if by_column:
        _load_columns(matrix, first, count, work.tile)
    else:
        _load_rows(matrix, first, count, work.tile, work.square)


@inline
def _limits(sums: Vector, centers: Array) -> Vector:
    """Return the largest sums whose exact distances may be as small as those of these."""
    # Each of two sums errs by at most one rounding for each column, and three more.
    margin = 1 + (centers.shape[1] + 4) * (2.0**-22 if centers.itemsize == 4 else 2.0**-50)
    return multiply_add(sums, centers.dtype.type(margin), centers.dtype.type(SAFE_LOW))


@inline
def _take_row(start: int, lane: int, work: Scratch) -> None:
    for column in range(work.row.shape[1]):
        work.row[0, column] = work.tile[start + column, lane]


@inline
def _measure_two(tile: Array, start: int, centers: Array, center: int) -> tuple[Vector, Vector]:
    """Return the squared distances to this centre and the next, from the column `start` on."""
    ones = others = splat(tile.dtype.type(0), LANES)
    one, other = np.uint64(center), np.uint64(center + 1)
    for column in range(np.uint64(centers.shape[1])):
        values = load(tile, (start + np.int64(column), 0), LANES)
        diffs = values - centers[one, column]
        ones = multiply_add(diffs, diffs, ones)
        diffs = values - centers[other, column]
        others = multiply_add(diffs, diffs, others)
    return ones, others


@subroutine
def _settle(
    lanes: int, start: int, centers: Array, first: int, k: int, limits: Vector, work: Scratch
) -> None:
    """Label these lanes by the exact distances to the centres that are within their limits."""
    store(work.squares, 0, splat(np.inf, LANES))
    for pair in range(first, first + k, 2):
        ones, others = _measure_two(work.tile, start, centers, pair)
        for center in range(pair, pair + 2):
            near = lanes & simd.bits((others if center > pair else ones) <= limits)
            while near:
                lane, near = simd.lowest_bit(near), near & (near - 1)
                _take_row(start, lane, work)
                square = dense_distance(work.row, 0, centers, center, 1.0)
                if square < work.squares[lane]:
                    work.squares[lane], work.labels[0, lane] = square, center - first


@kernel
def label_directly(
    matrix: Array,
    by_column: bool,
    start: int,
    stop: int,
    centers: Array,
    labels: Array,
    scratch_fields: tuple[Array, ...],
) -> bool:
    """Fill `labels`, row by row."""
    work, number = Scratch(*scratch_fields), matrix.dtype.type
    length = centers.shape[1]
    n_parts = (len(matrix) if by_column else matrix.shape[1]) // length
    k = len(centers) // n_parts
    for first in range(start, stop, LANES):
        count = min(LANES, stop - first)
        _load(matrix, by_column, first, count, work)
        used = (1 << count) - 1
        for part in range(n_parts):
            best = second = splat(number(np.inf), LANES)
            found = splat(np.int32(0), LANES)
            for center in range(0, k, 2):
                ones, others = _measure_two(work.tile, part * length, centers, part * k + center)
                found = where(ones < best, np.int32(center), found)
                second = simd.minimum(second, simd.maximum(ones, best))
                best = simd.minimum(ones, best)
                found = where(others < best, np.int32(center + 1), found)
                second = simd.minimum(second, simd.maximum(others, best))
                best = simd.minimum(others, best)
            if used & ~simd.bits(best < number(SAFE_HIGH)):
                return False
            store(work.labels, (0, 0), found)
            limits = _limits(best, centers)
            unclear = used & simd.bits(second <= limits)
            if unclear:
                _settle(unclear, part * length, centers, part * k, k, limits, work)
            if n_parts == 1:
                simd.store_first(labels, first, load(work.labels, (0, 0), LANES), count)
                continue
            for lane in range(count):
                labels[np.uint64((first + lane) * n_parts + part)] = work.labels[0, lane]
    return True


@inline
def _insert(sums: Vector, center: int, work: Scratch) -> None:
    """Put a centre in its place among each lane's nearest."""
    labels = splat(np.int32(center), LANES)
    for place in range(min(center + 1, len(work.sums))):
        held, its_labels = load(work.sums, (place, 0), LANES), load(work.labels, (place, 0), LANES)
        is_nearer = sums < held
        store(work.sums, (place, 0), simd.minimum(sums, held))
        store(work.labels, (place, 0), where(is_nearer, labels, its_labels))
        sums, labels = simd.maximum(sums, held), where(is_nearer, its_labels, labels)


@subroutine
def _order_exactly(lane: int, centers: Array, is_last_unclear: bool, work: Scratch) -> None:
    """Order a lane's nearest by their exact distances, and if need be choose among all centres."""
    n, squares, labels = len(work.sums) - 1, work.squares, work.labels
    _take_row(0, lane, work)
    for at in range(len(centers) if is_last_unclear else n):
        center, place = at if is_last_unclear else labels[at, lane], min(at, n)
        square = dense_distance(work.row, 0, centers, center, 1.0)
        while place and (square, center) < (squares[place - 1], np.int64(labels[place - 1, lane])):
            squares[place], labels[place, lane] = squares[place - 1], labels[place - 1, lane]
            place -= 1
        squares[place], labels[place, lane] = square, center


@kernel
def rank_directly(
    matrix: Array,
    by_column: bool,
    start: int,
    stop: int,
    centers: Array,
    distances: Array,
    labels: Array,
    scratch_fields: tuple[Array, ...],
) -> bool:
    """Fill `distances` and `labels` with each row's nearest centres, of one part."""
    work, number, n = Scratch(*scratch_fields), matrix.dtype.type, labels.shape[1]
    for first in range(start, stop, LANES):
        count = min(LANES, stop - first)
        _load(matrix, by_column, first, count, work)
        for place in range(n + 1):
            store(work.sums, (place, 0), splat(number(np.inf), LANES))
        for center in range(0, len(centers), 2):
            ones, others = _measure_two(work.tile, 0, centers, center)
            _insert(ones, center, work)
            _insert(others, center + 1, work)
        if ((1 << count) - 1) & ~simd.bits(load(work.sums, (n - 1, 0), LANES) < number(SAFE_HIGH)):
            return False
        unclear = simd.bits(load(work.sums, (0, 0), LANES) <= number(SAFE_LOW))
        are_close = 0
        for place in range(n):
            sums = load(work.sums, (place, 0), LANES)
            are_close = simd.bits(load(work.sums, (place + 1, 0), LANES) <= _limits(sums, centers))
            unclear |= are_close
            store(work.sums, (place, 0), simd.sqrt(sums))
        for lane in range(count):
            if unclear >> lane & 1:
                _order_exactly(lane, centers, are_close >> lane & 1 == 1, work)
                for place in range(n):
                    work.sums[place, lane] = np.sqrt(work.squares[place])
            row = np.uint64(first + lane)
            for at in range(np.uint64(n)):
                distances[row, at], labels[row, at] = work.sums[at, lane], work.labels[at, lane]
    return True
