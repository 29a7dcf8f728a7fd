"""Cutting an image into regions in one call."""

import functools
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from PIL import Image

from steinhaus.base.arrays import Array, PathLike
from steinhaus.base.checks import check_integer, check_seed
from steinhaus.base.errors import InputError, counted, option
from steinhaus.base.public import public
from steinhaus.base.threads import default_thread_count, run_tasks
from steinhaus.io.display import image_html
from steinhaus.io.images import ImageSource, indexed_image, paths_of, read_image
from steinhaus.io.outputs import Outputs, plan_folder
from steinhaus.tasks.images.segment import painting
from steinhaus.tasks.images.segment.foreground import find_foreground
from steinhaus.tasks.images.segment.regions import cluster_pixels
from steinhaus.tasks.images.segment.superpixels import find_superpixels
from steinhaus.tasks.images.spaces import hex_codes

_DEFAULT_K = 5
_MOST_CLUSTERS = 255
_MOST_SUPERPIXELS = 65_535
_MOST_COMPACTNESS = 10_000
_NEARLY_ALL = 0.98  # an image with rounded corners is no cut-out


@public
@dataclass(frozen=True, eq=False)
class Segmentation:
    """The regions of an image. A notebook shows the overlay.

    Attributes
    ----------
    labels : int32 array of shape (height, width)
        From 0, and -1 for transparent pixels. Clusters are numbered by falling size, and
        superpixels from the top.
    foreground : bool array of shape (height, width), or None
    original : uint8 array of shape (height, width, 4)
        The input as it was read: upright, in sRGB.
    method : {"clusters", "superpixels"}
    notes : list of str
    """

    labels: Array = field(repr=False)
    foreground: Array | None = field(repr=False)
    original: Array = field(repr=False)
    method: str
    compactness: float
    notes: list[str]

    @functools.cached_property
    def _regions(self) -> painting.RegionColors:
        return painting.describe_regions(self.original, self.labels)

    @property
    def colors(self) -> Array:
        """Each region's mean colour, taken in CIELAB, as a row of uint8 sRGB."""
        return self._regions.colors

    @property
    def shares(self) -> Array:
        """Each region's share of the visible pixels."""
        return self._regions.sizes / self._regions.sizes.sum()

    @property
    def color_error(self) -> float:
        """The root of the mean squared CIELAB distance from pixels to their region's colour."""
        return self._regions.error

    @property
    def label_image(self) -> Image.Image:
        """An image of the labels, in which transparent pixels have the next number.

        Up to 255 regions it is indexed and shows their mean colours; beyond, it is 16-bit grey.
        """
        n_regions = len(self.colors)
        values = np.where(self.labels < 0, n_regions, self.labels)
        has_hidden = bool(self.labels.min() < 0)
        if n_regions <= _MOST_CLUSTERS:
            palette = np.zeros((n_regions + has_hidden, 4), np.uint8)
            palette[:n_regions, :3], palette[:n_regions, 3] = self.colors, 255
            return indexed_image(values.astype(np.uint8), palette)
        image = Image.fromarray(values.astype(np.uint16))
        if has_hidden:
            image.info["transparency"] = n_regions
        return image

    @property
    def overlay(self) -> Image.Image:
        """The image with its clusters tinted, or its superpixels outlined."""
        paint = painting.tinted if self.method == "clusters" else painting.outlined
        image = Image.fromarray(paint(self.original, self.labels))
        return image if self.original[..., 3].min() < 255 else image.convert("RGB")

    def summary(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        regions = zip(hex_codes(self.colors), self.shares.tolist(), strict=True)
        return {
            "width": self.labels.shape[1],
            "height": self.labels.shape[0],
            "method": self.method,
            "k": len(self.colors),
            "compactness": self.compactness,
            "color_error": self.color_error,
            "foreground_share": None if self.foreground is None else float(self.foreground.mean()),
            "regions": [{"hex": code, "share": share} for code, share in regions],
            "notes": self.notes,
        }

    def _repr_html_(self) -> str:
        return image_html(self.overlay, f"The image's {self.method}")


def segment_image(
    image: ImageSource,
    k: int | None = None,
    *,
    superpixels: int | None = None,
    compactness: float = 10.0,
    foreground: bool = False,
    seed: int = 0,
    out: PathLike | None = None,
    force: bool = False,
    progress: Callable[[str], object] = lambda step: None,
) -> Segmentation:
    """Cluster an image's pixels by colour and position, as `steinhaus segment` does.

    Parameters
    ----------
    k : int, default=5
        The number of clusters, at most 255. A cluster need not be connected.
    superpixels : int, optional
        In place of k, the number of connected regions, found by SLIC.
    compactness : float
        The CIELAB difference that counts as much as the width of a region. 0 ignores position.
    foreground : bool
        Whether also to tell the subject from the background.
    out : path, optional
        The folder for labels.png, overlay.png and foreground.png.
    force : bool
        Replace outputs that were changed, or that steinhaus did not write.
    image, seed, progress
        As in `quantize_image`.

    Examples
    --------
    >>> import numpy as np
    >>> pixels = np.array([[10, 12, 11, 200], [12, 10, 210, 205]], np.uint8)
    >>> segment_image(pixels, k=2).labels.tolist()
    [[0, 0, 0, 1], [0, 0, 1, 1]]
    """
    if superpixels is None:
        count = check_integer("k", _DEFAULT_K if k is None else k, 1, _MOST_CLUSTERS)
    elif k is None:
        count = check_integer("superpixels", superpixels, 1, _MOST_SUPERPIXELS)
    else:
        raise InputError(f"give either {option('k')} or {option('superpixels')}, not both")
    if not isinstance(compactness, Real) or not 0 <= compactness <= _MOST_COMPACTNESS:
        raise InputError(
            f"{option('compactness')} must be from 0 to {_MOST_COMPACTNESS:,}, not {compactness!r}"
        )
    seed = check_seed(seed)
    compactness = float(compactness)
    names = ["overlay.png", "labels.png", "foreground.png"][: 3 if foreground else 2]
    outputs = plan_folder(out, "segment", names, paths_of(image), force)
    progress("Reading")
    picture = read_image(image, stretch=True)
    pixels, notes = picture.pixels, picture.notes
    if not pixels[..., 3].any():
        raise InputError("every pixel is transparent; give an image with something to see")
    progress("Clustering")
    if superpixels is None:
        method, labels = "clusters", cluster_pixels(pixels, count, compactness, seed)
    else:
        method, labels = "superpixels", find_superpixels(pixels, count, compactness)
    if (n_found := int(labels.max()) + 1) > _MOST_SUPERPIXELS:
        raise InputError(f"transparency cuts the image into {n_found:,} islands; use {option('k')}")
    if n_found != count:
        cause = "transparency cuts off islands" if n_found > count else "the image has no more"
        notes.append(f"Found {counted(n_found, 'region')}, not {count:,}: {cause}.")
    mask = _foreground(pixels, seed, notes) if foreground else None
    result = Segmentation(labels, mask, pixels, method, compactness, notes)
    if outputs:
        progress("Writing")
        _write(result, outputs, names)
    return result


def _foreground(pixels: Array, seed: int, notes: list[str]) -> Array:
    mask = pixels[..., 3] >= 128
    if 0 < mask.mean() < _NEARLY_ALL:
        notes.append("The image has transparency, so its foreground is what is mostly opaque.")
        return mask
    mask = find_foreground(pixels, seed) & (pixels[..., 3] > 0)
    if not mask.any():
        notes.append("Nothing stands out from the background, so the foreground is empty.")
    return mask


def _write(result: Segmentation, outputs: Outputs, names: list[str]) -> None:
    def encoded(index: int, _: int) -> bytes:
        content = io.BytesIO()
        if names[index] == "overlay.png":  # a photo shrinks little for much more time
            result.overlay.save(content, "PNG", compress_level=1)
        elif names[index] == "labels.png":
            result.label_image.save(content, "PNG")
        elif result.foreground is not None:
            Image.fromarray(result.foreground * np.uint8(255)).save(content, "PNG")
        return content.getvalue()

    # The threads touch no file, as one may run on after Ctrl-C has cleared the scratch folder.
    contents = run_tasks(encoded, len(names), default_thread_count())
    with outputs.staged() as scratch:
        for name, content in zip(names, contents, strict=True):
            (scratch / name).write_bytes(content)
