"""The intersection over union (IoU) of boxes and anchors that share a corner, and its ascent.

`boxes` has three float32 rows: widths, heights and weights. An anchor is a width and a height.
"""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.jit.compiler import kernel, subroutine
from steinhaus.jit.cpu import WIDTH
from steinhaus.jit.simd import (
    convert,
    gather_column,
    lane_sum,
    load_first,
    minimum,
    splat,
    store,
    store_first,
    where,
)

#: Planes of `state`, each shaped as the anchors.
N_PLANES = 4
_GROWTH, _SHRINKAGE, _LONGEST_STEP = 1.2, 0.5, 0.3


@subroutine
def _measure(boxes: Array, anchors: Array, slopes: Array, labels: Array, lanes: Array) -> float:
    """Label the boxes. Return their summed IoU, with its slopes in the anchors' logarithms."""
    for anchor in range(len(anchors)):
        slopes[anchor, 0] = slopes[anchor, 1] = 0
    total = splat(0.0, WIDTH)
    for first in range(0, boxes.shape[1], WIDTH):
        count = min(WIDTH, boxes.shape[1] - first)
        widths = load_first(boxes, (0, first), WIDTH, count)
        heights = load_first(boxes, (1, first), WIDTH, count)
        areas = widths * heights
        best, label = splat(np.float32(0), WIDTH), splat(np.int32(0), WIDTH)
        for anchor in range(len(anchors)):
            width, height = anchors[anchor, 0], anchors[anchor, 1]
            shared = minimum(widths, width) * minimum(heights, height)
            iou = shared / (areas + width * height - shared)
            label, best = where(iou > best, anchor, label), where(iou > best, iou, best)
        store_first(labels, first, label, count)
        weighted = best * load_first(boxes, (2, first), WIDTH, count)
        total = total + convert(weighted, np.float64)

        own_widths, own_heights = gather_column(anchors, label, 0), gather_column(anchors, label, 1)
        both = areas + own_widths * own_heights
        gain = weighted * (best + 1)  # from a side that still adds to the intersection
        loss = gain * own_widths * own_heights / both
        store(lanes, (0, 0), where(own_widths < widths, gain, 0) - loss)
        store(lanes, (1, 0), where(own_heights < heights, gain, 0) - loss)
        for lane in range(count):
            own = np.uint64(labels[first + lane])
            slopes[own, 0] += lanes[0, lane]
            slopes[own, 1] += lanes[1, lane]
    return lane_sum(total)


@kernel
def climb(
    boxes: Array,
    anchors: Array,
    n_steps: int,
    first_step: float,
    state: Array,
    labels: Array,
    lanes: Array,
) -> float:
    """Move the anchors to the best place seen in `n_steps`, and return the summed IoU there.

    Only the slopes' signs count, as the IoU has a kink wherever a side equals a box's (Riedmiller
    and Braun, "A direct adaptive method for faster backpropagation learning", ICNN 1993).
    """
    trial, steps, slopes, earlier = state[0], state[1], state[2], state[3]
    for anchor in range(len(anchors)):
        for side in range(2):
            trial[anchor, side] = anchors[anchor, side]
            steps[anchor, side], earlier[anchor, side] = first_step, 0
    best = -1.0
    for _ in range(n_steps + 1):
        total = _measure(boxes, trial, slopes, labels, lanes)
        for anchor in range(len(anchors)):
            for side in range(2):
                at = anchor, side
                if total > best:
                    anchors[at] = trial[at]
                if slopes[at] * earlier[at] < 0:
                    steps[at], slopes[at] = steps[at] * _SHRINKAGE, 0
                elif slopes[at] * earlier[at] > 0:
                    steps[at] = min(steps[at] * _GROWTH, _LONGEST_STEP)
                if slopes[at] != 0:
                    trial[at] *= 1 + steps[at] if slopes[at] > 0 else 1 / (1 + steps[at])
                earlier[at] = slopes[at]
        best = max(best, total)
    return best
