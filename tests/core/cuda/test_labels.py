"""The kernels that label rows, against the oracle."""

import numpy as np
import pytest
import torch

from steinhaus.core.cuda import labellers, passes
from steinhaus.core.cuda.dataset import CudaDataset
from steinhaus.core.cuda.device import open_gpu, upload
from tests import oracles
from tests.core.cuda.rows import dataset, on_gpu, on_host
from tests.problems import KINDS, make_rows


def label_with_margins(X, centers):
    """Labels, margins in the data's units, and whether any row tied."""
    data = dataset(X, also_cover=centers)
    labeller, (block,) = labellers.new_labeller(data, len(centers)), data.blocks
    labels, has_ties = on_gpu(np.full(len(X), -1, np.int32)), on_gpu([0.0])
    labeller.set_rows(upload(centers, data.gpu))
    order, found = map(on_host, labeller.label(block, block.rows(), labels, has_ties))
    margins = np.empty(len(X))
    margins[order[order >= 0]] = found[order >= 0].astype(np.float64) / data.frame.scale
    return on_host(labels), margins, bool(on_host(has_ties)[0])


def assert_exact(X, centers):
    labels, margins, has_ties = label_with_margins(X, centers)
    squares = oracles.squared_distances(X, centers)
    np.testing.assert_array_equal(labels, squares.argmin(axis=1))
    if len(centers) > 1:
        best, second = np.sqrt(np.sort(squares, axis=1)[:, :2]).T
        assert (margins <= second - best).all()
        assert has_ties == (np.sort(squares, axis=1)[:, 1] == squares.min(axis=1)).any()
    return margins


@pytest.mark.usefixtures("many_anchors")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_rows(kind, dtype):
    rng = np.random.default_rng([KINDS.index(kind), np.dtype(dtype).itemsize])
    for n_columns in rng.integers(1, 5), rng.choice([5, 8, 9, 16, 17, 33, 70]):
        X = make_rows(rng, kind, rng.choice([33, 129, 257]), n_columns).astype(dtype)
        assert_exact(X, X[rng.integers(len(X), size=rng.choice([2, 7, 16, 33]))])


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "k"),
    [(1, 1, 1), (1, 9, 1), (513, 4, 5), (513, 5, 129), (70, 128, 70), (40, 129, 130), (9, 300, 3)],
)
def test_shapes_at_the_borders_of_tiles(n_rows, n_columns, k):
    rng = np.random.default_rng(n_columns)
    X, centers = np.split(make_rows(rng, "blobs", n_rows + k, n_columns).astype("f4"), [n_rows])
    assert (assert_exact(X, centers) > 0).mean() > 0.5


@pytest.mark.parametrize("n_columns", [3, 24, 200])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_within_rounding_of_a_border(n_columns, dtype):
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(4, n_columns)).astype(dtype)
    nudges = rng.normal(size=(48, 1)) * np.logspace(-17, -2, 48)[:, None]
    assert_exact((centers[0] + (centers[1] - centers[0]) * (0.5 + nudges)).astype(dtype), centers)


def test_the_bound_covers_sums_that_lose_something_at_every_step():
    row = np.float32(np.arange(3072) < 64)
    assert_exact(np.stack([row, -row] * 8), np.float32([[1.001], [1.0001], [1.002]]) * row)


def test_the_bound_holds_when_all_rounding_errors_agree():
    # Each code rounds down by almost half a place, so that no error cancels another.
    row = np.full(16, 1 + 2.0**-11 - 2.0**-20)
    X = np.float32([row, -row] * 32)
    centers = np.float32([row * (1 + step * 2.0**-13) for step in range(-8, 9) if step])
    assert_exact(X, centers[::-1].copy())


@pytest.mark.parametrize("n_columns", [2, 6])
@pytest.mark.parametrize(
    ("size", "dtype"), [(1e-42, "f4"), (1e37, "f4"), (1e-120, "f8"), (1e150, "f8"), (0, "f4")]
)
def test_extreme_scales(n_columns, size, dtype):
    X = (make_rows(np.random.default_rng(0), "blobs", 60, n_columns) * size).astype(dtype)
    assert_exact(X, X[:5])


@pytest.mark.parametrize("n_columns", [2, 6])
def test_rows_whose_squares_underflow_float32_beside_an_outlier(n_columns):
    X = make_rows(np.random.default_rng(0), "blobs", 60, n_columns)
    X[0] *= 1e40
    assert_exact(X, X[:5])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("n_columns", [3, 20])
def test_half_precision_rows_count_as_stored(dtype, n_columns):
    rows = on_gpu(make_rows(np.random.default_rng(0), "blobs", 100, n_columns), dtype)
    X = on_host(rows)
    centers = X[:9] + np.float32(1e-3)
    data = CudaDataset(rows, open_gpu(), also_cover=centers)
    np.testing.assert_array_equal(data.export_labels(centers), oracles.nearest(X, centers))


@pytest.mark.usefixtures("many_anchors")
def test_far_centers_are_skipped_and_near_anchors_remove_the_doubt():
    X = make_rows(np.random.default_rng(0), "two offsets", 800, 8).astype(np.float32)
    assert (assert_exact(X, X[:300] + np.float32(0.25)) > 0).mean() > 0.5


def test_contenders_are_listed_in_batches_when_memory_is_short(monkeypatch):
    monkeypatch.setattr(labellers, "_MOST_SCRATCH", 1)
    X = make_rows(np.random.default_rng(0), "ties", 300, 5).astype(np.float32)
    assert_exact(X, X[:40])


@pytest.mark.parametrize("n_columns", [1, 7, 8, 31, 32, 45, 130])
def test_distances_have_the_bits_of_their_definition(n_columns):
    X = make_rows(np.random.default_rng(0), "uneven columns", 40, n_columns)
    data, labels = dataset(X), np.arange(40, dtype=np.int32) % 3
    found = on_host(passes.own_distances(data, on_gpu(X[-3:]), on_gpu(labels)))
    expected = oracles.squared_distances(X, X[-3:])[np.arange(40), labels]
    np.testing.assert_array_equal(found / data.frame.scale**2, expected)


@pytest.mark.usefixtures("many_anchors")
@pytest.mark.parametrize("n_columns", [2, 12])
def test_errors_and_utilities(n_columns):
    rng = np.random.default_rng(0)
    X, weights = make_rows(rng, "blobs", 300, n_columns), rng.random(300)
    data, squares = dataset(X, weights), oracles.squared_distances(X, X[:9])
    best, second = np.sort(squares, axis=1)[:, :2].T
    errors, utilities = (list(map(data.true_cost, f)) for f in data.errors_and_utilities(X[:9]))
    np.testing.assert_allclose(errors, np.bincount(squares.argmin(1), weights * best), 1e-12)
    expected = np.bincount(squares.argmin(1), weights * (second - best))
    # They come from the margins, which are lower bounds.
    assert ((0.8 * expected < utilities) & (utilities < expected)).all()
