"""Mini-batch k-means: each centre is a running mean of the rows that small batches give it.

Sculley, "Web-scale k-means clustering", WWW 2010.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.lloyd import Observer, Run, Step
from steinhaus.core.remote import AnyDataset, RemoteDataset, draw_rows
from steinhaus.core.restarts import cost_rank
from steinhaus.core.sampling.priority import SampleRequest
from steinhaus.core.sampling.subsets import count_rows, row_weights, stratified_batches
from steinhaus.kmeans.fit import Solution
from steinhaus.kmeans.online.labelling import label_and_order
from steinhaus.kmeans.seeding.kmeans_parallel import new_seed
from steinhaus.kmeans.seeding.starts import Start
from steinhaus.methods.minibatch.kernels import MiniBatch
from steinhaus.methods.minibatch.reassignment import reassign_small, refill_unused
from steinhaus.methods.minibatch.running_means import RunningMeans, new_batch

# Early labels are the worst, so a fit lets them fade: a row counts about as the fourth power of
# its time of arrival (Shamir and Zhang's polynomial-decay averaging, ICML 2013).
_MEMORY = 1 / 5
# Before the centres have had this many rows each, or a whole pass, a plateau is mere noise.
_ROWS_BEFORE_A_PLATEAU = 10_000
# A chunk that costs this many times as much per row as those before it shows a new region.
_DRIFT_RATIO = 2.0
_STEPS_BETWEEN_REASSIGNMENTS = 32
# If all rows fill no more batches, one step on all costs less than waiting for a plateau does.
_FEW_BATCHES = 8
# It is taken once the centres' way in the later half of the steps is worth this share of the cost.
_SETTLED = 4e-3


def best_start(starts: Iterable[Start], n_starts: int) -> Array:
    """Return the centres that have the lowest cost on the rows from which they were chosen."""

    def rank(centers: CenterSet) -> tuple[float, float]:
        return cost_rank(
            draw_rows(centers.data, SampleRequest(0, 0, centers.values)).cost, centers.data
        )

    found = (start.centers for start in starts)
    return (next(found) if n_starts == 1 else min(found, key=rank)).values


def whole_batch(data: Dataset) -> MiniBatch:
    return new_batch(np.arange(data.n_rows), row_weights(data))


def _is_time_to_reassign(step: int) -> bool:
    return step & (step - 1) == 0 or step % _STEPS_BETWEEN_REASSIGNMENTS == 0


def _reassign(
    state: RunningMeans, batch: MiniBatch, ratio: float, rng: np.random.Generator
) -> bool:
    """Move the centres of empty and small clusters, and relabel. Return whether any moved."""
    if refilled := ratio > 0 and refill_unused(state, batch):
        state.label(batch)
    if moved := ratio > 0 and reassign_small(state, batch, ratio, rng):
        state.label(batch)
    return refilled or moved


def absorb_chunk(
    state: RunningMeans, batch: MiniBatch, step: int, usual_cost: float, ratio: float, seed: int
) -> tuple[float, float]:
    """Take one step of a stream, on all of the state's rows.

    `usual_cost` is that of a unit of weight in recent chunks. Returns the rows' cost before the
    step, and the new usual cost.
    """
    data = state.data
    cost = state.label(batch)
    has_drifted = cost > _DRIFT_RATIO * usual_cost * data.total_weight
    reassigned = False
    if has_drifted or _is_time_to_reassign(step) or not state.counts.all():
        rng = np.random.default_rng([seed, step])
        reassigned = _reassign(state, batch, 1.0 if ratio > 0 and has_drifted else ratio, rng)
    state.absorb(batch)
    recent = cost / data.total_weight
    if reassigned:
        # While reassignments pay, the stream is drifting, so the next chunk may reassign too.
        return cost, 0.0
    if not 0 < usual_cost < math.inf:
        return cost, recent
    # One costly chunk must not hide the next.
    return cost, usual_cost + (min(recent, 2 * _DRIFT_RATIO * usual_cost) - usual_cost) / 4


class _Plateau:
    """A test of whether a noisy cost has stopped falling."""

    def __init__(self, smoothing: float, patience: float, earliest: float) -> None:
        self._smoothing = smoothing
        self._patience = patience
        self._earliest = earliest
        self.level = 0.0
        self._lowest = math.inf
        self._n_seen = 0
        self._n_idle = 0

    def is_reached(self, cost: float) -> bool:
        self._n_seen += 1
        self.level += (cost - self.level) * max(self._smoothing, 1 / self._n_seen)
        self._n_idle = 0 if self.level < self._lowest else self._n_idle + 1
        self._lowest = min(self._lowest, self.level)
        return self._n_idle >= self._patience and self._n_seen >= self._earliest


class BatchResult(NamedTuple):
    """The result of one step."""

    cost: float  # of the batch, per weight
    shift: float
    moved: int
    labels: Array | None  # each row's latest
    is_unbiased: bool  # whether the cost says how good the centres are


@dataclass
class MiniBatches:
    """The settings of a fit."""

    batch_size: int
    max_steps: int
    tol: float
    patience: float
    ratio: float
    observe: Observer | None = None  # its state is the centres and each row's latest label

    def run(self, state: RunningMeans, steps: Iterator[BatchResult]) -> tuple[Run, float]:
        """Take the steps until a plateau. Also returns the smoothed cost."""
        data = state.data
        run = Run()
        earliest = rows_before_a_plateau(data, len(state.counts)) / self.batch_size
        plateau = _Plateau(min(2 / earliest, 1), self.patience, earliest)
        for cost, shift, moved, labels, is_unbiased in itertools.islice(steps, self.max_steps):
            run.history.append(Step(cost * data.total_weight, moved))
            if self.observe and self.observe((state.centers.values, labels), run.history):
                run.ending = "callback"
                break
            if is_unbiased and (plateau.is_reached(cost) or shift <= self.tol * cost):
                run.ending = "converged"
                break
        return run, plateau.level * data.total_weight or run.history[-1].inertia

    def steps_in_memory(
        self, state: RunningMeans, sample: tuple[Array, Array], rng: np.random.Generator
    ) -> Iterator[BatchResult]:
        """Take in the sample that gave the start, then batches."""
        data = state.data
        (rows, weights) = sample
        first = new_batch(rows, weights * (len(rows) / weights.sum()))
        latest = np.full(data.n_rows, -1, np.int32)

        def take(batch: MiniBatch, memory: float, may_reassign: bool) -> BatchResult:
            cost = state.label(batch) / float(np.add.reduce(batch.weights))
            reassigned = may_reassign and _reassign(state, batch, self.ratio, rng)
            shift = state.absorb(batch, memory)
            moved = int(np.count_nonzero(latest[batch.picked] != batch.labels))
            latest[batch.picked] = batch.labels
            # The start was fitted to the sample, which therefore costs too little.
            return BatchResult(cost, shift, moved, latest, batch is not first and not reassigned)

        if self.batch_size >= count_rows(data):
            whole = whole_batch(data)
            yield from (take(whole, 0.0, _is_time_to_reassign(step)) for step in itertools.count(1))
        may_finish = self.patience < math.inf and count_rows(data) <= _FEW_BATCHES * self.batch_size
        ones, halfway = np.ones(self.batch_size), state.means
        drawn = (new_batch(picked, ones) for picked in stratified_batches(data, len(ones), rng))
        for step, batch in enumerate(itertools.chain([first], drawn), 1):
            yield (result := take(batch, _MEMORY, _is_time_to_reassign(step)))
            if may_finish and step & (step - 1) == 0:
                ways = np.square((state.means - halfway) * data.frame.scale).sum(axis=1)
                if (
                    step > 2
                    and (state.counts * ways).sum() < _SETTLED * result.cost * state.counts.sum()
                ):
                    yield take(whole_batch(data), 0.0, False)
                    return
                halfway = state.means.copy()

    def steps_in_blocks(
        self, state: RunningMeans, rng: np.random.Generator
    ) -> Iterator[BatchResult]:
        """Take in batches of remote rows, of which only the clusters' means are fetched."""
        while True:
            points = state.centers.values
            size = self.batch_size
            means, weights, cost = state.data.average_batch(points, size, new_seed(rng))
            shift = state.absorb_means(means, weights, _MEMORY)
            yield BatchResult(cost / weights.sum(), shift, size, None, is_unbiased=True)


def rows_before_a_plateau(data: AnyDataset, n_centers: int) -> int:
    return min(count_rows(data), _ROWS_BEFORE_A_PLATEAU * n_centers)


def label_all(
    centers: CenterSet, ordering: Callable[[Array, Array], Array]
) -> tuple[Solution, Array]:
    """Return what `label_and_order` does, also for remote rows, whose labels users can take."""
    data = centers.data
    if not isinstance(data, RemoteDataset):
        return label_and_order(centers, None, ordering)
    partition = data.partition(centers, "lloyd")
    partition.assign()
    while len(empty := np.flatnonzero(partition.count_weights() == 0)) and partition.refill(empty):
        partition.assign()
    found = Solution.of(partition)
    order = ordering(found.weights, centers.values)
    points = centers.values[order]
    labels = data.export_labels(points, None if found.has_ties else found.labels, order)
    return Solution(
        CenterSet.at(data, points), labels, found.cost, found.weights[order], False
    ), order
