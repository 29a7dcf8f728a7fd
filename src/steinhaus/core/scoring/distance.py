"""Squared distances between one row and one centre, in the frame's units."""

from typing import Any

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.tuning import PREFETCH_ROWS
from steinhaus.core.layouts import OCTET, AnyCenters, Centers, Csr, Rows, SparseCenters, by_layout
from steinhaus.jit import simd
from steinhaus.jit.argument_types import ArgumentType, is_array
from steinhaus.jit.compiler import Function, by_type, inline, kernel, subroutine
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import Vector, convert, load, multiply_add, splat, where

#: Inside this range a float32 sum of squares has neither overflowed nor lost digits to underflow.
SAFE_LOW, SAFE_HIGH = 1e-25, 1e35


is_dense = is_array


@inline
def dense_distance(rows: Array, row: int, points: Array, point: int, scale: float) -> float:
    """Return the squared distance as it is defined: in float64, in eight interleaved sums.

    Up to 128 columns this is also the order of `((x - c) ** 2).sum()` in NumPy.
    """
    n_columns = rows.shape[1]
    in_octets = n_columns - n_columns % OCTET
    total = 0.0
    if in_octets:
        sums = splat(0.0, OCTET)
        for column in range(0, in_octets, OCTET):
            part = convert(load(rows, (row, column), OCTET), np.float64)
            diffs = (part - convert(load(points, (point, column), OCTET), np.float64)) * scale
            sums = sums + diffs * diffs
        total = simd.pairwise_sum(sums)
    for column in range(in_octets, n_columns):
        diff = (np.float64(rows[row, column]) - np.float64(points[point, column])) * scale
        total += diff * diff
    return total


def _dense_exact(rows: Array, row: int, centers: Centers, center: int) -> float:
    return dense_distance(rows, row, centers.values, center, centers.frame.scale)


def _sparse_exact(rows: Csr, row: int, centers: SparseCenters, center: int) -> float:
    """Return the bits of `dense_distance`, reading only the octets that are not all zero."""
    values, scale = centers.values, centers.frame.scale
    n_octets = values.shape[1] // OCTET
    entry, end = rows.indptr[row], rows.indptr[row + 1]
    sums = splat(0.0, OCTET)
    for word in range(centers.occupied.shape[1]):
        octets = centers.occupied[center, word]
        ahead = entry
        while ahead < end and rows.indices[ahead] // OCTET < 64 * (word + 1):
            octets |= 1 << (rows.indices[ahead] // OCTET % 64)
            ahead += 1
        while octets:
            octet = 64 * word + simd.lowest_bit(octets)
            octets &= octets - 1
            if octet == n_octets:
                break
            part = splat(0.0, OCTET)
            while entry < end and rows.indices[entry] // OCTET == octet:
                part = where(
                    simd.lane_numbers(OCTET) == rows.indices[entry] % OCTET, rows.data[entry], part
                )
                entry += 1
            diffs = (
                part - convert(load(values, (center, octet * OCTET), OCTET), np.float64)
            ) * scale
            sums = sums + diffs * diffs
    total = simd.pairwise_sum(sums)
    for column in range(n_octets * OCTET, values.shape[1]):
        value = 0.0
        if entry < end and rows.indices[entry] == column:
            value = np.float64(rows.data[entry])
            entry += 1
        diff = (value - np.float64(values[center, column])) * scale
        total += diff * diff
    return total


_sorted_exact = inline(_sparse_exact)


def _narrowed_exact(rows: Csr, row: int, centers: Any, center: int) -> float:
    """Measure by way of a dense row, as narrowed rows have their entries in no order."""
    spare = centers.spare_row
    if not len(spare):
        return _sorted_exact(rows, row, centers, center)
    for entry in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
        spare[0, np.uint32(rows.indices[entry])] = rows.data[entry]
    total = dense_distance(spare, 0, centers.values, center, centers.frame.scale)
    for entry in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
        spare[0, np.uint32(rows.indices[entry])] = 0
    return total


@by_type
def _exact(
    rows: ArgumentType, row: ArgumentType, centers: ArgumentType, _: ArgumentType
) -> Function:
    if is_dense(rows):
        return _dense_exact
    return _narrowed_exact if "spare_row" in centers.fields else _sparse_exact


@subroutine
def exact_distance(rows: Rows, row: int, centers: AnyCenters, center: int) -> float:
    """Return the squared distance that decides labels."""
    return _exact(rows, row, centers, center)


def _dense_rough(rows: Array, row: int, centers: Centers, center: int) -> float:
    values = centers.values
    n_columns = rows.shape[1]
    scale = rows.dtype.type(centers.frame.scale)
    last = (n_columns - 1) // LANES * LANES
    diffs = simd.load_first(rows, (row, last), LANES, n_columns - last)
    diffs = (diffs - simd.load_first(values, (center, last), LANES, n_columns - last)) * scale
    sums = diffs * diffs
    for column in range(0, last, LANES):
        diffs = (load(rows, (row, column), LANES) - load(values, (center, column), LANES)) * scale
        sums = multiply_add(diffs, diffs, sums)
    total = np.float64(simd.lane_sum(sums))
    return total if SAFE_LOW < total < SAFE_HIGH else exact_distance(rows, row, centers, center)


@inline
def entries_and_values(rows: Csr, entry: int, stop: int, point: Array) -> tuple[Vector, Vector]:
    """Return an octet of entries and the point's values in their columns, zero past `stop`."""
    count = min(stop - entry, OCTET)
    columns = convert(simd.load_first(rows.indices, entry, OCTET, count), np.int32)
    values = where(
        simd.lane_numbers(OCTET) < count, convert(simd.gather(point, columns), np.float64), 0
    )
    return convert(simd.load_first(rows.data, entry, OCTET, count), np.float64), values


def _sparse_rough(rows: Csr, row: int, centers: SparseCenters, center: int) -> float:
    scale, values = centers.frame.scale, centers.values[center]
    start, stop = np.int64(rows.indptr[row]), np.int64(rows.indptr[row + 1])
    insides = covers = splat(0.0, OCTET)
    for entry in range(start, stop, OCTET):
        part, others = entries_and_values(rows, entry, stop, values)
        diffs = (part - others) * scale
        insides = multiply_add(diffs, diffs, insides)
        covers = multiply_add(others * scale, others * scale, covers)
    inside, covered = simd.lane_sum(insides), simd.lane_sum(covers)
    total = inside + (centers.norms[center] - covered)
    # Below this share of the norm, the subtraction has cancelled too many digits.
    if total > 1e-3 * centers.norms[center]:
        return total
    return exact_distance(rows, row, centers, center)


#: A quicker squared distance, within a factor 1 +- tolerance of the exact one.
rough_distance = by_layout(_dense_rough, _sparse_rough)


#: A squared distance to about twelve digits, for costs rather than labels.
precise_distance = by_layout(_dense_exact, _sparse_rough)


# Sparse rows are summed in float64, whose cancellation `_sparse_rough` limits to three digits.
_rough_error = by_layout(
    lambda rows, centers: centers.frame.tolerance,
    lambda rows, centers: 1e-12 * (centers.values.shape[1] + 16),
)


@inline
def compare_exactly(
    rows: Rows, row: int, centers: AnyCenters, label: int, best: float, other: int
) -> tuple[int, float, float, bool]:
    """Decide exactly whether `other` is nearer than `label`, whose rough distance is `best`.

    Returns the winner, its rough distance, the loser's, and whether the two were tied.
    """
    distance = rough_distance(rows, row, centers, other)
    if abs(distance - best) <= 2 * _rough_error(rows, centers) * (distance + best):
        distance = exact_distance(rows, row, centers, other)
        best = exact_distance(rows, row, centers, label)
    if distance < best or (distance == best and other < label):
        return other, distance, best, distance == best
    return label, best, distance, distance == best


@kernel
def distances_to_own(
    rows: Rows, start: int, stop: int, centers: AnyCenters, labels: Array, distances: Array
) -> None:
    """Fill `distances` with each row's squared distance to its centre."""
    for row in range(start, stop):
        distances[row] = precise_distance(rows, row, centers, labels[row])


@kernel
def measure_members(
    rows: Rows, picked: Array, labels: Array, centers: AnyCenters, squares: Array
) -> None:
    """Fill `squares` with the squared distance from each row to the centre of its label."""
    last = np.uint64(len(picked)) - np.uint64(1)
    for index in range(np.uint64(len(picked))):
        prefetch_row(rows, np.uint32(picked[min(index + np.uint64(PREFETCH_ROWS), last)]))
        squares[index] = precise_distance(rows, np.uint32(picked[index]), centers, labels[index])


def _fetch_dense(rows: Array, row: int) -> None:
    simd.prefetch(rows, (row, 0))
    simd.prefetch(rows, (row, min(rows.shape[1] - 1, 32)))


def _fetch_sparse(rows: Csr, row: int) -> None:
    simd.prefetch(rows.indptr, row)


prefetch_row = by_layout(_fetch_dense, _fetch_sparse)
