"""Clustering pixels by colour and position."""

import math

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.nearest import nearest_of
from steinhaus.core.numbering import standard_order
from steinhaus.tasks.images.fitting import fit_centers
from steinhaus.tasks.images.spaces import LAB

#: Centres are fitted to at most this many pixels: at least 256 for each.
FITTED_PIXELS = 2**16
_BLOCK = 2**19


def cluster_pixels(pixels: Array, k: int, compactness: float, seed: int) -> Array:
    """Return each pixel's cluster, numbered by falling size, or -1 for transparent pixels.

    As in SLIC, the side of a square with a cluster's share of the image counts as much as a
    CIELAB difference of `compactness`.
    """
    width = pixels.shape[1]
    colors = pixels.reshape(-1, 4)
    is_visible = colors[:, 3] > 0
    n_visible = np.count_nonzero(is_visible)
    scale = compactness * math.sqrt(k / n_visible)

    def points_at(indices: Array) -> Array:
        points = np.empty((len(indices), 5 if compactness else 3), np.float32)
        LAB.fill(points.T[:3], colors.view(np.uint32)[indices].view(np.uint8))
        if compactness:
            points[:, 3], points[:, 4] = (scale * part for part in np.divmod(indices, width))
        return points

    fitted = np.flatnonzero(is_visible)
    if n_visible > FITTED_PIXELS:
        # One at random from each stretch, as a regular grid could miss a regular pattern.
        offsets = np.arange(FITTED_PIXELS) + np.random.default_rng(seed).random(FITTED_PIXELS)
        places = offsets * (n_visible / FITTED_PIXELS)
        fitted = fitted[np.minimum(places, n_visible - 1).astype(np.intp)]
    centers = fit_centers(points_at(fitted), None, k, seed).centers.values
    labels = np.full(len(colors), -1, np.int32)
    sizes = np.zeros(len(centers), np.int64)
    for start in range(0, len(colors), _BLOCK):
        indices = start + np.flatnonzero(is_visible[start : start + _BLOCK])
        if len(indices):
            labels[indices] = found = nearest_of(centers, points_at(indices))
            sizes += np.bincount(found, minlength=len(centers))
    numbers = np.append(standard_order(sizes, centers).argsort(), -1).astype(np.int32)
    return numbers[labels].reshape(-1, width)
