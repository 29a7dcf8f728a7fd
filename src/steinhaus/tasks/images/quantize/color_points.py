"""RGBA colours as points to cluster, and back."""

import itertools

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.tasks.images.spaces import ColorSpace

_NEIGHBOURS = np.array(list(itertools.product((0, -1, 1), repeat=3)))


class ColorPoints:
    """A colour space, with a fourth axis for opacity if `has_alpha`.

    A colour's offset from middle grey shrinks with its opacity. A squared distance is then the
    mean of those on a black and on a white background.
    """

    def __init__(self, space: ColorSpace, has_alpha: bool) -> None:
        self.space = space
        self.has_alpha = has_alpha
        black, white = space.planes(np.array([[0, 0, 0], [255, 255, 255]], np.uint8)).T
        self._middle = (black + white) / 2
        self._opaque = np.linalg.norm(white - black) / 2

    def transform(self, colors: Array) -> Array:
        """Return rows of uint8 RGBA as float32 rows."""
        points = np.empty((len(colors), 3 + self.has_alpha), np.float32)
        self.space.fill(points.T[:3], colors)
        if self.has_alpha:
            points[:, :3] -= self._middle
            points[:, 3] = self._opaque
            points *= colors[:, 3:] / np.float32(255)
        return points

    def nearest_colors(self, points: Array, is_grey: bool) -> Array:
        """Return the 8-bit colours nearest to the points, which plain rounding often misses."""
        candidates = np.full((len(points), len(_NEIGHBOURS), 4), 255, np.uint8)
        solid = points
        if self.has_alpha:
            opacity = points[:, 3:] / self._opaque
            candidates[..., 3] = np.rint(255 * opacity).clip(1, 255)
            solid = points[:, :3] / opacity + self._middle
        levels = self.space.colors(solid)[:, None] + _NEIGHBOURS
        candidates[..., :3] = (levels[..., 1:2] if is_grey else levels).clip(0, 255)
        converted = self.transform(candidates.reshape(-1, 4)).reshape(*candidates.shape[:2], -1)
        best = np.square(converted - points[:, None]).sum(axis=2).argmin(axis=1)
        return candidates[np.arange(len(points)), best]
