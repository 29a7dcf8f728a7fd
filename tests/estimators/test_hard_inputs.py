"""Inputs on which other k-means tools go wrong."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import steinhaus as sh
from tests import oracles

rng, f4 = np.random.default_rng, np.float32
y = np.arange(600) % 3
B = rng(0).normal(size=(600, 2)) + 10 * y[:, None]
U = rng(0).random((2000, 2))


@pytest.fixture(params=["auto", "lloyd", "elkan"])
def kmeans(request):
    return lambda k, **options: sh.KMeans(k, algorithm=request.param, random_state=0, **options)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    "X",
    [
        (B + 1e5).astype(f4),
        B + 1.7e9,
        (B * 1e19).astype(f4),
        (B * 1e-25).astype(f4),
        B * 1e150,
        B * 1e-200,
    ],
)
def test_offsets_and_scales(kmeans, X, form):
    model = kmeans(3).fit(form(X))
    assert adjusted_rand_score(y, model.labels_) == 1
    assert (model.predict(form(X)) == model.labels_).all()
    assert model.inertia_ == pytest.approx(
        oracles.inertia(X, model.cluster_centers_, model.labels_)
    )


def test_inertia_beyond_float64(kmeans):
    with pytest.raises(ValueError, match="float64"):
        kmeans(3).fit(B * 1e160)
    with pytest.raises(ValueError, match="float64"):
        kmeans(3).fit(B * 1e150, sample_weight=np.full(600, 1e20))


def test_centring_does_not_help(kmeans):
    labels = kmeans(6).fit_predict(np.r_[B - 1e5, B + 1e5].astype(f4))
    assert adjusted_rand_score(np.r_[y, y + 3], labels) == 1


def test_label_does_not_depend_on_the_batch(kmeans):
    X = (np.tile(B, 128) + 1e5).astype(f4)
    model = kmeans(3).fit(X)
    assert adjusted_rand_score(y, model.predict(X)) == 1
    for size in 1, 100:
        batches = [model.predict(X[start : start + size]) for start in range(0, 600, size)]
        assert (np.concatenate(batches) == model.labels_).all()


def test_float32_sums(kmeans):
    model = kmeans(2).fit(np.tile(f4([[0.1], [200.7]]), (10**6, 1)))
    assert (model.cluster_centers_ == f4([[0.1], [200.7]])).all()
    assert model.inertia_ == 0


def test_thread_count(kmeans):
    X = rng(1).random((50000, 2)).astype(f4)
    first, *others = (kmeans(30, tol=0, n_threads=count).fit(X) for count in (1, 2, 7))
    for model in others:
        assert model.cluster_centers_.tobytes() == first.cluster_centers_.tobytes()
        assert model.history_.tobytes() == first.history_.tobytes()
        assert (model.labels_ == first.labels_).all()
        assert model.inertia_ == first.inertia_


def test_stale_labels(kmeans):
    X = np.c_[[1.0, 1, 4, 4, 6, 6]]
    model = kmeans(3, init=[[2], [8], [12]]).fit(X)
    assert model.inertia_ == 0
    assert (model.predict(X) == model.labels_).all()


def test_one_outlier_does_not_end_the_run(kmeans):
    model = kmeans(11).fit(np.r_[U, [[1e5, 1e5]]])
    assert model.n_iter_ > 5
    assert model.inertia_ == pytest.approx(33, abs=1.5)


def test_zero_weight_is_no_row(kmeans):
    model = kmeans(10, init=U[:10]).fit(
        np.r_[U, [[1e5, 1e5]]], sample_weight=np.r_[np.ones(2000), 0]
    )
    without = kmeans(10, init=U[:10]).fit(U)
    assert (model.cluster_centers_ == without.cluster_centers_).all()
    assert (model.n_iter_, model.inertia_) == (without.n_iter_, pytest.approx(without.inertia_))


@pytest.mark.parametrize(
    "weights", [np.r_[-1, np.ones(599)], np.r_[np.nan, np.ones(599)], np.zeros(600), np.ones(5)]
)
def test_bad_weights(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        sh.KMeans(3).fit(B, sample_weight=weights)


@pytest.mark.parametrize("init", ["k-means++", "random", "random-partition"])
def test_fewer_distinct_rows_than_clusters(kmeans, init):
    with pytest.warns(ConvergenceWarning, match="distinct"):
        model = kmeans(8, init=init).fit(np.repeat(rng(0).random((5, 2)), 40, 0))
    assert model.inertia_ == 0
    assert model.n_iter_ < 10


@pytest.mark.parametrize("init", ["k-means++", "random", np.zeros((8, 2))])
def test_empty_clusters_are_refilled(kmeans, init):
    labels = kmeans(8, init=init).fit_predict(np.r_[np.zeros((990, 2)), rng(0).random((10, 2)) + 1])
    assert len(set(labels)) == 8


def test_rare_group():
    X = rng(0).normal(size=(50020, 2))
    X[-20:] += 1000
    for seed in range(10):
        assert np.bincount(sh.KMeans(2, random_state=seed).fit_predict(X)).tolist() == [50000, 20]


@pytest.mark.parametrize("fitted", [np.float64, f4, np.float16, np.uint8])
@pytest.mark.parametrize("given", [np.float64, f4, np.float16, np.uint8])
def test_mixed_dtypes(fitted, given):
    model = sh.KMeans(5, random_state=0).fit((B + 5).astype(fitted))
    X = (B + 5).astype(given)
    assert (model.predict(X) == oracles.nearest(X, model.cluster_centers_)).all()
    assert model.transform(X).shape == (600, 5)


def test_rows_far_beyond_the_centres_are_labelled():
    model = sh.KMeans(3, random_state=0).fit(B.astype(f4))
    X = f4([[1e12, -1e11], [-3e38, 1], [3e38, 3e38], [1e-40, 0]])
    assert (model.predict(X) == oracles.nearest(X, model.cluster_centers_)).all()


def test_sparse_forms(kmeans):
    X = np.rint(rng(0).normal(size=(300, 20)) * 4) * (rng(1).random((300, 20)) < 0.3)
    csr = scipy.sparse.csr_array(X)
    wide = csr.copy()
    wide.indices, wide.indptr = csr.indices.astype(np.int64), csr.indptr.astype(np.int64)
    flipped = scipy.sparse.csr_array(X[:, ::-1])
    messy = scipy.sparse.csr_matrix(
        ((flipped.data / 2).repeat(2), (19 - flipped.indices).repeat(2), flipped.indptr * 2)
    )
    messy_indices = messy.indices.copy()
    expected = kmeans(6, init=X[:6]).fit(X)
    for matrix in wide, messy, csr.tocsc(), csr.tocoo(), csr.tolil():
        model = kmeans(6, init=X[:6]).fit(matrix)
        assert (model.cluster_centers_ == expected.cluster_centers_).all()
        assert (expected.predict(matrix) == expected.labels_).all()
    assert (messy.indices == messy_indices).all()


def test_sparse_indices_out_of_range():
    matrix = scipy.sparse.csr_array(B)
    matrix.indices[7] = 10**6
    with pytest.raises(ValueError, match="ind"):
        sh.KMeans(3).fit(matrix)


def test_read_only_memmap_is_not_copied(tmp_path):
    np.save(tmp_path / "rows.npy", rng(0).normal(size=(40_000, 500)).astype(f4))
    X = np.load(tmp_path / "rows.npy", mmap_mode="r")
    model = sh.KMeans(4, algorithm="lloyd", tol=1, random_state=0).fit(X)
    tracemalloc.start()
    model.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 8
