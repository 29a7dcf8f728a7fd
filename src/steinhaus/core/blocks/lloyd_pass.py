"""One pass of the loop over a shard. Its result depends on the old and new centres alone."""

import functools
import mmap
from typing import NamedTuple, cast

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.assign.base import Assigner
from steinhaus.core.assign.choice import AssignerChoice
from steinhaus.core.blocks.cache import Labels
from steinhaus.core.blocks.shard import DatasetInfo, Shard
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.means.update import Means
from steinhaus.core.units import Units

_NO_LABELS = np.empty(0, np.int32)
_OFF_HEAP_BYTES = 2**18


class Changes(NamedTuple):
    """What the rows that changed cluster did to the sums. These are exact, so they merge freely."""

    clusters: Array
    limbs: Array
    costs: tuple[float, ...]  # one for each block
    moved: int
    ties: int
    method: str

    def merged(self, other: "Changes") -> "Changes":
        clusters = np.union1d(self.clusters, other.clusters)
        limbs = np.zeros((len(clusters), *self.limbs.shape[1:]))
        for part in self, other:
            limbs[clusters.searchsorted(part.clusters)] += part.limbs
        counts = self.moved + other.moved, self.ties + other.ties
        return Changes(clusters, limbs, self.costs + other.costs, *counts, self.method)


class PassRequest(NamedTuple):
    info: DatasetInfo
    algorithm: str
    points: Array
    before: Labels  # under which the rows are summed
    version: int  # of the labels that the pass makes


def _off_heap(bounds: Array) -> Array:
    """Move large bounds to mapped pages, since the heap would keep their memory once freed."""
    if bounds.nbytes < _OFF_HEAP_BYTES:
        return bounds
    pages = mmap.mmap(-1, bounds.nbytes, access=mmap.ACCESS_COPY)
    copy = np.ndarray(bounds.shape, bounds.dtype, pages)
    copy[...] = bounds
    return copy


class ShardPass:
    """The assigner of one run, and the bounds of as many blocks as the memory budget allows."""

    def __init__(self, units: Units, request: PassRequest) -> None:
        self.centers = CenterSet(units, len(request.points))
        self.choice = AssignerChoice(self.centers, request.algorithm, in_blocks=True)
        self.assigner: Assigner = self.choice.method(self.centers, _NO_LABELS)
        self.plain = Assigner(self.centers, _NO_LABELS)
        self.means = Means(self.centers, in_blocks=True)
        self.bounds: dict[int, tuple[Array, ...]] = {}
        self.version: int | None = None

    def run(self, shard: Shard, request: PassRequest) -> Changes:
        if type(self.assigner) is not self.choice.method:
            self.assigner = self.choice.method(self.centers, _NO_LABELS)
            self.bounds = {}
        assigner, means = self.assigner, self.means
        assigner.prepare(self._move_centers(request.points))
        # A block that misses a pass must lose its bounds.
        earlier, self.bounds = self.bounds, {}
        free = (
            shard.cache.memory - min(4 * shard.n_rows, shard.cache.memory / 2) - shard.buffer_bytes
        )
        counts = {each: np.zeros(5, np.int64) for each in (assigner, self.plain)}
        costs = []
        for block in shard.blocks(request.info):
            tallied = shard.cache.take(block, request.before)
            labels = np.maximum(tallied, 0)
            known = earlier.pop(block.number, None)
            bounds = known or assigner.new_row_bounds(block.n_rows)
            fits = (free := free - sum(part.nbytes for part in bounds)) >= 0
            # Bounds that are not kept are not worth finding.
            chosen = assigner if fits or assigner.prunes_by_labels else self.plain
            chosen.set_rows(block, labels, bounds)
            means.set_rows(block, tallied)
            counts[chosen] += block.n_rows, *chosen.sweep(functools.partial(means.tally, labels))
            costs.append(means.take_cost_change())
            # The tallied labels have become the new ones.
            shard.cache.put(block, request.version, tallied)
            if fits:
                self.bounds[block.number] = known or tuple(map(_off_heap, bounds))
        # Drop all references to the last block, so that its memory is freed.
        no_rows = cast(Dataset, self.centers.data)
        for each in assigner, self.plain:
            each.set_rows(no_rows, _NO_LABELS, each.new_row_bounds(0))
        means.set_rows(no_rows, _NO_LABELS)
        _, ties, _, _, moved = (counts[assigner] + counts[self.plain]).tolist()
        n_rows, _, n_loaded, pairs, _ = counts[assigner].tolist()
        if n_rows:
            assigner.record_work(n_rows, n_loaded, pairs)
            self.choice.review(assigner, moved)
        self.version = request.version
        return Changes(*means.take_sums(), tuple(costs), moved, ties, self.choice.main_name)

    def _move_centers(self, points: Array) -> Array | None:
        """Move the centres, and return upper bounds on their shifts, or None in the first pass."""
        centers = self.centers
        differences = (
            np.subtract(points, centers.values, dtype=np.float64) * centers.data.frame.scale
        )
        is_first = self.version is None
        changed = np.flatnonzero(differences.any(axis=1) | is_first)
        centers.place(changed, points[changed])
        shifts = np.sqrt(np.einsum("ij,ij->i", differences, differences)) * (1 + 1e-6)
        return None if is_first else shifts.astype(np.float32)


def run_lloyd_pass(request: PassRequest, shard: Shard) -> Changes:
    # The state is out of the cache during the pass, so that a failed pass leaves none behind.
    state, shard.cache.lloyd_pass = shard.cache.lloyd_pass, None
    if not isinstance(state, ShardPass) or state.version != request.before.version:
        state = ShardPass(shard.units(request.info), request)
    changes = state.run(shard, request)
    shard.cache.lloyd_pass = state
    return changes
