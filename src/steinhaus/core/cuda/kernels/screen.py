"""Exact labels from float16 products: rank, list the contenders of doubtful rows, and recheck them.

A score plus the row's squared norm, less its slack, is a lower bound on a squared distance. Each
anchor has its own codes of the centres, in `n_slots` slots that are sorted by distance from it.
"""

import triton
import triton.language as tl

from steinhaus.core.cuda.kernels.distance import DISTANCE_ROWS, exact_distances
from steinhaus.core.cuda.kernels.encode import FLOOR
from steinhaus.core.cuda.kernels.jit import INF, SPAN, Kernel
from steinhaus.core.cuda.kernels.margins import SPARE, TINY, enqueue, margin_between

TILE_ROWS = tl.constexpr(128)
#: The slots of an anchor are padded to a multiple of this.
MOST_SLOTS = 128
#: Contenders are listed as words of this many bits, each under its number.
WORD = tl.constexpr(32)
_LISTED_SLOTS = tl.constexpr(64)
_REACHED_SLOTS = tl.constexpr(1024)


@triton.jit
def _tile_of_queue(
    tile: tl.tensor, owners: tl.tensor, starts: tl.tensor, lengths: tl.tensor
) -> tuple[tl.tensor, ...]:
    """Return the tile's anchor, the start of its queue, and the rows left for the tile."""
    anchor = tl.load(owners + tile * TILE_ROWS // SPAN)
    start = tl.load(starts + anchor)
    return anchor, start, start + tl.load(lengths + anchor) - tile * TILE_ROWS


@triton.jit
def _slots_within(reach: tl.tensor, center_norms: tl.tensor, n_slots: tl.tensor) -> tl.tensor:
    """Return how many leading slots hold all the centres that are within reach of the anchor."""
    ends = tl.zeros((_REACHED_SLOTS,), tl.int32)
    for first in range(0, n_slots, _REACHED_SLOTS):
        slots = first + tl.arange(0, _REACHED_SLOTS)
        radii = tl.sqrt(tl.load(center_norms + slots, slots < n_slots, INF))
        ends = tl.where((radii <= reach) & (radii < INF), slots + 1, ends)
    return tl.max(ends)


@triton.jit
def _scores(
    ptrs: tl.tensor,
    held: tl.tensor,
    factors: tl.tensor,
    slots: tl.tensor,
    center_codes: tl.tensor,
    center_steps: tl.tensor,
    center_bases: tl.tensor,
    n_steps: tl.tensor,
    COLUMNS: tl.constexpr,
    IS_WIDE: tl.constexpr,
) -> tl.tensor:
    """Score rows against slots. Narrow rows are `held`; wide ones are read from `ptrs`."""
    steps, bases = tl.load(center_steps + slots), tl.load(center_bases + slots)
    lanes = tl.arange(0, COLUMNS)[None, :]
    if IS_WIDE:
        others = center_codes + slots.to(tl.int64)[:, None] * n_steps * COLUMNS + lanes
        dots = tl.zeros((TILE_ROWS, slots.shape[0]), tl.float32)
        for step in range(n_steps):
            block = tl.load(others + step * COLUMNS)
            dots = tl.dot(tl.load(ptrs + step * COLUMNS), tl.trans(block), dots)
    else:
        block = tl.load(center_codes + slots.to(tl.int64)[:, None] * COLUMNS + lanes)
        dots = tl.dot(held, tl.trans(block))
    return tl.fma(dots * factors[:, None], steps[None, :], bases[None, :])


@triton.jit
def _row_codes(
    codes: tl.tensor,
    places: tl.tensor,
    n_steps: tl.tensor,
    COLUMNS: tl.constexpr,
    IS_WIDE: tl.constexpr,
) -> tuple[tl.tensor, ...]:
    ptrs = codes + places.to(tl.int64)[:, None] * n_steps * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    held = ptrs if IS_WIDE else tl.load(ptrs)
    return ptrs, held


@triton.jit
def _largest_slack(
    norm: tl.tensor, slack: tl.tensor, score: tl.tensor, tolerance: tl.tensor
) -> tl.tensor:
    """Return the most slack that any centre with this score can have."""
    share = tolerance + 2.0**-9
    most = 2 * share * (4 * norm + 2 * slack + 2 * score) + 4 * FLOOR
    return tl.where(share < 0.125, most, INF)


@Kernel
def rank(
    order: tl.tensor,
    owners: tl.tensor,
    starts: tl.tensor,
    queue: tl.tensor,
    lengths: tl.tensor,
    codes: tl.tensor,
    norms: tl.tensor,
    slacks: tl.tensor,
    steps: tl.tensor,
    center_order: tl.tensor,
    center_codes: tl.tensor,
    center_norms: tl.tensor,
    center_slacks: tl.tensor,
    center_steps: tl.tensor,
    center_bases: tl.tensor,
    n_slots: tl.int32,
    n_steps: tl.int32,
    tolerance: tl.float32,
    stretch: tl.float32,
    labels: tl.tensor,
    margins: tl.tensor,
    cutoffs: tl.tensor,
    doubts: tl.tensor,
    n_doubts: tl.tensor,
    COLUMNS: tl.constexpr,
    SLOTS: tl.constexpr,
    IS_WIDE: tl.constexpr,
) -> None:
    """Label the queued rows by their lowest scores, and queue as doubts those that may be wrong.

    Only a centre that scores at most the row's cutoff can be its nearest. A `stretch` just above 1
    skips the centres that are too far from the anchor; an infinite one skips none.
    """
    anchor, start, n_left = _tile_of_queue(tl.program_id(0), owners, starts, lengths)
    if n_left > 0:
        lanes = tl.arange(0, TILE_ROWS)
        places = tl.load(queue + tl.program_id(0) * TILE_ROWS + tl.minimum(lanes, n_left - 1))
        ptrs, held = _row_codes(codes, places, n_steps, COLUMNS, IS_WIDE)
        factors = tl.load(steps + places) * -2
        norm = tl.load(norms + places)
        base = tl.multiple_of(anchor * n_slots, SLOTS)
        # A row is at most its radius plus the first centre's from that centre.
        reach = (2 * tl.sqrt(tl.max(norm)) + tl.sqrt(tl.load(center_norms + base)) + TINY) * stretch
        n_near = _slots_within(reach, center_norms + base, n_slots)

        # The second lowest score is in another tile than the lowest, or in another lane. So two
        # minima per score find both, and their places, with no index carried along.
        lane_lows = tl.full((TILE_ROWS, SLOTS), INF, tl.float32)
        best = tl.full((TILE_ROWS,), INF, tl.float32)
        second = best
        best_tile = tl.zeros((TILE_ROWS,), tl.int32)
        across = tl.arange(0, SLOTS)
        for first in range(0, n_near, SLOTS):
            scores = _scores(
                ptrs, held, factors, base + first + across,
                center_codes, center_steps, center_bases, n_steps, COLUMNS, IS_WIDE,
            )  # fmt: skip
            lane_lows = tl.minimum(lane_lows, scores)
            low = tl.min(scores, 1)
            best_tile = tl.where(low < best, first, best_tile)
            second = tl.minimum(second, tl.maximum(best, low))
            best = tl.minimum(best, low)
        best_lane = tl.min(tl.where(lane_lows == best[:, None], across[None, :], SLOTS - 1), 1)
        others = tl.where(across[None, :] == best_lane[:, None], INF, lane_lows)
        second = tl.minimum(second, tl.min(others, 1))

        slot = base + best_tile + best_lane
        slack = tl.load(slacks + places)
        # Of equal scores, the tile and the lane may name different ones.
        any_slack = _largest_slack(norm, slack, best, tolerance)
        best_slack = tl.where(second > best, tl.load(center_slacks + slot), any_slack)
        cutoff = best + 2 * (slack + best_slack)
        lowest = tl.sqrt(tl.maximum(norm - slack + second, 0.0))
        skipped = reach * (1 - SPARE) - tl.sqrt(norm) * (1 + SPARE)
        margin = margin_between(tl.maximum(norm - slack + cutoff, 0.0), tl.minimum(lowest, skipped))
        inside = lanes < n_left
        is_sure = second > cutoff
        tl.store(labels + tl.load(order + places), tl.load(center_order + slot), inside)
        tl.store(margins + places, tl.where(is_sure, margin, 0.0), inside)
        tl.store(cutoffs + places, cutoff, inside & ~is_sure)
        enqueue(doubts + start, n_doubts + anchor, places, inside & ~is_sure)


@Kernel
def list_contenders(
    first_tile: tl.int32,
    order: tl.tensor,
    owners: tl.tensor,
    starts: tl.tensor,
    doubts: tl.tensor,
    n_doubts: tl.tensor,
    codes: tl.tensor,
    norms: tl.tensor,
    steps: tl.tensor,
    cutoffs: tl.tensor,
    center_codes: tl.tensor,
    center_norms: tl.tensor,
    center_steps: tl.tensor,
    center_bases: tl.tensor,
    n_slots: tl.int32,
    n_steps: tl.int32,
    n_cases: tl.tensor,
    case_rows: tl.tensor,
    case_lengths: tl.tensor,
    case_words: tl.tensor,
    COLUMNS: tl.constexpr,
    IS_WIDE: tl.constexpr,
) -> None:
    """Open a case for each doubtful row, with the slots whose scores are at most its cutoff."""
    tile = first_tile + tl.program_id(0)
    anchor, _, n_left = _tile_of_queue(tile, owners, starts, n_doubts)
    if n_left > 0:
        lanes = tl.arange(0, TILE_ROWS)
        inside = lanes < n_left
        places = tl.load(doubts + tile * TILE_ROWS + tl.minimum(lanes, n_left - 1))
        ptrs, held = _row_codes(codes, places, n_steps, COLUMNS, IS_WIDE)
        factors = tl.load(steps + places) * -2
        norm = tl.load(norms + places)
        cutoff = tl.load(cutoffs + places)
        base = tl.multiple_of(anchor * n_slots, _LISTED_SLOTS)
        reach = tl.max(tl.sqrt(norm) + tl.sqrt(tl.maximum(norm + cutoff, 0.0))) * (1 + SPARE) + TINY
        n_near = _slots_within(reach, center_norms + base, n_slots)

        cases = tl.atomic_add(n_cases, tl.minimum(n_left, TILE_ROWS), sem="relaxed") + lanes
        words = case_words + cases.to(tl.int64) * (n_slots // WORD)
        length = tl.zeros_like(lanes)
        across = tl.arange(0, _LISTED_SLOTS)
        # Slots that only pad have infinite scores.
        bits = (1 << (across % WORD))[None, :]
        finite_cutoff = tl.minimum(cutoff, 2.0**127)[:, None]
        for first in range(0, n_near, _LISTED_SLOTS):
            scores = _scores(
                ptrs, held, factors, base + first + across,
                center_codes, center_steps, center_bases, n_steps, COLUMNS, IS_WIDE,
            )  # fmt: skip
            hits = tl.where(scores <= finite_cutoff, bits, 0)
            for half in tl.static_range(_LISTED_SLOTS // WORD):
                word = tl.sum(tl.where(across[None, :] // WORD == half, hits, 0), 1)
                number = ((base + first) // WORD + half).to(tl.int64)
                entry = number << WORD | word.to(tl.uint32, bitcast=True).to(tl.int64)
                tl.store(words + length, entry, inside & (word != 0))
                length += (word != 0).to(tl.int32)
        tl.store(case_rows + cases, tl.load(order + places), inside)
        tl.store(case_lengths + cases, length, inside)


@Kernel
def recheck(
    rows: tl.tensor,
    n_columns: tl.int32,
    centers: tl.tensor,
    center_order: tl.tensor,
    n_slots: tl.int32,
    frame_scale: tl.tensor,
    n_cases: tl.tensor,
    case_rows: tl.tensor,
    case_lengths: tl.tensor,
    case_words: tl.tensor,
    labels: tl.tensor,
    has_ties: tl.tensor,
) -> None:
    """Give each case's row the nearest of its contenders, by the definition of distance."""
    count = tl.load(n_cases)
    scale = tl.load(frame_scale)
    for first in range(tl.program_id(0) * DISTANCE_ROWS, count, tl.num_programs(0) * DISTANCE_ROWS):
        cases = first + tl.arange(0, DISTANCE_ROWS)
        inside = cases < count
        row = tl.load(case_rows + cases, inside, 0)
        length = tl.load(case_lengths + cases, inside, 0)
        ptrs = rows + row.to(tl.int64) * n_columns
        words = case_words + cases.to(tl.int64) * (n_slots // WORD)
        label, best = tl.zeros_like(cases), tl.full((DISTANCE_ROWS,), INF, tl.float64)
        is_tied = cases < 0
        n_read = tl.full((DISTANCE_ROWS,), 1, tl.int32)
        entry = tl.load(words, length > 0, 0)
        while tl.max(entry) > 0:
            is_open = entry > 0
            lowest_bit = entry & -entry
            bit = (lowest_bit.to(tl.float32).to(tl.int32, bitcast=True) >> 23) - 127
            center = tl.load(center_order + (entry >> WORD) * WORD + bit, is_open, 0)
            others = centers + center.to(tl.int64) * n_columns
            distance = exact_distances(ptrs, others, is_open, n_columns, scale)
            is_nearer, is_equal = is_open & (distance < best), is_open & (distance == best)
            label = tl.where(is_nearer | (is_equal & (center < label)), center, label)
            best = tl.where(is_nearer, distance, best)
            is_tied = is_equal | (is_tied & ~is_nearer)
            entry -= lowest_bit
            is_spent = entry << WORD == 0
            following = tl.load(words + n_read, is_spent & (n_read < length), 0)
            entry = tl.where(is_spent, following, entry)
            n_read = n_read + is_spent.to(tl.int32)
        tl.store(labels + row, label, inside)
        tl.store(has_ties, 1.0, tl.max(is_tied.to(tl.int32)) > 0)
