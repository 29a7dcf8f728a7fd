import warnings

import numpy as np
import pytest
import scipy.sparse
from hypothesis import assume, given
from sklearn.datasets import load_iris

import steinhaus as sh
from tests import oracles
from tests.problems import problems

# From R 4.2.2: m <- kmeans(x, x[1:k,], 300, algorithm=...), then
# cat(m$iter, m$tot.withinss, sum(m$cluster * seq_len(nrow(x))))
HARTIGAN_WONG_IN_R = {
    ("iris", 3): (2, 78.8514414261, 19291),
    ("iris", 5): (3, 49.8222784091, 25818),
    ("iris", 8): (4, 46.1596380135, 60788),
    ("s1", 15): (5, 2.60644713024e13, 84984216),
    ("s1", 40): (10, 6.60340722776e12, 243286621),
}
MACQUEEN_IN_R = {
    ("iris", 3): (4, 78.855665826, 19240),
    ("iris", 5): (4, 49.8498145105, 25684),
    ("s1", 15): (15, 3.23709435023e13, 82029745),
    ("s1", 40): (28, 7.10712890326e12, 268559849),
}
FORMS = np.asarray, scipy.sparse.csr_array


def rows(name, request):
    if name == "iris":
        return load_iris().data
    return np.loadtxt(request.getfixturevalue("data_dir") / f"benchmarks/{name}.data.gz")


def checksum(labels):
    return (labels + 1) @ np.arange(1, len(labels) + 1)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("name", "k"), HARTIGAN_WONG_IN_R)
def test_hartigan_wong_gives_the_partition_of_r(name, k, form, request):
    X = rows(name, request)
    model = sh.KMeans(k, init=X[:k], algorithm="hartigan-wong").fit(form(X))
    found = model.n_iter_, model.inertia_, checksum(model.labels_)
    assert found == pytest.approx(HARTIGAN_WONG_IN_R[name, k], rel=1e-10)
    assert model.algorithm_ == "hartigan-wong"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("name", "k"), MACQUEEN_IN_R)
def test_macqueen_from_given_centres_gives_the_partition_of_r(name, k, form, request):
    X = rows(name, request)
    model = sh.KMeans(k, init=X[:k], algorithm="macqueen", tol=0).fit(form(X))
    found = model.n_iter_, model.inertia_, checksum(model.labels_)
    assert found == pytest.approx(MACQUEEN_IN_R[name, k], rel=1e-10)


def fit(problem, algorithm, form=np.asarray, **options):
    model = sh.KMeans(len(problem.start), init=problem.start, algorithm=algorithm, **options)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", "Only")
        return model.fit(form(problem.X), sample_weight=problem.weights)


@pytest.mark.parametrize("form", FORMS)
@given(problem=problems(kinds=("blobs", "ties", "duplicates", "tiny"), dtypes=(np.float64,)))
def test_no_single_move_improves_on_hartigan_wong(problem, form):
    model = fit(problem, "hartigan-wong", form)
    weights = np.ones(len(problem.X)) if problem.weights is None else problem.weights
    sizes = np.bincount(model.labels_, weights, len(problem.start))
    distances = oracles.squared_distances(problem.X, model.cluster_centers_)
    for row in np.flatnonzero((weights > 0) & (sizes[model.labels_] > 1.001 * weights)):
        own, weight = model.labels_[row], weights[row]
        saved = distances[row, own] * sizes[own] / (sizes[own] - weight)
        added = np.delete(distances[row] * sizes / (sizes + weight), own)
        assert (added >= saved * (1 - 1e-6)).all()


@pytest.mark.parametrize("algorithm", ["hartigan-wong", "macqueen"])
@pytest.mark.parametrize("form", FORMS)
@given(problem=problems())
def test_each_run_ends_with_exact_labels(problem, algorithm, form):
    model = fit(problem, algorithm, form, tol=0)
    assert (model.labels_ == oracles.nearest(problem.X, model.cluster_centers_)).all()


def test_hartigan_wong_ends_on_near_equal_rows():
    X = 1 + np.random.default_rng(0).integers(4, size=(300, 2)) * 2.0**-52
    X[::2] *= -1
    assert sh.KMeans(7, algorithm="hartigan-wong", random_state=0).fit(X).n_iter_ < 20


def macqueen(X, start, weights, n_passes):
    centers, labels = start.astype(float), np.full(len(X), -1)
    for row in np.tile(np.flatnonzero(weights), n_passes):
        labels[row], old = oracles.nearest(X[row : row + 1], centers)[0], labels[row]
        for label in {old, labels[row]} - {-1}:
            centers[label] = np.average(X[labels == label], 0, weights[labels == label])
    return centers


@pytest.mark.parametrize("n_passes", [1, 3])
@pytest.mark.parametrize("form", FORMS)
@given(problem=problems(kinds=("blobs",), dtypes=(np.float64,)))
def test_macqueen_equals_the_textbook(problem, form, n_passes):
    weights = np.ones(len(problem.X)) if problem.weights is None else problem.weights
    start = problem.X[weights > 0][: len(problem.start)]
    assume(len(problem.X) < 300 and len(start) == len(problem.start))
    model = sh.KMeans(len(start), init="first", algorithm="macqueen", tol=0, max_iter=n_passes)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model.fit(form(problem.X), sample_weight=weights)
    expected = macqueen(problem.X, start, weights, n_passes)
    gaps = oracles.squared_distances(model.cluster_centers_, expected)
    assert gaps.min(axis=0).max() < 1e-14


@pytest.mark.parametrize("form", FORMS)
def test_chunks_give_the_one_pass_result(form):
    X, weights = load_iris().data[::-1] * np.arange(150)[:, None] ** 0.5, 1.0 + np.arange(150) % 7
    stream = sh.KMeans(4, init="first", algorithm="macqueen")
    for start, stop in (0, 0), (0, 10), (10, 11), (11, 11), (11, 150):
        stream.partial_fit(form(X[start:stop]), sample_weight=weights[start:stop])
    np.testing.assert_allclose(stream.cluster_centers_, macqueen(X, X[:4], weights, 1))
    assert (stream.labels_ == stream.predict(X[11:])).all()


def test_a_stream_goes_on_from_a_fit():
    model = sh.KMeans(2, algorithm="macqueen", random_state=0).fit([[9], [0], [0], [0]])
    assert model.partial_fit([[4], [11]]).cluster_centers_.tolist() == [[1], [10]]
    assert not hasattr(sh.KMeans(), "partial_fit")
