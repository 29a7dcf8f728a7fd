"""Tiles of distances between rows and targets, from float64 differences.

Targets lie side by side in the lanes of panels, so a distance is summed column by column and has
the same bits wherever in a tile it stands. Results go to `out[position of the row, target]`.
"""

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

# Below this share of a target's norm, a sparse distance has cancelled too many digits.
_CANCELLED = 1e-3


@inline
def _add_terms(totals: Vector, diffs: Vector, kind: int) -> Vector:
    return (
        totals + simd.absolute(diffs) if kind == MANHATTAN else multiply_add(diffs, diffs, totals)
    )


@inline
def _finish(totals: Vector, kind: int, unit: float) -> Vector | float:
    if kind == EUCLIDEAN:
        return simd.sqrt(totals) * unit
    return totals * unit * unit if kind == SQUARED else totals * unit


@inline
def _sum_tile(tile: Array, panels: Array, panel: int, kind: int) -> tuple[Vector, ...]:
    first = second = third = fourth = splat(0.0, WIDTH)
    for column in range(panels.shape[1]):
        targets = load(panels, (panel, column, 0), WIDTH)
        first = _add_terms(first, targets - tile[0, column], kind)
        second = _add_terms(second, targets - tile[1, column], kind)
        third = _add_terms(third, targets - tile[2, column], kind)
        fourth = _add_terms(fourth, targets - tile[3, column], kind)
    return first, second, third, fourth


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
                first, second, third, fourth = _sum_tile(tile, panels, panel, MANHATTAN)
            else:
                first, second, third, fourth = _sum_tile(tile, panels, panel, SQUARED)
            target = panel * WIDTH
            store(out, (start, target), _finish(first, kind, unit))
            store(out, (min(start + 1, last), target), _finish(second, kind, unit))
            store(out, (min(start + 2, last), target), _finish(third, kind, unit))
            store(out, (min(start + 3, last), target), _finish(fourth, kind, unit))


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
def sparse_distances(
    rows: Csr,
    picked: Array,
    scale: float,
    unit: float,
    targets: Csr,
    slots: Array,
    panels: Array,
    norms: Array,
    kind: int,
    out: Array,
) -> None:
    """Measure to targets whose column c is `panels[:, slots[c]]`, given their `norms`."""
    n_targets = len(targets.indptr) - 1
    for panel in range(len(panels)):
        first = panel * WIDTH
        whole = load(norms, first, WIDTH)
        for place in range(len(picked)):
            row = picked[place]
            inside = covered = splat(0.0, WIDTH)
            for entry in range(rows.indptr[row], rows.indptr[row + 1]):
                values = load(panels, (panel, slots[rows.indices[entry]], 0), WIDTH)
                inside = _add_terms(inside, values - rows.data[entry] * scale, kind)
                covered = _add_terms(covered, values, kind)
            totals = inside + (whole - covered)
            store(out, (place, first), totals)
            inexact = simd.bits(totals < whole * _CANCELLED)
            while inexact:
                target = first + simd.lowest_bit(inexact)
                inexact &= inexact - 1
                if target < n_targets:
                    out[place, target] = _merged_sum(rows, row, targets, target, scale, kind)
            store(out, (place, first), _finish(load(out, (place, first), WIDTH), kind, unit))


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
def given_distances(matrix: Array, picked: Array, targets: Array, out: Array) -> None:
    """Look the distances up. `targets` is as long as `out` is wide."""
    for first in range(0, len(picked), _LOOKUP_ROWS):
        for start in range(0, len(targets), WIDTH):
            # In a transposed view, neighbouring targets are not neighbours in memory.
            is_run = matrix.strides[1] == matrix.itemsize
            for lane in range(WIDTH):
                is_run &= targets[start + lane] == targets[start] + lane
            for place in range(first, min(first + _LOOKUP_ROWS, len(picked))):
                if is_run:
                    values = load(matrix, (picked[place], targets[start]), WIDTH)
                    store(out, (place, start), convert(values, np.float64))
                else:
                    for target in range(start, start + WIDTH):
                        out[place, target] = matrix[picked[place], targets[target]]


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
