import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import steinhaus as sh

R, f4 = np.random.default_rng, np.float32
y = np.arange(600) % 3
B = R(0).normal(size=(600, 2)) + 10 * y[:, None]


def fit(X, sample_weight=None, **params):
    params = {"max_clusters": 12, "random_state": 0} | params
    return sh.XMeans(**params).fit(X, sample_weight=sample_weight)


@pytest.mark.parametrize("criterion", ["bic", "aic"])
def test_the_result_has_the_best_score(criterion):
    model, score = fit(B, criterion=criterion), getattr(sh.metrics, f"{criterion}_score")
    assert (model.n_clusters_, model.inertia_) == (3, pytest.approx(1130.83, abs=0.01))
    expected = [score(B, model.labels_, variance=name) for name in ("shared", "separate")]
    assert model.scores_.min(axis=0).tolist() == expected
    assert model.ks_[model.scores_.argmin(axis=0)].tolist() == [3, 3]
    assert_array_equal(model.predict(B), model.labels_)


@pytest.mark.parametrize(
    "X",
    [B + 1.7e9, (B + 1e5).astype(f4), (B * 1e19).astype(f4), (B * 1e-25).astype(f4), B * 1e150,
     scipy.sparse.coo_array(B + 1.7e9), np.c_[B, np.ones((600, 9))], np.c_[y * 0.1]],
)  # fmt: skip
def test_origin_scale_and_zero_variance_do_not_matter(X):
    assert adjusted_rand_score(y, fit(X).labels_) == 1


def test_a_grid_on_which_no_first_split_pays():
    grid = 8 * np.indices((6, 6)).reshape(2, -1).T
    X, labels = make_blobs(1800, centers=grid, random_state=0)
    model = fit(X, min_clusters=1, max_clusters=80)
    assert model.n_clusters_ == 36
    assert adjusted_rand_score(labels, model.labels_) > 0.99


def test_a_wide_cluster_beside_tight_ones_stays_whole():
    centers = [[0, 0], [40, 0], [45, 0], [0, 40]]
    X, _ = make_blobs(
        [500, 100, 100, 50], centers=centers, cluster_std=[5, 0.5, 0.5, 1], random_state=0
    )
    assert np.bincount(fit(X, max_clusters=30).labels_).tolist() == [500, 100, 100, 50]


def test_the_limits_hold():
    ball = R(0).normal(size=(400, 3))
    assert [fit(ball, min_clusters=k).n_clusters_ for k in (1, 2, 12)] == [1, 2, 12]
    with pytest.warns(ConvergenceWarning, match="max_clusters=2"):
        assert fit(B, min_clusters=1, max_clusters=2).n_clusters_ == 2
    with pytest.warns(ConvergenceWarning, match="distinct"):
        assert fit(np.ones((20, 2))).inertia_ == 0


def test_rare_groups_count_unless_they_have_no_weight():
    X = np.r_[np.tile(B, (10, 1)), R(0).normal(size=(20, 2)) + 1000]
    assert np.bincount(fit(X).labels_).tolist() == [2000, 2000, 2000, 20]
    assert fit(X, np.arange(len(X)) < 6000).n_clusters_ == 3


def test_same_bits_on_any_threads():
    X = make_blobs(30000, 6, centers=5, random_state=0)[0].astype(f4)
    one, many = (fit(X, n_threads=n) for n in (1, 7))
    assert_array_equal(one.cluster_centers_, many.cluster_centers_)
    assert_array_equal(one.scores_, many.scores_)


def test_a_callback_can_end_the_search(capsys):
    model = fit(B, min_clusters=1, callback=lambda state: len(state.centers) == 2, verbose=1)
    assert model.ks_.tolist() == [1, 2]
    assert "run 2," in capsys.readouterr().err


@pytest.mark.parametrize(
    "params", [{"min_clusters": 0}, {"max_clusters": 1}, {"criterion": "gap"}, {"tol": -1}]
)
def test_bad_parameters(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        fit(B, **params)


def groups(spreads, n_columns, seed=3):
    centers = np.array([[20, 60, 30], [50, 20, 70], [95, 70, 10]])[:, :n_columns]
    return centers[y] + R(seed).normal(size=(600, n_columns)) * np.c_[np.array(spreads)[y]]


EVEN, UNEVEN = groups([2, 2, 2], 2), groups([1, 2, 5], 2)
ROUNDED = {
    "one column": np.rint(groups([3, 3, 3], 1)),
    "narrower than a step": np.rint(groups([0.4, 0.4, 0.4], 1)),
    "uneven spreads": np.rint(UNEVEN[:, :1]),
    "two columns": np.rint(groups([0.7, 0.7, 0.7], 2)),
    "tenths in float32": np.round(groups([1, 1, 1], 2) / 10, 1).astype(f4),
    "standardised": (np.rint(EVEN[:, :1]) - 51.3) / 30.7,
    "one of two columns": np.c_[np.rint(groups([0.6] * 3, 1)), groups([0.6] * 3, 2)[:, 1]],
    "a filled-in mean": np.where(np.c_[np.arange(600) == 1], 50.37, np.rint(EVEN[:, :1])),
    "sparse": scipy.sparse.csr_array(np.rint(groups([0.7, 0.7, 0.7], 2))),
    "yes or no": (np.arange(12) % 3 == y[:, None]) ^ (R(0).random((600, 12)) < 0.03),
}
DEPENDENT = {
    "copies": np.tile(UNEVEN, 3),
    "a total": np.c_[EVEN, EVEN.sum(axis=1)],
    "other units": np.c_[EVEN, 2.54 * EVEN[:, 0] + 32],
    "rounded other units": np.c_[EVEN, np.round(2.54 * EVEN[:, 0], 1)],
    "mixed into 40 columns": (UNEVEN @ R(0).normal(size=(2, 40))).astype(f4),
    "noisy copies": np.tile(EVEN, 2) + R(0).normal(size=(600, 4)) * 0.05,
    "copies of whole numbers": np.tile(np.rint(EVEN[:, :1]), 3),
    "whole numbers and their total": np.rint(EVEN / 2) @ [[1, 0, 1], [0, 1, 1]],
}


@pytest.mark.parametrize("kind", [*ROUNDED, *DEPENDENT])
def test_rounded_and_dependent_columns_add_no_clusters(kind):
    model = fit((ROUNDED | DEPENDENT)[kind], max_clusters=50)
    assert model.n_clusters_ == 3
    assert adjusted_rand_score(y, model.labels_) > 0.98


def test_a_flag_of_large_values_hides_no_clusters():
    assert fit(np.c_[B, 1000 * (np.arange(600) % 2)]).n_clusters_ == 6


def test_a_few_exact_levels_are_clusters():
    assert fit(np.c_[np.arange(100) % 5 * 10]).n_clusters_ == 5


def test_overlapping_round_clusters_are_not_taken_for_a_long_one():
    X = R(0).normal(size=(4000, 10))
    X[::2, 0] += 3
    assert fit(X, min_clusters=1).n_clusters_ == 2


@pytest.mark.parametrize(
    "means", [[[3, 40], [40, 3], [40, 40]], [[1, 25, 4], [25, 1, 4], [9, 9, 50]]]
)
def test_counts_whose_spread_grows_with_their_mean(means):
    assert adjusted_rand_score(y, fit(R(7).poisson(np.array(means)[y])).labels_) > 0.97
