"""Anchors of high mean IoU: k-means with 1 - IoU as the distance, then a search on the IoU itself.

Redmon and Farhadi, "YOLO9000: better, faster, stronger", CVPR 2017, use the first stage alone.
"""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.threads import default_thread_count, run_tasks
from steinhaus.core.dataset import Dataset
from steinhaus.core.lloyd import run_lloyd
from steinhaus.core.passes import farthest_distinct
from steinhaus.jit.cpu import WIDTH
from steinhaus.tasks.anchors.kernels import N_PLANES, climb

# The search runs on cells whose sides differ by 2%, so its time does not grow with the boxes.
_CELLS_PER_E = 50
_LEAST_CELLS_PER_ANCHOR = 4
_SWAPS_PER_ANCHOR = 25
# Few boxes make a rugged landscape, and searches that are cheap to repeat.
_LEAST_SEARCHES, _MOST_SEARCHES, _CELLS_IN_ALL_SEARCHES = 2, 12, 5000
_SHORT_CLIMB, _LONG_CLIMB = 40, 120
_PAIRS_PER_SEARCH = 3e9  # of a box and an anchor


def iou(sizes: Array, others: Array) -> Array:
    """Between pairs of a width and a height, along the last axis.

    >>> iou(np.array([[2.0, 2], [1, 8]]), np.array([2.0, 4])).round(2).tolist()
    [0.5, 0.33]
    """
    width, height, other_width, other_height = (s[..., i] for s in (sizes, others) for i in (0, 1))
    shared = np.minimum(width, other_width) * np.minimum(height, other_height)
    ratio: Array = shared / (width * height + other_width * other_height - shared)
    return ratio


class _Boxes:
    """Weighted sizes with anchors: the steps of the k-means loop, and the ascent."""

    def __init__(self, sizes: Array, weights: Array, n_anchors: int) -> None:
        self.sizes, self.weights, self.cost = sizes, weights, 0.0
        self.data = Dataset(sizes, weights, n_threads=1)
        self.anchors = np.empty((n_anchors, 2), np.float32)
        self._rows = np.array([*sizes.T, weights], np.float32)
        self._labels = np.zeros(len(sizes), np.int32)
        self._state = np.empty((N_PLANES, n_anchors, 2), np.float32)
        self._lanes = np.empty((2, WIDTH), np.float32)

    def climb(self, anchors: Array, n_steps: int, first_step: float = 0.0) -> float:
        scratch = self._state, self._labels, self._lanes
        return float(climb(self._rows, anchors, n_steps, first_step, *scratch))

    def draw(self, distances: Array, uniform: float) -> Array:
        """A box, in proportion to its weight and its squared distance."""
        odds = (self.weights * distances**2).cumsum()
        size: Array = self.sizes[min(odds.searchsorted(uniform * odds[-1], "right"), len(odds) - 1)]
        return size

    def seed(self, rng: np.random.Generator) -> None:
        distances = np.ones(len(self.sizes))
        for anchor in self.anchors:
            anchor[:] = self.draw(distances, rng.random())
            distances = np.minimum(distances, 1 - iou(self.sizes, anchor))

    def assign(self) -> int:
        before = self._labels.copy()
        self.climb(self.anchors, 0)
        return int(np.count_nonzero(before != self._labels))

    def distances(self) -> Array:
        return 1 - iou(self.sizes, self.anchors[self._labels])

    def _sums(self, values: Array | float) -> Array:
        return np.bincount(self._labels, self.weights * values, len(self.anchors))

    def move_centers(self) -> float:
        before, counts = self.anchors.copy(), self._sums(1.0)
        for side, lengths in enumerate(self.sizes.T):
            self.anchors[counts > 0, side] = self._sums(lengths)[counts > 0] / counts[counts > 0]
        return float(((self.anchors - before) ** 2).sum())

    def refill_empty_clusters(self) -> bool:
        empty = np.flatnonzero(self._sums(1.0) == 0)
        rows = farthest_distinct(self.distances(), len(empty)) if len(empty) else empty
        self.anchors[empty[: len(rows)]] = self.sizes[rows]
        return len(rows) > 0

    def lost_a_cluster(self) -> bool:
        return not self._sums(1.0).all()


def _swap_anchors(boxes: _Boxes, rng: np.random.Generator) -> float:
    """Move one anchor at a time onto a box, climb from there, and keep what is better."""
    n_anchors = len(boxes.anchors)
    affordable = _PAIRS_PER_SEARCH / (len(boxes.sizes) * (n_anchors + 10) * _SHORT_CLIMB)
    best, distances = boxes.climb(boxes.anchors, _LONG_CLIMB, 0.05), boxes.distances()
    for swap in range(min(_SWAPS_PER_ANCHOR * n_anchors, int(affordable))):
        trial = boxes.anchors.copy()
        # Among few boxes, each is a peak, and a better one may lie close to an anchor.
        odds = distances if swap % 2 else np.ones_like(distances)
        trial[rng.integers(n_anchors)] = boxes.draw(odds, rng.random())
        if boxes.climb(trial, _SHORT_CLIMB, 0.05) > best:
            boxes.anchors = trial
            best, distances = boxes.climb(trial, _LONG_CLIMB, 0.01), boxes.distances()
    return best


def _counted(sizes: Array) -> tuple[Array, Array]:
    """The distinct sizes in order, so that the order of the boxes does not matter."""
    pairs, counts = np.unique(np.ascontiguousarray(sizes).view(np.complex128), return_counts=True)
    return pairs.view(np.float64).reshape(-1, 2), counts.astype(np.float64)


def count_distinct(sizes: Array) -> int:
    return len(_counted(sizes)[1])


def best_anchors(sizes: Array, n_anchors: int, seed: int) -> tuple[Array, Array]:
    """The anchors by rising area, and those that k-means alone gave."""
    exact = _counted(sizes)
    cells = _counted(np.exp(np.rint(np.log(sizes) * _CELLS_PER_E) / _CELLS_PER_E))
    if len(cells[1]) < _LEAST_CELLS_PER_ANCHOR * n_anchors:
        cells = exact
    n_searches = min(max(_CELLS_IN_ALL_SEARCHES // len(cells[1]), _LEAST_SEARCHES), _MOST_SEARCHES)
    generators = np.random.default_rng(seed).spawn(n_searches)

    def search(index: int, _: int) -> tuple[float, Array, Array]:
        boxes = _Boxes(*cells, n_anchors)
        boxes.seed(generators[index])
        run_lloyd(boxes, max_iter=100, tol=0)
        means = boxes.anchors.copy()
        return _swap_anchors(boxes, generators[index]), boxes.anchors, means

    found = run_tasks(search, n_searches, default_thread_count())
    _, anchors, means = max(found, key=lambda result: result[0])
    boxes = _Boxes(*exact, n_anchors)
    anchors = max(anchors, means.copy(), key=lambda start: boxes.climb(start, 0))
    boxes.climb(anchors, _LONG_CLIMB, 0.005)
    order = np.lexsort((anchors[:, 0], anchors.prod(axis=1)))
    return anchors[order].astype(np.float64), means.astype(np.float64)
