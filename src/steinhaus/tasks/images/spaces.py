"""Colour spaces in which to cluster. Colours are arrays whose first axis is the channel.

Products with matrices are spelled out, as BLAS may round by the number of its threads.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.threads import default_thread_count, run_tasks

_BLOCK = 2**15  # colours whose intermediate values stay in the cache

# IEC 61966-2-1, with each row divided by the white point.
_TO_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
_TO_XYZ /= _TO_XYZ.sum(axis=1, keepdims=True)
_KNEE = 6 / 29

# Ottosson, "A perceptual color space for image processing", 2020.
_TO_CONES = np.array(
    [
        [0.4122214708, 0.5363325363, 0.0514459929],
        [0.2119034982, 0.6806995451, 0.1073969566],
        [0.0883024619, 0.2817188376, 0.6299787005],
    ]
)
_TO_OKLAB = 100 * np.array(
    [
        [0.2104542553, 0.7936177850, -0.0040720468],
        [1.9779984951, -2.4285922050, 0.4505937099],
        [0.0259040371, 0.7827717662, -0.8086757660],
    ]
)

# CIEDE2000 divides differences by 1 + 0.015 |L - 50| in lightness, nearly, and by 1 + 0.045 C in
# chroma. It stretches a* by up to 1.5, the more the greyer a colour is.
_LIGHTNESS_SLOPE, _CHROMA_SLOPE, _RED_STRETCH = 0.015, 0.045, 1.35


def _to_linear(levels: Array) -> Array:
    return np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)


_LINEAR = _to_linear(np.arange(256) / 255).astype(np.float32)


def _to_levels(linear: Array) -> Array:
    linear = np.clip(linear, 0, 1)
    return 255 * np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def _transform(matrix: Array, channels: Array) -> Array:
    first, second, third = channels
    return np.stack([a * first + b * second + c * third for a, b, c in matrix.tolist()])


def _cube_root(values: Array) -> Array:
    # NumPy has vector code for these two on any processor, and for its cube root on few.
    return np.exp(np.log(np.maximum(values, 1e-30)) / 3)


def _to_lab(rgb: Array) -> Array:
    xyz = _transform(_TO_XYZ, _LINEAR.take(rgb))
    x, y, z = np.where(xyz > _KNEE**3, _cube_root(xyz), xyz / (3 * _KNEE**2) + 4 / 29)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def _from_lab(lab: Array) -> Array:
    y = (lab[0] + 16) / 116
    roots = np.stack([y + lab[1] / 500, y, y - lab[2] / 200])
    xyz = np.where(roots > _KNEE, roots**3, 3 * _KNEE**2 * (roots - 4 / 29))
    return _to_levels(_transform(np.linalg.inv(_TO_XYZ), xyz))


def _scale_radially(lab: Array, change: Callable[[Array], Array]) -> Array:
    """Apply `change` to the distance from middle grey in lightness, and to that in chroma."""
    lightness = _LIGHTNESS_SLOPE * np.abs(lab[:1])
    chroma = _CHROMA_SLOPE * np.sqrt(lab[1] ** 2 + lab[2] ** 2)
    for part, length in (lab[:1], lightness), (lab[1:], chroma):
        length += 1e-20  # avoids 0 / 0
        part *= change(length) / length
    return lab


def _to_perceptual(rgb: Array) -> Array:
    """Warp CIELAB so that short distances are close to CIEDE2000, by integrating its weights.

    The idea is that of Cui, Luo, Rigg, Roesler and Witt, "Uniform colour spaces based on the DIN99
    colour-difference formula", Color Research and Application 27, 2002.
    """
    lab = _to_lab(rgb)
    lab[0] -= 50
    lab[1] *= _RED_STRETCH
    return _scale_radially(lab, np.log1p)


def _from_perceptual(points: Array) -> Array:
    lightness, a, b = _scale_radially(points.copy(), np.expm1)
    return _from_lab(np.stack([lightness + 50, a / _RED_STRETCH, b]))


def _to_oklab(rgb: Array) -> Array:
    return _transform(_TO_OKLAB, _cube_root(_transform(_TO_CONES, _LINEAR.take(rgb))))


def _from_oklab(points: Array) -> Array:
    cones = _transform(np.linalg.inv(_TO_OKLAB), points) ** 3
    return _to_levels(_transform(np.linalg.inv(_TO_CONES), cones))


class ColorSpace(NamedTuple):
    """`forward` takes uint8 sRGB to float32 points; `backward` gives levels from 0 to 255."""

    forward: Callable[[Array], Array]
    backward: Callable[[Array], Array]

    def fill(self, planes: Array, pixels: Array) -> Array:
        """Write `pixels`, of shape (n, ..., 3 or more), into `planes`, of shape (3, n, ...)."""
        step = max(1, _BLOCK * len(pixels) * pixels.shape[-1] // max(pixels.size, 1))

        def convert(block: int, _: int) -> None:
            span = slice(block * step, (block + 1) * step)
            planes[:, span] = self.forward(np.moveaxis(pixels[span, ..., :3], -1, 0))

        run_tasks(convert, -(-len(pixels) // step), default_thread_count())
        return planes

    def planes(self, pixels: Array) -> Array:
        return self.fill(np.empty((3, *pixels.shape[:-1]), np.float32), pixels)

    def colors(self, points: Array) -> Array:
        """Return rows of points as rows of uint8 sRGB."""
        return np.rint(self.backward(points.T.astype(np.float64)).T).astype(np.uint8)


LAB = ColorSpace(_to_lab, _from_lab)
SPACES = {
    "perceptual": ColorSpace(_to_perceptual, _from_perceptual),
    "lab": LAB,
    "oklab": ColorSpace(_to_oklab, _from_oklab),
    "rgb": ColorSpace(lambda rgb: rgb.astype(np.float32), lambda points: np.clip(points, 0, 255)),
}


def hex_codes(colors: Array) -> list[str]:
    """
    >>> hex_codes(np.array([[255, 128, 0, 255], [1, 2, 3, 4]], np.uint8))
    ['#ff8000', '#01020304']
    """
    return ["#" + bytes(row[:3] if row[3:] == [255] else row).hex() for row in colors.tolist()]
