"""The method for many clusters, mostly made to run on small problems."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import steinhaus as sh
from steinhaus.core.passes import group_rows
from steinhaus.methods.balanced import estimator
from steinhaus.methods.balanced.large import pricing
from steinhaus.methods.balanced.large.choices import N_CHOICES, Choices
from steinhaus.methods.balanced.large.repair import Market, follow_paths, new_path_search
from tests import oracles
from tests.problems import KINDS, make_rows


@pytest.fixture
def always_large(monkeypatch):
    monkeypatch.setattr(estimator, "_MOST_CLUSTERS", 0)


def rows_of(kind, n_rows, n_columns, seed=0):
    return make_rows(np.random.default_rng(seed), kind, n_rows, n_columns).astype(np.float32)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("path_reads", [0, 64])
def test_limits_hold_and_centres_are_means(always_large, monkeypatch, kind, path_reads):
    monkeypatch.setattr(pricing, "_PATH_READS", path_reads)
    rng = np.random.default_rng([KINDS.index(kind), path_reads])
    for n_rows, k in (5, 1), (9, 9), (70, 3), (150, 100), (600, 40):
        X = rows_of(kind, n_rows, rng.choice([1, 3, 20]), n_rows)
        weights = rng.lognormal(0, 2, n_rows) if rng.random() < 0.4 else np.ones(n_rows)
        least = rng.choice([1, n_rows // k, n_rows // k])
        most = -(-n_rows // k) + rng.choice([0, 0, 3, n_rows])
        model = sh.BalancedKMeans(k, size_min=least, size_max=most, random_state=0)
        labels = model.fit_predict(X, sample_weight=weights)
        sizes = np.bincount(labels, minlength=k)
        assert least <= sizes.min() <= sizes.max() <= most
        means = [oracles.exact_mean(X[labels == c], weights[labels == c]) for c in (0, k - 1)]
        np.testing.assert_allclose(model.cluster_centers_[[0, -1]], means, rtol=1e-6)
        expected = oracles.inertia(X, model.cluster_centers_, labels, weights)
        assert model.inertia_ == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("seed", range(8))
def test_shortest_paths_find_the_cheapest_labels(seed):
    rng, k, size = np.random.default_rng(seed), 20, 4
    own = np.arange(k * size) % k
    shifts = [np.append(0, 1 + rng.permutation(k - 1)[: N_CHOICES - 1]) for _ in own]
    clusters = ((own[:, None] + shifts) % k).astype(np.int32)
    costs = (rng.random(clusters.shape) + rng.random(k)[clusters]).astype(np.float32)
    rows, picks = np.arange(len(own)), costs.argmin(axis=1).astype(np.uint8)
    sizes = np.bincount(clusters[rows, picks], minlength=k)
    market = Market(Choices(clusters, costs), picks, np.zeros(k), sizes, size, size)
    follow_paths(market, new_path_search(*group_rows(clusters.ravel(), k)), 10**9)
    assert (np.bincount(clusters[rows, picks]) == size).all()
    table = np.full((len(own), k), np.inf)
    table[rows[:, None], clusters] = costs
    table = table.repeat(size, axis=1)
    cheapest = table[linear_sum_assignment(table)].sum()
    assert costs[rows, picks].sum(dtype=float) == pytest.approx(cheapest, rel=1e-12)


@pytest.mark.parametrize("n_columns", [2, 24])
@pytest.mark.parametrize("limits", [{}, {"size_max": 40}, {"size_min": 22}])
def test_inertia_is_near_that_of_the_exact_transport(monkeypatch, n_columns, limits):
    X = rows_of("blobs", 1500, n_columns)
    exact = sh.BalancedKMeans(50, random_state=0, **limits).fit(X)
    monkeypatch.setattr(estimator, "_MOST_CLUSTERS", 0)
    model = sh.BalancedKMeans(50, random_state=0, **limits).fit(X)
    assert model.inertia_ < 1.05 * exact.inertia_
    assert (model.predict(X) == model.labels_).mean() > 0.9


def test_rows_of_no_weight_take_no_place(always_large):
    X, weights, seen = rows_of("blobs", 300, 4), np.arange(300) % 3, []
    model = sh.BalancedKMeans(10, init=X[:10], callback=lambda step: seen.append(step.labels))
    model.fit(X, sample_weight=weights)
    assert np.bincount(model.labels_[weights > 0]).tolist() == [20] * 10
    np.testing.assert_array_equal(model.labels_[::3], model.predict(X[::3]))
    np.testing.assert_array_equal(seen[-1][weights > 0], model.labels_[weights > 0])


def test_thousands_of_clusters_give_the_same_bits_on_any_threads(tmp_path):
    X = rows_of("blobs", 18_000, 16)
    one, three = (sh.BalancedKMeans(5200, random_state=0, n_threads=n).fit(X) for n in (1, 3))
    assert set(np.bincount(one.labels_)) == {3, 4}
    for name in "labels_", "cluster_centers_", "penalties_", "inertia_":
        np.testing.assert_array_equal(getattr(one, name), getattr(three, name))
    sh.save(one, tmp_path / "model.npz")
    offers = oracles.squared_distances(X[:200], one.cluster_centers_) + one.penalties_
    labels = sh.load(tmp_path / "model.npz").predict(X[:200])
    np.testing.assert_allclose(offers[np.arange(200), labels], offers.min(axis=1), atol=1e-9)
