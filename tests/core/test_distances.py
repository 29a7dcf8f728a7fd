import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.metrics import pairwise_distances

from steinhaus.core.distances import foreign
from steinhaus.core.distances.base import Ranking, padded
from steinhaus.core.distances.metric import Metric
from tests.problems import problems


def measure(X, name, params=None, targets=None):
    metric = Metric(name, params)
    rows = metric.read(X)
    metric.learn(rows)
    distances = metric.distances(rows, targets)
    return distances.between(np.arange(rows.shape[0]), np.arange(distances.targets.shape[0]))


@given(problems(), st.sampled_from(["euclidean", "sqeuclidean", "cityblock"]), st.booleans())
def test_kernels_equal_float64_differences(problem, name, is_sparse):
    X = scipy.sparse.csr_array(problem.X) if is_sparse else problem.X
    expected = cdist(problem.X.astype(float), problem.start.astype(float), name)
    assert_allclose(measure(X, name, targets=problem.start), expected, rtol=1e-11)


@pytest.mark.parametrize("name", ["euclidean", "cityblock", "cosine"])
@pytest.mark.parametrize("layout", [np.array, scipy.sparse.csr_array])
def test_half_of_the_pairs_and_the_two_nearest_have_the_bits_of_a_block(name, layout):
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(603, 70)) * (rng.random((603, 70)) < 0.4) / 3
    distances, rows = Metric(name).distances(layout(X), n_threads=3), np.arange(603)
    expected = distances.between(rows, rows)
    assert_allclose(expected, cdist(X, X, name), atol=1e-13)
    matrix = distances.among(rows, padded(603))
    assert_array_equal(matrix[:, :603], expected)
    order = expected[:, 5:42].argsort(axis=1, kind="stable")[:, :2]
    for source in distances, *(foreign.GivenDistances(matrix, 1, side) for side in (False, True)):
        source.rank(rows, rows[5:42], rows, ranking := Ranking.blank(603))
        assert_array_equal(ranking.ranks.T, order)
        assert_array_equal(ranking.reaches.T, np.take_along_axis(expected, order + 5, 1))
        assert_array_equal(source.between(rows[::2], rows[::3]), expected[::2, ::3])


@pytest.mark.parametrize("name", ["euclidean", "sqeuclidean", "cityblock"])
@pytest.mark.parametrize(("scale", "apart"), [(1, 0), (1e-80, 0), (1e80, 1e3), (1, 1e8)])
def test_rough_distances_stay_within_their_slack(name, scale, apart):
    rng, rows, ones = np.random.default_rng(0), np.arange(390), np.ones(390)
    X = scale * (rng.normal(size=(390, 133)) + apart * (rows % 2)[:, None])
    rough = Metric(name).distances(X).rough()
    found, exact = (
        m[:, :2].min(axis=1).sum() for m in (rough.between(rows, rows), cdist(X, X, name))
    )
    assert 0 < abs(found - exact) < rough.slack(found, rows, ones) / 2
    assert apart or rough.slack(found, rows, ones) < 1e-4 * exact


@given(problems(), st.booleans())
def test_cosine_equals_scikit_learn_but_for_pairs_of_zero_rows(problem, is_sparse):
    X = problem.X.astype(float)
    peaks = np.abs(X).max(axis=1, keepdims=True)
    expected = pairwise_distances(X / np.where(peaks, peaks, 1), metric="cosine")
    expected[(peaks == 0) & (peaks.T == 0)] = 0
    found = measure(scipy.sparse.csr_array(problem.X) if is_sparse else problem.X, "cosine")
    assert_allclose(found, expected, atol=1e-14)
    assert not found.diagonal().any()


@pytest.mark.parametrize("layout", [np.array, scipy.sparse.csr_array])
def test_cosine_keeps_the_digits_of_a_tiny_angle(layout):
    assert measure(layout([[1e9, 0], [1e9, 1]]), "cosine")[0, 1] == pytest.approx(5e-19, abs=1e-30)


@pytest.mark.parametrize("scale", [1e-200, 1e150])
def test_extreme_scales_keep_their_digits(scale):
    X = np.random.default_rng(0).normal(size=(20, 3))
    assert_allclose(measure(X * scale, "euclidean"), cdist(X, X) * scale, rtol=1e-13)


@pytest.mark.filterwarnings("ignore:Data was converted")
@pytest.mark.parametrize("name", foreign.NAMES)
def test_other_names_equal_their_libraries_across_blocks(name):
    rng = np.random.default_rng(0)
    X = rng.random((300, 2 if name == "haversine" else 5))
    X[:, 2:] *= rng.random(X[:, 2:].shape) < 0.5
    only_scipy = name in ("jensenshannon", "matching")
    expected = squareform(pdist(X, name)) if only_scipy else pairwise_distances(X, metric=name)
    apart = ~np.eye(300, dtype=bool)
    for rows in X, scipy.sparse.csr_array(X):
        assert_allclose(measure(rows, name)[apart], expected[apart], rtol=1e-9, atol=1e-12)


def test_parameters_and_functions():
    X = np.random.default_rng(0).random((40, 3))
    assert_allclose(measure(X, "minkowski", {"p": 3}), cdist(X, X, "minkowski", p=3))
    assert_allclose(measure(X, "l1", {"w": [1, 2, 0]}), cdist(X, X, "cityblock", w=[1, 2, 0]))
    found = measure(X, lambda a, b, times: times * np.abs(a - b).max(), {"times": 2})
    assert_allclose(found, 2 * cdist(X, X, "chebyshev"))


@pytest.mark.parametrize("name", ["seuclidean", "mahalanobis", "nan_euclidean"])
def test_an_offset_or_a_constant_column_changes_nothing(name):
    X = np.random.default_rng(0).normal(size=(40, 3))
    shifted = np.c_[X + 1.7e9, np.full(40, 0.1)]
    assert_allclose(measure(shifted, name), measure(X, name), atol=1e-5)


def test_an_undefined_distance_names_its_rows():
    with pytest.raises(ValueError, match="'correlation' gives nan from row 0 to row 1"):
        measure([[1, 2, 4], [5, 5, 5]], "correlation")


def test_gower_follows_its_definition():
    rng = np.random.default_rng(0)
    sizes = ["small", "medium", "large"]
    table = pd.DataFrame(
        {
            "income": rng.normal(1.7e9, 10, 70),
            "children": pd.array(rng.integers(4, size=70), "Int64"),
            "town": rng.choice(["Lwów", "Wrocław", "Jasło"], 70),
            "member": pd.array(rng.random(70) < 0.5, "boolean"),
            "size": pd.Categorical(rng.choice(sizes, 70), sizes, ordered=True),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(99, size=70), "D"),
            "constant": 3.0,
        }
    ).mask(rng.random((70, 7)) < 0.2)
    terms = []
    for name, column in table.items():
        present = column.notna().to_numpy()
        if name in ("town", "member"):
            values = column.astype(str).to_numpy(str)
            differences = (values[:, None] != values).astype(float)
        else:
            column = column.cat.codes.where(present) if name == "size" else column
            values = (column - column.min()) / ((column.max() - column.min()) or 1)
            values = values.to_numpy(float, na_value=np.nan)
            differences = np.abs(values[:, None] - values)
        terms.append(np.where(present[:, None] & present, differences, np.nan))
    expected = np.nan_to_num(np.ma.masked_invalid(terms).mean(axis=0).filled(1))
    assert_allclose(measure(table, "gower"), expected, atol=1e-12)


def test_gower_takes_mixed_lists_and_rows_with_nothing_in_common():
    found = measure([[0, "a"], [4, "a"], [1, None], [None, "b"]], "gower")
    assert_array_equal(found[0], [0, 0.5, 0.25, 1])
    assert found[2, 3] == 1
