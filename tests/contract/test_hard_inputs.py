"""Inputs on which other k-means tools go wrong.

Where the right result is a set of places, "spherical" is left out, as it sees only directions.
Where it has clusters of unlike sizes, "balanced" is.
"""

import numpy as np
import pytest
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import steinhaus as sh
from tests import oracles
from tests.contract.methods import (
    KMEANS,
    METHODS,
    MINIBATCH,
    MIXTURES,
    NEAREST,
    SELF_STARTING,
    SQUARED,
    B,
    U,
    all_but,
    assert_same_bits,
    centers_of,
    every_method,
    only,
    y,
)
from tests.memory import peak_bytes

rng, f4 = np.random.default_rng, np.float32
any_form = pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
MOVED_AND_SCALED = {
    "float32 offset": (B + 1e5).astype(f4),
    "offset": B + 1.7e9,
    "float32 huge": (B * 1e19).astype(f4),
    "float32 tiny": (B * 1e-25).astype(f4),
    "huge": B * 1e150,
    "tiny": B * 1e-200,
}


def is_among(make, names):
    return any(METHODS[name] is make for name in names)


@all_but("spherical")
@any_form
@pytest.mark.parametrize("name", MOVED_AND_SCALED)
def test_offsets_and_scales(make, name, form):
    X = MOVED_AND_SCALED[name]
    if name == "tiny" and is_among(make, MIXTURES):
        with pytest.raises(ValueError, match="variances are too small for float64"):
            make(3).fit(form(X))
        return
    model = make(3).fit(form(X))
    assert adjusted_rand_score(make(3).fit_predict(B), model.labels_) == 1
    # The first of two cuts passes close to the middle group, and takes one of its rows.
    assert adjusted_rand_score(y, model.labels_) >= (0.99 if hasattr(model, "tree_") else 1)
    assert (model.predict(form(X)) == model.labels_).all()
    assert (model.predict(X[7:8]) == model.labels_[7]).all()
    assert (model.predict(np.tile(X, (128, 1))) == np.tile(model.labels_, 128)).all()
    if not is_among(make, MIXTURES):
        assert model.score(form(X)) == pytest.approx(-model.inertia_, rel=1e-9, abs=0)
    if is_among(make, SQUARED):
        expected = oracles.inertia(X, model.cluster_centers_, model.labels_)
        assert model.inertia_ == pytest.approx(expected, rel=1e-9, abs=0)


@all_but("spherical")
def test_values_beyond_float64(make):
    with pytest.raises(ValueError, match="float64"):
        make(3).fit(B * 1e160)


@all_but("spherical", *MIXTURES)
def test_inertia_beyond_float64(make):
    weight = 1e200 if is_among(make, ["medians", "medoids"]) else 1e20
    with pytest.raises(ValueError, match="float64"):
        make(3).fit(B * 1e150, sample_weight=np.full(600, weight))


@all_but("spherical")
def test_centring_does_not_help(make):
    # Halving cuts a line of three groups through the middle one as readily as beside it.
    n_groups = 2 if make.kind is sh.BisectingKMeans else 3
    X, truth = B[y < n_groups], y[y < n_groups]
    labels = make(2 * n_groups).fit_predict(np.r_[X - 1e5, X + 1e5].astype(f4))
    assert adjusted_rand_score(np.r_[truth, truth + n_groups], labels) == 1


@every_method
def test_label_does_not_depend_on_the_batch(make):
    X = (np.tile(B, 128) + 1e5).astype(f4)
    model = make(3).fit(X)
    labels = model.predict(X)
    if is_among(make, KMEANS):
        assert adjusted_rand_score(y, labels) == 1
        assert (labels == model.labels_).all()
    for size, stop in (1, 60), (100, 600):
        batches = [model.predict(X[start : start + size]) for start in range(0, stop, size)]
        assert (np.concatenate(batches) == labels[:stop]).all()


@all_but("spherical")
def test_float32_sums(make):
    model = make(2).fit(np.tile(f4([[0.1], [200.7]]), (10**6, 1)))
    assert (centers_of(model) == f4([[0.1], [200.7]])).all()
    assert getattr(model, "inertia_", 0) == 0


@every_method
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_thread_count(make):
    shape, options = (30_000, 2), {}
    if is_among(make, ["kmeans", "lloyd", "elkan"]):
        shape, options = (50_000, 2), {"tol": 0}
    elif is_among(make, [*MIXTURES, *MINIBATCH, "fuzzy", "balanced"]):
        shape, options = (20_000, 20), {"max_iter": 4}
    X = rng(1).random(shape).astype(f4)
    first, *others = (make(30, n_threads=count, **options).fit(X) for count in (1, 2, 7))
    for model in others:
        assert_same_bits(model, first)


@all_but("spherical", *SELF_STARTING, *MIXTURES)
def test_stale_labels(make):
    X = np.c_[[1.0, 1, 4, 4, 6, 6]]
    model = make.started_at([[2], [8], [12]]).fit(X)
    assert model.inertia_ <= (1e-20 if make.kind is sh.FuzzyCMeans else 0)
    assert (model.predict(X) == model.labels_).all()


@all_but("spherical", "balanced", *MIXTURES, *MINIBATCH)
def test_one_outlier_does_not_end_the_run(make):
    model = make(11).fit(np.r_[U, [[1e5, 1e5]]])
    assert model.inertia_ == pytest.approx(make(10).fit(U).inertia_, rel=0.06)
    if is_among(make, KMEANS):
        assert model.inertia_ == pytest.approx(33, abs=1.5)
        assert model.n_iter_ > (1 if model.algorithm == "hartigan-wong" else 5)


@all_but("spherical", "balanced", "bisecting")
def test_an_outlier_leaves_the_rest_clustered(make):
    labels = make(4).fit_predict(np.r_[B, [[1e5, 1e5]]])
    assert adjusted_rand_score(np.r_[y, 3], labels) == 1


@all_but("xmeans")
def test_zero_weight_is_no_row(make):
    X = rng(0).random((4000, 2))
    model, without = (
        make(10) if is_among(make, SELF_STARTING) else make.started_at(X[:10]) for _ in range(2)
    )
    model.fit(np.r_[X, [[1e5, 1e5]]], sample_weight=np.r_[np.ones(4000), 0])
    without.fit(X)
    is_rounded = is_among(make, [*MIXTURES, *MINIBATCH, "fuzzy", "macqueen"])
    np.testing.assert_allclose(centers_of(model), centers_of(without), 1e-9 * is_rounded)
    assert (model.labels_[:-1] == without.labels_).all()
    assert model.n_iter_ == without.n_iter_
    assert model.score(X) == pytest.approx(without.score(X))
    assert getattr(model, "inertia_", 0) == pytest.approx(getattr(without, "inertia_", 0))


@every_method
def test_a_row_of_zero_weight_draws_no_centre(make):
    model = make(3).fit(np.r_[B, [[1e5, -1e5]]], sample_weight=np.r_[np.ones(600), 0])
    np.testing.assert_allclose(centers_of(model), centers_of(make(3).fit(B)), atol=0.3)


@only("medians", "trimmed")
def test_zero_weight_changes_no_draw_of_a_robust_start(make):
    model = make(10).fit(np.r_[U, [[1e5, 1e5]]], sample_weight=np.r_[np.ones(2000), 0])
    assert (model.cluster_centers_ == make(10).fit(U).cluster_centers_).all()


@every_method
def test_bad_weights(make):
    negative, missing = (np.r_[first, np.ones(599)] for first in (-1, np.nan))
    masked = np.ma.masked_greater(np.arange(600), 500)
    for weights in negative, missing, masked, np.zeros(600), np.ones(5):
        with pytest.raises(ValueError, match="sample_weight"):
            make(3).fit(B, sample_weight=weights)


@every_method
def test_bad_values_are_named(make):
    X, model = B.copy(), make(3).fit(B)
    X[7, 1] = np.nan
    for call in make(3).fit, model.predict, model.score:
        with pytest.raises(ValueError, match="NaN in row 7, column 1"):
            call(X)


FIVE_POINTS = np.repeat(rng(0).random((5, 2)), 40, 0)


@all_but("balanced")
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("weights", [None, np.arange(200) % 40 == 0], ids=["all", "five"])
def test_fewer_distinct_rows_than_clusters(make, weights):
    with pytest.warns(ConvergenceWarning, match="Only 5 of.*distinct"):
        model = make(8).fit(FIVE_POINTS, sample_weight=weights)
    assert adjusted_rand_score(np.arange(200) // 40, model.labels_) == 1
    assert getattr(model, "inertia_", 0) <= (1e-28 if make.kind is sh.SphericalKMeans else 0)
    assert len(centers_of(model)) == 8


@only(*KMEANS)
@pytest.mark.parametrize("init", ["k-means++", "random", "random-partition"])
def test_fewer_distinct_rows_end_a_run_soon(make, init):
    with pytest.warns(ConvergenceWarning, match="distinct"):
        model = make(8, init=init).fit(FIVE_POINTS)
    assert model.inertia_ == 0
    assert model.n_iter_ < 10


@every_method
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_one_cluster_one_row_each_and_constant_rows(make):
    assert not make(1).fit_predict(B).any()
    assert make(1).fit_predict(B[:1]).tolist() == [0]
    assert sorted(make(12).fit_predict(B[:12])) == list(range(12))
    model = make(3).fit(np.tile([0.6, 0.8], (30, 1)))
    np.testing.assert_allclose(centers_of(model)[model.labels_], [[0.6, 0.8]] * 30)
    with pytest.raises(ValueError, match="n_samples=2"):
        make(3).fit(B[:2])


MOSTLY_ZEROS = np.r_[np.zeros((990, 2)), rng(0).random((10, 2)) + 1]


@every_method
def test_no_cluster_stays_empty(make):
    assert len(set(make(8).fit_predict(MOSTLY_ZEROS))) == 8


@all_but("xmeans", *MIXTURES)
def test_no_cluster_stays_empty_after_a_random_start(make):
    assert len(set(make(8, init="random").fit_predict(MOSTLY_ZEROS))) == 8


@only(*KMEANS)
def test_equal_starting_centres_part(make):
    assert len(set(make.started_at(np.zeros((8, 2))).fit_predict(MOSTLY_ZEROS))) == 8


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_trimming_leaves_no_cluster_empty(init):
    labels = sh.TrimmedKMeans(8, init=init, random_state=0).fit_predict(MOSTLY_ZEROS)
    assert set(labels) >= set(range(8))


@all_but("spherical", "balanced")
def test_rare_group(make):
    X = rng(0).normal(size=(50_020, 2))
    X[-20:] += 1000
    for seed in range(5 if make.kind is sh.KMedoids else 10):
        labels = make(2, random_state=seed).fit_predict(X)
        assert set(labels[:-20].tolist()) <= {0, -1}
        assert set(labels[-20:]) == {1}


@every_method
@pytest.mark.parametrize("fitted", [np.float64, f4, np.float16, np.uint8])
def test_mixed_dtypes(make, fitted):
    X = np.rint(B + 5)
    # A limit on the sizes splits equal rows, unless the clusters are the groups.
    model = make(3 if make.kind is sh.BalancedKMeans else 5).fit(X.astype(fitted))
    for given in np.float64, f4, np.float16, np.uint8:
        assert (model.predict(X.astype(given)) == model.labels_).all()
        if hasattr(model, "transform"):
            assert model.transform(X.astype(given)).shape == (600, len(model.cluster_centers_))
        if is_among(make, NEAREST - {"trimmed"}):
            rows = (B + 5).astype(given)
            assert (model.predict(rows) == oracles.nearest(rows, model.cluster_centers_)).all()


@only(*NEAREST - {"trimmed"})
def test_rows_far_beyond_the_centres_are_labelled(make):
    model = make(3).fit(B.astype(f4))
    X = f4([[1e12, -1e11], [-3e38, 1], [3e38, 3e38], [1e-40, 0]])
    assert (model.predict(X) == oracles.nearest(X, model.cluster_centers_)).all()


def sparse_forms(X):
    """With int64 indices, with repeated and unsorted entries, and in other formats."""
    csr, flipped = scipy.sparse.csr_array(X), scipy.sparse.csr_array(X[:, ::-1])
    wide = csr.copy()
    wide.indices, wide.indptr = csr.indices.astype(np.int64), csr.indptr.astype(np.int64)
    columns = (X.shape[1] - 1 - flipped.indices).repeat(2)
    messy = scipy.sparse.csr_matrix(((flipped.data / 2).repeat(2), columns, flipped.indptr * 2))
    return wide, messy, messy.tocsc(), messy.tocoo(), csr.tolil()


@every_method
def test_sparse_forms(make):
    X = np.rint(rng(0).normal(size=(300, 20)) * 4) * (rng(1).random((300, 20)) < 0.3)
    is_rounded = is_among(make, [*MIXTURES, *MINIBATCH, "fuzzy", "balanced", "spherical", "xmeans"])
    if is_rounded:
        X = np.rint(B) * (np.abs(B) > 1)
    model = make.started_at(X[:6]) if is_among(make, KMEANS) else make(3 if is_rounded else 6)
    expected = centers_of(model.fit(X))
    labels = model.predict(X)
    forms = sparse_forms(X)
    messy_indices = forms[1].indices.copy()
    for matrix in forms:
        assert (model.predict(matrix) == labels).all()
        np.testing.assert_allclose(centers_of(model.fit(matrix)), expected, 1e-9 * is_rounded)
    assert (forms[1].indices == messy_indices).all()


@every_method
def test_sparse_indices_out_of_range(make):
    matrix = scipy.sparse.csr_array(B)
    matrix.indices[7] = 10**6
    with pytest.raises(ValueError, match="ind"):
        make(3).fit(matrix)


@pytest.fixture(scope="module")
def memmaps(tmp_path_factory):
    """Read-only rows, by their number of groups."""
    folder, maps = tmp_path_factory.mktemp("rows"), {}
    for k, shape, dtype in (4, (40_000, 500), f4), (2, (60_000, 60), np.float64):
        X = rng(0).random(shape, dtype) + np.arange(shape[0], dtype=f4)[:, None] % k
        np.save(folder / f"{k}.npy", X)
        maps[k] = np.load(folder / f"{k}.npy", mmap_mode="r")
    return maps


@all_but("spherical")
def test_read_only_rows_are_not_copied(make, memmaps):
    k, share = 4, 1 / 8 if is_among(make, KMEANS) else 1 / 4
    if is_among(make, [*MIXTURES, *MINIBATCH, "fuzzy", "balanced"]):
        k, share = 2, 1 / 3
    X = memmaps[k]
    model = make(k, n_threads=2, **({"sample_size": 300} if make.kind is sh.KMedoids else {}))
    model.fit(X)  # Compiling takes memory too.
    assert peak_bytes(lambda: model.fit(X)) < share * X.nbytes
