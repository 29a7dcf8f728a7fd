"""Rows in blocks as the algorithms see them, and the steps of the loop over them."""

import math
import operator
import zlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.blocks import passes
from steinhaus.core.blocks.cache import Labels
from steinhaus.core.blocks.lloyd_pass import Changes, PassRequest, run_lloyd_pass
from steinhaus.core.blocks.shard import BlockStore, DatasetInfo
from steinhaus.core.blocks.summary import Names, summarize_blocks
from steinhaus.core.blocks.tree_sum import TreeSum
from steinhaus.core.centers import CenterSet
from steinhaus.core.means.update import Means
from steinhaus.core.partition import LloydSteps
from steinhaus.core.remote import RemoteDataset
from steinhaus.core.sampling.priority import Draw, SampleRequest, finish_draw


def nearest_labels(points: Array) -> Labels:
    return Labels(partial(passes.write_nearest, points.copy()))


class BlockDataset(RemoteDataset):
    """Rows in a `BlockStore`. On the sphere, the store's rows must have unit length or be zero."""

    def __init__(
        self, store: BlockStore, names: Names, on_sphere: bool, n_threads: int | None, memory: int
    ) -> None:
        self.store = store
        self.backend = store.backend
        self._info, self._shares = summarize_blocks(store, names, on_sphere)
        super().__init__(self._info.summary, n_threads, memory)

    @property
    def info(self) -> DatasetInfo:
        return self._info._replace(summary=self.summary)

    def points(self, rows: Array) -> Array:
        order = np.argsort(rows)
        found = self.store.run(partial(passes.fetch_rows, rows[order]), operator.or_)
        points = np.empty((len(rows), self.n_columns), self.dtype)
        done = 0
        for number in sorted(found):
            part = found.pop(number)
            points[order[done : done + len(part)]] = part
            done += len(part)
        return points

    def partition(self, centers: CenterSet, algorithm: str) -> LloydSteps:
        return BlockPartition(centers, algorithm)

    def draw(self, request: SampleRequest, labels: Labels | None = None) -> Draw:
        task = partial(passes.sample_blocks, self.info, request, labels)
        sample, totals = self.store.run(task, partial(passes.merge_samples, request.size))
        return finish_draw(request, sample, totals.total()[0])

    def export_labels(
        self, points: Array, labels: Labels | None = None, order: Array | None = None
    ) -> Any:
        if labels is None:
            return self.list_labels(nearest_labels(points))
        return self.list_labels(labels, order)

    def list_labels(self, labels: Labels, order: Array | None = None) -> Any:
        task = partial(passes.list_labels, self.info, labels, order)
        return self.store.collect(task, np.empty(0, np.int32))

    def checksum(self) -> int:
        found = self.store.run(passes.checksums, operator.or_)
        return zlib.crc32(np.array(sorted(found.items())).data)

    def sum_blocks(
        self, summarize: passes.Summarizer, labels: Labels, relabels: bool = False
    ) -> Sequence[Array]:
        """Sum a summary over all blocks. If it `relabels` the rows, `labels` is updated."""
        after = Labels(summarize)
        task = partial(
            passes.sum_blocks, self.info, summarize, labels, after.version if relabels else None
        )
        total = self.store.run(task, TreeSum.merged).total()
        if relabels:
            labels.writer, labels.version = after.writer, after.version
        return total

    def farthest_rows(self, points: Array, labels: Labels, count: int) -> Array:
        find = partial(passes.find_farthest, self.info, points, labels, count)
        return self.store.run(find, partial(passes.keep_farthest, count))[0]

    def average_batch(self, points: Array, size: int, seed: int) -> tuple[Array, Array, float]:
        """Return the means and weights of a random batch's clusters, and its cost."""
        task = partial(passes.sum_batch, self.info, points, self._shares, size, seed)
        changes = self.store.run(task, Changes.merged)
        means = Means(CenterSet.at(self, points, screen=False), in_blocks=True)
        means.add_sums(changes.clusters, changes.limbs)
        weights = means.move_centers(size).weights
        return means.centers.values, weights, math.fsum(changes.costs)


class BlockPartition(LloydSteps):
    """Lloyd's steps on blocks. The sums stay here, and each pass returns only their changes."""

    data: BlockDataset
    labels: Labels

    def __init__(self, centers: CenterSet, algorithm: str) -> None:
        super().__init__(centers, Means(centers, in_blocks=True))
        self.labels = Labels()
        self._algorithm = self._method = algorithm

    @property
    def method(self) -> str:
        return self._method

    def assign(self) -> int:
        after = nearest_labels(self.centers.values)
        request = PassRequest(
            self.data.info, self._algorithm, self.centers.values, self.labels, after.version
        )
        changes = self.data.store.run(partial(run_lloyd_pass, request), Changes.merged)
        self.labels = after
        self.moved, self.ties, self._method = changes.moved, changes.ties, changes.method
        self.means.add_sums(changes.clusters, changes.limbs)
        self._add_cost(math.fsum(changes.costs))
        return self.moved

    def _rows_for_refill(self, count: int) -> Array:
        return self.data.farthest_rows(self.centers.values, self.labels, count)

    def _direct_cost(self) -> float:
        summarize = partial(passes.cost_of, self.centers.values)
        return float(self.data.sum_blocks(summarize, self.labels)[0])

    def _note_shifts(self, centers: Array | slice, squared_shifts: Array) -> None:
        """Do nothing, since each pass measures the shifts itself."""
