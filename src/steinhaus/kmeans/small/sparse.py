"""Sweeps over sparse rows. A transfer changes only the sums in the row's own columns.

The rule is that of `kmeans.small.kernels`. On the sphere it is the first variation of Dhillon, Guan
and Kogan, "Iterative clustering of high dimensional text data augmented by local search", 2002.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment, arg-type"

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import aligned_zeros, round_up
from steinhaus.core.layouts import Csr
from steinhaus.core.means.sums import weight_of
from steinhaus.core.scoring.scores import multiply_sparse, sparse_squares
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.cpu import WIDTH
from steinhaus.jit.simd import Vector, convert, load, splat, store, where

# Per cluster, in `SparseSweeps.stats`:
_MASS = 0
_COUNT = 1  # rows of positive weight
_SQUARES = 2  # the squared length of its sum
_PRICE = 3  # for the row at hand, per weight: to join it, or for its own, saved by leaving
_N_STATS = 4

# Shares of a row's squared length, and of all rows', below which float32 products say nothing.
_LEAST_GAIN, _LEAST_COST = 1e-5, 1e-2
_LEAST_SHARE_LEFT = 1e-4


class SparseSweeps(NamedTuple):
    sums: Array  # [column, cluster], in float32
    stats: Array  # [statistic, cluster]
    dots: Array  # of the row at hand with each sum
    squares: Array  # each row's squared length
    labels: Array
    n_clusters: int
    scale: float
    on_sphere: bool


def new_sparse_sweeps(
    labels: Array, n_clusters: int, n_columns: int, scale: float, on_sphere: bool
) -> SparseSweeps:
    width = round_up(n_clusters, WIDTH)
    sums, dots = aligned_zeros((n_columns, width)), aligned_zeros((width,))
    stats, squares = aligned_zeros((_N_STATS, width), np.float64), np.empty(len(labels))
    return SparseSweeps(sums, stats, dots, squares, labels, n_clusters, scale, on_sphere)


@subroutine
def _add_row(rows: Csr, row: int, weight: float, cluster: int, state: SparseSweeps) -> None:
    """Add a row to a cluster, or with a negative weight take it away."""
    growth, slot = 0.0, np.uint32(cluster)
    for entry in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
        column = np.uint32(rows.indices[entry])
        old = np.float64(state.sums[column, slot])
        new = np.float32(old + rows.data[entry] * state.scale * weight)
        state.sums[column, slot] = new
        growth += (new - old) * (new + old)
    state.stats[_MASS, slot] += weight
    state.stats[_COUNT, slot] += 1 if weight > 0 else -1
    state.stats[_SQUARES, slot] = max(state.stats[_SQUARES, slot] + growth, 0.0)


@inline
def _prices(first: int, squares: float, weights: Vector, state: SparseSweeps) -> Vector:
    """Return the change in cost per weight, if the row were added with each lane's weight."""
    dots = convert(load(state.dots, first, WIDTH), np.float64)
    lengths = load(state.stats, (_SQUARES, first), WIDTH)
    if state.on_sphere:
        growth = dots * 2 + weights * squares
        after = simd.sqrt(simd.maximum(lengths + growth * weights, 0))
        return (growth / (after + simd.sqrt(lengths)) * -1 + state.scale) * (2 * state.scale)
    masses = load(state.stats, (_MASS, first), WIDTH)
    return ((masses * squares - dots * 2) * masses + lengths) / (masses * (masses + weights))


@inline
def _transfer(rows: Csr, row: int, weight: float, state: SparseSweeps) -> float:
    """Move a row to the cluster that it can join most cheaply, if that pays. Return the gain."""
    source, squares, stats = state.labels[row], state.squares[row], state.stats
    if stats[_COUNT, source] == 1 or stats[_MASS, source] < weight * (1 + _LEAST_SHARE_LEFT):
        return 0.0
    multiply_sparse(rows, row, state.scale, state.sums, state.n_clusters, state.dots)
    lowest = splat(np.inf, WIDTH)
    for first in range(0, state.n_clusters, WIDTH):
        clusters = simd.lane_numbers(WIDTH) + first
        weights = where(clusters == source, -weight, splat(weight, WIDTH))
        prices = where(clusters < state.n_clusters, _prices(first, squares, weights, state), np.inf)
        store(stats, (_PRICE, first), prices)
        lowest = simd.minimum(where(clusters == source, np.inf, prices), lowest)
    price = simd.lane_min(lowest)
    gain = stats[_PRICE, source] - price
    if not gain > _LEAST_GAIN * squares + 1e-12 * abs(price):
        return 0.0
    target = 0
    while stats[_PRICE, target] != price:
        target += 1
    state.labels[row] = target
    _add_row(rows, row, -weight, source, state)
    _add_row(rows, row, weight, target, state)
    return weight * gain


@kernel
def sum_sparse_rows(rows: Csr, weights: Array, state: SparseSweeps) -> tuple[float, int]:
    """Sum the rows by their labels, and return the cost and the number of rows with weight.

    The cost is 0 if a cluster is empty, or if rounding may exceed it.
    """
    total, count = 0.0, 0
    for row in range(len(state.labels)):
        weight = weight_of(weights, row)
        if weight > 0:
            state.squares[row] = sparse_squares(rows, row, state.scale)
            total, count = total + weight * state.squares[row], count + 1
            _add_row(rows, row, weight, state.labels[row], state)
    cost = 2 * total if state.on_sphere else total
    for cluster in range(state.n_clusters):
        mass, squares = state.stats[_MASS, cluster], state.stats[_SQUARES, cluster]
        if not mass > 0:
            return 0.0, count
        cost -= 2 * state.scale * np.sqrt(squares) if state.on_sphere else squares / mass
    return cost if cost > _LEAST_COST * total else 0.0, count


@kernel
def sweep_sparse_rows(rows: Csr, weights: Array, state: SparseSweeps) -> tuple[float, int]:
    """Try a transfer of each row. Return the gain, and the number of rows that moved."""
    gain, moved = 0.0, 0
    for row in range(len(state.labels)):
        weight = weight_of(weights, row)
        if weight > 0:
            saved = _transfer(rows, row, weight, state)
            gain, moved = gain + saved, moved + (saved > 0)
    return gain, moved
