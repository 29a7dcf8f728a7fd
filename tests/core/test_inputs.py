"""The quick ways from arrays and DataFrames to rows, and from rows to all their distances."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.validation import check_array

import steinhaus as sh
from steinhaus.core.inputs import check_rows
from steinhaus.core.serving.subspaces import SubspaceIndex
from tests import oracles
from tests.problems import problems


def model_at(centers):
    model = sh.KMeans(len(centers))
    model.cluster_centers_, model.n_features_in_ = centers, centers.shape[1]
    return model


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(3, 2), (40_001, 3), (301, 515), (2, 20_001)])
def test_column_major_rows_are_copied_whole(shape, dtype):
    X = np.random.default_rng(0).random(shape).astype(dtype, order="F")
    rows = check_rows(X)
    assert rows.flags.c_contiguous
    assert_array_equal(rows, X, strict=True)


@pytest.mark.parametrize("dtypes", ["f4 f4", "f4 f8", "f4 i1", "f4 i8", "i8 ?", "f2 f2", "u8 i1"])
def test_frames_get_the_type_that_scikit_learn_gives(dtypes):
    frame = pd.DataFrame({f"c{at}": np.arange(3).astype(t) for at, t in enumerate(dtypes.split())})
    expected = check_array(frame, dtype=[np.float64, np.float32])
    assert_array_equal(check_rows(frame), expected, strict=True)


def test_names_of_columns_are_kept_compared_and_forgotten():
    frame = pd.DataFrame(np.eye(3), columns=["a", "b", "c"])
    model = sh.KMeans(2, random_state=0).fit(frame)
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["b", "a", "c"]])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(np.eye(3))
    assert not hasattr(model.fit(pd.DataFrame(np.eye(3))), "feature_names_in_")


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@given(problem=problems())
def test_transform_and_score_agree_with_differences(problem, form):
    X, model = problem.X, model_at(problem.start)
    squares = oracles.squared_distances(X, problem.start)
    precision = 2e-6 if X.dtype == np.float32 else 1e-11
    assert_allclose(model.transform(form(X)), np.sqrt(squares), rtol=precision)
    assert -model.score(form(X)) == pytest.approx(squares.min(axis=1).sum(), rel=1e-11, abs=0)


@pytest.mark.parametrize("size", [1e-140, 1e-30, 1e30, 1e140])
@pytest.mark.parametrize("centers", [np.zeros((1, 2)), np.eye(2)])
def test_rows_of_another_scale_than_the_centres_are_scored_rightly(centers, size):
    X = np.random.default_rng(0).normal(size=(50, 2)) * size
    expected = oracles.squared_distances(X, centers).min(axis=1).sum()
    assert -model_at(centers).score(X) == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("k", [1, 2, 5])
def test_long_rows_get_the_nearest_of_few_centres_with_ties_to_the_lowest(k, dtype):
    rng = np.random.default_rng(k)
    X, centers = (1e4 + rng.integers(2, size=(n, 700)).astype(dtype) for n in (900, k))
    assert_array_equal(model_at(centers).predict(X), oracles.nearest(X, centers))
    for bad in np.nan, np.inf:
        X[800, 3] = bad
        with pytest.raises(ValueError, match="row 800, column 3"):
            model_at(centers).predict(X)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 3, 8])
def test_many_rows_get_the_nearest_centre_in_each_subspace(width, dtype):
    rng = np.random.default_rng(width)
    rows = rng.integers(4, size=(8001, 5 * width)).astype(dtype)
    centers = rng.integers(4, size=(5, 9, width)).astype(np.float32)
    expected = [*map(oracles.nearest, np.hsplit(rows, 5), centers)]
    assert_array_equal(SubspaceIndex(centers).predict(rows).T, expected)
