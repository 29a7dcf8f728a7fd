"""One bound per row, and rescans of nearby centres only.

Invariant: for a row with label a, `margins[row]` is less than d(row, b) - d(row, a) for every other
centre b, and 2 d(row, a) + margins[row] is at most the largest `reaches[:, a]`. A centre beyond
that reach cannot break the first rule, however far it moved.

Hamerly, "Making k-means even faster", SDM 2010; Newling and Fleuret, "Fast k-means with accurate
bounds", ICML 2016; Ryšavý and Hamerly, "Geometric methods to accelerate k-means algorithms",
SDM 2016.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="return-value"

from typing import NamedTuple

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.base.scratch import PerThread, aligned_zeros, round_up
from steinhaus.base.threads import run_spans
from steinhaus.core.assign.base import Assigner
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.layouts import INFINITY, ZERO, AnyCenters, Rows, Workspace
from steinhaus.core.scoring.nearby import DOWN, UP, list_nearby, root_below, sort_by_label
from steinhaus.core.scoring.nearest import label_batch
from steinhaus.core.scoring.scores import (
    list_all_centers,
    load_batch,
    prefetch_for_scoring,
    score_batch,
    upper_bounds,
)
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import load, splat, store, where

# Twice the radius would do; a little more leaves the farthest row a margin too.
_SCAN_RADII = np.float32(2.1)


class Margins(NamedTuple):
    margins: Array
    losses: Array  # per label: what its rows' margins lost when the centres last moved
    between: Array  # lower bounds on the distances between centres; empty to scan all centres
    reaches: Array  # [thread, label]


@inline
def _largest_within(shifts: Array, center: int, reach: np.float32, between: Array) -> np.float32:
    largest = splat(ZERO, LANES)
    for first in range(0, len(shifts), LANES):
        others = simd.load_first(shifts, first, LANES, len(shifts) - first)
        others = where(simd.lane_numbers(LANES) == center - first, 0, others)
        others = where(load(between, (center, first), LANES) < reach, others, 0)
        largest = simd.maximum(others, largest)
    return simd.lane_max(largest)


@kernel
def measure_losses(shifts: Array, start: int, stop: int, bounds: Margins) -> None:
    """Find these labels' losses: a centre's own shift plus the largest shift within its reach."""
    reaches = bounds.reaches
    # Without a table every centre is within reach, so only the two largest shifts matter.
    highest = second = ZERO
    for center in range(0 if len(bounds.between) else len(shifts)):
        highest, second = max(highest, shifts[center]), max(second, min(highest, shifts[center]))
    for center in range(start, stop):
        reach = ZERO
        for thread in range(len(reaches)):
            reach = max(reach, reaches[thread, center])
            reaches[thread, center] = 0
        reach = (reach + shifts[center]) * UP
        largest = second if shifts[center] == highest else highest
        if len(bounds.between):
            largest = _largest_within(shifts, center, reach, bounds.between)
        bounds.losses[center] = (shifts[center] + largest) * UP
        reaches[0, center] = (reach - largest) * UP


@inline
def _list_stale(start: int, stop: int, labels: Array, bounds: Margins, queue: Array) -> int:
    margins = bounds.margins
    losses = bounds.losses
    count = np.uint32(0)
    for row in range(np.uint64(start), np.uint64(stop)):
        margin = margins[row] * DOWN - losses[np.uint32(labels[row])]
        margins[row] = margin
        queue[count] = row
        count = np.uint32(count + (margin <= 0))
    return count


@subroutine
def _rescan(
    rows: Rows,
    queue: Array,
    first: int,
    count: int,
    shared: int,
    centers: AnyCenters,
    labels: Array,
    bounds: Margins,
    thread: int,
    work: Workspace,
) -> tuple[int, int]:
    """Relabel a batch. If `shared` is not negative, it is one tile of rows with that label."""
    for slot in range(0, count, LANES):
        store(work.picked, slot, simd.load_first(queue, first + slot, LANES, count - slot))
    load_batch(rows, count, centers, work)
    n_candidates = len(centers.values)
    unscanned = splat(INFINITY, LANES)
    if shared >= 0:
        work.candidates[0] = shared
        store(work.labels, 0, splat(np.int32(shared), LANES))
        score_batch(rows, count, centers, 1, work)
        radii = simd.sqrt(upper_bounds(load(work.scores, (0, 0, 0), LANES), 0, centers, work)) * UP
        reach = _SCAN_RADII * simd.lane_max(radii)
        n_candidates, next_distance = list_nearby(bounds.between, shared, n_candidates, reach, work)
        unscanned = next_distance * DOWN - radii
    ties = label_batch(rows, count, centers, n_candidates, work)
    for slot in range(0, count, LANES):
        upper = simd.sqrt(load(work.nearest, slot, LANES)) * UP
        lower = simd.minimum(root_below(load(work.second, slot, LANES)), unscanned)
        store(work.nearest, slot, (lower + upper) * UP)
        store(work.second, slot, lower - upper)
    for slot in range(count):
        row, label = np.uint32(work.picked[slot]), np.uint32(work.labels[slot])
        labels[row], bounds.margins[row] = label, work.second[slot]
        if work.nearest[slot] > bounds.reaches[thread, label]:
            bounds.reaches[thread, label] = work.nearest[slot]
    return ties, n_candidates * ((count + LANES - 1) // LANES * LANES)


@kernel
def assign_by_margins(
    rows: Rows,
    start: int,
    stop: int,
    centers: AnyCenters,
    labels: Array,
    bounds: Margins,
    by_label: bool,
    queues: Array,
    starts: Array,
    thread: int,
    work: Workspace,
) -> tuple[int, int, int]:
    """Rescan the rows whose margins ran out; return the ties, rows and pairs that it took."""
    queue = queues[0]
    n_stale = _list_stale(start, stop, labels, bounds, queue)
    n_runs, batch = 1, len(work.picked)
    starts[0], starts[1] = 0, n_stale
    if by_label:
        sort_by_label(queue, n_stale, labels, queues[1], starts)
        queue, n_runs, batch = queues[1], len(centers.values), LANES
    else:
        list_all_centers(centers, work)
    all_ties = all_pairs = 0
    for run in range(n_runs):
        for first in range(starts[run], starts[run + 1], batch):
            count = min(batch, starts[run + 1] - first)
            shared = run if by_label else -1
            for ahead in range(first + LANES, min(first + LANES + count, n_stale) * by_label):
                prefetch_for_scoring(rows, queue[ahead], work)
                simd.prefetch(bounds.margins, queue[ahead])
            ties, pairs = _rescan(
                rows, queue, first, count, shared, centers, labels, bounds, thread, work
            )
            all_ties, all_pairs = all_ties + ties, all_pairs + pairs
    return all_ties, n_stale, all_pairs


_BYTES_PER_ROW = 12


class Hamerly(Assigner):
    name = "hamerly"

    @staticmethod
    def memory(centers: CenterSet) -> int:
        return _BYTES_PER_ROW * centers.data.n_rows

    def __init__(self, centers: CenterSet, labels: Array) -> None:
        super().__init__(centers, labels)
        data = self.data
        n_centers = len(centers)
        has_table = (
            not data.is_sparse
            and LANES < n_centers < data.n_rows / 4
            and _BYTES_PER_ROW * len(labels) + 4 * n_centers**2 <= data.memory
        )
        self.bounds = Margins(
            margins=self.new_row_bounds(len(labels))[0],
            losses=np.zeros(n_centers, np.float32),
            between=aligned_zeros((n_centers * has_table, round_up(n_centers, LANES))),
            reaches=aligned_zeros((data.n_threads, round_up(n_centers, LANES))),
        )
        self.sweep_work = 60
        self._may_sort = has_table and self.full_work > 2 * (
            self.load_work + tuning.HAMERLY_SORT_WORK
        )
        self._starts = PerThread(lambda: np.zeros(n_centers + 1, np.int32))
        self._queues = PerThread(lambda: np.empty((2, 0), np.int32))

    def new_row_bounds(self, n_rows: int) -> tuple[Array, ...]:
        return (np.zeros(n_rows, np.float32),)

    def set_rows(self, data: Dataset, labels: Array, row_bounds: tuple[Array, ...]) -> None:
        super().set_rows(data, labels, row_bounds)
        self.bounds = self.bounds._replace(margins=row_bounds[0])

    def prepare(self, shifts: Array | None) -> None:
        self.prunes_by_labels = self._may_sort and shifts is not None
        if shifts is not None:
            if len(self.bounds.between):
                self.centers.measure_gaps(self.centers.values, self.bounds.between)
            run_spans(
                lambda start, stop, _: measure_losses(shifts, start, stop, self.bounds),
                len(shifts),
                tuning.LOAD_WORK * self.bounds.between.size,
                self.data.n_threads,
            )

    def record_work(self, n_rows: int, n_loaded: int, pairs: int) -> None:
        super().record_work(n_rows, n_loaded, pairs)
        if self.prunes_by_labels:
            self.row_work += tuning.HAMERLY_SORT_WORK * n_loaded / n_rows
            # Where most centres are nearby, full tiles beat sorted ones.
            self._may_sort = pairs <= 0.9 * n_loaded * len(self.centers)

    def assign_span(self, start: int, stop: int, thread: int) -> tuple[int, int, int]:
        if self._queues[thread].shape[1] < stop - start:
            self._queues[thread] = np.empty((2, stop - start), np.int32)
        return assign_by_margins(
            self.data.rows,
            start,
            stop,
            self.centers.encoded,
            self.labels,
            self.bounds,
            self.prunes_by_labels,
            self._queues[thread],
            self._starts[thread],
            thread,
            self.centers.workspaces[thread],
        )
