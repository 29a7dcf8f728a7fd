"""The rows' state in a search, laid out so that a swap reads only the rows around it.

Rows of positive weight have *slots*, sorted by their first cluster and runner-up. So the rows in
or beside a cluster fill few tiles of LANES slots, and one bit for each cluster and block of tiles
finds them. A tile is saved before its first change, so that a swap can be undone.
"""

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, subroutine
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import Vector, load, store
from steinhaus.kmeans.hartigan.cluster_kernels import TRAVEL, Clusters

# Two versions of each value:
NOW, KEPT = 0, 1

# Per slot, in `SearchState.pairs` and in `SearchState.measures`:
OWN, RUNNER_UP = 0, 1
LIMIT = 0  # the travel of its two means that calls for a visit
UTILITY = 1  # what it would cost to hand the row to its runner-up

# In `SearchState.counts`:
WORK = 0
FAILED_WORK = 1  # of the swaps that have failed in a row
N_SAVED = 2
N_LISTED = 3
N_COUNTS = 4

_TILE_WORK = 100


class SearchState(NamedTuple):
    """The search's state beside the clusters. Slots past the last row are in a dummy cluster."""

    weights: Array  # per row
    rows: Array  # per slot
    pairs: Array  # [version, OWN or RUNNER_UP, slot]; KEPT is valid for saved tiles only
    measures: Array  # [version, LIMIT or UTILITY, slot]
    blocks: Array  # [cluster, word]: a bit for each block that may have rows in or beside it
    block_shift: int  # a block has 2 to this power slots
    selected: Array  # a bit for each block that is to be read
    tiles: Array  # the first slots of the tiles that are being read
    is_saved: Array  # per tile
    saved: Array  # the first slots of the saved tiles
    queue: Array  # slots
    listed: Array  # clusters
    is_listed: Array
    travels: Array  # [version, cluster]: its travel when its rows were last checked
    kept_stats: Array
    notes: Array
    points: Array  # [column, lane]: a tile of rows
    prices: Array  # per lane
    counts: Array
    distance_work: int


@inline
def index_slot(state: SearchState, slot: int, cluster: int) -> None:
    """Record that a slot's row is in or beside a cluster."""
    block = np.uint64(slot) >> np.uint64(state.block_shift)
    word = block >> np.uint64(6)
    state.blocks[np.uint32(cluster), word] |= 1 << np.int64(block & np.uint64(63))


@inline
def index_lanes(state: SearchState, first: int, field: int, lanes: int) -> None:
    """Index the given lanes of the tile at `first`, once for each cluster that they name."""
    named = load(state.pairs, (NOW, field, first), LANES)
    while lanes:
        cluster = state.pairs[NOW, field, first + simd.lowest_bit(lanes)]
        index_slot(state, first, cluster)
        lanes &= simd.bits(named != cluster)


@inline
def select_blocks(state: SearchState, cluster: int) -> None:
    for word in range(np.uint64(len(state.selected))):
        state.selected[word] |= state.blocks[cluster, word]


@subroutine
def take_tiles(state: SearchState) -> int:
    """Turn the selected blocks into `state.tiles`, and count those."""
    count = 0
    for word in range(len(state.selected)):
        blocks, state.selected[word] = state.selected[word], 0
        while blocks:
            start = (64 * word + simd.lowest_bit(blocks)) << state.block_shift
            blocks &= blocks - 1
            stop = min(start + (1 << state.block_shift), state.pairs.shape[2])
            for first in range(start, stop, LANES):
                state.tiles[np.uint64(count)] = first
                count += 1
    state.counts[WORK] += _TILE_WORK * count
    return count


@inline
def list_cluster(state: SearchState, cluster: int) -> None:
    if not state.is_listed[cluster]:
        state.is_listed[cluster] = True
        state.listed[state.counts[N_LISTED]] = cluster
        state.counts[N_LISTED] += 1


@inline
def list_lanes(state: SearchState, version: int, field: int, first: int, lanes: int) -> None:
    """List the clusters that the given lanes of the tile at `first` name."""
    named = load(state.pairs, (version, field, first), LANES)
    while lanes:
        cluster = state.pairs[version, field, first + simd.lowest_bit(lanes)]
        list_cluster(state, cluster)
        lanes &= simd.bits(named != cluster)


@inline
def clear_list(state: SearchState) -> None:
    for position in range(state.counts[N_LISTED]):
        state.is_listed[state.listed[position]] = False
    state.counts[N_LISTED] = 0


@inline
def copy_tile(state: SearchState, first: int, source: int, target: int) -> None:
    for field in range(2):
        pairs = load(state.pairs, (source, field, first), LANES)
        store(state.pairs, (target, field, first), pairs)
        measures = load(state.measures, (source, field, first), LANES)
        store(state.measures, (target, field, first), measures)


@inline
def _enqueue(state: SearchState, first: int, lanes: int, count: int) -> int:
    """Append lanes of the tile at `first` to the queue, and save the tile, as they will change."""
    if lanes and not state.is_saved[first // LANES]:
        state.is_saved[first // LANES] = True
        state.saved[state.counts[N_SAVED]] = first
        state.counts[N_SAVED] += 1
        copy_tile(state, first, NOW, KEPT)
    return count + simd.store_selected(state.queue, count, simd.lane_numbers(LANES) + first, lanes)


@inline
def _travels_of(state: SearchState, field: int, first: int) -> Vector:
    travels, named = state.travels[NOW], load(state.pairs, (NOW, field, first), LANES)
    cluster = np.uint32(state.pairs[NOW, field, first])
    if simd.bits(named != cluster):
        return simd.gather(travels, named)
    return simd.splat(travels[cluster], LANES)


@subroutine
def queue_due(clusters: Clusters, state: SearchState) -> int:
    """Queue the rows whose two means have travelled past their limit, and count them."""
    for cluster in range(len(clusters.stats)):
        travel = np.float32(clusters.stats[cluster, TRAVEL])
        if travel != state.travels[NOW, cluster]:
            state.travels[NOW, cluster] = travel
            select_blocks(state, cluster)
    count = 0
    for position in range(take_tiles(state)):
        first = np.uint32(state.tiles[position])
        travels = _travels_of(state, OWN, first) + _travels_of(state, RUNNER_UP, first)
        due = simd.bits(travels > load(state.measures, (NOW, LIMIT, first), LANES))
        count = _enqueue(state, first, due, count)
    state.counts[WORK] += 4 * len(clusters.stats)
    return count


@subroutine
def queue_around(cluster: int, state: SearchState) -> int:
    """Queue the rows in or beside a cluster, list their other clusters, and count the rows."""
    select_blocks(state, cluster)
    count = 0
    for position in range(take_tiles(state)):
        first = np.uint32(state.tiles[position])
        inside = simd.bits(load(state.pairs, (NOW, OWN, first), LANES) == cluster)
        beside = simd.bits(load(state.pairs, (NOW, RUNNER_UP, first), LANES) == cluster)
        list_lanes(state, NOW, RUNNER_UP, first, inside & ~beside)
        list_lanes(state, NOW, OWN, first, beside & ~inside)
        count = _enqueue(state, first, inside | beside, count)
    return count
