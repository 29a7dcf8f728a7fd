import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from sklearn.datasets import load_sample_image

from steinhaus import InputError, segment_image
from steinhaus.base import thread_limit
from steinhaus.jit.cpu import WIDTH
from steinhaus.tasks.images.segment import foreground, regions
from steinhaus.tasks.images.segment.superpixels import assign_pixels, move_centers
from steinhaus.tasks.images.spaces import LAB

Y, X = np.indices((90, 120))


def disc(y, x, radius):
    return np.hypot(Y - y, X - x) < radius


def painted(labels, colors, noise=2):
    pixels = np.array(colors)[labels.astype(int)]
    pixels = pixels + np.random.default_rng(0).normal(0, noise, pixels.shape)
    return pixels.clip(0, 255).round().astype(np.uint8)


def is_connected(labels):
    boxes = enumerate(ndimage.find_objects(labels + 1))
    return all(ndimage.label(labels[box] == label)[1] == 1 for label, box in boxes)


def border_length(labels):
    return sum(np.count_nonzero(np.diff(labels, axis=axis)) for axis in (0, 1))


@pytest.mark.parametrize("fitted", [2**19, 500])
def test_clusters_recover_shapes_by_falling_size(monkeypatch, fitted):
    monkeypatch.setattr(regions, "FITTED_PIXELS", fitted)
    truth, colors = (
        disc(40, 30, 25) + 2 * disc(50, 90, 12),
        [[230] * 3, [200, 30, 30], [20, 60, 180]],
    )
    result = segment_image(painted(truth, colors), 3)
    np.testing.assert_array_equal(result.labels, truth)
    np.testing.assert_allclose(result.colors, colors, atol=1)
    np.testing.assert_allclose(result.shares, np.bincount(truth.ravel()) / truth.size)


def test_clusters_are_a_fixed_point_of_k_means_on_colour_and_position(photo):
    result = segment_image(photo, 6, compactness=25)
    labels = result.labels.ravel()
    places = np.indices(photo.shape[:2]) * 25 / np.sqrt(labels.size / 6)
    points = np.r_[LAB.planes(photo), places].reshape(5, -1).T
    means = np.array([points[labels == label].mean(axis=0) for label in range(6)])
    assert np.mean(np.square(points[:, None] - means).sum(axis=2).argmin(axis=1) == labels) > 0.995
    error = np.sqrt(np.square(points - means[labels])[:, :3].sum(axis=1).mean())
    assert result.color_error == pytest.approx(error)


@pytest.mark.parametrize("options", [{"k": 6}, {"superpixels": 60}])
def test_compactness_trades_colour_for_shape(photo, options):
    loose, tight = (segment_image(photo, compactness=value, **options) for value in (5, 200))
    assert loose.color_error < tight.color_error
    assert border_length(loose.labels) > 1.2 * border_length(tight.labels)


def test_fewer_colours_than_clusters():
    result = segment_image(disc(40, 30, 25), 5, compactness=0)
    np.testing.assert_array_equal(result.labels, disc(40, 30, 25))
    assert result.notes == ["Found 2 regions, not 5: the image has no more."]


@given(st.integers(0, 9999))
def test_slic_steps_equal_plain_numpy(seed):
    rng = np.random.default_rng(seed)
    shape, n_centers = rng.integers(1, 40, 2), 7
    planes = rng.integers(20, size=(3, shape[0], shape[1] + WIDTH)).astype(np.float32)
    centers = rng.integers(20, size=(n_centers, 5)).astype(np.float32)
    windows = np.hstack([np.sort(rng.integers(n + 1, size=(n_centers, 2))) for n in shape])
    windows, labels = windows.astype(np.int32), np.full(planes.shape[1:], -1, np.int32)
    y, x = np.indices(labels.shape)
    points = np.dstack([*planes, y, x])
    squares = np.square(points[:, :, None] - centers) @ [1, 1, 1, 0.25, 0.25]
    for center, (top, bottom, left, right) in enumerate(windows):
        squares[(y < top) | (y >= bottom) | (x < left) | (x >= right), center] = np.inf
    assign_pixels(planes, 0, shape[0], centers, windows, 0.25, np.zeros_like(planes[0]), labels)
    expected = np.where(np.isfinite(squares).any(axis=2), squares.argmin(axis=2), -1)
    np.testing.assert_array_equal(labels, expected)
    means = centers.copy()
    for center in np.unique(labels[labels >= 0]):
        means[center] = points[labels == center].mean(axis=0)
    move_centers(planes, labels, 0, n_centers, windows, centers)
    np.testing.assert_allclose(centers, means, atol=1e-4)


@pytest.mark.parametrize("count", [1, 7, 300])
def test_superpixels_are_connected_and_as_many_as_asked(photo, count):
    labels = segment_image(photo, superpixels=count).labels
    assert np.unique(labels).tolist() == list(range(count)) and is_connected(labels)


@given(st.integers(0, 9999), st.integers(1, 60), st.sampled_from([0, 10, 1e4]), st.booleans())
def test_superpixels_of_any_pixels(seed, count, compactness, has_holes):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(rng.choice([1, 256]), size=(*rng.integers(1, 30, 2), 4), dtype=np.uint8)
    pixels[..., 3] = 255 * (rng.random(pixels.shape[:2]) > 0.4 * has_holes)
    pixels[0, 0, 3] = 255
    result = segment_image(pixels, superpixels=count, compactness=compactness)
    np.testing.assert_array_equal(result.labels < 0, pixels[..., 3] == 0)
    assert is_connected(result.labels)
    if not has_holes:
        assert len(result.colors) == min(count, result.labels.size)


def test_superpixels_crowd_into_what_is_visible(photo):
    pixels = np.zeros((600, 600, 4), np.uint8)
    pixels[300:330, 200:230] = np.dstack([photo[50:80, 50:80], np.full((30, 30), 255)])
    result = segment_image(pixels, superpixels=20)
    assert len(result.shares) == 20 and result.shares.max() < 0.2


def test_superpixels_keep_to_edges():
    truth = disc(45, 55, 31)
    labels = segment_image(painted(truth, [[40, 90, 40], [220, 200, 60]]), superpixels=40).labels
    assert not set(labels[truth]) & set(labels[~truth])


@pytest.mark.parametrize("options", [{"k": 4}, {"superpixels": 30}, {"superpixels": 400}])
def test_files_and_transparency(tmp_path, cutout, options):
    result = segment_image(cutout, foreground=True, out=tmp_path, **options)
    hidden, count = cutout[..., 3] == 0, max(options.values())
    np.testing.assert_array_equal(result.labels < 0, hidden)
    labels, overlay, mask = (
        np.asarray(Image.open(tmp_path / f"{name}.png"))
        for name in ("labels", "overlay", "foreground")
    )
    np.testing.assert_array_equal(labels, np.where(hidden, count, result.labels))
    np.testing.assert_array_equal(overlay[..., 3] == 0, hidden)
    np.testing.assert_array_equal(mask, 255 * (cutout[..., 3] >= 128))
    assert (overlay != cutout).any(axis=2).mean() > 0.05
    assert result._repr_html_().startswith("<img")


@pytest.mark.parametrize(
    "subject",
    [
        disc(45, 60, 30),
        disc(45, 60, 42),
        disc(20, 20, 4) | disc(60, 90, 15),
        disc(45, 60, 30) & ~disc(45, 60, 15),
        disc(75, 60, 35),
    ],
    ids=["disc", "half of the image", "two", "ring", "cut by the edge"],
)
@pytest.mark.parametrize("colors", [[[250] * 3, [30, 30, 120]], [[20, 70, 20], [250, 160, 90]]])
def test_foreground_on_a_plain_background(subject, colors):
    mask = segment_image(painted(subject, colors), foreground=True).foreground
    assert (mask & subject).sum() / (mask | subject).sum() > 0.93


@pytest.mark.parametrize("working_pixels", [2**20, 3000])
def test_foreground_under_uneven_light(monkeypatch, working_pixels):
    monkeypatch.setattr(foreground, "_WORKING_PIXELS", working_pixels)
    subject = disc(45, 30, 18) | disc(45, 90, 18)
    mask = segment_image((30 + X + 70 * subject).astype(np.uint8), foreground=True).foreground
    assert (mask & subject).sum() / (mask | subject).sum() > 0.85


def test_transparent_corners_make_no_cutout():
    subject = disc(45, 60, 30)
    alpha = np.uint8(255) * disc(45, 60, 72)
    pixels = np.dstack([painted(subject, [[250] * 3, [30, 30, 120]]), alpha])
    assert (segment_image(pixels, foreground=True).foreground == subject).mean() > 0.98


def test_foreground_of_a_photo_and_of_nothing():
    mask = segment_image(load_sample_image("flower.jpg")[::3, ::3], foreground=True).foreground
    assert mask[50:100, 75:130].all() and mask[:, :50].mean() + mask[:, 160:].mean() < 0.02
    blank = segment_image(painted(0 * X, [[90, 120, 200]]), foreground=True)
    assert not blank.foreground.any() and "Nothing stands out" in blank.notes[0]


@pytest.mark.parametrize("options", [{"k": 4}, {"superpixels": 90}])
def test_any_thread_count_gives_the_same_labels(photo, monkeypatch, options):
    pixels, results = np.tile(photo, (2, 2, 1)), []
    for n_threads in 1, 3:
        monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
        monkeypatch.setattr(thread_limit, "_usable_cores", lambda n=n_threads: n)
        results.append(segment_image(pixels, **options).labels)
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "^k must be"),
        ({"superpixels": 10**6}, "^superpixels must be"),
        ({"k": 3, "superpixels": 9}, "either k or superpixels"),
        ({"compactness": float("nan")}, "^compactness must be"),
        ({}, "every pixel is transparent"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        segment_image(np.zeros((4, 4, 4), np.uint8), **options)
