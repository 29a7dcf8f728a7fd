import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import DBSCAN, AgglomerativeClustering
from sklearn.exceptions import NotFittedError

import steinhaus as sh
from steinhaus.metrics import cluster_stability, gap_statistic
from steinhaus.metrics.axes import principal_variances
from steinhaus.metrics.inputs import read_data
from steinhaus.metrics.stability import _best_jaccards

R = np.random.default_rng
y = np.arange(600) % 3
B = R(0).normal(size=(600, 2)) + 10 * y[:, None]


def test_real_clusters_are_stable_and_a_cut_through_a_ball_is_not():
    X = np.r_[R(0).normal(size=(300, 5)), R(1).normal(size=(200, 5)) / 4 + 30]
    # Refits that started from the given centres would flatter them.
    for init in "k-means++", X[[0, 1, 2, -1]]:
        model = sh.KMeans(4, init=init, random_state=0).fit(X)
        scores = cluster_stability(model, X, random_state=0)
        assert scores[model.labels_[-1]] == 1
        assert np.delete(scores, model.labels_[-1]).max() < 0.7
    assert_array_equal(scores, cluster_stability(model, pd.DataFrame(X), random_state=0))


def test_jaccard_equals_its_definition():
    old, new, masses = R(0).integers(-1, 4, 80), R(1).integers(-1, 6, 80), R(2).random(80)
    expected = [
        max(
            masses @ ((old == i) & (new == j)) / (masses @ ((old == i) | (new == j)))
            for j in range(6)
        )
        for i in range(5)
    ]
    assert_allclose(_best_jaccards(old, new, masses, 5), expected)


def test_stability_keeps_a_rare_group_among_many_rows():
    X = np.r_[np.tile(B, (100, 1)), R(0).normal(size=(20, 2)) + 1000]
    model = sh.KMeans(4, random_state=0).fit(X)
    scores = cluster_stability(model, X, sample_size=500, n_resamples=5, random_state=0)
    assert_allclose(scores, 1)


def test_stability_ignores_rows_without_weight():
    X, weights = np.r_[B, R(0).normal(size=(300, 2)) * 99], np.arange(900) < 600
    X = scipy.sparse.coo_array(X)
    model = sh.KMeans(3, random_state=0).fit(X, sample_weight=weights)
    assert_allclose(cluster_stability(model, X, sample_weight=weights, random_state=0), 1)


def test_other_libraries_estimators():
    X = np.r_[B[:150], [[99, 99]]]
    scores = cluster_stability(DBSCAN(2.5, min_samples=9).fit(X), X, n_resamples=3, random_state=0)
    assert scores.tolist() == pytest.approx([1, 1, 1], abs=0.05)
    assert gap_statistic(AgglomerativeClustering(), B[:90], range(1, 6), random_state=0).k == 3


def test_gap_with_a_mixture_and_with_outliers():
    X, options = np.r_[B[:150], [[60, -60]]], {"n_references": 5, "random_state": 0}
    assert gap_statistic(sh.TrimmedKMeans(), X, range(1, 5), **options).k == 3
    assert (
        gap_statistic(sh.GaussianMixture(means_init=B[:1]), X[:-1], range(1, 5), **options).k == 3
    )


def test_gap_of_two_points_against_a_line():
    # Halving a uniform line leaves a quarter of its variance.
    x = np.c_[R(0).normal(size=2000) + 10 * (np.arange(2000) % 2)]
    share = (x[::2].var() + x[1::2].var()) / 2 / x.var()
    gap = gap_statistic(sh.KMeans(), x * [3, 4], [1, 2], random_state=0)
    assert gap.gaps == pytest.approx([0, np.log(0.25 / share)], abs=0.03)
    assert gap.k == 2
    assert gap.is_clear.tolist() == [False, True]


@pytest.mark.parametrize("X", [R(0).normal(size=(300, 3)), R(0).random((300, 2)), np.ones((9, 2))])
def test_gap_finds_nothing_where_there_is_nothing(X):
    assert gap_statistic(sh.KMeans(), X, range(1, 6), random_state=0).k == 1


@pytest.mark.parametrize(("n_rows", "n_columns"), [(40, 5), (40, 1100), (1030, 1100)])
@pytest.mark.parametrize("form", [lambda X: X + 1e9, scipy.sparse.csr_array])
def test_principal_variances(n_rows, n_columns, form):
    X = R(0).normal(size=(n_rows, n_columns)) / np.arange(1, n_columns + 1)
    weights = R(1).random(n_rows)
    centered = (X - np.average(X, axis=0, weights=weights)) * np.sqrt(weights)[:, None]
    expected = np.linalg.svd(centered, compute_uv=False) ** 2 / (centered**2).sum()
    found, rest = principal_variances(read_data(form(X), weights, 1), 3, R(0))
    assert_allclose([*found, rest], [*expected[:3], expected[3:].sum()], rtol=1e-4)


def test_bad_input():
    with pytest.raises(TypeError, match="estimator"):
        gap_statistic(B, range(1, 5))
    with pytest.raises(NotFittedError):
        cluster_stability(sh.KMeans(3), B)
    with pytest.raises(ValueError, match="fitted to 600 rows"):
        cluster_stability(sh.KMeans(3).fit(B), B[:50])


def test_stability_takes_the_mixed_rows_that_gower_does():
    rows = [
        [kind, size + step / 10] for kind, size in (("cat", 4), ("dog", 30)) for step in range(20)
    ]
    model = sh.KMedoids(2, metric="gower", random_state=0).fit(rows)
    assert_allclose(cluster_stability(model, rows, n_resamples=3, random_state=0), 1)
