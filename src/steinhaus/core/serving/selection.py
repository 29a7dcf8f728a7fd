"""From one row's scores to its nearest few centres, exactly and in order.

The centres with the lowest scores are measured first. That puts a limit on the last distance
wanted, and of the other centres only those that score within the limit are measured.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment"

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import FLOOR, INFINITY, AnyCenters, Centers, Rows
from steinhaus.core.scoring.distance import exact_distance, rough_distance
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, subroutine
from steinhaus.jit.cpu import LANES, WIDTH
from steinhaus.jit.simd import load, splat, where

#: The scores of a row with a larger squared length may have overflowed.
LONGEST = np.float32(1e37)
_HIGHEST = np.finfo(np.float32).max


class Selection(NamedTuple):
    """One thread's scratch for choosing among scores."""

    scores: Array  # [row, centre]: at most the squared distances; infinite past the last centre
    listed: Array  # the centres to measure,
    measured: Array  # and their rough squared distances
    members: Array  # the nearest centres, at first as a heap with the farthest on top,
    squares: Array  # and their squared distances


@inline
def _is_clearly_less(square: float, other: float, centers: AnyCenters) -> bool:
    return bool(square * (1 + 4 * centers.frame.tolerance) < other)


@inline
def _is_nearer(
    rows: Rows, row: int, centers: AnyCenters, one: tuple[float, int], other: tuple[float, int]
) -> bool:
    """Compare two centres, each given with its rough distance, as the exact distances do."""
    if _is_clearly_less(min(one[0], other[0]), max(one[0], other[0]), centers) or one[0] == np.inf:
        return one[0] < other[0]
    first = exact_distance(rows, row, centers, one[1])
    second = exact_distance(rows, row, centers, other[1])
    return bool(first < second or (first == second and one[1] < other[1]))


@inline
def _entry(work: Selection, place: int) -> tuple[float, np.int32]:
    return work.squares[np.uint64(place)], work.members[np.uint64(place)]


@inline
def _set_entry(work: Selection, place: int, entry: tuple[float, int]) -> None:
    work.squares[np.uint64(place)], work.members[np.uint64(place)] = entry


@subroutine
def _replace_top(
    rows: Rows, row: int, centers: AnyCenters, entry: tuple[float, int], size: int, work: Selection
) -> None:
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            child += _is_nearer(rows, row, centers, _entry(work, child), _entry(work, child + 1))
        if not _is_nearer(rows, row, centers, entry, _entry(work, child)):
            break
        _set_entry(work, place, _entry(work, child))
        place = child
    _set_entry(work, place, entry)


@inline
def _limit(square: float, centers: AnyCenters) -> np.float32:
    """Return the highest score of a centre that may be nearer than this rough distance."""
    return min(np.float32(square * (1 + 2 * centers.frame.tolerance) + FLOOR), _HIGHEST)


@inline
def _list_lowest(scores: Array, n_centers: int, n: int, listed: Array) -> int:
    """List about n centres of low scores: in each group of tiles, the best of the best lanes."""
    n_groups = (n + WIDTH - 1) // WIDTH
    count = 0
    for group in range(n_groups):
        lowest, tiles = splat(INFINITY, LANES), splat(np.int32(0), LANES)
        first = group * LANES
        while first < n_centers:
            values = load(scores, first, LANES)
            lowest, tiles = simd.minimum(values, lowest), where(values < lowest, first, tiles)
            first += n_groups * LANES
        simd.store(listed, len(listed) - LANES, tiles + simd.lane_numbers(LANES))
        for _ in range(min(n, WIDTH)):
            least = simd.lane_min(lowest)
            if least == INFINITY:
                break
            lane = simd.lowest_bit(simd.bits(lowest == least))
            lowest = where(simd.lane_numbers(LANES) == lane, INFINITY, lowest)
            listed[count] = listed[len(listed) - LANES + lane]
            count += 1
    return count


@inline
def _list_within(
    scores: Array, n_centers: int, limit: np.float32, listed: Array, count: int
) -> int:
    for first in range(0, n_centers, LANES):
        within = simd.bits(load(scores, first, LANES) <= limit)
        # With few centres most tiles have one to list, and a branch would be mispredicted.
        if n_centers <= 64 * LANES or within:
            count += simd.store_selected(listed, count, simd.lane_numbers(LANES) + first, within)
    return count


@inline
def _order_by_counting(count: int, n: int, centers: AnyCenters, base: int, work: Selection) -> bool:
    """Order one vector of measured centres without branches; return False if two nearly tie."""
    margin = np.float32(1 + 8 * centers.frame.tolerance)
    squares = simd.convert(simd.load_first(work.measured, 0, LANES, count), np.float32)
    raised = squares * margin + FLOOR
    clearly_nearer = maybe_nearer = splat(np.int32(0), LANES)
    for at in range(np.uint64(count)):
        other = np.float32(work.measured[at])
        clearly_nearer = where(other * margin + FLOOR < squares, clearly_nearer + 1, clearly_nearer)
        maybe_nearer = where(other <= raised, maybe_nearer + 1, maybe_nearer)
    ranks = where(simd.lane_numbers(LANES) < count, clearly_nearer, n)
    if simd.bits(ranks < n) & simd.bits(maybe_nearer - ranks != 1):
        return False
    for place in range(n):
        at = np.uint64(simd.lowest_bit(simd.bits(ranks == place)))
        _set_entry(work, place, (work.measured[at], np.int32(base + work.listed[at])))
    return True


@subroutine
def _order_by_heap(
    rows: Rows, row: int, count: int, n: int, centers: AnyCenters, base: int, work: Selection
) -> None:
    """Put the n nearest of the measured centres in order."""
    for place in range(n):
        work.squares[place] = np.inf
    for at in range(count):
        entry = work.measured[at], np.int32(base + work.listed[at])
        if _is_nearer(rows, row, centers, entry, _entry(work, 0)):
            _replace_top(rows, row, centers, entry, n, work)
    for size in range(n - 1, 0, -1):
        last = _entry(work, size)
        _set_entry(work, size, _entry(work, 0))
        _replace_top(rows, row, centers, last, size, work)
    ties_previous = False
    for place in range(n):
        square, center = _entry(work, place)
        ties_next = place + 1 < n and not _is_clearly_less(square, work.squares[place + 1], centers)
        if ties_previous or ties_next:
            # Rough distances this close could be out of order.
            work.squares[place] = exact_distance(rows, row, centers, center)
        ties_previous = ties_next


@inline
def select_clear_winner(
    rows: Array,
    row: int,
    slot: int,
    centers: Centers,
    base: int,
    n_centers: int,
    distances: Array,
    labels: Array,
    work: Selection,
) -> bool:
    """Do as `select_nearest` for n=1 in one pass, or return False if two centres come close."""
    lowest = second = splat(INFINITY, LANES)
    tiles = splat(np.int32(0), LANES)
    for first in range(0, n_centers, LANES):
        values = load(work.scores, (slot, first), LANES)
        second = simd.minimum(simd.maximum(values, lowest), second)
        lowest, tiles = simd.minimum(values, lowest), where(values < lowest, first, tiles)
    is_least = lowest == simd.lane_min(lowest)
    lanes = simd.bits(is_least)
    if lanes & (lanes - 1):
        return False
    simd.store(work.listed, 0, tiles + simd.lane_numbers(LANES))
    center = work.listed[np.uint64(simd.lowest_bit(lanes))]
    square = rough_distance(rows, row, centers, base + center)
    distances[row, 0], labels[row, 0] = np.sqrt(square) / centers.frame.scale, center
    return not simd.bits(where(is_least, second, lowest) <= _limit(square, centers))


@subroutine
def select_nearest(
    rows: Rows,
    row: int,
    norm: np.float32,
    slot: int,
    centers: AnyCenters,
    base: int,
    n_centers: int,
    distances: Array,
    labels: Array,
    work: Selection,
) -> bool:
    """Fill `distances[row]` and `labels[row]` from `work.scores[slot]`, and the row's NORM term.

    The scores are of the `n_centers` centres from `base` on, and labels count from there.
    Returns False if a distance is not finite.
    """
    scores, listed, n = work.scores[slot], work.listed, labels.shape[1]
    if not norm < LONGEST:
        for center in range(len(scores)):
            scores[center] = 0 if center < n_centers else INFINITY
    count, farthest = 0, 0.0
    for is_rest in range(2):
        first = count
        if is_rest:
            limit = _limit(farthest if count >= n else np.inf, centers)
            count = _list_within(scores, n_centers, limit, listed, count)
        elif n_centers > n + 2:
            count = _list_lowest(scores, n_centers, n, listed)
        for at in range(np.uint64(first), np.uint64(count)):
            center = np.uint32(listed[at])
            scores[center] = INFINITY
            square = work.measured[at] = rough_distance(rows, row, centers, base + center)
            if not square < np.inf:
                return False
            farthest = max(farthest, square)
    if count > LANES or not _order_by_counting(count, n, centers, base, work):
        _order_by_heap(rows, row, count, n, centers, base, work)
    per_scale = 1 / centers.frame.scale
    for place in range(n):
        square, center = _entry(work, place)
        distances[row, place], labels[row, place] = np.sqrt(square) * per_scale, center - base
    return True
