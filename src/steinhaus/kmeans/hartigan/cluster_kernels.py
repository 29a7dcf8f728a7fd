"""Clusters that gain and lose one row at a time, in float64 and in the frame's units.

A row of weight w at squared distance d from the mean of a cluster of weight W adds w d W / (W + w)
to the cost by joining it, and saves w d W / (W - w) by leaving it (Hartigan, "Clustering
Algorithms", 1975). These running sums are not exact: the Lloyd loop finishes every fit.
"""

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import OCTET, Csr, by_layout
from steinhaus.core.means.sums import weight_of
from steinhaus.core.scoring.distance import is_dense
from steinhaus.jit.compiler import Function, by_type, inline, kernel, subroutine
from steinhaus.jit.simd import (
    Vector,
    convert,
    lane_sum,
    load,
    load_first,
    multiply_add,
    splat,
    store,
)

# Per cluster:
WEIGHT = 0
COUNT = 1  # rows of positive weight
SCATTER = 2  # the sum of squared distances to the mean
TRAVEL = 3  # the length of the mean's path
SQUARED_SUM = 4  # sparse rows only
N_STATS = 5

# A transfer must save this share, which outweighs rounding, so that no row goes round in circles.
_CLEARLY_LESS = 1 - 1e-10


class Clusters(NamedTuple):
    sums: Array  # [cluster, column], padded to OCTET
    means: Array  # dense rows only
    stats: Array  # [cluster, statistic]
    point: Array  # the loaded row; of a sparse one, its squared length
    origin: Array
    scale: float
    on_sphere: bool


@inline
def _framed_octet(rows: Array, row: int, column: int, clusters: Clusters) -> Vector:
    values = convert(load_first(rows, (row, column), OCTET, rows.shape[1] - column), np.float64)
    return values * clusters.scale - load(clusters.origin, column, OCTET)


def _load_dense(rows: Array, row: int, clusters: Clusters) -> float:
    squares = splat(0.0, OCTET)
    for column in range(0, rows.shape[1], OCTET):
        values = _framed_octet(rows, row, column, clusters)
        store(clusters.point, column, values)
        squares = multiply_add(values, values, squares)
    return 1e-20 * lane_sum(squares)


def _load_sparse(rows: Csr, row: int, clusters: Clusters) -> float:
    squared_length = 0.0
    for entry in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
        squared_length += (rows.data[entry] * clusters.scale) ** 2
    clusters.point[0] = squared_length
    return 1e-13 * squared_length


@by_type
def load_point(rows: object, *_: object) -> Function:
    """Load a row for the functions below, and return the rounding noise in its distances."""
    return _load_dense if is_dense(rows) else _load_sparse


def _dense_distance(rows: Array, row: int, clusters: Clusters, cluster: int) -> float:
    squares = splat(0.0, OCTET)
    for column in range(0, rows.shape[1], OCTET):
        diffs = load(clusters.point, column, OCTET) - load(clusters.means, (cluster, column), OCTET)
        squares = multiply_add(diffs, diffs, squares)
    return lane_sum(squares)


def _sparse_distance(rows: Csr, row: int, clusters: Clusters, cluster: int) -> float:
    sums, stats, product = clusters.sums[cluster], clusters.stats[cluster], 0.0
    for entry in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
        product += rows.data[entry] * sums[np.uint32(rows.indices[entry])]
    if stats[COUNT] == 0:
        return clusters.point[0]
    rest = (stats[SQUARED_SUM] / stats[WEIGHT] - 2 * clusters.scale * product) / stats[WEIGHT]
    return max(clusters.point[0] + rest, 0.0)


@by_type
def distance_to(rows: object, *_: object) -> Function:
    """Return the squared distance from the loaded row to a cluster's mean."""
    return _dense_distance if is_dense(rows) else _sparse_distance


@inline
def _add_squares(
    squares: tuple[Vector, Vector],
    values: Vector,
    means: Array,
    first: int,
    second: int,
    column: int,
) -> tuple[Vector, Vector]:
    one = values - load(means, (np.uint32(first), column), OCTET)
    other = values - load(means, (np.uint32(second), column), OCTET)
    return multiply_add(one, one, squares[0]), multiply_add(other, other, squares[1])


def _dense_pair(
    rows: Array, row: int, clusters: Clusters, first: int, second: int
) -> tuple[float, float]:
    squares = spare = splat(0.0, OCTET), splat(0.0, OCTET)
    for column in range(0, rows.shape[1], OCTET):
        values = _framed_octet(rows, np.uint32(row), column, clusters)
        # Two sums take turns, so that neither waits for its last addition.
        squares, spare = _add_squares(spare, values, clusters.means, first, second, column), squares
    return lane_sum(squares[0] + spare[0]), lane_sum(squares[1] + spare[1])


def _sparse_pair(
    rows: Csr, row: int, clusters: Clusters, first: int, second: int
) -> tuple[float, float]:
    load_point(rows, row, clusters)
    return distance_to(rows, row, clusters, first), distance_to(rows, row, clusters, second)


#: Return the squared distances from a row, which need not be loaded, to two clusters' means.
distances_to_pair = by_layout(_dense_pair, _sparse_pair)


def _add_dense(rows: Array, row: int, weight: float, clusters: Clusters, cluster: int) -> None:
    stats = clusters.stats[cluster]
    kept, per_weight = (1.0, 1 / stats[WEIGHT]) if stats[COUNT] else (0.0, 0.0)
    for column in range(0, rows.shape[1], OCTET):
        sums = load(clusters.sums, (cluster, column), OCTET)
        sums = multiply_add(load(clusters.point, column, OCTET), weight, sums) * kept
        store(clusters.sums, (cluster, column), sums)
        store(clusters.means, (cluster, column), sums * per_weight)


def _add_sparse(rows: Csr, row: int, weight: float, clusters: Clusters, cluster: int) -> None:
    sums, growth = clusters.sums[cluster], 0.0
    for entry in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
        column = np.uint32(rows.indices[entry])
        value = rows.data[entry] * clusters.scale * weight
        growth += value * (2 * sums[column] + value)
        sums[column] += value
    clusters.stats[cluster, SQUARED_SUM] += growth


@by_type
def _add(rows: object, *_: object) -> Function:
    return _add_dense if is_dense(rows) else _add_sparse


def _add_to_dense_sum(
    rows: Array, row: int, weight: float, clusters: Clusters, cluster: int
) -> None:
    for column in range(0, rows.shape[1], OCTET):
        place = np.uint32(cluster), column
        values = _framed_octet(rows, np.uint32(row), column, clusters)
        store(clusters.sums, place, multiply_add(values, weight, load(clusters.sums, place, OCTET)))


#: Add a row to a cluster's sum alone. The caller sets the statistics, then calls `renew_mean`.
add_to_sum = by_layout(_add_to_dense_sum, _add_sparse)


@inline
def renew_mean(clusters: Clusters, cluster: int) -> None:
    stats = clusters.stats[cluster]
    per_weight = 1 / stats[WEIGHT] if stats[COUNT] else 0.0
    for column in range(0, clusters.means.shape[1] if len(clusters.means) else 0, OCTET):
        sums = load(clusters.sums, (cluster, column), OCTET)
        store(clusters.means, (cluster, column), sums * per_weight)


@inline
def _spherical_cost(weight: float, scatter: float, radius: float) -> float:
    """Return the cost around the mean's projection onto the sphere, given that around the mean."""
    mean_length = np.sqrt(max(radius**2 - scatter / weight, 0.0)) if weight > 0 else radius
    return 2 * radius * scatter / (radius + mean_length)


@subroutine
def _spherical_change(clusters: Clusters, cluster: int, weight: float, scatter: float) -> float:
    stats = clusters.stats[cluster]
    after = _spherical_cost(stats[WEIGHT] + weight, stats[SCATTER] + scatter, clusters.scale)
    change = after - _spherical_cost(stats[WEIGHT], stats[SCATTER], clusters.scale)
    return change if change * weight > 0 else 0.0


@inline
def add_measured_point(
    rows: Array | Csr, row: int, weight: float, clusters: Clusters, cluster: int, distance: float
) -> float:
    """Do what `add_point` does, given the row's squared distance to the cluster's mean."""
    stats = clusters.stats[cluster]
    stats[COUNT] += 1 if weight > 0 else -1
    scatter, after = -stats[SCATTER], 0.0
    if stats[COUNT]:
        # Where the weights span too many digits, the cluster may seem to have none left.
        after = max(stats[WEIGHT] + weight, 1e-16 * stats[WEIGHT])
        scatter = weight * distance * (stats[WEIGHT] / after)
        stats[TRAVEL] += np.sqrt(distance) * abs(weight) / after
    change = scatter
    if clusters.on_sphere:
        change = _spherical_change(clusters, cluster, weight, scatter)
    stats[WEIGHT], stats[SCATTER] = after, stats[SCATTER] + scatter
    _add(rows, row, weight, clusters, cluster)
    return change


@subroutine
def add_point(
    rows: Array | Csr, row: int, weight: float, clusters: Clusters, cluster: int
) -> float:
    """Add the loaded row to a cluster, or take it out with a negative weight.

    Returns the change in cost.
    """
    distance = distance_to(rows, row, clusters, cluster)
    return add_measured_point(rows, row, weight, clusters, cluster, distance)


@inline
def transfer(
    rows: Array | Csr, row: int, weight: float, clusters: Clusters, old: int, new: int
) -> float:
    """Move the loaded row, and return the change in cost."""
    change = add_point(rows, row, -weight, clusters, old)
    return change + add_point(rows, row, weight, clusters, new)


@inline
def joining_price(clusters: Clusters, cluster: int, weight: float, distance: float) -> float:
    """Return by how much the cost would rise, per weight."""
    total = clusters.stats[cluster, WEIGHT]
    scatter = distance * (total / (total + weight))
    if clusters.on_sphere:
        return _spherical_change(clusters, cluster, weight, weight * scatter) / weight
    return scatter


@inline
def leaving_price(clusters: Clusters, cluster: int, weight: float, distance: float) -> float:
    """Return the fall in cost per weight, or 0 for a cluster's last row, which must stay."""
    total = clusters.stats[cluster, WEIGHT]
    if clusters.stats[cluster, COUNT] <= 1 or total - weight <= 1e-6 * total:
        return 0.0
    scatter = distance * (total / (total - weight))
    if clusters.on_sphere:
        return _spherical_change(clusters, cluster, -weight, -weight * scatter) / -weight
    return scatter


@inline
def is_clearly_less(joining: float, leaving: float, noise: float) -> bool:
    return joining < leaving * _CLEARLY_LESS - noise


@kernel
def add_rows(
    rows: Array | Csr, start: int, stop: int, weights: Array, labels: Array, clusters: Clusters
) -> None:
    for row in range(start, stop):
        if weight_of(weights, row) > 0:
            load_point(rows, row, clusters)
            add_point(rows, row, weight_of(weights, row), clusters, labels[row])
