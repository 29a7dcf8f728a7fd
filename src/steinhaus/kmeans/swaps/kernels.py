"""Local search: dissolve a cluster, split another, repair around both, and keep what improves.

Each row knows its runner-up cluster, and repairs are transfers between the two. A row is looked at
again only once their means have travelled farther than the row was from changing sides.

Fränti, "Efficiency of random swap clustering", Journal of Big Data 5, 2018, with the utility and
error of Fritzke, "The LBG-U method for vector quantization", Neural Processing Letters 5, 1997.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment, return-value"

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import Csr
from steinhaus.core.means.sums import weight_of
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.kmeans.hartigan.cluster_kernels import (
    COUNT,
    SCATTER,
    TRAVEL,
    Clusters,
    distance_to,
    is_clearly_less,
    joining_price,
    leaving_price,
    load_point,
    transfer,
)

# Per row, in `SearchState.clusters` and in `SearchState.measures`:
OWN, RUNNER_UP = 0, 1
LIMIT = 0  # the travel of its two means that calls for a visit
MARGIN = 1  # the squared distance to the runner-up, less that to its own mean

# Per cluster, in `SearchState.notes`:
UTILITY = 0  # what it would cost to hand its rows to their runners-up
KEPT_TRAVEL = 1
FAILED_REMOVALS = 2
FAILED_SPLITS = 3
LISTED = 4
N_NOTES = 5

# In `SearchState.counts`:
CHANGE = 0  # in cost, since the last kept state
WORK = 1
N_TOUCHED = 2
N_COUNTS = 3

_EXPECTED_SWEEPS = 5
_FAILURE_PENALTY = 0.12
# A split gains at most the cluster's cost, and a removal rarely loses less than half the utility.
_LEAST_PROMISE = 0.25

_SWEEP_WORK = 6
_VISIT_WORK = 40


class SearchState(NamedTuple):
    """The search's state beside the clusters."""

    weights: Array
    clusters: Array  # [now or kept, row, OWN or RUNNER_UP]; kept only for touched rows
    measures: Array  # [now or kept, row, LIMIT or MARGIN]
    is_touched: Array
    touched: Array
    queue: Array
    rivals: Array
    notes: Array
    counts: Array
    distance_work: float


@inline
def _touch(state: SearchState, row: int) -> None:
    if not state.is_touched[row]:
        state.is_touched[row] = True
        state.touched[np.uint32(state.counts[N_TOUCHED])] = row
        state.counts[N_TOUCHED] += 1
        for field in range(2):
            state.clusters[1, row, field] = state.clusters[0, row, field]
            state.measures[1, row, field] = state.measures[0, row, field]


@subroutine
def _visit(
    rows: Array | Csr,
    count: int,
    n_rivals: int,
    removed: int,
    clusters: Clusters,
    state: SearchState,
) -> None:
    """Move each queued row to the best of its runner-up and the rivals, if that lowers the cost.

    Rows leave the `removed` cluster at any price, and none keeps it as its runner-up.
    """
    places, measures, stats = state.clusters[0], state.measures[0], clusters.stats
    for index in range(count):
        row = np.uint32(state.queue[index])
        _touch(state, row)
        label = np.uint32(places[row, OWN])
        weight = weight_of(state.weights, row)
        noise = load_point(rows, row, clusters)
        best = second = label
        joining = second_joining = far = np.inf
        for position in range(n_rivals + 1):
            rival = np.uint32(state.rivals[position - 1] if position else places[row, RUNNER_UP])
            if rival != label and rival != removed and rival != best:
                distance = distance_to(rows, row, clusters, rival)
                price = joining_price(clusters, rival, weight, distance)
                if price < joining:
                    second, second_joining = best, joining
                    best, joining, far = rival, price, distance
                elif price < second_joining:
                    second, second_joining = rival, price
        near = distance_to(rows, row, clusters, label)
        leaving = np.inf if label == removed else leaving_price(clusters, label, weight, near)
        if is_clearly_less(joining, leaving, noise):
            state.counts[CHANGE] += transfer(rows, row, weight, clusters, label, best)
            state.counts[WORK] += 6 * state.distance_work
            if second_joining >= leaving:
                second, second_joining = label, leaving
            label, best, leaving, joining = best, second, joining, second_joining
            near, far = leaving, joining
        places[row, OWN], places[row, RUNNER_UP] = label, best
        gap = max(np.sqrt(joining) - np.sqrt(leaving), 0.0)
        measures[row, LIMIT] = (gap + stats[label, TRAVEL] + stats[best, TRAVEL]) * (1 + 1e-6)
        measures[row, MARGIN] = far - near
    state.counts[WORK] += count * (_VISIT_WORK + (n_rivals + 3) * state.distance_work)


@subroutine
def _queue_due(clusters: Clusters, state: SearchState) -> int:
    places = state.clusters[0]
    stats = clusters.stats
    count = np.uint64(0)
    for row in range(np.uint64(len(places))):
        label, runner_up = np.uint32(places[row, OWN]), np.uint32(places[row, RUNNER_UP])
        state.queue[count] = row
        is_due = stats[label, TRAVEL] + stats[runner_up, TRAVEL] > state.measures[0, row, LIMIT]
        count += np.uint64(is_due)
    state.counts[WORK] += _SWEEP_WORK * len(places)
    return np.int64(count)


@subroutine
def _queue_around(cluster: int, state: SearchState) -> tuple[int, int]:
    """Queue the rows in or beside a cluster, list their clusters as rivals, and count both."""
    places, count, n_rivals = state.clusters[0], 0, 0
    for row in range(np.uint64(len(places))):
        label, runner_up = places[row, OWN], places[row, RUNNER_UP]
        if (label == cluster or runner_up == cluster) and weight_of(state.weights, row) > 0:
            state.queue[count], other = row, label + runner_up - cluster
            count += 1
            if not state.notes[other, LISTED]:
                state.notes[other, LISTED], state.rivals[n_rivals] = 1, other
                n_rivals += 1
    for position in range(n_rivals):
        state.notes[state.rivals[position], LISTED] = 0
    state.counts[WORK] += _SWEEP_WORK * len(places)
    return count, n_rivals


@subroutine
def _repair(
    rows: Array | Csr, clusters: Clusters, state: SearchState, negligible: float, allowance: float
) -> None:
    """Sweep until gains are negligible, or a few more like the last would not make up the loss."""
    while True:
        before = state.counts[CHANGE]
        _visit(rows, _queue_due(clusters, state), 0, -1, clusters, state)
        gain = before - state.counts[CHANGE]
        is_hopeless = state.counts[CHANGE] > _EXPECTED_SWEEPS * gain
        if not gain > negligible or is_hopeless or state.counts[WORK] > allowance:
            return


@subroutine
def _keep_or_undo(rows: Array | Csr, keep: bool, clusters: Clusters, state: SearchState) -> None:
    """Keep the changes since the last kept state, or go back to that."""
    places, stats, notes = state.clusters, clusters.stats, state.notes
    for index in range(np.int64(state.counts[N_TOUCHED])):
        row = np.uint32(state.touched[index])
        state.is_touched[row] = False
        now, kept = places[0, row, OWN], places[1, row, OWN]
        if not keep:
            if now != kept:
                load_point(rows, row, clusters)
                transfer(rows, row, weight_of(state.weights, row), clusters, now, kept)
            for field in range(2):
                places[0, row, field] = places[1, row, field]
                state.measures[0, row, field] = state.measures[1, row, field]
    state.counts[CHANGE] = state.counts[N_TOUCHED] = 0
    for cluster in range(len(notes)):
        if keep:
            notes[cluster, KEPT_TRAVEL], notes[cluster, UTILITY] = stats[cluster, TRAVEL], 0
        stats[cluster, TRAVEL] = notes[cluster, KEPT_TRAVEL]
    for row in range(len(state.queue) - 1 if keep else 0):
        if weight_of(state.weights, row) > 0:
            margin = max(state.measures[0, row, MARGIN], 0)
            notes[np.uint32(places[0, row, OWN]), UTILITY] += margin * weight_of(state.weights, row)


@inline
def _choose(clusters: Clusters, state: SearchState) -> tuple[int, int]:
    """Return the least useful cluster and the costliest other one, allowing for past failures."""
    stats, notes = clusters.stats, state.notes
    removed = split = 0
    lowest, highest = np.inf, -np.inf
    for cluster in range(len(notes)):
        utility = notes[cluster, UTILITY] * (1 + _FAILURE_PENALTY * notes[cluster, FAILED_REMOVALS])
        if utility < lowest:
            removed, lowest = cluster, utility
    for cluster in range(len(notes)):
        cost = stats[cluster, SCATTER] / (1 + _FAILURE_PENALTY * notes[cluster, FAILED_SPLITS])
        if cost > highest and cluster != removed and stats[cluster, COUNT] > 1:
            split, highest = cluster, cost
    return removed, split if highest > 0 else -1


@inline
def _swap(
    rows: Array | Csr,
    removed: int,
    split: int,
    uniform: float,
    clusters: Clusters,
    state: SearchState,
) -> None:
    places = state.clusters[0]
    count, n_rivals = _queue_around(removed, state)
    state.rivals[n_rivals] = split
    _visit(rows, count, n_rivals + 1, removed, clusters, state)
    count, n_rivals = _queue_around(split, state)
    # The new cluster starts from a row drawn in proportion to its share of the cost.
    target = uniform * clusters.stats[split, SCATTER]
    seed = np.uint32(0)
    for index in range(count):
        row = np.uint32(state.queue[index])
        if places[row, OWN] == split:
            _touch(state, row)
            places[row, RUNNER_UP] = removed
            if target >= 0:
                load_point(rows, row, clusters)
                target -= weight_of(state.weights, row) * distance_to(rows, row, clusters, split)
                seed = row
    load_point(rows, seed, clusters)
    weight = weight_of(state.weights, seed)
    state.counts[CHANGE] += transfer(rows, seed, weight, clusters, split, removed)
    places[seed, OWN], places[seed, RUNNER_UP] = removed, split
    _visit(rows, count, 0, -1, clusters, state)
    state.rivals[n_rivals], state.rivals[n_rivals + 1] = removed, split
    _visit(rows, count, n_rivals + 2, -1, clusters, state)


@kernel
def try_swaps(
    rows: Array | Csr,
    clusters: Clusters,
    state: SearchState,
    n_rivals: int,
    uniforms: Array,
    negligible: float,
    allowance: float,
    gains: Array,
) -> tuple[int, bool]:
    """Settle the rows, then try a swap for each of the uniforms, within the allowance of work.

    Each row first meets the `n_rivals` clusters in `state.rivals`, as well as its runner-up.
    Fills `gains` with the settling's gain and then each trial's. Returns the number of trials,
    and whether they ended because no swap is left that could gain.
    """
    notes = state.notes
    _visit(rows, _queue_due(clusters, state), n_rivals, -1, clusters, state)
    for trial in range(len(uniforms) + 1):
        removed = split = 0
        if trial:
            removed, split = _choose(clusters, state)
            least_cost = _LEAST_PROMISE * notes[removed, UTILITY]
            if split < 0 or clusters.stats[split, SCATTER] < least_cost:
                return trial - 1, True
            _swap(rows, removed, split, uniforms[trial - 1], clusters, state)
        _repair(rows, clusters, state, negligible, allowance if trial == 0 else np.inf)
        keep = trial == 0 or state.counts[CHANGE] < -negligible
        gains[trial] = -state.counts[CHANGE] if keep else 0.0
        _keep_or_undo(rows, keep, clusters, state)
        if trial and keep:
            for cluster in (removed, split):
                notes[cluster, FAILED_REMOVALS] = notes[cluster, FAILED_SPLITS] = 1
        elif trial:
            notes[removed, FAILED_REMOVALS] += 1
            notes[split, FAILED_SPLITS] += 1
        if state.counts[WORK] > allowance:
            break
    return trial, False
