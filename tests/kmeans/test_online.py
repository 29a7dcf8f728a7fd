"""Large fits, which train in a few passes."""

import warnings

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import steinhaus as sh
from steinhaus.base import tuning
from steinhaus.core.dataset import Dataset
from steinhaus.kmeans.online.clusters import OnlineClusters
from steinhaus.kmeans.online.labelling import label_exactly
from tests import oracles

EFFORTS = "draft", "normal"


@pytest.fixture(autouse=True)
def no_fit_sweeps(monkeypatch):
    monkeypatch.setattr(tuning, "SWEEP_MAX_WORK", 0)


def groups(n_rows, n_columns, n_groups, seed=0, spread=6):
    rng = np.random.default_rng(seed)
    truth = rng.integers(n_groups, size=n_rows)
    X = rng.normal(0, spread, (n_groups, n_columns))[truth] + rng.normal(size=(n_rows, n_columns))
    return X.astype(np.float32), truth


def assert_exact(model, X, weights=None):
    parts = np.array_split(X, len(X) // 200 + 1)
    labels = np.concatenate([oracles.nearest(part, model.cluster_centers_) for part in parts])
    assert_array_equal(model.labels_, labels)
    assert model.inertia_ == pytest.approx(
        oracles.inertia(X, model.cluster_centers_, labels, weights), rel=1e-9
    )


@pytest.fixture
def every_fit_is_large(monkeypatch):
    monkeypatch.setattr(tuning, "ONLINE_MIN_WORK", 0)
    monkeypatch.setattr(tuning, "ONLINE_EXACT_WORK", 0)


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize(("n_columns", "k"), [(3, 700), (40, 600)])
def test_labels_are_exact_and_the_bits_do_not_depend_on_the_threads(effort, n_columns, k):
    X = groups(6000, n_columns, 30, spread=2)[0]
    weights = np.random.default_rng(0).integers(4, size=len(X)) if n_columns == 3 else None
    first, *others = (
        sh.KMeans(k, effort=effort, random_state=1, n_threads=n_threads).fit(
            X, sample_weight=weights
        )
        for n_threads in (1, 2, 7)
    )
    assert first.algorithm_ == "online"
    assert_exact(first, X, weights)
    sizes = np.bincount(first.labels_, weights, k)
    assert sizes.all() and (np.diff(sizes) <= 0).all()
    for other in others:
        for name in "cluster_centers_", "labels_", "inertia_", "history_":
            assert_array_equal(getattr(other, name), getattr(first, name))


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_any_awkward_problem_gets_exact_labels_and_no_needless_empty_cluster(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_columns, k = rng.integers(200, 900), rng.choice([2, 5, 16, 33]), rng.integers(2, 60)
    draws = rng.normal, rng.standard_cauchy, lambda size: rng.integers(3, size=size)
    X = draws[seed % 3](size=(n_rows, n_columns)) * rng.choice([1e-20, 1, 1e15])
    X = (X + rng.choice([0, 1e4]) * X.std()).astype(rng.choice([np.float32, np.float64]))
    weights = rng.lognormal(0, rng.choice([0, 1, 20]), n_rows) * (rng.random(n_rows) < 0.9)
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Only")
        patch.setattr(tuning, "ONLINE_MIN_WORK", 0)
        patch.setattr(tuning, "ONLINE_EXACT_WORK", 0)
        model = sh.KMeans(k, effort=EFFORTS[seed % 2], random_state=seed).fit(
            X, sample_weight=weights
        )
    assert_exact(model, X, weights)
    assert len(set(model.labels_[weights > 0])) == min(k, len(np.unique(X[weights > 0], axis=0)))


@pytest.mark.parametrize("as_integers", [False, True])
def test_a_sweep_without_forgetting_leaves_the_centres_at_the_weighted_means(as_integers):
    X = groups(3000, 20, 5, spread=1)[0]
    rng = np.random.default_rng(0)
    weights, order = rng.random(len(X)), rng.permutation(len(X)).astype(np.int32)
    data = Dataset(X)
    clusters = OnlineClusters(data, order, weights[order], 8, as_integers, rng)
    for n_new in 1, 2, 4:
        clusters.sweep(len(X), 7, 4, forgetting=20)
        clusters.relocate(n_new, 1.0, 0.8)
    clusters.sweep(len(X), 7, 4, forgetting=0)
    labels = clusters.guesses()
    means = [np.average(X[labels == label], 0, weights[labels == label]) for label in range(8)]
    assert_allclose(clusters.centers(), means, atol=1e-6)
    running = (clusters._clusters.means + data.frame.origin)[:, :20] / data.frame.scale
    assert_allclose(running, means, atol=0.01 if as_integers else 1e-4)


@pytest.mark.parametrize("n_columns", [2, 48])
def test_the_default_finds_every_group(n_columns):
    X, truth = groups(20_000, n_columns, 60, spread=150 if n_columns == 2 else 3)
    true_centers = np.array([X[truth == group].mean(axis=0) for group in range(60)])
    best = sh.KMeans(60, init=true_centers).fit(X).inertia_
    for seed in range(3):
        assert sh.KMeans(60, random_state=seed).fit(X).inertia_ < 1.001 * best


@pytest.mark.parametrize(("n_rows", "k"), [(8000, 100), (3000, 900)])
def test_the_default_beats_the_textbook_method_where_there_are_no_groups(n_rows, k):
    X = np.random.default_rng(0).laplace(size=(n_rows, 24)) + 50
    inertias = {
        effort: sh.KMeans(k, effort=effort, random_state=0).fit(X).inertia_
        for effort in (*EFFORTS, "quick")
    }
    assert inertias["normal"] < inertias["quick"]
    assert inertias["normal"] < inertias["draft"] < 1.1 * inertias["normal"]


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("source", ["array", "file"])
@pytest.mark.parametrize("spread", [300, 3e6])
def test_rare_far_groups_are_found_in_the_sample_or_beyond(effort, source, spread, tmp_path):
    rng = np.random.default_rng(0)
    far = np.repeat(rng.normal(0, spread, (6, 20)), 3, axis=0)
    X = np.r_[np.zeros((60_000, 20)), far].astype(np.float32)
    X += rng.standard_normal(X.shape, np.float32)
    np.save(tmp_path / "rows.npy", X)
    model = sh.KMeans(9, effort=effort, random_state=0).fit(
        X if source == "array" else tmp_path / "rows.npy"
    )
    assert model.algorithm_ == "online" or spread > 300
    assert adjusted_rand_score(model.labels_[-18:], np.arange(18) // 3) == 1
    assert not np.isin(model.labels_[:-18], model.labels_[-18:]).any()


@pytest.mark.parametrize("distance", [1e2, 1e6])
def test_groups_too_far_apart_for_rounded_rows_are_still_told_apart(distance):
    X, truth = groups(6000, 32, 40, spread=2)
    X = X + distance * (truth % 2)[:, None]
    assert adjusted_rand_score(sh.KMeans(40, random_state=0).fit(X).labels_, truth) == 1


def test_rows_without_weight_count_for_nothing():
    X = groups(6000, 24, 100, spread=2)[0]
    padded = np.r_[X, np.full((50, 24), 40, np.float32)]
    weighted = sh.KMeans(100, random_state=0).fit(padded, sample_weight=np.arange(6050) < 6000)
    assert abs(weighted.cluster_centers_).max() < 20
    assert weighted.inertia_ == pytest.approx(
        sh.KMeans(100, random_state=0).fit(X).inertia_, rel=0.01
    )


@pytest.mark.parametrize("effort", EFFORTS)
def test_on_the_sphere_centres_have_unit_length_and_lengths_do_not_matter(effort):
    X, truth = groups(6000, 32, 50, spread=2)
    X *= np.random.default_rng(0).lognormal(0, 2, (6000, 1)).astype(np.float32)
    model = sh.SphericalKMeans(50, effort=effort, random_state=0).fit(X)
    assert model.algorithm_ == "online"
    assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1, rtol=1e-6)
    assert_array_equal(model.labels_, model.predict(X))
    assert adjusted_rand_score(model.labels_, truth) > 0.95


def test_empty_clusters_are_refilled_and_ties_go_to_the_lowest_final_number():
    X = np.random.default_rng(0).integers(6, size=(500, 2)).astype(float)
    points = np.array([[1.0, 1], [1, 1], [3, 3], [90, 90], [1, 3], [3, 1]])
    solution = label_exactly(Dataset(X, also_cover=points), points, None)
    centers = solution.centers.values
    assert_array_equal(solution.labels, oracles.nearest(X, centers))
    assert len(set(solution.labels)) == 6
    assert solution.centers.data.true_cost(solution.cost) == oracles.inertia(
        X, centers, solution.labels
    )


def test_the_history_and_the_callback_follow_the_epochs(every_fit_is_large):
    X, seen = groups(2000, 8, 5, spread=1)[0], []
    model = sh.KMeans(20, random_state=0, callback=seen.append).fit(X)
    assert [state.iteration for state in seen] == list(range(1, model.n_iter_ + 1))
    assert [state.inertia for state in seen] == model.history_.inertia.tolist()
    assert seen[-1].inertia == model.inertia_
    assert seen[0].centers.shape == (20, 8) and seen[0].labels.shape == (2000,)
    assert_array_equal(model.labels_, sh.KMeans(20, random_state=0).fit(X).labels_)

    stopped = sh.KMeans(20, n_init=3, callback=lambda state: state.iteration == 2).fit(X)
    assert stopped.n_iter_ == 2
    assert_exact(stopped, X)


def test_max_iter_caps_the_epochs_and_a_low_tol_asks_for_convergence(every_fit_is_large):
    X = groups(2000, 8, 5, spread=1)[0]
    with pytest.warns(ConvergenceWarning):
        assert sh.KMeans(20, max_iter=3, random_state=0).fit(X).n_iter_ == 3
    with warnings.catch_warnings(action="error"):
        trained = sh.KMeans(20, random_state=0).fit(X)
        model = sh.KMeans(20, tol=0, random_state=0).fit(X)
    means = [X[model.labels_ == label].mean(axis=0, dtype=float) for label in range(20)]
    assert_allclose(model.cluster_centers_, means, atol=1e-6)
    assert model.inertia_ <= trained.inertia_
    assert sh.KMeans(20, n_init=4, random_state=0).fit(X).inertia_ <= trained.inertia_


@pytest.mark.parametrize("tol", [1e-4, 0])
@pytest.mark.parametrize("stop", [2, 8, 11])
def test_a_killed_fit_goes_on_to_the_same_result(every_fit_is_large, tmp_path, tol, stop):
    X, seen = groups(2000, 8, 5, spread=1)[0], []

    def kill(state):
        seen.append(state)
        if len(seen) == stop:
            raise KeyboardInterrupt

    options = {"n_init": 2, "tol": tol, "random_state": 0}
    model = sh.KMeans(20, checkpoint=tmp_path / "state", callback=kill, **options)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X)
    model.fit(X)
    expected = sh.KMeans(20, **options).fit(X)
    for name in "cluster_centers_", "labels_", "inertia_", "history_":
        assert_array_equal(getattr(model, name), getattr(expected, name))


@pytest.mark.parametrize(
    "options", [{"effort": "quick"}, {"algorithm": "hamerly"}, {"init": "random"}]
)
def test_a_named_method_is_not_replaced_by_training(every_fit_is_large, options):
    assert sh.KMeans(5, random_state=0, **options).fit(groups(300, 4, 5)[0]).algorithm_ != "online"


def test_a_draft_of_sparse_rows_is_a_few_iterations(every_fit_is_large):
    X = np.random.default_rng(0).random((2000, 30)).round()
    with warnings.catch_warnings(action="error"):
        model = sh.KMeans(20, effort="draft", random_state=0).fit(scipy.sparse.csr_array(X))
    assert model.n_iter_ == 4
    assert_exact(model, X)


def test_a_training_ends_early_where_the_groups_lie_apart():
    X, truth = groups(30_000, 40, 8, spread=20)
    model = sh.KMeans(8, random_state=0).fit(X)
    assert model.algorithm_ == "online"
    assert model.n_iter_ <= 6  # with the exact iterations; the schedule alone has six epochs
    assert adjusted_rand_score(truth, model.labels_) == 1
