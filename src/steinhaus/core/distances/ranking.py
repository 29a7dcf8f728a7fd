"""Kernels that find each row's two nearest targets. The earliest of equally near ones wins.

They write the targets' positions to `ranks[:, place]`, and their distances to `reaches[:, place]`.
"""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.distances.kernels import (
    MANHATTAN,
    SQUARED,
    TILE_ROWS,
    fill_lanes,
    finish,
    picked_lanes,
    sum_tile,
)
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, kernel
from steinhaus.jit.cpu import WIDTH
from steinhaus.jit.simd import Vector, convert, load, splat, store, where


@inline
def _none_yet() -> tuple[Vector, ...]:
    return splat(0.0, WIDTH), splat(0.0, WIDTH), splat(np.inf, WIDTH), splat(np.inf, WIDTH)


@inline
def _keep_two(kept: tuple[Vector, ...], found: Vector, target: float) -> tuple[Vector, ...]:
    best, runner_up, nearest, second = kept
    return (
        where(found < nearest, target, best),
        where(found < nearest, best, where(found < second, target, runner_up)),
        simd.minimum(found, nearest),
        simd.minimum(simd.maximum(found, nearest), second),
    )


@inline
def _write(
    kept: tuple[Vector, ...], places: Array, scratch: Array, ranks: Array, reaches: Array
) -> None:
    for part in range(4):
        store(scratch, (part, 0), kept[part])
    for lane in range(min(WIDTH, len(places))):
        for rank in range(2):
            ranks[rank, places[lane]] = scratch[rank, lane]
            reaches[rank, places[lane]] = scratch[2 + rank, lane]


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
    """Measure as `dense_distances` does, but with the rows in the lanes.

    `targets` holds `count` points times `scale`, in whole tiles. `scratch` has four rows of lanes,
    and one more for each column.
    """
    panel = scratch[4:]
    for first in range(0, len(picked), WIDTH):
        fill_lanes(rows, picked, first, scale, panel, 0)
        kept = _none_yet()
        for start in range(0, count, TILE_ROWS):
            if kind == MANHATTAN:
                sums = sum_tile(targets[start:], panel, MANHATTAN)
            else:
                sums = sum_tile(targets[start:], panel, SQUARED)
            for place in range(min(TILE_ROWS, count - start)):
                kept = _keep_two(kept, finish(sums[place], kind, unit), np.float64(start + place))
        _write(kept, places[first:], scratch, ranks, reaches)


@kernel
def rank_given(
    matrix: Array,
    transposed: bool,
    picked: Array,
    targets: Array,
    scratch: Array,
    places: Array,
    ranks: Array,
    reaches: Array,
) -> None:
    """Look the distances up. `scratch` has four rows of lanes."""
    for first in range(0, len(picked), WIDTH):
        rows, kept = picked_lanes(picked, first), _none_yet()
        for rank in range(len(targets)):
            if transposed:
                found = simd.gather(matrix[targets[rank]], rows)
            else:
                found = simd.gather_column(matrix, rows, targets[rank])
            kept = _keep_two(kept, convert(found, np.float64), np.float64(rank))
        _write(kept, places[first:], scratch, ranks, reaches)


@kernel
def rank_targets(
    distances: Array, first: int, count: int, places: Array, ranks: Array, reaches: Array
) -> None:
    """Take in a block whose first `count` columns are the targets from `first` on."""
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
