"""Telling a subject from the background that surrounds it.

Three cues are averaged: the minimum barrier distance (the least range of colours along any path) to
the nearest side of the image; that to the second nearest, as a subject often runs out of one side;
and the distance from the border's colours. 2-means then splits the pixels by that average.

Raster scans approximate the barrier distance, after Zhang, Sclaroff, Lin, Shen, Price and Mech,
"Minimum barrier salient object detection at 80 FPS", ICCV 2015.
"""

import math

import numpy as np
import scipy.ndimage
from PIL import Image

from steinhaus.base.arrays import Array
from steinhaus.base.threads import default_thread_count, run_tasks
from steinhaus.jit.compiler import kernel
from steinhaus.tasks.images.fitting import fit_centers
from steinhaus.tasks.images.segment.painting import describe_regions
from steinhaus.tasks.images.segment.regions import cluster_pixels
from steinhaus.tasks.images.spaces import LAB

_WORKING_PIXELS = 2**20
_N_COLORS = 24
_INSET = 0.015  # of the shorter side, to reach past a scan's frame
_SCANS = 1, -1, 1, -1
_BLUR = 0.5  # pixels
_FAINT = 4  # a CIELAB difference below which nothing stands out
_PLAIN_SHARE = 0.75
_LEVELS = 1024
_SPECK_PIXELS, _SPECK_SHARE = 3, 5e-5


def find_foreground(pixels: Array, seed: int) -> Array:
    """Return a mask that is true on the subject."""
    image = Image.fromarray(pixels).convert("RGB")
    factor = math.ceil(math.sqrt(image.width * image.height / _WORKING_PIXELS))
    saliency = _saliency(np.asarray(image.reduce(factor).convert("RGBA")), seed)
    threshold = _threshold(saliency, seed)
    is_subject = saliency > threshold
    saliency[_specks(is_subject)] = 0
    saliency[_specks(~is_subject)] = 2 * threshold
    if factor > 1:
        covered = 0, 0, image.width / factor, image.height / factor
        enlarged = Image.fromarray(saliency).resize(image.size, Image.Resampling.BILINEAR, covered)
        saliency = np.asarray(enlarged)
    return saliency > threshold


def _saliency(pixels: Array, seed: int) -> Array:
    """Return how much each pixel stands out, as a CIELAB difference."""
    planes = scipy.ndimage.gaussian_filter(LAB.planes(pixels), (0, _BLUR, _BLUR))
    inset = int(_INSET * min(pixels.shape[:2]))
    sides = np.zeros((4, *pixels.shape[:2]), bool)
    sides[0, inset] = sides[1, -1 - inset] = sides[2, :, inset] = sides[3, :, -1 - inset] = True
    edge = np.logical_or.reduce(sides)
    barriers = run_tasks(
        lambda side, _: _barrier_distance(planes, sides[side]), 4, default_thread_count()
    )
    nearest, second = np.partition(barriers, 1, axis=0)[:2]
    saliency: Array = (nearest + second + _border_contrast(pixels, edge, seed)) / 3
    # A plain background can be recognised where it shows through a hole, too.
    typical = np.median(planes[:, edge], axis=1)[:, None, None]
    is_typical = np.linalg.norm(planes - typical, axis=0) < _FAINT
    if is_typical[edge].mean() > _PLAIN_SHARE:
        saliency[is_typical] = 0
    return saliency


def _border_contrast(pixels: Array, edge: Array, seed: int) -> Array:
    """Return the mean distance from each pixel's cluster to the most similar third of the edge."""
    labels = cluster_pixels(pixels, _N_COLORS, 0, seed)
    colors = LAB.planes(describe_regions(pixels, labels).colors)
    at_edge = LAB.planes(pixels[edge])
    distances = np.sort(np.linalg.norm(colors[..., None] - at_edge[:, None], axis=0), axis=1)
    return distances[:, : at_edge.shape[1] // 3 + 1].mean(axis=1)[labels]


@kernel
def lower_barriers(values: Array, step: int, lows: Array, highs: Array) -> None:
    """Extend the best known paths by one scan, forward if `step` is 1 and backward if -1.

    `lows` and `highs` bound each pixel's path: its own value for a seed, else minus and plus
    infinity.
    """
    height, width = values.shape
    for row in range(height):
        y = row if step > 0 else height - 1 - row
        for column in range(width):
            x = column if step > 0 else width - 1 - column
            for from_y, from_x in (y - step * (row > 0), x), (y, x - step * (column > 0)):
                low = min(lows[from_y, from_x], values[y, x])
                high = max(highs[from_y, from_x], values[y, x])
                if high - low < highs[y, x] - lows[y, x]:
                    lows[y, x], highs[y, x] = low, high


def _barrier_distance(planes: Array, side: Array) -> Array:
    squares = np.zeros(side.shape, np.float32)
    for plane in planes:
        lows, highs = np.where(side, plane, -np.inf), np.where(side, plane, np.inf)
        for step in _SCANS:
            lower_barriers(plane, step, lows, highs)
        squares += np.square(highs - lows)
    return np.sqrt(squares)


def _specks(mask: Array) -> Array:
    pieces = scipy.ndimage.label(mask, np.ones((3, 3)))[0]
    is_small = np.bincount(pieces.ravel()) <= max(_SPECK_PIXELS, _SPECK_SHARE * mask.size)
    return is_small[pieces] & mask


def _threshold(saliency: Array, seed: int) -> float:
    """Split the square roots, so that a subject's strongest part does not push out the rest."""
    counts, borders = np.histogram(np.sqrt(saliency), _LEVELS)
    levels = (borders[1:] + borders[:-1])[counts > 0, None].astype(np.float32) / 2
    centers = fit_centers(levels, counts[counts > 0].astype(np.float64), 2, seed).centers.values
    return max(float(centers.mean()) ** 2, _FAINT)
