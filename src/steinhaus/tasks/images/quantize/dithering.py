"""Floyd and Steinberg, "An adaptive algorithm for spatial greyscale", Proc. SID 17, 1976."""

import math

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import round_up
from steinhaus.jit import simd
from steinhaus.jit.compiler import inline, kernel
from steinhaus.jit.cpu import LANES
from steinhaus.tasks.images.quantize.color_points import ColorPoints


@inline
def _nearest_entry(color: Array, choices: Array, kind: int) -> int:
    least = simd.splat(np.float32(np.inf), LANES)
    numbers = best = simd.convert(simd.lane_numbers(LANES), np.float32)
    for first in range(0, choices.shape[2], LANES):
        a = simd.load(choices, (kind, 0, first), LANES) - color[0]
        b = simd.load(choices, (kind, 1, first), LANES) - color[1]
        c = simd.load(choices, (kind, 2, first), LANES) - color[2]
        d = simd.load(choices, (kind, 3, first), LANES) - color[3]
        squares = simd.multiply_add(a, a, b * b) + simd.multiply_add(c, c, d * d)
        best = simd.where(squares < least, numbers, best)
        least = simd.minimum(squares, least)
        numbers = numbers + LANES
    return int(simd.lane_min(simd.where(least == simd.lane_min(least), best, np.inf)))


@kernel
def diffuse_rows(
    points: Array,
    alphas: Array,
    top: int,
    choices: Array,
    limits: Array,
    errors: Array,
    indices: Array,
) -> None:
    """Choose the entries for a strip of rows that starts at `top`, in alternating directions.

    `choices[0]` has the palette by channel and `choices[1]` the part that opaque pixels may take.
    An entry passes on an error no longer than its limit. `errors` carries over between strips.
    """
    width = points.shape[1]
    zero = simd.splat(np.float32(0), 4)
    for row in range(len(points)):
        here = (top + row) % 2
        below = 1 - here
        step = 1 - 2 * here
        for x in range(width + 2):
            simd.store(errors, (below, x, 0), zero)
        ahead = zero
        for visited in range(width):
            x = width - 1 - visited if here else visited
            if alphas[row, x] == 0:
                indices[top + row, x] = len(limits) - 1
                ahead = zero
                continue
            color = simd.load_first(points, (row, x, 0), 4, points.shape[2])
            wanted = color + simd.load(errors, (here, x + 1, 0), 4) + ahead
            simd.store(errors, (here, x + 1, 0), wanted)
            entry = _nearest_entry(errors[here, x + 1], choices, int(alphas[row, x] == 255))
            indices[top + row, x] = entry
            chosen = choices[0, :, entry]
            error = wanted - simd.vector_of((chosen[0], chosen[1], chosen[2], chosen[3]))
            square = simd.lane_sum(error * error)
            if square > limits[entry] * limits[entry]:
                error = error * (limits[entry] / math.sqrt(square))
            ahead = error * (7 / 16)
            for at, share in (x + 1 - step, 3 / 16), (x + 1, 5 / 16), (x + 1 + step, 1 / 16):
                total = simd.load(errors, (below, at, 0), 4) + error * share
                simd.store(errors, (below, at, 0), total)


_STRIP = 2**18  # pixels
_FAR = 1e6


def dither(pixels: Array, palette: Array, space: ColorPoints) -> Array:
    """Return each pixel's index. Transparent pixels take the last entry; opaque stays opaque."""
    height, width = pixels.shape[:2]
    entries = space.transform(palette)
    choices = np.zeros((2, 4, round_up(len(palette), LANES)), np.float32)
    choices[:, : entries.shape[1], : len(palette)] = entries.T
    choices[:, 0, len(palette) :] = choices[1, 0, : len(palette)][palette[:, 3] < 255] = _FAR
    # Colours beyond the palette's reach would pile up error, which then bleeds far into others.
    distances = np.sort(np.linalg.norm(entries[:, None] - entries, axis=2), axis=1)
    limits = np.ascontiguousarray(distances[:, min(3, len(palette) - 1)])
    indices = np.empty((height, width), np.uint8)
    errors = np.zeros((2, width + 2, 4), np.float32)
    step = -(-_STRIP // width)
    for top in range(0, height, step):
        strip = pixels[top : top + step]
        points = space.transform(strip.reshape(-1, 4)).reshape(len(strip), width, -1)
        diffuse_rows(points, strip[..., 3].copy(), top, choices, limits, errors, indices)
    return indices
