"""Labels by plain differences, and rows in column order, against NumPy."""

import numpy as np
import pandas as pd
import pytest

import steinhaus as sh
from steinhaus.base.errors import InputError
from steinhaus.core.matrices import in_row_order
from steinhaus.core.serving.direct import DirectCenters
from tests import oracles
from tests.core.serving.test_index import assert_nearest
from tests.problems import KINDS, make_rows


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", KINDS)
def test_labels_are_those_of_float64_differences(kind, dtype, order):
    rng = np.random.default_rng(KINDS.index(kind))
    for n_parts, length, k in (1, 1, 1), (1, 3, 60), (1, 16, 7), (1, 37, 8), (5, 1, 9), (3, 7, 16):
        n_rows = rng.choice([8, 31, 33, 200])
        points = make_rows(rng, kind, k + n_rows, n_parts * length).astype(dtype)
        centers, X = np.split(rng.permutation(points), [k])
        parts = np.hsplit(centers, n_parts)
        found = DirectCenters(np.array(parts)).predict(np.asarray(X, order=order), 1)
        if found is None:
            assert np.abs(centers).max() < 1e-8 or np.abs(points).max() > 1e15
        else:
            expected = list(map(oracles.nearest, np.hsplit(X, n_parts), parts))
            np.testing.assert_array_equal(found, np.transpose(expected).ravel())
        for n in {1, min(k, 2), min(k, 7)}:
            ranked = DirectCenters(centers[None]).nearest(np.asarray(X, order=order), n, 1)
            if ranked is not None:
                assert_nearest(ranked, X, centers, n)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("length", [2, 9, 40])
def test_rows_near_a_border_and_repeated_centres(length, dtype):
    rng = np.random.default_rng(length)
    centers = rng.normal(size=(4, length)).astype(dtype)[[0, 1, 0, 2, 3, 1, 1]]
    pairs = centers[rng.integers(7, size=(2, 3000))]
    X = pairs.mean(axis=0) + np.finfo(dtype).eps * rng.normal(size=(3000, length)).astype(dtype)
    found = DirectCenters(centers[None]).predict(X, 1)
    np.testing.assert_array_equal(found, oracles.nearest(X, centers))
    for n in range(1, 8):
        assert_nearest(DirectCenters(centers[None]).nearest(X, n, 1), X, centers, n)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("size", [1e-200, 1e-30, 1, 1e30, 1e140])
def test_any_scale_and_order_gives_the_same_labels(size, order):
    X = np.random.default_rng(0).integers(-9, 9, (40_000, 21)) * 2.0 ** np.round(np.log2(size))
    expected = oracles.nearest(X / np.abs(X).max() * 9, X[:5] / np.abs(X).max() * 9)
    found = sh.CenterIndex(X[:5], n_threads=3).predict(np.asarray(X, order=order))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_value_in_a_frame_is_located(value):
    frame = pd.DataFrame(dict(zip("abc", np.random.default_rng(0).random((3, 99)), strict=True)))
    model = sh.KMeans(3, random_state=0).fit(frame)
    frame.loc[98, "b"] = value
    with pytest.raises(InputError, match="row 98, column 'b'"):
        model.predict(frame)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(2, 2), (30_001, 3), (15, 4000), (3529, 16), (9001, 37)])
def test_columns_are_copied_into_rows(shape, dtype):
    X = np.random.default_rng(0).random(shape).astype(dtype)
    rows = in_row_order(np.asfortranarray(X), 3)
    assert rows.flags.c_contiguous
    np.testing.assert_array_equal(rows, X)
