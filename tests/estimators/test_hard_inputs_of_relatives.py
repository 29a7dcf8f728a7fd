"""The hard inputs of k-means, for the soft, mini-batch and balanced methods."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

import steinhaus as sh

rng, f4 = np.random.default_rng, np.float32
y = np.arange(600) % 3
B = rng(0).normal(size=(600, 2)) + 10 * y[:, None]
U = rng(0).random((2000, 2))

METHODS = {
    "fuzzy": (sh.FuzzyCMeans, {}),
    "full": (sh.GaussianMixture, {}),
    "tied": (sh.GaussianMixture, {"covariance_type": "tied"}),
    "diag": (sh.GaussianMixture, {"covariance_type": "diag"}),
    "minibatch": (sh.MiniBatchKMeans, {}),
    "small batches": (sh.MiniBatchKMeans, {"batch_size": 64}),
    "balanced": (sh.BalancedKMeans, {}),
}
any_sizes = pytest.mark.parametrize("make", [m for m in METHODS if m != "balanced"], indirect=True)


@pytest.fixture(params=METHODS)
def make(request):
    kind, fixed = METHODS[request.param]
    return lambda k, **options: kind(k, **({"random_state": 0} | fixed | options))


def centers_of(model):
    return model.means_ if isinstance(model, sh.GaussianMixture) else model.cluster_centers_


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(make):
    reason = "Repeated rows and weights draw different random numbers."
    forms = "dense", "sparse"
    expected = {f"check_sample_weight_equivalence_on_{form}_data": reason for form in forms}
    if hasattr(make(2), "predict_proba"):
        reason = "The check takes whatever has predict_proba for a classifier."
        expected |= {f"check_estimator_sparse_{form}": reason for form in ("array", "matrix")}
    check_estimator(make(2), expected_failed_checks=expected)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    "X", [(B + 1e5).astype(f4), B + 1.7e9, (B * 1e19).astype(f4), (B * 1e-25).astype(f4), B * 1e150]
)
def test_offsets_and_scales(make, X, form):
    model = make(3).fit(form(X))
    assert adjusted_rand_score(y, model.labels_) == 1
    assert (model.predict(form(X)) == model.labels_).all()
    assert (model.predict(X[:1]) == model.labels_[:1]).all()
    assert (model.predict(np.tile(X, (128, 1))) == np.tile(model.labels_, 128)).all()


def test_values_beyond_float64(make):
    with pytest.raises(ValueError, match="float64"):
        make(3).fit(B * 1e160)


def test_centring_does_not_help(make):
    labels = make(6).fit_predict(np.r_[B - 1e5, B + 1e5].astype(f4))
    assert adjusted_rand_score(np.r_[y, y + 3], labels) == 1


def test_float32_sums(make):
    model = make(2).fit(np.tile(f4([[0.1], [200.7]]), (10**6, 1)))
    assert (centers_of(model) == f4([[0.1], [200.7]])).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_thread_count(make):
    X = rng(1).random((20000, 20)).astype(f4)
    first, *others = (make(30, max_iter=4, n_threads=count).fit(X) for count in (1, 2, 7))
    for model in others:
        assert centers_of(model).tobytes() == centers_of(first).tobytes()
        assert model.history_.tobytes() == first.history_.tobytes()
        assert (model.labels_ == first.labels_).all()


@any_sizes
def test_an_outlier_leaves_the_rest_clustered(make):
    labels = make(4).fit_predict(np.r_[B, [[1e5, 1e5]]])
    assert adjusted_rand_score(np.r_[y, 3], labels) == 1


def test_zero_weight_is_no_row(make):
    X = rng(0).random((4000, 2))
    start = {"init" if hasattr(make(10), "init") else "means_init": X[:10]}
    model = make(10, **start).fit(np.r_[X, [[1e5, 1e5]]], sample_weight=np.r_[np.ones(4000), 0])
    without = make(10, **start).fit(X)
    np.testing.assert_allclose(centers_of(model), centers_of(without), 1e-9)
    assert (model.labels_[:-1] == without.labels_).all()


@pytest.mark.parametrize("make", ["fuzzy", "minibatch", "balanced"], indirect=True)
def test_stale_labels(make):
    X = np.c_[[1.0, 1, 4, 4, 6, 6]]
    model = make(3, init=[[2], [8], [12]]).fit(X)
    assert model.inertia_ == pytest.approx(0, abs=1e-20)
    assert (model.predict(X) == model.labels_).all()


def test_sparse_forms(make):
    X = np.rint(B) * (np.abs(B) > 1)
    flipped = scipy.sparse.csr_array(X[:, ::-1])
    indices, starts = (1 - flipped.indices).repeat(2), flipped.indptr * 2
    messy = scipy.sparse.csr_array(((flipped.data / 2).repeat(2), indices, starts))
    expected = make(3).fit(X)
    for matrix in messy, messy.tocoo(), messy.tocsc():
        np.testing.assert_allclose(centers_of(make(3).fit(matrix)), centers_of(expected), 1e-9)


def test_a_saved_model_predicts_alike(make, tmp_path):
    model = make(7).fit(B)
    sh.save(model, tmp_path / "model.npz")
    assert (sh.load(tmp_path / "model.npz").predict(U * 20) == model.predict(U * 20)).all()


@pytest.mark.parametrize("first", [-1, np.nan, 0])
def test_bad_weights(make, first):
    with pytest.raises(ValueError, match="sample_weight"):
        make(3).fit(B, sample_weight=np.r_[first, np.zeros(599)])


def test_bad_values_are_named(make):
    X = B.copy()
    X[7, 1] = np.nan
    for call in make(3).fit, make(3).fit(B).predict:
        with pytest.raises(ValueError, match="NaN in row 7, column 1"):
            call(X)


@any_sizes
def test_fewer_distinct_rows_than_clusters(make):
    with pytest.warns(ConvergenceWarning, match="distinct"):
        model = make(8).fit(np.repeat(rng(0).random((5, 2)), 40, 0))
    assert adjusted_rand_score(np.arange(200) // 40, model.labels_) == 1


def test_no_cluster_stays_empty(make):
    labels = make(8).fit_predict(np.r_[np.zeros((990, 2)), rng(0).random((10, 2)) + 1])
    assert len(set(labels)) == 8


@any_sizes
def test_rare_group(make):
    X = rng(0).normal(size=(50020, 2))
    X[-20:] += 1000
    for seed in range(10):
        assert np.bincount(make(2, random_state=seed).fit_predict(X)).tolist() == [50000, 20]


@pytest.mark.parametrize("fitted", [np.float64, f4, np.uint8])
def test_mixed_dtypes(make, fitted):
    model = make(3).fit((B + 5).astype(fitted))
    for given in np.float64, f4, np.float16, np.uint8:
        assert (model.predict((B + 5).astype(given)) == model.labels_).all()


def test_read_only_rows_are_not_copied(make):
    X = rng(0).normal(size=(60_000, 60)) + 9 * (np.arange(60_000) % 2)[:, None]
    X.flags.writeable = False
    model = make(2).fit(X[:100])
    tracemalloc.start()
    model.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3
