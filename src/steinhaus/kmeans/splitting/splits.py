"""A whole split of a cluster: its runs of two-means, the choice of the best, and the two new nodes.

`split_clusters` takes these steps for many small clusters at once. For a large one `Splitter` takes
them one by one, so that threads can share each.
"""

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import FLOOR, OCTET, Csr, Sums
from steinhaus.core.means.sums import weight_of
from steinhaus.core.scoring.distance import measure_members
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, kernel
from steinhaus.kmeans.splitting.pair_seeding import seed_pair
from steinhaus.kmeans.splitting.planes import PARENT, REACH, Pair, Plane, aim
from steinhaus.kmeans.splitting.two_means import Members, add_members, advance, index_pair

# The columns of `Nodes.amounts`, in the frame's units.
COST, WEIGHT, LARGEST_RADIUS = range(3)

# The entries of `Nodes.states`.
UNUSED, CONVERGED, UNFINISHED = range(3)

# Where a run starts.
PLUSPLUS, RANDOM, GIVEN = range(3)


class Nodes(NamedTuple):
    """Clusters of the rows that have weight. Two siblings are neighbours, and part their parent."""

    order: Array  # each node's rows are a span of these
    radii: Array  # beside each: at least the row's distance from the centre of its last node
    spans: Array
    centers: Array
    amounts: Array
    states: Array


class SplitWorkspace(NamedTuple):
    """One thread's scratch. The last five hold a cluster's rows, and LANES more."""

    pair: Pair
    plane: Plane
    sums: Sums  # of the second side
    whole: Sums
    sources: Array  # for each column of the pair, that of the nodes or -1; empty if the same
    queue: Array
    slacks: Array
    sides: Array
    squares: Array
    best_rows: Array  # in the best run so far: the first side's, then the second's
    best_squares: Array


@inline
def _copy(target: Array, source: Array) -> None:
    for index in range(np.uint64(len(source))):
        target[index] = source[index]


@inline
def _clear(limbs: Array) -> None:
    for limb in range(len(limbs)):
        for column in range(0, limbs.shape[1], OCTET):
            simd.store(limbs, (limb, column), simd.splat(0.0, OCTET))


@inline
def _fetch_center(point: Array, center: Array, sources: Array) -> None:
    for column in range(np.uint64(len(sources))):
        point[column] = center[sources[column]] if sources[column] >= 0 else 0
    if not len(sources):
        _copy(point, center)


@inline
def _store_center(center: Array, point: Array, sources: Array) -> None:
    for column in range(np.uint64(len(sources))):
        if sources[column] >= 0:
            center[np.uint32(sources[column])] = point[column]
    if not len(sources):
        _copy(center, point)


@inline
def _members(nodes: Nodes, node: int, work: SplitWorkspace) -> Members:
    start, stop = nodes.spans[node, 0], nodes.spans[node, 1]
    return Members(nodes.order[start:stop], nodes.radii[start:stop], work.slacks, work.sides)


@kernel
def begin_run(
    rows: Array | Csr,
    weights: Array,
    nodes: Nodes,
    node: int,
    start: int,
    key: int,
    work: SplitWorkspace,
) -> bool:
    """Clear the scratch and choose two centres, unless GIVEN; return whether there are two.

    The draws depend on `key` and on the node's span alone.
    """
    pair = work.pair
    members = _members(nodes, node, work)
    amounts = nodes.amounts[node]
    _fetch_center(pair.values[PARENT], nodes.centers[node], work.sources)
    _clear(work.sums.limbs[0, 0])
    for member in range(np.uint64(len(members.rows))):
        members.slacks[member] = members.sides[member] = 0
    if start != GIVEN:
        cost = amounts[COST] if start == PLUSPLUS else 0.0
        key ^= nodes.spans[node, 0] << 31 | nodes.spans[node, 1]
        if not seed_pair(rows, weights, members, cost, amounts[WEIGHT], key, pair):
            return False
    work.plane.terms[REACH] = amounts[LARGEST_RADIUS]
    aim(pair, work.plane)
    return True


@kernel
def keep_best_run(
    weights: Array, nodes: Nodes, node: int, child: int, converged: bool, work: SplitWorkspace
) -> bool:
    """If both sides have rows and `work.squares` add up to less than before, keep the run."""
    picked = _members(nodes, node, work).rows
    sides = work.sides
    squares = work.squares
    count = np.uint64(len(picked))
    cut = np.uint64(len(picked))
    cost = 0.0
    for member in range(count):
        cut -= np.uint64(sides[member])
        cost += weight_of(weights, picked[member]) * squares[member]
    is_worse = nodes.states[child] != UNUSED and cost >= nodes.amounts[child, COST]
    if is_worse or not 0 < cut < count:
        return False
    seconds = np.uint64(0)
    for member in range(count):
        side = np.uint64(sides[member])
        place = member - seconds + side * (cut + seconds + seconds - member)
        work.best_rows[place], work.best_squares[place] = picked[member], squares[member]
        seconds += side
    spans = nodes.spans
    spans[child, 0], spans[child + 1, 1] = spans[node, 0], spans[node, 1]
    spans[child, 1] = spans[child + 1, 0] = spans[node, 0] + np.int64(cut)
    for half in range(2):
        _store_center(nodes.centers[child + half], work.pair.values[half], work.sources)
    nodes.amounts[child, COST], nodes.states[child] = cost, CONVERGED if converged else UNFINISHED
    return True


@kernel
def describe_node(weights: Array, nodes: Nodes, node: int, rows: Array, squares: Array) -> None:
    """Give a node these rows, and their radii and amounts from their squared distances."""
    start, stop = nodes.spans[node, 0], nodes.spans[node, 1]
    _copy(nodes.order[start:], rows[: stop - start])
    costs = totals = reaches = simd.splat(0.0, OCTET)
    for first in range(0, stop - start, OCTET):
        count = min(OCTET, stop - start - first)
        squared = simd.load_first(squares, first, OCTET, count)
        lengths = simd.multiply_add(simd.sqrt(squared), 1 + 1e-6, FLOOR)
        simd.store_first(nodes.radii, start + first, simd.convert(lengths, np.float32), count)
        masses = simd.where(simd.lane_numbers(OCTET) < count, simd.splat(1.0, OCTET), 0)
        for lane in range(count if len(weights) else 0):
            masses = simd.where(
                simd.lane_numbers(OCTET) == lane, weights[rows[first + lane]], masses
            )
        costs = simd.multiply_add(squared, masses, costs)
        totals = totals + masses
        reaches = simd.maximum(lengths, reaches)
    amounts = nodes.amounts[node]
    amounts[COST], amounts[WEIGHT] = simd.lane_sum(costs), simd.lane_sum(totals)
    amounts[LARGEST_RADIUS] = simd.lane_max(reaches)


@kernel
def split_clusters(
    rows: Array | Csr,
    weights: Array,
    nodes: Nodes,
    jobs: Array,
    runs: Array,
    tol: float,
    work: SplitWorkspace,
) -> None:
    """Split many small clusters.

    A job is a node, its first child to be, and the number of `runs` that it takes in any case.
    A run is a kind of start, a key and the most iterations. The last two are for when all failed.
    """
    for job in range(len(jobs)):
        node, child, n_runs = jobs[job, 0], jobs[job, 1], jobs[job, 2]
        members = _members(nodes, node, work)
        whole = work.whole.limbs[0, 0]
        enough = tol * nodes.amounts[node, COST] / nodes.amounts[node, WEIGHT]
        _clear(whole)
        add_members(rows, weights, members.rows, work.pair, work.whole, np.int64(0))
        for run in range(len(runs)):
            is_needed = run < n_runs or (run >= len(runs) - 2 and nodes.states[child] == UNUSED)
            start, key, max_iter = runs[run, 0], runs[run, 1], runs[run, 2]
            if is_needed and begin_run(rows, weights, nodes, node, start, key, work):
                zero = np.int64(0)
                given = rows, weights, members, zero, len(members.rows), work.pair, work.plane
                shift = advance(*given, work.sums, zero, work.queue, whole, max_iter, enough)
                index_pair(work.pair)
                measure_members(rows, members.rows, work.sides, work.pair, work.squares)
                keep_best_run(weights, nodes, node, child, shift <= enough or max_iter == 0, work)
        for half in range(child, child + 2 * (nodes.states[child] != UNUSED)):
            first = nodes.spans[half, 0] - nodes.spans[node, 0]
            describe_node(weights, nodes, half, work.best_rows[first:], work.best_squares[first:])
