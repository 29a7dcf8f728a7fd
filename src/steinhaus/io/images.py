"""Images as upright 8-bit sRGB with alpha, whatever form they were stored in."""

import io
import os
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from steinhaus.base.arrays import Array, PathLike
from steinhaus.base.errors import InputError, quoted, reading_as
from steinhaus.io.image_samples import StoredSamples, allowing_grey_tiffs, load_pixels

ImageSource = PathLike | Image.Image | Array

MOST_PIXELS = 120_000_000
LONGEST_SIDE = 65_535
# Pillow knows more, some of which it hands to an interpreter.
_FORMATS = "PNG", "JPEG", "GIF", "TIFF", "BMP", "PPM", "WEBP", "AVIF", "JPEG2000"
ENDINGS = {".png", ".jpg", ".jpeg", ".gif", ".tif", ".tiff", ".bmp", ".ppm", ".pgm", ".webp"}
ENDINGS |= {".avif", ".jp2"}
_DISPLAY_GAMMA = 2.2
_ROUNDED = "16-bit values were rounded to 8 bits."
# Pillow reduces these to 8 bits without telling how many they had.
_UNKNOWN_DEPTH = "AVIF", "JPEG2000"
_PROFILE_MODES = {"RGB ": "RGB", "GRAY": "L", "CMYK": "CMYK"}


@dataclass
class DecodedImage:
    """An image whose `pixels` are a uint8 array of shape (height, width, 4).

    `is_exact` says that they hold all of the source's values, none of them rounded or converted.
    """

    pixels: Array = field(init=False)
    notes: list[str] = field(default_factory=list)
    dpi: tuple[float, float] | None = None
    is_exact: bool = True

    def note_loss(self, note: str) -> None:
        self.notes.append(note)
        self.is_exact = False


def paths_of(source: ImageSource) -> list[Path]:
    """Return the file behind a source, if there is one."""
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "filename", None)
    return [Path(name)] if name and Path(name).exists() else []


def read_image(source: ImageSource, stretch: bool = False) -> DecodedImage:
    """Read a file, a Pillow image or an array.

    With `stretch`, deep grey values that use little of their range are spread over all of it.
    """
    if isinstance(source, np.ndarray):
        return _from_array(source, stretch)
    if isinstance(source, Image.Image):
        with reading_as("image data"):
            _check_size(*source.size)
            return _from_pillow(source, stretch)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"give a path, a Pillow image or an array, not {type(source).__name__}")
    if not Path(source).is_file():
        raise InputError(f"there is no file {os.fspath(source)!r}; give the path of an image")
    with reading_as("image data"):
        with _open(source) as image:
            _check_size(*image.size)
            image.verify()  # decoding skips a PNG's checksums
        with _open(source) as image:
            is_one = not getattr(image, "is_animated", False) or image.format == "MPO"
            decoded = _from_pillow(image, stretch)
    if not is_one:
        decoded.note_loss("The file has several frames or pages; only the first is used.")
    return decoded


def shown_size(path: Path) -> tuple[int, int] | None:
    """Return the upright width and height from the header, or None if it cannot be read."""
    try:
        with warnings.catch_warnings(action="ignore"), reading_as("image"), _open(path) as image:
            # A PNG would be decoded in search of its EXIF data.
            exif = image.getexif() if "exif" in image.info else {}
            is_turned = exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            return (image.height, image.width) if is_turned else image.size
    except InputError:
        return None


def _open(path: PathLike) -> Image.Image:
    Image.init()
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            allowing_grey_tiffs(),
        ):
            image = Image.open(path, formats=[name for name in _FORMATS if name in Image.OPEN])
    except Image.DecompressionBombError:
        raise InputError(f"the image has over {MOST_PIXELS:,} pixels; scale it down") from None
    except UnidentifiedImageError:
        raise InputError(
            f"{quoted(Path(path).name)} is damaged, or not an image in a known format "
            f"({', '.join(_FORMATS)}); export it as PNG"
        ) from None
    except PermissionError:
        raise InputError(f"{os.fspath(path)!r} may not be read; check its permissions") from None
    return image


def _check_size(width: int, height: int) -> None:
    if width * height == 0:
        raise InputError("the image has no pixels")
    if width * height > MOST_PIXELS or max(width, height) > LONGEST_SIDE:
        raise InputError(
            f"the image has {width:,} x {height:,} pixels, and the limit is {MOST_PIXELS:,} in all "
            f"and {LONGEST_SIDE:,} a side; scale it down"
        )


def _from_array(values: Array, stretch: bool) -> DecodedImage:
    n_channels = values.shape[2] if values.ndim == 3 else 1
    if values.ndim not in (2, 3) or not 1 <= n_channels <= 4 or values.dtype.kind not in "buif":
        raise InputError(
            "an image is an array of numbers of shape (height, width) or (height, width, 1 to 4), "
            f"not of {values.dtype} and {values.shape}"
        )
    _check_size(values.shape[1], values.shape[0])
    decoded = DecodedImage()
    levels = _eight_bits(values, decoded, stretch and n_channels == 1)
    image = Image.fromarray(levels.reshape(values.shape[:2]) if n_channels == 1 else levels)
    decoded.pixels = np.asarray(image.convert("RGBA"))
    return decoded


def _eight_bits(values: Array, decoded: DecodedImage, stretch: bool) -> Array:
    if values.dtype == np.uint8:
        return values
    low, high = float(values.min()), float(values.max())
    if not np.isfinite(high - low):
        raise InputError("the image holds NaN or infinity; replace those values")
    is_16_bit = values.dtype.kind == "u" and values.itemsize == 2
    whites = [65535] if is_16_bit else [255, 65535] if values.dtype.kind in "iu" else [1, 255]
    black, white = 0.0, next((white for white in whites if high <= white), np.inf)
    if low < 0 or white == np.inf or (stretch and 0 < high - low < white / 4):
        black, white = low, high if high > low else low + max(1, abs(low))
        decoded.note_loss(f"Values from {low:g} to {high:g} were spread from black to white.")
    elif white == 65535:
        decoded.notes.append(_ROUNDED)
    scaled = (values - np.float64(black)) * (255 / (white - black))
    levels: Array = np.rint(scaled)
    scaled -= levels
    decoded.is_exact &= bool(max(scaled.max(), -scaled.min()) < 1e-4)  # as float32 holds 1 / 255
    return levels.astype(np.uint8)


def _from_pillow(image: Image.Image, stretch: bool) -> DecodedImage:
    is_plain = image.format not in _UNKNOWN_DEPTH and image.mode not in ("LAB", "YCbCr", "HSV")
    decoded, stored = DecodedImage(is_exact=is_plain), StoredSamples(image)
    load_pixels(image)
    info, orientation = dict(image.info), image.getexif().get(ExifTags.Base.Orientation, 1)
    opaque = stored.opaque_pixels(image)
    if (values := stored.grey_values(image)) is not None:
        levels = _eight_bits(values, decoded, stretch)
        image = Image.fromarray(255 - levels if stored.is_inverted else levels)
    elif stored.bits > 8:
        decoded.note_loss(_ROUNDED)
    if opaque is not None:
        image = image.convert("RGB" if image.mode == "RGB" else "L")
        image.putalpha(Image.fromarray(opaque))
    image, dpi = _in_srgb(image, info, decoded), info.get("dpi")
    if orientation in range(2, 9):
        image.getexif()[ExifTags.Base.Orientation] = orientation
        image = ImageOps.exif_transpose(image)
        dpi = dpi[::-1] if dpi and orientation > 4 else dpi
        decoded.notes.append("The image was turned upright, as its EXIF data asks.")
    decoded.pixels = np.asarray(image)
    if dpi and all(1 < float(value) < 1e6 for value in dpi):
        decoded.dpi = float(dpi[0]), float(dpi[1])
    return decoded


def _in_srgb(
    image: Image.Image, info: dict[str | tuple[int, int], Any], decoded: DecodedImage
) -> Image.Image:
    plain = image.convert("RGBA")
    if info.get("icc_profile") and image.mode != "LAB":
        try:
            return _through_profile(image, plain, info["icc_profile"], decoded)
        except (OSError, KeyError, TypeError, ImageCms.PyCMSError):
            decoded.notes.append("The colour profile is damaged or does not fit, and was ignored.")
    if image.mode == "CMYK":
        decoded.note_loss("CMYK without a colour profile was converted by the plain formula.")
    power = 1 / (_DISPLAY_GAMMA * (info.get("gamma") or np.inf))
    if power and abs(power - 1) > 0.02 and "srgb" not in info:
        decoded.note_loss(
            f"Colours were converted from a gamma of {1 / info['gamma']:.2g} to sRGB."
        )
        curve = [round(255 * (level / 255) ** power) for level in range(256)]
        return plain.point([*curve, *curve, *curve, *range(256)])
    return plain


def _through_profile(
    image: Image.Image, plain: Image.Image, content: bytes, decoded: DecodedImage
) -> Image.Image:
    profile = ImageCms.ImageCmsProfile(io.BytesIO(content))
    mode = _PROFILE_MODES[profile.profile.xcolor_space]
    is_grey = Image.getmodebase(image.mode) == "L" and image.mode not in ("P", "PA")
    if (mode == "CMYK") != (image.mode == "CMYK") or (mode == "L" and not is_grey):
        raise KeyError(mode)
    transform = ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), mode, "RGB")
    if mode == "RGB":
        # The many profiles that describe sRGB differ by rounding, which must not alter pixels.
        probe = np.indices((16, 16, 16), np.uint8).T.reshape(64, 64, 3) * 17
        seen = np.asarray(transform.apply(Image.fromarray(probe)), np.int16)
        if np.abs(seen - probe).max() <= 1:
            return plain
    converted = transform.apply(image if image.mode == mode else plain.convert(mode))
    converted.putalpha(plain.getchannel("A"))
    name = quoted(profile.profile.profile_description or "without a name")
    decoded.note_loss(f"Colours were converted from the profile {name} to sRGB.")
    return converted


def indexed_image(indices: Array, palette: Array) -> Image.Image:
    """Return an image of mode "P" from uint8 indices and RGBA entries."""
    image = Image.fromarray(indices)
    image.putpalette(palette[:, :3].tobytes())
    alphas = palette[:, 3]
    translucent = np.flatnonzero(alphas < 255)
    if len(translucent) == 1 and alphas[translucent[0]] == 0:
        image.info["transparency"] = int(translucent[0])  # the only form that GIF has
    elif len(translucent):
        image.info["transparency"] = alphas[: translucent[-1] + 1].tobytes()
    return image
