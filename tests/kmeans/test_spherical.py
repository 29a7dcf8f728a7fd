import numpy as np
import pytest
import scipy.sparse
from hypothesis import assume, given
from sklearn.metrics import adjusted_rand_score

import steinhaus as sh
from steinhaus.kmeans.seeding.starts import METHODS
from tests.problems import problems

rng = np.random.default_rng(0)
AXES = rng.normal(size=(20, 6))
Y = np.arange(1000) % 20
X = (AXES[Y] + 0.03 * rng.normal(size=(1000, 6))) * rng.lognormal(0, 2, size=(1000, 1))
any_form = pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def textbook(rows, centers, weights):
    rows, centers, previous = unit(rows), unit(centers), None
    while ((labels := (rows @ centers.T).argmax(axis=1)) != previous).any():
        sums = (labels == np.arange(len(centers))[:, None]) * weights @ rows
        assume(sums.any(axis=1).all())
        centers, previous = unit(sums), labels
    return labels, centers, weights @ (1 - (rows * centers[labels]).sum(axis=1))


@any_form
@given(problem=problems(kinds=("blobs",), dtypes=(np.float64,)))
def test_equals_the_textbook(problem, form):
    assume(problem.X.shape[1] > 1)
    weights = np.ones(len(problem.X)) if problem.weights is None else problem.weights
    labels, centers, inertia = textbook(problem.X, problem.start, weights)
    model = sh.SphericalKMeans(len(centers), init=problem.start, tol=0)
    model.fit(form(problem.X), sample_weight=weights)
    assert (model.labels_ == labels).all()
    np.testing.assert_allclose(model.cluster_centers_, centers, atol=1e-12)
    found = model.inertia_, model.history_.inertia[-1], -model.score(form(problem.X), None, weights)
    assert found == pytest.approx([inertia] * 3, rel=1e-6, abs=1e-9)
    cosines = unit(problem.X) @ centers.T
    np.testing.assert_allclose(model.transform(form(problem.X)), 1 - cosines, atol=1e-9)


@pytest.mark.parametrize("algorithm", ["hamerly", "yinyang", "elkan", "filtering"])
def test_pruning_changes_nothing(algorithm):
    plain, pruned = (
        sh.SphericalKMeans(40, algorithm=name, random_state=0).fit(X)
        for name in ("lloyd", algorithm)
    )
    assert (plain.cluster_centers_ == pruned.cluster_centers_).all()


@any_form
@pytest.mark.parametrize("init", METHODS)
def test_the_search_finds_the_directions_from_any_start(form, init):
    order = np.argsort(Y)
    model = sh.SphericalKMeans(20, init=init, n_init=1, random_state=0).fit(form(X[order]))
    assert adjusted_rand_score(Y[order], model.labels_) == 1
    np.testing.assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1)


@pytest.mark.parametrize("scaled", [X * 1e250, X * 1e-250, (X * 1e30).astype(np.float32)])
def test_lengths_do_not_matter(scaled):
    model = sh.SphericalKMeans(20, effort="best", random_state=0).fit(scaled)
    assert adjusted_rand_score(Y, model.labels_) == 1
    assert (model.predict(X) == model.labels_).all()


@any_form
def test_rows_of_zeros_take_no_part(form):
    padded = form(np.r_[X, np.zeros((3, 6))])
    model, plain = (sh.SphericalKMeans(20, init=AXES).fit(rows) for rows in (padded, X))
    assert (model.cluster_centers_ == plain.cluster_centers_).all()
    assert [model.inertia_, -model.score(padded)] == pytest.approx([plain.inertia_] * 2)
    assert model.labels_[-3:].tolist() == model.predict(padded)[-3:].tolist() == [0, 0, 0]
    assert (model.transform(padded)[-3:] == 1).all()
    with pytest.raises(ValueError, match="no direction"):
        sh.SphericalKMeans(2).fit(form(np.zeros((5, 2))))


@any_form
def test_opposite_rows_leave_a_centre_on_the_sphere(form):
    model = sh.SphericalKMeans(1, random_state=0).fit(form([[1.0, 0], [-1, 0]]))
    assert np.linalg.norm(model.cluster_centers_) == 1
    assert model.inertia_ == 2


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="infinity in row 1, column 0"):
        sh.SphericalKMeans(1).fit([[1, 0], [np.inf, 0]])
    with pytest.raises(ValueError, match="NaN in row 0, column 1"):
        sh.SphericalKMeans(1).fit([[1, 0]]).predict([[0, np.nan]])
    with pytest.raises(ValueError, match="Centre 0 of init is zero"):
        sh.SphericalKMeans(1, init=[[0, 0]]).fit([[1, 0]])
    with pytest.raises(ValueError, match="algorithm"):
        sh.SphericalKMeans(1, algorithm="macqueen").fit([[1, 0]])


@any_form
@pytest.mark.filterwarnings("ignore:Only")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_parallel_rows_that_differ_by_rounding_end_the_run(form, dtype):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        rows = (AXES[np.arange(200) % 4] * rng.integers(1, 50, (200, 1))).astype(dtype)
        model = sh.SphericalKMeans(17, init="first", tol=0)
        assert model.fit(form(rows), sample_weight=rng.lognormal(0, 3, 200)).n_iter_ < 20
