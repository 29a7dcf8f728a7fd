"""Kernels that draw medoids from a pool: to seed them, and to shake them."""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment"

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import OCTET
from steinhaus.core.pam.kernels import NEAREST, PANEL, Held, Served, admit_to, exchange_in
from steinhaus.jit import simd
from steinhaus.jit.compiler import kernel, subroutine
from steinhaus.jit.simd import load, minimum, multiply_add, splat

#: The most medoids that one shake replaces.
HARDEST_SHAKE = 12
# After a shake, the panels that may be priced beyond one round. Large gains show by then.
_SPARE_PANELS = 32


@subroutine
def _pick(edges: Array, uniform: float) -> int:
    """Draw a place, given the running sums of the chances."""
    low, high = 0, len(edges) - 1
    wanted = edges[high] * (1 - uniform)
    while low < high:
        middle = (low + high) >> 1
        is_beyond = edges[middle] < wanted or edges[middle] == 0
        low, high = (middle + 1, high) if is_beyond else (low, middle)
    return low


@subroutine
def _best_addition(held: Held, served: Served, is_first: bool) -> int:
    """Return the one of the eight places in `held.stale` that lowers the cost most."""
    weights, _, _, reaches, cap = served
    picks = simd.convert(load(held.stale, 0, OCTET), np.int32)
    changes = splat(0.0, OCTET)
    cap, most = (0.0, np.inf) if is_first else (cap, 0.0)
    for row in range(np.uint64(len(weights))):
        if held.is_symmetric:
            distances = simd.gather_column(held.columns, picks, row)
        else:
            distances = simd.gather(held.columns[row], picks)
        extra = minimum(distances - min(reaches[NEAREST, row], cap), most)
        changes = multiply_add(extra, weights[row], changes)
    return held.stale[simd.lowest_bit(simd.bits(changes == simd.lane_min(changes))) % OCTET]


@kernel
def add_best_of_draws(
    held: Held, served: Served, slot: int, odds: Array, least: float, uniforms: Array, edges: Array
) -> int:
    """Fill the slots from `slot` on, each with the best of eight draws; return the next free one.

    A candidate's chance is its `odds` times its distance to its medoid. It stops early once the
    chances add up to no more than `least`.
    """
    _, chosen, _, reaches, cap = served
    for step in range(len(chosen) - slot):
        total = 0.0
        for place in range(len(odds)):
            reach = min(reaches[NEAREST, held.candidates[place]], cap) if slot else 1.0
            total += odds[place] * reach
            edges[place] = total
        if total <= least:
            break
        for lane in range(OCTET):
            held.stale[lane] = _pick(edges, uniforms[step, lane])
        best = _best_addition(held, served, slot == 0)
        admit_to(held, best, slot, served)
        for place in range(len(odds)):
            odds[place] *= held.candidates[place] != chosen[slot]
        slot += 1
    return slot


@subroutine
def _shake(held: Held, served: Served, count: int, uniforms: Array, edges: Array) -> None:
    """Replace up to `count` random medoids by candidates that they serve badly."""
    weights, chosen, _, reaches, _ = served
    total = 0.0
    for place in range(len(edges)):
        total += weights[held.candidates[place]] * reaches[NEAREST, held.candidates[place]]
        edges[place] = total
    first = np.int64(uniforms[-1] * len(chosen))
    for step in range(count):
        place, is_new = _pick(edges, uniforms[2 * step]), total > 0
        for slot in range(len(chosen)):
            is_new &= chosen[slot] != held.candidates[place]
        # One slot from each of as many stretches as there are steps, so that all are different.
        low, high = len(chosen) * step // count, len(chosen) * (step + 1) // count
        slot = (first + low + np.int64(uniforms[2 * step + 1] * (high - low))) % len(chosen)
        if is_new:
            admit_to(held, place, slot, served)


@subroutine
def _copy(source: Served, target: Served) -> None:
    for slot in range(len(source.chosen)):
        target.chosen[slot] = source.chosen[slot]
    for rank in range(2):
        for row in range(np.uint64(len(source.weights))):
            target.ranks[rank, row] = source.ranks[rank, row]
            target.reaches[rank, row] = source.reaches[rank, row]


@subroutine
def _cost(served: Served) -> float:
    total = 0.0
    for row in range(np.uint64(len(served.weights))):
        total += served.weights[row] * served.reaches[NEAREST, row]
    return total


@kernel
def try_shakes(
    held: Held,
    served: Served,
    trial: Served,
    failures: int,
    uniforms: Array,
    scratch: tuple[Array, Array, Array],
) -> bool:
    """For each row of `uniforms`, shake a copy of the medoids, make exchanges, and keep the better.

    Shakes grow harder with the `failures` in a row. `trial` is left with the last outcome. Returns
    whether any was kept.
    """
    sums, prices, edges = scratch
    cost, has_gained = _cost(served), False
    for shake in range(len(uniforms)):
        _copy(served, trial)
        count = 2 + failures % (min(len(served.chosen), HARDEST_SHAKE) - 1)
        _shake(held, trial, count, uniforms[shake], edges)
        exchange_in(held, trial, 0, len(edges) // PANEL + _SPARE_PANELS, sums, prices)
        failures += 1
        if _cost(trial) < cost:
            cost, failures, has_gained = _cost(trial), 0, True
            _copy(trial, served)
    return has_gained
