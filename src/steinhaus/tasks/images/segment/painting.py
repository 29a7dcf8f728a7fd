"""What the regions of a label image look like. The label -1 marks transparent pixels."""

import colorsys
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.tasks.images.spaces import LAB

_BLOCK = 2**19
_GOLDEN_RATIO = 0.618034
_OUTLINE = 255, 255, 0, 255
_PIXELS_PER_LINE = 1200  # outlines thicken with the image, to show when it is scaled to a screen


class RegionColors(NamedTuple):
    """`error` is the root mean square CIELAB distance from pixels to their region's mean."""

    sizes: Array
    colors: Array
    error: float


def describe_regions(pixels: Array, labels: Array) -> RegionColors:
    n_regions = int(labels.max()) + 1
    step = -(-_BLOCK // labels.shape[1])
    sums = np.zeros((5, n_regions + 1))
    for top in range(0, len(labels), step):
        lab = LAB.planes(pixels[top : top + step]).reshape(3, -1).astype(np.float64)
        bins = labels[top : top + step].ravel() + np.intp(1)
        for total, values in zip(sums, (None, np.square(lab).sum(axis=0), *lab), strict=True):
            total += np.bincount(bins, values, n_regions + 1)
    sizes = sums[0, 1:]
    squares = sums[1, 1:]
    means = sums[2:, 1:] / sums[0, 1:]
    scatter = squares.sum() - (sizes * np.square(means)).sum()
    return RegionColors(sizes, LAB.colors(means.T), float(np.sqrt(max(scatter, 0) / sizes.sum())))


def tints(count: int) -> Array:
    """Return colours of which any few in a row are far apart."""
    hues = (0.6 + _GOLDEN_RATIO * np.arange(count)) % 1
    colors = [colorsys.hsv_to_rgb(hue, 0.9, 1 - 0.2 * (i // 5 % 3)) for i, hue in enumerate(hues)]
    return np.rint(255 * np.array(colors)).astype(np.uint8)


def tinted(pixels: Array, labels: Array) -> Array:
    """Return the image, half covered with a tint for each region."""
    halves = np.pad(tints(int(labels.max()) + 1) // 2, ((0, 0), (0, 1))).view(np.uint32)[:, 0]
    painted = pixels >> np.array([1, 1, 1, 0], np.uint8)
    painted.view(np.uint32)[..., 0] += halves[labels]
    return painted


def outlined(pixels: Array, labels: Array) -> Array:
    """Return the image with the borders between regions drawn in."""
    is_border = np.zeros(labels.shape, bool)
    for shift in range(1, max(labels.shape) // _PIXELS_PER_LINE + 2):
        is_border[shift:] |= labels[shift:] != labels[:-shift]
        is_border[:, shift:] |= labels[:, shift:] != labels[:, :-shift]
    painted = pixels.copy()
    painted[is_border & (labels >= 0)] = _OUTLINE
    return painted
