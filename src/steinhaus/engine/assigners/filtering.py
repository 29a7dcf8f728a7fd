"""Candidates filtered down a k-d tree; see `kernels.pruning.filtering`."""

import functools

import numpy as np

from steinhaus.engine.assigners.base import Assigner, Tally
from steinhaus.engine.centers import CenterSet
from steinhaus.engine.dataset import Dataset
from steinhaus.engine.scratch import PerThread
from steinhaus.engine.threads import run_spans
from steinhaus.kernels.compiler.cpu import LANES
from steinhaus.kernels.layouts import Array
from steinhaus.kernels.pruning.filtering import Tree, assign_by_tree, split_nodes

# The level whose subtrees are shared out among threads.
_TOP = 6


def _count_levels(data: Dataset) -> int:
    """So that a leaf holds one to two tiles."""
    return max(1, (data.n_rows // LANES).bit_length())


class Filtering(Assigner):
    name = "filtering"

    @staticmethod
    def memory(centers: CenterSet) -> int:
        data = centers.data
        return 12 * data.n_rows + 2 ** _count_levels(data) * (16 * data.n_columns + 8)

    def __init__(self, centers: CenterSet, labels: Array) -> None:
        super().__init__(centers, labels)
        data, n_levels = self.data, _count_levels(self.data)
        if data.n_columns == 1:
            order, keys = data.matrix[:, 0].argsort().astype(np.int32), np.empty(0)
        else:
            order, keys = np.arange(data.n_rows, dtype=np.int32), np.empty(data.n_rows)
        boxes = np.empty((2**n_levels, 2, data.n_columns))
        self.tree = Tree(order, boxes, *np.full((2, 2**n_levels), -1, np.int32))

        def split(depth: int, start: int, stop: int, _: int) -> None:
            split_nodes(data.rows, start, stop, depth, data.frame.scale, self.tree, keys)

        for depth in range(n_levels):
            work = len(keys) * (500 + 60 * data.n_columns)
            run_spans(functools.partial(split, depth), 2**depth, work, data.n_threads)
        self._top, self._stamp = min(_TOP, n_levels - 1), 0
        self._survivors = PerThread(lambda: np.empty((n_levels + 1, len(centers)), np.int32))
        self._counts = PerThread(lambda: np.empty(n_levels + 1, np.int64))

    def assign(self, shifts: Array | None, tally: Tally) -> tuple[int, int]:
        data, centers = self.data, self.centers
        self._stamp += 1

        def descend(start: int, stop: int, thread: int) -> tuple[int, int, int]:
            counts: tuple[int, int, int] = assign_by_tree(
                data.rows,
                start,
                stop,
                self._top,
                centers.encoded,
                self.labels,
                self.tree,
                self._stamp,
                self._survivors[thread],
                self._counts[thread],
                centers.workspaces[thread],
            )
            return counts

        work, worst = data.n_rows * self.row_work, data.n_rows * self.full_work
        counts = run_spans(descend, 2**self._top, 2 * work, data.n_threads, worst=2 * worst)
        ties, n_loaded, pairs = map(sum, zip(*counts, strict=True))
        self.record_work(data.n_rows, n_loaded, pairs)
        return sum(data.over_rows(tally, 10 + self.row_work / 4, 8 * self.load_work)), ties
