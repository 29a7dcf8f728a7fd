"""Anchors of high mean IoU: k-means with 1 - IoU as the distance, then a search on the IoU itself.

Redmon and Farhadi, "YOLO9000: better, faster, stronger", CVPR 2017, use the first stage alone.

In the kernels, `boxes` has three float32 rows: widths, heights and weights.
"""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.threads import default_thread_count, run_tasks
from steinhaus.core.dataset import Dataset
from steinhaus.core.lloyd import run_lloyd
from steinhaus.core.passes import farthest_distinct
from steinhaus.jit import simd
from steinhaus.jit.compiler import kernel, subroutine
from steinhaus.jit.cpu import WIDTH

# The search runs on cells whose sides differ by 2%, so its time does not grow with the boxes.
_CELLS_PER_E = 50
_LEAST_CELLS_PER_ANCHOR = 4
_SWAPS_PER_ANCHOR = 10
# With few boxes there are many local optima, and searches are cheap to repeat.
_MOST_SEARCHES, _CELLS_IN_ALL_SEARCHES = 12, 400
_SHORT_ASCENT, _LONG_ASCENT = 20, 120
_PAIRS_PER_SEARCH = 3e9  # of a box and an anchor
_GROWTH, _SHRINKAGE, _LONGEST_STEP = 1.2, 0.5, 0.3


def iou(sizes: Array, others: Array) -> Array:
    """Return the intersection over union of boxes that share a corner, given as (width, height).

    >>> iou(np.array([[2.0, 2], [1, 8]]), np.array([2.0, 4])).round(2).tolist()
    [0.5, 0.33]
    """
    width, height, other_width, other_height = (s[..., i] for s in (sizes, others) for i in (0, 1))
    shared = np.minimum(width, other_width) * np.minimum(height, other_height)
    return shared / (width * height + other_width * other_height - shared)


@subroutine
def _measure(boxes: Array, anchors: Array, gradient: Array, labels: Array, lanes: Array) -> float:
    """Label the boxes. Return their summed IoU, and set its gradient in the anchors' logarithms."""
    for anchor in range(len(anchors)):
        gradient[anchor, 0] = gradient[anchor, 1] = 0
    total = simd.splat(0.0, WIDTH)
    for first in range(0, boxes.shape[1], WIDTH):
        count = min(WIDTH, boxes.shape[1] - first)
        widths = simd.load_first(boxes, (0, first), WIDTH, count)
        heights = simd.load_first(boxes, (1, first), WIDTH, count)
        areas = widths * heights
        best, label = simd.splat(np.float32(0), WIDTH), simd.splat(np.int32(0), WIDTH)
        for anchor in range(len(anchors)):
            width, height = anchors[anchor, 0], anchors[anchor, 1]
            shared = simd.minimum(widths, width) * simd.minimum(heights, height)
            overlap = shared / (areas + width * height - shared)
            label = simd.where(overlap > best, anchor, label)
            best = simd.where(overlap > best, overlap, best)
        simd.store_first(labels, first, label, count)
        weighted = best * simd.load_first(boxes, (2, first), WIDTH, count)
        total = total + simd.convert(weighted, np.float64)

        anchor_widths = simd.gather_column(anchors, label, 0)
        anchor_heights = simd.gather_column(anchors, label, 1)
        both = areas + anchor_widths * anchor_heights
        gain = weighted * (best + 1)  # from a side that still adds to the intersection
        loss = gain * anchor_widths * anchor_heights / both
        simd.store(lanes, (0, 0), simd.where(anchor_widths < widths, gain, 0) - loss)
        simd.store(lanes, (1, 0), simd.where(anchor_heights < heights, gain, 0) - loss)
        for lane in range(count):
            nearest = np.uint64(labels[first + lane])
            gradient[nearest, 0] += lanes[0, lane]
            gradient[nearest, 1] += lanes[1, lane]
    return simd.lane_sum(total)


@kernel
def ascend(
    boxes: Array,
    anchors: Array,
    n_steps: int,
    first_step: float,
    state: Array,
    labels: Array,
    lanes: Array,
) -> float:
    """Move the anchors to the best position seen in `n_steps`, and return the summed IoU there.

    Only the gradient's signs count, as the IoU has a kink where a side equals a box's (Riedmiller
    and Braun, "A direct adaptive method for faster backpropagation learning", ICNN 1993).
    """
    trial, steps, gradient, previous = state[0], state[1], state[2], state[3]
    for anchor in range(len(anchors)):
        for side in range(2):
            trial[anchor, side] = anchors[anchor, side]
            steps[anchor, side], previous[anchor, side] = first_step, 0
    best = -1.0
    for _ in range(n_steps + 1):
        total = _measure(boxes, trial, gradient, labels, lanes)
        for anchor in range(len(anchors)):
            for side in range(2):
                at = anchor, side
                if total > best:
                    anchors[at] = trial[at]
                if gradient[at] * previous[at] < 0:
                    steps[at] *= _SHRINKAGE
                    gradient[at] = 0
                elif gradient[at] * previous[at] > 0:
                    steps[at] = min(steps[at] * _GROWTH, _LONGEST_STEP)
                if gradient[at] != 0:
                    trial[at] *= 1 + steps[at] if gradient[at] > 0 else 1 / (1 + steps[at])
                previous[at] = gradient[at]
        best = max(best, total)
    return best


class _AnchorSteps:
    """Weighted sizes with anchors: the steps of the k-means loop, and the ascent."""

    def __init__(self, sizes: Array, weights: Array, n_anchors: int) -> None:
        self.sizes = sizes
        self.weights = weights
        self.cost = 0.0
        self.data = Dataset(sizes, weights, n_threads=1)
        self.anchors = np.empty((n_anchors, 2), np.float32)
        self._rows = np.array([*sizes.T, weights], np.float32)
        self._labels = np.zeros(len(sizes), np.int32)
        self._state = np.empty((4, n_anchors, 2), np.float32)
        self._lanes = np.empty((2, WIDTH), np.float32)

    def ascend(self, anchors: Array, n_steps: int, first_step: float = 0.0) -> float:
        scratch = self._state, self._labels, self._lanes
        return float(ascend(self._rows, anchors, n_steps, first_step, *scratch))

    def sample_box(self, distances: Array, uniform: float) -> Array:
        """Draw a box in proportion to its weight and its squared distance."""
        chances = (self.weights * distances**2).cumsum()
        row = chances.searchsorted(uniform * chances[-1], "right")
        return self.sizes[min(row, len(chances) - 1)]

    def seed(self, rng: np.random.Generator) -> None:
        distances = np.ones(len(self.sizes))
        for anchor in self.anchors:
            anchor[:] = self.sample_box(distances, rng.random())
            distances = np.minimum(distances, 1 - iou(self.sizes, anchor))

    def assign(self) -> int:
        before = self._labels.copy()
        self.ascend(self.anchors, 0)
        return int(np.count_nonzero(before != self._labels))

    def distances(self) -> Array:
        return 1 - iou(self.sizes, self.anchors[self._labels])

    def _sums(self, values: Array | float) -> Array:
        return np.bincount(self._labels, self.weights * values, len(self.anchors))

    def move_centers(self) -> float:
        before = self.anchors.copy()
        counts = self._sums(1.0)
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


def _swap_anchors(boxes: _AnchorSteps, rng: np.random.Generator) -> float:
    """Move one anchor at a time onto a box, ascend from there, and keep what is better."""
    n_anchors = len(boxes.anchors)
    affordable = _PAIRS_PER_SEARCH / (len(boxes.sizes) * (n_anchors + 10) * _SHORT_ASCENT)
    best, distances = boxes.ascend(boxes.anchors, _LONG_ASCENT, 0.05), boxes.distances()
    for swap in range(min(_SWAPS_PER_ANCHOR * n_anchors, int(affordable))):
        trial = boxes.anchors.copy()
        # Among few boxes, each is a local optimum, and a better one may lie close to an anchor.
        chances = distances if swap % 2 else np.ones_like(distances)
        trial[rng.integers(n_anchors)] = boxes.sample_box(chances, rng.random())
        if boxes.ascend(trial, _SHORT_ASCENT, 0.05) > best:
            boxes.anchors = trial
            best, distances = boxes.ascend(trial, _LONG_ASCENT, 0.01), boxes.distances()
    return best


def distinct_sizes(sizes: Array) -> tuple[Array, Array]:
    """Return the distinct sizes and their counts, sorted so that the boxes' order is irrelevant."""
    pairs, counts = np.unique(np.ascontiguousarray(sizes).view(np.complex128), return_counts=True)
    return pairs.view(np.float64).reshape(-1, 2), counts.astype(np.float64)


def best_anchors(sizes: Array, n_anchors: int, seed: int) -> tuple[Array, Array]:
    """Return the anchors by rising area, and those that k-means alone gave."""
    exact = distinct_sizes(sizes)
    cells = distinct_sizes(np.exp(np.rint(np.log(sizes) * _CELLS_PER_E) / _CELLS_PER_E))
    if len(cells[1]) < _LEAST_CELLS_PER_ANCHOR * n_anchors:
        cells = exact
    n_searches = min(max(_CELLS_IN_ALL_SEARCHES // len(cells[1]), 1), _MOST_SEARCHES)
    generators = np.random.default_rng(seed).spawn(n_searches)

    def search(index: int, _: int) -> tuple[float, Array, Array]:
        boxes = _AnchorSteps(*cells, n_anchors)
        boxes.seed(generators[index])
        run_lloyd(boxes, max_iter=100, tol=0)
        means = boxes.anchors.copy()
        return _swap_anchors(boxes, generators[index]), boxes.anchors, means

    found = run_tasks(search, n_searches, default_thread_count())
    _, anchors, means = max(found, key=lambda result: result[0])
    boxes = _AnchorSteps(*exact, n_anchors)
    anchors = max(anchors, means.copy(), key=lambda start: boxes.ascend(start, 0))
    boxes.ascend(anchors, _LONG_ASCENT, 0.005)
    order = np.lexsort((anchors[:, 0], anchors.prod(axis=1)))
    return anchors[order].astype(np.float64), means.astype(np.float64)
