"""What exchanging a medoid for another row would change, and the bookkeeping of doing it.

One look at a candidate's distances prices its exchange with every medoid: Schubert and Rousseeuw,
"Fast and eager k-medoids clustering", Information Systems 101, 2021. Candidates lie side by side
in the lanes, so each one's sums run over the rows in order, whatever batch it is in.
"""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.jit.compiler import kernel
from steinhaus.jit.cpu import WIDTH
from steinhaus.jit.simd import load, maximum, minimum, multiply_add, splat, store, where

# The rows of `ranks` (which medoid) and `reaches` (how far it is), with a column for each row.
NEAREST, SECOND = 0, 1

# The rows of `prices`, with a column for each candidate.
GAIN = 0  # what adding the candidate saves
LOSS = 1  # what it then costs to remove the medoid that is missed least
SLOT = 2  # that medoid


@kernel
def add_swap_terms(
    distances: Array,
    first: int,
    weights: Array,
    ranks: Array,
    reaches: Array,
    cap: float,
    sums: Array,
) -> None:
    """Add `distances[row - first, candidate]` to `sums[medoid, candidate]`, the losses.

    The last row of `sums` takes the gains. No row costs more than `cap`.
    """
    gains = len(sums) - 1
    for place in range(len(distances)):
        row = first + place
        weight = weights[row]
        label = ranks[NEAREST, row]
        nearest = min(reaches[NEAREST, row], cap)
        detour = min(reaches[SECOND, row], cap) - nearest
        for candidate in range(0, distances.shape[1], WIDTH):
            extra = load(distances, (place, candidate), WIDTH) - nearest
            gain, loss = (
                load(sums, (gains, candidate), WIDTH),
                load(sums, (label, candidate), WIDTH),
            )
            store(sums, (gains, candidate), multiply_add(minimum(extra, 0.0), -weight, gain))
            extra = minimum(maximum(extra, 0.0), detour)
            store(sums, (label, candidate), multiply_add(extra, weight, loss))


@kernel
def cheapest_removals(sums: Array, prices: Array) -> None:
    """Fill `prices` from the finished sums."""
    gains = len(sums) - 1
    for candidate in range(0, sums.shape[1], WIDTH):
        least, slots = splat(np.inf, WIDTH), splat(0.0, WIDTH)
        for medoid in range(gains):
            loss = load(sums, (medoid, candidate), WIDTH)
            slots = where(loss < least, np.float64(medoid), slots)
            least = minimum(loss, least)
        store(prices, (GAIN, candidate), load(sums, (gains, candidate), WIDTH))
        store(prices, (LOSS, candidate), least)
        store(prices, (SLOT, candidate), slots)


@kernel
def admit(
    distances: Array, candidate: int, slot: int, ranks: Array, reaches: Array, stale: Array
) -> int:
    """Make a column of `distances` the medoid in `slot`.

    Lists in `stale` the rows that must look at all medoids again, and returns their number.
    """
    count = 0
    for row in range(len(distances)):
        distance, label = distances[row, candidate], ranks[NEAREST, row]
        if distance > reaches[SECOND, row]:
            stale[count] = row
            count += (label == slot) | (ranks[SECOND, row] == slot)
        elif label == slot:
            reaches[NEAREST, row] = distance
        elif distance < reaches[NEAREST, row]:
            ranks[SECOND, row], reaches[SECOND, row] = label, reaches[NEAREST, row]
            ranks[NEAREST, row], reaches[NEAREST, row] = slot, distance
        else:
            ranks[SECOND, row], reaches[SECOND, row] = slot, distance
    return count
