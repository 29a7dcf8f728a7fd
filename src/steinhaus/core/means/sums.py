"""Exact sums of the rows in each cluster, and the means that follow from them.

Each value is cut into limbs at fixed binary places, coarse enough that a float64 adds up all
rows' limbs without rounding (Demmel and Nguyen, "Fast reproducible floating-point summation",
ARITH 2013). So only rows that change cluster need adding, in any order and on any thread.
"""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import OCTET, AnyCenters, Centers, Csr, Moves, Rows, Sums, by_layout
from steinhaus.core.scoring.distance import precise_distance
from steinhaus.core.scoring.encode import encode_row
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import Vector, convert, load, splat, store, where

#: Scaled values stay below twice this. A row's weight is summed as a column that holds it.
UNIT = 2.0**30

#: Costs are summed in runs of this many rows, whichever thread takes them.
RUN = 256


@inline
def weight_of(weights: Array, row: int) -> float:
    """Return a row's weight. Empty weights stand for ones."""
    return weights[row] if len(weights) else 1.0


@inline
def _add_to_limbs(limbs: Array, rounders: Array, column: int, values: Vector, sign: float) -> None:
    for limb in range(np.uint64(len(rounders))):
        part = values + rounders[limb] - rounders[limb]
        store(limbs, (limb, column), simd.fma(part, sign, load(limbs, (limb, column), OCTET)))
        values = values - part


def _add_dense(
    rows: Array,
    row: int,
    weight: float,
    sign: float,
    centers: Centers,
    sums: Sums,
    place: tuple[int, int],
) -> None:
    n_columns = rows.shape[1]
    limbs = sums.limbs[place]
    rounders = sums.rounders
    for column in range(0, n_columns + 1, OCTET):
        if column == n_columns:
            _add_value(limbs, rounders, np.uint32(column), UNIT * weight, sign)
            break
        if column + OCTET <= n_columns:
            values = convert(load(rows, (row, column), OCTET), np.float64) * centers.frame.scale
        else:
            values = convert(
                simd.load_first(rows, (row, column), OCTET, n_columns - column), np.float64
            )
            is_weight = simd.lane_numbers(OCTET) == n_columns - column
            values = where(is_weight, UNIT, values * centers.frame.scale)
        product = values * weight
        _add_to_limbs(limbs, rounders, column, product, sign)
        if weight != 1:
            _add_to_limbs(limbs, rounders, column, simd.fma(values, weight, product * -1), sign)


@inline
def _add_value(limbs: Array, rounders: Array, column: int, value: float, sign: float) -> None:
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
    _add_value(limbs, rounders, n_columns, UNIT * weight, sign)
    for entry in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
        column, value = np.uint32(rows.indices[entry]), rows.data[entry] * scale
        _add_value(limbs, rounders, column, value * weight, sign)
        if weight != 1:
            error = simd.lane_sum(simd.fma(splat(value, 1), weight, -(value * weight)))
            _add_value(limbs, rounders, column, error, sign)


def _add_sparse(
    rows: Csr,
    row: int,
    weight: float,
    sign: float,
    centers: AnyCenters,
    sums: Sums,
    place: tuple[int, int],
) -> None:
    n_columns = centers.values.shape[1]
    scale = centers.frame.scale
    add_sparse_row(rows, row, weight, sign, scale, n_columns, sums.limbs[place], sums.rounders)


add_row = by_layout(_add_dense, _add_sparse)


@kernel
def tally_moves(
    rows: Rows,
    start: int,
    stop: int,
    weights: Array,
    centers: AnyCenters,
    labels: Array,
    tallied: Array,
    sums: Sums,
    copy: int,
    cost_changes: Array,
) -> int:
    """Move each row from the sums of `tallied[row]`, if any, to those of `labels[row]`.

    Adds to `cost_changes`, per RUN, and returns how many rows of positive weight moved. If `sums`
    has limbs for no clusters, the rows are left to be summed later.
    """
    moved = 0
    for first in range(start, stop, LANES):
        count = min(LANES, stop - first)
        changed = simd.bits(
            simd.load_first(labels, first, LANES, count)
            != simd.load_first(tallied, first, LANES, count)
        )
        cost_change = 0.0
        while changed:
            row = first + simd.lowest_bit(changed)
            changed &= changed - 1
            cluster = labels[row]
            weight = weight_of(weights, row)
            sign = 1.0
            previous = tallied[row]
            tallied[row] = cluster
            moved += weight > 0
            if cluster < 0:
                cluster = previous
                previous = -1
                sign = -1.0
            while weight > 0 and cluster >= 0:
                if sums.limbs.shape[1]:
                    add_row(rows, row, weight, sign, centers, sums, (copy, cluster))
                cost_change += sign * weight * precise_distance(rows, row, centers, cluster)
                if not sums.touched[copy, cluster]:
                    sums.touched[copy, cluster] = True
                cluster = previous
                previous = -1
                sign = -1.0
        cost_changes[first // RUN] += cost_change
    return moved


@kernel
def sum_moves(
    rows: Rows,
    weights: Array,
    centers: AnyCenters,
    summed: Array,
    tallied: Array,
    sums: Sums,
    start: int,
    stop: int,
) -> None:
    """Bring the first copy's sums of the clusters from `start` to `stop` up to date.

    They hold the rows by the labels in `summed`, and are to hold them by those in `tallied`.
    """
    for first in range(0, len(tallied), LANES):
        old = simd.load_first(summed, first, LANES, len(tallied) - first)
        new = simd.load_first(tallied, first, LANES, len(tallied) - first)
        changed = simd.bits(old != new)
        for side in range(2 if changed else 0):
            labels = tallied if side else summed
            clusters = new if side else old
            owned = changed & ~simd.bits(clusters < start) & simd.bits(clusters < stop)
            while owned:
                row = first + simd.lowest_bit(owned)
                owned &= owned - 1
                weight = weight_of(weights, row)
                if weight > 0:
                    add_row(rows, row, weight, 2.0 * side - 1, centers, sums, (0, labels[row]))


@inline
def add_limb(summed: tuple[Vector, Vector], part: Vector) -> tuple[Vector, Vector]:
    """Add to a sum that is kept as a rounded value and its error (Knuth's two-sum)."""
    total, residual = summed
    rounded = total + part
    absorbed = rounded - total
    return rounded, residual + ((total - (rounded - absorbed)) + (part - absorbed))


@inline
def sum_limbs(limbs: Array, column: int) -> tuple[Vector, Vector]:
    summed = load(limbs, (0, column), OCTET), splat(0.0, OCTET)
    for limb in range(1, len(limbs)):
        summed = add_limb(summed, load(limbs, (limb, column), OCTET))
    return summed


@inline
def weight_in(summed: tuple[Vector, Vector], n_columns: int) -> tuple[float, float]:
    """Return the weight, from the summed octet that holds the column after the last."""
    weight, residual = summed
    is_weight = simd.lane_numbers(OCTET) == n_columns % OCTET
    return simd.lane_sum(where(is_weight, weight, 0)) / UNIT, simd.lane_sum(
        where(is_weight, residual, 0)
    ) / UNIT


@subroutine
def total_weight(limbs: Array, n_columns: int) -> tuple[float, float]:
    return weight_in(sum_limbs(limbs, n_columns - n_columns % OCTET), n_columns)


@inline
def squared_octet(limbs: Array, column: int, n_columns: int) -> Vector:
    """Return an octet's part of a sum's squared length, which scales a mean to length one."""
    total = where(simd.lane_numbers(OCTET) < n_columns - column, sum_limbs(limbs, column)[0], 0)
    return total * total


@inline
def write_mean(
    summed: tuple[Vector, Vector],
    column: int,
    weight: tuple[float, float],
    centers: AnyCenters,
    center: int,
) -> tuple[Vector, Vector]:
    """Move one octet of a centre to the mean; return its squared shift and saving per weight.

    A second division step makes the mean of equal rows that very row.
    """
    values, scale = centers.values, centers.frame.scale
    total, residual = summed
    count = values.shape[1] - column
    per_weight = 1 / weight[0]
    mean = total * per_weight
    rest = (simd.fma(mean, -weight[0], total) + residual - mean * weight[1]) * per_weight
    old = convert(simd.load_first(values, (center, column), OCTET, count), np.float64) * scale
    rounded = convert((mean + rest) * (1 / scale), values.dtype)
    # Masked stores are slow on some processors.
    if count >= OCTET:
        store(values, (center, column), rounded)
    else:
        simd.store_first(values, (center, column), rounded, count)
    new = convert(rounded, np.float64) * scale
    inside = simd.lane_numbers(OCTET) < count
    shift = where(inside, new - old, 0)
    return shift * shift, shift * ((mean - old + rest) + (mean - new + rest))


@subroutine
def merge_copies(sums: Sums, center: int) -> bool:
    """Gather a cluster's sums in the first copy; return whether any rows came or went."""
    touched = False
    limbs = sums.limbs
    for copy in range(len(limbs)):
        if sums.touched[copy, center]:
            touched = True
            sums.touched[copy, center] = False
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
        limbs = sums.limbs[0, center]
        touched = merge_copies(sums, center)
        shifts = savings = squares = splat(0.0, OCTET)
        weight = 0.0, 0.0
        if touched:
            weight = total_weight(limbs, n_columns)
            moves.weights[center] = weight[0] + weight[1]
            if on_sphere:
                for column in range(0, n_columns, OCTET):
                    squares = squares + squared_octet(limbs, column, n_columns)
                weight = np.sqrt(simd.lane_sum(squares)) / centers.frame.scale, 0.0
            for column in range(0, n_columns if weight[0] > 0 else 0, OCTET):
                shift, saving = write_mean(
                    sum_limbs(limbs, column), column, weight, centers, center
                )
                shifts, savings = shifts + shift, savings + saving
            encode_row(centers.values, center, centers.frame, centers.words, centers.terms, center)
        moves.squared_shifts[center] = simd.lane_sum(shifts)
        moves.savings[center] = simd.lane_sum(savings) * weight[0]
