"""The methods that update the means after every row.

Hartigan and Wong, "Algorithm AS 136: a k-means clustering algorithm", Applied Statistics 28, 1979.
MacQueen, "Some methods for classification and analysis of multivariate observations", Fifth
Berkeley Symposium on Mathematical Statistics and Probability, 1967.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="return-value"

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import Csr
from steinhaus.core.means.sums import weight_of
from steinhaus.core.scoring.distance import is_dense
from steinhaus.jit import simd
from steinhaus.jit.compiler import Function, by_type, inline, kernel, subroutine
from steinhaus.jit.simd import Vector
from steinhaus.kmeans.hartigan import cluster_kernels
from steinhaus.kmeans.hartigan.cluster_kernels import TRAVEL, WEIGHT, Clusters

#: Clusters that a row meets at once.
PANEL = 16


class SweepState(NamedTuple):
    weights: Array
    labels: Array  # -1 until a row has joined a cluster
    runners_up: Array
    limits: Array  # per row: the travel of its two clusters from which a quick transfer may pay
    # The rest is per cluster, padded to PANEL.
    panels: Array  # [panel, column, lane]: the means of dense rows
    sizes: Array  # the weights
    changed_at: Array  # the step of the optimal-transfer stages in which a row last came or went
    prices: Array


@subroutine
def _sync_panel(clusters: Clusters, cluster: int, sweep: SweepState) -> None:
    sweep.sizes[cluster] = clusters.stats[cluster, WEIGHT]
    panel, lane = np.uint64(cluster // PANEL), np.uint64(cluster % PANEL)
    for column in range(np.uint64(sweep.panels.shape[1])):
        sweep.panels[panel, column, lane] = clusters.means[cluster, column]


@inline
def _sync_panels(clusters: Clusters, sweep: SweepState) -> None:
    for cluster in range(len(clusters.stats)):
        _sync_panel(clusters, cluster, sweep)


def _dense_panel(
    rows: Array, row: int, clusters: Clusters, first: int, sweep: SweepState
) -> Vector:
    distances = simd.splat(0.0, PANEL)
    for column in range(np.uint64(rows.shape[1])):
        diffs = simd.load(sweep.panels, (first // PANEL, column, 0), PANEL) - clusters.point[column]
        distances = simd.multiply_add(diffs, diffs, distances)
    return distances


def _sparse_panel(rows: Csr, row: int, clusters: Clusters, first: int, sweep: SweepState) -> Vector:
    for cluster in range(first, min(first + PANEL, len(clusters.stats))):
        sweep.prices[cluster] = cluster_kernels.distance_to(rows, row, clusters, cluster)
    return simd.load(sweep.prices, first, PANEL)


@by_type
def _panel_distances(rows: object, *_: object) -> Function:
    return _dense_panel if is_dense(rows) else _sparse_panel


@inline
def _cheapest(prices: Array, lowest: Vector) -> tuple[int, float]:
    """Return the first of the prices that equals the least of these lanes."""
    price = simd.lane_min(lowest)
    for first in range(0, len(prices), PANEL):
        found = simd.bits(simd.load(prices, first, PANEL) == price)
        if found:
            return first + simd.lowest_bit(found), price
    return np.int64(0), price


@kernel
def move_to_nearest(
    rows: Array | Csr, start: int, stop: int, clusters: Clusters, sweep: SweepState
) -> int:
    """Run part of a pass of MacQueen's method. Returns the number of rows that moved."""
    _sync_panels(clusters, sweep)
    moved = 0
    n_clusters = len(clusters.stats)
    for row in range(start, stop):
        label = sweep.labels[row]
        weight = weight_of(sweep.weights, row)
        noise = cluster_kernels.load_point(rows, row, clusters)
        lowest = simd.splat(np.inf, PANEL)
        for first in range(0, n_clusters, PANEL):
            distances = _panel_distances(rows, row, clusters, first, sweep)
            distances = simd.where(simd.lane_numbers(PANEL) < n_clusters - first, distances, np.inf)
            simd.store(sweep.prices, first, distances)
            lowest = simd.minimum(distances, lowest)
        nearest, distance = _cheapest(sweep.prices, lowest)
        if nearest == label or (
            label >= 0 and not cluster_kernels.is_clearly_less(distance, sweep.prices[label], noise)
        ):
            continue
        sweep.labels[row] = nearest
        if weight > 0:
            moved += 1
            cluster_kernels.add_point(rows, row, weight, clusters, nearest)
            _sync_panel(clusters, nearest, sweep)
            if label >= 0:
                cluster_kernels.add_point(rows, row, -weight, clusters, label)
                _sync_panel(clusters, label, sweep)
    return moved


@subroutine
def _settle(
    rows: Array | Csr,
    row: int,
    rival: int,
    joining: float,
    noise: float,
    clusters: Clusters,
    sweep: SweepState,
) -> bool:
    """Move the loaded row to its rival if that lowers the cost; return whether it did."""
    label = sweep.labels[row]
    weight = weight_of(sweep.weights, row)
    stats = clusters.stats
    leaving = cluster_kernels.leaving_price(
        clusters, label, weight, cluster_kernels.distance_to(rows, row, clusters, label)
    )
    moves = cluster_kernels.is_clearly_less(joining, leaving, noise)
    sweep.labels[row], sweep.runners_up[row] = (rival, label) if moves else (label, rival)
    # Half the gap, as the clusters' weights change the prices too.
    gap = abs(np.sqrt(joining) - np.sqrt(leaving)) / 2
    sweep.limits[row] = stats[label, TRAVEL] + stats[rival, TRAVEL] + gap
    if moves:
        cluster_kernels.transfer(rows, row, weight, clusters, label, rival)
    return moves


@kernel
def transfer_optimally(
    rows: Array | Csr, start: int, stop: int, clock: int, clusters: Clusters, sweep: SweepState
) -> int:
    """Run part of an optimal-transfer stage that began at step `clock`. Returns the moves.

    A cluster is live if it changed since the row's last turn. Two that are not need no comparing.
    """
    _sync_panels(clusters, sweep)
    moved = 0
    n_clusters = len(clusters.stats)
    for row in range(start, stop):
        label = sweep.labels[row]
        weight = weight_of(sweep.weights, row)
        if weight == 0 or cluster_kernels.leaving_price(clusters, label, weight, 1.0) == 0:
            continue
        last_turn = np.float64(clock + row - len(sweep.labels))
        since = -np.inf if sweep.changed_at[label] > last_turn else last_turn
        noise = cluster_kernels.load_point(rows, row, clusters)
        lowest = simd.splat(np.inf, PANEL)
        for first in range(0, n_clusters, PANEL):
            numbers = simd.lane_numbers(PANEL) + first
            changed_at = simd.load(sweep.changed_at, first, PANEL)
            changed_at = simd.where(numbers == sweep.runners_up[row], np.inf, changed_at)
            changed_at = simd.where(numbers == label, -np.inf, changed_at)
            prices = simd.splat(np.inf, PANEL)
            if simd.bits(changed_at > since):
                sizes = simd.load(sweep.sizes, first, PANEL)
                prices = _panel_distances(rows, row, clusters, first, sweep)
                prices = simd.where(changed_at > since, prices * (sizes / (sizes + weight)), np.inf)
            simd.store(sweep.prices, first, prices)
            lowest = simd.minimum(prices, lowest)
        rival, joining = _cheapest(sweep.prices, lowest)
        if sweep.prices[sweep.runners_up[row]] == joining:
            rival = sweep.runners_up[row]
        if _settle(rows, row, rival, joining, noise, clusters, sweep):
            moved += 1
            sweep.changed_at[label] = sweep.changed_at[rival] = clock + row
            _sync_panel(clusters, label, sweep)
            _sync_panel(clusters, rival, sweep)
    return moved


@kernel
def transfer_quickly(
    rows: Array | Csr, start: int, stop: int, clock: int, clusters: Clusters, sweep: SweepState
) -> int:
    """Run part of a quick-transfer sweep, before the stage that begins at step `clock`."""
    moved, stats = 0, clusters.stats
    for row in range(np.uint64(start), np.uint64(stop)):
        label, rival = np.uint32(sweep.labels[row]), np.uint32(sweep.runners_up[row])
        if stats[label, TRAVEL] + stats[rival, TRAVEL] > sweep.limits[row]:
            loaded = np.uint32(row)
            weight = weight_of(sweep.weights, np.uint32(row))
            noise = cluster_kernels.load_point(rows, loaded, clusters)
            distance = cluster_kernels.distance_to(rows, loaded, clusters, rival)
            joining = cluster_kernels.joining_price(clusters, rival, weight, distance)
            if _settle(rows, loaded, rival, joining, noise, clusters, sweep):
                moved += 1
                sweep.changed_at[label] = sweep.changed_at[rival] = clock
    return moved
