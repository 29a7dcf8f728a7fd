"""Local search: dissolve a cluster, split another, repair around both, and keep what improves.

Each row knows its runner-up cluster, and repairs are transfers between the two. A row is looked at
again only once their means have travelled farther than the row was from changing sides.
`kmeans.swaps.slots` finds such rows without reading the others.

Fränti, "Efficiency of random swap clustering", Journal of Big Data 5, 2018, with the utility and
error of Fritzke, "The LBG-U method for vector quantization", Neural Processing Letters 5, 1997.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment, return-value"

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.core.layouts import INFINITY, Csr, by_layout
from steinhaus.core.means.sums import weight_of
from steinhaus.core.scoring.encode import prefetch_dense
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import load
from steinhaus.kmeans.hartigan.cluster_kernels import (
    COUNT,
    N_STATS,
    SCATTER,
    TRAVEL,
    Clusters,
    add_measured_point,
    add_to_sum,
    distances_to_pair,
    is_clearly_less,
    joining_price,
    leaving_price,
    load_point,
    renew_mean,
    transfer,
)
from steinhaus.kmeans.swaps.rivals import meet_rivals
from steinhaus.kmeans.swaps.slots import (
    FAILED_WORK,
    KEPT,
    LIMIT,
    N_LISTED,
    N_SAVED,
    NOW,
    OWN,
    RUNNER_UP,
    UTILITY,
    WORK,
    SearchState,
    clear_list,
    copy_tile,
    index_lanes,
    index_slot,
    list_cluster,
    list_lanes,
    queue_around,
    queue_due,
    select_blocks,
    take_tiles,
)

# Per cluster, in `SearchState.notes`:
TOTAL_UTILITY = 0  # what it would cost to hand its rows to their runners-up
FAILED_REMOVALS = 1
FAILED_SPLITS = 2
N_NOTES = 3

_EXPECTED_SWEEPS = 5
_FAILURE_PENALTY = 0.12
# A split gains at most the cluster's cost, and a removal rarely loses less than half the utility.
_LEAST_PROMISE = 0.25
# Repairs rarely save a swap whose split wins back less than this share of what the removal lost.
_LEAST_RECOVERY = 1 / 3

_VISIT_WORK = 40
_CLUSTER_WORK = 40  # per trial, to rank a cluster and to keep or restore its statistics
_NO_CLUSTER = -1

_prefetch = by_layout(lambda rows, row: prefetch_dense(rows, row), lambda rows, row: None)


@subroutine
def _visit(
    rows: Array | Csr, count: int, removed: int, clusters: Clusters, state: SearchState
) -> float:
    """Move each queued row to its runner-up if that lowers the cost; return the change in cost.

    Rows leave the `removed` cluster at any price, and none joins it.
    """
    pairs, measures, stats = state.pairs[NOW], state.measures[NOW], clusters.stats
    change, n_moved = 0.0, 0
    for index in range(np.uint64(count)):
        ahead = min(index + np.uint64(tuning.PREFETCH_ROWS), np.uint64(count - 1))
        _prefetch(rows, np.uint32(state.rows[np.uint32(state.queue[ahead])]))
        slot = np.uint32(state.queue[index])
        label, other = np.uint32(pairs[OWN, slot]), np.uint32(pairs[RUNNER_UP, slot])
        if other == removed:
            continue
        row = np.uint32(state.rows[slot])
        weight = weight_of(state.weights, row)
        near, far = distances_to_pair(rows, row, clusters, label, other)
        joining = joining_price(clusters, other, weight, far)
        leaving = np.inf if label == removed else leaving_price(clusters, label, weight, near)
        if joining < leaving and label != other:
            noise = load_point(rows, row, clusters)
            if is_clearly_less(joining, leaving, noise):
                change += add_measured_point(rows, row, -weight, clusters, label, near)
                change += add_measured_point(rows, row, weight, clusters, other, far)
                n_moved += 1
                label, other, leaving, joining = other, label, joining, leaving
                near, far = leaving, joining
                pairs[OWN, slot], pairs[RUNNER_UP, slot] = label, other
        gap = max(np.sqrt(np.float32(joining)) - np.sqrt(np.float32(leaving)), np.float32(0))
        measures[LIMIT, slot] = (gap + stats[label, TRAVEL] + stats[other, TRAVEL]) * (1 + 1e-6)
        measures[UTILITY, slot] = weight * max(far - near, 0.0)
    state.counts[WORK] += count * (_VISIT_WORK + 2 * state.distance_work)
    state.counts[WORK] += n_moved * (_VISIT_WORK + 5 * state.distance_work)
    return change


@subroutine
def _repair(
    rows: Array | Csr,
    change: float,
    clusters: Clusters,
    state: SearchState,
    negligible: float,
    allowance: float,
) -> float:
    """Sweep until gains are negligible, or a few more like the last would not make up the loss.

    Takes the change in cost since the last kept state, and returns it with the sweeps' gains.
    """
    while True:
        gain = -_visit(rows, queue_due(clusters, state), _NO_CLUSTER, clusters, state)
        change -= gain
        is_hopeless = change > _EXPECTED_SWEEPS * gain
        if not gain > negligible or is_hopeless or state.counts[WORK] > allowance:
            return change


@inline
def _take_saved(state: SearchState) -> int:
    """Return the number of saved tiles, which count as saved no longer."""
    count, state.counts[N_SAVED] = state.counts[N_SAVED], 0
    for position in range(count):
        state.is_saved[state.saved[position] // LANES] = False
    return count


@inline
def _changed_lanes(values: Array, field: int, first: int) -> int:
    now, kept = load(values, (NOW, field, first), LANES), load(values, (KEPT, field, first), LANES)
    return simd.bits(now != kept)


@subroutine
def _keep(clusters: Clusters, state: SearchState) -> None:
    """Make this the kept state, and sum the utilities that have changed."""
    for position in range(_take_saved(state)):
        first = state.saved[position]
        moved = _changed_lanes(state.pairs, OWN, first)
        list_lanes(state, NOW, OWN, first, moved | _changed_lanes(state.measures, UTILITY, first))
        list_lanes(state, KEPT, OWN, first, moved)
    for position in range(state.counts[N_LISTED]):
        cluster, total = state.listed[position], simd.splat(0.0, LANES)
        select_blocks(state, cluster)
        for tile in range(take_tiles(state)):
            first = np.uint32(state.tiles[tile])
            is_inside = load(state.pairs, (NOW, OWN, first), LANES) == cluster
            utilities = simd.where(is_inside, load(state.measures, (NOW, UTILITY, first), LANES), 0)
            total = total + simd.convert(utilities, np.float64)
        state.notes[cluster, TOTAL_UTILITY] = simd.lane_sum(total)
    clear_list(state)
    for cluster in range(len(clusters.stats)):
        state.travels[KEPT, cluster] = state.travels[NOW, cluster]
        for stat in range(N_STATS):
            state.kept_stats[cluster, stat] = clusters.stats[cluster, stat]


@subroutine
def _undo(rows: Array | Csr, clusters: Clusters, state: SearchState) -> None:
    """Go back to the kept state."""
    for position in range(_take_saved(state)):
        first = state.saved[position]
        moved = _changed_lanes(state.pairs, OWN, first)
        for version in range(2):
            list_lanes(state, version, OWN, first, moved)
        while moved:
            slot = np.uint32(first + simd.lowest_bit(moved))
            moved &= moved - 1
            row = np.uint32(state.rows[slot])
            weight = weight_of(state.weights, row)
            add_to_sum(rows, row, -weight, clusters, state.pairs[NOW, OWN, slot])
            add_to_sum(rows, row, weight, clusters, state.pairs[KEPT, OWN, slot])
        copy_tile(state, first, KEPT, NOW)
    for cluster in range(len(clusters.stats)):
        state.travels[NOW, cluster] = state.travels[KEPT, cluster]
        for stat in range(N_STATS):
            clusters.stats[cluster, stat] = state.kept_stats[cluster, stat]
    for position in range(state.counts[N_LISTED]):
        renew_mean(clusters, state.listed[position])
    clear_list(state)


@inline
def _choose(clusters: Clusters, state: SearchState) -> tuple[int, int]:
    """Return the least useful cluster and the costliest other one, allowing for past failures."""
    stats, notes = clusters.stats, state.notes
    removed = split = 0
    lowest, highest = np.inf, -np.inf
    for cluster in range(len(notes)):
        utility = notes[cluster, TOTAL_UTILITY] * (
            1 + _FAILURE_PENALTY * notes[cluster, FAILED_REMOVALS]
        )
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
) -> tuple[float, float]:
    """Dissolve one cluster and start it again inside another; return the loss and the gain."""
    pairs = state.pairs[NOW]
    count = queue_around(removed, state)
    loss = _visit(rows, count, removed, clusters, state)
    list_cluster(state, split)
    meet_rivals(rows, count, clusters, state)
    count = queue_around(split, state)
    # The new cluster starts from a row drawn in proportion to its share of the cost.
    target = uniform * clusters.stats[split, SCATTER]
    seed = np.uint32(0)
    for index in range(np.uint64(count)):
        slot = np.uint32(state.queue[index])
        if pairs[OWN, slot] == split:
            pairs[RUNNER_UP, slot] = removed
            index_slot(state, slot, removed)
            if target >= 0:
                row, seed = np.uint32(state.rows[slot]), slot
                distance = distances_to_pair(rows, row, clusters, split, split)[0]
                target -= weight_of(state.weights, row) * distance
    row = np.uint32(state.rows[seed])
    load_point(rows, row, clusters)
    change = transfer(rows, row, weight_of(state.weights, row), clusters, split, removed)
    pairs[OWN, seed], pairs[RUNNER_UP, seed] = removed, split
    change += _visit(rows, count, _NO_CLUSTER, clusters, state)
    list_cluster(state, removed)
    list_cluster(state, split)
    meet_rivals(rows, count, clusters, state)
    return loss, -change


@inline
def _start_round(rows: Array | Csr, meet_all: bool, clusters: Clusters, state: SearchState) -> None:
    """Index the rows by their new runners-up, and make them all due."""
    for first in range(0, state.pairs.shape[2], LANES):
        is_row = simd.lane_numbers(LANES) < len(state.rows) - first
        simd.store(
            state.measures, (NOW, LIMIT, first), simd.where(is_row, -1, simd.splat(INFINITY, LANES))
        )
        for field in range(2):
            index_lanes(state, first, field, simd.bits(is_row))
    for cluster in range(len(clusters.stats)):
        clusters.stats[cluster, TRAVEL], state.travels[NOW, cluster] = 0, -1
        if meet_all:
            list_cluster(state, cluster)
    if meet_all:
        meet_rivals(rows, queue_due(clusters, state), clusters, state)


@kernel
def try_swaps(
    rows: Array | Csr,
    clusters: Clusters,
    state: SearchState,
    meet_all: bool,
    uniforms: Array,
    negligible: float,
    allowance: float,
    most_failed_work: float,
    gains: Array,
) -> tuple[int, bool]:
    """Settle the rows, then try a swap for each of the uniforms, within the allowance of work.

    With `meet_all` the rows first look for their runners-up among all the clusters.
    Fills `gains` with the settling's gain and then each trial's. Returns the number of trials,
    and whether they ended because no swap is left that could gain, or because the failures since
    the last success took `most_failed_work`.
    """
    notes = state.notes
    _start_round(rows, meet_all, clusters, state)
    gains[0] = -_repair(rows, 0.0, clusters, state, negligible, allowance)
    _keep(clusters, state)
    for trial in range(len(uniforms)):
        if state.counts[WORK] > allowance:
            return trial, False
        work_before = state.counts[WORK]
        state.counts[WORK] += _CLUSTER_WORK * len(notes)
        removed, split = _choose(clusters, state)
        least_cost = _LEAST_PROMISE * notes[removed, TOTAL_UTILITY]
        if split < 0 or clusters.stats[split, SCATTER] < least_cost:
            return trial, True
        loss, gain = _swap(rows, removed, split, uniforms[trial], clusters, state)
        change = loss - gain
        if gain > _LEAST_RECOVERY * loss:
            change = _repair(rows, change, clusters, state, negligible, np.inf)
        if change < -negligible:
            gains[trial + 1], state.counts[FAILED_WORK] = -change, 0
            _keep(clusters, state)
            for cluster in (removed, split):
                notes[cluster, FAILED_REMOVALS] = notes[cluster, FAILED_SPLITS] = 1
        else:
            _undo(rows, clusters, state)
            notes[removed, FAILED_REMOVALS] += 1
            notes[split, FAILED_SPLITS] += 1
            state.counts[FAILED_WORK] += state.counts[WORK] - work_before
            if state.counts[FAILED_WORK] > most_failed_work:
                state.counts[FAILED_WORK] = 0
                return trial + 1, True
    return len(uniforms), False
