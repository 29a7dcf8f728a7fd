"""What exchanging a medoid for another row would change, and the bookkeeping of doing it.

One look at a candidate's distances prices its exchange with every medoid: Schubert and Rousseeuw,
"Fast and eager k-medoids clustering", Information Systems 101, 2021. Candidates lie side by side
in the lanes, so each one's sums run over the rows in order, whatever batch it is in.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment, return-value"

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.jit import simd
from steinhaus.jit.compiler import kernel, subroutine
from steinhaus.jit.cpu import WIDTH
from steinhaus.jit.simd import load, maximum, minimum, multiply_add, splat, store, where

# The rows of `ranks` (which medoid) and `reaches` (how far it is), with a column for each row.
NEAREST, SECOND = 0, 1

# The rows of `prices`, with a column for each candidate.
GAIN = 0  # what adding the candidate saves
LOSS = 1  # what it then costs to remove the medoid that is missed least
SLOT = 2  # that medoid
SAVING = 3  # what both save, or 0 if rounding could account for that
N_PRICES = 4

#: Candidates of a pool that are priced together, on every processor.
PANEL = 16

# Rows that are added before moving on to the next candidates, few enough to prefetch side by side.
_STRETCH = 16


class Served(NamedTuple):
    """Weighted sites, and the two nearest medoids of each."""

    weights: Array
    chosen: Array  # the site in each slot
    ranks: Array
    reaches: Array
    cap: float  # no site costs more than this


class Held(NamedTuple):
    """Candidates with their distances, and scratch for working on them."""

    columns: Array  # [site, place], in whole panels
    candidates: Array  # the site in each place
    places: Array  # the place of each site; empty unless all medoids have one
    stale: Array  # sites that must look at all medoids again
    is_symmetric: bool  # then a candidate's distances are also a row, which is quicker to read


@subroutine
def _add_terms(distances: Array, first: int, column: int, served: Served, sums: Array) -> None:
    weights, _, ranks, reaches, cap = served
    gains = len(sums) - 1
    for start in range(0, len(distances), _STRETCH):
        for lane in range(0, sums.shape[1], WIDTH):
            gain = load(sums, (gains, lane), WIDTH)
            for place in range(start, min(start + _STRETCH, len(distances))):
                row = np.uint64(first + place)
                weight, label = weights[row], ranks[NEAREST, row]
                nearest = min(reaches[NEAREST, row], cap)
                detour = min(reaches[SECOND, row], cap) - nearest
                extra = load(distances, (place, column + lane), WIDTH) - nearest
                ahead = min(place + _STRETCH, len(distances) - 1)
                simd.prefetch(distances, (ahead, column + lane))
                simd.prefetch(distances, (ahead, column + lane + WIDTH - 1))
                gain = multiply_add(minimum(extra, 0.0), -weight, gain)
                extra = minimum(maximum(extra, 0.0), detour)
                loss = multiply_add(extra, weight, load(sums, (label, lane), WIDTH))
                store(sums, (label, lane), loss)
            store(sums, (gains, lane), gain)


@subroutine
def _price(sums: Array, n_sites: int, prices: Array) -> None:
    gains = len(sums) - 1
    zeros = splat(0.0, WIDTH)
    for lane in range(0, sums.shape[1], WIDTH):
        least, slots = splat(np.inf, WIDTH), zeros
        for medoid in range(gains):
            loss = load(sums, (medoid, lane), WIDTH)
            slots = where(loss < least, np.float64(medoid), slots)
            least = minimum(loss, least)
            store(sums, (medoid, lane), zeros)
        gain = load(sums, (gains, lane), WIDTH)
        store(sums, (gains, lane), zeros)
        store(prices, (GAIN, lane), gain)
        store(prices, (LOSS, lane), least)
        store(prices, (SLOT, lane), slots)
        # Each swap must truly lower the cost, or rounding could lead round in a circle.
        pays = gain - least > gain * ((n_sites + 2) * 2.0**-52)
        store(prices, (SAVING, lane), where(pays, gain - least, 0.0))


@kernel
def add_swap_terms(
    distances: Array, first: int, column: int, served: Served, sums: Array, prices: Array
) -> None:
    """Add `distances[row - first, column + candidate]` to `sums[medoid, candidate]`, the losses.

    The last row of `sums` takes the gains. After the last site, `prices` is filled.
    """
    _add_terms(distances, first, column, served, sums)
    if first + len(distances) == len(served.weights):
        _price(sums, len(served.weights), prices)


@subroutine
def admit_to(held: Held, place: int, slot: int, served: Served) -> int:
    columns, candidates, places, stale, is_symmetric = held
    _, chosen, ranks, reaches, _ = served
    chosen[slot] = candidates[place]
    count, at = np.uint64(0), np.uint64(place)
    for row in range(np.uint64(len(columns))):
        distance = columns[at, row] if is_symmetric else columns[row, at]
        label = ranks[NEAREST, row]
        if distance > reaches[SECOND, row]:
            stale[count] = row
            count += np.uint64((label == slot) | (ranks[SECOND, row] == slot))
        elif label == slot:
            reaches[NEAREST, row] = distance
        elif distance < reaches[NEAREST, row]:
            ranks[SECOND, row], reaches[SECOND, row] = label, reaches[NEAREST, row]
            ranks[NEAREST, row], reaches[NEAREST, row] = slot, distance
        else:
            ranks[SECOND, row], reaches[SECOND, row] = slot, distance
    if not len(places):
        return np.int64(count)
    for index in range(count):
        row = np.uint64(stale[index])
        best = runner_up = np.uint64(0)
        nearest = second = np.inf
        for medoid in range(np.uint64(len(chosen))):
            distance = columns[row, np.uint64(places[np.uint64(chosen[medoid])])]
            runner_up = best if distance < nearest else medoid if distance < second else runner_up
            best = medoid if distance < nearest else best
            nearest, second = min(nearest, distance), min(second, max(nearest, distance))
        ranks[NEAREST, row], ranks[SECOND, row] = best, runner_up
        reaches[NEAREST, row], reaches[SECOND, row] = nearest, second
    return 0


@kernel
def admit(held: Held, place: int, slot: int, served: Served) -> int:
    """Make a candidate the medoid in `slot`. Return how many sites are left in `held.stale`."""
    return admit_to(held, place, slot, served)


@subroutine
def exchange_in(
    held: Held, served: Served, first: int, budget: int, sums: Array, prices: Array
) -> tuple[int, int, int]:
    count = len(held.candidates)
    n_swaps = n_failures = 0
    while n_failures < count and (budget > 0 or not n_swaps):
        _add_terms(held.columns, 0, first, served, sums)
        _price(sums, len(held.columns), prices)
        best, budget = 0, budget - 1
        for lane in range(1, min(PANEL, count - first)):
            best = lane if prices[SAVING, lane] > prices[SAVING, best] else best
        if prices[SAVING, best] > 0:
            n_swaps, n_failures = n_swaps + 1, 0
            n_stale = admit_to(held, first + best, np.int64(prices[SLOT, best]), served)
            if n_stale:
                return n_swaps, first, n_stale
        else:
            n_failures += PANEL
            first = first + PANEL if first + PANEL < count else 0
    return n_swaps, first if n_failures < count else -1, 0


@kernel
def exchange(
    held: Held, served: Served, first: int, budget: int, sums: Array, prices: Array
) -> tuple[int, int, int]:
    """Go round the panels from the place `first`, making the best exchanges while any pays.

    It pauses when sites are left stale, or has made exchanges and priced `budget` panels. Returns
    the number of exchanges, the place to go on from or else -1, and the number of stale sites.
    """
    return exchange_in(held, served, first, budget, sums, prices)
