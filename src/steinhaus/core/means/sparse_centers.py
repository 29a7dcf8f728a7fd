"""Writing the centres of sparse rows, at a cost that follows the values and not the columns."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import OCTET, Csr, Moves, SparseCenters, Sums
from steinhaus.core.means.sums import (
    add_sparse_row,
    merge_copies,
    squared_octet,
    sum_limbs,
    total_weight,
    weight_of,
    write_mean,
)
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.simd import Vector, bits, convert, lane_sum, load_first, lowest_bit, splat, store

_COLUMNS_PER_WORD = 64 * OCTET


@inline
def _mark(occupied: Array, center: int, column: int) -> None:
    occupied[center, column // _COLUMNS_PER_WORD] |= 1 << (column // OCTET % 64)


@inline
def _copy_to_columns(centers: SparseCenters, center: int, column: int, lanes: int) -> None:
    while lanes:
        changed = column + lowest_bit(lanes)
        lanes &= lanes - 1
        value = centers.values[center, changed] * centers.frame.scale
        centers.columns[changed, center] = value


@inline
def note_changes(centers: SparseCenters, center: int, column: int, lanes: int) -> None:
    """Update all but the norm after a direct write to these lanes of an octet of values."""
    if lanes:
        _mark(centers.occupied, center, column)
        if column + OCTET > len(centers.columns):
            _copy_to_columns(centers, center, column, lanes)
            return
        # Copying all beats guessing which.
        for lane in range(np.uint64(column), np.uint64(column + OCTET)):
            value = centers.values[np.uint64(center), lane] * centers.frame.scale
            centers.columns[lane, np.uint64(center)] = value


@inline
def _scaled_octet(centers: SparseCenters, center: int, column: int) -> Vector:
    values = load_first(centers.values, (center, column), OCTET, centers.values.shape[1] - column)
    return convert(values, np.float64) * centers.frame.scale


@subroutine
def _clear(centers: SparseCenters, center: int) -> None:
    for word in range(centers.occupied.shape[1]):
        octets = centers.occupied[center, word]
        centers.occupied[center, word] = 0
        while octets:
            first = word * _COLUMNS_PER_WORD + lowest_bit(octets) * OCTET
            octets &= octets - 1
            lanes = bits(_scaled_octet(centers, center, first) != 0)
            for column in range(first, min(first + OCTET, centers.values.shape[1])):
                centers.values[center, column] = 0
            _copy_to_columns(centers, center, first, lanes)


@inline
def _norm(centers: SparseCenters, center: int) -> float:
    """Return the squared norm, summed as in `move_sparse_centers` to get the same bits."""
    squares = splat(0.0, OCTET)
    for word in range(centers.occupied.shape[1]):
        octets = centers.occupied[center, word]
        while octets:
            column = word * _COLUMNS_PER_WORD + lowest_bit(octets) * OCTET
            octets &= octets - 1
            values = _scaled_octet(centers, center, column)
            squares = squares + values * values
    return lane_sum(squares)


@kernel
def place_sparse(centers: SparseCenters, slots: Array, rows: Csr, chosen: Array) -> None:
    """Put centre `slots[i]` on the row `chosen[i]`."""
    for index in range(len(slots)):
        center, row = slots[index], chosen[index]
        _clear(centers, center)
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            column = rows.indices[entry]
            centers.values[center, column] = rows.data[entry]
            _mark(centers.occupied, center, column)
            _copy_to_columns(centers, center, column, 1)
        centers.norms[center] = _norm(centers, center)


@subroutine
def _length(limbs: Array, centers: SparseCenters, center: int) -> float:
    squares = splat(0.0, OCTET)
    for word in range(centers.occupied.shape[1]):
        octets = centers.occupied[center, word]
        while octets:
            column = word * _COLUMNS_PER_WORD + lowest_bit(octets) * OCTET
            octets &= octets - 1
            squares = squares + squared_octet(limbs, column, centers.values.shape[1])
    return np.sqrt(lane_sum(squares))


@kernel
def move_sparse_centers(
    rows: Csr,
    weights: Array,
    members: Array,
    starts: Array,
    sums: Sums,
    start: int,
    stop: int,
    centers: SparseCenters,
    on_sphere: bool,
    moves: Moves,
    scratch: Array,
) -> None:
    """Move the touched centres to their means.

    If no sums are kept, each cluster is summed anew in `scratch`, which is left all zeros.
    """
    n_columns = centers.values.shape[1]
    scale = centers.frame.scale
    anew = len(members) > 0
    for center in range(start, stop):
        moves.squared_shifts[center] = moves.savings[center] = 0
        if not merge_copies(sums, center):
            continue
        limbs = scratch if anew else sums.limbs[0, center]
        if anew:
            for member in range(starts[center], starts[center + 1]):
                row = members[member]
                row_weight = weight_of(weights, row)
                add_sparse_row(rows, row, row_weight, 1.0, scale, n_columns, limbs, sums.rounders)
                for entry in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
                    _mark(centers.occupied, center, np.uint32(rows.indices[entry]))
        else:
            for column in range(0, n_columns, OCTET):
                _mark(centers.occupied, center, column)
        weight = total_weight(limbs, n_columns)
        moves.weights[center] = weight[0] + weight[1]
        if on_sphere:
            weight = _length(limbs, centers, center) / scale, 0.0
        shifts = savings = squares = splat(0.0, OCTET)
        for word in range(centers.occupied.shape[1] if weight[0] > 0 else 0):
            octets = centers.occupied[center, word]
            while octets:
                bit = lowest_bit(octets)
                octets &= octets - 1
                column = word * _COLUMNS_PER_WORD + bit * OCTET
                old = _scaled_octet(centers, center, column)
                shift, saving = write_mean(
                    sum_limbs(limbs, column), column, weight, centers, center
                )
                new = _scaled_octet(centers, center, column)
                shifts = shifts + shift
                savings = savings + saving
                squares = squares + new * new
                changed = bits(new < old) | bits(new > old)
                # Where many values change, copying all beats guessing which.
                is_whole = not anew and column + OCTET <= n_columns
                _copy_to_columns(centers, center, column, 255 if is_whole else changed)
                centers.occupied[center, word] ^= (bits(new != 0) == 0) << bit
                for limb in range(len(limbs) * anew):
                    store(limbs, (limb, column), splat(0.0, OCTET))
        for limb in range(len(limbs) * anew):
            limbs[limb, n_columns] = 0
        if weight[0] > 0:
            centers.norms[center] = lane_sum(squares)
            moves.squared_shifts[center] = lane_sum(shifts)
            moves.savings[center] = lane_sum(savings) * weight[0]
