"""Tiles of distances between rows and targets, from float64 differences.

Targets lie side by side in the lanes of panels, so a distance is summed column by column and has
the same bits wherever in a tile it stands. Results go to `out[position of the row, target]`.
"""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.cpu import WIDTH
from steinhaus.jit.simd import Vector, convert, load, multiply_add, splat, store, where

EUCLIDEAN, SQUARED, MANHATTAN = range(3)

#: Rows that share each load of a panel.
TILE_ROWS = 4

# Rows of a given matrix that are read side by side, so that their cache misses overlap.
_LOOKUP_ROWS = 16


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
def sum_tile(tile: Array, panel: Array, kind: int) -> tuple[Vector, ...]:
    first = second = third = fourth = splat(0.0, WIDTH)
    for column in range(np.uint64(len(panel))):
        targets = load(panel, (column, 0), WIDTH)
        first = add_terms(first, targets - tile[0, column], kind)
        second = add_terms(second, targets - tile[1, column], kind)
        third = add_terms(third, targets - tile[2, column], kind)
        fourth = add_terms(fourth, targets - tile[3, column], kind)
    return first, second, third, fourth


@inline
def picked_lanes(picked: Array, first: int) -> Vector:
    """Return `picked[first:]` as int32. Spare lanes repeat the last."""
    places = convert(simd.lane_numbers(WIDTH), np.float64) + first
    places = convert(simd.minimum(places, len(picked) - 1), np.int32)
    return convert(simd.gather(picked, places), np.int32)


@subroutine
def fill_lanes(
    points: Array, picked: Array, first: int, scale: float, panel: Array, lane: int
) -> None:
    rows = picked_lanes(picked, first)
    for column in range(points.shape[1]):
        values = convert(simd.gather_column(points, rows, column), np.float64) * scale
        store(panel, (column, lane), convert(values, panel.dtype))


@kernel
def fill_panels(points: Array, picked: Array, scale: float, panels: Array) -> None:
    """Put the picked points into the lanes. Spare lanes repeat the last one."""
    lanes = panels.shape[2]
    for first in range(0, len(panels) * lanes, WIDTH):
        fill_lanes(points, picked, first, scale, panels[first // lanes], first % lanes)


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
                first, second, third, fourth = sum_tile(tile, panels[panel], MANHATTAN)
            else:
                first, second, third, fourth = sum_tile(tile, panels[panel], SQUARED)
            target = panel * WIDTH
            store(out, (start, target), finish(first, kind, unit))
            store(out, (min(start + 1, last), target), finish(second, kind, unit))
            store(out, (min(start + 2, last), target), finish(third, kind, unit))
            store(out, (min(start + 3, last), target), finish(fourth, kind, unit))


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
def place_twice(block: Array, row: int, column: int, matrix: Array) -> None:
    """Copy a block of distances to `matrix[row:, column:]`, and its transpose to the other side."""
    for first in range(0, len(block), WIDTH):
        count = min(len(block) - first, WIDTH)
        rows = where(simd.lane_numbers(WIDTH) < count, simd.lane_numbers(WIDTH) + first, first)
        for start in range(0, block.shape[1], WIDTH):
            for place in range(first, first + count):
                store(matrix, (row + place, column + start), load(block, (place, start), WIDTH))
        for target in range(min(block.shape[1], len(matrix) - column)):
            values = simd.gather_column(block, rows, target)
            simd.store_first(matrix, (column + target, row + first), values, count)
