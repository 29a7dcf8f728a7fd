"""Distances, sums and centres over the observed values. NaN and the code -1 are missing."""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment"

import math
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import OCTET
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.simd import (
    absolute,
    convert,
    lane_sum,
    load,
    load_first,
    maximum,
    minimum,
    multiply_add,
    splat,
    store,
    where,
)

TILE = 16  # rows that are measured at once, one in each lane
GROUP = 4  # centres that they meet at once
MISSING = -1


class ObservedValues(NamedTuple):
    """The rows as the kernels take them."""

    numbers: Array  # [row, column]
    codes: Array  # [row, column] of int32
    scale: float  # a power of two for the numbers, so that their squares stay within float64
    gamma: float  # the cost of an unequal category, at that scale


class Prototypes(NamedTuple):
    means: Array  # [cluster, column], at the scale of the cells
    modes: Array  # [cluster, column] of int32


class Nearest(NamedTuple):
    """What a pass finds for each row."""

    labels: Array
    costs: Array
    second_costs: Array
    margins: Array  # how far the centres may move before the label is in doubt


class Tallies(NamedTuple):
    """What each cluster's observed values add up to."""

    deviations: Array  # [cluster, column]: from the mean, so that an offset costs no digits
    weights: Array  # [cluster, column]
    counts: Array  # [cluster, column]: unlike weights, these return to exactly 0
    votes: Array  # [cluster, category]: each column's categories begin at its entry of `firsts`
    firsts: Array
    sizes: Array  # [cluster]


@subroutine
def _measure_tile(tile: Array, centers: Prototypes, gamma: float, costs: Array) -> None:
    means, modes = centers
    last, n_numbers = len(means) - 1, means.shape[1]
    for a in range(0, last + 1, GROUP):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        to_a = to_b = to_c = to_d = zero = splat(0.0, TILE)
        for column in range(modes.shape[1]):
            codes = load(tile, (n_numbers + column) * TILE, TILE)
            seen = where(codes > -1.0, zero + 1.0, 0.0)
            to_a = to_a + minimum(absolute(codes - np.float64(modes[a, column])), seen)
            to_b = to_b + minimum(absolute(codes - np.float64(modes[b, column])), seen)
            to_c = to_c + minimum(absolute(codes - np.float64(modes[c, column])), seen)
            to_d = to_d + minimum(absolute(codes - np.float64(modes[d, column])), seen)
        to_a, to_b, to_c, to_d = to_a * gamma, to_b * gamma, to_c * gamma, to_d * gamma
        for column in range(n_numbers):
            values = load(tile, column * TILE, TILE)
            is_seen = absolute(values) > -1.0
            step = where(is_seen, values - means[a, column], 0.0)
            to_a = multiply_add(step, step, to_a)
            step = where(is_seen, values - means[b, column], 0.0)
            to_b = multiply_add(step, step, to_b)
            step = where(is_seen, values - means[c, column], 0.0)
            to_c = multiply_add(step, step, to_c)
            step = where(is_seen, values - means[d, column], 0.0)
            to_d = multiply_add(step, step, to_d)
        store(costs, a * TILE, to_a)
        store(costs, b * TILE, to_b)
        store(costs, c * TILE, to_c)
        store(costs, d * TILE, to_d)


@inline
def _rank_tile(costs: Array, n_centers: int) -> None:
    """Put each lane's label, lowest cost and second lowest cost at the start of `costs`."""
    best = second = splat(np.inf, TILE)
    labels = splat(0.0, TILE)
    for center in range(n_centers):
        found = load(costs, center * TILE, TILE)
        labels = where(found < best, np.float64(center), labels)
        second = minimum(maximum(found, best), second)
        best = minimum(found, best)
    store(costs, 0, labels)
    store(costs, TILE, best)
    store(costs, 2 * TILE, second)


@kernel
def assign_rows(
    cells: ObservedValues,
    centers: Prototypes,
    start: int,
    stop: int,
    drifts: Array,
    nearest: Nearest,
    table: Array,
    members: Array,
    tile: Array,
    costs: Array,
) -> None:
    """Label the rows whose margin the drift uses up, and fill `table` unless it is empty."""
    numbers, codes, scale, gamma = cells
    n_centers, n_numbers = centers.means.shape
    row = start
    while row < stop:
        count = 0
        while count < TILE and row < stop:
            margin = nearest.margins[row] - drifts[nearest.labels[row]]
            nearest.margins[row] = margin
            members[count] = row
            count += not margin > 0
            row += 1
        for lane in range(count):
            member = members[lane]
            for column in range(n_numbers):
                tile[column * TILE + lane] = numbers[member, column] * scale
            for column in range(codes.shape[1]):
                tile[(n_numbers + column) * TILE + lane] = codes[member, column]
        _measure_tile(tile, centers, gamma, costs)
        for lane in range(count if len(table) else 0):
            for center in range(n_centers):
                table[members[lane], center] = costs[center * TILE + lane]
        _rank_tile(costs, n_centers)
        for lane in range(count):
            member, best, second = members[lane], costs[TILE + lane], costs[2 * TILE + lane]
            nearest.labels[member] = costs[lane]
            nearest.costs[member], nearest.second_costs[member] = best, second
            nearest.margins[member] = math.sqrt(second) - math.sqrt(best)


@subroutine
def _tally(
    cells: ObservedValues,
    row: int,
    weight: float,
    centers: Prototypes,
    cluster: int,
    tallies: Tallies,
) -> float:
    """Add a row to a cluster, or with a negative weight remove it. Return the change in cost."""
    sign = 1.0 if weight > 0 else -1.0
    n_numbers = cells.numbers.shape[1]
    values, means = cells.numbers[row], centers.means[cluster]
    deviations, weights = tallies.deviations[cluster], tallies.weights[cluster]
    counts = tallies.counts[cluster]
    squares = zero = splat(0.0, OCTET)
    for at in range(0, n_numbers, OCTET):
        n = min(OCTET, n_numbers - at)
        step = convert(load_first(values, at, OCTET, n), np.float64) * cells.scale
        step = step - load_first(means, at, OCTET, n)
        is_seen = absolute(step) > -1.0
        step, seen = where(is_seen, step, 0.0), where(is_seen, zero + 1.0, 0.0)
        squares = multiply_add(step, step, squares)
        store(deviations, at, load(deviations, at, OCTET) + step * weight)
        store(weights, at, load(weights, at, OCTET) + seen * weight)
        store(counts, at, load(counts, at, OCTET) + seen * sign)
    unequal = 0
    for column in range(cells.codes.shape[1]):
        code = cells.codes[row, column]
        if code != MISSING:
            tallies.votes[cluster, tallies.firsts[column] + code] += weight
            unequal += code != centers.modes[cluster, column]
    tallies.sizes[cluster] += sign
    return float(weight * (lane_sum(squares) + cells.gamma * unequal))


@kernel
def tally_moves(
    cells: ObservedValues,
    weights: Array,
    centers: Prototypes,
    old: Array,
    new: Array,
    tallies: Tallies,
) -> tuple[int, float]:
    """Bring the tallies and `old` up to the new labels. Return the moves and the change in cost."""
    moved, change = 0, 0.0
    for row in range(len(old)):
        if old[row] != new[row] and weights[row] > 0:
            if old[row] >= 0:
                change += _tally(cells, row, -weights[row], centers, old[row], tallies)
            change += _tally(cells, row, weights[row], centers, new[row], tallies)
            old[row] = new[row]
            moved += 1
    return moved, change


@kernel
def move_prototypes(
    centers: Prototypes, tallies: Tallies, usual: Array, gamma: float, shifts: Array
) -> float:
    """Move to the means and modes, note the squared shifts, and return the fall in cost."""
    means, modes = centers
    fall = 0.0
    for cluster in range(len(means)):
        shift = 0.0
        for column in range(means.shape[1] if tallies.sizes[cluster] else 0):
            old, weight = means[cluster, column], tallies.weights[cluster, column]
            if tallies.counts[cluster, column] > 0 and weight > 0:
                new = old + tallies.deviations[cluster, column] / weight
            else:
                new = usual[column]
                weight = tallies.weights[cluster, column] = 0.0
            means[cluster, column], tallies.deviations[cluster, column] = new, 0.0
            shift += (new - old) * (new - old)
            fall += weight * (new - old) * (new - old)
        votes = tallies.votes[cluster]
        for column in range(modes.shape[1]):
            first = tallies.firsts[column]
            best = mode = first + modes[cluster, column]
            for category in range(first, tallies.firsts[column + 1]):
                if votes[category] > votes[best]:
                    best = category
            modes[cluster, column] = best - first
            shift += gamma * (best != mode)
            fall += gamma * (votes[best] - votes[mode])
        shifts[cluster] = shift
    return fall
