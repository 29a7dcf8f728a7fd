"""Labelling rows by way of a few landmarks among the centres.

Invariant: a row within r of a landmark has its nearest centres within 2 r of that landmark.
"""

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.base.scratch import aligned_zeros, round_up
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.labelling.spans import Labelling, label_in_order
from steinhaus.core.layouts import Centers, Workspace
from steinhaus.core.passes import check_labeled, group_rows, scan_rows
from steinhaus.core.scoring.nearby import UP, list_nearby
from steinhaus.core.scoring.nearest import label_batch
from steinhaus.core.scoring.scores import (
    list_all_centers,
    load_batch,
    load_run,
    prefetch_for_scoring,
)
from steinhaus.jit.compiler import kernel
from steinhaus.jit.cpu import LANES

_BYTES_PER_ROW = 28
_SAMPLE = 4 * LANES
_N_BANDS = 32


def choose_landmarks(centers: CenterSet[Dataset]) -> tuple[CenterSet[Dataset], Array] | None:
    """Return landmarks and their distances to the centres, or None if they would save little."""
    data = centers.data
    n_centers = len(centers)
    budget = data.memory - _BYTES_PER_ROW * data.n_rows
    # There are fewer where their table would not fit, or their rows would not fill tiles.
    n_landmarks = min(
        -(-n_centers // tuning.CENTERS_PER_LANDMARK),
        data.n_rows // (LANES * tuning.CENTERS_PER_LANDMARK),
        min(budget, tuning.LANDMARK_TABLE_BYTES) // (4 * (n_centers + _SAMPLE + LANES)),
    )
    if n_landmarks < tuning.LANDMARK_MIN_CENTERS // tuning.CENTERS_PER_LANDMARK:
        return None
    chosen = np.arange(n_landmarks) * n_centers // n_landmarks
    landmarks = CenterSet.at(data, centers.values[chosen], centers.screened)
    sample = data.matrix[:: data.n_rows // _SAMPLE][:_SAMPLE]
    some_centers = centers.values[:: -(-n_centers // (2 * _SAMPLE))]
    to_centers, to_rows = np.split(
        _distances(landmarks, np.concatenate([some_centers, sample]))[
            :, : len(some_centers) + _SAMPLE
        ],
        [-_SAMPLE],
        axis=1,
    )
    nearby_share = np.mean(to_centers[to_rows.argmin(axis=0)] / 2 <= to_rows.min(axis=0)[:, None])
    if nearby_share > tuning.LANDMARK_MAX_SHARE:
        return None
    return landmarks, _distances(landmarks, centers.values)


def _distances(landmarks: CenterSet[Dataset], points: Array) -> Array:
    table = aligned_zeros((len(landmarks), round_up(len(points), LANES)))
    landmarks.measure_gaps(points, table)
    return table


def label_by_landmarks(
    centers: CenterSet[Dataset], landmarks: CenterSet[Dataset], table: Array
) -> Labelling:
    data = centers.data
    nearest, radii = np.empty(data.n_rows, np.int32), np.empty(data.n_rows, np.float32)
    scan_rows(find_landmarks, landmarks, nearest, radii)
    check_labeled(nearest)
    # A tile scans as far as its farthest row needs, so rows of similar radius go together.
    bands = radii.view(np.int32) >> 22
    bands -= int(np.median(bands[:: data.n_rows // _SAMPLE])) - _N_BANDS // 2
    bands.clip(0, _N_BANDS - 1, out=bands)
    bands += nearest * np.int32(_N_BANDS)
    order = group_rows(bands, _N_BANDS * len(landmarks))[0]
    labels = bands

    def label(rows: Array, thread: int) -> int:
        work = centers.workspaces[thread]
        sorted_rows = rows, nearest.take(rows), radii.take(rows)
        return assign_near_landmarks(data.rows, *sorted_rows, table, centers.encoded, labels, work)

    return Labelling(labels, label_in_order(label, order, centers))


@kernel
def find_landmarks(
    rows: Array,
    start: int,
    stop: int,
    landmarks: Centers,
    nearest: Array,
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
            nearest[row], radii[row] = work.labels[slot], work.nearest[slot]


@kernel
def assign_near_landmarks(
    rows: Array,
    order: Array,
    nearest: Array,
    radii: Array,
    table: Array,
    centers: Centers,
    labels: Array,
    work: Workspace,
) -> int:
    """Label the rows in `order`, whose landmarks and radii are in that order; count the ties."""
    first = ties = 0
    while first < len(order):
        count = 0
        radius = radii[first]
        while count < min(LANES, len(order) - first) and nearest[first + count] == nearest[first]:
            work.picked[count] = order[first + count]
            radius = max(radius, radii[first + count])
            prefetch_for_scoring(rows, order[min(first + count + LANES, len(order) - 1)], work)
            count += 1
        reach = np.float32(2) * np.sqrt(radius) * UP
        n_candidates = list_nearby(table, nearest[first], len(centers.values), reach, work)[0]
        load_batch(rows, count, centers, work)
        ties += label_batch(rows, count, centers, n_candidates, work)
        for slot in range(np.uint64(count)):
            labels[np.uint32(work.picked[slot])] = work.labels[slot]
        first += count
    return ties
