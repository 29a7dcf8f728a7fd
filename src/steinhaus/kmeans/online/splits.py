"""Trial splits of clusters, and moving centres from where they help least to the best splits.

A split cuts across the cluster's principal axis (Boley, "Principal direction divisive
partitioning", Data Mining and Knowledge Discovery 2, 1998) and is refined by two-means. A centre's
utility is that of Fritzke, "The LBG-U method for vector quantization", Neural Processing Letters 5,
1997.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment"

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.tuning import PREFETCH_ROWS
from steinhaus.core.index.vectors import Vectors, steps_of
from steinhaus.core.layouts import STEP, ZERO
from steinhaus.core.scoring.encode import prefetch_dense
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.cpu import WIDTH
from steinhaus.jit.simd import lane_sum, load, multiply_add, splat, store
from steinhaus.kmeans.online.kernels import (
    ClusterState,
    RowState,
    add_row,
    clear_cluster,
    clear_vector,
    place_center,
)

# The scratch vectors of one trial.
MEAN, AXIS, SUM, N_VECTORS = range(4)
N_BINS = 32
_POWER_ITERATIONS = _TWO_MEANS_ITERATIONS = 2
# The roles of clusters in a round of moves.
_REMOVED, _SPLIT = 1, 2
# A utility holds only while the runners-up stay. At most one row in this many may lose its own.
_ROWS_PER_ORPHAN = 5


@inline
def _merging_cost(clusters: ClusterState, cluster: int, other: int) -> float:
    squares = splat(ZERO, WIDTH)
    for column in range(0, clusters.means.shape[1], WIDTH):
        gaps = load(clusters.means, (cluster, column), WIDTH) - load(
            clusters.means, (other, column), WIDTH
        )
        squares = multiply_add(gaps, gaps, squares)
    return lane_sum(squares) / (1 / clusters.weights[cluster] + 1 / clusters.weights[other])


@kernel
def measure_clusters(
    members: Array,
    starts: Array,
    start: int,
    stop: int,
    state: RowState,
    clusters: ClusterState,
    costs: Array,
    utilities: Array,
) -> None:
    """Sum each cluster's cost, and estimate what removing its centre would cost.

    Its rows can go to their runners-up, or it can merge with a neighbour whose centre then moves.
    """
    for cluster in range(start, stop):
        cost = utility = 0.0
        for index in range(starts[cluster], starts[cluster + 1]):
            row = np.uint32(members[index])
            cost += state.weights[row] * np.float64(state.distances[row])
            utility += state.weights[row] * np.float64(state.margins[row])
        if starts[cluster + 1] > starts[cluster]:
            other = state.runners_up[members[starts[cluster]]]
            if other != cluster and clusters.counts[other]:
                utility = min(utility, _merging_cost(clusters, cluster, other))
        costs[cluster], utilities[cluster] = cost, utility


@inline
def _height(rows: Vectors, row: int, vectors: Array) -> float:
    # Two sums take turns, so that neither waits for its last addition.
    total = other = splat(ZERO, WIDTH)
    for column in range(0, vectors.shape[1], WIDTH):
        axis = load(vectors, (AXIS, column), WIDTH)
        total, other = other, multiply_add(steps_of(rows, row, column), axis, total)
    return lane_sum(total + other) * rows.terms[row, STEP]


@subroutine
def _turn_axis(vectors: Array, n_means: float, divisor: float) -> tuple[float, float]:
    """Point the axis along (SUM - n_means MEAN) / divisor; return that length and MEAN's height."""
    squares = heights = splat(ZERO, WIDTH)
    for column in range(0, vectors.shape[1], WIDTH):
        mean = load(vectors, (MEAN, column), WIDTH)
        axis = (load(vectors, (SUM, column), WIDTH) - mean * n_means) * (1 / divisor)
        squares, heights = multiply_add(axis, axis, squares), multiply_add(axis, mean, heights)
        store(vectors, (SUM, column), axis)
    length = np.sqrt(lane_sum(squares))
    per_length = 1 / max(length, 1e-20)
    for column in range(0, vectors.shape[1], WIDTH):
        store(vectors, (AXIS, column), load(vectors, (SUM, column), WIDTH) * per_length)
    clear_vector(vectors, SUM)
    return length, lane_sum(heights) * per_length


@inline
def _start_axis(
    rows: Vectors, members: Array, uniform: float, state: RowState, vectors: Array
) -> float:
    """Find the mean, put a row drawn by its cost into SUM, and return the members' weight."""
    clear_vector(vectors, MEAN)
    clear_vector(vectors, SUM)
    total = cost = 0.0
    for index in range(len(members)):
        prefetch_dense(rows.words, members[min(index + PREFETCH_ROWS, len(members) - 1)])
        row = np.uint32(members[index])
        add_row(rows, row, state.weights[row], vectors, MEAN)
        total += state.weights[row]
        cost += state.weights[row] * np.float64(state.distances[row])
    for column in range(0, vectors.shape[1], WIDTH):
        store(vectors, (MEAN, column), load(vectors, (MEAN, column), WIDTH) * (1 / total))
    drawn, target = 0, uniform * cost
    for row in members:
        if target >= 0:
            drawn = row
            target -= state.weights[row] * np.float64(state.distances[row])
    add_row(rows, drawn, 1.0, vectors, SUM)
    return total


@inline
def _best_cut(members: Array, heights: Array, weights: Array, bins: Array) -> float:
    """Return the border between bins of the heights at which a cut gains most along the axis.

    A cut at the mean would leave a far row among half of the others.
    """
    lowest = highest = heights[0]
    for height in heights:
        lowest, highest = min(lowest, height), max(highest, height)
    per_bin = (N_BINS - 0.5) / max(highest - lowest, 1e-20)
    clear_vector(bins, 0)
    clear_vector(bins, 1)
    for index in range(len(members)):
        place = np.uint32(min(max(0.0, (heights[index] - lowest) * per_bin), N_BINS - 1))
        weight = weights[np.uint32(members[index])]
        bins[0, place] += weight
        bins[1, place] += weight * heights[index]
    total = 0.0
    for place in range(N_BINS):
        total += bins[0, place]
    # The heights are measured from their mean, so the sum of one side gives that of the other.
    cut, best, below, moment = 0, -1.0, 0.0, 0.0
    for place in range(N_BINS - 1):
        below += bins[0, place]
        moment += bins[1, place]
        gain = moment * moment / (below * (total - below)) if below < total else 0.0
        cut, best = (place, gain) if gain > best else (cut, best)
    return lowest + (cut + 1) / per_bin


@subroutine
def _try_split(
    rows: Vectors,
    members: Array,
    uniform: float,
    state: RowState,
    heights: Array,
    vectors: Array,
    bins: Array,
) -> float:
    """Leave each member's half, 0 or 1, in `heights`, and return what the split gains."""
    total = _start_axis(rows, members, uniform, state, vectors)
    length, middle = _turn_axis(vectors, 1.0, 1.0)
    for _ in range(_POWER_ITERATIONS):
        n_means = 0.0
        per_length = 1 / max(length, 2.0**10)  # keeps the squares of the sum within float32
        for index in range(len(members)):
            row = np.uint32(members[index])
            share = state.weights[row] * (_height(rows, row, vectors) - middle) * per_length
            add_row(rows, row, share, vectors, SUM)
            n_means += share
        length, middle = _turn_axis(vectors, n_means, total)
    gain = 0.0
    for _ in range(_TWO_MEANS_ITERATIONS):
        for index in range(len(members)):
            heights[index] = _height(rows, np.uint32(members[index]), vectors) - middle
        border = _best_cut(members, heights, state.weights, bins)
        above, n_above = 0.0, 0
        for index in range(len(members)):
            heights[index] = heights[index] > border
            if heights[index]:
                row = np.uint32(members[index])
                add_row(rows, row, state.weights[row], vectors, SUM)
                above += state.weights[row]
                n_above += 1
        if not (0 < n_above < len(members) and above < total):
            return 0.0
        length, middle = _turn_axis(vectors, above, above)
        gain = length * length * above * total / (total - above)
    return gain


@kernel
def try_splits(
    rows: Vectors,
    members: Array,
    starts: Array,
    tried: Array,
    uniforms: Array,
    state: RowState,
    sides: Array,
    gains: Array,
    vectors: Array,
    bins: Array,
) -> None:
    for index in range(len(tried)):
        first, stop = starts[tried[index]], starts[tried[index] + 1]
        gains[index] = _try_split(
            rows, members[first:stop], uniforms[index], state, sides[first:stop], vectors, bins
        )


@kernel
def pair_moves(
    cheapest: Array,
    utilities: Array,
    splits: Array,
    gains: Array,
    members: Array,
    starts: Array,
    runners_up: Array,
    roles: Array,
    pairs: Array,
) -> int:
    """Pair the best splits with the cheapest centres while that gains, and count the pairs."""
    count = at = 0
    for index in range(len(splits)):
        split = splits[index]
        while not roles[split] and at < len(cheapest) and utilities[cheapest[at]] < gains[index]:
            removed = cheapest[at]
            at += 1
            n_orphans, size = 0, starts[removed + 1] - starts[removed]
            for member in range(starts[removed], starts[removed + 1]):
                n_orphans += roles[runners_up[members[member]]] == _REMOVED
            if removed != split and not roles[removed] and _ROWS_PER_ORPHAN * n_orphans <= size:
                roles[removed], roles[split] = _REMOVED, _SPLIT
                pairs[count, 0], pairs[count, 1] = split, removed
                count += 1
    return count


@kernel
def apply_moves(
    rows: Vectors,
    members: Array,
    starts: Array,
    sides: Array,
    pairs: Array,
    state: RowState,
    clusters: ClusterState,
) -> None:
    """Give each removed centre half of its split cluster. Its own rows are left with no label."""
    for index in range(len(pairs)):
        split, removed = pairs[index, 0], pairs[index, 1]
        for member in range(starts[removed], starts[removed + 1]):
            state.labels[members[member]] = -1
        clear_cluster(clusters, split)
        clear_cluster(clusters, removed)
        for member in range(starts[split], starts[split + 1]):
            row, cluster = np.uint32(members[member]), removed if sides[member] else split
            state.labels[row] = cluster
            add_row(rows, row, state.shares[row], clusters.sums, cluster)
            clusters.masses[cluster] += state.shares[row]
            clusters.weights[cluster] += state.weights[row]
            clusters.counts[cluster] += 1
        place_center(clusters, split)
        place_center(clusters, removed)
