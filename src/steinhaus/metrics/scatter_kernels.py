"""Sums over clusters of dense rows that lie row by row or column by column, with the same bits."""

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import OCTET
from steinhaus.core.means.sums import weight_of
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, kernel
from steinhaus.jit.simd import Vector, convert, load, multiply_add, splat, store

#: Where the columns are contiguous, so many rows are read from each before the next.
COLUMN_STRETCH = 256


class LabelledRows(NamedTuple):
    values: Array  # [row, column], or with `by_columns` [column, row]
    by_columns: bool
    labels: Array
    weights: Array  # empty for ones
    scale: float


@inline
def _from_row(rows: LabelledRows, row: int, column: int, points: Array) -> Vector:
    """Return eight of a row's offsets from its cluster's point, and zeros past the last."""
    octet = simd.load_first(rows.values, (row, column), OCTET, rows.values.shape[1] - column)
    return convert(octet, np.float64) * rows.scale - load(points, (rows.labels[row], column), OCTET)


@inline
def _from_columns(rows: LabelledRows, row: int, column: int, points: Array) -> Vector:
    columns = simd.lane_numbers(OCTET) + column
    is_inside = columns < len(rows.values)
    octet = simd.gather_column(rows.values, simd.where(is_inside, columns, 0), row)
    octet = simd.where(is_inside, convert(octet, np.float64), 0.0)
    return octet * rows.scale - load(points, (rows.labels[row], column), OCTET)


@inline
def _add(rows: LabelledRows, row: int, column: int, offsets: Vector, sums: Array) -> None:
    at = np.int64(rows.labels[row]), column
    store(sums, at, multiply_add(offsets, weight_of(rows.weights, row), load(sums, at, OCTET)))


@kernel
def add_offsets(
    rows: LabelledRows, start: int, stop: int, points: Array, _: Array, sums: Array
) -> None:
    """Add up the rows' offsets from their clusters' `points`, and after them their weights."""
    width = points.shape[1]
    for first in range(start, stop, COLUMN_STRETCH):
        span = range(np.uint64(first), np.uint64(min(first + COLUMN_STRETCH, stop)))
        for column in range(0, width * rows.by_columns, OCTET):
            for row in span:
                _add(rows, row, column, _from_columns(rows, row, column, points), sums)
        for row in span:
            sums[np.uint32(rows.labels[row]), width] += weight_of(rows.weights, row)
            for column in range(0, width * (not rows.by_columns), OCTET):
                _add(rows, row, column, _from_row(rows, row, column, points), sums)


@kernel
def add_distances(
    rows: LabelledRows, start: int, stop: int, points: Array, squares: Array, sums: Array
) -> None:
    """Add up the squared distances to the clusters' `points`, and the plain ones."""
    width, zeros = points.shape[1], splat(0.0, OCTET)
    for first in range(start, stop, COLUMN_STRETCH):
        span = range(np.uint64(first), np.uint64(min(first + COLUMN_STRETCH, stop)))
        for column in range(0, width * rows.by_columns, OCTET):
            for row in span:
                offsets, at = _from_columns(rows, row, column, points), (np.int64(row) - first, 0)
                before = load(squares, at, OCTET) if column else zeros
                store(squares, at, multiply_add(offsets, offsets, before))
        for row in span:
            found = load(squares, (np.int64(row) - first, 0), OCTET) if rows.by_columns else zeros
            for column in range(0, width * (not rows.by_columns), OCTET):
                offsets = _from_row(rows, row, column, points)
                found = multiply_add(offsets, offsets, found)
            weight, label = weight_of(rows.weights, row), np.uint32(rows.labels[row])
            sums[label, 0] += weight * simd.lane_sum(found)
            sums[label, 1] += weight * np.sqrt(simd.lane_sum(found))
