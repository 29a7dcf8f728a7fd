from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import steinhaus as sh
from tests.problems import problems

rng = np.random.default_rng


def median(values, weights):
    """The middle of the values that have at most half of the weight on either side."""
    order = np.argsort(values[weights > 0])
    values = values[weights > 0][order].astype(float)
    upto = np.cumsum([Fraction(weight) for weight in weights[weights > 0][order]])
    return (values[2 * upto >= upto[-1]][0] + values[2 * upto > upto[-1]][0]) / 2


def textbook(X, centers, weights, max_iter):
    """The centres after each iteration, until they stand still or a cluster runs empty."""
    for _ in range(max_iter):
        labels = cdist(X, centers, "cityblock").argmin(axis=1)
        if not np.bincount(labels, weights, len(centers)).all():
            return
        groups = [labels == label for label in range(len(centers))]
        centers = np.array([[median(c, weights[own]) for c in X[own].T] for own in groups], X.dtype)
        yield labels, centers


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(problems())
def test_each_iteration_is_the_textbook_one(problem):
    X, start, seen = problem.X[:150, :19], problem.start[:7, :19], []
    weights = np.ones(len(X)) if problem.weights is None else problem.weights[:150]
    model = sh.KMedians(len(start), init=start, tol=0, max_iter=6, callback=seen.append)
    model.fit(X, sample_weight=weights)
    for state, (labels, centers) in zip(seen, textbook(X, start, weights, 6), strict=False):
        assert (state.labels == labels).all()
        assert (state.centers == centers).all()
        cost = abs(X.astype(float) - centers[labels]).sum(axis=1) @ weights
        assert state.inertia == pytest.approx(cost, rel=1e-12, abs=0)
    matrix = cdist(X, model.cluster_centers_, "cityblock")
    assert (model.labels_ == matrix.argmin(axis=1)).all()
    assert (model.labels_ == model.predict(X)).all()
    assert model.inertia_ == pytest.approx(matrix.min(axis=1) @ weights, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    "weights",
    [[1e20, 1, 0, 1e20], [1e-200, 1, 1, 3e-200], [0.1, 0.7, 0.7, 0.1], [0.1, 0.2, 0, 0.3], [2] * 4],
)
def test_halves_are_compared_without_rounding(weights):
    values = np.array([0.0, 1, 4, 16])
    model = sh.KMedians(1, init=[[9]]).fit(values[:, None], sample_weight=weights)
    assert model.cluster_centers_[0, 0] == median(values, np.array(weights, float))


@pytest.mark.parametrize("n_rows", [70_000, 70_001])
def test_medians_of_long_columns_in_any_order(n_rows):
    ramp = np.arange(n_rows, dtype=float)
    X = np.c_[ramp, -ramp, abs(ramp - n_rows // 2), ramp % 2, rng(0).standard_cauchy(n_rows)]
    assert (sh.KMedians(1, init="first").fit(X).cluster_centers_ == np.median(X, axis=0)).all()


@settings(max_examples=10)
@given(st.integers(0, 2**32))
def test_sparse_rows_and_repeated_rows_give_the_same_centres(seed):
    random = rng(seed)
    X = random.integers(-9, 9, (200, 30)) * (random.random((200, 30)) < random.random(30))
    counts = random.integers(0, 4, 200)
    expected = sh.KMedians(4, init=X[:4], tol=0).fit(X.repeat(counts, axis=0))
    for rows in X, scipy.sparse.csr_array(X):
        model = sh.KMedians(4, init=X[:4], tol=0).fit(rows, sample_weight=counts)
        assert (model.cluster_centers_ == expected.cluster_centers_).all()
        assert (model.history_.inertia == expected.history_.inertia).all()


def test_wild_values_hardly_move_the_centres():
    X, _, centers = make_blobs(3000, 4, centers=5, random_state=1, return_centers=True)
    X[::30] += 30
    found = sh.KMedians(5, init=centers).fit(X).cluster_centers_
    assert abs(found - centers).max() < 0.5


def test_the_default_start_finds_many_clusters():
    grid = 12.0 * np.indices((7, 7)).reshape(2, -1).T
    X, truth = make_blobs(12_000, centers=grid, random_state=0)
    for seed in range(4):
        assert adjusted_rand_score(truth, sh.KMedians(49, random_state=seed).fit_predict(X)) > 0.999


def test_restarts_keep_the_lowest_inertia():
    X, ends = load_digits().data, {}
    model = sh.KMedians(10, init="random", tol=0, random_state=0)
    model.set_params(callback=lambda state: ends.update({state.run: state.inertia})).fit(X)
    assert (len(ends), model.inertia_) == (10, min(ends.values()))
    assert model.score(X) == -model.inertia_


def test_max_iter_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        sh.KMedians(10, init="first", max_iter=1).fit(load_digits().data)
