"""Squared distances between one row and one centre, in the frame's units."""

from typing import Any

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import OCTET, Centers, Csr, SparseCenters
from steinhaus.jit.argument_types import is_array
from steinhaus.jit.compiler import by_type, inline, kernel, subroutine
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import (
    convert,
    gather,
    lane_numbers,
    lane_sum,
    load,
    load_first,
    lowest_bit,
    multiply_add,
    pairwise_sum,
    prefetch,
    splat,
    where,
)

# Inside this range a float32 sum of squares has neither overflowed nor lost digits to underflow.
_SAFE_LOW, _SAFE_HIGH = 1e-25, 1e35


def is_dense(rows_type: Any) -> bool:
    return is_array(rows_type)


@inline
def dense_distance(rows: Array, row: int, points: Array, point: int, scale: float) -> float:
    """The definition of distance: float64 differences, summed in eight interleaved strands.

    Up to 128 columns this is also the order of `((x - c) ** 2).sum()` in NumPy.
    """
    n_columns = rows.shape[1]
    in_octets = n_columns - n_columns % OCTET
    total = 0.0
    if in_octets:
        strands = splat(0.0, OCTET)
        for column in range(0, in_octets, OCTET):
            own = convert(load(rows, (row, column), OCTET), np.float64)
            gaps = (own - convert(load(points, (point, column), OCTET), np.float64)) * scale
            strands = strands + gaps * gaps
        total = pairwise_sum(strands)
    for column in range(in_octets, n_columns):
        gap = (np.float64(rows[row, column]) - np.float64(points[point, column])) * scale
        total += gap * gap
    return total


def _dense_exact(rows: Array, row: int, centers: Centers, center: int) -> float:
    return dense_distance(rows, row, centers.values, center, centers.frame.scale)


def _sparse_exact(rows: Csr, row: int, centers: SparseCenters, center: int) -> float:
    """The bits of `dense_distance`, from only those octets in which either side has a value."""
    values, scale = centers.values, centers.frame.scale
    n_octets = values.shape[1] // OCTET
    entry, end = rows.indptr[row], rows.indptr[row + 1]
    strands = splat(0.0, OCTET)
    for word in range(centers.occupied.shape[1]):
        octets, ahead = centers.occupied[center, word], entry
        while ahead < end and rows.indices[ahead] // OCTET < 64 * (word + 1):
            octets |= 1 << (rows.indices[ahead] // OCTET % 64)
            ahead += 1
        while octets:
            octet = 64 * word + lowest_bit(octets)
            octets &= octets - 1
            if octet == n_octets:
                break
            own = splat(0.0, OCTET)
            while entry < end and rows.indices[entry] // OCTET == octet:
                own = where(
                    lane_numbers(OCTET) == rows.indices[entry] % OCTET, rows.data[entry], own
                )
                entry += 1
            gaps = (own - convert(load(values, (center, octet * OCTET), OCTET), np.float64)) * scale
            strands = strands + gaps * gaps
    total = pairwise_sum(strands)
    for column in range(n_octets * OCTET, values.shape[1]):
        value = 0.0
        if entry < end and rows.indices[entry] == column:
            value = np.float64(rows.data[entry])
            entry += 1
        gap = (value - np.float64(values[center, column])) * scale
        total += gap * gap
    return total


_sorted_exact = inline(_sparse_exact)


def _narrowed_exact(rows: Csr, row: int, centers: Any, center: int) -> float:
    """Narrowed rows have their entries in no order, and so go by way of a dense row."""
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
def _exact(rows: Any, row: Any, centers: Any, _: Any) -> Any:
    if is_dense(rows):
        return _dense_exact
    return _narrowed_exact if "spare_row" in centers.fields else _sparse_exact


@subroutine
def exact_distance(rows: Any, row: int, centers: Any, center: int) -> float:
    """The squared distance that decides labels."""
    return _exact(rows, row, centers, center)


def _dense_rough(rows: Array, row: int, centers: Centers, center: int) -> float:
    values, n_columns = centers.values, rows.shape[1]
    scale = rows.dtype.type(centers.frame.scale)
    last = (n_columns - 1) // LANES * LANES
    gaps = load_first(rows, (row, last), LANES, n_columns - last)
    gaps = (gaps - load_first(values, (center, last), LANES, n_columns - last)) * scale
    strands = gaps * gaps
    for column in range(0, last, LANES):
        gaps = (load(rows, (row, column), LANES) - load(values, (center, column), LANES)) * scale
        strands = multiply_add(gaps, gaps, strands)
    total = np.float64(lane_sum(strands))
    return total if _SAFE_LOW < total < _SAFE_HIGH else exact_distance(rows, row, centers, center)


@inline
def entries_and_values(rows: Csr, entry: int, stop: int, point: Array) -> tuple[Any, Any]:
    """An octet of a row's entries, and the point's values in their columns; zeros past `stop`."""
    count = min(stop - entry, OCTET)
    columns = convert(load_first(rows.indices, entry, OCTET, count), np.int32)
    values = where(lane_numbers(OCTET) < count, convert(gather(point, columns), np.float64), 0)
    return convert(load_first(rows.data, entry, OCTET, count), np.float64), values


def _sparse_rough(rows: Csr, row: int, centers: SparseCenters, center: int) -> float:
    scale, values = centers.frame.scale, centers.values[center]
    start, stop = np.int64(rows.indptr[row]), np.int64(rows.indptr[row + 1])
    insides = covers = splat(0.0, OCTET)
    for entry in range(start, stop, OCTET):
        own, others = entries_and_values(rows, entry, stop, values)
        gaps = (own - others) * scale
        insides = multiply_add(gaps, gaps, insides)
        covers = multiply_add(others * scale, others * scale, covers)
    inside, covered = lane_sum(insides), lane_sum(covers)
    total = inside + (centers.norms[center] - covered)
    # Below this share of the norm, the subtraction has cancelled too many digits.
    if total > 1e-3 * centers.norms[center]:
        return total
    return exact_distance(rows, row, centers, center)


@by_type
def rough_distance(rows: Any, *_: Any) -> Any:
    """A quicker squared distance, within a factor 1 +- tolerance of the exact one."""
    return _dense_rough if is_dense(rows) else _sparse_rough


@by_type
def precise_distance(rows: Any, *_: Any) -> Any:
    """A squared distance to about twelve digits, for costs rather than labels."""
    return _dense_exact if is_dense(rows) else _sparse_rough


@by_type
def _rough_error(rows: Any, centers: Any) -> Any:
    if is_dense(rows):
        return lambda rows, centers: centers.frame.tolerance
    # Sums in float64, whose cancellation `_sparse_rough` limits to three digits.
    return lambda rows, centers: 1e-12 * (centers.values.shape[1] + 16)


@inline
def challenge(
    rows: Any, row: int, centers: Any, holder: int, held: float, rival: int
) -> tuple[int, float, float, bool]:
    """Decide exactly whether `rival` is nearer than `holder`, whose rough distance is `held`.

    Returns the winner, its rough distance, the loser's, and whether the two were tied.
    """
    distance = rough_distance(rows, row, centers, rival)
    if abs(distance - held) <= 2 * _rough_error(rows, centers) * (distance + held):
        distance = exact_distance(rows, row, centers, rival)
        held = exact_distance(rows, row, centers, holder)
    if distance < held or (distance == held and rival < holder):
        return rival, distance, held, distance == held
    return holder, held, distance, distance == held


@kernel
def distances_to_own(
    rows: Any, start: int, stop: int, centers: Any, labels: Array, distances: Array
) -> None:
    """Fill `distances` with each row's squared distance to its centre."""
    for row in range(start, stop):
        distances[row] = precise_distance(rows, row, centers, labels[row])


@kernel
def all_distances(rows: Any, start: int, stop: int, centers: Any, distances: Array) -> None:
    """Fill `distances[row, center]`, unsquared and in the data's own units."""
    per_scale = 1 / centers.frame.scale
    for row in range(start, stop):
        for center in range(len(centers.values)):
            distances[row, center] = np.sqrt(rough_distance(rows, row, centers, center)) * per_scale


@kernel
def measure_members(rows: Any, picked: Array, labels: Array, centers: Any, squares: Array) -> None:
    """Fill `squares` with the squared distance from each row to the centre of its label."""
    last = np.uint64(len(picked)) - np.uint64(1)
    for index in range(np.uint64(len(picked))):
        prefetch_row(rows, np.uint32(picked[min(index + np.uint64(PREFETCH_ROWS), last)]))
        squares[index] = precise_distance(rows, np.uint32(picked[index]), centers, labels[index])


PREFETCH_ROWS = 8


@by_type
def prefetch_row(rows: Any, *_: Any) -> Any:
    return _fetch_dense if is_dense(rows) else _fetch_sparse


def _fetch_dense(rows: Array, row: int) -> None:
    prefetch(rows, (row, 0))
    prefetch(rows, (row, min(rows.shape[1] - 1, 32)))


def _fetch_sparse(rows: Csr, row: int) -> None:
    prefetch(rows.indptr, row)
