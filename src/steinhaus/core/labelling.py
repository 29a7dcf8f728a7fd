"""Labelling new rows: by way of a few landmarks among the centres, where that pays."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import aligned_zeros, round_up
from steinhaus.base.threads import run_spans
from steinhaus.core.assign.landmarks import assign_near_homes, find_homes
from steinhaus.core.centers import CenterSet
from steinhaus.core.passes import check_labelled, group_rows, nearest_centers
from steinhaus.jit.cpu import LANES

_CENTERS_PER_LANDMARK = 10
# Reading a row a second time, out of order, costs as much as this many multiply-adds and centres.
_DETOUR_WORK, _DETOUR_CENTERS = 5000, 200
_BYTES_PER_ROW = 28
_SAMPLE = 4 * LANES
_N_BANDS = 32


def label_rows(centers: CenterSet) -> Array:
    """Each row's exact label. Only centres near a row's nearest landmark can be nearer still."""
    data, n_centers = centers.data, len(centers)
    if (
        data.is_sparse
        or n_centers < _DETOUR_CENTERS
        or n_centers * centers.pair_work < _DETOUR_WORK
        or data.n_rows < LANES * n_centers
        or 4 * n_centers**2 / _CENTERS_PER_LANDMARK + _BYTES_PER_ROW * data.n_rows > data.memory
    ):
        return nearest_centers(centers)
    landmarks = CenterSet.at(data, centers.values[::_CENTERS_PER_LANDMARK], centers.screened)
    points = np.concatenate([centers.values, data.matrix[:: data.n_rows // _SAMPLE][:_SAMPLE]])
    gaps = aligned_zeros((len(landmarks), round_up(len(points), LANES)))
    landmarks.measure_gaps(points, gaps)
    to_centers, to_rows = gaps[:, :n_centers], gaps[:, n_centers : len(points)]
    nearby_share = np.mean(to_centers[to_rows.argmin(axis=0)] / 2 <= to_rows.min(axis=0)[:, None])
    if nearby_share > 0.4:
        return nearest_centers(centers)
    return _label_by_landmarks(centers, landmarks, gaps)


def _label_by_landmarks(centers: CenterSet, landmarks: CenterSet, gaps: Array) -> Array:
    data = centers.data
    homes, radii = np.empty(data.n_rows, np.int32), np.empty(data.n_rows, np.float32)
    data.over_rows(
        lambda start, stop, thread: find_homes(
            data.rows, start, stop, landmarks.encoded, homes, radii, landmarks.workspaces[thread]
        ),
        landmarks.scan_work,
    )
    check_labelled(homes)
    # A tile scans as far as its farthest row needs, so rows of like radius go together.
    bands = radii.view(np.int32) >> 22
    bands -= int(np.median(bands[:: data.n_rows // _SAMPLE])) - _N_BANDS // 2
    bands.clip(0, _N_BANDS - 1, out=bands)
    bands += homes * np.int32(_N_BANDS)
    order, labels = group_rows(bands, _N_BANDS * len(landmarks))[0], bands

    def label(start: int, stop: int, thread: int) -> None:
        own, work = order[start:stop], centers.workspaces[thread]
        sorted_rows = own, homes.take(own), radii.take(own)
        assign_near_homes(data.rows, *sorted_rows, gaps, centers.encoded, labels, work)

    run_spans(label, data.n_rows, data.n_rows * len(centers) * centers.pair_work, data.n_threads)
    return labels
