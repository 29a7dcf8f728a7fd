"""A k-d tree over the rows, down which the candidate centres are filtered.

Node 1 is the root and node i has the children 2i and 2i + 1, each with half of its rows.
Invariant: a centre is dropped at a node only if another is clearly nearer to all of its box.

Kanungo, Mount, Netanyahu, Piatko, Silverman and Wu, "An efficient k-means clustering algorithm:
analysis and implementation", IEEE TPAMI 24, 2002.
"""

# Numba unifies the numeric types of a variable.
# mypy: disable-error-code="assignment"

import functools
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import PerThread
from steinhaus.base.threads import run_spans
from steinhaus.core.assign.base import Assigner, Tally
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.layouts import Centers, Workspace
from steinhaus.core.scoring.nearest import label_batch
from steinhaus.core.scoring.scores import load_batch
from steinhaus.jit.compiler import inline, kernel, subroutine
from steinhaus.jit.cpu import LANES

# Far above the rounding of float64 distances, and far below any lead that is worth pruning.
_PRUNING_MARGIN = 1e-9


class KdTree(NamedTuple):
    order: Array  # the rows, so that each node's are a run
    boxes: Array  # [node, low or high, column], scaled
    owners: Array  # per node: the label that all its rows got,
    stamps: Array  # and in which pass


@inline
def _run_of(tree: KdTree, node: int, depth: int) -> tuple[int, int]:
    position = node - (1 << depth)
    return position * len(tree.order) >> depth, (position + 1) * len(tree.order) >> depth


@subroutine
def _select(keys: Array, order: Array, start: int, stop: int, middle: int) -> None:
    """Reorder both arrays so that no key before `middle` is above one from there on."""
    state = 1
    while stop - start > 1:
        state = (state * 48271) % 2147483647
        pivot = keys[start + state % (stop - start)]
        below = np.uint64(start)
        # Keys equal to the pivot join the lower side only if it would otherwise be empty.
        for limit in (pivot, np.nextafter(pivot, np.inf)):
            for index in range(np.uint64(start), np.uint64(stop)):
                key, row = keys[index], order[index]
                keys[index], order[index] = keys[below], order[below]
                keys[below], order[below] = key, row
                below += np.uint64(key < limit)
            if below > start:
                break
        if middle >= below:
            start = np.int64(below)
        elif limit > pivot:
            return
        else:
            stop = np.int64(below)


@kernel
def split_nodes(
    rows: Array, start: int, stop: int, depth: int, scale: float, tree: KdTree, keys: Array
) -> None:
    """Find the boxes of some nodes of one level, and split each at its widest column's median.

    With no `keys` the rows are taken to be in order already.
    """
    for node in range((1 << depth) + start, (1 << depth) + stop):
        first, end = _run_of(tree, node, depth)
        widest, largest_width = 0, -1.0
        for column in range(rows.shape[1]):
            low = high = rows[tree.order[first], column]
            for index in range(first if len(keys) else end - 1, end):
                value = rows[np.uint32(tree.order[index]), column]
                low, high = min(low, value), max(high, value)
            tree.boxes[node, 0, column], tree.boxes[node, 1, column] = low * scale, high * scale
            if high * scale - low * scale > largest_width:
                widest, largest_width = column, high * scale - low * scale
        if len(keys) and 2 * node < len(tree.boxes):
            for index in range(first, end):
                keys[index] = rows[np.uint32(tree.order[index]), widest]
            _select(keys, tree.order, first, end, _run_of(tree, 2 * node, depth + 1)[1])


@subroutine
def _filter(box: Array, centers: Centers, candidates: Array, count: int, kept: Array) -> int:
    values, scale = centers.values, centers.frame.scale
    closest = 0
    least = np.inf
    diagonal = 0.0
    for position in range(count):
        distance = 0.0
        for column in range(values.shape[1]):
            middle = (box[0, column] + box[1, column]) / 2
            distance += (values[candidates[position], column] * scale - middle) ** 2
        if distance < least:
            closest, least = candidates[position], distance
    for column in range(values.shape[1]):
        diagonal += (box[1, column] - box[0, column]) ** 2
    n_kept = 0
    for position in range(count):
        to_other = to_closest = 0.0
        for column in range(values.shape[1]):
            other = values[candidates[position], column] * scale
            best = values[closest, column] * scale
            corner = box[np.uint32(other > best), column]
            to_other += (other - corner) ** 2
            to_closest += (best - corner) ** 2
        kept[n_kept] = candidates[position]
        n_kept += to_other - to_closest <= _PRUNING_MARGIN * (to_other + diagonal) + 1e-300
    return n_kept


@kernel
def assign_by_tree(
    rows: Array,
    start: int,
    stop: int,
    top: int,
    centers: Centers,
    labels: Array,
    tree: KdTree,
    stamp: int,
    candidates: Array,
    counts: Array,
    work: Workspace,
) -> tuple[int, int, int]:
    """Label the rows under the given nodes of level `top`; return the ties, rows and pairs."""
    ties = n_scanned = pairs = 0
    counts[top] = len(centers.values)
    for center in range(counts[top]):
        candidates[top, center] = center
    node, depth = (1 << top) + start, top
    while depth > top or node < (1 << top) + stop:
        kept = candidates[depth + 1]
        count = _filter(tree.boxes[node], centers, candidates[depth], counts[depth], kept)
        first, end = _run_of(tree, node, depth)
        if count == 1:
            if tree.owners[node] != kept[0] or tree.stamps[node] != stamp - 1:
                for index in range(first, end):
                    labels[np.uint32(tree.order[index])] = kept[0]
            tree.owners[node], tree.stamps[node] = kept[0], stamp
        elif 2 * node < len(tree.boxes):
            counts[depth + 1] = count
            node, depth = 2 * node, depth + 1
            continue
        else:
            for position in range(count):
                work.candidates[position] = kept[position]
            for batch in range(first, end, len(work.picked)):
                size = min(len(work.picked), end - batch)
                for slot in range(size):
                    work.picked[slot] = tree.order[batch + slot]
                load_batch(rows, size, centers, work)
                ties += label_batch(rows, size, centers, count, work)
                for slot in range(size):
                    labels[np.uint32(work.picked[slot])] = work.labels[slot]
            n_scanned, pairs = n_scanned + end - first, pairs + (end - first) * count
        while depth > top and node % 2:
            node, depth = node // 2, depth - 1
        node += 1
    return ties, n_scanned, pairs


# The level whose subtrees are shared out among threads.
_SHARED_LEVEL = 6


def _count_levels(data: Dataset) -> int:
    """Return the depth at which a leaf holds one to two tiles."""
    return max(1, (data.n_rows // LANES).bit_length())


class Filtering(Assigner):
    name = "filtering"

    @staticmethod
    def memory(centers: CenterSet) -> int:
        data = centers.data
        return 12 * data.n_rows + 2 ** _count_levels(data) * (16 * data.n_columns + 8)

    def __init__(self, centers: CenterSet, labels: Array) -> None:
        super().__init__(centers, labels)
        data = self.data
        n_levels = _count_levels(self.data)
        if data.n_columns == 1:
            order, keys = data.matrix[:, 0].argsort().astype(np.int32), np.empty(0)
        else:
            order, keys = np.arange(data.n_rows, dtype=np.int32), np.empty(data.n_rows)
        boxes = np.empty((2**n_levels, 2, data.n_columns))
        self.tree = KdTree(order, boxes, *np.full((2, 2**n_levels), -1, np.int32))

        def split(depth: int, start: int, stop: int, _: int) -> None:
            split_nodes(data.rows, start, stop, depth, data.frame.scale, self.tree, keys)

        for depth in range(n_levels):
            work = len(keys) * (500 + 60 * data.n_columns)
            run_spans(functools.partial(split, depth), 2**depth, work, data.n_threads)
        self._top = min(_SHARED_LEVEL, n_levels - 1)
        self._stamp = 0
        self._candidates = PerThread(lambda: np.empty((n_levels + 1, len(centers)), np.int32))
        self._counts = PerThread(lambda: np.empty(n_levels + 1, np.int64))

    def assign(self, shifts: Array | None, tally: Tally) -> tuple[int, int]:
        data = self.data
        centers = self.centers
        self._stamp += 1

        def descend(start: int, stop: int, thread: int) -> tuple[int, int, int]:
            return assign_by_tree(
                data.rows,
                start,
                stop,
                self._top,
                centers.encoded,
                self.labels,
                self.tree,
                self._stamp,
                self._candidates[thread],
                self._counts[thread],
                centers.workspaces[thread],
            )

        work, worst = data.n_rows * self.row_work, data.n_rows * self.full_work
        counts = run_spans(descend, 2**self._top, 2 * work, data.n_threads, worst=2 * worst)
        ties, n_loaded, pairs = map(sum, zip(*counts, strict=True))
        self.record_work(data.n_rows, n_loaded, pairs)
        return sum(data.over_rows(tally, 10 + self.row_work / 4, 8 * self.load_work)), ties
