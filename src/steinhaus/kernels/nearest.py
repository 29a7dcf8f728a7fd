"""From scores to exact labels."""

from typing import Any

import numpy as np

from steinhaus.kernels.cpu import LANES
from steinhaus.kernels.distance import challenge, rough_distance
from steinhaus.kernels.jit import kernel, subroutine
from steinhaus.kernels.layouts import FLOOR, INFINITY, Array, Workspace
from steinhaus.kernels.scores import list_all_centers, load_run, score_batch, upper_bounds
from steinhaus.kernels.simd import (
    bits,
    load,
    lowest_bit,
    maximum,
    minimum,
    splat,
    store,
    where,
)

#: The label of a row whose distances are not finite.
UNLABELLED = -1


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


@subroutine
def label_batch(rows: Any, count: int, centers: Any, n_candidates: int, work: Workspace) -> int:
    """Fill `work.labels`, `work.nearest` and `work.second` for the loaded batch.

    The lowest score wins outright if even its upper bound is below the next score.
    Returns the number of exact ties that were met.
    """
    score_batch(rows, count, centers, n_candidates, work)
    ties = 0
    for first in range(0, count, LANES):
        tile = first // LANES
        best = second = splat(INFINITY, LANES)
        labels = splat(work.candidates[0], LANES)
        for position in range(n_candidates):
            scores = load(work.scores, (tile, position, 0), LANES)
            labels = where(scores < best, work.candidates[position], labels)
            second = minimum(maximum(scores, best), second)
            best = minimum(scores, best)
        store(work.labels, first, labels)
        nearest = upper_bounds(best, tile, centers, work)
        store(work.nearest, first, nearest)
        store(work.second, first, second)
        doubtful = ~bits(nearest < second) & ((1 << min(LANES, count - first)) - 1)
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
