"""A whole run in one kernel: greedy k-means++, and sweeps that transfer single rows.

A row moves if that lowers the cost once both means have moved (Hartigan, "Clustering Algorithms",
1975, chapter 4). Scores propose the moves, and float64 distances decide them.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment, arg-type, return-value"

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import INFINITY, NORM, STRIDE, ZERO, Centers, Codes, Frame
from steinhaus.core.means.sums import weight_of
from steinhaus.core.scoring.distance import dense_distance
from steinhaus.core.scoring.encode import encode_row
from steinhaus.core.scoring.scores import load_run, score_tile
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.cpu import LANES, WIDTH
from steinhaus.jit.simd import Vector, convert, load, load_first, multiply_add, splat, store, where
from steinhaus.kmeans.small.layouts import COUNT, JOINING, MASS, STALE, Sweeps

# A row that holds nearly all of its cluster's weight stays, as the rest would lose its digits.
_LEAST_SHARE_LEFT = 1e-9
# Smaller gains may be rounding errors, on which a row could go back and forth.
_LEAST_GAIN = 1e-12
# Within a sweep, a centre follows its mean once this share of its weight has come or gone.
_MOST_STALE = 1 / 32


@inline
def _tile_weights(state: Sweeps, first: int) -> Vector:
    return convert(load(state.weights, first, LANES), np.float32)


@inline
def _score(state: Sweeps, first: int, codes: Codes | Centers, count: int, n_columns: int) -> None:
    """Score the tile from row `first` on against the first `count` codes."""
    tiles, slots, scores = state.tiles, state.tiles.candidates, state.tiles.scores[0]
    words, terms, tile = tiles.tile_words, tiles.tile_terms, first // LANES
    score_tile(words, terms, tile, codes.words, codes.terms, slots, 0, count, n_columns, scores)


@inline
def _sum_tile_costs(n_rows: int, state: Sweeps) -> float:
    total = 0.0
    for first in range(0, n_rows, LANES):
        total += simd.lane_sum(load(state.closest, first, LANES) * _tile_weights(state, first))
        state.tile_costs[first // LANES] = total
    return total


@inline
def _row_at_cost(target: float, n_rows: int, state: Sweeps) -> int:
    """Return the row at which the running sum of the costs passes the target."""
    tile, last = 0, (n_rows - 1) // LANES
    while tile < last:
        middle = (tile + last) // 2
        tile, last = (middle + 1, last) if state.tile_costs[middle] <= target else (tile, middle)
    total, found = state.tile_costs[tile - 1] if tile else 0.0, tile * LANES
    for row in range(tile * LANES, (tile + 1) * LANES):
        cost = state.closest[row] * state.weights[row]
        found = row if cost > 0 and total <= target else found
        total += cost
    return found


@subroutine
def seed_labels(rows: Array, n_centers: int, draws: Array, frame: Frame, state: Sweeps) -> None:
    """Label the rows by greedy k-means++.

    Each centre is the best of STRIDE draws, as the scoring loop takes so many at no extra cost.
    """
    n_rows, n_columns = rows.shape
    for first in range(0, n_rows, LANES):
        store(state.closest, first, splat(np.float32(1), LANES))
        store(state.labels, first, splat(np.int32(0), LANES))
    cost = _sum_tile_costs(n_rows, state)
    for center in range(n_centers):
        n_trials = STRIDE if center else 1
        for trial in range(n_trials):
            row = _row_at_cost(draws[center, trial] * cost, n_rows, state)
            encode_row(rows, row, frame, state.trials.words, state.trials.terms, trial)
        for first in range(0, n_rows, LANES):
            _score(state, first, state.trials, n_trials, n_columns)
            held = load(state.closest, first, LANES) if center else splat(INFINITY, LANES)
            for trial in range(n_trials):
                offers = simd.maximum(load(state.tiles.scores, (0, trial, 0), LANES), ZERO)
                store(state.offers, (trial, first), simd.minimum(offers, held))
        best, lowest = 0, np.inf
        for trial in range(n_trials):
            costs = splat(ZERO, LANES)
            for first in range(0, n_rows, LANES):
                offers = load(state.offers, (trial, first), LANES)
                costs = simd.multiply_add(offers, _tile_weights(state, first), costs)
            if simd.lane_sum(costs) < lowest:
                best, lowest = trial, simd.lane_sum(costs)
        for first in range(0, n_rows, LANES):
            offers = load(state.offers, (best, first), LANES)
            is_nearer = offers < load(state.closest, first, LANES)
            store(state.labels, first, where(is_nearer, center, load(state.labels, first, LANES)))
            store(state.closest, first, offers)
        cost = _sum_tile_costs(n_rows, state)


@subroutine
def load_problem(
    rows: Array, weights: Array, centers: Centers, state: Sweeps
) -> tuple[float, float]:
    """Put the rows into tiles, and the weights relative to the largest.

    Returns that weight, and how much the rounding of the scores may change a cost.
    """
    largest = spread = 0.0
    for row in range(len(rows)):
        largest = max(largest, weight_of(weights, row))
    store(state.weights, (len(rows) - 1) // LANES * LANES, splat(0.0, LANES))
    for row in range(len(rows)):
        state.weights[row] = weight_of(weights, row) / largest
    for slot in range(len(state.tiles.candidates)):
        state.tiles.candidates[slot] = slot
    load_run(rows, 0, len(rows), centers, state.tiles)
    for first in range(0, len(rows), LANES):
        norms = load(state.tiles.tile_terms, (first // LANES, NORM, 0), LANES)
        spread += simd.lane_sum(norms * _tile_weights(state, first))
    return largest, centers.frame.tolerance * abs(spread)


@subroutine
def _add_row(
    rows: Array, row: int, weight: float, cluster: int, scale: float, state: Sweeps
) -> float:
    """Add a row to a mean, or with a negative weight take it away. Return the change in cost."""
    stats, n_columns = state.stats[cluster], rows.shape[1]
    stats[MASS] += weight
    stats[COUNT] += 1 if weight > 0 else -1
    stats[STALE] += abs(weight)
    share, squares = weight / stats[MASS], splat(0.0, WIDTH)
    for column in range(0, n_columns, WIDTH):
        values = convert(load_first(rows, (row, column), WIDTH, n_columns - column), np.float64)
        mean = load(state.means, (cluster, column), WIDTH)
        step = values - mean
        squares = multiply_add(step * scale, step * scale, squares)
        store(
            state.means,
            (cluster, column),
            values if share == 1 else multiply_add(step, share, mean),
        )
    return 0.0 if share == 1 else weight * (1 - share) * simd.lane_sum(squares)


@subroutine
def _place_center(source: int, cluster: int, centers: Centers, state: Sweeps) -> None:
    """Put a cluster's centre on the mean of the source."""
    values, stats = centers.values, state.stats[cluster]
    for column in range(0, values.shape[1], WIDTH):
        mean = convert(load(state.means, (source, column), WIDTH), values.dtype.type)
        simd.store_first(values, (cluster, column), mean, values.shape[1] - column)
    encode_row(values, cluster, centers.frame, centers.words, centers.terms, cluster)
    stats[STALE], stats[JOINING] = 0, stats[MASS] / (stats[MASS] + 1)


@subroutine
def average(rows: Array, centers: Centers, state: Sweeps) -> float:
    """Find the means anew, and return the cost.

    An empty cluster repeats the centre of the first that has rows.
    """
    source, cost = len(centers.values), 0.0
    for cluster in range(len(centers.values)):
        state.stats[cluster, MASS] = state.stats[cluster, COUNT] = 0
    for row in range(len(rows)):
        if state.weights[row] > 0:
            label = state.labels[row]
            cost += _add_row(rows, row, state.weights[row], label, centers.frame.scale, state)
            source = min(source, label)
    for cluster in range(len(centers.values)):
        _place_center(cluster if state.stats[cluster, COUNT] else source, cluster, centers, state)
    return cost


@inline
def _try_transfer(rows: Array, row: int, target: int, centers: Centers, state: Sweeps) -> float:
    """Move the row if that lowers the cost, and return by how much."""
    source, weight, stats = state.labels[row], state.weights[row], state.stats
    left, scale = stats[source, MASS] - weight, centers.frame.scale
    if stats[source, COUNT] == 1 or left < _LEAST_SHARE_LEFT * weight:
        return 0.0
    saved = dense_distance(rows, row, state.means, source, scale) * stats[source, MASS] / left
    added = dense_distance(rows, row, state.means, target, scale)
    added *= stats[target, MASS] / (stats[target, MASS] + weight)
    if not added < saved * (1 - _LEAST_GAIN):
        return 0.0
    state.labels[row] = target
    for side in range(2):
        cluster = target if side else source
        _add_row(rows, row, weight if side else -weight, cluster, scale, state)
        if stats[cluster, STALE] > _MOST_STALE * stats[cluster, MASS]:
            _place_center(cluster, cluster, centers, state)
    return weight * (saved - added)


@subroutine
def sweep(rows: Array, centers: Centers, state: Sweeps) -> tuple[float, int]:
    """Try a transfer of each row. Return the gain, and the number of rows that moved."""
    n_centers, scores = len(centers.values), state.tiles.scores[0]
    gain, moved = 0.0, 0
    for first in range(0, len(rows), LANES):
        _score(state, first, centers, n_centers, rows.shape[1])
        labels, weights = load(state.labels, first, LANES), _tile_weights(state, first)
        own, lowest, targets = splat(ZERO, LANES), splat(INFINITY, LANES), labels
        masses = own
        are_ones = not simd.bits(weights != 1)
        for center in range(np.uint64(n_centers)):
            mass, is_own = np.float32(state.stats[center, MASS]), labels == np.int32(center)
            distances = load(scores, (center, 0), LANES)
            if are_ones:
                added = distances * np.float32(state.stats[center, JOINING])
            else:
                added = distances * mass / (weights + mass)
            own, masses = where(is_own, distances, own), where(is_own, mass, masses)
            added = where(is_own, INFINITY, added)
            targets = where(added < lowest, np.int32(center), targets)
            lowest = simd.minimum(added, lowest)
        wanted = simd.bits(lowest * (masses - weights) < own * masses) & simd.bits(weights > 0)
        wanted &= simd.bits(own > 0) & simd.bits(targets != labels)
        store(state.tiles.labels, 0, targets)
        while wanted:
            lane = simd.lowest_bit(wanted)
            wanted &= wanted - 1
            saved = _try_transfer(rows, first + lane, state.tiles.labels[lane], centers, state)
            gain, moved = gain + saved, moved + (saved > 0)
    for cluster in range(n_centers):
        if state.stats[cluster, STALE]:
            _place_center(cluster, cluster, centers, state)
    return gain, moved


@kernel
def run_sweeps(
    rows: Array,
    weights: Array,
    draws: Array,
    centers: Centers,
    state: Sweeps,
    cost: float,
    least_gain: float,
    history: Array,
) -> tuple[int, bool]:
    """Fill `history` with the cost and the moved rows of each sweep, from this cost on.

    With `draws` the first step is the seeding instead. Returns the number of steps, and whether
    the last gained at most the share `least_gain`. There are none if the scores are too coarse.
    """
    n_steps = 0
    if len(draws):
        rounding = load_problem(rows, weights, centers, state)[1]
        seed_labels(rows, len(centers.values), draws, centers.frame, state)
        cost, n_rows = average(rows, centers, state), 0.0
        if not cost > rounding:
            return 0, False
        for cluster in range(len(centers.values)):
            n_rows += state.stats[cluster, COUNT]
        history[0, 0], history[0, 1], n_steps = cost, n_rows, 1
    for step in range(n_steps, len(history)):
        gain, moved = sweep(rows, centers, state)
        cost = max(cost - gain, 0.0)
        history[step, 0], history[step, 1] = cost, moved
        if gain <= least_gain * cost:
            return step + 1, True
    return len(history), False
