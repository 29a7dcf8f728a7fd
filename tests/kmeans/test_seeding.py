import itertools
from collections import Counter

import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from hypothesis import given

import steinhaus as sh
from steinhaus.core.dataset import Dataset
from steinhaus.kmeans.seeding import seeder, starts
from steinhaus.kmeans.seeding.kmeans_plusplus import seed_plusplus
from tests import oracles
from tests.problems import make_rows, problems


def textbook_probabilities(X, weights, n_centers, n_trials):
    """The chance of each sequence of rows under greedy k-means++, by enumeration."""
    distances = oracles.squared_distances(X, X)
    chances = {(row,): weight / weights.sum() for row, weight in enumerate(weights)}
    for _ in range(n_centers - 1):
        longer = Counter()
        for chosen, chance in chances.items():
            closest = distances[list(chosen)].min(axis=0)
            masses, costs = (
                weights * closest / (weights @ closest),
                np.minimum(distances, closest) @ weights,
            )
            for trials in itertools.product(np.flatnonzero(masses), repeat=n_trials):
                longer[(*chosen, min(trials, key=costs.__getitem__))] += (
                    chance * masses[list(trials)].prod()
                )
        chances = longer
    return chances


@pytest.mark.parametrize("n_trials", [1, 2])
def test_plusplus_draws_from_the_textbook_distribution(n_trials):
    X, weights = (
        np.c_[[0.0, 1.1, 2.7, 4.9, 6.2], [0, 2, 0.5, 3, 1]],
        np.array([1, 2.1, 1.3, 0.6, 1.7]),
    )
    data, rng, n_draws = Dataset(X, weights), np.random.default_rng(0), 6000
    seen = Counter(tuple(seed_plusplus(data, 4, rng, n_trials).chosen) for _ in range(n_draws))
    chances = textbook_probabilities(X, weights, 4, n_trials)
    assert set(seen) <= set(chances)
    common = [key for key, chance in chances.items() if chance * n_draws > 10]
    counts, expected = [seen[key] for key in common], [chances[key] * n_draws for key in common]
    counts, expected = [*counts, n_draws - sum(counts)], [*expected, n_draws - sum(expected)]
    assert scipy.stats.chisquare(counts, expected).pvalue > 0.001


def assert_tracks_the_distances(X, found):
    distances = oracles.squared_distances(X, X[found.chosen]) * found.data.frame.scale**2
    np.testing.assert_allclose(found.closest, distances.min(axis=1), rtol=2e-3, atol=1e-37)
    own = distances[np.arange(len(X)), found.labels]
    np.testing.assert_allclose(own, distances.min(axis=1), rtol=4e-3, atol=1e-37)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@given(problem=problems())
def test_plusplus_keeps_true_distances(problem, form):
    data = Dataset(form(problem.X), problem.weights)
    found = seed_plusplus(data, len(problem.start), np.random.default_rng(0))
    assert_tracks_the_distances(problem.X, found)


@pytest.mark.parametrize("n_columns", [20, 70])
@pytest.mark.parametrize("list_entries", [1, 2**22])
def test_pruning_threads_and_full_lists_lose_no_row(n_columns, list_entries, monkeypatch):
    monkeypatch.setattr(seeder, "_LIST_ENTRIES", list_entries)
    X = make_rows(np.random.default_rng(0), "blobs", 12_000, n_columns).astype(np.float32)
    one, three = (
        seed_plusplus(Dataset(X, n_threads=count), 60, np.random.default_rng(0)) for count in (1, 3)
    )
    assert (one.chosen == three.chosen).all()
    assert_tracks_the_distances(X, one)


@pytest.mark.parametrize("name", ["k-means++", "random", "first", "farthest"])
@given(problem=problems(kinds=("duplicates", "ties", "outlier", "mostly zero")))
def test_drawn_centres_are_distinct_rows_that_count(problem, name):
    data, k = Dataset(problem.X, problem.weights), len(problem.start)
    centers = starts.METHODS[name].start(data, k, np.random.default_rng(0)).centers.values
    rows = set(map(tuple, problem.X if problem.weights is None else problem.X[problem.weights > 0]))
    assert set(map(tuple, centers)) <= rows
    assert len(set(map(tuple, centers))) == min(k, len(rows))


def test_first_and_farthest():
    data, rng = Dataset(np.c_[[3.0, 3, 0, 3, 10, 4, 7]]), np.random.default_rng(0)
    assert starts.first_rows(data, 3, rng).centers.values.ravel().tolist() == [3, 0, 10]
    centers = starts.farthest_first(data, 4, rng).centers.values
    for count in range(1, 4):
        closest = oracles.squared_distances(data.matrix, centers[:count]).min(axis=1)
        assert oracles.squared_distances(centers[[count]], centers[:count]).min() == closest.max()


def test_plusplus_returns_its_rows():
    X = scipy.sparse.random_array((50, 9), density=0.5, random_state=0).tocsr()
    centers, rows = sh.kmeans_plusplus(X, 5, random_state=0)
    assert (centers == X.toarray()[rows]).all()
