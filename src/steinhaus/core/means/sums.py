"""Exact sums of the rows in each cluster, and the means that follow from them.

Each value is cut into limbs at fixed binary places, coarse enough that a float64 adds up all
rows' limbs without rounding (Demmel and Nguyen, "Fast reproducible floating-point summation",
ARITH 2013). So only rows that change cluster need adding, in any order and on any thread.
"""

from typing import Any

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import OCTET, Centers, Csr, Moves, Sums
from steinhaus.core.scoring.distance import is_dense, precise_distance
from steinhaus.core.scoring.encode import encode_row
from steinhaus.jit.compiler import by_type, inline, kernel, subroutine
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import (
    bits,
    convert,
    fma,
    lane_numbers,
    lane_sum,
    load,
    load_first,
    lowest_bit,
    splat,
    store,
    store_first,
    where,
)

#: Scaled values stay below twice this. A row's weight is summed as a column that holds it.
UNIT = 2.0**30

#: Costs are summed in runs of this many rows, whichever thread takes them.
RUN = 256


@inline
def weight_of(weights: Array, row: int) -> float:
    """Empty weights stand for ones."""
    return weights[row] if len(weights) else 1.0


@inline
def _deposit(limbs: Array, rounders: Array, column: int, values: Any, sign: float) -> None:
    for limb in range(np.uint64(len(rounders))):
        part = values + rounders[limb] - rounders[limb]
        store(limbs, (limb, column), fma(part, sign, load(limbs, (limb, column), OCTET)))
        values = values - part


def _add_dense(
    rows: Array, row: int, weight: float, sign: float, centers: Centers, sums: Sums, place: Any
) -> None:
    n_columns, limbs, rounders = rows.shape[1], sums.limbs[place], sums.rounders
    for column in range(0, n_columns + 1, OCTET):
        if column == n_columns:
            _deposit_one(limbs, rounders, np.uint32(column), UNIT * weight, sign)
            break
        if column + OCTET <= n_columns:
            values = convert(load(rows, (row, column), OCTET), np.float64) * centers.frame.scale
        else:
            values = convert(load_first(rows, (row, column), OCTET, n_columns - column), np.float64)
            is_weight = lane_numbers(OCTET) == n_columns - column
            values = where(is_weight, UNIT, values * centers.frame.scale)
        product = values * weight
        _deposit(limbs, rounders, column, product, sign)
        if weight != 1:
            _deposit(limbs, rounders, column, fma(values, weight, product * -1), sign)


@inline
def _deposit_one(limbs: Array, rounders: Array, column: int, value: float, sign: float) -> None:
    for limb in range(np.uint64(len(rounders))):
        part = value + rounders[limb] - rounders[limb]
        limbs[limb, column] += sign * part
        value -= part


@subroutine
def add_sparse_row(
    rows: Csr,
    row: int,
    weight: float,
    sign: float,
    scale: float,
    n_columns: int,
    limbs: Array,
    rounders: Array,
) -> None:
    _deposit_one(limbs, rounders, n_columns, UNIT * weight, sign)
    for entry in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
        column, value = np.uint32(rows.indices[entry]), rows.data[entry] * scale
        _deposit_one(limbs, rounders, column, value * weight, sign)
        if weight != 1:
            error = lane_sum(fma(splat(value, 1), weight, -(value * weight)))
            _deposit_one(limbs, rounders, column, error, sign)


def _add_sparse(
    rows: Csr, row: int, weight: float, sign: float, centers: Any, sums: Sums, place: Any
) -> None:
    # Sums that would be far larger than the rows are not kept, but made when the centres move.
    if sums.limbs.shape[1]:
        n_columns, scale = centers.values.shape[1], centers.frame.scale
        add_sparse_row(rows, row, weight, sign, scale, n_columns, sums.limbs[place], sums.rounders)


@by_type
def add_row(rows: Any, *_: Any) -> Any:
    return _add_dense if is_dense(rows) else _add_sparse


@kernel
def tally_moves(
    rows: Any,
    start: int,
    stop: int,
    weights: Array,
    centers: Any,
    labels: Array,
    tallied: Array,
    sums: Sums,
    copy: int,
    cost_changes: Array,
) -> int:
    """Move each row from the sums of `tallied[row]`, if any, to those of `labels[row]`.

    Adds to `cost_changes`, per RUN, and returns how many rows of positive weight moved.
    """
    moved = 0
    for first in range(start, stop, LANES):
        count = min(LANES, stop - first)
        changed = bits(
            load_first(labels, first, LANES, count) != load_first(tallied, first, LANES, count)
        )
        cost_change = 0.0
        while changed:
            row = first + lowest_bit(changed)
            changed &= changed - 1
            cluster, weight, sign = labels[row], weight_of(weights, row), 1.0
            previous, tallied[row] = tallied[row], cluster
            moved += weight > 0
            if cluster < 0:
                cluster, previous, sign = previous, -1, -1.0
            while weight > 0 and cluster >= 0:
                add_row(rows, row, weight, sign, centers, sums, (copy, cluster))
                cost_change += sign * weight * precise_distance(rows, row, centers, cluster)
                if not sums.touched[copy, cluster]:
                    sums.touched[copy, cluster] = True
                cluster, previous, sign = previous, -1, -1.0
        cost_changes[first // RUN] += cost_change
    return moved


@inline
def add_limb(summed: tuple[Any, Any], part: Any) -> tuple[Any, Any]:
    """A sum is a rounded value and what that misses (Knuth's two-sum)."""
    total, missed = summed
    rounded = total + part
    absorbed = rounded - total
    return rounded, missed + ((total - (rounded - absorbed)) + (part - absorbed))


@inline
def sum_limbs(limbs: Array, column: int) -> tuple[Any, Any]:
    summed = load(limbs, (0, column), OCTET), splat(0.0, OCTET)
    for limb in range(1, len(limbs)):
        summed = add_limb(summed, load(limbs, (limb, column), OCTET))
    return summed


@inline
def weight_in(summed: tuple[Any, Any], n_columns: int) -> tuple[float, float]:
    """From the octet that holds the column after the last."""
    weight, missed = summed
    own_lane = lane_numbers(OCTET) == n_columns % OCTET
    return lane_sum(where(own_lane, weight, 0)) / UNIT, lane_sum(where(own_lane, missed, 0)) / UNIT


@subroutine
def total_weight(limbs: Array, n_columns: int) -> tuple[float, float]:
    return weight_in(sum_limbs(limbs, n_columns - n_columns % OCTET), n_columns)


@inline
def squared_octet(limbs: Array, column: int, n_columns: int) -> Any:
    """Part of a sum's squared length. Dividing by that length puts the mean on the unit sphere."""
    total = where(lane_numbers(OCTET) < n_columns - column, sum_limbs(limbs, column)[0], 0)
    return total * total


@inline
def write_mean(
    summed: tuple[Any, Any], column: int, weight: tuple[float, float], centers: Any, center: int
) -> tuple[Any, Any]:
    """Move one octet of a centre to the mean; return its squared shift and saving per weight.

    A second division step makes the mean of equal rows that very row.
    """
    values, scale, (total, missed) = centers.values, centers.frame.scale, summed
    count, per_weight = values.shape[1] - column, 1 / weight[0]
    mean = total * per_weight
    rest = (fma(mean, -weight[0], total) + missed - mean * weight[1]) * per_weight
    old = convert(load_first(values, (center, column), OCTET, count), np.float64) * scale
    rounded = convert((mean + rest) * (1 / scale), values.dtype)
    # Masked stores are slow on some processors.
    if count >= OCTET:
        store(values, (center, column), rounded)
    else:
        store_first(values, (center, column), rounded, count)
    new, inside = convert(rounded, np.float64) * scale, lane_numbers(OCTET) < count
    shift = where(inside, new - old, 0)
    return shift * shift, shift * ((mean - old + rest) + (mean - new + rest))


@subroutine
def merge_copies(sums: Sums, center: int) -> bool:
    """Gather a cluster's sums in the first copy; return whether any rows came or went."""
    touched, limbs = False, sums.limbs
    for copy in range(len(limbs)):
        if sums.touched[copy, center]:
            touched, sums.touched[copy, center] = True, False
            for limb in range(limbs.shape[2] if copy and limbs.shape[1] else 0):
                for column in range(0, limbs.shape[3], OCTET):
                    total, part = (0, center, limb, column), (copy, center, limb, column)
                    store(limbs, total, load(limbs, total, OCTET) + load(limbs, part, OCTET))
                    store(limbs, part, splat(0.0, OCTET))
    return touched


@kernel
def move_centers(
    sums: Sums, start: int, stop: int, centers: Centers, on_sphere: bool, moves: Moves
) -> None:
    """Move the touched centres to their means. The centre of an empty cluster stays."""
    n_columns = centers.values.shape[1]
    for center in range(start, stop):
        limbs, touched = sums.limbs[0, center], merge_copies(sums, center)
        shifts = savings = squares = splat(0.0, OCTET)
        weight = 0.0, 0.0
        if touched:
            weight = total_weight(limbs, n_columns)
            moves.weights[center] = weight[0] + weight[1]
            if on_sphere:
                for column in range(0, n_columns, OCTET):
                    squares = squares + squared_octet(limbs, column, n_columns)
                weight = np.sqrt(lane_sum(squares)) / centers.frame.scale, 0.0
            for column in range(0, n_columns if weight[0] > 0 else 0, OCTET):
                shift, saving = write_mean(
                    sum_limbs(limbs, column), column, weight, centers, center
                )
                shifts, savings = shifts + shift, savings + saving
            encode_row(centers.values, center, centers.frame, centers.words, centers.terms, center)
        moves.squared_shifts[center] = lane_sum(shifts)
        moves.savings[center] = lane_sum(savings) * weight[0]
