import functools
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.cluster
from hypothesis import given
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import steinhaus as sh
from steinhaus.kmeans.seeding.starts import METHODS
from tests import oracles
from tests.problems import problems

IRIS = load_iris().data
BLOBS = make_blobs(2000, 5, centers=12, cluster_std=2.5, random_state=0)[0]


@pytest.mark.parametrize("X", [IRIS, BLOBS, load_digits().data / 7.3])
def test_same_run_as_scikit_learn(X):
    start = X[:7] + np.random.default_rng(0).normal(0, 0.01, X[:7].shape)
    ours = sh.KMeans(7, init=start, tol=0).fit(X)
    theirs = sklearn.cluster.KMeans(7, init=start, tol=0).fit(X)
    assert (ours.labels_ == theirs.labels_).all()
    assert ours.n_iter_ == theirs.n_iter_
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert ours.score(X[::2]) == pytest.approx(theirs.score(X[::2]))
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("init", METHODS)
@given(problem=problems())
def test_each_start_ends_in_a_consistent_fit(problem, init):
    X, weights, k = problem.X, problem.weights, len(problem.start)
    model = sh.KMeans(k, init=init, n_init=1, random_state=0).fit(X, sample_weight=weights)
    assert (model.labels_ == oracles.nearest(X, model.cluster_centers_)).all()
    assert (model.labels_ == model.predict(X)).all()
    expected = oracles.inertia(X, model.cluster_centers_, model.labels_, weights)
    assert model.inertia_ == pytest.approx(expected, rel=1e-12, abs=0)
    counting = slice(None) if weights is None else weights > 0
    n_distinct = len(np.unique(X[counting], axis=0))
    assert len(np.unique(model.labels_[counting])) == min(k, n_distinct)


def test_clusters_are_numbered_by_weight_then_coordinates():
    X = np.repeat([[5.0, 1], [-3, 2], [-3, -2], [9, 9], [-4, 0]], [2, 2, 2, 3, 1], axis=0)
    for seed in range(5):
        centers = sh.KMeans(5, random_state=seed).fit(X).cluster_centers_
        assert centers.tolist() == [[9, 9], [-3, -2], [-3, 2], [5, 1], [-4, 0]]


def test_given_centres_keep_their_numbers():
    X = np.c_[[0.0, 10, 10, 10]]
    assert sh.KMeans(2, init=[[1], [9]]).fit(X).labels_.tolist() == [0, 1, 1, 1]


def test_integer_weights_equal_repeated_rows():
    counts = np.random.default_rng(0).integers(0, 4, len(BLOBS))
    weighted = sh.KMeans(9, init=BLOBS[:9]).fit(BLOBS, sample_weight=counts)
    repeated = sh.KMeans(9, init=BLOBS[:9]).fit(BLOBS.repeat(counts, axis=0))
    assert (weighted.cluster_centers_ == repeated.cluster_centers_).all()
    assert weighted.inertia_ == pytest.approx(repeated.inertia_)


def test_restarts_keep_the_lowest_inertia():
    finals = {}
    model = sh.KMeans(
        12,
        init="random",
        tol=0,
        algorithm="lloyd",
        random_state=0,
        callback=lambda state: finals.update({state.run: state.inertia}),
    ).fit(BLOBS)
    assert len(finals) == 10
    assert model.inertia_ == pytest.approx(min(finals.values()))
    assert model.inertia_ < 0.99 * max(finals.values())


def test_history_and_callback_describe_each_iteration():
    seen = []
    model = sh.KMeans(6, init=BLOBS[:6], tol=0, callback=seen.append).fit(BLOBS)
    assert [state.iteration for state in seen] == list(range(1, model.n_iter_ + 1))
    assert model.history_.inertia.tolist() == [state.inertia for state in seen]
    previous = np.full(len(BLOBS), -1)
    for state, step in zip(seen, model.history_, strict=True):
        assert step.moved == (state.labels != previous).sum()
        assert step.inertia == pytest.approx(oracles.inertia(BLOBS, state.centers, state.labels))
        previous = state.labels


def test_callback_stops_the_whole_fit():
    seen = []

    def stop_at_two(state):
        seen.append(state)
        return state.iteration == 2

    model = sh.KMeans(12, init="random", random_state=0, callback=stop_at_two).fit(BLOBS)
    assert len(seen) == model.n_iter_ == 2
    assert (model.labels_ == model.predict(BLOBS)).all()


def test_tolerance_is_relative_to_the_inertia_per_row():
    seen = []
    sh.KMeans(20, init=BLOBS[:20], tol=0.01, callback=seen.append).fit(BLOBS)
    ratios = [
        ((after.centers - before.centers) ** 2).sum() / (after.inertia / len(BLOBS))
        for before, after in zip(seen, seen[1:], strict=False)  # noqa: RUF007
    ]
    assert min(ratios[:-1]) > 0.01 >= ratios[-1]


def test_max_iter_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        assert sh.KMeans(12, init=BLOBS[:12], max_iter=2).fit(BLOBS).n_iter_ == 2


def test_verbose_shows_progress_on_stderr(capsys):
    sh.KMeans(3, verbose=1, random_state=0).fit(IRIS)
    captured = capsys.readouterr()
    assert "inertia" in captured.err
    assert not captured.out


def test_callable_starts():
    def far_away(X, n_clusters, random_state):
        return random_state.normal(size=(n_clusters, X.shape[1])) * 1e12

    original = functools.partial(sh.kmeans_plusplus, n_local_trials=1)
    for init in far_away, original:
        assert sh.KMeans(3, init=init, random_state=0).fit(IRIS).inertia_ < 79


def test_pipelines_names_and_pickles():
    frame = load_iris(as_frame=True).data
    pipeline = make_pipeline(StandardScaler(), sh.KMeans(3, random_state=0))
    distances = pipeline.set_output(transform="pandas").fit_transform(frame)
    assert list(distances) == ["kmeans0", "kmeans1", "kmeans2"]
    assert list(pipeline[-1].feature_names_in_) == list(frame)
    for twin in pickle.loads(pickle.dumps(pipeline)), clone(pipeline).fit(frame):
        assert (twin.predict(frame) == distances.to_numpy().argmin(axis=1)).all()
    with pytest.raises(ValueError, match="feature names should match"):
        sh.KMeans(3).fit(frame).predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(np.uint8),
        lambda X: X.astype(">f8"),
        np.ndarray.tolist,
        np.asfortranarray,
        lambda X: X.repeat(2, axis=1)[:, ::2],
        pd.DataFrame,
        lambda X: pd.DataFrame(X).astype("Int64"),
        lambda X: pd.DataFrame(X).astype(object),
    ],
)
def test_forms_of_the_same_rows(convert):
    X = np.rint(IRIS * 10)
    expected = sh.KMeans(4, random_state=1).fit(X).cluster_centers_
    assert (sh.KMeans(4, random_state=1).fit(convert(X)).cluster_centers_ == expected).all()


def with_value(value):
    X = IRIS.copy()
    X[17, 2] = value
    return X


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (with_value(np.nan), "NaN in row 17, column 2"),
        (scipy.sparse.csr_array(with_value(-np.inf)), "infinity in row 17, column 2"),
        (np.ma.masked_equal(with_value(-1), -1), "NaN in row 17, column 2"),
        (pd.DataFrame(with_value(np.nan), columns=list("abcd")), "NaN in row 17, column 'c'"),
        (pd.DataFrame(IRIS, columns=list("abcd")).assign(b="007"), "Column 'b' holds '007'"),
        (pd.DataFrame(IRIS, columns=list("abcd")).assign(d=pd.Timestamp(0)), "Column 'd'"),
        ([[1, 2, 3, "many"]] * 5, "many"),
    ],
)
def test_bad_values_are_named(X, message):
    with pytest.raises(ValueError, match=message):
        sh.KMeans(3).fit(X)
    clean = pd.DataFrame(IRIS, columns=X.columns) if hasattr(X, "columns") else IRIS
    for k in 1, 3:
        model = sh.KMeans(k).fit(clean)
        for method in model.predict, model.transform, model.score:
            with pytest.raises(ValueError, match=message):
                method(X)


@pytest.mark.parametrize(
    "options",
    [
        {"n_clusters": 151},
        {"n_clusters": 2.5},
        {"init": "kmeans++"},
        {"init": IRIS[:3]},
        {"init": np.full((8, 4), np.nan)},
        {"n_init": 0},
        {"max_iter": 0},
        {"tol": -1},
        {"algorithm": "full"},
        {"random_state": -1},
        {"n_threads": 0},
        {"memory": "plenty"},
        {"callback": 3},
    ],
)
def test_bad_parameters_are_named(options):
    model = sh.KMeans(**options)
    with pytest.raises(ValueError, match=next(iter(options))):
        model.fit(IRIS)
    with pytest.raises(NotFittedError):
        model.predict(IRIS)
