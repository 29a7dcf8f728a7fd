"""Centres that are running means, in which each row counts once, under the label that it last got.

A row joins the sums with its weight times a gain that grows from batch to batch, so the means
favour recent rows, as in Bessa and others, "e-means: outperforming k-means (in one-tenth the
epochs)", arXiv 2611.09501. Its earlier share is taken out, so with a constant gain they are plain
means. Rows choose by what the move does to the cost once both means have followed (Hartigan,
"Clustering Algorithms", 1975), so that a row is not held in place by its own pull on a centre.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment, return-value"

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.tuning import PREFETCH_ROWS
from steinhaus.core.index.kernels import CELL, FAR, Cells, put_point
from steinhaus.core.index.vectors import Vectors, encode_vector, steps_of
from steinhaus.core.layouts import STEP, ZERO, Frame
from steinhaus.core.scoring.encode import prefetch_dense
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.cpu import LANES, WIDTH
from steinhaus.jit.simd import (
    bits,
    convert,
    lane_numbers,
    lane_sum,
    load,
    load_first,
    multiply_add,
    splat,
    store,
    store_selected,
)


class RowState(NamedTuple):
    weights: Array
    labels: Array  # -1 for a row that is in no cluster
    shares: Array  # the weight times the gain with which the row is in its cluster's sum
    runners_up: Array
    distances: Array  # squared, to its centre when it last chose
    margins: Array  # what it would have cost per weight to go to its runner-up


class ClusterState(NamedTuple):
    sums: Array
    masses: Array  # the sums of the rows' shares
    weights: Array
    counts: Array
    means: Array
    encoded: Vectors
    factors: Array  # what joining costs a row, over its squared distance
    is_stale: Array  # per position in the cells
    frame: Frame  # for encoding the means, which are in the frame's units already
    origin: Array
    radius: float  # of the sphere around minus `origin` on which the centres lie, or 0
    damping: float  # a cluster is priced as if it had this many more rows


class BatchChanges(NamedTuple):
    """Two entries for each row of a batch: for the cluster that it joins, and that it leaves."""

    first: int  # the batch's first row
    positions: Array  # of the cluster in the cells, or -1 for no change
    shares: Array
    counts: Array


@inline
def _prices(
    row: int, cluster: int, score: float, state: RowState, clusters: ClusterState
) -> tuple[float, float]:
    """Return what a row adds to a cluster's cost per weight, and its squared distance in it."""
    distance = max(score, ZERO) / clusters.factors[cluster]
    weight, others = state.weights[row], clusters.weights[cluster]
    if cluster != state.labels[row]:
        count = clusters.counts[cluster]
        others *= 1 + clusters.damping / max(count, 1)
        share = others / (others + weight) if count else 1.0
        return distance * share, distance * share * share
    rest = clusters.masses[cluster] - state.shares[row]
    if clusters.counts[cluster] == 1 or not rest > 0:
        return 0.0, distance
    # Without the row, the mean would be farther from it by this factor.
    stretch = clusters.masses[cluster] / rest
    return distance * stretch * stretch * (1 - weight / others), distance


@kernel
def choose_clusters(
    first: int,
    found: Array,
    scores: Array,
    gain: float,
    state: RowState,
    clusters: ClusterState,
    positions: Array,
    changes: BatchChanges,
) -> int:
    """Label the rows from `first` on with the better of two centres, and count those that moved.

    The clusters stay as they are. What is to happen to them goes into `changes`.
    """
    n_moved = 0
    for slot in range(np.uint64(len(found))):
        row = np.uint64(first) + slot
        best, second = np.uint32(found[slot, 0]), np.uint32(found[slot, 1])
        price, distance = _prices(row, best, scores[slot, 0], state, clusters)
        next_price, next_distance = _prices(row, second, scores[slot, 1], state, clusters)
        # Where only one centre was found, the second score is that of an empty place.
        if next_price < price and scores[slot, 1] < FAR / 2:
            best, second, distance, next_price = second, best, next_distance, price
        old, share = state.labels[row], np.float32(gain) * state.weights[row]
        moves, joining = best != old, np.uint64(2) * (row - np.uint64(changes.first))
        leaving = joining + np.uint64(1)
        added = share if moves else share - state.shares[row]
        changes.positions[joining] = positions[best] if added else -1
        changes.positions[leaving] = positions[np.uint32(old)] if moves and old >= 0 else -1
        changes.shares[joining], changes.shares[leaving] = added, -state.shares[row]
        changes.counts[joining], changes.counts[leaving] = moves, -1
        state.labels[row], state.shares[row], state.runners_up[row] = best, share, second
        state.distances[row], state.margins[row] = distance, next_price - distance
        n_moved += moves
    return n_moved


@inline
def add_row(rows: Vectors, row: int, weight: float, sums: Array, which: int) -> None:
    factor = np.float32(weight * rows.terms[row, STEP])
    for column in range(0, sums.shape[1], WIDTH):
        total = load(sums, (which, column), WIDTH)
        store(sums, (which, column), multiply_add(steps_of(rows, row, column), factor, total))


@inline
def clear_vector(vectors: Array, which: int) -> None:
    for column in range(0, vectors.shape[1], WIDTH):
        store(vectors, (which, column), splat(ZERO, WIDTH))


@inline
def clear_cluster(clusters: ClusterState, cluster: int) -> None:
    clear_vector(clusters.sums, cluster)
    clusters.masses[cluster] = clusters.weights[cluster] = clusters.counts[cluster] = 0


@subroutine
def place_center(clusters: ClusterState, cluster: int) -> None:
    """Move a centre to its cluster's mean, and encode it. That of an empty cluster stays."""
    sums, origin, count = clusters.sums, clusters.origin, clusters.counts[cluster]
    clusters.factors[cluster] = 1 - 1 / (count + clusters.damping + 1) if count else 1
    if count == 0:
        clear_cluster(clusters, cluster)
    elif clusters.masses[cluster] > 0:
        factor, stretch = np.float32(1 / clusters.masses[cluster]), np.float32(1)
        if clusters.radius:
            squares = splat(ZERO, WIDTH)
            for column in range(0, sums.shape[1], WIDTH):
                mean = load(sums, (cluster, column), WIDTH) * factor + load(origin, column, WIDTH)
                squares = multiply_add(mean, mean, squares)
            stretch = np.float32(clusters.radius / max(np.sqrt(lane_sum(squares)), 1.0))
        for column in range(0, sums.shape[1], WIDTH):
            shift = load(origin, column, WIDTH) * (stretch - np.float32(1))
            mean = multiply_add(load(sums, (cluster, column), WIDTH), factor * stretch, shift)
            store(clusters.means, (cluster, column), mean)
    encode_vector(clusters.means, cluster, clusters.frame, clusters.encoded, cluster)


@inline
def _list_within(values: Array, low: int, high: int, listed: Array) -> int:
    """List the indices of the values from `low` up to `high`, and return their number."""
    count = 0
    for first in range(0, len(values), LANES):
        some = load_first(values, first, LANES, len(values) - first)
        is_real = bits(lane_numbers(LANES) < len(values) - first)
        wanted = bits(some > low - 1) & bits(some < high) & is_real
        count += store_selected(listed, count, lane_numbers(LANES) + first, wanted)
    return count


@kernel
def list_members(
    labels: Array, start: int, stop: int, ends: Array, members: Array, listed: Array
) -> None:
    """Append the rows of the clusters from `start` to `stop` to their runs in `members`."""
    for first in range(0, len(labels), len(listed) - LANES):
        some = labels[first : first + len(listed) - LANES]
        for index in range(_list_within(some, start, stop, listed)):
            cluster = np.uint32(some[np.uint32(listed[index])])
            members[np.uint32(ends[cluster])] = first + listed[index]
            ends[cluster] += 1


@inline
def _cluster_at(cells: Cells, position: int) -> int:
    cell, place = np.uint32(position) // np.uint32(CELL), np.uint32(position) % np.uint32(CELL)
    return np.uint32(cells.points[cell, place])


@kernel
def move_rows(
    rows: Vectors,
    changes: BatchChanges,
    weights: Array,
    clusters: ClusterState,
    start: int,
    stop: int,
    cells: Cells,
    listed: Array,
) -> None:
    """Apply a batch's changes to the clusters in the cells from `start` to `stop`.

    Each cluster takes its rows in their order, so no sum depends on how the cells are shared out.
    """
    count = _list_within(changes.positions, start * CELL, stop * CELL, listed)
    for index in range(count):
        ahead = np.uint32(listed[min(index + PREFETCH_ROWS // 2, count - 1)])
        prefetch_dense(clusters.sums, _cluster_at(cells, changes.positions[ahead]))
        prefetch_dense(rows.words, changes.first + ahead // 2)
        change = np.uint32(listed[index])
        row, position = np.uint64(changes.first + change // 2), np.uint32(changes.positions[change])
        cluster = _cluster_at(cells, position)
        add_row(rows, row, changes.shares[change], clusters.sums, cluster)
        clusters.masses[cluster] += changes.shares[change]
        clusters.weights[cluster] += weights[row] * changes.counts[change]
        clusters.counts[cluster] += changes.counts[change]
        clusters.is_stale[position] = True
    for position in range(start * CELL, stop * CELL):
        if clusters.is_stale[position]:
            clusters.is_stale[position] = False
            cluster = _cluster_at(cells, position)
            place_center(clusters, cluster)
            put_point(clusters.encoded, cluster, clusters.factors[cluster], cells, position)


@kernel
def average_rows(
    rows: Array,
    members: Array,
    starts: Array,
    start: int,
    stop: int,
    weights: Array,
    means: Array,
    total: Array,
) -> None:
    """Set each cluster's mean from the stored values. The mean of equal rows is that very row."""
    n_columns = rows.shape[1]
    for cluster in range(start, stop):
        first, last = starts[cluster], starts[cluster + 1] - 1
        if last < first:
            continue
        anchor, weight = np.uint32(members[first]), 0.0
        for column in range(0, n_columns, WIDTH):
            store(total, column, splat(0.0, WIDTH))
        for index in range(first, last + 1):
            prefetch_dense(rows, members[min(index + PREFETCH_ROWS // 2, len(members) - 1)])
            row = np.uint32(members[index])
            weight += weights[index]
            for column in range(0, n_columns, WIDTH):
                left = n_columns - column
                values = convert(load_first(rows, (row, column), WIDTH, left), np.float64)
                offsets = values - convert(
                    load_first(rows, (anchor, column), WIDTH, left), np.float64
                )
                store(
                    total, column, multiply_add(offsets, weights[index], load(total, column, WIDTH))
                )
        for column in range(n_columns):
            means[cluster, column] = rows[anchor, column] + total[column] / weight
