"""Tiles of distances between rows and targets, from float64 differences.

Targets lie side by side in the lanes of panels, so a distance is summed column by column and has
the same bits wherever in a tile it stands. Results go to `out[position of the row, target]`.
"""

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import Csr
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.cpu import WIDTH
from steinhaus.jit.simd import Vector, convert, load, multiply_add, splat, store, where

EUCLIDEAN, SQUARED, MANHATTAN = range(3)

#: Rows that share each load of a panel.
TILE_ROWS = 4

# Rows of a given matrix that are read side by side, so that their cache misses overlap.
_LOOKUP_ROWS = 16

# Below this share of the two norms, a sparse distance has cancelled too many digits.
_CANCELLED = 1e-3


class SparseTargets(NamedTuple):
    """The rows `picked` of `points`. Their column c, times `scale`, is `panels[:, slots[c]]`."""

    points: Csr
    picked: Array
    slots: Array  # columns that no target uses share slot 0, which holds zeros
    panels: Array
    norms: Array
    scale: float
    kind: int


@inline
def add_terms(totals: Vector, diffs: Vector, kind: int) -> Vector:
    return (
        totals + simd.absolute(diffs) if kind == MANHATTAN else multiply_add(diffs, diffs, totals)
    )


@inline
def finish(totals: Vector, kind: int, unit: float) -> Vector | float:
    if kind == EUCLIDEAN:
        return simd.sqrt(totals) * unit
    return totals * unit * unit if kind == SQUARED else totals * unit


@inline
def _sum_tile(tile: Array, panel: Array, kind: int) -> tuple[Vector, ...]:
    first = second = third = fourth = splat(0.0, WIDTH)
    for column in range(np.uint64(len(panel))):
        targets = load(panel, (column, 0), WIDTH)
        first = add_terms(first, targets - tile[0, column], kind)
        second = add_terms(second, targets - tile[1, column], kind)
        third = add_terms(third, targets - tile[2, column], kind)
        fourth = add_terms(fourth, targets - tile[3, column], kind)
    return first, second, third, fourth


@subroutine
def _fill_lanes(
    points: Array, picked: Array, first: int, scale: float, panel: Array, lane: int
) -> None:
    places = convert(simd.lane_numbers(WIDTH), np.float64) + first
    places = convert(simd.minimum(places, len(picked) - 1), np.int32)
    rows = convert(simd.gather(picked, places), np.int32)
    for column in range(points.shape[1]):
        values = convert(simd.gather_column(points, rows, column), np.float64) * scale
        store(panel, (column, lane), convert(values, panel.dtype))


@kernel
def fill_panels(points: Array, picked: Array, scale: float, panels: Array) -> None:
    """Put the picked points into the lanes. Spare lanes repeat the last one."""
    lanes = panels.shape[2]
    for first in range(0, len(panels) * lanes, WIDTH):
        _fill_lanes(points, picked, first, scale, panels[first // lanes], first % lanes)


@kernel
def rank_dense(
    rows: Array,
    picked: Array,
    scale: float,
    unit: float,
    targets: Array,
    count: int,
    kind: int,
    scratch: Array,
    places: Array,
    ranks: Array,
    reaches: Array,
) -> None:
    """Do what `dense_distances` and `rank_targets` do, with the rows in the lanes.

    `targets` holds `count` points times `scale`, in whole tiles. `scratch` has four rows of lanes,
    and one more for each column.
    """
    outcomes, panel = scratch[:4], scratch[4:]
    for first in range(0, len(picked), WIDTH):
        _fill_lanes(rows, picked, first, scale, panel, 0)
        nearest = second = splat(np.inf, WIDTH)
        best = runner_up = splat(0.0, WIDTH)
        for start in range(0, count, TILE_ROWS):
            if kind == MANHATTAN:
                sums = _sum_tile(targets[start:], panel, MANHATTAN)
            else:
                sums = _sum_tile(targets[start:], panel, SQUARED)
            for place in range(min(TILE_ROWS, count - start)):
                found, target = finish(sums[place], kind, unit), np.float64(start + place)
                runner_up = where(found < nearest, best, where(found < second, target, runner_up))
                best = where(found < nearest, target, best)
                second = simd.minimum(simd.maximum(found, nearest), second)
                nearest = simd.minimum(found, nearest)
        results = best, runner_up, nearest, second
        for kept in range(4):
            store(outcomes, (kept, 0), results[kept])
        for lane in range(min(WIDTH, len(picked) - first)):
            for rank in range(2):
                ranks[rank, places[first + lane]] = outcomes[rank, lane]
                reaches[rank, places[first + lane]] = outcomes[2 + rank, lane]


@kernel
def dense_distances(
    rows: Array,
    picked: Array,
    scale: float,
    unit: float,
    panels: Array,
    kind: int,
    tile: Array,
    out: Array,
) -> None:
    """Measure to the targets in `panels[panel, column, lane]`, which are multiplied by `scale`.

    That is a power of two. Lengths between such points are multiplied by `unit`.
    """
    n_columns = rows.shape[1]
    last = len(picked) - 1
    for start in range(0, len(picked), TILE_ROWS):
        for place in range(TILE_ROWS):
            row = picked[min(start + place, last)]
            for column in range(0, n_columns, WIDTH):
                values = simd.load_first(rows, (row, column), WIDTH, n_columns - column)
                store(tile, (place, column), convert(values, np.float64) * scale)
        for panel in range(len(panels)):
            # With a constant kind, the loop over the columns has no branch.
            if kind == MANHATTAN:
                first, second, third, fourth = _sum_tile(tile, panels[panel], MANHATTAN)
            else:
                first, second, third, fourth = _sum_tile(tile, panels[panel], SQUARED)
            target = panel * WIDTH
            store(out, (start, target), finish(first, kind, unit))
            store(out, (min(start + 1, last), target), finish(second, kind, unit))
            store(out, (min(start + 2, last), target), finish(third, kind, unit))
            store(out, (min(start + 3, last), target), finish(fourth, kind, unit))


@subroutine
def _merged_sum(rows: Csr, row: int, targets: Csr, target: int, scale: float, kind: int) -> float:
    """Return the sum over every column in which either side has a value."""
    entry, end = rows.indptr[row], rows.indptr[row + 1]
    other, other_end = targets.indptr[target], targets.indptr[target + 1]
    total = 0.0
    while entry < end or other < other_end:
        column = rows.indices[entry] if entry < end else 2**62
        other_column = targets.indices[other] if other < other_end else 2**62
        diff = 0.0
        if column <= other_column:
            diff += rows.data[entry] * scale
            entry += 1
        if other_column <= column:
            diff -= targets.data[other] * scale
            other += 1
        total += abs(diff) if kind == MANHATTAN else diff * diff
    return total


@kernel
def sum_terms(rows: Csr, scale: float, kind: int, norms: Array) -> None:
    """Write each sparse row's sum of squares, or of magnitudes."""
    for row in range(len(norms)):
        total = 0.0
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            value = rows.data[entry] * scale
            total += abs(value) if kind == MANHATTAN else value * value
        norms[row] = total


@kernel
def spread_targets(targets: Csr, picked: Array, scale: float, slots: Array, panels: Array) -> int:
    """Give each column in use a slot above 0, and return their number. Fill any `panels`."""
    count = 0
    for place in range(len(picked)):
        for entry in range(targets.indptr[picked[place]], targets.indptr[picked[place] + 1]):
            column = targets.indices[entry]
            if len(panels):
                panels[place // WIDTH, slots[column], place % WIDTH] = targets.data[entry] * scale
            elif not slots[column]:
                count += 1
                slots[column] = count
    return count


@inline
def _add_shared(totals: Vector, rows: Csr, entry: int, at: SparseTargets, panel: int) -> Vector:
    """Add what the column of an entry takes off the sum of two norms: halved, for squares."""
    value = rows.data[np.uint64(entry)] * at.scale
    slot = at.slots[np.uint64(rows.indices[np.uint64(entry)])]
    values = load(at.panels, (panel, slot, 0), WIDTH)
    if at.kind == MANHATTAN:
        return totals + (simd.absolute(values) + abs(value) - simd.absolute(values - value))
    return multiply_add(values, value, totals)


@kernel
def sparse_distances(
    rows: Csr, norms: Array, picked: Array, at: SparseTargets, unit: float, out: Array
) -> None:
    """Measure by way of the rows' `norms`, and from differences where those cancel."""
    last = len(picked) - 1
    for panel in range(len(at.panels)):
        first = panel * WIDTH
        # Two rows at a time, so that one's additions need not wait for the other's.
        for start in range(0, len(picked), 2):
            one, other = picked[start], picked[min(start + 1, last)]
            entry, other_entry = np.int64(rows.indptr[one]), np.int64(rows.indptr[other])
            both = min(rows.indptr[one + 1] - entry, rows.indptr[other + 1] - other_entry)
            sums = other_sums = splat(0.0, WIDTH)
            for step in range(both):
                sums = _add_shared(sums, rows, entry + step, at, panel)
                other_sums = _add_shared(other_sums, rows, other_entry + step, at, panel)
            for place in range(start, min(start + 2, len(picked))):
                row, shared = picked[place], sums if place == start else other_sums
                for rest in range(rows.indptr[row] + both, rows.indptr[row + 1]):
                    shared = _add_shared(shared, rows, rest, at, panel)
                whole = load(at.norms, first, WIDTH) + norms[row]
                totals = whole - (shared if at.kind == MANHATTAN else shared + shared)
                store(out, (place, first), totals)
                inexact = simd.bits(totals < whole * _CANCELLED)
                while inexact:
                    target = first + simd.lowest_bit(inexact)
                    inexact &= inexact - 1
                    if target < len(at.picked):
                        out[place, target] = _merged_sum(
                            rows, row, at.points, at.picked[target], at.scale, at.kind
                        )
                store(out, (place, first), finish(load(out, (place, first), WIDTH), at.kind, unit))


@inline
def _gower_terms(
    value: float, panels: Array, panel: int, column: int, factors: Array, caps: Array
) -> Vector:
    diffs = simd.absolute(load(panels, (panel, column, 0), WIDTH) - value)
    return simd.minimum(caps[column], diffs * factors[column])


@kernel
def gower_distances(
    rows: Array,
    picked: Array,
    panels: Array,
    factors: Array,
    caps: Array,
    has_missing: bool,
    out: Array,
) -> None:
    """Write the mean of min(|difference| * factor, cap) over the columns without NaN, else 1."""
    for place in range(len(picked)):
        row = picked[place]
        for panel in range(len(panels)):
            totals = counts = splat(0.0, WIDTH)
            if has_missing:
                for column in range(rows.shape[1]):
                    terms = _gower_terms(rows[row, column], panels, panel, column, factors, caps)
                    totals = totals + where(terms == terms, terms, 0.0)
                    counts = counts + where(terms == terms, splat(1.0, WIDTH), 0.0)
            else:
                for column in range(rows.shape[1]):
                    totals = totals + _gower_terms(
                        rows[row, column], panels, panel, column, factors, caps
                    )
                counts = counts + rows.shape[1]
            store(out, (place, panel * WIDTH), where(counts > 0, totals / counts, 1.0))


@kernel
def given_distances(
    matrix: Array, transposed: bool, picked: Array, targets: Array, out: Array
) -> None:
    """Look the distances up. `targets` is as long as `out` is wide."""
    step = _LOOKUP_ROWS**2 if transposed else _LOOKUP_ROWS
    for first in range(0, len(picked), step):
        for start in range(0, len(targets), WIDTH):
            columns = convert(load(targets, start, WIDTH), np.int32)
            is_run = not simd.bits(columns != simd.lane_numbers(WIDTH) + targets[start])
            for place in range(first, min(first + step, len(picked))):
                if transposed:
                    values = simd.gather_column(matrix, columns, picked[place])
                elif is_run:
                    values = load(matrix, (picked[place], targets[start]), WIDTH)
                else:
                    values = simd.gather(matrix[picked[place]], columns)
                store(out, (place, start), convert(values, np.float64))


@kernel
def rank_given(
    matrix: Array,
    transposed: bool,
    picked: Array,
    targets: Array,
    places: Array,
    ranks: Array,
    reaches: Array,
) -> None:
    """Do what `rank_targets` does, with the distances looked up."""
    for index in range(len(picked)):
        ranks[0, places[index]] = ranks[1, places[index]] = 0
        reaches[0, places[index]] = reaches[1, places[index]] = np.inf
    for first in range(0, len(picked), _LOOKUP_ROWS):
        for rank in range(len(targets)):
            target = np.uint64(targets[rank])
            for index in range(first, min(first + _LOOKUP_ROWS, len(picked))):
                row, place = np.uint64(picked[index]), np.uint64(places[index])
                distance = matrix[target, row] if transposed else matrix[row, target]
                if distance < reaches[0, place]:
                    ranks[1, place], reaches[1, place] = ranks[0, place], reaches[0, place]
                    ranks[0, place], reaches[0, place] = rank, distance
                elif distance < reaches[1, place]:
                    ranks[1, place], reaches[1, place] = rank, distance


@kernel
def place_twice(block: Array, row: int, column: int, matrix: Array) -> None:
    """Copy a block of distances to `matrix[row:, column:]`, and its transpose to the other side."""
    for first in range(0, len(block), WIDTH):
        count = min(len(block) - first, WIDTH)
        places = convert(simd.lane_numbers(WIDTH), np.float64) + first
        rows = convert(simd.minimum(places, len(block) - 1), np.int32)
        for start in range(0, block.shape[1], WIDTH):
            for place in range(first, first + count):
                store(matrix, (row + place, column + start), load(block, (place, start), WIDTH))
        for target in range(min(block.shape[1], len(matrix) - column)):
            values = simd.gather_column(block, rows, target)
            simd.store_first(matrix, (column + target, row + first), values, count)


@kernel
def rank_targets(
    distances: Array, first: int, count: int, places: Array, ranks: Array, reaches: Array
) -> None:
    """Keep each row's two nearest targets in `ranks[:, place]`, and their distances in `reaches`.

    The first `count` columns of `distances` are the targets from `first` on. The earliest of
    equally near ones wins.
    """
    for row in range(len(places)):
        place = places[row]
        best = runner_up = np.int32(0)
        nearest = second = np.inf
        if first:
            best, runner_up = ranks[0, place], ranks[1, place]
            nearest, second = reaches[0, place], reaches[1, place]
        lows = highs = splat(np.inf, WIDTH)
        low_at = high_at = splat(0.0, WIDTH)
        targets = convert(simd.lane_numbers(WIDTH), np.float64) + first
        for column in range(0, count, WIDTH):
            found = where(targets < first + count, load(distances, (row, column), WIDTH), np.inf)
            high_at = where(found < lows, low_at, where(found < highs, targets, high_at))
            low_at = where(found < lows, targets, low_at)
            lows, highs = simd.minimum(found, lows), simd.minimum(simd.maximum(found, lows), highs)
            targets = targets + WIDTH
        for _ in range(2):
            least = simd.lane_min(lows)
            target = simd.lane_min(where(lows == least, low_at, np.inf))
            if least < nearest:
                runner_up = best
                second = nearest
                best = np.int32(target)
                nearest = least
            elif least < second:
                runner_up = np.int32(target)
                second = least
            is_taken = low_at == target
            lows, low_at = where(is_taken, highs, lows), where(is_taken, high_at, low_at)
        ranks[0, place], ranks[1, place] = best, runner_up
        reaches[0, place], reaches[1, place] = nearest, second
