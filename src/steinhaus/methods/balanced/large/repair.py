"""From picks that nearly keep the limits to picks that do.

Shortest paths among the rows' choices do it at the least cost, as in `methods.balanced.kernels`,
but may take long. Undoing moves is quick, and always succeeds, as the old labels kept the limits.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment"

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.methods.balanced.large.choices import ABSENT, N_CHOICES, Choices

#: The direction of a path: out of a cluster with too many rows, or into one with too few.
OUT, IN = 1, -1
_UNSEEN, _FINAL = -1, -2
# Among so many moves, one that ends the undoing is preferred, up to this factor in gain.
_LOOKAHEAD, _WORTH_AN_END = 32, 4.0


class Market(NamedTuple):
    """Rows that each have picked their cheapest choice at the prices."""

    choices: Choices
    picks: Array  # uint8 [row]
    prices: Array
    sizes: Array
    least: int
    most: int


class PathSearch(NamedTuple):
    """The state of Dijkstra's method. An entry is row * N_CHOICES + choice."""

    entries: Array  # in the order of their clusters
    starts: Array  # [cluster]: where its entries begin
    lengths: Array
    previous: Array
    steps: Array  # the entry that is picked to get here from the previous cluster
    heap: Array
    places: Array  # in the heap, or _UNSEEN or _FINAL
    reached: Array


def new_path_search(entries: Array, starts: Array) -> PathSearch:
    n_clusters = len(starts) - 1
    integers = np.full((5, n_clusters), _UNSEEN, np.int64)
    return PathSearch(entries, starts, np.empty(n_clusters), *integers)


@subroutine
def _sift(cluster: int, place: int, n_open: int, search: PathSearch) -> None:
    """Put a cluster into the heap, where that place is vacant."""
    heap, lengths = search.heap, search.lengths
    while True:
        other = (place - 1) // 2
        if place == 0 or lengths[heap[other]] <= lengths[cluster]:
            other = 2 * place + 1
            other += other + 1 < n_open and lengths[heap[other + 1]] < lengths[heap[other]]
            if other >= n_open or lengths[heap[other]] >= lengths[cluster]:
                break
        heap[place] = heap[other]
        search.places[heap[place]] = place
        place = other
    heap[place], search.places[cluster] = cluster, place


@inline
def _extend(node: int, direction: int, n_open: int, market: Market, search: PathSearch) -> int:
    """Try the moves out of a cluster, or into it. Return the new size of the heap."""
    (clusters, costs), prices = market.choices, market.prices
    for entry in search.entries[search.starts[node] : search.starts[node + 1]]:
        row, listed = np.uint32(entry) // np.uint32(N_CHOICES), entry % N_CHOICES
        pick = market.picks[row]
        if (pick == listed) != (direction == OUT):
            continue
        source = np.uint32(clusters[row, pick])
        paid = costs[row, pick] + prices[source]
        first, end = (0, N_CHOICES) if direction == OUT else (listed, listed + 1)
        for choice in range(np.uint64(first), np.uint64(end)):
            target = np.uint32(clusters[row, choice])
            other = target if direction == OUT else source
            length = search.lengths[node] + max(costs[row, choice] + prices[target] - paid, 0.0)
            place = search.places[other]
            is_shorter = place == _UNSEEN or (place >= 0 and length < search.lengths[other])
            if is_shorter and costs[row, choice] < ABSENT:
                search.lengths[other], search.previous[other] = length, node
                search.steps[other] = np.int64(row) * N_CHOICES + np.int64(choice)
                n_open += place == _UNSEEN
                _sift(np.int64(other), n_open - 1 if place == _UNSEEN else place, n_open, search)
    return n_open


@inline
def _excess(cluster: int, direction: int, market: Market) -> int:
    size: int = market.sizes[cluster]
    return size - market.most if direction == OUT else market.least - size


@inline
def _pass_one_row(source: int, direction: int, market: Market, search: PathSearch) -> int:
    """Move rows along the cheapest path, and the prices with it. Return the entries read."""
    search.lengths[source], search.heap[0] = 0, source
    n_open, n_reached, work, end, shortest = 1, 0, 0, source, np.inf
    while n_open and search.lengths[search.heap[0]] < shortest:
        node = search.reached[n_reached] = search.heap[0]
        n_open, n_reached = n_open - 1, n_reached + 1
        _sift(search.heap[n_open], np.int64(0), n_open, search)
        search.places[node] = _FINAL
        if _excess(node, direction, market) < 0:
            # A cluster leaves its limit only at a price of zero.
            is_beyond = _excess(node, -direction, market) > 0
            extra = 0.0 if is_beyond else max(-direction * market.prices[node], 0.0)
            if search.lengths[node] + extra < shortest:
                end, shortest = node, search.lengths[node] + extra
        if search.lengths[node] < shortest:
            n_open = _extend(node, direction, n_open, market, search)
            work += search.starts[node + 1] - search.starts[node]
    for node in search.heap[:n_open]:
        search.places[node] = _UNSEEN
    for node in search.reached[:n_reached]:
        search.places[node] = _UNSEEN
        if end != source:
            market.prices[node] += direction * (shortest - search.lengths[node])
    market.sizes[source] -= direction
    market.sizes[end] += direction
    while end != source:
        market.picks[search.steps[end] // N_CHOICES] = search.steps[end] % N_CHOICES
        end = search.previous[end]
    return work + 1


@kernel
def follow_paths(market: Market, search: PathSearch, budget: int) -> int:
    """Bring the sizes within their limits, until so many entries are read. Return what is left."""
    n_paths = 1
    while n_paths and budget > 0:
        n_paths = 0
        for cluster in range(len(market.sizes)):
            direction = OUT if market.sizes[cluster] > market.most else IN
            if budget > 0 and _excess(cluster, direction, market) > 0:
                budget -= _pass_one_row(cluster, direction, market, search)
                n_paths += 1
    return budget


@kernel
def undo_moves(
    moves: Array,
    starts: Array,
    stops: Array,
    others: Array,
    gains: Array,
    slack: Array,
    is_undone: Array,
) -> None:
    """Undo moves until no cluster's slack is negative, as none was before them.

    `moves[starts[c]:stops[c]]` are those that took slack from cluster c, by rising gain. Each
    gave it to the cluster `others[move]`. So a cluster that lacks slack has a move left to undo.
    """
    for first in range(len(slack)):
        while slack[first] < 0:
            cluster = first
            while slack[cluster] < 0:
                while is_undone[moves[starts[cluster]]]:
                    starts[cluster] += 1
                start = starts[cluster]
                best = moves[start]
                for move in moves[start : min(start + _LOOKAHEAD, stops[cluster])]:
                    if gains[move] > _WORTH_AN_END * gains[moves[start]]:
                        break
                    if slack[others[move]] > 0 and not is_undone[move]:
                        best = move
                        break
                is_undone[best] = True
                slack[cluster] += 1
                cluster = others[best]
                slack[cluster] -= 1
