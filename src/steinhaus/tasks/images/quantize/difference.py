"""How far an image is from its original."""

import math
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.tasks.images.spaces import LAB

MEASURED_PIXELS = 2**20


class Difference(NamedTuple):
    mean_delta_e: float
    psnr: float


def ciede2000(first: Array, second: Array) -> Array:
    """Return the differences between CIELAB colours, with the channel on the first axis.

    Sharma, Wu and Dalal, "The CIEDE2000 color-difference formula", Color Research and Application
    30, 2005.
    """

    def vividness(chroma: Array) -> Array:
        return np.sqrt(chroma**7 / (chroma**7 + 25.0**7))

    def wave(multiple: int, degrees: float) -> Array:
        return np.cos(multiple * hue + math.radians(degrees))

    stretch = 1.5 - vividness((np.hypot(*first[1:]) + np.hypot(*second[1:])) / 2) / 2
    (chroma_1, hue_1), (chroma_2, hue_2) = (
        (np.hypot(stretch * a, b), np.arctan2(b, stretch * a)) for _, a, b in (first, second)
    )
    turn = (hue_2 - hue_1 + math.pi) % math.tau - math.pi
    chroma, hue = (chroma_1 + chroma_2) / 2, (hue_1 + turn / 2) % math.tau
    weight = 1 - 0.17 * wave(1, -30) + 0.24 * wave(2, 0) + 0.32 * wave(3, 6) - 0.2 * wave(4, -63)
    off_middle = ((first[0] + second[0]) / 2 - 50) ** 2
    in_lightness = (second[0] - first[0]) / (1 + 0.015 * off_middle / np.sqrt(20 + off_middle))
    in_chroma = (chroma_2 - chroma_1) / (1 + 0.045 * chroma)
    in_hue = 2 * np.sqrt(chroma_1 * chroma_2) * np.sin(turn / 2) / (1 + 0.015 * chroma * weight)
    blueness = np.exp(-(((np.degrees(hue) - 275) / 25) ** 2))
    rotation = -2 * vividness(chroma) * np.sin(math.pi / 3 * blueness)
    return np.sqrt(in_lightness**2 + in_chroma**2 + in_hue**2 + rotation * in_chroma * in_hue)


def shown_on(pixels: Array, background: int) -> Array:
    """Return RGBA pixels as they look on a grey background."""
    if pixels[..., 3].min() == 255:
        return pixels[..., :3]
    alpha = pixels[..., 3:].astype(np.uint16)
    return ((pixels[..., :3] * alpha + background * (255 - alpha) + 127) // 255).astype(np.uint8)


def measure_difference(pixels: Array, indices: Array, palette: Array) -> Difference:
    """Compare RGBA pixels with their entries, on a sample if there are over `MEASURED_PIXELS`.

    What is not opaque is judged on black and on white.
    """
    pixels, indices = pixels.reshape(-1, 4), indices.reshape(-1)
    if len(pixels) > MEASURED_PIXELS:
        sample = np.sort(np.random.default_rng(0).integers(len(pixels), size=MEASURED_PIXELS))
        pixels, indices = pixels[sample], indices[sample]
    errors = []
    for background in (0,) if pixels[:, 3].min() == 255 else (0, 255):
        before, after = shown_on(pixels, background), shown_on(palette, background)[indices]
        delta_e = ciede2000(LAB.planes(before), LAB.planes(after)).mean(dtype=np.float64)
        errors.append((delta_e, np.square(before.astype(np.int32) - after).mean()))
    delta_e, square = np.mean(errors, axis=0).tolist()
    return Difference(delta_e, 10 * math.log10(255**2 / square) if square else math.inf)
