import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

import steinhaus as sh
from tests import oracles
from tests.problems import problems

rng = np.random.default_rng


def trimmed_labels(X, centers, weights, trim):
    squares = oracles.squared_distances(X, centers)
    own = squares.min(axis=1)
    # A row goes if all that is at least as far fits into the share.
    as_far = (own >= own[:, None] / (1 + 1e-10)) @ weights
    limit = own[as_far > trim * weights.sum() * (1 + 1e-10)].max() * (1 + 1e-10)
    return np.where((own > limit) & (trim > 0), -1, squares.argmin(axis=1))


@pytest.mark.filterwarnings("ignore:Only")
@given(problems(), st.sampled_from([0, 0.05, 0.29, 0.8]), st.sampled_from(["auto", "elkan"]))
def test_each_iteration_is_the_textbook_one(problem, trim, algorithm):
    X, centers, seen = problem.X, problem.start[:16], []
    weights = np.ones(len(X)) if problem.weights is None else problem.weights
    model = sh.TrimmedKMeans(len(centers), trim=trim, init=centers, tol=0, algorithm=algorithm)
    model.set_params(callback=seen.append).fit(X, sample_weight=weights)
    for state in seen[:5]:
        labels, centers = trimmed_labels(X, centers, weights, trim), state.centers
        assert (state.labels == labels)[weights > 0].all()
        for label in set(labels[weights > 0]) - {-1}:
            own = (labels == label) & (weights > 0)
            mean = np.average(X[own].astype(float), axis=0, weights=weights[own])
            assert (abs(centers[label] - mean) <= 1e-6 * abs(X[own]).max(axis=0)).all()
        cost = oracles.inertia(X, centers, labels, weights * (labels >= 0))
        assert state.inertia == pytest.approx(cost, rel=1e-6, abs=0)
    labels = trimmed_labels(X, model.cluster_centers_, weights, trim)
    assert (model.labels_ == labels)[weights > 0].all()
    assert (model.predict(X) == model.labels_).all()
    cost = oracles.inertia(X, model.cluster_centers_, labels, weights * (labels >= 0))
    assert (
        model.inertia_
        == -model.score(X, sample_weight=weights)
        == pytest.approx(cost, abs=0, rel=1e-12)
    )


def with_noise(X, reach, seed):
    """X and 5% more rows, spread over a box that is `reach` times as wide."""
    noise = rng(seed).uniform(-reach / 2, reach / 2, (len(X) // 20, X.shape[1]))
    return np.r_[X, X.mean(axis=0) + noise * np.ptp(X, axis=0)]


@pytest.mark.parametrize("reach", [3, 1000])
def test_recovers_s1_among_far_noise(data_dir, reach):
    X, truth = (np.loadtxt(data_dir / f"benchmarks/s1.{part}.gz") for part in ("data", "labels"))
    centers = [X[truth == label].mean(axis=0) for label in range(1, 16)]
    for seed in range(10):
        model = sh.TrimmedKMeans(15, random_state=seed).fit(with_noise(X, reach, seed))
        # The nearest two centres are 170,000 apart.
        assert cdist(centers, model.cluster_centers_).min(axis=1).max() < 5000


@pytest.mark.parametrize("n_rows", [1000, 30_000])
@pytest.mark.parametrize("trim", [0.05, 0.15])
def test_the_start_is_not_drawn_to_outliers(n_rows, trim):
    centers = 10.0 * np.indices((4, 3)).reshape(2, -1).T
    for seed in range(4):
        X = with_noise(make_blobs(n_rows, centers=centers, random_state=seed)[0], 1e4, seed)
        model = sh.TrimmedKMeans(12, trim=trim, random_state=seed).fit(X)
        assert cdist(centers, model.cluster_centers_).min(axis=1).max() < 0.7
        assert (model.labels_[n_rows:] == -1).all()
        assert np.count_nonzero(model.labels_ == -1) == int(trim * len(X))


def test_without_trimming_it_is_k_means():
    X = rng(0).random((2000, 3))
    plain, model = sh.KMeans(9, init=X[:9]).fit(X), sh.TrimmedKMeans(9, trim=0, init=X[:9]).fit(X)
    assert (model.cluster_centers_ == plain.cluster_centers_).all()
    assert (model.predict(X * 1e6) == plain.predict(X * 1e6)).all()


@pytest.mark.parametrize("n_columns", [6, 3000])
def test_sparse_rows_give_the_same_clusters(n_columns):
    X = np.zeros((300, n_columns))
    X[:, :6] = make_blobs(300, 6, centers=4, cluster_std=5, random_state=0)[0]
    dense, sparse = (
        sh.TrimmedKMeans(4, init=X[:4]).fit(form(X)) for form in (np.array, scipy.sparse.csr_array)
    )
    assert (dense.cluster_centers_ == sparse.cluster_centers_).all()
    assert (dense.labels_ == sparse.labels_).all()
    assert (dense.predict(scipy.sparse.csr_array(X)) == sparse.predict(X)).all()


def test_an_empty_cluster_is_not_refilled_with_an_outlier():
    X = np.c_[[0, 1, 2, 3, 10, 11, 12, 13, 14, 1e6]]
    model = sh.TrimmedKMeans(2, trim=0.1, init=[[5], [-900]]).fit(X)
    assert sorted(model.cluster_centers_.ravel()) == [1.5, 12]


@pytest.mark.parametrize("trim", [-0.1, 1, 5, np.nan, "5%"])
def test_bad_trim(trim):
    with pytest.raises(ValueError, match="trim"):
        sh.TrimmedKMeans(2, trim=trim).fit(np.eye(4))
