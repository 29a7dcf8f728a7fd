import numpy as np
import pytest
import scipy.sparse
import scipy.special
import scipy.stats
import sklearn.mixture
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import adjusted_rand_score

import steinhaus as sh
from tests.problems import make_rows

IRIS, SPECIES = load_iris(return_X_y=True)
KINDS = ["full", "tied", "diag", "spherical"]
every_kind = pytest.mark.parametrize("kind", KINDS)
unfinished = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def start_for(kind, means):
    count, n_columns = means.shape
    precisions = {
        "full": np.tile(np.eye(n_columns), (count, 1, 1)),
        "tied": np.eye(n_columns),
        "diag": np.ones((count, n_columns)),
        "spherical": np.ones(count),
    }
    return {
        "n_components": count,
        "covariance_type": kind,
        "weights_init": np.full(count, 1 / count),
        "means_init": means,
        "precisions_init": precisions[kind] / 3,
    }


def matrices_of(model):
    count, n_columns = model.means_.shape
    if model.covariance_type in ("full", "tied"):
        return np.broadcast_to(model.covariances_, (count, n_columns, n_columns))
    return model.covariances_.reshape(count, -1, 1) * np.eye(n_columns)


@unfinished
@given(st.integers(0, 2**32), st.sampled_from(KINDS))
def test_steps_equal_scikit_learns(seed, kind):
    rng = np.random.default_rng(seed)
    n_rows, n_columns = rng.choice([9, 33, 129, 700]), rng.choice([1, 2, 3, 4, 7, 8, 9, 17, 33])
    X = make_rows(rng, "blobs", n_rows, n_columns)
    options = start_for(kind, X[: rng.integers(1, 10)]) | {"max_iter": 3, "reg_covar": 0.01}
    ours = sh.GaussianMixture(**options).fit(X)
    theirs = sklearn.mixture.GaussianMixture(**options, init_params="random").fit(X)
    # scikit-learn pulls a component of next to no weight toward the origin.
    assume(theirs.weights_.min() > 1e-7)
    for name in "weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_":
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-6, 1e-7)
    for name in "predict_proba", "score_samples", "score", "aic", "bic":
        np.testing.assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), 1e-7, 1e-8)
    assert (ours.n_iter_, ours.converged_) == (theirs.n_iter_, theirs.converged_)
    assert ours.lower_bound_ == pytest.approx(theirs.lower_bound_)


@every_kind
def test_densities_and_history(kind):
    seen = []
    model = sh.GaussianMixture(3, covariance_type=kind, random_state=0, callback=seen.append)
    labels = model.fit_predict(IRIS)
    parts = zip(model.weights_, model.means_, matrices_of(model), strict=True)
    logs = [np.log(w) + scipy.stats.multivariate_normal(m, c).logpdf(IRIS) for w, m, c in parts]
    np.testing.assert_allclose(model.score_samples(IRIS), scipy.special.logsumexp(logs, axis=0))
    assert (labels == np.argmax(logs, axis=0)).all()
    assert model.log_likelihood_ == pytest.approx(model.score(IRIS))
    assert model.history_.inertia[-1] == -model.log_likelihood_
    assert [state.inertia for state in seen] == model.history_.inertia.tolist()
    assert (np.diff(model.history_.inertia) <= 0).all()
    assert (np.diff(model.weights_) <= 0).all()


@every_kind
def test_weights_are_repeats_and_sparse_is_dense(kind):
    counts, options = np.arange(150) % 4, start_for(kind, IRIS[[1, 61, 121]])
    repeated = IRIS.repeat(counts, axis=0)
    expected = sh.GaussianMixture(**options).fit(repeated)
    model = sh.GaussianMixture(**options).fit(scipy.sparse.csr_array(IRIS), sample_weight=counts)
    np.testing.assert_allclose(model.covariances_, expected.covariances_, 1e-9)
    assert model.bic(IRIS, counts) == pytest.approx(expected.bic(repeated))


@every_kind
def test_samples_follow_the_model(kind):
    model = sh.GaussianMixture(3, covariance_type=kind, random_state=0).fit(IRIS)
    rows, labels = model.sample(60_000)
    np.testing.assert_allclose(np.bincount(labels) / 60_000, model.weights_, atol=0.01)
    for component, covariance in enumerate(matrices_of(model)):
        own = rows[labels == component]
        np.testing.assert_allclose(own.mean(axis=0), model.means_[component], atol=0.02)
        np.testing.assert_allclose(np.cov(own.T), covariance, atol=0.02)
    assert (model.sample(60_000)[0] == rows).all()


@every_kind
def test_a_far_start_loses_no_digits_of_the_variance(kind):
    model = sh.GaussianMixture(**start_for(kind, IRIS[:1] + 1e9), max_iter=1, reg_covar=0)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.fit(IRIS)
    assert np.trace(matrices_of(model)[0]) == pytest.approx(IRIS.var(axis=0).sum(), rel=1e-9)


@pytest.mark.parametrize("method", ["kmeans", "k-means++", "random", "random_from_data"])
def test_every_start_finds_the_species(method):
    model = sh.GaussianMixture(3, init_params=method, n_init=20, random_state=0).fit(IRIS)
    assert model.log_likelihood_ > -1.21


def test_given_means_keep_their_order():
    model = sh.GaussianMixture(3, means_init=IRIS[[120, 0, 60]]).fit(IRIS)
    assert np.mean(np.array([2, 0, 1])[model.labels_] == SPECIES) > 0.95
    X = np.r_[IRIS[:50], IRIS[50:] + 0.5]
    unclaimed = sh.GaussianMixture(2, means_init=[[6, 3, 4, 1], [9, 4, 9, 4]]).fit(X[:100])
    assert unclaimed.weights_.all()


@unfinished
def test_warm_start_goes_on():
    options = start_for("full", IRIS[:3]) | {"tol": 0}
    model = sh.GaussianMixture(**options, max_iter=2, warm_start=True).fit(IRIS).fit(IRIS)
    assert (model.means_ == sh.GaussianMixture(**options, max_iter=4).fit(IRIS).means_).all()
    with pytest.raises(ValueError, match="warm_start"):
        model.set_params(covariance_type="diag").fit(IRIS)
    assert model.predict(IRIS).shape == (150,)


def test_bic_finds_the_number_of_components():
    X = np.random.default_rng(0).normal(size=(900, 2)) + 8 * (np.arange(900) % 3)[:, None]
    scores = [sh.GaussianMixture(k, random_state=0).fit(X).bic(X) for k in range(1, 7)]
    assert np.argmin(scores) + 1 == 3


@pytest.mark.parametrize("scale", [1, 1e8, 1e-8])
def test_constant_and_repeated_columns(scale):
    X = np.c_[IRIS, IRIS[:, 0], np.ones(150)] * scale
    labels = sh.GaussianMixture(2, random_state=0).fit_predict(X)
    assert adjusted_rand_score(SPECIES == 0, labels) == 1


@every_kind
def test_rows_far_from_every_component(kind):
    model = sh.GaussianMixture(3, covariance_type=kind, random_state=0).fit(IRIS * 1e-20)
    X = np.array([[1e150, -1e150, 0, 0], [1, 2, 3, 4]])
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert (model.score_samples(X) < -1e30).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 151}, "n_components=151"),
        ({"covariance_type": "round"}, "covariance_type"),
        ({"init_params": "best"}, "init_params"),
        ({"reg_covar": -1}, "reg_covar"),
        ({"n_components": 100, "reg_covar": 0}, "Raise reg_covar"),
        ({"weights_init": [0.5]}, "add up to 1"),
        ({"means_init": [[1, 2]]}, "means_init has shape"),
        ({"means_init": [[1, 2, 3, np.nan]]}, "means_init holds NaN"),
        ({"precisions_init": [np.tri(4)]}, "symmetric"),
        ({"precisions_init": [-np.eye(4)]}, "positive definite"),
        ({"precisions_init": [0], "covariance_type": "spherical"}, "positive"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        sh.GaussianMixture(**options).fit(IRIS)


def test_refusals():
    with pytest.raises(ValueError, match="Use 'diag'"):
        sh.GaussianMixture(2).fit(scipy.sparse.eye_array(30_000, format="csr"))
    with pytest.raises(ValueError, match="too small for float64"):
        sh.GaussianMixture(2).fit(IRIS * 1e-200)
    with pytest.raises(NotFittedError):
        sh.GaussianMixture().sample()


def test_memory_is_checked_for_dense_and_sparse_rows():
    for X in np.eye(3), scipy.sparse.eye_array(3):
        with pytest.raises(ValueError, match="memory must be"):
            sh.GaussianMixture(memory="plenty").fit(X)
