import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.datasets import load_digits, make_blobs

import steinhaus as sh
from tests import oracles
from tests.problems import problems

rng = np.random.default_rng
DIGITS = load_digits().data
UNEVEN = make_blobs([2000, 600, 300, 100], random_state=0)[0]


def least_cost(costs, least, most):
    """Match the rows to seats. Stand-ins of no cost fill the seats that may stay vacant."""
    n_rows, n_clusters = costs.shape
    is_required = np.tile(np.arange(most) < least, n_clusters)
    stand_ins = np.tile(np.where(is_required, np.inf, 0), (n_clusters * most - n_rows, 1))
    table = np.r_[costs.repeat(most, axis=1), stand_ins]
    return table[scipy.optimize.linear_sum_assignment(table)].sum()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(problems(), st.integers(0, 5), st.integers(0, 5), st.sampled_from([1, 4]), st.booleans())
def test_labels_are_the_cheapest_within_the_limits(problem, below, above, max_iter, sparse):
    X, start = problem.X[:260], problem.start[:33]
    weights = np.ones(len(X)) if problem.weights is None else problem.weights[:260]
    counted, k = weights > 0, len(start)
    assume(counted.sum() >= k)
    least, most = max(counted.sum() // k - below**2, 1), -(-counted.sum() // k) + above**2
    model = sh.BalancedKMeans(k, size_min=least, size_max=most, init=start, max_iter=max_iter)
    model.fit(scipy.sparse.csr_array(X) if sparse else X, sample_weight=weights)
    sizes = np.bincount(model.labels_[counted], minlength=k)
    assert least <= sizes.min() <= sizes.max() <= most
    costs = oracles.squared_distances(X, model.cluster_centers_) * weights[:, None]
    expected = pytest.approx(least_cost(costs[counted], least, most), rel=1e-9, abs=0)
    assert costs[np.arange(len(X)), model.labels_].sum() == expected
    assert model.inertia_ == expected


@pytest.mark.parametrize("limits", [{}, {"size_min": 170}, {"size_max": 190}])
def test_a_whole_fit(limits):
    seen = []
    model = sh.BalancedKMeans(10, tol=0, n_init=1, random_state=0, callback=seen.append, **limits)
    sizes = np.bincount(model.fit_predict(DIGITS))
    assert sizes[-1] == limits.get("size_min", sizes[-1] if limits else 179)
    assert sizes[0] == limits.get("size_max", sizes[0] if limits else 180)
    assert (np.diff(sizes) <= 0).all()
    means = [DIGITS[model.labels_ == label].mean(axis=0) for label in range(10)]
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-12)
    assert (np.diff(model.history_.inertia) <= 0).all()
    assert [state.inertia for state in seen] == model.history_.inertia.tolist()
    offers = oracles.squared_distances(DIGITS, model.cluster_centers_) + model.penalties_
    assert (offers.argmin(axis=1) == model.labels_).all()
    assert (model.predict(DIGITS) == model.labels_).all()
    assert model.score(DIGITS) == pytest.approx(-model.inertia_)


@pytest.mark.parametrize("k", [2, 30, 300])
def test_predict_repeats_the_labels(k):
    model = sh.BalancedKMeans(k, n_init=1, random_state=0).fit(UNEVEN)
    assert (model.predict(UNEVEN) == model.labels_).all()


def test_new_rows_get_similar_shares():
    model = sh.BalancedKMeans(4, random_state=0).fit(UNEVEN[::2])
    np.testing.assert_allclose(np.bincount(model.predict(UNEVEN[1::2])), 375, rtol=0.15)


def test_loose_limits_give_kmeans():
    model = sh.BalancedKMeans(4, size_min=0, init=UNEVEN[:4], tol=0).fit(UNEVEN)
    plain = sh.KMeans(4, init=UNEVEN[:4], tol=0).fit(UNEVEN)
    assert (model.cluster_centers_ == plain.cluster_centers_).all()
    assert not model.penalties_.any()


def test_equal_rows_are_split():
    X = np.repeat(rng(0).random((5, 2)), 40, 0)
    model = sh.BalancedKMeans(10, random_state=0).fit(X)
    assert (np.bincount(model.labels_) == 20).all()
    assert (np.bincount(sh.BalancedKMeans(3).fit_predict(np.ones((9000, 2)))) == 3000).all()


def test_a_cluster_may_outgrow_its_slots():
    X = rng(0).normal(size=(3000, 1))
    model = sh.BalancedKMeans(3, size_max=1400, init=[[0], [50], [90]], tol=1e9).fit(X)
    assert np.bincount(model.labels_).max() <= 1400
    assert (np.diff(model.labels_[X[:, 0].argsort()]) >= 0).all()


def test_one_outlier_does_not_end_the_run():
    X = np.r_[rng(0).random((1999, 2)), [[1e5, 1e5]]]
    assert sh.BalancedKMeans(10, random_state=0).fit(X).n_iter_ > 5


def test_a_start_in_one_of_two_far_groups():
    X = np.c_[np.r_[np.arange(40.0), np.arange(40) + 1e12]]
    labels = sh.BalancedKMeans(4, init=X[:4], tol=0).fit_predict(rng(0).permutation(X))
    assert (np.diff(labels[rng(0).permutation(X)[:, 0].argsort()]) != 0).sum() == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size_min": 751}, "at most 750"),
        ({"size_max": 749}, "at least 750"),
        ({"size_min": 800, "size_max": 700}, "impossible"),
        ({"size_min": 0.2}, "size_min must be an integer"),
        ({"size_max": 0}, "size_max must be an integer"),
    ],
)
def test_impossible_limits(options, message):
    with pytest.raises(ValueError, match=message):
        sh.BalancedKMeans(4, **options).fit(UNEVEN)


def test_impossible_numbers_of_clusters():
    with pytest.raises(ValueError, match="2 rows of positive weight"):
        sh.BalancedKMeans(3).fit(UNEVEN[:4], sample_weight=[1, 1, 0, 0])
    with pytest.raises(ValueError, match="too many to balance"):
        sh.BalancedKMeans(5001).fit(scipy.sparse.csr_array(np.ones((7000, 1))))
    with pytest.raises(ValueError, match="too many to balance"):
        sh.BalancedKMeans(4096).fit(scipy.sparse.csr_array(np.ones((2**19 + 1, 1))))


def test_kept_distances_give_the_result_of_measuring_anew(monkeypatch):
    X = np.random.default_rng(0).lognormal(size=(400, 30))
    kept = sh.BalancedKMeans(9, random_state=0).fit(X)
    monkeypatch.setattr("steinhaus.methods.balanced.transport._MOST_KEPT", 0)
    measured = sh.BalancedKMeans(9, random_state=0).fit(X)
    assert (kept.labels_ == measured.labels_).all()
    assert (kept.penalties_ == measured.penalties_).all()
