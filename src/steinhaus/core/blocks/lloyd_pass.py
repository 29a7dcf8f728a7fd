"""One pass of the loop over a shard. Its result depends on the old and new centres alone."""

import functools
import mmap
from typing import Any, NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.assign.base import Assigner
from steinhaus.core.assign.choice import Choice
from steinhaus.core.blocks.cache import Labels
from steinhaus.core.blocks.shard import DatasetInfo, Shard
from steinhaus.core.centers import CenterSet
from steinhaus.core.means.update import Means
from steinhaus.core.units import Units

_NO_LABELS = np.empty(0, np.int32)
_OWN_PAGES_FROM = 2**18  # bytes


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


class Request(NamedTuple):
    layout: DatasetInfo
    algorithm: str
    points: Array
    before: Labels  # under which the rows are summed
    stamp: int  # of the labels that the pass makes


def _on_own_pages(bounds: Array) -> Array:
    """On the heap, freed bounds would stay in the process, between the labels."""
    if bounds.nbytes < _OWN_PAGES_FROM:
        return bounds
    own = np.ndarray(
        bounds.shape, bounds.dtype, mmap.mmap(-1, bounds.nbytes, access=mmap.ACCESS_COPY)
    )
    own[...] = bounds
    return own


class ShardPass:
    """The assigner of one run, and the bounds of as many blocks as there is room for."""

    def __init__(self, units: Units, request: Request) -> None:
        self.centers = CenterSet(units, len(request.points))
        self.choice = Choice(self.centers, request.algorithm, in_blocks=True)
        self.assigner: Assigner = self.choice.method(self.centers, _NO_LABELS)
        self.plain = Assigner(self.centers, _NO_LABELS)
        self.means = Means(self.centers, in_blocks=True)
        self.bounds: dict[int, tuple[Array, ...]] = {}
        self.stamp: int | None = None

    def run(self, shard: Shard, request: Request) -> Changes:
        if type(self.assigner) is not self.choice.method:
            self.assigner, self.bounds = self.choice.method(self.centers, _NO_LABELS), {}
        cache, assigner, means = shard.cache, self.assigner, self.means
        assigner.prepare(self._move_centers(request.points))
        # A block that misses a pass must lose its bounds.
        earlier, self.bounds = self.bounds, {}
        room = cache.memory - min(4 * shard.n_rows, cache.memory / 2) - shard.buffer_bytes
        counts, costs = {own: np.zeros(5, np.int64) for own in (assigner, self.plain)}, []
        for block in shard.blocks(request.layout):
            tallied = cache.take(block, request.before)
            labels = np.maximum(tallied, 0)
            known = earlier.pop(block.number, None)
            bounds = known or assigner.new_row_bounds(block.n_rows)
            has_room = (room := room - sum(part.nbytes for part in bounds)) >= 0
            # Bounds that are not kept are not worth finding.
            own = assigner if has_room or assigner.prunes_by_labels else self.plain
            own.turn_to(block, labels, bounds)
            means.turn_to(block, tallied)
            counts[own] += block.n_rows, *own.sweep(functools.partial(means.tally, labels))
            costs.append(means.take_cost_change())
            # The tallied labels have become the new ones.
            cache.put(block, request.stamp, tallied)
            if has_room:
                self.bounds[block.number] = known or tuple(map(_on_own_pages, bounds))
        self._let_go()
        _, ties, _, _, moved = (counts[assigner] + counts[self.plain]).tolist()
        n_rows, _, n_loaded, pairs, _ = counts[assigner].tolist()
        if n_rows:
            assigner.record_work(n_rows, n_loaded, pairs)
            self.choice.review(assigner, moved)
        self.stamp = request.stamp
        return Changes(*means.take_sums(), tuple(costs), moved, ties, self.choice.main_name)

    def _move_centers(self, points: Array) -> Array | None:
        """Return at least how far each went, or None in the first pass."""
        centers = self.centers
        gaps = np.subtract(points, centers.values, dtype=np.float64) * centers.data.frame.scale
        is_first = self.stamp is None
        changed = np.flatnonzero(gaps.any(axis=1) | is_first)
        centers.place(changed, points[changed])
        shifts = np.sqrt(np.einsum("ij,ij->i", gaps, gaps)) * (1 + 1e-6)
        return None if is_first else shifts.astype(np.float32)

    def _let_go(self) -> None:
        """Keep no hold on the last block."""
        whole: Any = self.centers.data
        for assigner in self.assigner, self.plain:
            assigner.turn_to(whole, _NO_LABELS, assigner.new_row_bounds(0))
        self.means.turn_to(whole, _NO_LABELS)


def sweep_shard(request: Request, shard: Shard) -> Changes:
    sweep, shard.cache.sweep = shard.cache.sweep, None
    if sweep is None or sweep.stamp != request.before.stamp:
        sweep = ShardPass(shard.units(request.layout), request)
    changes: Changes = sweep.run(shard, request)
    shard.cache.sweep = sweep
    return changes
