"""From scores to exact labels."""

from typing import Any

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import FLOOR, INFINITY, NORM, Centers, Workspace
from steinhaus.core.scoring.distance import challenge, is_dense, rough_distance
from steinhaus.core.scoring.encode import FEW_COLUMNS, is_screen
from steinhaus.core.scoring.scores import list_all_centers, load_run, score_batch, upper_bounds
from steinhaus.jit.compiler import by_type, inline, kernel, subroutine
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import (
    bits,
    load,
    lowest_bit,
    maximum,
    minimum,
    multiply_add,
    splat,
    store,
    where,
)

#: The label of a row whose distances are not finite.
UNLABELLED = -1

# Per lane: the lowest score so far, the next one, and the candidate with the lowest.
Ranks = tuple[Any, Any, Any]


@subroutine
def _settle_doubts(
    rows: Any, doubtful: int, tile: int, centers: Any, n_candidates: int, work: Workspace
) -> int:
    """Recheck the lanes whose bits are set against each candidate that scores low enough."""
    first, tolerance, ties = tile * LANES, centers.frame.tolerance, 0
    remaining = doubtful
    while remaining:
        slot = first + lowest_bit(remaining)
        remaining &= remaining - 1
        held = rough_distance(rows, work.picked[slot], centers, work.labels[slot])
        work.held[slot - first] = held
        work.nearest[slot] = held * (1 + 2 * tolerance) + FLOOR
        work.second[slot] = INFINITY
        if not held < np.inf:
            work.labels[slot] = UNLABELLED
            doubtful &= ~(1 << (slot - first))
    limits, favourites = load(work.nearest, first, LANES), load(work.labels, first, LANES)
    ruled_out = splat(INFINITY, LANES)
    for position in range(n_candidates):
        scores, rival = load(work.scores, (tile, position, 0), LANES), work.candidates[position]
        ruled_out = minimum(where(scores > limits, scores, INFINITY), ruled_out)
        contested = doubtful & ~bits(scores > limits) & bits(favourites != rival)
        while contested:
            lane = lowest_bit(contested)
            contested &= contested - 1
            slot = first + lane
            winner, held, lost, tied = challenge(
                rows, work.picked[slot], centers, work.labels[slot], work.held[lane], rival
            )
            work.labels[slot], work.held[lane] = winner, held
            work.nearest[slot] = held * (1 + 2 * tolerance) + FLOOR
            work.second[slot] = min(work.second[slot], lost * (1 - 2 * tolerance) - FLOOR)
            ties += tied
    store(work.second, first, minimum(ruled_out, load(work.second, first, LANES)))
    return ties


@inline
def _unranked(work: Workspace) -> Ranks:
    return splat(INFINITY, LANES), splat(INFINITY, LANES), splat(work.candidates[0], LANES)


@inline
def _ranked(ranks: Ranks, scores: Any, candidate: int) -> Ranks:
    best, second, labels = ranks
    second = minimum(maximum(scores, best), second)
    return minimum(scores, best), second, where(scores < best, candidate, labels)


def _rank_few_columns(
    rows: Array, tile: int, centers: Centers, n_candidates: int, work: Workspace
) -> tuple[bool, Ranks]:
    """Here storing a score costs more than making it, so the tile is ranked from registers."""
    ranks, words = _unranked(work), centers.words
    if rows.shape[1] > FEW_COLUMNS:
        return False, ranks
    a, b = (load(work.tile_words, (tile, 0, 0), LANES), load(work.tile_words, (tile, 1, 0), LANES))
    c, d = (load(work.tile_words, (tile, 2, 0), LANES), load(work.tile_words, (tile, 3, 0), LANES))
    a, b, c, d = a * -2, b * -2, c * -2, d * -2
    for position in range(np.uint64(n_candidates)):
        center = np.uint32(work.candidates[position])
        scores = multiply_add(a, words[center, 0], centers.terms[center, NORM])
        scores = multiply_add(b, words[center, 1], scores)
        if rows.shape[1] > 2:
            scores = multiply_add(d, words[center, 3], multiply_add(c, words[center, 2], scores))
        ranks = _ranked(ranks, scores, center)
    own = load(work.tile_terms, (tile, NORM, 0), LANES)
    return True, (ranks[0] + own, ranks[1] + own, ranks[2])


@by_type
def _rank_at_once(rows: Any, tile: Any, centers: Any, *_: Any) -> Any:
    """Whether the tile could be ranked without `score_batch`, and if so its ranks."""
    if is_dense(rows) and not is_screen(centers[1]):
        return _rank_few_columns
    return lambda rows, tile, centers, n_candidates, work: (False, _unranked(work))


@inline
def _adopt(ranks: Ranks, first: int, count: int, centers: Any, work: Workspace) -> int:
    """Fill in a tile's results, and return the lanes that are in doubt."""
    best, second, labels = ranks
    store(work.labels, first, labels)
    nearest = upper_bounds(best, first // LANES, centers, work)
    store(work.nearest, first, nearest)
    store(work.second, first, second)
    return ~bits(nearest < second) & ((1 << min(LANES, count - first)) - 1)


@subroutine
def label_batch(rows: Any, count: int, centers: Any, n_candidates: int, work: Workspace) -> int:
    """Fill `work.labels`, `work.nearest` and `work.second` for the loaded batch.

    The lowest score wins outright if even its upper bound is below the next score.
    Returns the number of exact ties that were met.
    """
    ties, is_scored = 0, False
    for first in range(0, count, LANES):
        tile = first // LANES
        if not is_scored:
            is_ranked, ranks = _rank_at_once(rows, tile, centers, n_candidates, work)
            if is_ranked and not _adopt(ranks, first, count, centers, work):
                continue
            score_batch(rows, count, centers, n_candidates, work)
            is_scored = True
        ranks = _unranked(work)
        for position in range(np.uint64(n_candidates)):
            scores = load(work.scores, (tile, position, 0), LANES)
            ranks = _ranked(ranks, scores, work.candidates[position])
        doubtful = _adopt(ranks, first, count, centers, work)
        if doubtful:
            ties += _settle_doubts(rows, doubtful, tile, centers, n_candidates, work)
    return ties


@kernel
def assign_all(
    rows: Any, start: int, stop: int, centers: Any, labels: Array, work: Workspace
) -> int:
    """Label rows by scoring every centre. Returns the number of exact ties."""
    n_centers, ties = list_all_centers(centers, work), 0
    for first in range(start, stop, len(work.picked)):
        count = load_run(rows, first, stop, centers, work)
        ties += label_batch(rows, count, centers, n_centers, work)
        for slot in range(count):
            labels[np.uint32(first) + np.uint32(slot)] = work.labels[slot]
    return ties
