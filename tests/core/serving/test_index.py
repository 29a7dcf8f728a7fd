import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.sparse import csr_array

import steinhaus as sh
from steinhaus.core.serving.subspaces import SubspaceIndex
from tests import oracles
from tests.problems import KINDS, make_rows


def assert_nearest(found, X, centers, n):
    squares = oracles.squared_distances(X, centers)
    order = squares.argsort(axis=1, kind="stable")[:, :n]
    distances, labels = found
    np.testing.assert_array_equal(labels, order)
    expected = np.sqrt(np.take_along_axis(squares, order, axis=1))
    np.testing.assert_allclose(distances, expected, rtol=1e-6 if X.dtype == np.float32 else 1e-12)
    assert (np.diff(distances) >= 0).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", KINDS)
def test_answers_are_those_of_float64_differences(kind, dtype):
    rng = np.random.default_rng(KINDS.index(kind))
    for n_columns, k in (1, 1), (2, 33), (7, 5), (9, 100), (17, 2200), (50, 64), (130, 257):
        n_rows = rng.choice([1, 2, 5, 8, 51])
        points = make_rows(rng, kind, k + n_rows, n_columns).astype(dtype)
        centers, X = np.split(rng.permutation(points), [k])
        index = sh.CenterIndex(centers)
        np.testing.assert_array_equal(index.predict(X), oracles.nearest(X, centers))
        for n in {1, min(k, 8), min(k, 17), k // 2 + 1, k}:
            assert_nearest(index.nearest(X, n), X, centers, n)
            if dtype == np.float64:
                assert_nearest(index.nearest(csr_array(X), n), X, centers, n)


@pytest.mark.parametrize("n_columns", [3, 64])
@pytest.mark.parametrize("size", [0, 1e-30, 1e9, 1e12, 1e30])
def test_rows_far_from_the_scale_of_the_centres(n_columns, size):
    rng = np.random.default_rng(0)
    centers, X = rng.normal(size=(2, 50, n_columns)).astype(np.float32)
    X *= np.float32(size)
    index = sh.CenterIndex(centers)
    assert_nearest(index.nearest(X, 3), X, centers, 3)
    np.testing.assert_array_equal(index.predict(X), oracles.nearest(X, centers))


def test_float64_rows_are_not_rounded_to_float32_centres():
    index = sh.CenterIndex(np.array([[0], [2]], np.float32))
    assert index.predict(np.array([[1 + 1e-12]], np.float32)).tolist() == [0]
    assert index.predict([[1 + 1e-12]]).tolist() == [1]


def test_many_rows_and_threads_give_the_bits_of_single_rows():
    rng = np.random.default_rng(0)
    centers, X = np.split(make_rows(rng, "blobs", 7000, 48).astype(np.float32), [100])
    index = sh.CenterIndex(centers, n_threads=3)
    distances, labels = index.nearest(X, 4)
    np.testing.assert_array_equal(index.predict(X), labels[:, 0])
    shared = sh.CenterIndex(centers, n_threads=1)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(lambda rows: shared.nearest(rows, 4), np.array_split(X, 2500)))
    np.testing.assert_array_equal(np.concatenate([part[0] for part in parts]), distances)
    np.testing.assert_array_equal(np.concatenate([part[1] for part in parts]), labels)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_cosine_ignores_lengths(form):
    rng = np.random.default_rng(0)
    centers, X = rng.normal(size=(2, 40, 9)) * rng.lognormal(0, 3, size=(2, 40, 1))
    lengths = np.outer(np.linalg.norm(X, axis=1), np.linalg.norm(centers, axis=1))
    expected = 1 - X @ centers.T / lengths
    X[7], expected[7] = 0, 1
    index = pickle.loads(pickle.dumps(sh.CenterIndex(centers, metric="cosine")))
    distances, labels = index.nearest(form(X), 5)
    np.testing.assert_array_equal(labels, expected.argsort(axis=1, kind="stable")[:, :5])
    np.testing.assert_allclose(distances, np.sort(expected)[:, :5])
    np.testing.assert_array_equal(index.predict(form(X)), labels[:, 0])


def test_the_index_has_its_own_centres_and_takes_no_rows():
    centers = np.eye(3)
    index = sh.CenterIndex(centers)
    centers[:] = 0
    assert index.predict(np.eye(3, dtype=int)[::-1]).tolist() == [2, 1, 0]
    assert index.predict(np.empty((0, 3))).shape == (0,)
    assert [part.shape for part in index.nearest(np.empty((0, 3)), 2)] == [(0, 2), (0, 2)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: sh.CenterIndex([[1, 2], [np.inf, 0]]), "Centre 1 contains NaN or infinity"),
        (lambda _: sh.CenterIndex([[1, 2], [0, 0]], "cosine"), "Centre 1 is zero"),
        (lambda _: sh.CenterIndex([[1]], "dot"), "metric must be one of"),
        (lambda _: sh.CenterIndex(np.empty((0, 2))), "needs rows and columns"),
        (lambda index: index.predict([1, 2]), r"reshape\(1, -1\)"),
        (lambda index: index.predict([[1, 2, 3]]), "3 columns, but the centres have 2"),
        (lambda index: index.predict([["a", "b"]]), "not real numbers"),
        (lambda index: index.predict("rows.npy"), "must be in memory"),
        (lambda index: index.predict([[0, 0], [1, np.nan]]), "NaN in row 1, column 1"),
        (lambda index: index.nearest([[-np.inf, 0]], 2), "infinity in row 0, column 0"),
        (lambda index: index.nearest(csr_array([[0, np.nan]]), 1), "NaN in row 0, column 1"),
        (lambda index: index.predict([[1e200, 0]]), "too large"),
        (lambda index: index.nearest([[1, 2]], 3), "n must be an integer from 1 to 2"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(sh.InputError, match=message):
        call(sh.CenterIndex(np.eye(2)))


def test_serving_imports_neither_scikit_learn_nor_pandas():
    code = (
        "import sys, steinhaus; index = steinhaus.CenterIndex([[0, 1], [2, 3]], 'cosine');"
        "index.predict([[1, 1]]); index.nearest([[1, 1]], 2);"
        "import scipy.sparse; index.predict(scipy.sparse.coo_array([[1, 1]]))\n"
        "try: index.predict([[1, float('nan')]])\n"
        "except steinhaus.InputError: print({'sklearn', 'pandas'} & sys.modules.keys())"
    )
    folder = sh.__path__[0] + "/.."
    assert subprocess.check_output([sys.executable, "-c", code], cwd=folder).strip() == b"set()"


@pytest.mark.parametrize("kind", ["blobs", "ties", "two offsets", "uneven columns"])
@pytest.mark.parametrize(("n_parts", "k", "width"), [(5, 256, 8), (3, 20, 1), (2, 70, 50)])
def test_each_subspace_meets_its_own_centres(kind, n_parts, k, width):
    points = make_rows(np.random.default_rng(0), kind, k + 55, n_parts * width).astype(np.float32)
    centers, X = np.split(points[:k], n_parts, axis=1), points[k:]
    expected = np.transpose(list(map(oracles.nearest, np.split(X, n_parts, axis=1), centers)))
    np.testing.assert_array_equal(SubspaceIndex(centers).predict(X), expected)
