"""Labelling new rows: by way of a few landmarks among the centres, where that pays."""

import numpy as np

from steinhaus.engine.assigners.hamerly import Hamerly
from steinhaus.engine.centers import CenterSet
from steinhaus.engine.passes import nearest_centers
from steinhaus.engine.scratch import aligned_zeros, round_up
from steinhaus.kernels.cpu import LANES
from steinhaus.kernels.layouts import Array

_CENTERS_PER_LANDMARK = 10
# Reading a row a second time, out of order, costs as much as this many multiply-adds and centres.
_DETOUR_WORK, _DETOUR_CENTERS = 5000, 200
_SAMPLE = 4 * LANES


def label_rows(centers: CenterSet) -> Array:
    """Each row's exact label. Only centres near a row's nearest landmark can be nearer still."""
    data, n_centers = centers.data, len(centers)
    if (
        data.is_sparse
        or n_centers < _DETOUR_CENTERS
        or n_centers * centers.pair_work < _DETOUR_WORK
        or data.n_rows < 2 * LANES * n_centers
        or 4 * n_centers**2 + Hamerly.memory(centers) > data.memory
    ):
        return nearest_centers(centers)
    landmarks = CenterSet.at(data, centers.values[::_CENTERS_PER_LANDMARK], centers.screened)
    if _nearby_share(centers, landmarks) > 0.35:
        return nearest_centers(centers)
    labels = nearest_centers(landmarks) * np.int32(_CENTERS_PER_LANDMARK)
    Hamerly(centers, labels).assign(np.zeros(n_centers, np.float32), lambda *_: 0)
    return labels


def _nearby_share(centers: CenterSet, landmarks: CenterSet) -> float:
    """The share of the centres within twice a row's distance from its landmark, in a sample."""
    rows = centers.data.matrix
    points = np.concatenate([centers.values, rows[:: len(rows) // _SAMPLE][:_SAMPLE]])
    gaps = aligned_zeros((len(landmarks), round_up(len(points), LANES)))
    landmarks.measure_gaps(points, gaps)
    to_centers, to_rows = gaps[:, : len(centers)], gaps[:, len(centers) : len(points)]
    return float(np.mean(to_centers[to_rows.argmin(axis=0)] <= 2 * to_rows.min(axis=0)[:, None]))
