import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_sample_image

from steinhaus import InputError, quantize_image
from steinhaus.base import thread_limit
from steinhaus.tasks.images.quantize import dithering, palette
from steinhaus.tasks.images.quantize.color_points import ColorPoints
from steinhaus.tasks.images.spaces import SPACES


def shown(result):
    return result.palette[result.indices]


@pytest.mark.parametrize("space", SPACES)
def test_each_pixel_takes_its_nearest_entry(photo, space):
    result = quantize_image(photo, 32, space=space)
    points, entries = SPACES[space].planes(photo), SPACES[space].planes(result.palette)
    squares = np.square(points[..., None] - entries[:, None, None].astype(float)).sum(axis=0)
    chosen = np.take_along_axis(squares, result.indices[..., None], axis=2)[..., 0]
    np.testing.assert_allclose(chosen, squares.min(axis=2), atol=1e-4)
    assert len(set(result.hex)) == 32
    np.testing.assert_array_equal(result.shares, np.bincount(result.indices.ravel()) / chosen.size)
    assert (np.diff(result.shares) <= 0).all()


def test_each_space_is_best_by_its_own_measure_and_beats_median_cut(photo):
    perceptual, rgb = quantize_image(photo, 64), quantize_image(photo, 64, space="rgb")
    assert perceptual.mean_delta_e < 0.85 * rgb.mean_delta_e
    median_cut = np.asarray(Image.fromarray(photo).quantize(64).convert("RGB"), float)
    assert rgb.psnr > perceptual.psnr
    assert rgb.psnr > 1 + 10 * np.log10(255**2 / np.square(median_cut - photo).mean())


@pytest.mark.parametrize(
    ("name", "delta_e", "psnr"),  # libimagequant's
    [("01", 1.385, 42.40), ("05", 2.486, 36.95), ("15", 1.524, 38.92), ("23", 2.055, 36.39)],
)
def test_kodak_photos(data_dir, name, delta_e, psnr):
    path = data_dir / "images" / f"kodim{name}.png"
    assert quantize_image(path).mean_delta_e < 0.9 * delta_e
    assert quantize_image(path, space="rgb").psnr > psnr


@pytest.mark.parametrize("dither", [False, True])
def test_small_vivid_accents_keep_their_colours(dither):
    pixels = load_sample_image("china.jpg").copy()
    colors = np.array([[255, 20, 20], [0, 200, 60], [200, 0, 255]])
    for at, color in enumerate(colors):
        pixels[30:35, 50 * at : 50 * at + 5] = color
    found = shown(quantize_image(pixels, dither=dither))[32, 2:150:50, :3]
    assert np.abs(found - colors).max() < 25


def test_merging_colours_into_cells_costs_little(photo, monkeypatch):
    unmerged = quantize_image(photo, 16).mean_delta_e
    monkeypatch.setattr(palette, "_COARSE_CELLS", 500)
    monkeypatch.setattr(palette, "_FINE_CELLS", 3000)
    assert quantize_image(photo, 16).mean_delta_e < 1.03 * unmerged


@given(
    st.integers(0, 9999),
    st.integers(2, 40),
    st.sampled_from([2, 5, 256]),
    st.sampled_from([[255], [0, 255], [0, 1, 128, 254, 255], [7, 9], [0, 3]]),
    st.sampled_from(list(SPACES)),
    st.booleans(),
)
def test_promises_on_any_pixels(seed, k, n_levels, alphas, space, dither):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(n_levels, size=(*rng.integers(1, 14, 2), 4), dtype=np.uint8)
    pixels[..., 3] = alpha = rng.choice(alphas, pixels.shape[:2])
    result = quantize_image(pixels, k, space=space, dither=dither, seed=seed)
    assert len(set(result.hex)) == len(result.palette) <= k and result.shares.min() > 0
    extreme = (alpha == 0) | (alpha == 255)
    np.testing.assert_array_equal(shown(result)[extreme, 3], alpha[extreme])
    n_colors = len(np.unique((pixels * (pixels[..., 3:] > 0)).reshape(-1, 4), axis=0))
    assert result.is_lossless == (n_colors <= k)


@pytest.mark.parametrize("dither", [False, True])
@pytest.mark.parametrize("n_colors", [1, 2, 200, 256])
def test_few_colours_survive_the_file_exactly(tmp_path, n_colors, dither):
    colors = np.random.default_rng(0).integers(256, size=(n_colors, 4), dtype=np.uint8)
    colors[1::7, 3] = 0
    pixels = np.resize(colors, (20, 30, 4))
    result = quantize_image(pixels, dither=dither, out=tmp_path / "few.png")
    with Image.open(tmp_path / "few.png") as image:
        assert image.mode == "P"
        np.testing.assert_array_equal(image.convert("RGBA"), pixels)
    assert (len(result.palette), result.summary()["psnr"]) == (n_colors, None)


@pytest.mark.parametrize("suffix", ["png", "gif"])
@pytest.mark.parametrize("k", [2, 13, 256])
def test_the_file_holds_the_indices_and_the_palette(tmp_path, cutout, suffix, k):
    result = quantize_image(cutout, k, out=tmp_path / f"small.{suffix}")
    with Image.open(tmp_path / f"small.{suffix}") as image:
        assert (image.mode, image.format) == ("P", suffix.upper())
        np.testing.assert_array_equal(image, result.indices)
        np.testing.assert_array_equal(image.convert("RGBA"), shown(result))
    if suffix == "gif":
        np.testing.assert_array_equal(shown(result)[..., 3], 255 * (cutout[..., 3] >= 128))
        assert "partial transparency" in result.notes[0]
    elif k == 256:
        assert np.abs(shown(result)[..., 3].astype(int) - cutout[..., 3]).mean() < 2


def test_hidden_colours_do_not_matter(cutout):
    blanked = cutout * (cutout[..., 3:] > 0)
    assert quantize_image(cutout, 20).hex == quantize_image(blanked, 20).hex


def test_grey_stays_grey_and_gets_the_optimum():
    rng = np.random.default_rng(0)
    levels = np.sort(rng.choice(256, 12, replace=False)).astype(np.uint8)
    values = np.sort(rng.choice(levels, 300))
    result = quantize_image(values[None], 4, space="rgb")
    assert (result.palette[:, :3] == result.palette[:, :1]).all()
    least = min(
        sum(np.square(part - np.rint(part.mean())).sum() for part in np.split(values, cuts))
        for cuts in itertools.combinations(values.searchsorted(levels[1:]), 3)
    )
    assert np.square(shown(result)[0, :, 0].astype(int) - values).sum() == least


def test_every_entry_is_used_when_colours_barely_outnumber_them():
    pixels = np.indices((7, 7, 6), np.uint8).T.reshape(6, -1, 3) + 100
    assert len(quantize_image(pixels, 256).palette) == 256


def test_dithering_keeps_local_means(photo):
    def blurred_error(dither):
        error = shown(quantize_image(photo, 16, dither=dither))[..., :3] - photo.astype(float)
        return np.abs(gaussian_filter(error, (2, 2, 0))).mean()

    assert blurred_error(True) < 0.8 * blurred_error(False)


def test_dithering_is_floyd_and_steinbergs(photo, monkeypatch):
    pixels = np.dstack([photo[50:62, 40:57], np.full((12, 17), 255, np.uint8)])
    corners = np.c_[np.indices((2, 2, 2)).reshape(3, -1).T * 255, [255] * 8].astype(np.uint8)
    wanted = np.pad(pixels[..., :3].astype(float), ((0, 1), (1, 1), (0, 0)))
    expected = np.empty((12, 17), int)
    for y in range(12):
        step = -1 if y % 2 else 1
        for x in range(1, 18)[::step]:
            errors = wanted[y, x] - corners[:, :3]
            expected[y, x - 1] = entry = np.square(errors).sum(axis=1).argmin()
            for down, ahead, share in (0, 1, 7), (1, -1, 3), (1, 0, 5), (1, 1, 1):
                wanted[y + down, x + ahead * step] += errors[entry] * share / 16
    monkeypatch.setattr(dithering, "_STRIP", 5 * 17)
    found = dithering.dither(pixels, corners, ColorPoints(SPACES["rgb"], has_alpha=False))
    np.testing.assert_array_equal(found, expected)


def test_any_thread_count_gives_the_same_image(photo, monkeypatch):
    pixels = np.asarray(Image.fromarray(photo).resize((480, 320)))
    results = []
    for n_threads in 1, 3:
        monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
        monkeypatch.setattr(thread_limit, "_usable_cores", lambda n=n_threads: n)
        results.append(shown(quantize_image(pixels)))
    np.testing.assert_array_equal(*results)


def test_resolution_is_kept_and_other_metadata_is_not(tmp_path, photo):
    exif = Image.Exif()
    exif[0x013B] = "the photographer"
    Image.fromarray(photo).save(tmp_path / "in.jpg", exif=exif, dpi=(300, 300))
    result = quantize_image(tmp_path / "in.jpg", 8, out=tmp_path / "out.png")
    with Image.open(tmp_path / "out.png") as image:
        assert image.info == {"dpi": pytest.approx((300, 300), abs=0.1)}
    assert result._repr_html_().startswith("<img")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 257}, "^k must be"),
        ({"k": 2.5}, "^k must be"),
        ({"k": 1}, "k=2 or more"),
        ({"space": "hsv"}, "^space must be"),
        ({"seed": -1}, "^seed must be"),
        ({"out": "small.jpg"}, ".png or .gif"),
    ],
)
def test_bad_options(cutout, options, message):
    with pytest.raises(InputError, match=message):
        quantize_image(cutout, **options)
