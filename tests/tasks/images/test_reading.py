import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, PngImagePlugin

from steinhaus import InputError, quantize_image
from steinhaus.io.images import read_image

RAMP = np.arange(256, dtype=np.uint8).reshape(8, 32)
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.fixture
def through(tmp_path):
    def through(image, suffix="png", **options):
        image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
        image.save(tmp_path / f"image.{suffix}", **options)
        return read_image(tmp_path / f"image.{suffix}")

    return through


def profile(space, kind, connection, tags):
    """An ICC profile of version 2 with just these tags."""
    table, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, content in tags.items():
        table += name + struct.pack(">II", start + len(body), len(content))
        body += content
    header = struct.pack(">I4x4s", start + len(body), b"\2\x10") + kind + space + connection
    return (header + bytes(12) + b"acsp").ljust(128, b"\0") + table + body


def png(width, height, bits=8, color_type=2, chunks=(b"IDAT",)):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, bits, color_type, 0, 0, 0)
    chunks = header, *chunks, b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp", "ppm", "webp"])
def test_formats(through, photo, suffix):
    picture = through(photo, suffix, lossless=True)
    np.testing.assert_array_equal(picture.pixels[..., :3], photo)
    assert picture.pixels[..., 3].min() == 255 and picture.notes == []


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(through, photo, suffix, orientation):
    upright, exif = photo[:20, :30], Image.Exif()
    exif[0x0112] = orientation
    stored = upright.swapaxes(0, 1) if orientation > 4 else upright
    flips = {2: 1, 3: (0, 1), 4: 0, 6: 0, 7: (0, 1), 8: 1}.get(orientation, ())
    picture = through(np.flip(stored, flips), suffix, exif=exif, lossless=True)
    np.testing.assert_array_equal(picture.pixels[..., :3], upright)


def test_a_camera_jpeg_is_turned_upright(data_dir):
    turned, upright = (read_image(data_dir / "images" / f"exif_landscape_{n}.jpg") for n in (6, 1))
    assert np.abs(turned.pixels.astype(int) - upright.pixels).mean() < 3


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
@pytest.mark.parametrize("rows", [slice(None), slice(1)], ids=["all", "dark"])
def test_16_bit_grey_is_scaled_not_clipped(through, suffix, rows):
    picture = through(RAMP[rows].astype(np.uint16) * 257, suffix)
    np.testing.assert_array_equal(picture.pixels[..., 1], RAMP[rows])


def test_12_bits_in_16_are_spread_only_on_request():
    values = RAMP.astype(np.uint16) * 16
    assert read_image(values).pixels[..., 0].max() == 16
    np.testing.assert_array_equal(read_image(values, stretch=True).pixels[..., 0], RAMP)


@pytest.mark.parametrize(
    "values",
    [RAMP / 255, RAMP.astype(np.float32), RAMP.astype(int), RAMP[..., None], RAMP * 1e6 - 5],
)
def test_arrays_of_other_types(values):
    np.testing.assert_array_equal(read_image(values).pixels[..., 2], RAMP)


@pytest.mark.parametrize(
    ("image", "key"),
    [(RAMP, 7), (RAMP.astype(np.uint16) * 257, 7 * 257), (np.dstack([RAMP] * 3), (7, 7, 7))],
)
def test_a_colour_that_stands_for_transparency(through, image, key):
    np.testing.assert_array_equal(through(image, transparency=key).pixels[..., 3] == 0, RAMP == 7)


def png_row(samples, bits, color_type, *chunks):
    stream = np.ravel(samples)[:, None] >> np.arange(bits)[::-1] & 1
    content = b"IDAT" + zlib.compress(b"\0" + np.packbits(stream).tobytes())
    return png(len(samples), 1, bits, color_type, [*chunks, content])


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize(
    ("bits", "color_type"),
    [(1, 0), (2, 0), (4, 0), (8, 0), (16, 0), (8, 2), (16, 2), (1, 3), (2, 3), (4, 3), (8, 3)],
)
def test_png_transparency_at_every_depth(tmp_path, bits, color_type, is_open):
    white = 2**bits - 1
    values = np.unique(np.array([0, 1, 2, 256, 257, white // 3, white - 1, white]).clip(0, white))
    samples = np.c_[values, values, values] if color_type == 2 else values
    for key, sample in zip(values, samples, strict=True):
        chunks = [b"tRNS" + np.array(sample, ">u2").tobytes()]
        if color_type == 3:
            greys = np.linspace(0, 255, white + 1).round().astype(np.uint8).repeat(3)
            chunks = [b"PLTE" + greys.tobytes(), b"tRNS" + b"\xff" * key + b"\0"]
        (path := tmp_path / "image.png").write_bytes(png_row(samples, bits, color_type, *chunks))
        with Image.open(path) as image:
            image.load()
            [pixels] = read_image(image if is_open else path).pixels
        np.testing.assert_array_equal(pixels[:, 3], 255 * (values != key))
        np.testing.assert_allclose(pixels[:, 0], values * 255 / white, atol=1)


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("meaning", ["minisblack", "miniswhite"])
@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "i1", "i2", "i4", "f4"])
def test_grey_tiffs_of_every_type(tmp_path, dtype, meaning, order, compression):
    low, high = (0, 1) if dtype == "f4" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    values = (low + (RAMP / 255) ** 1.01 * (high - low)).astype(dtype)
    options = {"photometric": meaning, "byteorder": order, "compression": compression}
    tifffile.imwrite(tmp_path / "image.tif", values, **options)
    expected = (values.astype(float) - low) * 255 / (high - low)
    expected = 255 - expected if meaning == "miniswhite" else expected
    np.testing.assert_allclose(
        read_image(tmp_path / "image.tif").pixels[..., 0], expected, atol=0.51
    )


def test_only_what_was_read_without_rounding_can_be_lossless(tmp_path):
    deep = RAMP[:1].astype(np.uint16) * 257
    colors = np.dstack([deep + 1] * 3)
    (tmp_path / "rgb.png").write_bytes(png_row(colors[0], 16, 2))
    (tmp_path / "alpha.png").write_bytes(png_row(colors[0, :, :2], 16, 4))
    (tmp_path / "rgb.ppm").write_bytes(b"P6 32 1 65535\n" + colors.astype(">u2").tobytes())
    tifffile.imwrite(tmp_path / "rgb.tif", colors, photometric="rgb")
    Image.fromarray(deep + 1).save(tmp_path / "grey.png")
    Image.new("CMYK", (8, 8), (9, 9, 9, 99)).save(tmp_path / "cmyk.tif")
    for source in *tmp_path.iterdir(), deep + 1, RAMP / 256, RAMP - 0.5:
        assert not quantize_image(source).is_lossless, source
    for source in RAMP, deep, (RAMP / 255).astype(np.float32), RAMP.astype(int):
        assert quantize_image(source).is_lossless


def test_cmyk_without_a_profile(through):
    picture = through(Image.new("CMYK", (8, 8), (255, 0, 0, 0)), "jpg")
    assert picture.pixels[0, 0].tolist() == [0, 255, 255, 255]
    assert "CMYK" in picture.notes[0]


def test_cmyk_goes_through_its_profile(through):
    identity = bytes(range(256))
    matrix = struct.pack(">9i", *(np.eye(3, dtype=int).ravel() << 16))
    all_middle_grey = bytes([128, 128, 128]) * 16
    table = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + matrix
    table += 4 * identity + all_middle_grey + 3 * identity
    content = profile(b"CMYK", b"prtr", b"Lab ", {b"A2B0": table})
    picture = through(Image.new("CMYK", (8, 8), (255, 0, 0, 0)), "tif", icc_profile=content)
    assert np.ptp(picture.pixels[..., :3]) <= 1 and "from the profile" in picture.notes[0]


def test_an_rgb_profile_is_applied_and_alpha_kept(through, cutout):
    swapped = SRGB.replace(b"rXYZ", b"----").replace(b"gXYZ", b"rXYZ").replace(b"----", b"gXYZ")
    picture = through(cutout, icc_profile=swapped)
    assert np.abs(picture.pixels.astype(int) - cutout[..., [1, 0, 2, 3]]).max() <= 1
    assert "profile" in picture.notes[0]


def test_linear_grey_by_profile_or_by_gamma(through):
    linear = profile(b"GRAY", b"mntr", b"XYZ ", {b"kTRC": b"curv" + bytes(8)})
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", 100_000))
    for picture in through(RAMP, icc_profile=linear), through(RAMP, pnginfo=chunks):
        assert picture.pixels[4, 0].tolist() == pytest.approx([187, 187, 187, 255], abs=1)


@pytest.mark.parametrize(("content", "n_notes"), [(SRGB, 0), (SRGB[:90], 1)], ids=["srgb", "cut"])
def test_srgb_and_damaged_profiles_change_nothing(through, photo, content, n_notes):
    picture = through(photo, icc_profile=content)
    np.testing.assert_array_equal(picture.pixels[..., :3], photo)
    assert len(picture.notes) == n_notes


def test_further_frames_are_not_dropped_silently(through):
    picture = through(RAMP, "gif", save_all=True, append_images=[Image.fromarray(RAMP[::-1])])
    np.testing.assert_array_equal(picture.pixels[..., 0], RAMP)
    assert "only the first" in picture.notes[0]


@pytest.mark.parametrize("size", [(12_000, 11_000), (60_000, 60_000), (70_000, 1)])
def test_oversized_images_are_refused_by_their_header(tmp_path, size):
    (tmp_path / "large.png").write_bytes(png(*size))
    with pytest.raises(InputError, match="scale it down"):
        read_image(tmp_path / "large.png")


@pytest.mark.filterwarnings("ignore:Truncated File Read")
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "TIFF", "WEBP", "BMP"])
@pytest.mark.parametrize("kept", [0, 0.001, 0.6])
def test_cut_off_files_are_refused(tmp_path, photo, kind, kept):
    Image.fromarray(photo).save(whole := io.BytesIO(), kind)
    (tmp_path / "cut").write_bytes(whole.getvalue()[: int(kept * whole.tell())])
    with pytest.raises(InputError, match="export it"):
        read_image(tmp_path / "cut")


def test_a_flipped_bit_in_a_png_is_noticed(tmp_path, photo):
    Image.fromarray(photo).save(whole := io.BytesIO(), "PNG", compress_level=0)
    whole.getbuffer()[5000] ^= 1
    (tmp_path / "image.png").write_bytes(whole.getvalue())
    with pytest.raises(InputError, match="not valid"):
        read_image(tmp_path / "image.png")


def test_postscript_is_never_run(tmp_path):
    Image.fromarray(RAMP).save(tmp_path / "image.png", "EPS")
    with pytest.raises(InputError, match="known format"):
        read_image(tmp_path / "image.png")


@pytest.mark.parametrize(
    "source",
    [np.zeros(3), np.zeros((0, 3)), np.zeros((3, 8, 8)), np.full((2, 2), np.nan), None, "."],
)
def test_what_is_no_image(source):
    with pytest.raises(InputError):
        read_image(source)
