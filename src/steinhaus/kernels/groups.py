"""Lower bounds per group of centres (Yinyang) or per centre (Elkan).

A group is one tile of centres, and the rows that need it stream past it through the same
register-blocked loop that otherwise scores centres against a tile of rows.

Invariant: `upper[row]` is more than the distance to the row's centre, and `lower[row, b]` is
less than the distance to each other centre that bound b covers.

Elkan, "Using the triangle inequality to accelerate k-means", ICML 2003; Ding, Zhao, Shen,
Musuvathi and Mytkowicz, "Yinyang k-means", ICML 2015.
"""

from typing import NamedTuple

import numpy as np

from steinhaus.kernels.cpu import LANES, WIDTH
from steinhaus.kernels.distance import challenge, rough_distance
from steinhaus.kernels.encode import encode_row, encode_tile
from steinhaus.kernels.jit import inline, kernel, subroutine
from steinhaus.kernels.layouts import FLOOR, INFINITY, NORM, Array, Centers, Workspace
from steinhaus.kernels.nearby import DOWN, UP, root_below
from steinhaus.kernels.scores import score_tile
from steinhaus.kernels.simd import (
    bits,
    lane_min,
    lane_numbers,
    load,
    load_first,
    lowest_bit,
    minimum,
    splat,
    store,
    store_first,
    where,
)


class Groups(NamedTuple):
    members: Array  # the centres, LANES to a group; the last is repeated to fill its group
    places: Array  # where each centre is in `members`
    tile_words: Array
    tile_terms: Array
    shifts: Array  # per centre
    drifts: Array  # per bound: the largest shift of the centres that it covers
    upper: Array
    lower: Array


class Waiting(NamedTuple):
    """One thread's scratch: a batch of rows, each in a slot, that wait for some groups."""

    words: Array
    terms: Array
    rows: Array
    held: Array  # the rough squared distance to the label so far
    slots: Array  # [group, position]
    counts: Array  # per group
    scores: Array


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
def _is_per_center(groups: Groups) -> bool:
    return len(groups.drifts) == len(groups.members)


@inline
def _above(squared: float, centers: Centers) -> np.float32:
    return np.float32(squared * (1 + 2 * centers.frame.tolerance) + FLOOR)


@inline
def _loosen(groups: Groups, row: int) -> np.float32:
    """Subtract the drifts from a row's lower bounds and return the least of them."""
    n_bounds, least = len(groups.drifts), splat(INFINITY, WIDTH)
    for first in range(0, n_bounds, WIDTH):
        count = n_bounds - first
        lower = load_first(groups.lower, (row, first), WIDTH, count) * DOWN
        lower = lower - load_first(groups.drifts, first, WIDTH, count)
        store_first(groups.lower, (row, first), lower, count)
        least = minimum(where(lane_numbers(WIDTH) < count, lower, INFINITY), least)
    return lane_min(least)


@inline
def _enqueue(groups: Groups, row: int, waiting: Waiting, slot: int) -> None:
    """Add the slot to the list of each group in which a bound fails."""
    n_bounds, per_center = len(groups.drifts), _is_per_center(groups)
    for first in range(0, n_bounds, LANES):
        lower = load_first(groups.lower, (row, first), LANES, n_bounds - first)
        failed = bits(lower <= groups.upper[row]) & bits(lane_numbers(LANES) < n_bounds - first)
        if per_center:
            group = first // LANES
            waiting.slots[group, waiting.counts[group]] = slot
            waiting.counts[group] += failed != 0
            continue
        while failed:
            group = first + lowest_bit(failed)
            failed &= failed - 1
            waiting.slots[group, waiting.counts[group]] = slot
            waiting.counts[group] += 1


@subroutine
def _scan_group(
    rows: Array, group: int, centers: Centers, labels: Array, groups: Groups, waiting: Waiting
) -> int:
    """Score the rows that wait for a group, renew their bounds, and recheck the contenders."""
    slots, count, ties = waiting.slots[group], waiting.counts[group], 0
    score_tile(
        groups.tile_words,
        groups.tile_terms,
        group,
        waiting.words,
        waiting.terms,
        slots,
        0,
        count,
        rows.shape[1],
        waiting.scores,
    )
    members, per_center = load(groups.members, group * LANES, LANES), _is_per_center(groups)
    for position in range(count):
        slot = np.uint32(slots[position])
        row = np.uint32(waiting.rows[slot])
        scores = where(members == labels[row], INFINITY, load(waiting.scores, (position, 0), LANES))
        lowest = lane_min(scores)
        if per_center:
            store(groups.lower, (row, group * LANES), root_below(scores))
        else:
            groups.lower[row, group] = INFINITY
        while lowest <= _above(waiting.held[slot], centers):
            holder = labels[row]
            rival = groups.members[group * LANES + lowest_bit(bits(scores == lowest))]
            winner, held, lost, tied = challenge(
                rows, row, centers, holder, waiting.held[slot], rival
            )
            labels[row], waiting.held[slot], ties = winner, held, ties + tied
            place = groups.places[holder + rival - winner]
            bound = np.sqrt(max(lost * (1 - 2 * centers.frame.tolerance) - FLOOR, 0)) * DOWN
            if per_center:
                groups.lower[row, place], groups.lower[row, groups.places[winner]] = bound, INFINITY
            else:
                groups.lower[row, place // LANES] = min(groups.lower[row, place // LANES], bound)
            groups.upper[row] = np.sqrt(_above(held, centers)) * UP
            scores = where(members == rival, INFINITY, scores)
            lowest = lane_min(scores)
        if not per_center:
            bound = np.sqrt(max(lowest, np.float32(0))) * DOWN
            groups.lower[row, group] = min(groups.lower[row, group], bound)
    return ties


@kernel
def assign_by_groups(
    rows: Array,
    start: int,
    stop: int,
    centers: Centers,
    labels: Array,
    groups: Groups,
    waiting: Waiting,
) -> tuple[int, int, int]:
    """Improve on the labels where bounds fail; return the ties, rows and pairs that it took."""
    ties = n_unsettled = pairs = slot = 0
    for row in range(start, stop):
        least = _loosen(groups, row)
        groups.upper[row] = (groups.upper[row] + groups.shifts[labels[row]]) * UP
        if groups.upper[row] >= least:
            n_unsettled += 1
            held = rough_distance(rows, row, centers, labels[row])
            groups.upper[row] = np.sqrt(_above(held, centers)) * UP
            if groups.upper[row] >= least:
                encode_row(rows, row, centers.frame, waiting.words, waiting.terms, slot)
                waiting.rows[slot], waiting.held[slot] = row, held
                _enqueue(groups, row, waiting, slot)
                slot += 1
        if slot == len(waiting.rows) or row == stop - 1:
            for group in range(len(waiting.counts)):
                ties += _scan_group(rows, group, centers, labels, groups, waiting)
                pairs += waiting.counts[group] * LANES
                waiting.counts[group] = 0
            slot = 0
    return ties, n_unsettled, pairs
