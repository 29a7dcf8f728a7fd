"""New runners-up for the rows around a swap, found for a tile of rows at a time."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import Csr, by_layout
from steinhaus.core.means.sums import weight_of
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, subroutine
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import Vector, load, splat, store, where
from steinhaus.kmeans.hartigan.cluster_kernels import (
    WEIGHT,
    Clusters,
    distance_to,
    joining_price,
    load_point,
)
from steinhaus.kmeans.swaps.slots import (
    LIMIT,
    N_LISTED,
    NOW,
    OWN,
    RUNNER_UP,
    WORK,
    SearchState,
    clear_list,
    index_slot,
)

_ROW_WORK = 20
# How many distances in a tile take as long as one alone.
_TILE_SPEED = 8


def _load_dense(rows: Array, picked: Vector, clusters: Clusters, state: SearchState) -> None:
    for column in range(np.uint64(rows.shape[1])):
        values = simd.convert(simd.gather_column(rows, picked, column), np.float64)
        store(state.points, (column, 0), values * clusters.scale - clusters.origin[column])


def _load_sparse(rows: Csr, picked: Vector, clusters: Clusters, state: SearchState) -> None:
    # Of a sparse row, `load_point` keeps one number.
    store(state.points, (0, 0), simd.convert(picked, np.float64))
    for lane in range(LANES):
        load_point(rows, np.int64(state.points[0, lane]), clusters)
        state.points[1, lane] = clusters.point[0]


_load_tile = by_layout(_load_dense, _load_sparse)


def _dense_distances(
    rows: Array, count: int, clusters: Clusters, state: SearchState, rival: int
) -> Vector:
    squares = splat(0.0, LANES)
    for column in range(np.uint64(rows.shape[1])):
        diffs = load(state.points, (column, 0), LANES) - clusters.means[np.uint32(rival), column]
        squares = simd.multiply_add(diffs, diffs, squares)
    state.counts[WORK] += LANES * state.distance_work // _TILE_SPEED
    return squares


def _sparse_distances(
    rows: Csr, count: int, clusters: Clusters, state: SearchState, rival: int
) -> Vector:
    for lane in range(count):
        clusters.point[0] = state.points[1, lane]
        state.prices[lane] = distance_to(rows, np.int64(state.points[0, lane]), clusters, rival)
    state.counts[WORK] += count * state.distance_work
    return load(state.prices, 0, LANES)


_tile_distances = by_layout(_dense_distances, _sparse_distances)


@inline
def _spherical_prices(
    distances: Vector, start: int, count: int, rival: int, clusters: Clusters, state: SearchState
) -> Vector:
    """Return `joining_price` on the sphere, for the queued rows from `start` on."""
    store(state.prices, 0, distances)
    for lane in range(count):
        weight = weight_of(state.weights, state.rows[state.queue[start + lane]])
        state.prices[lane] = joining_price(clusters, rival, weight, state.prices[lane])
    return load(state.prices, 0, LANES)


@subroutine
def meet_rivals(rows: Array | Csr, count: int, clusters: Clusters, state: SearchState) -> None:
    """Give each queued row the listed cluster that it could join most cheaply as its runner-up.

    The rows become due for a visit, and the list is cleared.
    """
    for start in range(0, count, LANES):
        n_lanes = min(LANES, count - start)
        slots = simd.load_first(state.queue, start, LANES, n_lanes)
        picked = simd.gather(state.rows, slots)
        _load_tile(rows, picked, clusters, state)
        weights = simd.gather(state.weights, picked) if len(state.weights) else splat(1.0, LANES)
        labels = simd.gather(state.pairs[NOW, OWN], slots)
        found = simd.gather(state.pairs[NOW, RUNNER_UP], slots)
        lowest = splat(np.inf, LANES)
        for position in range(state.counts[N_LISTED]):
            rival = state.listed[position]
            prices = _tile_distances(rows, n_lanes, clusters, state, rival)
            if clusters.on_sphere:
                prices = _spherical_prices(prices, start, n_lanes, rival, clusters, state)
            else:
                total = clusters.stats[rival, WEIGHT]
                prices = prices * (total / (weights + total))
            prices = where(labels == rival, np.inf, prices)
            found, lowest = where(prices < lowest, rival, found), simd.minimum(prices, lowest)
        store(state.tiles, 0, found)
        for lane in range(np.uint64(n_lanes)):
            slot = np.uint32(state.queue[np.uint64(start) + lane])
            state.measures[NOW, LIMIT, slot] = -1
            if state.pairs[NOW, RUNNER_UP, slot] != state.tiles[lane]:
                state.pairs[NOW, RUNNER_UP, slot] = state.tiles[lane]
                index_slot(state, slot, state.tiles[lane])
    for position in range(state.counts[N_LISTED]):
        state.travels[NOW, state.listed[position]] = -1
    clear_list(state)
    state.counts[WORK] += count * (_ROW_WORK + state.distance_work)
