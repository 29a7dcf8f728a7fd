"""From scores to exact labels."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import (
    FLOOR,
    INFINITY,
    NORM,
    AnyCenters,
    Centers,
    Rows,
    Workspace,
    by_layout,
)
from steinhaus.core.scoring.distance import compare_exactly, is_dense, rough_distance
from steinhaus.core.scoring.encode import FEW_COLUMNS, is_screen
from steinhaus.core.scoring.scores import list_all_centers, load_run, score_batch, upper_bounds
from steinhaus.jit import simd
from steinhaus.jit.argument_types import ArgumentType
from steinhaus.jit.compiler import Function, by_type, inline, kernel, subroutine
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import Vector, load, multiply_add, splat, store, where

#: The label of a row whose distances are not finite.
UNLABELED = -1

# Per lane: the lowest score so far, the next one, and the candidate with the lowest.
Ranks = tuple[Vector, Vector, Vector]


@subroutine
def _recheck_lanes(
    rows: Rows, uncertain: int, tile: int, centers: AnyCenters, n_candidates: int, work: Workspace
) -> int:
    """Recheck the lanes whose bits are set against each candidate that scores low enough."""
    first = tile * LANES
    tolerance = centers.frame.tolerance
    ties = 0
    remaining = uncertain
    while remaining:
        slot = first + simd.lowest_bit(remaining)
        remaining &= remaining - 1
        best = rough_distance(rows, work.picked[slot], centers, work.labels[slot])
        work.best[slot - first] = best
        work.nearest[slot] = best * (1 + 2 * tolerance) + FLOOR
        work.second[slot] = INFINITY
        if not best < np.inf:
            work.labels[slot] = UNLABELED
            uncertain &= ~(1 << (slot - first))
    limits = load(work.nearest, first, LANES)
    labels = load(work.labels, first, LANES)
    ruled_out = splat(INFINITY, LANES)
    for position in range(n_candidates):
        scores = load(work.scores, (tile, position, 0), LANES)
        other = work.candidates[position]
        ruled_out = simd.minimum(where(scores > limits, scores, INFINITY), ruled_out)
        close = uncertain & ~simd.bits(scores > limits) & simd.bits(labels != other)
        while close:
            lane = simd.lowest_bit(close)
            close &= close - 1
            slot = first + lane
            winner, best, loser, tied = compare_exactly(
                rows, work.picked[slot], centers, work.labels[slot], work.best[lane], other
            )
            work.labels[slot], work.best[lane] = winner, best
            work.nearest[slot] = best * (1 + 2 * tolerance) + FLOOR
            work.second[slot] = min(work.second[slot], loser * (1 - 2 * tolerance) - FLOOR)
            ties += tied
    store(work.second, first, simd.minimum(ruled_out, load(work.second, first, LANES)))
    return ties


@inline
def _unranked(work: Workspace) -> Ranks:
    return splat(INFINITY, LANES), splat(INFINITY, LANES), splat(work.candidates[0], LANES)


@inline
def _ranked(ranks: Ranks, scores: Vector, candidate: int) -> Ranks:
    best, second, labels = ranks
    second = simd.minimum(simd.maximum(scores, best), second)
    return simd.minimum(scores, best), second, where(scores < best, candidate, labels)


def _rank_few_columns(
    rows: Array, tile: int, centers: Centers, n_candidates: int, work: Workspace
) -> tuple[bool, Ranks]:
    """Rank the tile in registers, as with few columns a score costs less than storing it."""
    ranks = _unranked(work)
    words = centers.words
    if rows.shape[1] > FEW_COLUMNS:
        return False, ranks
    a, b = load(work.tile_words, (tile, 0, 0), LANES), load(work.tile_words, (tile, 1, 0), LANES)
    c, d = load(work.tile_words, (tile, 2, 0), LANES), load(work.tile_words, (tile, 3, 0), LANES)
    a, b, c, d = a * -2, b * -2, c * -2, d * -2
    for position in range(np.uint64(n_candidates)):
        center = np.uint32(work.candidates[position])
        scores = multiply_add(a, words[center, 0], centers.terms[center, NORM])
        scores = multiply_add(b, words[center, 1], scores)
        if rows.shape[1] > 2:
            scores = multiply_add(d, words[center, 3], multiply_add(c, words[center, 2], scores))
        ranks = _ranked(ranks, scores, center)
    norms = load(work.tile_terms, (tile, NORM, 0), LANES)
    return True, (ranks[0] + norms, ranks[1] + norms, ranks[2])


@by_type
def _rank_at_once(
    rows: ArgumentType, tile: ArgumentType, centers: ArgumentType, *_: ArgumentType
) -> Function:
    """Return whether the tile could be ranked without `score_batch`, and if so its ranks."""
    if is_dense(rows) and not is_screen(centers[1]):
        return _rank_few_columns
    return lambda rows, tile, centers, n_candidates, work: (False, _unranked(work))


@inline
def _store_ranks(ranks: Ranks, first: int, count: int, centers: AnyCenters, work: Workspace) -> int:
    """Fill in a tile's results, and return the lanes that need a recheck."""
    best, second, labels = ranks
    store(work.labels, first, labels)
    nearest = upper_bounds(best, first // LANES, centers, work)
    store(work.nearest, first, nearest)
    store(work.second, first, second)
    return ~simd.bits(nearest < second) & ((1 << min(LANES, count - first)) - 1)


@subroutine
def label_batch(
    rows: Rows, count: int, centers: AnyCenters, n_candidates: int, work: Workspace
) -> int:
    """Fill `work.labels`, `work.nearest` and `work.second` for the loaded batch.

    The lowest score wins outright if even its upper bound is below the next score.
    Returns the number of exact ties that were met.
    """
    ties = 0
    is_scored = False
    for first in range(0, count, LANES):
        tile = first // LANES
        if not is_scored:
            is_ranked, ranks = _rank_at_once(rows, tile, centers, n_candidates, work)
            if is_ranked and not _store_ranks(ranks, first, count, centers, work):
                continue
            score_batch(rows, count, centers, n_candidates, work)
            is_scored = True
        ranks = _unranked(work)
        for position in range(np.uint64(n_candidates)):
            scores = load(work.scores, (tile, position, 0), LANES)
            ranks = _ranked(ranks, scores, work.candidates[position])
        uncertain = _store_ranks(ranks, first, count, centers, work)
        if uncertain:
            ties += _recheck_lanes(rows, uncertain, tile, centers, n_candidates, work)
    return ties


@inline
def _label_by_differences(
    rows: Rows, start: int, stop: int, centers: AnyCenters, labels: Array
) -> int:
    ties = 0
    for row in range(start, stop):
        label, best = 0, rough_distance(rows, row, centers, 0)
        for other in range(1, len(centers.values)):
            label, best, _, tied = compare_exactly(rows, row, centers, label, best, other)
            ties += tied
        labels[row] = label if best < np.inf else UNLABELED
    return ties


#: Return whether so few centres meet such long rows that tiles cost more than they save.
_are_too_few = by_layout(
    lambda rows, n_centers: n_centers * (rows.shape[1] + 250) < 8 * rows.shape[1],
    lambda rows, n_centers: False,
)


@kernel
def assign_all(
    rows: Rows, start: int, stop: int, centers: AnyCenters, labels: Array, work: Workspace
) -> int:
    """Label rows by scoring every centre. Returns the number of exact ties."""
    n_centers = list_all_centers(centers, work)
    if _are_too_few(rows, n_centers):
        return _label_by_differences(rows, start, stop, centers, labels)
    ties = 0
    for first in range(start, stop, len(work.picked)):
        count = load_run(rows, first, stop, centers, work)
        ties += label_batch(rows, count, centers, n_centers, work)
        for slot in range(count):
            labels[np.uint32(first) + np.uint32(slot)] = work.labels[slot]
    return ties


@kernel
def find_runners_up(
    rows: Rows,
    start: int,
    stop: int,
    centers: AnyCenters,
    labels: Array,
    runners_up: Array,
    work: Workspace,
) -> None:
    """Find each row's best centre other than that of its label, as far as scores can tell."""
    n_centers = list_all_centers(centers, work)
    for first in range(start, stop, len(work.picked)):
        count = load_run(rows, first, stop, centers, work)
        score_batch(rows, count, centers, n_centers, work)
        for slot in range(0, count, LANES):
            assigned = simd.load_first(labels, first + slot, LANES, count - slot)
            best = splat(INFINITY, LANES)
            found = where(assigned == 0, 1, splat(np.int32(0), LANES))
            for center in range(n_centers):
                scores = load(work.scores, (slot // LANES, center, 0), LANES)
                scores = where(assigned == center, INFINITY, scores)
                found, best = where(scores < best, center, found), simd.minimum(scores, best)
            simd.store_first(runners_up, first + slot, found, count - slot)
