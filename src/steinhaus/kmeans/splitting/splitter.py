"""Splitting clusters in two; see `kmeans.splitting.splits`."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import read_only, round_up
from steinhaus.base.threads import run_spans, run_tasks
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.layouts import OCTET, Sums
from steinhaus.core.passes import member_distances
from steinhaus.jit.cpu import LANES
from steinhaus.kmeans.splitting import splits, two_means
from steinhaus.kmeans.splitting.narrowing import narrow_columns
from steinhaus.kmeans.splitting.planes import N_PLANE_TERMS, Pair, Plane, aim_plane
from steinhaus.kmeans.splitting.splits import (
    COST,
    GIVEN,
    PLUSPLUS,
    RANDOM,
    UNUSED,
    WEIGHT,
    Nodes,
    SplitWorkspace,
)
from steinhaus.kmeans.splitting.two_means import STRETCH, Members

#: Gives two starting centres for some rows.
Seeding = Callable[[Array, np.random.Generator], Array]

# In multiply-adds for one sweep: what a kernel takes in a batch, the most for a cluster in it,
# and the least for a cluster whose iterations threads share.
_BATCH, _SMALL, _LARGE = 2e6, 5e5, 3e7
# With more columns, it pays to leave out those that a cluster of sparse rows does not use.
_WIDE = 2048
# With more columns and more rows, two runs of a split end at nearly the same cost.
_FEW_COLUMNS, _FEW_ROWS = 32, 256
_ALL_COLUMNS = np.empty(0, np.int32)
_UNTRACKED = np.empty((0, 0), np.bool_)


@dataclass(frozen=True)
class Splitting:
    """How to split a cluster. `init` is "k-means++", "random" or a function."""

    init: str | Seeding = "k-means++"
    n_runs: int = 1
    retry_below: float = 0  # a cluster with less than this share of the weight may get one more run
    max_iter: int = 300
    tol: float = 1e-6


def _new_sums(data: Dataset, n_copies: int, n_columns: int = 0) -> Sums:
    shape = n_copies, 1, len(data.rounders), round_up((n_columns or data.n_columns) + 1, OCTET)
    return Sums(np.zeros(shape), _UNTRACKED, data.rounders)


def _new_workspace(data: Dataset, n_rows: int, sources: Array = _ALL_COLUMNS) -> SplitWorkspace:
    n_columns = len(sources) or data.n_columns
    n_words = -(-n_columns // (64 * OCTET)) * data.is_sparse
    values, occupied = np.zeros((3, n_columns), data.dtype), np.zeros((2, n_words), np.int64)
    normal, anchor = np.zeros((2, round_up(n_columns, LANES)), data.dtype)
    spare_row = np.zeros((min(len(sources), 1), n_columns), data.dtype)
    sums = _new_sums(data, 1, n_columns)
    kinds = np.float32, np.uint8, np.float64, np.int32, np.float64
    return SplitWorkspace(
        Pair(values, data.frame, np.zeros(2), occupied, spare_row),
        Plane(normal, anchor[: 0 if data.is_sparse else None], np.zeros(N_PLANE_TERMS)),
        sums,
        _new_sums(data, 1, n_columns),
        sources,
        np.empty(STRETCH + LANES, np.int32),
        *(np.zeros(n_rows + LANES, kind) for kind in kinds),
    )


class Splitter:
    """Makes up to `capacity` nodes, of which node 0 holds all the rows that have weight.

    A split depends on the seed and on the cluster alone, so the order of work changes nothing.
    """

    def __init__(self, data: Dataset, how: Splitting, capacity: int, rng: np.random.Generator):
        self.data, self.how, self.n_nodes = data, how, 1
        rows = np.arange(data.n_rows, dtype=np.int32)
        rows = rows[data.weights > 0] if len(data.weights) else rows
        self.nodes = Nodes(
            order=rows,
            radii=np.empty(len(rows), np.float32),
            spans=np.zeros((capacity, 2), np.int64),
            centers=np.zeros((capacity, data.n_columns), data.dtype),
            amounts=np.zeros((capacity, 3)),
            states=np.full(capacity, UNUSED, np.int8),
        )
        start = GIVEN if callable(how.init) else RANDOM if how.init == "random" else PLUSPLUS
        # A given start, or means that round to one point, can leave a side empty. Two rows cannot.
        runs = [(start, how.max_iter)] * (how.n_runs + 1)
        runs += [(PLUSPLUS, how.max_iter), (PLUSPLUS, 0)]
        keys = np.random.default_rng(rng.integers(2**63)).integers(2**63, size=len(runs))
        kinds, max_iters = zip(*runs, strict=True)
        self._runs = np.column_stack([kinds, keys, max_iters])
        self._row_work = 4 * data.row_work + 100
        self._workspaces: dict[int, SplitWorkspace] = {}
        #: The exact sums of the larger nodes that are still to be split.
        self._sums: dict[int, Array] = {}
        self._narrows = data.is_sparse and data.n_columns >= _WIDE and not callable(how.init)
        # Clusters share no rows, so all threads can write theirs here.
        self._narrow_indices = np.empty_like(data.rows.indices) if self._narrows else _ALL_COLUMNS
        self._make_root()

    def rows_of(self, node: int) -> Array:
        return self.nodes.order[slice(*self.nodes.spans[node])]

    def _workspace(self, thread: int, n_rows: int) -> SplitWorkspace:
        if thread not in self._workspaces or len(self._workspaces[thread].sides) < n_rows + LANES:
            self._workspaces[thread] = _new_workspace(self.data, n_rows)
        return self._workspaces[thread]

    def _add_up(self, rows: Array, pair: Pair) -> Sums:
        data = self.data
        work = 30 * self.data.row_work * len(rows)
        sums = _new_sums(data, data.n_threads)

        def add(start: int, stop: int, thread: int) -> None:
            two_means.add_members(data.rows, data.weights, rows[start:stop], pair, sums, thread)

        run_spans(add, len(rows), work, data.n_threads)
        return sums

    def _make_root(self) -> None:
        data, nodes, rows = self.data, self.nodes, self.nodes.order
        work = self._workspace(0, len(rows))
        sums = self._add_up(rows, work.pair)
        self._sums[0] = sums.limbs.sum(axis=(0, 1))
        two_means.move_pair(self._sums[0], sums, work.pair)
        two_means.index_pair(work.pair)
        nodes.spans[0] = (0, len(rows))
        nodes.centers[0] = work.pair.values[1]
        squares = member_distances(data, rows, np.ones(len(rows), np.uint8), work.pair)
        splits.describe_node(data.weights, nodes, 0, rows, squares)

    def split(self, parents: Array) -> Array:
        """Split these nodes; return each one's first child, which stays UNUSED for equal rows."""
        data, nodes, how = self.data, self.nodes, self.how
        children = self.n_nodes + 2 * np.arange(len(parents))
        self.n_nodes += 2 * len(parents)
        sizes = nodes.spans[parents, 1] - nodes.spans[parents, 0]
        is_retried = nodes.amounts[parents, WEIGHT] < how.retry_below * data.total_weight
        if data.n_columns > _FEW_COLUMNS:
            is_retried &= sizes <= _FEW_ROWS
        # The largest come first, so that no thread is left with one at the end.
        order = (-sizes).argsort()
        jobs, works = (
            np.array([parents, children, how.n_runs + is_retried]).T[order],
            sizes[order] * self._row_work,
        )
        can_batch = not callable(how.init) and not self._narrows
        n_singles = int(np.count_nonzero(works > _SMALL)) if can_batch else len(jobs)
        singles = jobs[:n_singles].tolist()
        loads = (works[n_singles:] + 8 * data.n_columns).cumsum() // _BATCH
        ends = n_singles + loads.searchsorted(sorted(set(loads.tolist())), "right")
        batches = [jobs[slice(*span)].copy() for span in itertools.pairwise([n_singles, *ends])]

        def split_task(task: int, thread: int) -> None:
            if task < len(singles):
                size = len(self.rows_of(singles[task][0]))
                if self._narrows and size * self._row_work <= _LARGE:
                    self._split_narrowed(singles[task])
                else:
                    self._split_in_steps(*singles[task], thread=thread)
                return
            work = self._workspace(thread, int(_SMALL / self._row_work))
            batch = batches[task - len(singles)]
            splits.split_clusters(data.rows, data.weights, nodes, batch, self._runs, how.tol, work)

        # A user's function may not be safe on threads.
        n_threads = 1 if callable(how.init) else data.n_threads
        run_tasks(split_task, len(singles) + len(batches), n_threads)
        return children

    def _split_narrowed(self, job: list[int]) -> None:
        data = self.data
        picked = self.rows_of(job[0])
        self._sums.pop(job[0], None)
        places, sources = np.empty((2, data.n_columns), np.int32)
        width = narrow_columns(data.rows, picked, places, self._narrow_indices, sources)
        rows = data.rows._replace(indices=read_only(self._narrow_indices))
        work = _new_workspace(data, len(picked), sources[:width])
        jobs = np.array([job])
        splits.split_clusters(rows, data.weights, self.nodes, jobs, self._runs, self.how.tol, work)

    def _split_in_steps(self, node: int, child: int, n_runs: int, *, thread: int) -> None:
        data = self.data
        nodes = self.nodes
        rows = self.rows_of(node)
        work = self._workspace(thread, len(rows))
        second = None
        if (whole := self._sums.pop(node, None)) is None:
            whole = self._add_up(rows, work.pair).limbs.sum(axis=(0, 1))
        runs = self._runs.tolist()
        for run, (start, key, max_iter) in enumerate(runs[:n_runs] + runs[-2:]):
            if run >= n_runs and second is not None:
                break
            if callable(self.how.init) and start == GIVEN:
                rng = np.random.default_rng([key, *nodes.spans[node]])
                work.pair.values[:2] = self.how.init(rows, rng)
            if splits.begin_run(data.rows, data.weights, nodes, node, start, key, work):
                sums, converged = self._iterate(node, whole, max_iter, work)
                two_means.index_pair(work.pair)
                squares = member_distances(data, rows, work.sides, work.pair)
                measured = work._replace(squares=squares)
                if splits.keep_best_run(data.weights, nodes, node, child, converged, measured):
                    second = sums.limbs.sum(axis=(0, 1))
        if second is not None:
            for half, sums_of_half in (child, whole - second), (child + 1, second):
                first = slice(nodes.spans[half, 0] - nodes.spans[node, 0], None)
                best = work.best_rows[first], work.best_squares[first]
                splits.describe_node(data.weights, nodes, half, *best)
                if len(self.rows_of(half)) * self._row_work > max(_SMALL, 16 * whole.size):
                    self._sums[half] = sums_of_half

    def _iterate(
        self, node: int, whole: Array, max_iter: int, work: SplitWorkspace
    ) -> tuple[Sums, bool]:
        """Return the second side's sums, and whether the run converged."""
        data = self.data
        span = slice(*self.nodes.spans[node])
        amounts = self.nodes.amounts[node]
        members = Members(self.nodes.order[span], self.nodes.radii[span], work.slacks, work.sides)
        count = len(members.rows)
        enough = self.how.tol * amounts[COST] / amounts[WEIGHT]
        is_shared = count * self._row_work > _LARGE
        sums = _new_sums(data, data.n_threads) if is_shared else work.sums

        def advance(start: int, stop: int, thread: int, n_moves: int = 0) -> float:
            given = data.rows, data.weights, members, start, stop, work.pair, work.plane
            scratch = sums, thread, np.empty_like(work.queue), whole
            return float(two_means.advance(*given, *scratch, n_moves, enough))

        if not is_shared:
            return sums, advance(0, count, 0, max_iter) <= enough or max_iter == 0
        shift = np.inf
        for done in range(max_iter + 1):
            if done:
                shift = two_means.move_pair(whole, sums, work.pair)
                aim_plane(work.pair, work.plane)
            moved = any(run_spans(advance, count, count * self._row_work, data.n_threads, STRETCH))
            if done and (shift <= enough or not moved):
                return sums, True
        return sums, max_iter == 0


def find_leaves(nodes: CenterSet, lefts: Array, depth: float) -> Array:
    """Return the leaf at which each row ends, if it always goes to the nearer child."""
    data = nodes.data
    leaves = np.empty(data.n_rows, np.int32)

    def descend(start: int, stop: int, _: int) -> None:
        two_means.descend(data.rows, start, stop, nodes.encoded, lefts, leaves)

    data.over_rows(descend, depth * (8 * data.row_work + 500))
    return leaves
