"""Splitting one cluster in two; see `kernels.bisection`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from steinhaus.engine.centers import CenterSet
from steinhaus.engine.dataset import Dataset
from steinhaus.engine.passes import member_distances
from steinhaus.engine.scratch import round_up
from steinhaus.engine.threads import run_spans
from steinhaus.kernels import bisection as kernels
from steinhaus.kernels.bisection import STRETCH, Members
from steinhaus.kernels.cpu import LANES
from steinhaus.kernels.layouts import OCTET, Array, Sums
from steinhaus.kernels.pair_seeding import seed_pair
from steinhaus.kernels.planes import N_PLANE_TERMS, PARENT, REACH, Pair, Plane, aim_plane

# Past this many multiply-adds in a sweep over all its rows, threads share a cluster's iterations.
_LARGE_SWEEP = 3e7
_DRAWS = 24
_UNTRACKED = np.empty((0, 0), np.bool_)


@dataclass(eq=False, slots=True)
class Cluster:
    """Rows of positive weight around a centre. The cost and the weight are in the frame's units."""

    center: Array
    rows: Array
    radii: Array
    sums: Array | None  # exact, as in `kernels.sums`; None if quicker to make again
    cost: float
    weight: float
    reach: float  # the largest radius

    @classmethod
    def of(
        cls, data: Dataset, center: Array, rows: Array, squares: Array, sums: Array | None
    ) -> "Cluster":
        radii = np.empty(len(rows), np.float32)
        totals = kernels.describe_members(rows, squares, data.weights, radii)
        return cls(center, rows, radii, sums, *totals)


class Split(NamedTuple):
    first: Cluster  # takes the rows that are equally near to both
    second: Cluster
    converged: bool


def _new_pair(data: Dataset) -> Pair:
    n_words = -(-data.n_columns // (64 * OCTET)) * data.is_sparse
    values = np.zeros((3, data.n_columns), data.dtype)
    return Pair(values, data.frame, np.zeros(2), np.zeros((2, n_words), np.int64))


def _new_sums(data: Dataset, n_copies: int) -> Sums:
    shape = n_copies, 1, len(data.rounders), round_up(data.n_columns + 1, OCTET)
    return Sums(np.zeros(shape), _UNTRACKED, data.rounders)


def _over(data: Dataset, count: int, row_work: float, task: Callable[[int, int, int], Any]) -> None:
    run_spans(task, count, count * row_work, data.n_threads, STRETCH)


class Bench:
    """One thread's memory for splits. For wide rows, mapping it anew costs more than a split."""

    def __init__(self, data: Dataset) -> None:
        self.data, self.pair = data, _new_pair(data)
        self.whole, self.sums = _new_sums(data, 1), _new_sums(data, 1)
        self.halves = np.empty((2, *self.sums.limbs.shape[2:]))
        self.vectors = np.zeros((2, round_up(data.n_columns, LANES)), data.dtype)
        self._summed: Array | None = None

    def sums_of(self, rows: Array) -> Array:
        """The rows' exact sums, good until the next call."""
        if rows is not self._summed:
            self._summed = rows
            self.whole.limbs.fill(0)
            kernels.add_members(self.data.rows, self.data.weights, rows, self.pair, self.whole, 0)
        limbs: Array = self.whole.limbs[0, 0]
        return limbs


def all_rows(data: Dataset) -> Cluster:
    """The cluster of all rows that have weight."""
    rows = np.arange(data.n_rows, dtype=np.int32)
    rows = rows[data.weights > 0] if len(data.weights) else rows
    pair, sums = _new_pair(data), _new_sums(data, data.n_threads)

    def add(start: int, stop: int, thread: int) -> None:
        kernels.add_members(data.rows, data.weights, rows[start:stop], pair, sums, thread)

    _over(data, len(rows), 30 * data.row_work, add)
    whole = sums.limbs.sum(axis=(0, 1))
    kernels.move_pair(whole, sums, np.empty((2, *whole.shape)), pair)
    squares = member_distances(data, rows, np.ones(len(rows), np.uint8), pair)
    return Cluster.of(data, pair.values[1], rows, squares, whole)


class Bisection:
    """One run of two-means on a cluster. It leaves the cluster as it is."""

    def __init__(self, data: Dataset, cluster: Cluster, bench: Bench) -> None:
        self.data, self.cluster, self.bench, self.pair = data, cluster, bench, bench.pair
        self.pair.values[:PARENT], self.pair.values[PARENT] = 0, cluster.center
        room = len(cluster.rows) + LANES
        slacks, sides = np.zeros(room, np.float32), np.zeros(room, np.uint8)
        self._members = Members(cluster.rows, cluster.radii, slacks, sides)

    def seed(self, rng: np.random.Generator, by_distance: bool) -> bool:
        """Start on two different rows; return whether there are two."""
        data, cluster, uniforms = self.data, self.cluster, rng.random(2 * _DRAWS + 1)
        cost = cluster.cost if by_distance else 0.0
        return bool(
            seed_pair(
                data.rows, data.weights, self._members, cost, cluster.weight, uniforms, self.pair
            )
        )

    def run(self, max_iter: int, tol: float) -> Split | None:
        """Iterate from the centres in `pair`. Returns None if a side ends up without rows."""
        data, cluster, pair, members = self.data, self.cluster, self.pair, self._members
        count, enough = len(cluster.rows), tol * cluster.cost / cluster.weight
        row_work = 4 * data.row_work + 100
        is_large = count * row_work > _LARGE_SWEEP
        sums = _new_sums(data, data.n_threads) if is_large else self.bench.sums
        sums.limbs.fill(0)
        whole = self.bench.sums_of(cluster.rows) if cluster.sums is None else cluster.sums
        halves, vectors = self.bench.halves, self.bench.vectors
        plane = Plane(vectors[0], vectors[1], np.zeros(N_PLANE_TERMS))
        plane.terms[REACH] = cluster.reach

        def advance(start: int, stop: int, thread: int, n_moves: int = 0) -> float:
            span, queue = (members, start, stop), np.empty(STRETCH + LANES, np.int32)
            state = pair, plane, sums, thread, queue, whole, halves
            return float(kernels.advance(data.rows, data.weights, *span, *state, n_moves, enough))

        aim_plane(pair, plane)
        if is_large:
            shift = np.inf
            for done in range(max_iter + 1):
                if done:
                    shift = kernels.move_pair(whole, sums, halves, pair)
                    aim_plane(pair, plane)
                _over(data, count, row_work, advance)
                if shift <= enough:
                    break
        else:
            shift = advance(0, count, 0, max_iter)
        second_sums = sums.limbs.sum(axis=(0, 1)) if is_large else sums.limbs[0, 0]
        converged = shift <= enough or np.array_equal(second_sums, halves[1])
        return self._part(whole, second_sums, converged)

    def _part(self, whole: Array, second_sums: Array, converged: bool) -> Split | None:
        data, rows, sides, centers = (
            self.data,
            self.cluster.rows,
            self._members.sides,
            self.pair.values,
        )
        cut = len(rows) - int(np.count_nonzero(sides))
        if cut in (0, len(rows)):
            return None
        parted, squares = np.empty_like(rows), np.empty(len(rows))
        kernels.part_members(
            rows, sides, member_distances(data, rows, sides, self.pair), cut, parted, squares
        )
        fewest = 4 * whole.size / data.row_work
        first_sums = whole - second_sums if cut > fewest else None
        own_sums = second_sums.copy() if len(rows) - cut > fewest else None
        return Split(
            Cluster.of(data, centers[0].copy(), parted[:cut].copy(), squares[:cut], first_sums),
            Cluster.of(data, centers[1].copy(), parted[cut:].copy(), squares[cut:], own_sums),
            converged,
        )


def find_leaves(nodes: CenterSet, lefts: Array, depth: float) -> Array:
    """The leaf at which each row ends, if it always goes to the nearer child."""
    data = nodes.data
    leaves = np.empty(data.n_rows, np.int32)
    data.over_rows(
        lambda start, stop, _: kernels.descend(
            data.rows, start, stop, nodes.encoded, lefts, leaves
        ),
        depth * (8 * data.row_work + 500),
    )
    return leaves
