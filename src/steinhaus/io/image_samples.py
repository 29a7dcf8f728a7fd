"""What a file's samples mean where Pillow hands them over as stored, or keeps only part of them."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, TiffImagePlugin
from PIL.ExifTags import Base as Tag

from steinhaus.base.arrays import Array

_WHITE_IS_ZERO, _BLACK_IS_ZERO = 0, 1
_UNSIGNED, _SIGNED = (1,), (2,)
_IN_NATIVE_ORDER = {"I;16BS": "I;16NS", "I;32BS": "I;32NS", "F;32BF": "F;32NF"}
_PNG_BITS = {"1": 1, "L;2": 2, "L;4": 4}


@contextlib.contextmanager
def allowing_grey_tiffs() -> Iterator[None]:
    """Let Pillow open the grey TIFFs that differ from those it knows in sign or in what zero is."""
    modes = TiffImagePlugin.OPEN_INFO
    twins = {
        (order, other_meaning, other_kind, fill, bits, extra): mode
        for (order, meaning, kind, fill, bits, extra), mode in list(modes.items())
        if meaning == _BLACK_IS_ZERO and not extra
        for other_meaning in (_WHITE_IS_ZERO, _BLACK_IS_ZERO)
        for other_kind in ([_SIGNED, _UNSIGNED] if (kind, bits) == (_SIGNED, (32,)) else [kind])
    }
    added = twins.keys() - modes.keys()
    modes.update({key: twins[key] for key in added})
    try:
        yield
    finally:
        for key in added:
            modes.pop(key, None)


def load_pixels(image: Image.Image) -> None:
    """Load an image. Pillow would swap bytes that libtiff has already put into native order."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        for number, tile in enumerate(image.tile):
            if tile.codec_name == "libtiff" and isinstance(tile.args, tuple):
                layout, *rest = tile.args
                image.tile[number] = tile._replace(
                    args=(_IN_NATIVE_ORDER.get(layout, layout), *rest)
                )
    image.load()


class StoredSamples:
    """The header's facts about an image's samples. Make it before the image is loaded.

    Attributes
    ----------
    bits : int
        Of each sample, or 8 if the format does not tell.
    is_inverted : bool
        Whether the values that `grey_values` gives fall from black to white.
    """

    def __init__(self, image: Image.Image) -> None:
        self._image = image
        self._tags = getattr(image, "tag_v2", {})
        self._is_signed = self._tags.get(Tag.SampleFormat) == _SIGNED
        self.bits: int = max(self._tags.get(Tag.BitsPerSample, (8,)))
        if image.format in ("PNG", "PPM"):
            with self._reopened() as fresh:
                tiles = getattr(fresh or image, "tile", None)
                self.bits = _bits_of(tiles[0].args) if tiles else 8
        is_white = self._tags.get(Tag.PhotometricInterpretation) == _WHITE_IS_ZERO
        self.is_inverted = is_white and (self.bits > 8 or self._is_signed)  # Pillow does the rest

    def _reopened(self) -> contextlib.AbstractContextManager[ImageFile.ImageFile | None]:
        name = getattr(self._image, "filename", None)
        if not (name and Path(name).is_file()):
            return contextlib.nullcontext()
        return Image.open(name, formats=["PNG", "PPM"])

    def grey_values(self, image: Image.Image) -> Array | None:
        """Return the numbers of a grey image that has other values than 0 to 255."""
        if image.mode == "L" and self._is_signed:
            return np.asarray(image).view(np.int8)
        if image.mode[0] not in "IF":
            return None
        values = np.asarray(image)
        if image.mode == "I" and self._image.format in ("PNG", "PPM"):
            return values.astype(np.uint16)
        if image.mode == "I" and self._tags and not self._is_signed:
            return values.view(np.uint32)
        if self._tags and self.bits == 12:
            return np.rint(values * (65535 / 4095)).astype(np.uint16)
        return values

    def opaque_pixels(self, image: Image.Image) -> Array | None:
        """Return which pixels differ from the one grey or colour that stands for transparency."""
        if "transparency" not in image.info or image.mode not in ("1", "L", "I", "I;16", "RGB"):
            return None
        key = np.array(image.info["transparency"])
        values = np.asarray(image.convert("L") if image.mode == "1" else image)
        if self.bits < 8 or image.mode == "1":
            white = 1 if image.mode == "1" else 2**self.bits - 1
            key = (key & white) * (255 // white)
        elif self.bits == 16 and image.mode == "RGB":
            with self._reopened() as fresh:
                if fresh is None or fresh.size != image.size:
                    key >>= 8
                else:  # read in the other byte order, the file gives the bytes that Pillow drops
                    fresh.tile = [tile._replace(args="RGB;16L") for tile in fresh.tile]
                    values = values.astype(np.uint16) << 8 | np.asarray(fresh)
        differs: Array = (np.atleast_3d(values) != key).any(axis=2)
        return differs


def _bits_of(layout: object) -> int:
    """Return the bits that a decoder's arguments imply: a raw mode, or one with a highest value."""
    if isinstance(layout, tuple):
        return 16 if isinstance(layout[-1], int) and layout[-1] > 255 else 8
    return 16 if ";16" in str(layout) else _PNG_BITS.get(str(layout), 8)
