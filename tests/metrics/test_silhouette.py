import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.metrics
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from steinhaus.core.distances.metric import Metric
from steinhaus.metrics import sampled_silhouette, silhouette_samples, silhouette_score
from steinhaus.metrics.silhouette import Partitions
from tests.memory import peak_bytes
from tests.problems import problems

R, f4 = np.random.default_rng, np.float32
y = np.arange(600) % 3
B = R(0).normal(size=(600, 2)) + 10 * y[:, None]


def plain_silhouettes(distances, labels):
    values = np.zeros(len(labels))
    for row, label in enumerate(labels):
        if (n_others := (labels == label).sum() - 1) > 0:
            own = distances[row, labels == label].sum() / n_others
            other = min(distances[row, labels == name].mean() for name in set(labels) - {label})
            values[row] = (other - own) / (max(own, other) or 1)
    return values


@given(problems(), st.sampled_from(["euclidean", "sqeuclidean", "cityblock"]), st.booleans())
def test_equals_the_definition(problem, metric, is_sparse):
    X = problem.X[:300]
    labels = R(0).integers(min(len(problem.start), 9) + 1, size=len(X))
    assume(1 < len(set(labels)) < len(X))
    expected = plain_silhouettes(cdist(X.astype(float), X.astype(float), metric), labels)
    found = silhouette_samples(scipy.sparse.csr_array(X) if is_sparse else X, labels, metric=metric)
    assert_allclose(found, expected, atol=1e-11)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "chebyshev", "russellrao"])
@pytest.mark.filterwarnings("ignore:Data was converted")
def test_equals_scikit_learn_across_blocks(metric):
    X, labels = R(0).normal(size=(1500, 4)).clip(-1, 9) + 1, R(1).integers(400, size=1500)
    expected = sklearn.metrics.silhouette_samples(X, labels, metric=metric)
    assert_allclose(silhouette_samples(X, labels, metric=metric), expected, atol=1e-9)


def test_precomputed_rows_hold_each_row_s_distances():
    distances = R(0).random((50, 50)) * (1 - np.eye(50))
    found = silhouette_samples(distances, y[:50], metric="precomputed")
    assert_allclose(found, plain_silhouettes(distances, y[:50]))


def test_functions_keywords_and_tables():
    manhattan = silhouette_score(B[:60], y[:60], metric="manhattan")
    for options in {"metric": lambda a, b: np.abs(a - b).sum()}, {"metric": "minkowski", "p": 1}:
        assert silhouette_score(B[:60], y[:60], **options) == pytest.approx(manhattan)
    table = pd.DataFrame({"x": [0, 1, 3, 4], "kind": list("aabb")})
    assert silhouette_samples(table, table["kind"], metric="gower")[0] == pytest.approx(1 - 2 / 15)


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_matrix, scipy.sparse.coo_array])
@pytest.mark.parametrize(
    "X", [(B + 1e5).astype(f4), B + 1.7e9, (B * 1e19).astype(f4), (B * 1e-25).astype(f4), B * 1e150]
)
def test_offsets_and_scales(X, layout):
    assert silhouette_score(layout(X), y) == pytest.approx(0.875, abs=1e-3)


def test_weights_count_as_repeated_rows():
    weights = R(0).integers(4, size=600) * (np.arange(600) > 0)
    labels = np.r_[7, R(1).integers(3, size=599)]
    expected = silhouette_score(B.repeat(weights, axis=0), labels.repeat(weights))
    assert silhouette_score(B, labels, sample_weight=weights) == pytest.approx(expected)
    assert silhouette_score(B, y, sample_weight=1e-3) == pytest.approx(silhouette_score(B, y))


def test_same_bits_on_any_threads_and_in_linear_memory():
    X, labels = R(1).random((6000, 2)), np.arange(6000) // 2
    expected = silhouette_samples(X, labels, n_threads=7)
    assert_array_equal(silhouette_samples(X, labels, n_threads=1), expected)
    assert_array_equal(silhouette_samples(X, labels, n_threads=2), expected)
    assert peak_bytes(lambda: silhouette_samples(X, labels, n_threads=2)) < 8e6


@pytest.mark.parametrize("weights", [None, R(0).lognormal(size=600)])
def test_the_sample_has_no_bias_and_an_honest_error(weights):
    X = B + R(2).normal(0, 4, B.shape)
    exact = silhouette_score(X, y, sample_weight=weights)
    runs = [
        sampled_silhouette(X, y, sample_weight=weights, sample_size=300, random_state=seed)
        for seed in range(200)
    ]
    misses = np.array([(run.score - exact) / run.standard_error for run in runs])
    assert abs(misses.mean()) < 0.25
    assert 0.85 < misses.std() < 1.15
    assert sampled_silhouette(X, y, sample_weight=weights) == (exact, 0, 600)
    options = {"sample_weight": weights, "sample_size": 300, "random_state": 0}
    assert silhouette_score(X, y, **options) == runs[0].score


@pytest.mark.parametrize(
    ("X", "labels", "options", "message"),
    [
        (B, np.zeros(600), {}, "at least 2 clusters"),
        (B, np.arange(600), {}, "fewer clusters than rows"),
        (B, y[:5], {}, "X has 600 rows"),
        (B, np.where(y, y, np.nan), {}, "none missing"),
        (B, [None, *y[1:]], {}, "none missing"),
        (np.r_[B[1:], [[0, np.nan]]], y, {}, "NaN in row 599, column 1"),
        (np.r_[B[1:], [[np.inf, 0]]], y, {"metric": "chebyshev"}, "infinity in row 599"),
        (B * 1e160, y, {}, "too large"),
        (B, y, {"metric": "euclid"}, "metric must be"),
        (B, y, {"metric": "precomputed"}, "must be square"),
        (np.ones((3, 3)), [0, 0, 1], {"metric": "precomputed"}, "zeros on the diagonal"),
        (np.eye(3) - 1, [0, 0, 1], {"metric": "precomputed"}, "Negative"),
        (B, y, {"sample_weight": -y}, "not negative"),
        (B, y, {"sample_size": 1}, "sample_size must be"),
    ],
)
def test_bad_input_is_named(X, labels, options, message):
    with pytest.raises(ValueError, match=message):
        silhouette_score(X, labels, **options)


def test_wide_rows_and_several_partitions_at_once():
    X, rows = R(0).random((333, 70)), np.arange(333)
    partitions = [rows % 2, rows % 7, rows // 3]
    together = Partitions(Metric("euclidean").distances(X), partitions, None)
    expected = np.array([sklearn.metrics.silhouette_samples(X, labels) for labels in partitions])
    # All rows are measured from a held matrix, and some of them block by block.
    assert_allclose(together.silhouettes(rows), expected, atol=1e-12)
    assert_array_equal(together.silhouettes(rows[::2]), together.silhouettes(rows)[:, ::2])
