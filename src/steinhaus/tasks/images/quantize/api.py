"""Reducing an image to a palette in one call."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from steinhaus.base.arrays import Array, PathLike
from steinhaus.base.checks import check_choice, check_integer, check_seed
from steinhaus.base.public import public
from steinhaus.io.display import image_html
from steinhaus.io.images import ImageSource, indexed_image, paths_of, read_image
from steinhaus.io.outputs import plan_file
from steinhaus.tasks.images.quantize.difference import Difference, measure_difference
from steinhaus.tasks.images.quantize.palette import reduce_colors
from steinhaus.tasks.images.spaces import SPACES, hex_codes


@public
@dataclass(frozen=True, eq=False)
class QuantizedImage:
    """An image as indices into a palette. A notebook shows it.

    Attributes
    ----------
    indices : uint8 array of shape (height, width)
    palette : uint8 array of shape (colours, 4)
        sRGB and alpha, by falling share. Every entry is used.
    shares : array of shape (colours,)
        The share of the pixels that has each entry.
    original : uint8 array of shape (height, width, 4)
        The input as it was read: upright, in sRGB.
    notes : list of str
    is_read_exactly : bool
        False if reading rounded or converted the input's values, or left out frames.
    """

    indices: Array = field(repr=False)
    palette: Array = field(repr=False)
    shares: Array = field(repr=False)
    original: Array = field(repr=False)
    space: str
    dither: bool
    notes: list[str]
    is_read_exactly: bool = field(default=True, repr=False)

    @property
    def image(self) -> Image.Image:
        """A Pillow image of mode "P"."""
        return indexed_image(self.indices, self.palette)

    @property
    def hex(self) -> list[str]:
        """The palette as "#rrggbb", or "#rrggbbaa" where it is not opaque."""
        return hex_codes(self.palette)

    @functools.cached_property
    def _difference(self) -> Difference:
        return measure_difference(self.original, self.indices, self.palette)

    @property
    def mean_delta_e(self) -> float:
        """The mean CIEDE2000 difference from the original; from a sample, past a megapixel."""
        return self._difference.mean_delta_e

    @property
    def psnr(self) -> float:
        """The peak signal-to-noise ratio in dB, on the same pixels."""
        return self._difference.psnr

    @functools.cached_property
    def is_lossless(self) -> bool:
        """Whether every pixel that can be seen is as the input has it."""
        return self.is_read_exactly and all(
            (self.palette[indices] == row)[row[:, 3] > 0].all()
            for indices, row in zip(self.indices, self.original, strict=True)
        )

    def summary(self) -> dict[str, object]:
        """Return what `--json` prints."""
        entries = zip(self.hex, self.shares.tolist(), strict=True)
        return {
            "width": self.indices.shape[1],
            "height": self.indices.shape[0],
            "k": len(self.palette),
            "space": self.space,
            "dither": self.dither,
            "lossless": self.is_lossless,
            "mean_delta_e": self.mean_delta_e,
            "psnr": self.psnr if math.isfinite(self.psnr) else None,
            "palette": [{"hex": code, "share": share} for code, share in entries],
            "notes": self.notes,
        }

    def _repr_html_(self) -> str:
        return image_html(self.image, f"The image in {len(self.palette)} colours")


def quantize_image(
    image: ImageSource,
    k: int = 256,
    *,
    space: str = "perceptual",
    dither: bool = False,
    seed: int = 0,
    out: PathLike | None = None,
    force: bool = False,
    progress: Callable[[str], object] = lambda step: None,
) -> QuantizedImage:
    """Reduce an image to at most k colours, as `steinhaus quantize` does.

    Parameters
    ----------
    image : path, Pillow image or array
        An array has the shape (height, width) or (height, width, channels).
    k : int
        From 1 to 256. An image with no more colours than this keeps them exactly.
    space : {"perceptual", "lab", "oklab", "rgb"}
        Where distances are measured. The first follows CIEDE2000; the last gives the best PSNR.
    dither : bool
        Whether to trade bands for grain, by Floyd and Steinberg's error diffusion.
    seed : int
    out : path, optional
        The PNG or GIF file to write.
    force : bool
        Replace outputs that were changed, or that steinhaus did not write.
    progress : callable
        Gets the name of each step as it starts.

    Examples
    --------
    >>> import numpy as np
    >>> pixels = np.array([[[250, 0, 0], [254, 0, 0], [0, 0, 90], [252, 0, 0]]], np.uint8)
    >>> result = quantize_image(pixels, k=2)
    >>> result.hex, result.shares.tolist(), result.indices.tolist()
    (['#fc0000', '#00005a'], [0.75, 0.25], [[0, 0, 1, 0]])
    """
    k = check_integer("k", k, 1, 256)
    seed = check_seed(seed)
    space = check_choice("space", space, SPACES, any_case=True)
    suffix = None if out is None else Path(out).suffix.lower()
    outputs = plan_file(out, "quantize", [".png", ".gif"], paths_of(image), force)
    progress("Reading")
    picture = read_image(image)
    notes = picture.notes
    pixels = _with_binary_alpha(picture.pixels, notes) if suffix == ".gif" else picture.pixels
    progress("Choosing colours")
    indices, palette, counts = reduce_colors(pixels, k, SPACES[space], dither, seed)
    shares = counts / indices.size
    result = QuantizedImage(
        indices, palette, shares, picture.pixels, space, bool(dither), notes, picture.is_exact
    )
    if outputs:
        progress("Writing")
        with outputs.staged() as scratch:
            # Optimising would renumber a GIF's palette.
            result.image.save(scratch, optimize=False, interlace=False, dpi=picture.dpi)
    return result


def _with_binary_alpha(pixels: Array, notes: list[str]) -> Array:
    """Return the pixels with the only transparency that GIF has: one transparent colour."""
    alpha = pixels[..., 3:]
    if ((alpha > 0) & (alpha < 255)).any():
        notes.append("GIF has no partial transparency, so alpha was rounded. PNG keeps it.")
    return (pixels | np.array([0, 0, 0, 255], np.uint8)) * (alpha >= 128)
