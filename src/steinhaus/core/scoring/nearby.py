"""Ruling out centres that lie far from a row's own centre.

By the triangle inequality, a row at distance r from centre a is at least d(a, b) - r from b.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment"

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import INFINITY, Centers, Workspace
from steinhaus.core.scoring.scores import list_all_centers, load_run, score_batch
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import Vector, load, splat, store, where

# Factors that outweigh the rounding of a few float32 operations.
UP, DOWN = np.float32(1 + 2.0**-20), np.float32(1 - 2.0**-20)


@inline
def root_below(squares: Vector) -> Vector:
    return simd.sqrt(simd.maximum(squares, 0)) * DOWN


@kernel
def bound_distances(
    points: Array, start: int, stop: int, centers: Centers, table: Array, work: Workspace
) -> None:
    """Set `table[center, point]` to at most their distance, for the first `len(table)` centres."""
    list_all_centers(centers, work)
    for first in range(start, stop, len(work.picked)):
        count = load_run(points, first, stop, centers, work)
        score_batch(points, count, centers, len(table), work)
        for slot in range(0, count, LANES):
            for center in range(len(table)):
                scores = load(work.scores, (slot // LANES, center, 0), LANES)
                store(table, (center, first + slot), root_below(scores))


@subroutine
def list_nearby(
    table: Array, center: int, n_others: int, reach: np.float32, work: Workspace
) -> tuple[int, np.float32]:
    """List the centres within `reach`; return their number, and the distance to the next."""
    count = 0
    beyond = splat(INFINITY, LANES)
    for first in range(0, n_others, LANES):
        real = simd.lane_numbers(LANES) < n_others - first
        distances = where(real, load(table, (center, first), LANES), INFINITY)
        beyond = simd.minimum(where(distances > reach, distances, INFINITY), beyond)
        near = simd.bits(distances <= reach) & simd.bits(real)
        count += simd.store_selected(work.candidates, count, simd.lane_numbers(LANES) + first, near)
    return count, simd.lane_min(beyond)


@subroutine
def sort_by_label(rows: Array, count: int, labels: Array, ordered: Array, starts: Array) -> None:
    """Sort `rows[:count]` by label, stably. Label j then begins at `ordered[starts[j]]`."""
    for label in range(len(starts)):
        starts[label] = 0
    for index in range(count):
        starts[np.uint32(labels[np.uint32(rows[index])])] += 1
    for label in range(1, len(starts)):
        starts[label] += starts[label - 1]
    for index in range(count - 1, -1, -1):
        label = np.uint32(labels[np.uint32(rows[index])])
        starts[label] -= 1
        ordered[np.uint32(starts[label])] = rows[index]


@kernel
def list_members(rows: Array, labels: Array, ordered: Array, starts: Array) -> None:
    sort_by_label(rows, len(rows), labels, ordered, starts)
