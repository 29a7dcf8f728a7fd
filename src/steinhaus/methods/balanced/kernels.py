"""The cheapest labels under limits on the clusters' sizes, by successive shortest paths.

Each cluster has a price, and each row is where weight times squared distance plus price is least.
Such labels are the cheapest of all that have their sizes. Rows are then passed on, one at a time,
along the cheapest path of clusters from one with too many to one with too few, and prices rise so
that the rule still holds (Ahuja, Magnanti and Orlin, "Network Flows", 1993, chapter 9).

One more node, the sink, follows the clusters. A step to it raises a cluster's quota, and a step
from it lowers one, at no cost and within the limits.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment"

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import Centers, Csr, SparseCenters
from steinhaus.core.means.sums import weight_of
from steinhaus.core.soft.all_pairs import (
    PairWorkspace,
    find_least,
    measure_rows,
    pick_run,
    record_pairs,
)
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.cpu import LANES, WIDTH
from steinhaus.jit.simd import (
    Vector,
    bits,
    lane_min,
    load,
    lowest_bit,
    maximum,
    minimum,
    multiply_add,
    splat,
    store,
    where,
)

VACANT = -1

# What `augment_paths` returns.
BALANCED, UNFINISHED, OUT_OF_SLOTS = 0, 1, 2


class Costs(NamedTuple):
    """The rows and centres from which a row's cost in each cluster is measured."""

    rows: Array | Csr
    weights: Array
    centers: Centers | SparseCenters
    points: Array  # the centres, scaled
    table: Array  # [row, center]: the distances that `label_at_prices` found, or no columns


class Forest(NamedTuple):
    """For each cluster, a binary tree over its rows, which sit LANES to a leaf.

    A node holds, for each other cluster, the least that it costs to move a row under it there. In a
    tree, node i has the children 2i and 2i + 1, and the leaves are the second half.
    """

    first_leaves: Array  # [cluster], and the number of all
    slots: Array  # [leaf * LANES + lane]: a row, or VACANT
    vacant_slots: Array  # from a cluster's first slot on: a stack of its vacant slots
    n_vacant: Array  # [cluster]
    nodes: Array  # [2 * first leaf + node, cluster]; infinite from the sink's column on


class Network(NamedTuple):
    """The flow problem. Arrays have an entry for each cluster, and then one for the sink."""

    prices: Array
    quotas: Array  # the size that a cluster is to have
    surpluses: Array  # size less quota; for the sink, all quotas less all rows
    least: int
    most: int


class ShortestPaths(NamedTuple):
    """The state of Dijkstra's method, with an entry for each node."""

    lengths: Array  # of the cheapest path so far; infinite once that is final
    open_prices: Array  # likewise infinite
    previous: Array
    reached: Array  # the nodes whose paths are final, in order,
    reached_at: Array  # and their lengths
    from_sink: Array  # the costs of its steps


@kernel
def label_at_prices(
    costs: Costs, start: int, stop: int, prices: Array, batch: PairWorkspace, labels: Array
) -> None:
    """Give each row its cheapest cluster: on a tie the one that it has, or else the first."""
    for first in range(start, stop, len(batch.picked)):
        count = pick_run(first, stop, costs.weights, batch)
        measure_rows(costs.rows, count, costs.centers, costs.points, batch)
        record_pairs(first, count, batch, costs.table)
        for center in range(len(costs.points)):
            for slot in range(0, count, LANES):
                distances = load(batch.pairs, (center, slot), LANES)
                offers = multiply_add(distances, load(batch.weights, slot, LANES), prices[center])
                store(batch.pairs, (center, slot), offers)
        find_least(count, len(costs.points), batch)
        for slot in range(count):
            label = labels[first + slot]
            if label < 0 or batch.pairs[label, slot] > batch.least[slot]:
                labels[first + slot] = batch.labels[slot]


@kernel
def place_rows(labels: Array, weights: Array, forest: Forest) -> None:
    """Fill the slots and vacant_slots. Rows of no weight take none."""
    for cluster in range(len(forest.n_vacant)):
        first, end = forest.first_leaves[cluster] * LANES, forest.first_leaves[cluster + 1] * LANES
        forest.n_vacant[cluster] = end - first
        for slot in range(first, end):
            forest.slots[slot] = VACANT
            forest.vacant_slots[slot] = first + end - 1 - slot
    for row in range(len(labels)):
        if weight_of(weights, row) > 0:
            _take_slot(forest, labels[row], row)


@inline
def _take_slot(forest: Forest, cluster: int, row: int) -> int:
    forest.n_vacant[cluster] -= 1
    slot = forest.vacant_slots[forest.first_leaves[cluster] * LANES + forest.n_vacant[cluster]]
    forest.slots[slot] = row
    return slot


@inline
def _tree_of(forest: Forest, cluster: int) -> slice:
    return slice(2 * forest.first_leaves[cluster], 2 * forest.first_leaves[cluster + 1])


@inline
def _join_children(tree: Array, node: int) -> None:
    for at in range(0, tree.shape[1], WIDTH):
        left, right = load(tree, (2 * node, at), WIDTH), load(tree, (2 * node + 1, at), WIDTH)
        store(tree, (node, at), minimum(left, right))


@subroutine
def _join_ancestors(tree: Array, node: int) -> None:
    while node > 1:
        node //= 2
        _join_children(tree, node)


@subroutine
def _measure_leaf(costs: Costs, forest: Forest, leaf: int, batch: PairWorkspace) -> None:
    """Set the pairs to the slots' distances, and `least` to infinity where they are vacant."""
    for lane in range(LANES):
        row = forest.slots[leaf * LANES + lane]
        batch.picked[lane] = max(row, 0)
        batch.least[lane] = np.inf if row == VACANT else 0.0
        batch.weights[lane] = weight_of(costs.weights, max(row, 0))
    if not costs.table.shape[1]:
        measure_rows(costs.rows, LANES, costs.centers, costs.points, batch)
    for lane in range(LANES):
        distances = costs.table[np.uint32(batch.picked[lane])]
        for center in range(np.uint64(len(distances))):
            batch.pairs[center, lane] = distances[center]


@inline
def _costs_of_moving(batch: PairWorkspace, source: int, target: int) -> Vector:
    differences = load(batch.pairs, (target, 0), LANES) - load(batch.pairs, (source, 0), LANES)
    return differences * load(batch.weights, 0, LANES) + load(batch.least, 0, LANES)


@subroutine
def _summarize_leaf(batch: PairWorkspace, cluster: int, n_clusters: int, node: Array) -> None:
    for target in range(n_clusters):
        node[target] = lane_min(_costs_of_moving(batch, cluster, target))


@kernel
def fill_trees(costs: Costs, start: int, stop: int, forest: Forest, batch: PairWorkspace) -> None:
    """Fill the nodes of these clusters, whose rows have just been placed."""
    for cluster in range(start, stop):
        tree = forest.nodes[_tree_of(forest, cluster)]
        first = forest.first_leaves[cluster]
        n_leaves = len(tree) // 2
        for leaf in range(n_leaves):
            for at in range(0, tree.shape[1], WIDTH):
                store(tree, (n_leaves + leaf, at), splat(np.inf, WIDTH))
            if forest.slots[(first + leaf) * LANES] != VACANT:
                _measure_leaf(costs, forest, first + leaf, batch)
                _summarize_leaf(batch, cluster, len(costs.points), tree[n_leaves + leaf])
        for node in range(n_leaves - 1, 0, -1):
            _join_children(tree, node)


@subroutine
def _move_cheapest(
    costs: Costs, forest: Forest, source: int, target: int, batch: PairWorkspace
) -> int:
    """Move the row that costs least to move, and return it."""
    tree = forest.nodes[_tree_of(forest, source)]
    node = 1
    n_clusters = len(costs.points)
    while node < len(tree) // 2:
        node = 2 * node + (tree[2 * node + 1, target] < tree[2 * node, target])
    leaf = forest.first_leaves[source] + node - len(tree) // 2
    _measure_leaf(costs, forest, leaf, batch)
    moves = _costs_of_moving(batch, source, target)
    lane = lowest_bit(bits(moves == lane_min(moves)))
    row: int = batch.picked[lane]
    slot = leaf * LANES + lane
    forest.slots[slot] = VACANT
    batch.least[lane] = np.inf
    forest.vacant_slots[forest.first_leaves[source] * LANES + forest.n_vacant[source]] = slot
    forest.n_vacant[source] += 1
    _summarize_leaf(batch, source, n_clusters, tree[node])
    _join_ancestors(tree, node)

    tree = forest.nodes[_tree_of(forest, target)]
    node = len(tree) // 2 + _take_slot(forest, target, row) // LANES - forest.first_leaves[target]
    for other in range(n_clusters):
        cost = (batch.pairs[other, lane] - batch.pairs[target, lane]) * batch.weights[lane]
        tree[node, other] = min(tree[node, other], cost)
    _join_ancestors(tree, node)
    return row


@inline
def _extend_paths(
    steps: Array, node: int, length: float, price: float, search: ShortestPaths
) -> int:
    """Try the steps from a node; return the open node whose path is now the shortest."""
    lengths = search.lengths
    shortest = splat(np.inf, WIDTH)
    for at in range(0, len(lengths), WIDTH):
        # Rounding can take a step a little below zero.
        extra = maximum(load(steps, at, WIDTH) + (load(search.open_prices, at, WIDTH) - price), 0)
        old, new = load(lengths, at, WIDTH), extra + length
        store(search.previous, at, where(new < old, node, load(search.previous, at, WIDTH)))
        store(lengths, at, minimum(new, old))
        shortest = minimum(minimum(new, old), shortest)
    at = 0
    least = lane_min(shortest)
    while not bits(load(lengths, at, WIDTH) == least):
        at += WIDTH
    return at + lowest_bit(bits(load(lengths, at, WIDTH) == least))


@subroutine
def _find_path(source: int, forest: Forest, network: Network, search: ShortestPaths) -> int:
    """Return the nearest node with too few rows, and raise the prices of all nearer ones."""
    sink = len(network.quotas)
    prices = network.prices
    for at in range(0, len(prices), WIDTH):
        store(search.lengths, at, splat(np.inf, WIDTH))
        store(search.open_prices, at, load(prices, at, WIDTH))
    node = source
    length = 0.0
    n_reached = 0
    while network.surpluses[node] >= 0:
        search.reached[n_reached], search.reached_at[n_reached] = node, length
        n_reached += 1
        search.lengths[node] = search.open_prices[node] = np.inf
        if node == sink:
            steps = search.from_sink
            for cluster in range(sink):
                steps[cluster] = 0.0 if network.quotas[cluster] > network.least else np.inf
        else:
            steps = forest.nodes[_tree_of(forest, node)][1]
            to_sink = length + max(search.open_prices[sink] - prices[node], 0.0)
            if network.quotas[node] < network.most and to_sink < search.lengths[sink]:
                search.lengths[sink], search.previous[sink] = to_sink, node
        node = _extend_paths(steps, node, length, prices[node], search)
        length = search.lengths[node]
    for index in range(n_reached):
        prices[search.reached[index]] += length - search.reached_at[index]
    return node


@kernel
def augment_paths(
    costs: Costs,
    forest: Forest,
    network: Network,
    search: ShortestPaths,
    batch: PairWorkspace,
    labels: Array,
    n_paths: int,
) -> int:
    """Move rows out of the clusters with a surplus, along at most `n_paths` paths."""
    sink = len(network.quotas)
    for _ in range(n_paths):
        source = 0
        for node in range(sink + 1):
            source = node if network.surpluses[node] > network.surpluses[source] else source
        if network.surpluses[source] == 0:
            return BALANCED
        node = _find_path(source, forest, network, search)
        is_full = False
        network.surpluses[source] -= 1
        network.surpluses[node] += 1
        # Backwards, so that each cluster gives a row before it gets one.
        while node != source:
            donor = search.previous[node]
            if node == sink:
                network.quotas[donor] += 1
            elif donor == sink:
                network.quotas[node] -= 1
            else:
                labels[_move_cheapest(costs, forest, donor, node, batch)] = node
                is_full |= forest.n_vacant[node] == 0
            node = donor
        if is_full:
            return OUT_OF_SLOTS
    return UNFINISHED
