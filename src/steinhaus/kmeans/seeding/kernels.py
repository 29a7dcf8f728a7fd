"""Greedy k-means++ with one pass over the rows for many centres.

A pool of candidates is drawn at once, in proportion to the squared distances of that moment. One
pass lists, for each candidate, the rows that it would bring nearer. A candidate stays valid for
as long as its own distance is above a cutoff drawn uniformly below the first one: that is
rejection sampling from the current distances, so the centres follow the textbook distribution.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import FLOOR, NORM, OCTET, ZERO, Centers, Csr, SparseCenters, Workspace
from steinhaus.core.means.sums import RUN, weight_of
from steinhaus.core.scoring.distance import is_dense, rough_distance
from steinhaus.core.scoring.encode import is_screen
from steinhaus.core.scoring.nearby import list_nearby
from steinhaus.core.scoring.scores import (
    list_all_centers,
    load_batch,
    prefetch_for_scoring,
    score_batch,
)
from steinhaus.jit import simd
from steinhaus.jit.compiler import Function, by_type, inline, kernel, subroutine
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import Vector

#: Entries in a page of a list.
PAGE = 8 * LANES
# An estimate stands in for the distance if it is certain to this share. Most are far closer.
_PRECISION = 2.0**-10
_TINY = np.finfo(np.float32).tiny

#: A tile's squared distances to a candidate, and a mask of the lanes in which they are precise.
Estimate = tuple[Vector, int]


class Lists(NamedTuple):
    """Per block of rows and candidate, a chain of pages of rows with their new distances."""

    rows: Array  # [block, page * PAGE + entry]
    distances: Array
    chains: Array  # [block, page]: where the candidate's previous page ends, or 0
    ends: Array  # [block, candidate]: where its last page ends, or 0
    gains: Array  # [block, candidate]: by how much it would cut the cost, for the first trials


@kernel
def draw_rows(closest: Array, weights: Array, uniforms: Array, totals: Array, drawn: Array) -> bool:
    """Draw rows in proportion to weight times `closest`; return False if all of that is zero."""
    total = 0.0
    for run in range(len(totals)):
        shares = simd.splat(0.0, OCTET)
        stop = min(len(closest), (run + 1) * RUN)
        for first in range(run * RUN, stop, OCTET):
            share = simd.convert(simd.load_first(closest, first, OCTET, stop - first), np.float64)
            if len(weights):
                share = share * simd.load_first(weights, first, OCTET, stop - first)
            shares = shares + share
        total += simd.lane_sum(shares)
        totals[run] = total
    for index in range(len(drawn) if total > 0 else 0):
        target = min(uniforms[index], 1 - 2.0**-52) * total
        run = 0
        last = len(totals) - 1
        while run < last:
            middle = (run + last) // 2
            run, last = (run, middle) if totals[middle] > target else (middle + 1, last)
        target -= totals[run - 1] if run else 0.0
        for row in range(run * RUN, min(len(closest), (run + 1) * RUN)):
            mass = closest[row] * weight_of(weights, row)
            if mass > 0:
                drawn[index], target = row, target - mass
                if target < 0:
                    break
    return total > 0


def _from_differences(
    rows: Array, scores: Vector, pool: Centers, candidate: int, work: Workspace
) -> Estimate:
    distances = simd.splat(ZERO, LANES)
    for column in range(np.uint64(rows.shape[1])):
        diffs = simd.load(work.tile_words, (0, column, 0), LANES) - pool.words[candidate, column]
        distances = simd.multiply_add(diffs, diffs, distances)
    # Moving into the frame rounded each coordinate, which matters only to very near rows.
    norms = simd.load(work.tile_terms, (0, NORM, 0), LANES) + pool.terms[candidate, NORM]
    return distances, simd.bits(distances > simd.multiply_add(norms, 2.0**-24, 2**12 * FLOOR))


def _from_scores(
    rows: Csr, scores: Vector, pool: SparseCenters, candidate: int, work: Workspace
) -> Estimate:
    norms = simd.load(work.tile_terms, (0, NORM, 0), LANES) + pool.norms[candidate]
    error = norms * pool.frame.tolerance
    return scores + error, simd.bits(error + FLOOR < scores * _PRECISION)


def _unknown(
    rows: Array, scores: Vector, pool: Centers, candidate: int, work: Workspace
) -> Estimate:
    return scores, 0


@by_type
def _estimate(rows: object, scores: object, pool: Sequence[object], *_: object) -> Function:
    if not is_dense(rows):
        return _from_scores
    return _unknown if is_screen(pool[1]) else _from_differences


@subroutine
def _list_tile(
    rows: Array | Csr,
    pool: Centers | SparseCenters,
    n_candidates: int,
    n_trials: int,
    current: Vector,
    weights: Array,
    lists: Lists,
    block: int,
    n_pages: int,
    work: Workspace,
) -> int:
    """Add the scored tile to the lists and gains; return the number of pages wanted so far."""
    picked = simd.load(work.picked, 0, LANES)
    row_weights = simd.gather(weights, picked) if len(weights) else simd.splat(1.0, LANES)
    for position in range(np.uint64(n_candidates)):
        scores = simd.load(work.scores, (0, position, 0), LANES)
        contested = simd.bits(scores < current)
        if not contested:
            continue
        candidate = np.uint32(work.candidates[position])
        distances, precise = _estimate(rows, scores, pool, candidate, work)
        loose = contested & ~precise
        if loose:
            simd.store(work.second, 0, distances)
            while loose:
                lane = simd.lowest_bit(loose)
                loose &= loose - 1
                distance = rough_distance(rows, work.picked[lane], pool, candidate)
                work.second[lane] = max(distance, _TINY) if distance > 0 else 0.0
            distances = simd.load(work.second, 0, LANES)
        if candidate < n_trials:
            gains = simd.convert(simd.maximum(current - distances, 0), np.float64) * row_weights
            lists.gains[block, candidate] += simd.lane_sum(gains)
        end = lists.ends[block, candidate]
        if end == 0 or (end - 1) % PAGE >= PAGE - LANES:
            n_pages += 1
            if n_pages > lists.chains.shape[1]:
                continue
            lists.chains[block, n_pages - 1], end = end, (n_pages - 1) * PAGE
        # The first contested lane is listed in any case, so that no page is empty.
        listed = simd.bits(distances < current) | (contested & -contested)
        simd.store_selected(lists.rows, (block, end), picked, listed)
        end += simd.store_selected(lists.distances, (block, end), distances, listed)
        lists.ends[block, candidate] = end
    return n_pages


@kernel
def list_improvements(
    rows: Array | Csr,
    start: int,
    stop: int,
    pool: Centers | SparseCenters,
    pool_size: int,
    n_trials: int,
    closest: Array,
    weights: Array,
    by_label: Array,
    starts: Array,
    to_pool: Array,
    lists: Lists,
    block: int,
    work: Workspace,
) -> int:
    """Fill one block's lists and gains. If it wants more pages than there are, only gains count.

    Given the rows in order `by_label`, and the distances from their centres to the candidates,
    each tile meets only the candidates within twice its radius.
    """
    for candidate in range(pool_size):
        lists.ends[block, candidate], lists.gains[block, candidate] = 0, 0.0
    list_all_centers(pool, work)
    n_pages, first, home, n_candidates = 0, start, 0, pool_size
    while first < stop:
        count = min(LANES, stop - first)
        if len(by_label):
            while starts[home + 1] <= first:
                home += 1
            count = min(count, starts[home + 1] - first)
            picked = simd.load_first(by_label, first, LANES, count)
            picked = simd.where(simd.lane_numbers(LANES) < count, picked, by_label[first])
            current = simd.gather(closest, picked)
            reach = np.float32(2 * np.sqrt(simd.lane_max(current)) * (1 + _PRECISION))
            n_candidates = list_nearby(to_pool, home, pool_size, reach, work)[0]
            last = min(first + LANES + count, stop)
            for ahead in range(np.uint64(first + LANES), np.uint64(last)):
                prefetch_for_scoring(rows, by_label[ahead], work)
                simd.prefetch(closest, by_label[ahead])
        else:
            picked = simd.where(
                simd.lane_numbers(LANES) < count, simd.lane_numbers(LANES) + first, first
            )
            current = simd.load_first(closest, first, LANES, count)
        if n_candidates:
            simd.store(work.picked, 0, picked)
            load_batch(rows, np.int64(LANES), pool, work)
            score_batch(rows, count, pool, n_candidates, work)
            current = simd.where(simd.lane_numbers(LANES) < count, current, -np.inf)
            n_pages = _list_tile(
                rows, pool, n_candidates, n_trials, current, weights, lists, block, n_pages, work
            )
        first += count
    return n_pages


@inline
def _gain(lists: Lists, candidate: int, closest: Array, weights: Array) -> float:
    gain = 0.0
    for block in range(len(lists.ends)):
        end = lists.ends[block, candidate]
        while end:
            page = (end - 1) // PAGE
            for entry in range(np.uint64(page * PAGE), np.uint64(end)):
                row = np.uint32(lists.rows[block, entry])
                saved = max(closest[row] - lists.distances[block, entry], ZERO)
                gain += saved * weight_of(weights, row)
            end = lists.chains[block, page]
    return gain


@inline
def _adopt(lists: Lists, candidate: int, closest: Array, labels: Array, label: int) -> None:
    for block in range(len(lists.ends)):
        end = lists.ends[block, candidate]
        while end:
            page = (end - 1) // PAGE
            for entry in range(np.uint64(page * PAGE), np.uint64(end)):
                row = np.uint32(lists.rows[block, entry])
                distance = lists.distances[block, entry]
                labels[row] = label if distance < closest[row] else labels[row]
                closest[row] = min(distance, closest[row])
            end = lists.chains[block, page]


@kernel
def choose_from_pool(
    drawn: Array,
    cutoffs: Array,
    n_trials: int,
    lists: Lists,
    closest: Array,
    weights: Array,
    labels: Array,
    chosen: Array,
    n_chosen: int,
) -> tuple[int, int]:
    """Take the best of each `n_trials` valid candidates, until the pool or the need runs out.

    Returns the number of centres so far and how many candidates were used up.
    """
    used = trials = best = 0
    best_gain = -1.0
    for candidate in range(len(drawn)):
        if n_chosen == len(chosen) or not closest[drawn[candidate]] > cutoffs[candidate]:
            continue
        gain = 0.0
        if used == 0:
            for block in range(len(lists.gains)):
                gain += lists.gains[block, candidate]
        elif n_trials > 1:
            gain = _gain(lists, candidate, closest, weights)
        if trials == 0 or gain > best_gain:
            best, best_gain = candidate, gain
        trials += 1
        if trials == n_trials:
            _adopt(lists, best, closest, labels, n_chosen)
            chosen[n_chosen] = drawn[best]
            n_chosen, used, trials = n_chosen + 1, candidate + 1, 0
    return n_chosen, used
