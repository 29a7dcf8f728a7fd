"""Every estimator on every type of rows, which is how all their variants get into the list."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.utils import get_tags

import steinhaus as sh
from steinhaus.base import tuning
from tests.contract.methods import METHODS, OTHER_ROWS, Method

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

MAKERS = {**METHODS, **OTHER_ROWS} | {
    **{name: Method(sh.KMeans, {"algorithm": name}) for name in ("hamerly", "yinyang")},
    **{name: Method(sh.KMeans, {"init": name}) for name in ("k-means||", "bisecting")},
    "quick": Method(sh.KMeans, {"effort": "quick"}),
    "spherical mixture": Method(sh.GaussianMixture, {"covariance_type": "spherical"}),
    "manhattan medoids": Method(sh.KMedoids, {"metric": "manhattan", "effort": "quick"}),
}
FLOATS = np.float32, np.float64
# Few columns, enough for integer scores, and sparse rows: each with a number of clusters.
FORMS = {"narrow": (3, 8, np.asarray), "wide": (48, 48, np.asarray), "sparse": (20, 8, csr_array)}


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    """Lets small inputs take the paths of large ones too."""
    if request.param == "large":
        monkeypatch.setattr(tuning, "SUM_COPIES_BYTES", 0)
        for name in vars(tuning):
            if name.endswith("_MIN_WORK"):
                monkeypatch.setattr(tuning, name, 1)


def rows(n_columns, n_groups, n_rows=600):
    """Return unequal groups of small integers, which every type holds exactly."""
    rng = np.random.default_rng(0)
    centers = 20 * rng.integers(6, size=(n_groups, n_columns))
    return centers[rng.integers(n_groups, size=n_rows)] + rng.integers(40, size=(n_rows, n_columns))


def takes_sparse(model):
    return get_tags(model).input_tags.sparse


def answers(model, X):
    names = "transform", "predict_proba", "score_samples", "score"
    found = [getattr(model, name)(X) for name in names if hasattr(model, name)]
    return [model.predict(X), model.predict(X[:5]), *found]


@pytest.mark.usefixtures("size")
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", MAKERS)
def test_a_model_answers_alike_for_every_type_of_rows(name, form, dtype):
    n_columns, k, convert = FORMS[form]
    model, X = MAKERS[name](k, n_threads=2), rows(n_columns, k)
    if form == "sparse" and not takes_sparse(model):
        return
    model.fit(convert(X.astype(dtype)))
    expected = answers(model, X.astype(np.float64))
    for layout in np.asarray, *[csr_array] * takes_sparse(model):
        for kind in FLOATS:
            for own, twin in zip(answers(model, layout(X.astype(kind))), expected, strict=True):
                np.testing.assert_allclose(own, twin, rtol=1e-3, atol=1e-3)
    if hasattr(model, "partial_fit"):
        for kind in FLOATS:
            assert len(model.partial_fit(convert(X.astype(kind))).predict(X)) == len(X)


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


def with_long_indices(X):
    matrix = csr_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


# Each odd input, and the plain one that it stands for.
ODD_ROWS = [
    (lambda X: np.asfortranarray(X, "f4"), lambda X: X.astype("f4")),
    (lambda X: X.astype("f2"), lambda X: X.astype("f4")),
    (lambda X: unaligned(X.astype("f4")), lambda X: X.astype("f4")),
    (lambda X: X.astype(">f8"), lambda X: X.astype("f8")),
    (lambda X: np.repeat(X.astype("f8"), 2, 1)[:, ::2], lambda X: X.astype("f8")),
    (lambda X: X.astype("u1"), lambda X: X.astype("f8")),
    (lambda X: X.astype(np.longdouble), lambda X: X.astype("f8")),
    (lambda X: with_long_indices(X.astype("f4")), lambda X: csr_array(X.astype("f4"))),
    (lambda X: csr_array(X.astype("i2")).tocoo(), lambda X: csr_array(X.astype("f8"))),
]


@pytest.mark.parametrize("name", MAKERS)
def test_odd_rows_weights_and_parameters_give_the_plain_result(name):
    X, weights = rows(5, 4, 200), 1 + np.arange(200) % 3
    plain = MAKERS[name](4)
    odd = MAKERS[name](np.int16(4))
    for key, value in plain.get_params().items():
        if type(value) is int:
            odd.set_params(**{key: np.int32(value)})
        elif type(value) is float:
            plain.set_params(**{key: float(np.float32(value))})
            odd.set_params(**{key: np.float32(value)})
    odd_weights = np.broadcast_to(np.repeat(weights.astype("f8"), 2)[::2], 200)
    for make_odd, make_plain in ODD_ROWS:
        if isinstance(make_plain(X), np.ndarray) or takes_sparse(plain):
            plain.fit(make_plain(X), sample_weight=weights)
            odd.fit(make_odd(X), sample_weight=odd_weights)
            assert (odd.labels_ == plain.labels_).all()
            assert (odd.predict(make_odd(X)) == plain.predict(make_plain(X))).all()


@pytest.mark.usefixtures("size")
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("n_columns", [3, 48])
def test_an_index_finds_the_same_centres_for_every_type(metric, n_columns):
    rng = np.random.default_rng(0)
    X = rng.random((6400, n_columns), np.float32)
    found = set()
    for center_type in FLOATS:
        index = sh.CenterIndex(X[:64].astype(center_type), metric)
        for layout in np.asarray, csr_array:
            for kind in FLOATS:
                labels = index.predict(layout(X.astype(kind)))
                assert (index.nearest(layout(X[:9].astype(kind)), 2)[1][:, 0] == labels[:9]).all()
                found.add(labels[:64].tobytes())
    assert found == {np.arange(64, dtype=np.int32).tobytes()}


@pytest.mark.parametrize("label_type", ["i1", "i4", "i8", "u8", "f4", "U1"])
@pytest.mark.parametrize("name", ["silhouette", "davies_bouldin", "calinski_harabasz", "bic"])
def test_a_metric_takes_every_type_of_rows_and_labels(name, label_type):
    X, labels = rows(5, 4, 200), np.arange(200) % 4
    score = getattr(sh.metrics, f"{name}_score")
    for make_odd, _ in ODD_ROWS:
        assert score(make_odd(X), labels.astype(label_type)) == pytest.approx(
            score(X, labels), 1e-4
        )


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("n_columns", [3, 48])
def test_a_large_balanced_fit_takes_both_float_types(n_columns, dtype, monkeypatch):
    monkeypatch.setattr("steinhaus.methods.balanced.estimator._MOST_CLUSTERS", 0)
    monkeypatch.setattr(tuning, "SCREEN_MIN_WORK", 1)
    X = np.random.default_rng(0).random((1200, n_columns)).astype(dtype) ** 3
    model = sh.BalancedKMeans(48, random_state=0).fit(X)
    assert (np.bincount(model.labels_) == 25).all()
    assert (model.predict(X.astype(np.float64)) == model.predict(X.astype(dtype))).all()


@pytest.mark.parametrize("dtype", FLOATS)
def test_wide_sparse_rows_may_be_out_of_order(dtype):
    rng = np.random.default_rng(0)
    columns = np.concatenate([rng.choice(100_000, 8, replace=False) for _ in range(400)])
    X = csr_array((rng.random(3200).astype(dtype), columns, np.arange(401) * 8))
    fit = sh.BisectingKMeans(6, random_state=0).fit_predict
    assert (fit(X) == fit(X.sorted_indices())).all()


@pytest.mark.parametrize(("make_odd", "make_plain"), ODD_ROWS[:7])
def test_functions_and_given_distances_take_odd_rows(make_odd, make_plain):
    X = rows(5, 4, 200)
    given = np.abs(X[:, None] - X).sum(axis=2) // 4
    medoids = sh.KMedoids(4, metric="precomputed", random_state=0)
    for find_labels, values in [
        (lambda X: sh.kmeans_batch([X, X[:50]], 4, random_state=0).labels[0], X),
        (lambda X: sh.kmeans_plusplus(X, 4, random_state=0)[1], X),
        (lambda X: sh.choose_k(X, random_state=0).k, X),
        (lambda X: sh.KMeans(4, random_state=0).fit_predict(X[:, :1]), X),
        (medoids.fit_predict, given),
        (
            lambda X: sh.metrics.silhouette_samples(X, np.arange(200) % 4, metric="precomputed"),
            given,
        ),
    ]:
        np.testing.assert_allclose(
            find_labels(make_odd(values)), find_labels(make_plain(values)), 1e-5
        )


def test_a_vector_is_encoded_alone_with_more_centres_than_16_bits_can_number():
    centers = np.arange(2**17, dtype=np.float32).reshape(1, -1, 1)
    encoding = sh.encode_vectors(sh.Codebook(centers, ["x"]), np.float32([[100_000.2]]))
    assert encoding.codes.tolist() == [[100_000]]
