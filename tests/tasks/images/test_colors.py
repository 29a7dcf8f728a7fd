import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steinhaus.tasks.images.quantize.cells import merge_into_cells, weigh_boxes
from steinhaus.tasks.images.quantize.color_points import ColorPoints
from steinhaus.tasks.images.quantize.difference import ciede2000, measure_difference, shown_on
from steinhaus.tasks.images.spaces import LAB, SPACES

COLORS = np.random.default_rng(0).integers(256, size=(40_000, 3), dtype=np.uint8)


@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
def test_every_space_leads_back_to_the_colour(space):
    colors = np.r_[COLORS, np.indices((2, 2, 2)).reshape(3, -1).T * 255].astype(np.uint8)
    np.testing.assert_array_equal(space.colors(space.planes(colors).T), colors)


def test_published_coordinates_of_red():
    red = np.array([[255, 0, 0]], np.uint8)
    assert LAB.planes(red)[:, 0] == pytest.approx([53.24, 80.09, 67.20], abs=0.02)
    assert SPACES["oklab"].planes(red)[:, 0] == pytest.approx([62.80, 22.49, 12.58], abs=0.02)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [  # from the test data of Sharma, Wu and Dalal
        ((50, 2.6772, -79.7751), (50, 0, -82.7485), 2.0425),
        ((50, 0, 0), (50, -1, 2), 2.3669),
        ((50, 2.49, -0.001), (50, -2.49, 0.0009), 7.1792),
        ((50, 2.49, -0.001), (50, -2.49, 0.0011), 7.2195),
        ((50, 2.5, 0), (73, 25, -18), 27.1492),
        ((2.0776, 0.0795, -1.135), (0.9033, -0.0636, -0.5514), 0.9082),
    ],
)
def test_ciede2000(first, second, expected):
    assert ciede2000(np.array(first, float), np.array(second, float)) == pytest.approx(
        expected, abs=1e-4
    )


def test_the_perceptual_space_follows_ciede2000_better_than_the_others():
    steps = np.random.default_rng(1).integers(-6, 7, COLORS.shape)
    nearby = np.clip(COLORS + steps, 0, 255).astype(np.uint8)
    truth = ciede2000(LAB.planes(COLORS), LAB.planes(nearby))
    agreement = {
        name: np.corrcoef(
            truth, np.linalg.norm(space.planes(COLORS) - space.planes(nearby), axis=0)
        )
        for name, space in SPACES.items()
    }
    assert max(agreement, key=lambda name: agreement[name][0, 1]) == "perceptual"
    assert agreement["perceptual"][0, 1] > 0.95


def test_distances_with_alpha_are_the_mean_of_those_on_black_and_on_white():
    first, second = np.random.default_rng(0).integers(256, size=(2, 500, 4), dtype=np.uint8)
    mapping = ColorPoints(SPACES["rgb"], has_alpha=True)
    differences = [
        shown_on(first, level) - shown_on(second, level).astype(float) for level in (0, 255)
    ]
    expected = np.sqrt(np.square(differences).sum(axis=2).mean(axis=0))
    assert np.linalg.norm(
        mapping.transform(first) - mapping.transform(second), axis=1
    ) == pytest.approx(expected, abs=2)


def test_psnr_of_a_known_error():
    pixels = np.full((2, 3, 4), 255, np.uint8)
    palette = np.array([[250, 250, 250, 255]], np.uint8)
    difference = measure_difference(pixels, np.zeros((2, 3), np.uint8), palette)
    assert difference.psnr == pytest.approx(20 * np.log10(255 / 5))


@given(st.integers(0, 999), st.integers(3, 4), st.integers(1, 300))
def test_cells_keep_the_weight_and_the_mean(seed, n_columns, n_cells):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(400, n_columns)).astype(np.float32)
    weights = rng.integers(1, 50, 400).astype(float)
    means, totals = merge_into_cells(points, weights, n_cells)
    assert n_cells // 2 <= len(means) <= n_cells
    assert totals.sum() == weights.sum()
    assert totals @ means == pytest.approx(weights @ points, abs=0.01)


def test_a_rare_remote_colour_keeps_a_cell_of_its_own():
    points = np.r_[COLORS / 16, [[255, 0, 0]]].astype(np.float32)
    means, _ = merge_into_cells(points, np.ones(len(points)), 1000)
    assert [255, 0, 0] in means.tolist()


@pytest.mark.parametrize("count", [2, 3, 40, 900])
def test_a_box_holds_the_codes_that_share_its_leading_bits(count):
    rng = np.random.default_rng(count)
    codes, weights = np.sort(rng.choice(2**12, count, False)), rng.integers(1, 99, count) * 1.0
    levels = np.frexp(codes[1:] ^ codes[:-1])[1].astype(np.int32)
    held = np.empty(count - 1)
    weigh_boxes(levels, weights.cumsum()[:-1], weights.sum(), held, np.empty_like(levels))
    is_inside = codes >> levels[:, None] == (codes[1:] >> levels)[:, None]
    np.testing.assert_array_equal(held, is_inside @ weights)
