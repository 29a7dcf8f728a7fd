"""Ruling out centres that lie far from a row's own centre.

By the triangle inequality, a row at distance r from centre a is at least gap(a, b) - r from b.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment"

from typing import Any

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import INFINITY, Centers, Workspace
from steinhaus.core.scoring.scores import list_all_centers, load_run, score_batch
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import (
    bits,
    lane_min,
    lane_numbers,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    store_selected,
    where,
)

# Factors that outweigh the rounding of a few float32 operations.
UP, DOWN = np.float32(1 + 2.0**-20), np.float32(1 - 2.0**-20)


@inline
def root_below(squares: Any) -> Any:
    return sqrt(maximum(squares, 0)) * DOWN


@kernel
def measure_gaps(
    points: Array, start: int, stop: int, centers: Centers, gaps: Array, work: Workspace
) -> None:
    """Set `gaps[center, point]` to at most their distance, for the first `len(gaps)` centres."""
    list_all_centers(centers, work)
    for first in range(start, stop, len(work.picked)):
        count = load_run(points, first, stop, centers, work)
        score_batch(points, count, centers, len(gaps), work)
        for slot in range(0, count, LANES):
            for center in range(len(gaps)):
                scores = load(work.scores, (slot // LANES, center, 0), LANES)
                store(gaps, (center, first + slot), root_below(scores))


@subroutine
def list_nearby(
    gaps: Array, center: int, n_others: int, reach: np.float32, work: Workspace
) -> tuple[int, np.float32]:
    """List those within `reach` of `center` as candidates; return how many, and the next gap."""
    count, beyond = 0, splat(INFINITY, LANES)
    for first in range(0, n_others, LANES):
        real = lane_numbers(LANES) < n_others - first
        distances = where(real, load(gaps, (center, first), LANES), INFINITY)
        beyond = minimum(where(distances > reach, distances, INFINITY), beyond)
        near = bits(distances <= reach) & bits(real)
        count += store_selected(work.candidates, count, lane_numbers(LANES) + first, near)
    return count, lane_min(beyond)


@subroutine
def sort_by_label(rows: Array, count: int, labels: Array, ordered: Array, starts: Array) -> None:
    """A stable counting sort of `rows[:count]`; label j then begins at `ordered[starts[j]]`."""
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
