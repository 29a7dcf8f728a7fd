"""Lower bounds per group of centres (Yinyang) or per centre (Elkan).

A group is one tile of centres, and the rows that need it stream past it through the same
register-blocked loop that otherwise scores centres against a tile of rows.

Invariant: `upper[row]` is more than the distance to the row's centre, and a row's lower bound b is
less than the distance to each other centre that b covers.

Elkan, "Using the triangle inequality to accelerate k-means", ICML 2003; Ding, Zhao, Shen,
Musuvathi and Mytkowicz, "Yinyang k-means", ICML 2015.
"""

from typing import Any, NamedTuple

import numpy as np

from steinhaus.kernels.compiler.cpu import LANES
from steinhaus.kernels.compiler.jit import inline, kernel, subroutine
from steinhaus.kernels.compiler.simd import (
    bits,
    gather,
    lane_min,
    lane_numbers,
    load,
    load_first,
    lowest_bit,
    minimum,
    splat,
    store,
    store_selected,
    where,
)
from steinhaus.kernels.layouts import FLOOR, INFINITY, NORM, Array, Centers, Codes, Workspace
from steinhaus.kernels.pruning.nearby import DOWN, UP, root_below
from steinhaus.kernels.scoring.distance import challenge, rough_distance
from steinhaus.kernels.scoring.encode import encode_tile, fetch_row, prefetch_codes, prefetch_row
from steinhaus.kernels.scoring.scores import score_tile

# How many rows ahead memory is asked for.
_AHEAD = 4


class Groups(NamedTuple):
    members: Array  # the centres, LANES to a group; the last is repeated to fill its group
    places: Array  # where each centre is in `members`
    tile_words: Array
    tile_terms: Array
    shifts: Array  # per centre
    drifts: Array  # per bound: the largest shift of the centres that it covers
    upper: Array
    lower: Array  # [row // LANES, bound, row % LANES], so that a sweep takes LANES rows at once


class Batch(NamedTuple):
    """One thread's scratch for a run of rows. A row's slot is its place in the run."""

    words: Array
    terms: Array
    held: Array  # the rough squared distance to the label so far
    slots: Array  # of the rows that are being worked on
    scores: Array
    lowest: Array
    roots: Array


@kernel
def encode_groups(
    values: Array, start: int, stop: int, centers: Centers, groups: Groups, work: Workspace
) -> None:
    """Make tiles of the groups, through a workspace whose tiles are the groups' own."""
    for group in range(start, stop):
        encode_tile(values, groups.members, group, centers.frame, work)
        for lane in range(len(values) - group * LANES, LANES):
            groups.tile_terms[group, NORM, lane] = INFINITY


@inline
def _above(squared: float, centers: Centers) -> np.float32:
    return np.float32(squared * (1 + 2 * centers.frame.tolerance) + FLOOR)


@inline
def _list_lanes(lanes: int, row: int, start: int, stop: int, batch: Batch, count: int) -> int:
    """Append the slots of the given lanes of the tile at `row`."""
    real = (1 << min(LANES, stop - row)) - 1
    slots = lane_numbers(LANES) + (row - start)
    return count + store_selected(batch.slots, count, slots, lanes & real)


@subroutine
def _loosen(start: int, stop: int, labels: Array, groups: Groups, batch: Batch) -> int:
    """Let the bounds follow the centres, and list the rows for which one of them fails."""
    count = 0
    for row in range(start, stop, LANES):
        own = gather(groups.shifts, load_first(labels, row, LANES, stop - row))
        upper, least = (load(groups.upper, row, LANES) + own) * UP, splat(INFINITY, LANES)
        store(groups.upper, row, upper)
        for bound in range(len(groups.drifts)):
            place = row // LANES, bound, 0
            lower = load(groups.lower, place, LANES) * DOWN - groups.drifts[bound]
            store(groups.lower, place, lower)
            least = minimum(lower, least)
        count = _list_lanes(bits(least <= upper), row, start, stop, batch, count)
    return count


@subroutine
def _tighten(
    rows: Array,
    start: int,
    count: int,
    centers: Centers,
    labels: Array,
    groups: Groups,
    codes: Codes,
    batch: Batch,
) -> None:
    """Measure the listed rows' own distances, and fetch their words."""
    for position in range(-_AHEAD, count):
        if position + _AHEAD < count:
            prefetch_row(rows, start + batch.slots[position + _AHEAD])
            prefetch_codes(codes, start + batch.slots[position + _AHEAD])
        if position >= 0:
            slot = np.uint32(batch.slots[position])
            row = np.uint32(start + slot)
            batch.held[slot] = held = rough_distance(rows, row, centers, labels[row])
            groups.upper[row] = np.sqrt(_above(held, centers)) * UP
            fetch_row(rows, row, centers.frame, codes, batch, slot)


@inline
def _bounds_per_group(groups: Groups) -> int:
    return LANES if len(groups.drifts) == len(groups.members) else 1


@subroutine
def _list_waiting(start: int, stop: int, group: int, groups: Groups, batch: Batch) -> int:
    """List the rows for which a bound of the group fails."""
    count, n_bounds = 0, _bounds_per_group(groups)
    for row in range(start, stop, LANES):
        least = splat(INFINITY, LANES)
        for bound in range(group * n_bounds, (group + 1) * n_bounds):
            least = minimum(load(groups.lower, (row // LANES, bound, 0), LANES), least)
        failed = bits(least <= load(groups.upper, row, LANES))
        count = _list_lanes(failed, row, start, stop, batch, count)
    return count


@subroutine
def _renew_bounds(
    start: int, count: int, group: int, labels: Array, groups: Groups, batch: Batch
) -> None:
    """Take the group's bounds from the scores, leaving out each row's own centre."""
    members = load(groups.members, group * LANES, LANES)
    for position in range(count):
        own = members == labels[np.uint32(start + batch.slots[position])]
        scores = where(own, INFINITY, load(batch.scores, (position, 0), LANES))
        store(batch.scores, (position, 0), scores)
        batch.lowest[position] = lane_min(scores)
    for position in range(0, count, LANES):
        store(batch.lowest, position, root_below(load(batch.lowest, position, LANES)))
    for position in range(count):
        row = np.uint32(start + batch.slots[position])
        if _bounds_per_group(groups) == 1:
            groups.lower[row // LANES, group, row % LANES] = batch.lowest[position]
            continue
        store(batch.roots, 0, root_below(load(batch.scores, (position, 0), LANES)))
        for lane in range(LANES):
            groups.lower[row // LANES, group * LANES + lane, row % LANES] = batch.roots[lane]


@subroutine
def _recheck(
    rows: Array,
    row: int,
    slot: int,
    scores: Any,
    group: int,
    centers: Centers,
    labels: Array,
    groups: Groups,
    batch: Batch,
) -> int:
    """Let the group's contenders challenge the row's centre, the lowest score first."""
    members, lower = load(groups.members, group * LANES, LANES), groups.lower[row // LANES]
    lane, per_center, ties = row % LANES, _bounds_per_group(groups) > 1, 0
    lowest, lowest_loser = lane_min(scores), INFINITY
    while lowest <= _above(batch.held[slot], centers):
        holder = labels[row]
        rival = groups.members[group * LANES + lowest_bit(bits(scores == lowest))]
        winner, held, lost, tied = challenge(rows, row, centers, holder, batch.held[slot], rival)
        labels[row], batch.held[slot], ties = winner, held, ties + tied
        place = groups.places[holder + rival - winner]
        bound = (
            np.sqrt(np.float32(max(lost * (1 - 2 * centers.frame.tolerance) - FLOOR, 0.0))) * DOWN
        )
        if per_center:
            lower[place, lane], lower[groups.places[winner], lane] = bound, INFINITY
        elif place // LANES == group:
            lowest_loser = min(lowest_loser, bound)
        else:
            lower[place // LANES, lane] = min(lower[place // LANES, lane], bound)
        scores = where(members == rival, INFINITY, scores)
        lowest = lane_min(scores)
    groups.upper[row] = min(groups.upper[row], np.sqrt(_above(batch.held[slot], centers)) * UP)
    if not per_center:
        lower[group, lane] = min(lowest_loser, np.sqrt(lowest) * DOWN)
    return ties


@kernel
def assign_by_groups(
    rows: Array,
    start: int,
    stop: int,
    centers: Centers,
    labels: Array,
    groups: Groups,
    codes: Codes,
    batch: Batch,
) -> tuple[int, int, int]:
    """Improve on the labels where bounds fail; return the ties, rows and pairs that it took."""
    ties = n_unsettled = pairs = 0
    for first in range(start, stop, len(batch.held)):
        end = min(first + len(batch.held), stop)
        count = _loosen(first, end, labels, groups, batch)
        if count == 0:
            continue
        _tighten(rows, first, count, centers, labels, groups, codes, batch)
        n_unsettled += count
        for group in range(len(groups.tile_words)):
            count = _list_waiting(first, end, group, groups, batch)
            pairs += count * LANES
            score_tile(
                groups.tile_words,
                groups.tile_terms,
                group,
                batch.words,
                batch.terms,
                batch.slots,
                0,
                count,
                rows.shape[1],
                batch.scores,
            )
            _renew_bounds(first, count, group, labels, groups, batch)
            for position in range(count):
                slot = np.uint32(batch.slots[position])
                row = np.uint32(first + slot)
                if batch.lowest[position] <= groups.upper[row]:
                    scores = load(batch.scores, (position, 0), LANES)
                    ties += _recheck(rows, row, slot, scores, group, centers, labels, groups, batch)
    return ties, n_unsettled, pairs
