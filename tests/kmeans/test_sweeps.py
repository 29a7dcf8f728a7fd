"""Default fits of small or sparse inputs, which sweep over the rows."""

import warnings

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

import steinhaus as sh
from tests import oracles
from tests.problems import problems

FORMS = np.asarray, scipy.sparse.csr_array


def counts(seed, n_rows=300, n_columns=40):
    rng = np.random.default_rng(seed)
    rates = rng.gamma(0.3, size=(5, n_columns))[rng.integers(5, size=n_rows)]
    return rng.poisson(rates) + np.eye(n_columns)[rng.integers(n_columns, size=n_rows)]


def cost_of(X, labels, weights, on_sphere=False):
    """The inertia of clusters around their own best centres."""
    sums = np.eye(labels.max() + 1)[labels].T @ (X * weights[:, None])
    if on_sphere:
        return weights.sum() - np.linalg.norm(sums, axis=1).sum()
    return oracles.inertia(X, sums / np.bincount(labels, weights)[:, None], labels, weights)


@pytest.mark.parametrize("form", FORMS)
@given(problem=problems())
def test_labels_are_exact_and_centres_are_the_rounded_means(problem, form):
    X, weights = problem.X, problem.weights
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Only")
        model = sh.KMeans(len(problem.start), tol=0, random_state=0)
        model.fit(form(X), sample_weight=weights)
        again = sh.KMeans(len(problem.start), init=model.cluster_centers_, max_iter=1, tol=0)
        again.fit(form(X), sample_weight=weights)
    assert_array_equal(model.labels_, oracles.nearest(X, model.cluster_centers_))
    assert again.inertia_ == pytest.approx(model.inertia_, rel=1e-6)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("kind", "form"),
    [(sh.KMeans, np.asarray), (sh.KMeans, FORMS[1]), (sh.SphericalKMeans, FORMS[1])],
)
def test_each_sweep_reports_its_cost_and_the_last_leaves_no_transfer(kind, form, is_weighted):
    X, on_sphere = counts(0, 120), kind is sh.SphericalKMeans
    weights = np.random.default_rng(1).integers(4, size=len(X)) * 0.7 if is_weighted else None
    seen, options = [], {"effort": "draft", "tol": 0, "random_state": 0}
    model = kind(5, callback=seen.append, **options).fit(form(X), sample_weight=weights)
    unwatched = kind(5, **options).fit(form(X), sample_weight=weights)
    assert model.algorithm_ == "hartigan"
    assert_array_equal(model.cluster_centers_, unwatched.cluster_centers_)
    assert (model.history_ == unwatched.history_).all()

    rows = normalize(X) if on_sphere else X
    weights = np.ones(len(X)) if weights is None else weights
    costs = [cost_of(rows, step.labels, weights, on_sphere) for step in seen]
    assert_allclose(model.history_.inertia, costs, rtol=1e-5)
    assert model.inertia_ == pytest.approx(costs[-1], rel=1e-9)
    for row in np.flatnonzero(weights):
        for other in range(5):
            labels = np.where(np.arange(len(X)) == row, other, model.labels_)
            if np.bincount(labels, weights, 5).all():
                assert cost_of(rows, labels, weights, on_sphere) > model.inertia_ * (1 - 1e-6)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("k", [2, 3, 6, 25])
def test_the_default_is_no_worse_than_that_of_scikit_learn(form, k):
    runs = [(form(counts(seed % 4)), seed) for seed in range(24)]
    with threadpool_limits(1):  # on a busy machine, OpenMP's threads wait for each other
        ours, theirs = (
            sum(kind(k, random_state=seed).fit(X).inertia_ for X, seed in runs)
            for kind in (sh.KMeans, KMeans)
        )
    assert ours <= theirs


@pytest.mark.parametrize(("n_rows", "n_groups"), [(300, 3), (20_000, 5), (120_000, 4)])
def test_even_few_clusters_get_more_than_a_single_run(n_rows, n_groups):
    X = make_blobs(n_rows, 8, centers=2 * n_groups, random_state=0)[0]
    costs = [sh.KMeans(n_groups, random_state=seed).fit(X).inertia_ for seed in range(5)]
    single = [sh.KMeans(n_groups, effort="quick", random_state=s).fit(X).inertia_ for s in range(5)]
    assert np.mean(costs) < np.mean(single)


@pytest.mark.parametrize("form", FORMS)
def test_groups_too_far_apart_for_float32_take_the_loop(form):
    X, truth = make_blobs(400, centers=[[0, 0], [9, 0], [1e9, 0], [1e9, 9]], random_state=0)
    model = sh.KMeans(4, random_state=0).fit(form(X))
    assert model.algorithm_ != "hartigan"
    assert model.inertia_ == pytest.approx(cost_of(X, truth, np.ones(len(X))), rel=1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_restarts_give_the_same_bits_on_any_number_of_threads(form):
    X = form(counts(0, 6000))
    fits = [sh.KMeans(9, n_init=3, n_threads=n, random_state=0).fit(X) for n in (1, 3)]
    assert fits[0].algorithm_ == "hartigan"
    assert_array_equal(*(model.cluster_centers_ for model in fits))
