"""Numbering clusters so that the numbers do not depend on the seed."""

import numpy as np

from steinhaus.kernels.layouts import Array


def standard_order(weights: Array, centers: Array) -> Array:
    """The clusters by falling weight, then by their centres' coordinates."""
    order = np.argsort(-weights, kind="stable")
    ranked = weights[order]
    repeats = ranked[1:] == ranked[:-1]
    if repeats.any():
        for weight in np.unique(ranked[1:][repeats]):
            equal = ranked == weight
            order[equal] = order[equal][_by_coordinates(centers[order[equal]])]
    return order


def _by_coordinates(points: Array) -> Array:
    # As big-endian integers with the sign folded in, rows compare like byte strings, in one sort.
    bits = (points.astype(np.float64) + 0.0).view(np.int64)
    keys = (bits ^ (bits >> 63 | np.int64(-(2**63)))).astype(">i8")
    return keys.view(f"V{8 * points.shape[1]}").ravel().argsort(kind="stable")
