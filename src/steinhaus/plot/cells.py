"""Voronoi cells in the plane."""

import numpy as np

from steinhaus.base.arrays import Array


def voronoi_cells(centers: Array, low: Array, high: Array) -> list[Array]:
    """Return each centre's part of a rectangle, as a polygon that may be empty.

    Cutting by half-planes, unlike Qhull, also takes one, two, collinear or repeated centres.
    """
    cells = []
    for index, center in enumerate(centers):
        cell = np.array([low, [high[0], low[1]], high, [low[0], high[1]]]) - center
        offsets = centers - center
        distances = np.hypot(*offsets.T)
        if (distances[:index] == 0).any():
            cell = cell[:0]
        for other in distances.argsort():
            if distances[other] > 2 * np.hypot(*cell.T).max(initial=0):
                break
            if distances[other] > 0:
                cell = _cut(cell, cell @ (offsets[other] / distances[other]) - distances[other] / 2)
        cells.append(cell + center)
    return cells


def _cut(polygon: Array, excess: Array) -> Array:
    """Return the part where `excess`, which is linear and given at the corners, is not positive."""
    corners = []
    for here in range(len(polygon)):
        if (excess[here - 1] > 0) != (excess[here] > 0):
            share = excess[here - 1] / (excess[here - 1] - excess[here])
            corners.append(polygon[here - 1] + share * (polygon[here] - polygon[here - 1]))
        if excess[here] <= 0:
            corners.append(polygon[here])
    return np.reshape(corners, (-1, 2))
