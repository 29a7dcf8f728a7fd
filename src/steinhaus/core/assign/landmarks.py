"""Labelling rows by way of landmarks, which are some of the centres.

Invariant: a row within r of a landmark has its nearest centres within 2 r of that landmark.
"""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.layouts import Centers, Workspace
from steinhaus.core.scoring.nearby import UP, list_nearby
from steinhaus.core.scoring.nearest import label_batch
from steinhaus.core.scoring.scores import announce, list_all_centers, load_batch, load_run
from steinhaus.jit.compiler import kernel
from steinhaus.jit.cpu import LANES


@kernel
def find_homes(
    rows: Array,
    start: int,
    stop: int,
    landmarks: Centers,
    homes: Array,
    radii: Array,
    work: Workspace,
) -> None:
    """Note each row's nearest landmark, and at least its squared distance to that."""
    n_landmarks = list_all_centers(landmarks, work)
    for first in range(start, stop, len(work.picked)):
        count = load_run(rows, first, stop, landmarks, work)
        label_batch(rows, count, landmarks, n_landmarks, work)
        for slot in range(np.uint64(count)):
            row = np.uint32(work.picked[slot])
            homes[row], radii[row] = work.labels[slot], work.nearest[slot]


@kernel
def assign_near_homes(
    rows: Array,
    order: Array,
    homes: Array,
    radii: Array,
    gaps: Array,
    centers: Centers,
    labels: Array,
    work: Workspace,
) -> None:
    """Label the rows in `order`, whose homes and radii are given in that order too."""
    first = 0
    while first < len(order):
        count, radius = 0, radii[first]
        while count < min(LANES, len(order) - first) and homes[first + count] == homes[first]:
            work.picked[count], radius = order[first + count], max(radius, radii[first + count])
            announce(rows, order[min(first + count + LANES, len(order) - 1)], work)
            count += 1
        reach = np.float32(2) * np.sqrt(radius) * UP
        n_candidates = list_nearby(gaps, homes[first], len(centers.values), reach, work)[0]
        load_batch(rows, count, centers, work)
        label_batch(rows, count, centers, n_candidates, work)
        for slot in range(np.uint64(count)):
            labels[np.uint32(work.picked[slot])] = work.labels[slot]
        first += count
