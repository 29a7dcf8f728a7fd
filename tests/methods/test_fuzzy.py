import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import steinhaus as sh
from tests import oracles
from tests.problems import problems

IRIS = load_iris().data
unfinished = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def memberships(X, centers, m):
    distances = oracles.squared_distances(X, centers)
    least = distances.min(axis=1, keepdims=True)
    with np.errstate(invalid="ignore"):
        terms = np.where(distances > least, least / distances, 1) ** (1 / (m - 1))
    return terms / terms.sum(axis=1, keepdims=True)


def shares(X, centers, m, weights=None):
    return memberships(X, centers, m) ** m * (1 if weights is None else weights[:, None])


def objective(X, centers, m, weights=None):
    return (shares(X, centers, m, weights) * oracles.squared_distances(X, centers)).sum()


def step(X, centers, m, weights=None):
    table = shares(X, centers, m, weights)
    return table.T @ X / table.sum(axis=0)[:, None]


@unfinished
@given(problems(dtypes=[np.float64]), st.sampled_from([1.1, 1.5, 2, 3.7]), st.booleans())
def test_one_step_equals_the_oracle(problem, m, sparse):
    X, weights, start = problem.X, problem.weights, np.unique(problem.start, axis=0)
    model = sh.FuzzyCMeans(len(start), m=m, init=start, max_iter=1)
    model.fit(scipy.sparse.csr_array(X) if sparse else X, sample_weight=weights)
    centers, is_used = model.cluster_centers_, shares(X, start, m, weights).sum(axis=0) > 1e-100
    with np.errstate(invalid="ignore"):
        errors = np.abs(centers - step(X, start, m, weights))[is_used]
    assert (errors <= 1e-9 * np.abs(X).max(axis=0)).all()
    np.testing.assert_allclose(model.membership_, memberships(X, centers, m), atol=1e-9)
    assert model.inertia_ == pytest.approx(objective(X, centers, m, weights), rel=1e-9, abs=0)
    assert (model.labels_ == oracles.nearest(X, centers)).all()


def test_iris_has_the_published_centres():
    model = sh.FuzzyCMeans(3, random_state=0).fit(IRIS)
    # What scikit-fuzzy 0.5's cmeans(IRIS.T, 3, 2, 1e-9, 1000, seed=0) gives.
    expected = [
        [5.8889, 2.7611, 4.3640, 1.3973],
        [5.0040, 3.4141, 1.4828, 0.2535],
        [6.7750, 3.0524, 5.6468, 2.0535],
    ]
    np.testing.assert_allclose(model.cluster_centers_, expected, atol=2e-3)
    assert model.partition_coefficient_ == pytest.approx(0.7834, abs=1e-4)
    assert (model.predict_proba(IRIS) == model.membership_).all()
    assert (model.membership_.argmax(axis=1) == model.labels_).all()
    assert model.score(IRIS) == pytest.approx(-model.inertia_)


def test_history_falls_and_matches_the_callback():
    seen = []
    model = sh.FuzzyCMeans(3, init=IRIS[:3], tol=0, callback=seen.append).fit(IRIS)
    assert [state.inertia for state in seen] == model.history_.inertia.tolist()
    assert (np.diff(model.history_.inertia) < 1e-12).all()
    assert model.history_.inertia[-1] == pytest.approx(model.inertia_)
    np.testing.assert_allclose(step(IRIS, model.cluster_centers_, 2), model.cluster_centers_, 1e-12)
    assert sh.FuzzyCMeans(3, callback=lambda state: True).fit(IRIS).n_iter_ == 1


def test_settled_labels_are_not_convergence():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        sh.FuzzyCMeans(2, init=[[4], [6]], max_iter=2).fit([[0], [1], [9], [10]])


@pytest.mark.parametrize("m", [1 + 1e-12, 1.001])
def test_m_near_one_is_kmeans(m):
    start = IRIS[[0, 60, 120]] + 0.013
    model, hard = sh.FuzzyCMeans(3, m=m, init=start).fit(IRIS), sh.KMeans(3, init=start).fit(IRIS)
    assert adjusted_rand_score(hard.labels_, model.labels_) == 1
    assert model.partition_coefficient_ == pytest.approx(1)


@pytest.mark.parametrize("m", [1.001, 2, 30])
def test_a_row_on_a_centre_belongs_to_it_alone(m):
    model = sh.FuzzyCMeans(3, m=m, random_state=0).fit(IRIS)
    assert (model.predict_proba(model.cluster_centers_) == np.eye(3)).all()


def test_equal_starting_centres_part():
    model = sh.FuzzyCMeans(3, init=IRIS[[0, 0, 0]]).fit(IRIS)
    assert model.inertia_ == pytest.approx(60.5057, abs=1e-3)


def test_warns_when_all_centres_meet():
    with pytest.warns(ConvergenceWarning, match="nearer to 1"):
        sh.FuzzyCMeans(10, random_state=0).fit(load_digits().data)


@pytest.mark.parametrize("m", [1, 0.5, 31, np.nan, "2", None])
def test_bad_m(m):
    with pytest.raises(ValueError, match="m must be"):
        sh.FuzzyCMeans(2, m=m).fit(IRIS)


@pytest.mark.parametrize("seed", range(4))
def test_momentum_reaches_the_plain_fixed_point_in_fewer_steps(seed):
    X = np.random.default_rng(seed).random((300, 2))
    model = sh.FuzzyCMeans(6, init=X[:6] + 0.01, tol=1e-14).fit(X)
    centers, n_steps = X[:6] + 0.01, 1
    while ((moved := step(X, centers, 2) - centers) ** 2).sum() > 1e-14 * model.inertia_ / 300:
        centers, n_steps = centers + moved, n_steps + 1
    assert model.inertia_ == pytest.approx(objective(X, centers, 2), rel=1e-9)
    assert (np.diff(model.history_.inertia) < 1e-12).all()
    assert model.n_iter_ < n_steps / 1.5


@unfinished
def test_no_centre_sticks_to_a_row_of_wide_noise():
    X = np.random.default_rng(0).normal(size=(120, 300))
    all_met = np.tile(X.mean(axis=0), (24, 1))
    assert sh.FuzzyCMeans(24, random_state=0).fit(X).inertia_ < 1.0001 * objective(X, all_met, 2)


def test_many_clear_groups_in_many_columns_are_all_found():
    X, groups = make_blobs(1500, 32, centers=30, random_state=0)
    assert adjusted_rand_score(groups, sh.FuzzyCMeans(30, random_state=0).fit_predict(X)) == 1


def test_far_rows_hold_fewer_centres_than_in_kmeans():
    ours = plain = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.lognormal(size=(200, 1)) * (1 + 0.3 * rng.normal(size=(200, 20)))
        start = sh.KMeans(14, random_state=seed).fit(X).cluster_centers_
        ours += sh.FuzzyCMeans(14, random_state=seed).fit(X).inertia_
        plain += sh.FuzzyCMeans(14, init=start).fit(X).inertia_
    assert ours < plain
