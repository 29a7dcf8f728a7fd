import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.metrics
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import norm

from steinhaus import metrics
from tests.problems import problems

R, f4 = np.random.default_rng, np.float32
y = np.arange(600) % 3
B = R(0).normal(size=(600, 2)) + 10 * y[:, None]

INDICES = [metrics.calinski_harabasz_score, metrics.davies_bouldin_score]
LIKELIHOODS = [metrics.bic_score, metrics.aic_score]


def plain_indices(X, labels):
    X = X.astype(np.longdouble)
    groups = [X[labels == label] for label in np.unique(labels)]
    means, k = np.array([group.mean(axis=0) for group in groups]), len(groups)
    squares = [((group - mean) ** 2).sum(axis=1) for group, mean in zip(groups, means, strict=True)]
    between = sum(
        len(group) * ((group.mean(axis=0) - X.mean(axis=0)) ** 2).sum() for group in groups
    )
    radii = [np.sqrt(values).mean() for values in squares]
    overlaps = [
        max((radii[i] + radii[j]) / np.linalg.norm(means[i] - means[j]) for j in {*range(k)} - {i})
        for i in range(k)
    ]
    return between / (k - 1) / (sum(map(np.sum, squares)) / (len(X) - k)), np.mean(overlaps)


@given(problems(kinds=("blobs", "offset", "two offsets", "tiny", "uneven columns")), st.booleans())
def test_indices_equal_their_definitions(problem, is_sparse):
    X, labels = problem.X, R(0).integers(min(len(problem.start), 9) + 1, size=len(problem.X))
    assume(1 < len(set(labels)) < len(X) == len(np.unique(X, axis=0)))
    found = [index(scipy.sparse.csr_array(X) if is_sparse else X, labels) for index in INDICES]
    assert found == pytest.approx(plain_indices(X, labels), rel=1e-3 if X.dtype == f4 else 1e-6)


@pytest.mark.parametrize("index", INDICES)
def test_indices_equal_scikit_learn(index):
    labels = R(1).integers(290, size=600).astype(str)
    expected = getattr(sklearn.metrics, index.__name__)(B, labels)
    assert index(pd.DataFrame(B), labels) == pytest.approx(expected)


@pytest.mark.parametrize("variance", ["shared", "separate"])
def test_information_is_the_penalised_likelihood(variance):
    labels, n, k, d = np.minimum(y, 1), 600, 2, 2
    means, sizes = np.array([B[labels == j].mean(axis=0) for j in range(k)]), np.bincount(labels)
    errors = np.bincount(labels, ((B - means[labels]) ** 2).sum(axis=1))
    variances, n_parameters = np.full(k, errors.sum() / (n - k)), k * d + (k - 1) + 1
    if variance == "separate":
        variances, n_parameters = (errors + variances) / sizes, n_parameters + k - 1
    densities = norm.logpdf(B, means[labels], np.sqrt(variances / d)[labels, None])
    deviance = -2 * (densities.sum() + np.log(sizes[labels] / n).sum())
    bic, aic = (score(B, labels, variance=variance) for score in LIKELIHOODS)
    assert bic == pytest.approx(deviance + n_parameters * np.log(n))
    assert aic == pytest.approx(deviance + 2 * n_parameters)


@pytest.mark.parametrize("score", INDICES + LIKELIHOODS)
def test_weights_count_as_repeats(score):
    weights = R(0).integers(4, size=600)
    expected = score(np.repeat(B, weights, 0), np.repeat(y, weights))
    assert score(B, y, sample_weight=weights) == pytest.approx(expected)
    assert score(B, y, sample_weight=np.full(600, 1 / 600)) == pytest.approx(score(B, y))


@pytest.mark.parametrize(
    "X",
    [B + 1.7e9, (B + 1e5).astype(f4), (B * 1e19).astype(f4), (B * 1e-25).astype(f4), B * 1e150,
     np.c_[B, np.full((600, 5), 7)], scipy.sparse.csc_array(np.c_[B, np.zeros(600)])],
)  # fmt: skip
def test_origin_scale_and_constant_columns_do_not_matter(X):
    for index in INDICES:
        assert index(X, y) == pytest.approx(index(B, y), rel=1e-3)
    for score in LIKELIHOODS:
        gain = score(B, 0 * y) - score(B, y)
        assert score(X, 0 * y) - score(X, y) == pytest.approx(gain, rel=1e-3)


def test_clusters_without_spread():
    X = np.c_[y * 0.1]
    assert [index(X, y) for index in INDICES] == [np.inf, 0]
    for scale in 1, 1e-100:
        assert -np.inf < metrics.bic_score(X * scale, y) < metrics.bic_score(X * scale, y > 0)
    assert np.isfinite(metrics.bic_score(0 * X, 0 * y))
    assert metrics.bic_score(B[:3], y[:3]) == np.inf
    assert metrics.davies_bouldin_score([[-1], [1], [-2], [2]], [0, 0, 1, 1]) == np.inf


@pytest.mark.parametrize("score", INDICES + LIKELIHOODS)
def test_same_bits_on_any_threads(score):
    X, labels = R(1).random((60000, 8)).astype(f4), np.arange(60000) % 30
    assert len({score(X, labels, n_threads=n) for n in (1, 2, 7)}) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.calinski_harabasz_score(B, 0 * y), "at least 2 clusters"),
        (lambda: metrics.davies_bouldin_score(B[:3], y[:3]), "fewer clusters than rows"),
        (lambda: metrics.bic_score(B, y[:5]), "600 rows"),
        (lambda: metrics.bic_score(B, y, variance="full"), "'shared', 'separate'"),
        (lambda: metrics.aic_score(B * [1, np.nan], y), "NaN in row 0, column 1"),
        (lambda: metrics.aic_score(B, y, sample_weight=-y), "not negative"),
        (lambda: metrics.find_elbow([2, 1, 3], [3, 2, 1]), "increasing"),
        (lambda: metrics.find_elbow([1, 2, 3], [3, np.nan, 1]), "finite"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("last", [8, 12, 200])
def test_elbow_is_where_the_curve_flattens(last):
    ks = np.arange(1, last + 1)
    inertias = np.where(ks < 7, ks**-2.0, 7**-2.0 * (ks / 7) ** -0.5)
    assert metrics.find_elbow(ks, inertias) == metrics.find_elbow(ks, inertias * 1e200) == 7
    assert metrics.find_elbow(ks, 1 / ks) is None


def test_elbow_at_the_edges():
    assert metrics.find_elbow([1, 2, 3, 4], [9, 4, 0, 0]) == 3
    assert metrics.find_elbow([1, 2], [9, 4]) is None
    assert metrics.find_elbow([1, 2, 3], [0, 0, 0]) is None


@pytest.mark.parametrize("name", ["calinski_harabasz_score", "davies_bouldin_score"])
@pytest.mark.parametrize(("n_rows", "n_columns"), [(50, 1), (700, 19), (9000, 64)])
def test_the_order_in_memory_and_the_threads_change_no_bit(name, n_rows, n_columns):
    X, labels = R(0).normal(5, size=(n_rows, n_columns)), 2 * R(1).integers(6, size=n_rows)
    score = getattr(metrics, name)
    found = score(X, labels, n_threads=1)
    assert found == pytest.approx(getattr(sklearn.metrics, name)(X, labels), rel=1e-8)
    assert found == score(np.asfortranarray(X), labels, n_threads=3) == score(X * 2.0**400, labels)


@pytest.mark.parametrize("scale", [1, 2.0**-500, 2.0**400])
def test_davies_bouldin_of_many_wide_clusters(scale):
    X, labels = R(0).normal(5, size=(900, 40)), np.arange(900) % 300
    expected = sklearn.metrics.davies_bouldin_score(X, labels)
    assert metrics.davies_bouldin_score(X * scale, labels) == pytest.approx(expected, rel=1e-9)
