"""One bound per row: how much farther its second centre is, at least, than its own.

Hamerly, "Making k-means even faster", SDM 2010, with his two bounds kept as their difference.
"""

import triton
import triton.language as tl

from steinhaus.core.cuda.kernels.jit import SPAN, Kernel

#: Relative allowance for a few float32 roundings and an approximate square root.
SPARE = tl.constexpr(2.0**-19)
#: More than any distance whose square underflows float32.
TINY = tl.constexpr(2.0**-50)


@triton.jit
def margin_between(best_square: tl.tensor, other_distance: tl.tensor) -> tl.tensor:
    return other_distance * (1 - SPARE) - tl.sqrt(best_square) * (1 + SPARE) - TINY


@triton.jit
def enqueue(queue: tl.tensor, length: tl.tensor, places: tl.tensor, wanted: tl.tensor) -> None:
    """Append the wanted places. Programs arrive in any order, on which no result depends."""
    flags = wanted.to(tl.int32)
    count = tl.sum(flags)
    if count > 0:
        first = tl.atomic_add(length, count, sem="relaxed")
        tl.store(queue + first + tl.cumsum(flags, 0) - 1, places, wanted)


@Kernel
def queue_unsettled(
    order: tl.tensor,
    owners: tl.tensor,
    starts: tl.tensor,
    labels: tl.tensor,
    squared_shifts: tl.tensor,
    largest_shift: tl.float32,
    is_fresh: tl.int32,
    margins: tl.tensor,
    queue: tl.tensor,
    lengths: tl.tensor,
) -> None:
    """Take the centres' shifts off the margins, and queue, per anchor, the rows that have none."""
    places = tl.program_id(0) * SPAN + tl.arange(0, SPAN)
    row = tl.load(order + places)
    unsettled = row >= 0
    if is_fresh == 0:
        shift = tl.load(squared_shifts + tl.load(labels + row, unsettled, 0)).to(tl.float32)
        drift = (tl.sqrt(shift) + largest_shift) * (1 + SPARE) + TINY
        left = (tl.load(margins + places) - drift) * (1 - SPARE)
        tl.store(margins + places, left)
        unsettled &= left <= 0
    anchor = tl.load(owners + tl.program_id(0))
    enqueue(queue + tl.load(starts + anchor), lengths + anchor, places, unsettled)
