"""Labelling by plain differences, with the rows in the vector lanes.

That needs no frame and no encoding, which take most of the time if the centres are few or short.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment, arg-type"

from typing import NamedTuple

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.base.scratch import aligned_zeros, read_only, round_up
from steinhaus.base.threads import run_spans
from steinhaus.core.scoring.distance import SAFE_HIGH, SAFE_LOW, dense_distance
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.cpu import LANES, WIDTH
from steinhaus.jit.simd import Vector, load, load_first, multiply_add, splat, store, where

_LEAST_SIZE = 1e-8
_FEW_COLUMNS = 4  # are read one by one
_AHEAD = 4 * LANES  # rows; the processor does not foresee the reads of many columns


class _Scratch(NamedTuple):
    tile: Array  # [column, lane]
    square: Array  # for rows that do not fill one
    row: Array  # [1, column of a part]
    labels: Array
    squares: Array  # the exact distances of those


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
    lanes: int, start: int, centers: Array, first: int, k: int, limits: Vector, work: _Scratch
) -> None:
    """Label these lanes by the exact distances to the centres that are within their limits."""
    store(work.squares, 0, splat(np.inf, LANES))
    for pair in range(first, first + k, 2):
        ones, others = _measure_two(work.tile, start, centers, pair)
        for center in range(pair, pair + 2):
            near = lanes & simd.bits((others if center > pair else ones) <= limits)
            while near:
                lane, near = simd.lowest_bit(near), near & (near - 1)
                for column in range(centers.shape[1]):
                    work.row[0, column] = work.tile[start + column, lane]
                square = dense_distance(work.row, 0, centers, center, 1.0)
                if square < work.squares[lane]:
                    work.squares[lane], work.labels[lane] = square, center - first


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
    """Fill `labels`, row by row. Return False for a value that is very large or not a number.

    `centers` holds an even number for one part after another. `by_column` says that `matrix` is
    the transpose of the rows.
    """
    work, number = _Scratch(*scratch_fields), matrix.dtype.type
    length = centers.shape[1]
    n_parts = (len(matrix) if by_column else matrix.shape[1]) // length
    k = len(centers) // n_parts
    # Each of two sums errs by at most one rounding for each column, and three more.
    margin = number(1 + (length + 4) * (2.0**-22 if matrix.itemsize == 4 else 2.0**-50))
    for first in range(start, stop, LANES):
        count = min(LANES, stop - first)
        if by_column:
            _load_columns(matrix, first, count, work.tile)
        else:
            _load_rows(matrix, first, count, work.tile, work.square)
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
            store(work.labels, 0, found)
            limits = multiply_add(best, margin, number(SAFE_LOW))
            unclear = used & simd.bits(second <= limits)
            if unclear:
                _settle(unclear, part * length, centers, part * k, k, limits, work)
            if n_parts == 1:
                simd.store_first(labels, first, load(work.labels, 0, LANES), count)
                continue
            for lane in range(count):
                labels[np.uint64((first + lane) * n_parts + part)] = work.labels[lane]
    return True


class DirectCenters:
    """Finite centres of shape (n_parts, k, length), which must not change. Threads may share it."""

    def __init__(self, centers: Array) -> None:
        self._centers = centers
        self._values: dict[np.dtype, Array | None] = {}

    def predict(self, rows: Array, n_threads: int | None) -> Array | None:
        """Return the exact labels, flat, or None where another way is quicker or is needed.

        The rows are contiguous in either order, and their type holds the centres.
        """
        n_parts, k, length = self._centers.shape
        by_column, words = not rows.flags.c_contiguous, rows.itemsize // 4
        most = tuning.DIRECT_CENTERS + tuning.DIRECT_VALUES / length
        # The other ways would first have to copy such rows.
        most *= tuning.DIRECT_COPY_FACTOR if by_column or n_parts > 1 else 1
        if len(rows) < tuning.DIRECT_MIN_ROWS or k * words > most:
            return None
        if rows.dtype not in self._values:
            self._values[rows.dtype] = _in_pairs(self._centers, rows.dtype)
        if (values := self._values[rows.dtype]) is None:
            return None
        matrix = read_only(rows.T if by_column else rows)
        labels = np.empty(len(rows) * n_parts, np.int32)

        def label(start: int, stop: int, _: int) -> bool:
            shape = round_up(rows.shape[1], WIDTH), LANES
            scratch = (
                aligned_zeros(shape, rows.dtype, is_filled_later=True),
                np.empty((WIDTH, WIDTH), rows.dtype),
                np.empty((1, length), rows.dtype),
                np.empty(LANES, np.int32),
                np.empty(LANES),
            )
            return bool(label_directly(matrix, by_column, start, stop, values, labels, scratch))

        work = labels.size * words * (k + tuning.LOAD_WORK) * (length + 4)
        return labels if all(run_spans(label, len(rows), work, n_threads, LANES)) else None


def _in_pairs(centers: Array, dtype: np.dtype) -> Array | None:
    """Return the centres as the kernel takes them, unless they are too small to be told apart."""
    if np.abs(centers).max() < _LEAST_SIZE:
        return None
    n_parts, k, length = centers.shape
    # Infinite centres fill up the pairs. They also replace repeats, which would tie every time.
    values = np.full((n_parts, round_up(k, 2), length), np.inf, dtype)
    values[:, :k] = centers
    # Centres that differ hardly ever have equal sums.
    sums = np.sort((centers * np.sqrt(np.arange(2, length + 2))).sum(axis=2))
    for part in np.flatnonzero((sums[:, 1:] == sums[:, :-1]).any(axis=1)):
        firsts = np.unique(centers[part].view(f"V{centers[0, 0].nbytes}"), return_index=True)[1]
        values[part] = np.inf
        values[part, firsts] = centers[part, firsts]
    return values.reshape(-1, length)
