"""The methods that update the means after every row.

Hartigan and Wong, "Algorithm AS 136: a k-means clustering algorithm", Applied Statistics 28, 1979.
MacQueen, "Some methods for classification and analysis of multivariate observations", Fifth
Berkeley Symposium on Mathematical Statistics and Probability, 1967.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="return-value"

from typing import Any, NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.means.sums import weight_of
from steinhaus.core.scoring.distance import is_dense
from steinhaus.jit.compiler import by_type, inline, kernel, subroutine
from steinhaus.jit.simd import (
    bits,
    lane_min,
    lane_numbers,
    load,
    lowest_bit,
    minimum,
    multiply_add,
    splat,
    store,
    where,
)
from steinhaus.kmeans.hartigan.cluster_kernels import (
    TRAVEL,
    WEIGHT,
    Clusters,
    add_point,
    distance_to,
    is_clearly_less,
    joining_price,
    leaving_price,
    load_point,
    transfer,
)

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
def _publish(clusters: Clusters, cluster: int, sweep: SweepState) -> None:
    sweep.sizes[cluster] = clusters.facts[cluster, WEIGHT]
    panel, lane = np.uint64(cluster // PANEL), np.uint64(cluster % PANEL)
    for column in range(np.uint64(sweep.panels.shape[1])):
        sweep.panels[panel, column, lane] = clusters.means[cluster, column]


@inline
def _publish_all(clusters: Clusters, sweep: SweepState) -> None:
    for cluster in range(len(clusters.facts)):
        _publish(clusters, cluster, sweep)


def _dense_panel(rows: Array, row: int, clusters: Clusters, first: int, sweep: SweepState) -> Any:
    distances = splat(0.0, PANEL)
    for column in range(np.uint64(rows.shape[1])):
        gaps = load(sweep.panels, (first // PANEL, column, 0), PANEL) - clusters.point[column]
        distances = multiply_add(gaps, gaps, distances)
    return distances


def _sparse_panel(rows: Any, row: int, clusters: Clusters, first: int, sweep: SweepState) -> Any:
    for cluster in range(first, min(first + PANEL, len(clusters.facts))):
        sweep.prices[cluster] = distance_to(rows, row, clusters, cluster)
    return load(sweep.prices, first, PANEL)


@by_type
def _panel_distances(rows: Any, *_: Any) -> Any:
    return _dense_panel if is_dense(rows) else _sparse_panel


@inline
def _cheapest(prices: Array, lowest: Any) -> tuple[int, float]:
    """The first of the prices that equals the least of these lanes."""
    price = lane_min(lowest)
    for first in range(0, len(prices), PANEL):
        found = bits(load(prices, first, PANEL) == price)
        if found:
            return first + lowest_bit(found), price
    return np.int64(0), price


@kernel
def move_to_nearest(rows: Any, start: int, stop: int, clusters: Clusters, sweep: SweepState) -> int:
    """Part of a pass of MacQueen's method. Returns the number of rows that moved."""
    _publish_all(clusters, sweep)
    moved, n_clusters = 0, len(clusters.facts)
    for row in range(start, stop):
        own, weight = sweep.labels[row], weight_of(sweep.weights, row)
        noise, lowest = load_point(rows, row, clusters), splat(np.inf, PANEL)
        for first in range(0, n_clusters, PANEL):
            distances = _panel_distances(rows, row, clusters, first, sweep)
            distances = where(lane_numbers(PANEL) < n_clusters - first, distances, np.inf)
            store(sweep.prices, first, distances)
            lowest = minimum(distances, lowest)
        nearest, distance = _cheapest(sweep.prices, lowest)
        if nearest == own or (own >= 0 and not is_clearly_less(distance, sweep.prices[own], noise)):
            continue
        sweep.labels[row] = nearest
        if weight > 0:
            moved += 1
            add_point(rows, row, weight, clusters, nearest)
            _publish(clusters, nearest, sweep)
            if own >= 0:
                add_point(rows, row, -weight, clusters, own)
                _publish(clusters, own, sweep)
    return moved


@subroutine
def _settle(
    rows: Any,
    row: int,
    rival: int,
    joining: float,
    noise: float,
    clusters: Clusters,
    sweep: SweepState,
) -> bool:
    """Move the loaded row to its rival if that lowers the cost; return whether it did."""
    own, weight, facts = sweep.labels[row], weight_of(sweep.weights, row), clusters.facts
    leaving = leaving_price(clusters, own, weight, distance_to(rows, row, clusters, own))
    moves = is_clearly_less(joining, leaving, noise)
    sweep.labels[row], sweep.runners_up[row] = (rival, own) if moves else (own, rival)
    # Half the gap, as the clusters' weights change the prices too.
    gap = abs(np.sqrt(joining) - np.sqrt(leaving)) / 2
    sweep.limits[row] = facts[own, TRAVEL] + facts[rival, TRAVEL] + gap
    if moves:
        transfer(rows, row, weight, clusters, own, rival)
    return moves


@kernel
def transfer_optimally(
    rows: Any, start: int, stop: int, clock: int, clusters: Clusters, sweep: SweepState
) -> int:
    """Part of an optimal-transfer stage that began at step `clock`. Returns the moves.

    A cluster is live if it changed since the row's last turn. Two that are not need no comparing.
    """
    _publish_all(clusters, sweep)
    moved, n_clusters = 0, len(clusters.facts)
    for row in range(start, stop):
        own, weight = sweep.labels[row], weight_of(sweep.weights, row)
        if weight == 0 or leaving_price(clusters, own, weight, 1.0) == 0:
            continue
        last_turn = np.float64(clock + row - len(sweep.labels))
        since = -np.inf if sweep.changed_at[own] > last_turn else last_turn
        noise, lowest = load_point(rows, row, clusters), splat(np.inf, PANEL)
        for first in range(0, n_clusters, PANEL):
            numbers, changed_at = lane_numbers(PANEL) + first, load(sweep.changed_at, first, PANEL)
            changed_at = where(numbers == sweep.runners_up[row], np.inf, changed_at)
            changed_at = where(numbers == own, -np.inf, changed_at)
            prices = splat(np.inf, PANEL)
            if bits(changed_at > since):
                sizes = load(sweep.sizes, first, PANEL)
                prices = _panel_distances(rows, row, clusters, first, sweep)
                prices = where(changed_at > since, prices * (sizes / (sizes + weight)), np.inf)
            store(sweep.prices, first, prices)
            lowest = minimum(prices, lowest)
        rival, joining = _cheapest(sweep.prices, lowest)
        if sweep.prices[sweep.runners_up[row]] == joining:
            rival = sweep.runners_up[row]
        if _settle(rows, row, rival, joining, noise, clusters, sweep):
            moved += 1
            sweep.changed_at[own] = sweep.changed_at[rival] = clock + row
            _publish(clusters, own, sweep)
            _publish(clusters, rival, sweep)
    return moved


@kernel
def transfer_quickly(
    rows: Any, start: int, stop: int, clock: int, clusters: Clusters, sweep: SweepState
) -> int:
    """Part of a sweep of the quick-transfer stage, before the stage that begins at step `clock`."""
    moved, facts = 0, clusters.facts
    for row in range(np.uint64(start), np.uint64(stop)):
        own, rival = np.uint32(sweep.labels[row]), np.uint32(sweep.runners_up[row])
        if facts[own, TRAVEL] + facts[rival, TRAVEL] > sweep.limits[row]:
            loaded, weight = np.uint32(row), weight_of(sweep.weights, np.uint32(row))
            noise = load_point(rows, loaded, clusters)
            distance = distance_to(rows, loaded, clusters, rival)
            joining = joining_price(clusters, rival, weight, distance)
            if _settle(rows, loaded, rival, joining, noise, clusters, sweep):
                moved += 1
                sweep.changed_at[own] = sweep.changed_at[rival] = clock
    return moved
