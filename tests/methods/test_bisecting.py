import functools

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import steinhaus as sh
from steinhaus.core.dataset import Dataset
from steinhaus.kmeans.splitting import splitter as bisecting
from steinhaus.kmeans.splitting.splitter import Splitter, Splitting
from steinhaus.kmeans.splitting.tree import BisectingTree
from tests import oracles
from tests.problems import problems

rng = np.random.default_rng
STRATEGIES = ["biggest_inertia", "largest_cluster"]


def members_by_descent(X, tree):
    """The rows of each node, if each goes to the nearer child."""
    members = {0: np.arange(len(X))}
    for left in range(1, len(tree), 2):
        rows = members[tree.parent[left]]
        sides = oracles.nearest(X[rows], tree.center[left : left + 2])
        members[left], members[left + 1] = rows[sides == 0], rows[sides == 1]
    return members


@pytest.mark.filterwarnings("ignore:Only")
@given(
    problems(), st.sampled_from(STRATEGIES), st.sampled_from(["k-means++", "random"]), st.booleans()
)
def test_the_tree_is_what_the_method_says(problem, strategy, init, is_sparse):
    X, n_clusters = problem.X, min(len(problem.start), 20)
    weights = np.ones(len(X)) if problem.weights is None else problem.weights
    given_rows = scipy.sparse.csr_array(X) if is_sparse and X.dtype == np.float64 else X
    model = sh.BisectingKMeans(n_clusters, init=init, bisecting_strategy=strategy, tol=0)
    tree = model.set_params(random_state=0).fit(given_rows, sample_weight=weights).tree_
    members = members_by_descent(X, tree)
    for node, rows in members.items():
        own, counted = weights[rows], rows[weights[rows] > 0]
        mean = np.average(X[rows].astype(float), axis=0, weights=own)
        assert (abs(tree.center[node] - mean) <= 1e-7 * abs(X[counted]).max(axis=0)).all()
        cost = oracles.inertia(X[rows], tree.center, np.full(len(rows), node), own)
        assert tree.inertia[node] == pytest.approx(cost, rel=1e-9, abs=0)
        assert tree.weight[node] == pytest.approx(own.sum())
        if tree.left[node] < 0:
            assert (model.labels_[rows] == tree.label[node]).all()
            assert (model.cluster_centers_[tree.label[node]] == tree.center[node]).all()
    urgency = (tree.inertia if strategy == STRATEGIES[0] else tree.weight) * (tree.inertia > 0)
    leaves = {0}
    for left, step in zip(range(1, len(tree), 2), model.history_[1:], strict=True):
        parent = tree.parent[left]
        assert (tree.left[parent], tree.right[parent]) == (left, left + 1)
        assert urgency[parent] == urgency[list(leaves)].max()
        leaves ^= {parent, left, left + 1}
        assert step.inertia == pytest.approx(tree.inertia[list(leaves)].sum(), abs=0, rel=1e-12)
    assert len(leaves) == min(n_clusters, len(np.unique(X[weights > 0], axis=0)))
    assert (model.predict(given_rows) == model.labels_).all()
    assert -model.score(X, sample_weight=weights) == pytest.approx(model.inertia_, abs=0, rel=1e-9)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(problems(), st.integers(1, 12))
def test_a_split_takes_the_steps_of_k_means(problem, max_iter):
    X, start = problem.X, problem.X[[0, -1]]
    if (start[0] == start[1]).all():
        return
    options = {"max_iter": max_iter, "tol": 0, "n_init": 1}
    plain = sh.KMeans(2, init=start, algorithm="lloyd", **options).fit(X)
    model = sh.BisectingKMeans(2, init=lambda *_, **__: start, **options).fit(X)
    assert (model.tree_.center[1:] == plain.cluster_centers_).all()
    assert (model.labels_ == model.tree_.label[1:][plain.labels_]).all()


@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_second_seed_is_drawn_by_squared_distance(is_weighted):
    values, counts, seen = np.array([0.0, 1, 3, 7]), np.array([10.0, 20, 30, 10]), np.zeros((4, 4))
    rows = values if is_weighted else values.repeat(counts.astype(int))
    data = Dataset(rows[:, None], counts if is_weighted else None)
    for seed in range(2000):
        splitter = Splitter(data, Splitting(max_iter=0), 3, rng(seed))
        splitter.split(np.array([0]))
        seen[tuple(values.searchsorted(splitter.nodes.centers[1:, 0]))] += 1 / 2000
    odds = counts * (values - values[:, None]) ** 2
    assert seen == pytest.approx(counts[:, None] / 70 * odds / odds.sum(axis=1)[:, None], abs=0.025)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_batches_steps_and_shared_steps_give_the_same_tree(monkeypatch, form):
    X, weights, trees = form(load_digits().data), rng(0).random(1797), set()
    for small, large in (1e6, 1e9), (0, 1e9), (0, 0):
        monkeypatch.setattr(bisecting, "_SMALL", small)
        monkeypatch.setattr(bisecting, "_LARGE", large)
        model = sh.BisectingKMeans(20, random_state=0).fit(X, sample_weight=weights)
        trees.add(model.tree_.tobytes())
    assert len(trees) == 1


def test_large_clusters_give_the_same_bits_on_any_threads():
    X = rng(1).random((40_000, 200), np.float32) * np.geomspace(1, 1e-3, 200, dtype=np.float32)
    first, *others = (
        sh.BisectingKMeans(24, random_state=0, n_threads=count).fit(X) for count in (1, 2, 7)
    )
    assert (first.predict(X) == first.labels_).all()
    for model in others:
        assert model.tree_.tobytes() == first.tree_.tobytes()
        assert (model.labels_ == first.labels_).all()


def test_a_smaller_tree_is_the_top_of_a_larger_one():
    X = load_digits().data
    small, large = (sh.BisectingKMeans(k, n_init=1, random_state=3).fit(X) for k in (5, 12))
    assert (small.tree_.center == large.tree_.center[:9]).all()
    stopped = sh.BisectingKMeans(
        12, n_init=1, random_state=3, callback=lambda state: state.iteration == 5
    )
    assert (stopped.fit_predict(X) == small.labels_).all()
    assert stopped.cluster_centers_.shape == (5, 64)


def test_restarts_improve_a_split():
    X = load_digits().data
    once, often = (
        [sh.BisectingKMeans(2, n_init=n, random_state=seed).fit(X).inertia_ for seed in range(6)]
        for n in (1, 8)
    )
    assert all(np.less_equal(often, once)) and sum(often) < sum(once)


@pytest.mark.parametrize(
    "init",
    [sh.kmeans_plusplus, lambda *_, **__: [[1e9, 0], [2e9, 0]], lambda *_, **__: np.ones((2, 2))],
)
def test_a_function_as_init_never_leaves_a_cluster_empty(init):
    X, truth = make_blobs(300, centers=[[0, 0], [20, 0], [90, 0]], random_state=0)
    assert (
        adjusted_rand_score(truth, sh.BisectingKMeans(3, init=init, random_state=0).fit_predict(X))
        == 1
    )


def test_neighbouring_floats_are_told_apart():
    X = (1 + np.spacing(np.float32(1)) * rng(0).integers(0, 2, (200, 3))).astype(np.float32)
    assert len(set(sh.BisectingKMeans(8, random_state=0).fit_predict(X))) == 8


def test_max_iter_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        sh.BisectingKMeans(4, max_iter=1, random_state=0).fit(load_digits().data)


def test_as_a_start_for_many_clusters():
    X, fit = rng(0).random((6000, 3)), functools.partial(sh.KMeans, 300, random_state=0)
    model = fit(init="bisecting", algorithm="hamerly").fit(X)
    assert (model.labels_ == oracles.nearest(X, model.cluster_centers_)).all()
    assert model.inertia_ < 1.02 * fit(algorithm="hamerly").fit(X).inertia_


@pytest.mark.parametrize(
    "options",
    [
        {"init": np.eye(4)[:2]},
        {"bisecting_strategy": "oldest"},
        {"algorithm": "full"},
        {"n_init": 0},
    ],
)
def test_bad_parameters(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        sh.BisectingKMeans(2, **options).fit(np.eye(4))


@pytest.mark.parametrize("n_columns", [2048, 3005])
@pytest.mark.parametrize("max_iter", [1, 300])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_leaving_out_unused_columns_changes_no_split(monkeypatch, n_columns, max_iter):
    source = np.random.default_rng(0)
    # Equal values make many rows tie, or nearly so.
    is_set = source.random((300, n_columns)) < np.linspace(0, 0.02, n_columns)
    X, weights = scipy.sparse.csr_array(is_set * 0.125), source.integers(0, 3, 300)
    model = sh.BisectingKMeans(25, init="random", max_iter=max_iter, n_init=1, random_state=0)
    narrow = model.fit(X, sample_weight=weights).tree_, model.labels_
    assert (model.predict(X) == model.labels_).all()
    monkeypatch.setattr(bisecting, "_WIDE", 10**6)
    model.fit(X, sample_weight=weights)
    assert (model.labels_ == narrow[1]).all()
    assert (model.tree_.center == narrow[0].center).all()


def test_a_progress_bar_costs_no_pass_over_the_rows_for_each_split(monkeypatch):
    calls, labels = [], BisectingTree.labels
    monkeypatch.setattr(BisectingTree, "labels", lambda tree: calls.append(tree) or labels(tree))
    sh.BisectingKMeans(20, verbose=1).fit(np.random.default_rng(0).random((200, 2)))
    assert len(calls) == 1


def test_long_centres_reach_their_places_in_the_tree_on_threads():
    X = scipy.sparse.random_array((200, 9000), density=0.01, format="csr", random_state=0)
    model = sh.BisectingKMeans(12, random_state=0, n_threads=3).fit(X)
    leaves = model.tree_[model.tree_.label >= 0]
    assert (leaves.center == model.cluster_centers_[leaves.label]).all()
    assert model.tree_.center[0] == pytest.approx(X.toarray().mean(axis=0))
