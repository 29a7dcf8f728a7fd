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
from steinhaus.core.blocks.lloyd_pass import Changes, Request, sweep_shard
from steinhaus.core.blocks.shard import BlockStore, DatasetInfo
from steinhaus.core.blocks.summary import survey_blocks
from steinhaus.core.blocks.tree_sum import TreeSum
from steinhaus.core.centers import CenterSet
from steinhaus.core.means.update import Means
from steinhaus.core.partition import LloydSteps
from steinhaus.core.remote import RemoteDataset
from steinhaus.core.sampling.priority import Draw, SampleRequest, close_lottery


def nearest_labels(points: Array) -> Labels:
    return Labels(partial(passes.write_nearest, points.copy()))


class BlockDataset(RemoteDataset):
    """On the sphere, the store's rows must have unit length or be zero."""

    def __init__(
        self, store: BlockStore, names: Any, on_sphere: bool, n_threads: int | None, memory: int
    ) -> None:
        self.store, self.place = store, store.place
        self._layout, self._shares = survey_blocks(store, names, on_sphere)
        super().__init__(self._layout.survey, n_threads, memory)

    @property
    def layout(self) -> DatasetInfo:
        return self._layout._replace(survey=self.survey)

    def points(self, rows: Array) -> Array:
        order = np.argsort(rows)
        found = self.store.run(partial(passes.fetch_rows, rows[order]), operator.or_)
        points, done = np.empty((len(rows), self.n_columns), self.dtype), 0
        for number in sorted(found):
            part = found.pop(number)
            points[order[done : done + len(part)]] = part
            done += len(part)
        return points

    def partition(self, centers: CenterSet, algorithm: str) -> LloydSteps:
        return BlockPartition(centers, algorithm)

    def draw(self, lottery: SampleRequest, labels: Labels | None = None) -> Draw:
        enter = partial(passes.enter_blocks, self.layout, lottery, labels)
        tickets, totals = self.store.run(enter, partial(_merge_entries, lottery.size))
        return close_lottery(lottery, tickets, totals.total()[0])

    def export_labels(
        self, points: Array, labels: Labels | None = None, order: Array | None = None
    ) -> Any:
        if labels is None:
            labels, order = nearest_labels(points), None
        return self.list_labels(labels, order)

    def list_labels(self, labels: Labels, order: Array | None = None) -> Any:
        task = partial(passes.list_labels, self.layout, labels, order)
        return self.store.collect(task, np.empty(0, np.int32))

    def checksum(self) -> int:
        found = self.store.run(passes.checksums, operator.or_)
        return zlib.crc32(np.array(sorted(found.items())).data)

    def sum_blocks(
        self, summarize: passes.Summarizer, labels: Labels, relabels: bool = False
    ) -> Sequence[Array]:
        """If the summarizer `relabels` the rows, `labels` then stands for what it wrote."""
        after = Labels(summarize)
        task = partial(
            passes.sum_blocks, self.layout, summarize, labels, after.stamp if relabels else None
        )
        total = self.store.run(task, TreeSum.merged).total()
        if relabels:
            labels.become(after)
        return total

    def farthest_rows(self, points: Array, labels: Labels, count: int) -> Array:
        find = partial(passes.find_farthest, self.layout, points, labels, count)
        return self.store.run(find, partial(passes.keep_farthest, count))[0]

    def average_batch(self, points: Array, size: int, seed: int) -> tuple[Array, Array, float]:
        """The means and weights of a random batch's clusters, and its cost."""
        task = partial(passes.sum_batch, self.layout, points, self._shares, size, seed)
        changes = self.store.run(task, Changes.merged)
        means = Means(CenterSet.at(self, points, screen=False), in_blocks=True)
        means.add_sums(changes.clusters, changes.limbs)
        weights = means.move_centers(size).weights
        return means.centers.values, weights, math.fsum(changes.costs)


def _merge_entries(size: int, first: Any, second: Any) -> Any:
    return first[0].merged(second[0], size), first[1].merged(second[1])


class BlockPartition(LloydSteps):
    """The sums are kept here. Each pass brings only what the rows that moved did to them."""

    data: BlockDataset
    labels: Labels

    def __init__(self, centers: CenterSet, algorithm: str) -> None:
        super().__init__(centers, Means(centers, in_blocks=True))
        self.labels, self._algorithm, self._method = Labels(), algorithm, algorithm

    @property
    def method(self) -> str:
        return self._method

    def assign(self) -> int:
        points, after = self.centers.values, nearest_labels(self.centers.values)
        request = Request(self.data.layout, self._algorithm, points, self.labels, after.stamp)
        changes = self.data.store.run(partial(sweep_shard, request), Changes.merged)
        self.labels, self.moved, self.ties = after, changes.moved, changes.ties
        self._method = changes.method
        self.means.add_sums(changes.clusters, changes.limbs)
        self._add_cost(math.fsum(changes.costs))
        return self.moved

    def _rows_for_refill(self, count: int) -> Array:
        return self.data.farthest_rows(self.centers.values, self.labels, count)

    def _direct_cost(self) -> float:
        summarize = partial(passes.cost_of, self.centers.values)
        return float(self.data.sum_blocks(summarize, self.labels)[0])

    def _note_shifts(self, centers: Array | slice, squared_shifts: Array) -> None:
        """Each sweep measures them itself."""
