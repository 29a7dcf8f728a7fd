import numpy as np
import pytest
import scipy.sparse

import steinhaus as sh
from steinhaus.kmeans.batch import fit
from tests import oracles
from tests.problems import KINDS, make_rows


def assert_exact(X, result, weights=None):
    for problem, rows in enumerate(X):
        centers, labels = result.centers[problem], result.labels[problem]
        own_weights = None if weights is None else weights[problem]
        np.testing.assert_array_equal(labels, oracles.nearest(rows, centers))
        expected = oracles.inertia(rows, centers, labels, own_weights)
        assert result.inertia[problem] == pytest.approx(expected, rel=1e-11, abs=0)


def assert_same(one, other):
    for ours, theirs in zip(one, other, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_columns", [1, 3, 17, 70])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_ragged_problems_of_every_kind_are_labelled_exactly(dtype, n_columns, is_weighted):
    rng = np.random.default_rng(n_columns)
    shapes = [(kind, size) for kind in KINDS for size in (1, 7, 33, 200)]
    X = [make_rows(rng, kind, size, n_columns).astype(dtype) for kind, size in shapes]
    counts = [min(len(rows), rng.choice([1, 2, 7, 20])) for rows in X]
    weights = [np.append(1, rng.choice([0, 0.01, 1, 30], len(rows) - 1)) for rows in X]
    weights = weights if is_weighted else None
    result = sh.kmeans_batch(X, counts, sample_weight=weights, random_state=0)
    assert [(len(each), each.dtype) for each in result.centers] == [(k, dtype) for k in counts]
    assert_exact(X, result, weights)
    for problem, rows in enumerate(X):
        counted = weights[problem] > 0 if is_weighted else slice(None)
        n_distinct = len(np.unique(rows[counted], axis=0))
        assert len(set(result.labels[problem][counted])) == min(counts[problem], n_distinct)


def test_without_tolerance_centres_are_means_and_no_transfer_gains():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(20, 90, 12)), rng.uniform(0.2, 3, (20, 90))
    result = sh.kmeans_batch(X, 7, sample_weight=weights, tol=0, random_state=0)
    assert (result.centers.shape, result.labels.shape) == ((20, 7, 12), (20, 90))
    for rows, own, centers, labels in zip(X, weights, *result[:2], strict=True):
        members = np.eye(7)[labels] * own[:, None]
        masses = members.sum(axis=0)
        np.testing.assert_allclose(centers, members.T @ rows / masses[:, None], atol=1e-12)
        distances = oracles.squared_distances(rows, centers)
        added = np.where(members > 0, np.inf, distances * masses / (masses + own[:, None]))
        left = masses[labels] - own
        saved = distances[np.arange(90), labels] * masses[labels]
        assert (added.min(axis=1) * left >= saved * (1 - 1e-4) - 1e-20).all()


def test_a_result_depends_neither_on_threads_nor_on_other_problems():
    X = np.random.default_rng(0).normal(size=(60, 256, 32)).astype(np.float32)
    result = sh.kmeans_batch(X, 8, n_init=2, random_state=1, n_threads=1)
    assert_same(result, sh.kmeans_batch(X, 8, n_init=2, random_state=1, n_threads=5))
    mixed = sh.kmeans_batch([X[0, :100], X[41]], [30, 8], n_init=2, random_state=1)
    assert_same([part[41] for part in result], [part[1] for part in mixed])
    assert result.inertia.sum() < sh.kmeans_batch(X, 8, random_state=1).inertia.sum()


@pytest.mark.parametrize("offset", [0, 1e8])
def test_separate_groups_are_found_even_beyond_float32(offset):
    rng = np.random.default_rng(0)
    truth = np.arange(120) % 6
    X = rng.normal(size=(10, 120, 6)) + 40 * np.eye(6)[truth] + offset * (truth % 2)[:, None]
    for labels in sh.kmeans_batch(X, 6, random_state=0).labels:
        assert len(set(zip(labels, truth, strict=True))) == len(set(labels)) == 6


def test_large_problems_get_the_whole_engine(monkeypatch):
    monkeypatch.setattr(fit, "LARGE_WORK", 5e4)
    X = [np.random.default_rng(size).normal(size=(size, 3)) for size in (20, 900, 30)]
    assert_exact(X, sh.kmeans_batch(X, 5, random_state=0))


ONES = np.ones((3, 4, 2))
HOLED = np.where(np.arange(24).reshape(3, 4, 2) == 11, np.nan, 1)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (ONES[0], {}, r"Its shape is \(4, 2\)"),
        (ONES[0].tolist(), {}, "In problem 0"),
        ([], {}, "no problem"),
        (ONES.astype(str), {}, "not real numbers"),
        ([ONES[0], np.ones((4, 3))], {}, "Problem 1 has 3 columns"),
        ([ONES[0], ONES[0, :1]], {}, "1 rows of problem 1"),
        ([scipy.sparse.csr_array(ONES[0])], {}, "sparse"),
        (HOLED, {}, "NaN in row 1 of problem 1, column 1"),
        (ONES * 1e200, {}, "too large"),
        (ONES, {"n_clusters": [2, 2]}, "3 problems"),
        (ONES, {"n_clusters": 1.5}, "must be an integer"),
        (ONES, {"sample_weight": np.ones(4)}, "each row of each problem"),
        (ONES, {"sample_weight": -ONES[..., 0]}, "not negative"),
        (ONES, {"sample_weight": np.outer([1, 1, 0], np.ones(4))}, "all rows of problem 2"),
    ],
)
def test_bad_input_is_named(X, options, message):
    with pytest.raises(sh.InputError, match=message):
        sh.kmeans_batch(X, **{"n_clusters": 2} | options)
