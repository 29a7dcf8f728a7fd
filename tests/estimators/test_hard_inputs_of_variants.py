"""The hard inputs, for k-medoids, k-medians, and trimmed and bisecting k-means."""

import functools
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import steinhaus as sh

rng, f4 = np.random.default_rng, np.float32
y = np.arange(600) % 3
B = rng(0).normal(size=(600, 2)) + 10 * y[:, None]
U = rng(0).random((2000, 2))

VARIANTS = {
    "medoids": functools.partial(sh.KMedoids, effort="quick"),
    "medians": sh.KMedians,
    "trimmed": functools.partial(sh.TrimmedKMeans, trim=1e-4),
    "bisecting": sh.BisectingKMeans,
}


@pytest.fixture(params=VARIANTS)
def variant(request):
    return functools.partial(VARIANTS[request.param], random_state=0)


@pytest.mark.parametrize(
    "X",
    [
        (B + 1e5).astype(f4),
        B + 1.7e9,
        scipy.sparse.csr_array(B + 1.7e9),
        (B * 1e19).astype(f4),
        (B * 1e-25).astype(f4),
        B * 1e150,
        B * 1e-200,
    ],
)
def test_offsets_and_scales(variant, X):
    model = variant(3).fit(X)
    assert adjusted_rand_score(variant(3).fit_predict(B), model.labels_) == 1
    # The first of two cuts passes close to the middle group, and takes one of its rows.
    assert adjusted_rand_score(y, model.labels_) >= (0.99 if hasattr(model, "tree_") else 1)
    assert (model.predict(X) == model.labels_).all()
    assert (model.predict(X[7:8]) == model.labels_[7]).all()
    assert model.score(X) == pytest.approx(-model.inertia_)


def test_values_beyond_float64(variant):
    with pytest.raises(ValueError, match="float64"):
        variant(3).fit(B * 1e160)
    with pytest.raises(ValueError, match="float64"):
        variant(3).fit(B * 1e150, sample_weight=np.full(600, 1e200))


def test_centring_does_not_help(variant):
    # Halving cuts a line of three groups through the middle one as readily as beside it.
    X, truth = B[y < 2], y[y < 2]
    labels = variant(4).fit_predict(np.r_[X - 1e5, X + 1e5].astype(f4))
    assert adjusted_rand_score(np.r_[truth, truth + 2], labels) == 1


def test_float32_sums(variant):
    model = variant(2).fit(np.tile(f4([[0.1], [200.7]]), (10**5, 1)))
    assert (model.cluster_centers_ == f4([[0.1], [200.7]])).all()
    assert model.inertia_ == 0


def test_thread_count(variant):
    X = rng(1).random((30_000, 2)).astype(f4)
    first, *others = (variant(30, n_threads=count).fit(X) for count in (1, 2, 7))
    for model in others:
        assert model.cluster_centers_.tobytes() == first.cluster_centers_.tobytes()
        assert model.history_.tobytes() == first.history_.tobytes()
        assert (model.labels_ == first.labels_).all()


@pytest.mark.parametrize("name", ["medians", "trimmed"])
def test_stale_labels(name):
    X = np.c_[[1.0, 1, 4, 4, 6, 6]]
    model = VARIANTS[name](3, init=[[2], [8], [12]]).fit(X)
    assert model.inertia_ == 0
    assert (model.predict(X) == model.labels_).all()


def test_one_outlier_does_not_end_the_run(variant):
    with_outlier = variant(11).fit(np.r_[U, [[1e5, 1e5]]])
    assert with_outlier.inertia_ == pytest.approx(variant(10).fit(U).inertia_, rel=0.06)


def test_zero_weight_is_no_row(variant):
    model = variant(10).fit(np.r_[U, [[1e5, 1e5]]], sample_weight=np.r_[np.ones(2000), 0])
    assert (model.cluster_centers_ == variant(10).fit(U).cluster_centers_).all()


@pytest.mark.parametrize("weights", [np.r_[-1, np.ones(599)], np.full(600, np.nan), np.zeros(600)])
def test_bad_weights(variant, weights):
    with pytest.raises(ValueError, match="sample_weight"):
        variant(3).fit(B, sample_weight=weights)


@pytest.mark.parametrize("weights", [None, np.arange(200) % 40 == 0])
def test_fewer_distinct_rows_than_clusters(variant, weights):
    with pytest.warns(ConvergenceWarning, match="Only 5 of"):
        model = variant(8).fit(np.repeat(rng(0).random((5, 2)), 40, 0), sample_weight=weights)
    assert (model.inertia_, len(model.cluster_centers_)) == (0, 8)


@pytest.mark.parametrize("make", [*VARIANTS.values(), sh.TrimmedKMeans])
@pytest.mark.parametrize("options", [{}, {"init": "random"}])
def test_all_clusters_are_in_use(make, options):
    X = np.r_[np.zeros((990, 2)), rng(0).random((10, 2)) + 1]
    assert set(make(8, random_state=0, **options).fit_predict(X)) >= set(range(8))


def test_rare_group(variant):
    X = rng(0).normal(size=(50_020, 2))
    X[-20:] += 1000
    for seed in range(5):
        labels = variant(2, random_state=seed).fit_predict(X)
        assert set(labels[:-20]) <= {0, -1} and set(labels[-20:]) == {1}


def test_mixed_dtypes(variant):
    X = np.rint(B + 5)
    for fitted in np.float64, f4, np.uint8:
        model = variant(5).fit(X.astype(fitted))
        for given in np.float64, f4, np.float16, np.uint8:
            assert (model.predict(X.astype(given)) == model.labels_).all()


def test_repeated_and_unsorted_sparse_entries(variant):
    X = np.rint(rng(0).normal(size=(300, 20)) * 4) * (rng(1).random((300, 20)) < 0.3)
    flipped = scipy.sparse.csr_array(X[:, ::-1])
    messy = scipy.sparse.csr_matrix(
        ((flipped.data / 2).repeat(2), (19 - flipped.indices).repeat(2), flipped.indptr * 2)
    )
    expected = variant(6).fit(X)
    assert (variant(6).fit(messy).cluster_centers_ == expected.cluster_centers_).all()
    assert (expected.predict(messy.tocoo()) == expected.labels_).all()


def test_read_only_rows_are_not_copied(variant):
    X = rng(0).random((30_000, 400), f4) + np.arange(30_000, dtype=f4)[:, None] % 4
    X.flags.writeable = False
    model = variant(4, n_threads=2)
    model.set_params(**({"sample_size": 300} if isinstance(model, sh.KMedoids) else {})).fit(X)
    tracemalloc.start()
    model.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4
