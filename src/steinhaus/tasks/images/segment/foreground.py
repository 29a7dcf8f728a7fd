"""Telling a subject from the background that surrounds it.

Three signs of a subject are averaged: the change of colour on the way to the easiest side of the
image (`barrier`); that to the second easiest, as a subject often runs out of one
side; and how foreign its colour is to the edge. 2-means then splits the pixels by that average.
"""

import math

import numpy as np
import scipy.ndimage
from PIL import Image

from steinhaus.base.arrays import Array
from steinhaus.base.threads import default_thread_count, run_tasks
from steinhaus.tasks.images.fitting import fit_centers
from steinhaus.tasks.images.segment.barrier import lower_barriers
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
    """A mask that is true on the subject."""
    image = Image.fromarray(pixels).convert("RGB")
    factor = math.ceil(math.sqrt(image.width * image.height / _WORKING_PIXELS))
    prominence = _prominence(np.asarray(image.reduce(factor).convert("RGBA")), seed)
    threshold = _threshold(prominence, seed)
    is_subject = prominence > threshold
    prominence[_specks(is_subject)] = 0
    prominence[_specks(~is_subject)] = 2 * threshold
    if factor > 1:
        covered = 0, 0, image.width / factor, image.height / factor
        prominence = np.asarray(
            Image.fromarray(prominence).resize(image.size, Image.Resampling.BILINEAR, covered)
        )
    return prominence > threshold


def _prominence(pixels: Array, seed: int) -> Array:
    """How much each pixel stands out, as a CIELAB difference."""
    planes = scipy.ndimage.gaussian_filter(LAB.planes(pixels), (0, _BLUR, _BLUR))
    inset = int(_INSET * min(pixels.shape[:2]))
    sides = np.zeros((4, *pixels.shape[:2]), bool)
    sides[0, inset] = sides[1, -1 - inset] = sides[2, :, inset] = sides[3, :, -1 - inset] = True
    edge = np.logical_or.reduce(sides)
    barriers = run_tasks(lambda side, _: _from_side(planes, sides[side]), 4, default_thread_count())
    easiest, second = np.partition(barriers, 1, axis=0)[:2]
    prominence: Array = (easiest + second + _strangeness(pixels, edge, seed)) / 3
    # A plain background can be recognised where it shows through a hole, too.
    typical = np.median(planes[:, edge], axis=1)[:, None, None]
    is_typical = np.linalg.norm(planes - typical, axis=0) < _FAINT
    if is_typical[edge].mean() > _PLAIN_SHARE:
        prominence[is_typical] = 0
    return prominence


def _strangeness(pixels: Array, edge: Array, seed: int) -> Array:
    """The mean distance from each pixel's cluster to the third of the edge that is most like it."""
    labels = cluster_pixels(pixels, _N_COLORS, 0, seed)
    colors, at_edge = LAB.planes(describe_regions(pixels, labels).colors), LAB.planes(pixels[edge])
    distances = np.sort(np.linalg.norm(colors[..., None] - at_edge[:, None], axis=0), axis=1)
    strangeness: Array = distances[:, : at_edge.shape[1] // 3 + 1].mean(axis=1)[labels]
    return strangeness


def _from_side(planes: Array, side: Array) -> Array:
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
    specks: Array = is_small[pieces] & mask
    return specks


def _threshold(prominence: Array, seed: int) -> float:
    """On roots, so that the strongest part of a subject does not push out its weaker parts."""
    counts, borders = np.histogram(np.sqrt(prominence), _LEVELS)
    levels = (borders[1:] + borders[:-1])[counts > 0, None].astype(np.float32) / 2
    centers = fit_centers(levels, counts[counts > 0].astype(np.float64), 2, seed).centers.values
    return max(float(centers.mean()) ** 2, _FAINT)
