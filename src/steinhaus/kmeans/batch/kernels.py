"""A whole small fit in one kernel: greedy k-means++, transfers of single rows, and exact labels.

A row moves if that lowers the cost once both means have moved (Hartigan, "Clustering Algorithms",
1975, chapter 4). Scores propose the moves, and float64 distances decide them.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment, arg-type"

import numpy as np

from steinhaus.base.arrays import MAX_MAGNITUDE, Array
from steinhaus.core.layouts import INFINITY, NORM, STRIDE, ZERO, Centers, Codes, Frame
from steinhaus.core.means.sums import UNIT, weight_of
from steinhaus.core.scoring.distance import dense_distance
from steinhaus.core.scoring.encode import encode_row
from steinhaus.core.scoring.nearest import label_batch
from steinhaus.core.scoring.scores import load_run, score_tile
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.cpu import LANES, WIDTH
from steinhaus.jit.simd import Vector, convert, load, load_first, splat, store, where
from steinhaus.kmeans.batch.layouts import Problems, Results, Scratch

# A row that holds nearly all of its cluster's weight stays, as the rest would lose its digits.
_LEAST_SHARE_LEFT = 1e-9
# Smaller gains may be rounding errors, on which a row could go back and forth.
_LEAST_GAIN = 1e-12


@inline
def _fit_frame(rows: Array, origin: Array) -> float:
    """Put the origin on the scaled mean, and return the scale; 0 if a value is out of range."""
    n_rows, n_columns = rows.shape
    largest = total = 0.0
    for column in range(0, n_columns, WIDTH):
        sums = sizes = splat(0.0, WIDTH)
        for row in range(n_rows):
            values = convert(load_first(rows, (row, column), WIDTH, n_columns - column), np.float64)
            sums, sizes = sums + values, simd.maximum(simd.absolute(values), sizes)
        store(origin, column, convert(sums / n_rows, origin.dtype.type))
        largest, total = max(largest, simd.lane_max(sizes)), total + simd.lane_sum(sums)
    if not (largest <= MAX_MAGNITUDE and abs(total) < np.inf):
        return 0.0
    scale, limit = 1.0, 2.0**126 if rows.itemsize == 4 else 2.0**1000
    while 0 < largest * scale < UNIT / 2 and scale < limit:
        scale *= 2
    while largest * scale >= UNIT:
        scale /= 2
    for column in range(n_columns):
        origin[column] *= scale
    return scale


@inline
def _load_weights(weights: Array, first: int, n_rows: int, state: Scratch) -> float:
    """Copy the weights, relative to the largest, and return that."""
    largest = 0.0
    for row in range(n_rows):
        largest = max(largest, weight_of(weights, first + row))
    store(state.weights, (n_rows - 1) // LANES * LANES, splat(0.0, LANES))
    for row in range(n_rows):
        state.weights[row] = weight_of(weights, first + row) / largest
    return largest


@inline
def _tile_weights(state: Scratch, first: int) -> Vector:
    return convert(load(state.weights, first, LANES), np.float32)


@inline
def _score(state: Scratch, first: int, codes: Codes, count: int, n_columns: int) -> None:
    """Score the tile from row `first` on against the first `count` codes."""
    tiles, slots, scores = state.tiles, state.work.candidates, state.work.scores[0]
    words, terms, tile = tiles.tile_words, tiles.tile_terms, first // LANES
    score_tile(words, terms, tile, codes.words, codes.terms, slots, 0, count, n_columns, scores)


@inline
def _sum_tile_costs(n_rows: int, state: Scratch) -> float:
    total = 0.0
    for first in range(0, n_rows, LANES):
        total += simd.lane_sum(load(state.closest, first, LANES) * _tile_weights(state, first))
        state.tile_costs[first // LANES] = total
    return total


@inline
def _row_at_cost(target: float, n_rows: int, state: Scratch) -> int:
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


@inline
def _seed(rows: Array, n_centers: int, draws: Array, frame: Frame, state: Scratch) -> None:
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
                offers = simd.maximum(load(state.work.scores, (0, trial, 0), LANES), ZERO)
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
def _add_row(rows: Array, row: int, weight: float, cluster: int, state: Scratch) -> None:
    """Add a row to a cluster's mean, or with a negative weight take it away."""
    state.masses[cluster] += weight
    state.counts[cluster] += 1 if weight > 0 else -1
    share, n_columns = weight / state.masses[cluster], rows.shape[1]
    for column in range(0, n_columns, WIDTH):
        values = convert(load_first(rows, (row, column), WIDTH, n_columns - column), np.float64)
        mean = load(state.means, (cluster, column), WIDTH)
        mean = values if share == 1 else simd.multiply_add(values - mean, share, mean)
        store(state.means, (cluster, column), mean)


@subroutine
def _place_center(source: int, cluster: int, frame: Frame, state: Scratch) -> None:
    """Put a cluster's centre on the mean of the source."""
    values = state.values
    for column in range(0, values.shape[1], WIDTH):
        mean = convert(load(state.means, (source, column), WIDTH), values.dtype.type)
        simd.store_first(values, (cluster, column), mean, values.shape[1] - column)
    encode_row(values, cluster, frame, state.codes.words, state.codes.terms, cluster)


@subroutine
def _average(rows: Array, n_centers: int, frame: Frame, state: Scratch) -> None:
    """Find the means anew. An empty cluster repeats the centre of the first that has rows."""
    for cluster in range(n_centers):
        state.masses[cluster], state.counts[cluster] = 0, 0
    source = n_centers
    for row in range(len(rows)):
        if state.weights[row] > 0:
            _add_row(rows, row, state.weights[row], state.labels[row], state)
            source = min(source, state.labels[row])
    for cluster in range(n_centers):
        _place_center(cluster if state.counts[cluster] else source, cluster, frame, state)


@inline
def _try_transfer(rows: Array, row: int, target: int, frame: Frame, state: Scratch) -> float:
    """Move the row if that lowers the cost, and return by how much."""
    source, weight, masses = state.labels[row], state.weights[row], state.masses
    left = masses[source] - weight
    if state.counts[source] == 1 or left < _LEAST_SHARE_LEFT * weight:
        return 0.0
    saved = dense_distance(rows, row, state.means, source, frame.scale) * masses[source] / left
    added = dense_distance(rows, row, state.means, target, frame.scale)
    added *= masses[target] / (masses[target] + weight)
    if not added < saved * (1 - _LEAST_GAIN):
        return 0.0
    state.labels[row] = target
    _add_row(rows, row, -weight, source, state)
    _add_row(rows, row, weight, target, state)
    _place_center(source, source, frame, state)
    _place_center(target, target, frame, state)
    return weight * (saved - added)


@inline
def _sweep(rows: Array, n_centers: int, frame: Frame, state: Scratch) -> tuple[float, float]:
    """Try a transfer of each row. Return the gain, and about the cost."""
    gain = cost = 0.0
    for first in range(0, len(rows), LANES):
        _score(state, first, state.codes, n_centers, rows.shape[1])
        labels, weights = load(state.labels, first, LANES), _tile_weights(state, first)
        own, lowest, targets = splat(ZERO, LANES), splat(INFINITY, LANES), labels
        for center in range(n_centers):
            mass = np.float32(state.masses[center])
            distances = load(state.work.scores, (0, center, 0), LANES)
            own = where(labels == center, distances, own)
            added = where(labels == center, INFINITY, distances * mass / (weights + mass))
            targets, lowest = where(added < lowest, center, targets), simd.minimum(added, lowest)
        masses = convert(simd.gather(state.masses, labels), np.float32)
        wanted = simd.bits(lowest * (masses - weights) < own * masses) & simd.bits(weights > 0)
        wanted &= simd.bits(own > 0) & simd.bits(targets != labels)
        cost += simd.lane_sum(own * weights)
        store(state.work.labels, 0, targets)
        while wanted:
            lane = simd.lowest_bit(wanted)
            wanted &= wanted - 1
            gain += _try_transfer(rows, first + lane, state.work.labels[lane], frame, state)
    return gain, max(cost, 0.0)


@inline
def _label_exactly(rows: Array, centers: Centers, state: Scratch) -> float:
    """Give each row its nearest centre, and return the cost."""
    work, scale, cost = state.work, centers.frame.scale, 0.0
    for first in range(0, len(rows), len(work.picked)):
        count = load_run(rows, first, len(rows), centers, work)
        label_batch(rows, count, centers, len(centers.values), work)
        for row in range(first, first + count):
            label = state.labels[row] = work.labels[row - first]
            cost += state.weights[row] * dense_distance(rows, row, centers.values, label, scale)
    return cost


@kernel
def fit_problems(
    problems: Problems,
    chosen: Array,
    draws: Array,
    max_iter: int,
    tol: float,
    tolerance: np.float32,
    results: Results,
    state: Scratch,
) -> None:
    """Fit the chosen problems, once for each `draws[run]`, and keep the lowest inertia.

    The inertia is left as it is if a value is out of range, or if the rounding of the scores may
    exceed the cost.
    """
    for slot in range(len(state.work.candidates)):
        state.work.candidates[slot] = slot
    for problem in chosen:
        first, first_center = problems.first_rows[problem], problems.first_centers[problem]
        rows = problems.rows[first : problems.first_rows[problem + 1]]
        n_centers = problems.first_centers[problem + 1] - first_center
        frame = Frame(state.origin, _fit_frame(rows, state.origin), tolerance)
        if frame.scale == 0:
            continue
        unit = _load_weights(problems.weights, first, len(rows), state)
        centers = Centers(state.values[:n_centers], state.codes.words, state.codes.terms, frame)
        load_run(rows, 0, len(rows), centers, state.tiles)
        lowest = np.inf
        for run in range(len(draws)):
            _seed(rows, n_centers, draws[run], frame, state)
            _average(rows, n_centers, frame, state)
            for _ in range(max_iter):
                gain, cost = _sweep(rows, n_centers, frame, state)
                if gain <= tol * cost:
                    break
            _average(rows, n_centers, frame, state)
            cost = _label_exactly(rows, centers, state)
            if cost < lowest:
                lowest = cost
                for row in range(len(rows)):
                    results.labels[first + row] = state.labels[row]
                for center in range(n_centers):
                    for column in range(rows.shape[1]):
                        results.centers[first_center + center, column] = state.values[
                            center, column
                        ]
        spread = 0.0
        for at in range(0, len(rows), LANES):
            norms = load(state.tiles.tile_terms, (at // LANES, NORM, 0), LANES)
            spread += simd.lane_sum(norms * _tile_weights(state, at))
        if lowest == 0 or lowest > tolerance * spread:
            results.inertias[problem] = lowest / frame.scale / frame.scale * unit
