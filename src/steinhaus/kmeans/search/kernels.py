"""Local search: dissolve a cluster, split another, repair around both, and keep what improves.

Each row knows its runner-up cluster, and repairs are transfers between the two. A row is looked at
again only once their means have travelled farther than the row was from changing sides.

Fränti, "Efficiency of random swap clustering", Journal of Big Data 5, 2018, with the utility and
error of Fritzke, "The LBG-U method for vector quantization", Neural Processing Letters 5, 1997.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment, return-value"

from typing import Any, NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.means.sums import weight_of
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.kmeans.hartigan.cluster_kernels import (
    COUNT,
    SCATTER,
    TRAVEL,
    Clusters,
    distance_to,
    is_clearly_less,
    joining_price,
    leaving_price,
    load_point,
    transfer,
)

# Per row, in `Board.clusters` and in `Board.measures`:
OWN, RUNNER_UP = 0, 1
LIMIT, MARGIN = 0, 1  # the travel that calls for a visit; squared distance to runner-up less own

# Per cluster, in `Board.notes`:
UTILITY = 0  # what it would cost to hand its rows to their runners-up
KEPT_TRAVEL = 1
FAILED_REMOVALS = 2
FAILED_SPLITS = 3
LISTED = 4
N_NOTES = 5

# In `Board.tallies`:
CHANGE = 0  # in cost, since the last kept state
WORK = 1
N_TOUCHED = 2
N_TALLIES = 3

_HOPED_SWEEPS = 5
_WARINESS = 0.12
# A split gains at most the cluster's cost, and a removal rarely loses less than half the utility.
_LEAST_PROMISE = 0.25

_SWEEP_WORK = 6
_VISIT_WORK = 40


class SearchState(NamedTuple):
    """The search's state beside the clusters."""

    weights: Array
    clusters: Array  # [now or kept, row, OWN or RUNNER_UP]; kept only for touched rows
    measures: Array  # [now or kept, row, LIMIT or MARGIN]
    is_touched: Array
    touched: Array
    queue: Array
    rivals: Array
    notes: Array
    tallies: Array
    distance_work: float


@inline
def _touch(board: SearchState, row: int) -> None:
    if not board.is_touched[row]:
        board.is_touched[row] = True
        board.touched[np.uint32(board.tallies[N_TOUCHED])] = row
        board.tallies[N_TOUCHED] += 1
        for field in range(2):
            board.clusters[1, row, field] = board.clusters[0, row, field]
            board.measures[1, row, field] = board.measures[0, row, field]


@subroutine
def _visit(
    rows: Any, count: int, n_rivals: int, banned: int, clusters: Clusters, board: SearchState
) -> None:
    """Move each queued row to the best of its runner-up and the rivals, if that lowers the cost.

    Rows leave the `banned` cluster at any price, and none keeps it as its runner-up.
    """
    places, measures, facts = board.clusters[0], board.measures[0], clusters.facts
    for index in range(count):
        row = np.uint32(board.queue[index])
        _touch(board, row)
        own, weight = np.uint32(places[row, OWN]), weight_of(board.weights, row)
        noise = load_point(rows, row, clusters)
        best = second = own
        joining = second_joining = far = np.inf
        for position in range(n_rivals + 1):
            rival = np.uint32(board.rivals[position - 1] if position else places[row, RUNNER_UP])
            if rival != own and rival != banned and rival != best:
                distance = distance_to(rows, row, clusters, rival)
                price = joining_price(clusters, rival, weight, distance)
                if price < joining:
                    second, second_joining = best, joining
                    best, joining, far = rival, price, distance
                elif price < second_joining:
                    second, second_joining = rival, price
        near = distance_to(rows, row, clusters, own)
        leaving = np.inf if own == banned else leaving_price(clusters, own, weight, near)
        if is_clearly_less(joining, leaving, noise):
            board.tallies[CHANGE] += transfer(rows, row, weight, clusters, own, best)
            board.tallies[WORK] += 6 * board.distance_work
            if second_joining >= leaving:
                second, second_joining = own, leaving
            own, best, leaving, joining = best, second, joining, second_joining
            near, far = leaving, joining
        places[row, OWN], places[row, RUNNER_UP] = own, best
        gap = max(np.sqrt(joining) - np.sqrt(leaving), 0.0)
        measures[row, LIMIT] = (gap + facts[own, TRAVEL] + facts[best, TRAVEL]) * (1 + 1e-6)
        measures[row, MARGIN] = far - near
    board.tallies[WORK] += count * (_VISIT_WORK + (n_rivals + 3) * board.distance_work)


@subroutine
def _queue_due(clusters: Clusters, board: SearchState) -> int:
    places, facts, count = board.clusters[0], clusters.facts, np.uint64(0)
    for row in range(np.uint64(len(places))):
        own, runner_up = np.uint32(places[row, OWN]), np.uint32(places[row, RUNNER_UP])
        board.queue[count] = row
        is_due = facts[own, TRAVEL] + facts[runner_up, TRAVEL] > board.measures[0, row, LIMIT]
        count += np.uint64(is_due)
    board.tallies[WORK] += _SWEEP_WORK * len(places)
    return np.int64(count)


@subroutine
def _queue_around(cluster: int, board: SearchState) -> tuple[int, int]:
    """Queue the rows in or beside a cluster, list their clusters as rivals, and count both."""
    places, count, n_rivals = board.clusters[0], 0, 0
    for row in range(np.uint64(len(places))):
        own, runner_up = places[row, OWN], places[row, RUNNER_UP]
        if (own == cluster or runner_up == cluster) and weight_of(board.weights, row) > 0:
            board.queue[count], other = row, own + runner_up - cluster
            count += 1
            if not board.notes[other, LISTED]:
                board.notes[other, LISTED], board.rivals[n_rivals] = 1, other
                n_rivals += 1
    for position in range(n_rivals):
        board.notes[board.rivals[position], LISTED] = 0
    board.tallies[WORK] += _SWEEP_WORK * len(places)
    return count, n_rivals


@subroutine
def _repair(
    rows: Any, clusters: Clusters, board: SearchState, negligible: float, allowance: float
) -> None:
    """Sweep until gains are negligible, or a few more like the last would not pay the debt."""
    while True:
        before = board.tallies[CHANGE]
        _visit(rows, _queue_due(clusters, board), 0, -1, clusters, board)
        gain = before - board.tallies[CHANGE]
        is_hopeless = board.tallies[CHANGE] > _HOPED_SWEEPS * gain
        if not gain > negligible or is_hopeless or board.tallies[WORK] > allowance:
            return


@subroutine
def _conclude(rows: Any, keep: bool, clusters: Clusters, board: SearchState) -> None:
    """Keep the changes since the last kept state, or go back to that."""
    places, facts, notes = board.clusters, clusters.facts, board.notes
    for index in range(np.int64(board.tallies[N_TOUCHED])):
        row = np.uint32(board.touched[index])
        board.is_touched[row] = False
        now, kept = places[0, row, OWN], places[1, row, OWN]
        if not keep:
            if now != kept:
                load_point(rows, row, clusters)
                transfer(rows, row, weight_of(board.weights, row), clusters, now, kept)
            for field in range(2):
                places[0, row, field] = places[1, row, field]
                board.measures[0, row, field] = board.measures[1, row, field]
    board.tallies[CHANGE] = board.tallies[N_TOUCHED] = 0
    for cluster in range(len(notes)):
        if keep:
            notes[cluster, KEPT_TRAVEL], notes[cluster, UTILITY] = facts[cluster, TRAVEL], 0
        facts[cluster, TRAVEL] = notes[cluster, KEPT_TRAVEL]
    for row in range(len(board.queue) - 1 if keep else 0):
        if weight_of(board.weights, row) > 0:
            margin = max(board.measures[0, row, MARGIN], 0)
            notes[np.uint32(places[0, row, OWN]), UTILITY] += margin * weight_of(board.weights, row)


@inline
def _choose(clusters: Clusters, board: SearchState) -> tuple[int, int]:
    """The least useful cluster and the costliest other one, less so for each time they failed."""
    facts, notes = clusters.facts, board.notes
    removed = split = 0
    lowest, highest = np.inf, -np.inf
    for cluster in range(len(notes)):
        utility = notes[cluster, UTILITY] * (1 + _WARINESS * notes[cluster, FAILED_REMOVALS])
        if utility < lowest:
            removed, lowest = cluster, utility
    for cluster in range(len(notes)):
        cost = facts[cluster, SCATTER] / (1 + _WARINESS * notes[cluster, FAILED_SPLITS])
        if cost > highest and cluster != removed and facts[cluster, COUNT] > 1:
            split, highest = cluster, cost
    return removed, split if highest > 0 else -1


@inline
def _swap(
    rows: Any, removed: int, split: int, uniform: float, clusters: Clusters, board: SearchState
) -> None:
    places = board.clusters[0]
    count, n_rivals = _queue_around(removed, board)
    board.rivals[n_rivals] = split
    _visit(rows, count, n_rivals + 1, removed, clusters, board)
    count, n_rivals = _queue_around(split, board)
    # The new cluster starts from a row drawn in proportion to its share of the cost.
    target, founder = uniform * clusters.facts[split, SCATTER], np.uint32(0)
    for index in range(count):
        row = np.uint32(board.queue[index])
        if places[row, OWN] == split:
            _touch(board, row)
            places[row, RUNNER_UP] = removed
            if target >= 0:
                load_point(rows, row, clusters)
                target -= weight_of(board.weights, row) * distance_to(rows, row, clusters, split)
                founder = row
    load_point(rows, founder, clusters)
    weight = weight_of(board.weights, founder)
    board.tallies[CHANGE] += transfer(rows, founder, weight, clusters, split, removed)
    places[founder, OWN], places[founder, RUNNER_UP] = removed, split
    _visit(rows, count, 0, -1, clusters, board)
    board.rivals[n_rivals], board.rivals[n_rivals + 1] = removed, split
    _visit(rows, count, n_rivals + 2, -1, clusters, board)


@kernel
def try_swaps(
    rows: Any,
    clusters: Clusters,
    board: SearchState,
    n_rivals: int,
    uniforms: Array,
    negligible: float,
    allowance: float,
    gains: Array,
) -> tuple[int, bool]:
    """Settle the rows, then try a swap for each of the uniforms, within the allowance of work.

    Each row first meets the `n_rivals` clusters in `board.rivals`, as well as its runner-up.
    Fills `gains` with the settling's gain and then each trial's. Returns the number of trials,
    and whether they ended because no swap is left that could gain.
    """
    notes = board.notes
    _visit(rows, _queue_due(clusters, board), n_rivals, -1, clusters, board)
    for trial in range(len(uniforms) + 1):
        removed = split = 0
        if trial:
            removed, split = _choose(clusters, board)
            if (
                split < 0
                or clusters.facts[split, SCATTER] < _LEAST_PROMISE * notes[removed, UTILITY]
            ):
                return trial - 1, True
            _swap(rows, removed, split, uniforms[trial - 1], clusters, board)
        _repair(rows, clusters, board, negligible, allowance if trial == 0 else np.inf)
        keep = trial == 0 or board.tallies[CHANGE] < -negligible
        gains[trial] = -board.tallies[CHANGE] if keep else 0.0
        _conclude(rows, keep, clusters, board)
        if trial and keep:
            for cluster in (removed, split):
                notes[cluster, FAILED_REMOVALS] = notes[cluster, FAILED_SPLITS] = 1
        elif trial:
            notes[removed, FAILED_REMOVALS] += 1
            notes[split, FAILED_SPLITS] += 1
        if board.tallies[WORK] > allowance:
            break
    return trial, False
