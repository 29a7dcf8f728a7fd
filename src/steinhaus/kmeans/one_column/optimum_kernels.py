"""The cheapest way to cut sorted values into runs, when each run also costs a fixed price.

The cost of a run obeys the quadrangle inequality, so once a later start beats an earlier one it
does so for all later ends (Hirschberg and Larmore, "The least weight subsequence problem", SIAM
Journal on Computing 16, 1987). Running sums are pairs of floats, as a run's cost is a small
difference between large ones.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment"

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.simd import fma, lane_numbers, lane_sum, load, splat, store, where

#: A row of `moments` holds the sums of w, w x and w x^2 and a spare, then what these four miss.
N_MOMENTS = 8

#: The numbers that a centre may be: 2^(53 - binary digits) + 1, and the least normal number.
Rounding = tuple[float, float]
UNROUNDED = 0.0, 0.0


@inline
def _add(high: Array, low: Array, other_high: Array, other_low: Array) -> tuple[Array, Array]:
    total = high + other_high
    absorbed = total - high
    return total, (high - (total - absorbed)) + (other_high - absorbed) + (low + other_low)


@inline
def _missed_by_product(a: float, b: float) -> float:
    return lane_sum(fma(splat(a, 1), b, -(a * b)))


@kernel
def sum_moments(values: Array, weights: Array, zero: int, moments: Array) -> None:
    """Sum outward from index `zero`, so that huge values spoil no sum of smaller ones."""
    for step in (1, -1):
        high = low = splat(0.0, 4)
        for index in range(zero if step > 0 else zero - 1, len(values) if step > 0 else -1, step):
            term, missed = splat(weights[index] * step, 4), splat(0.0, 4)
            for power in range(2):
                factor = where(lane_numbers(4) > power, splat(values[index], 4), 1.0)
                missed = missed * factor + fma(term, factor, term * factor * -1)
                term = term * factor
            high, low = _add(high, low, term, missed)
            high, low = _add(high, splat(0.0, 4), low, splat(0.0, 4))
            store(moments, (index + (step > 0), 0), high)
            store(moments, (index + (step > 0), 4), low)


@inline
def _rounding_error(mean: float, rounding: Rounding) -> float:
    """Use Veltkamp's splitting, or add a large number where the spacing is even."""
    splitter, least_normal = rounding
    if abs(mean) < least_normal:
        large = 1.5 * least_normal * splitter
        return mean - ((mean + large) - large)
    large = mean * splitter
    return mean - (large - (large - mean))


@subroutine
def _run_cost(moments: Array, start: int, stop: int, run: Array, rounding: Rounding) -> float:
    first, last = np.uint64(start), np.uint64(stop)
    high, low = _add(
        load(moments, (last, 0), 4),
        load(moments, (last, 4), 4),
        load(moments, (first, 0), 4) * -1,
        load(moments, (first, 4), 4) * -1,
    )
    store(run, 0, high + low)
    store(run, 4, low - ((high + low) - high))
    weight, total, squares = run[0], run[1], run[2]
    missed = _missed_by_product(weight, squares) - _missed_by_product(total, total)
    missed += weight * run[6] + squares * run[4] - 2 * total * run[5]
    if rounding[0]:
        missed += (weight * _rounding_error(total / weight, rounding)) ** 2
    # The noise in the cost of a lone outlier would drown all other costs.
    has_spread = stop - start > 1 and weight > 0
    return (weight * squares - total * total + missed) / weight if has_spread else 0.0


@inline
def _beats(
    moments: Array,
    totals: Array,
    later: int,
    earlier: int,
    stop: int,
    run: Array,
    rounding: Rounding,
) -> bool:
    saving = _run_cost(moments, earlier, stop, run, rounding)
    saving -= _run_cost(moments, later, stop, run, rounding)
    return totals[np.uint64(later)] - totals[np.uint64(earlier)] <= saving


@kernel
def cut_at_price(
    moments: Array, price: float, totals: Array, links: Array, run: Array, rounding: Rounding
) -> tuple[int, float]:
    """Return the best number of runs and their cost; `links[0]` then begins with their ends.

    `starts[head:tail]` are the starts that are best for some end, each from `best_from` on.
    """
    previous, starts, best_from = links[2], links[0], links[1]
    n_values = len(moments) - 1
    head = 0
    tail = 1
    totals[0], starts[0], best_from[0] = 0.0, 0, 1
    for end in range(1, n_values + 1):
        while head + 1 < tail and best_from[head + 1] <= end:
            head += 1
        previous[end] = start = np.int64(starts[head])
        totals[end] = totals[start] + _run_cost(moments, start, end, run, rounding) + price
        since = end + 1
        while head < tail and end < n_values:
            rival = np.int64(starts[tail - 1])
            low = int(max(best_from[tail - 1], end + 1))
            if _beats(moments, totals, end, rival, low, run, rounding):
                tail -= 1
                since = low
                continue
            # Gallop, then halve: a start usually becomes best just after the one before it.
            since, stride = n_values + 1, 1
            while since - low > 1:
                probe = min(low + stride, (low + since) // 2)
                if _beats(moments, totals, end, rival, probe, run, rounding):
                    since = probe
                else:
                    low, stride = probe, 2 * stride
            break
        if since <= n_values:
            starts[tail], best_from[tail] = end, since
            tail += 1
    n_runs, cost, end = 0, 0.0, n_values
    while end:
        cost += _run_cost(moments, np.int64(previous[end]), end, run, rounding)
        starts[n_runs] = end
        end = np.int64(previous[end])
        n_runs += 1
    return n_runs, cost
