"""Error diffusion in the space in which the palette was chosen."""

import numpy as np

from steinhaus.apps.images.color_points import ColorPoints
from steinhaus.engine.scratch import round_up
from steinhaus.kernels.compiler.cpu import LANES
from steinhaus.kernels.images.dithering import diffuse_rows
from steinhaus.kernels.layouts import Array

_STRIP = 2**18  # pixels
_FAR = 1e6


def dither(pixels: Array, palette: Array, frame: ColorPoints) -> Array:
    """Each pixel's index. Transparent pixels take the last entry, and opaque ones stay opaque."""
    height, width = pixels.shape[:2]
    entries = frame.of(palette)
    choices = np.zeros((2, 4, round_up(len(palette), LANES)), np.float32)
    choices[:, : entries.shape[1], : len(palette)] = entries.T
    choices[:, 0, len(palette) :] = choices[1, 0, : len(palette)][palette[:, 3] < 255] = _FAR
    # Colours beyond the palette's reach would pile up error, which then bleeds far into others.
    gaps = np.sort(np.linalg.norm(entries[:, None] - entries, axis=2), axis=1)
    limits = np.ascontiguousarray(gaps[:, min(3, len(palette) - 1)])
    indices, errors = np.empty((height, width), np.uint8), np.zeros((2, width + 2, 4), np.float32)
    step = -(-_STRIP // width)
    for top in range(0, height, step):
        strip = pixels[top : top + step]
        points = frame.of(strip.reshape(-1, 4)).reshape(len(strip), width, -1)
        diffuse_rows(points, strip[..., 3].copy(), top, choices, limits, errors, indices)
    return indices
