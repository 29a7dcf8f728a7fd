import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import steinhaus as sh
from steinhaus.core.distances.metric import NAMES, Metric
from steinhaus.core.pam import medoid_set
from steinhaus.core.pam.medoid_set import Sites
from steinhaus.core.pam.starts import plusplus
from tests.memory import peak_bytes
from tests.problems import problems

rng = np.random.default_rng
METHODS = ["pam", "fasterpam", "clara"]
IRIS = load_iris().data


def cost(matrix, medoids, weights):
    return matrix[:, medoids].min(axis=1) @ weights


def best_swap(matrix, medoids, weights):
    """The cost and the medoids after the best exchange, the first of equals."""
    trials = [
        [*medoids[:slot], row, *medoids[slot + 1 :]]
        for row in np.flatnonzero(weights)
        for slot in range(len(medoids))
    ]
    costs = [cost(matrix, trial, weights) for trial in trials]
    return min(costs), trials[np.argmin(costs)]


def textbook_pam(matrix, n_medoids, weights):
    medoids = []
    for _ in range(n_medoids):
        others = [row for row in np.flatnonzero(weights) if row not in medoids]
        medoids.append(min(others, key=lambda row: cost(matrix, [*medoids, row], weights)))
    while (swap := best_swap(matrix, medoids, weights))[0] < cost(matrix, medoids, weights):
        medoids = swap[1]
    return medoids


@settings(max_examples=30)
@given(st.integers(0, 2**32))
def test_pam_is_the_textbook_method(seed):
    random = rng(seed)
    n_rows, n_clusters = random.integers(20, 90), random.integers(1, 9)
    # Whole numbers add up exactly, and this many of them leave no ties. Nor is it symmetric.
    matrix = random.integers(1, 2**40, (n_rows, n_rows)).astype(float)
    np.fill_diagonal(matrix, 0)
    weights = np.r_[np.ones(10), random.integers(0, 4, n_rows - 10)]
    model = sh.KMedoids(n_clusters, metric="precomputed", method="pam")
    model.fit(matrix, sample_weight=weights)
    assert sorted(model.medoid_indices_) == sorted(textbook_pam(matrix, n_clusters, weights))
    assert model.inertia_ == cost(matrix, model.medoid_indices_, weights)


@pytest.mark.filterwarnings("ignore:Only")
@settings(max_examples=40)
@given(problems(), st.sampled_from(METHODS), st.sampled_from(["auto", "build", "random"]))
def test_no_exchange_improves_the_result(problem, method, init):
    X, n_clusters = problem.X, len(problem.start)
    weights = np.ones(len(X)) if problem.weights is None else problem.weights
    model = sh.KMedoids(n_clusters, metric="cityblock", method=method, init=init, random_state=0)
    medoids = model.fit(X, sample_weight=weights).medoid_indices_
    matrix = cdist(X, X, "cityblock")
    assert len(set(medoids)) == n_clusters
    assert (model.cluster_centers_ == X[medoids]).all()
    assert np.allclose(model.transform(X), matrix[:, medoids], rtol=1e-13, atol=0)
    assert (model.labels_ == model.transform(X).argmin(axis=1)).all()
    assert (model.labels_ == model.predict(X)).all()
    assert model.inertia_ == pytest.approx(cost(matrix, medoids, weights), rel=1e-12, abs=0)
    assert model.score(X, sample_weight=weights) == -model.inertia_
    assert (np.diff(model.history_.inertia) <= 1e-12 * model.history_.inertia[0]).all()
    for slot in range(n_clusters):
        rest = matrix[:, np.delete(medoids, slot)].min(axis=1, initial=np.inf)
        swapped = weights @ np.minimum(matrix[:, weights > 0], rest[:, None])
        assert swapped.min() >= model.inertia_ * (1 - 1e-10)


def assert_no_exchange_helps(model, matrix):
    for slot in range(model.n_clusters):
        rest = matrix[:, np.delete(model.medoid_indices_, slot)].min(axis=1)
        assert np.minimum(matrix, rest).sum(axis=1).min() >= model.inertia_ * (1 - 1e-12)
    assert model.inertia_ == pytest.approx(matrix[:, model.medoid_indices_].min(axis=1).sum())


@pytest.mark.parametrize("pool_size", [96, 16])
@pytest.mark.parametrize("effort", ["quick", "normal"])
def test_no_exchange_improves_a_fit_of_many_pools(effort, pool_size, monkeypatch):
    # The smallest pools have no room for 20 medoids.
    monkeypatch.setattr(medoid_set, "_POOL_SIZE", pool_size)
    monkeypatch.setattr(medoid_set, "_POOL_PAIRS", 0)
    X = rng(0).random((900, 4))
    assert_no_exchange_helps(sh.KMedoids(20, effort=effort, random_state=0).fit(X), cdist(X, X))


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock"])
@pytest.mark.parametrize(("n_rows", "apart"), [(500, 0), (500, 1e9), (700, 1e7)])
def test_no_exchange_improves_a_fit_on_rough_distances(metric, n_rows, apart):
    # Between groups so far apart, float32 has no digits left for the rows of a group.
    X = rng(0).random((n_rows, 90)) + apart * (np.arange(n_rows) % 3)[:, None]
    model = sh.KMedoids(5, metric=metric, random_state=0).fit(X)
    assert_no_exchange_helps(model, cdist(X, X, metric))
    assert (model.labels_ == model.predict(X)).all()


@pytest.mark.parametrize("n_rows", [200, 2000])
def test_seeding_gives_each_far_group_a_medoid(n_rows):
    groups = np.r_[np.arange(40), np.zeros(n_rows - 40, int)]
    X = 1e7 * np.eye(40)[groups] + rng(0).random((n_rows, 40))
    sites = Sites(Metric("euclidean").distances(X), np.arange(n_rows), np.ones(n_rows))
    medoids = plusplus(sites.stored(0, 40), 40, rng(1))
    assert sorted(groups[medoids.chosen]) == list(range(40))
    assert (medoids.labels == cdist(X, X[medoids.chosen]).argmin(axis=1)).all()


def test_pam_on_iris():
    # As `kmedoids.pam(cdist(IRIS, IRIS), k).loss` gives them.
    for n_clusters, loss in {2: 129.330389, 3: 98.131155, 5: 79.092527, 10: 59.871571}.items():
        assert sh.KMedoids(n_clusters, method="pam").fit(IRIS).inertia_ == pytest.approx(loss)


def test_the_search_finds_the_optimum_of_a_small_problem():
    matrix = rng(3).random((22, 22))
    optimum = min(
        cost(matrix, list(rows), np.ones(22)) for rows in itertools.combinations(range(22), 4)
    )
    found = {
        effort: [
            sh.KMedoids(4, metric="precomputed", effort=effort, random_state=seed)
            .fit(matrix)
            .inertia_
            for seed in range(6)
        ]
        for effort in ("quick", "best")
    }
    assert found["best"] == pytest.approx([optimum] * 6)
    assert max(found["quick"]) > optimum * 1.001


@pytest.mark.parametrize("number", range(1, 11))
def test_optima_of_the_p_median_library(data_dir, number):
    optimum = [5819, 4093, 4250, 3034, 1355, 7824, 5631, 4445, 2734, 1255][number - 1]
    (n_rows, _, n_clusters), *edges = np.loadtxt(data_dir / f"optima/pmed/pmed{number}.txt", int)
    graph = np.zeros((n_rows, n_rows))
    for one, other, length in edges:
        graph[one - 1, other - 1] = graph[other - 1, one - 1] = length
    model = sh.KMedoids(n_clusters, metric="precomputed", effort="best", random_state=0)
    assert model.fit(shortest_path(graph)).inertia_ == optimum


@pytest.mark.parametrize("metric", sorted(set(NAMES) - {"precomputed"}))
def test_every_metric_predicts_its_labels(metric):
    X = rng(0).random((80, 2 if metric == "haversine" else 12))
    X[:, 1:] *= X[:, 1:] > 0.5
    model = sh.KMedoids(3, metric=metric, effort="quick", random_state=0).fit(X)
    assert (model.predict(X[:30]) == model.labels_[:30]).all()
    assert model.transform(X).min(axis=1).sum() == pytest.approx(model.inertia_)


def test_a_name_a_function_and_a_matrix_agree():
    X, new = rng(0).normal(size=(70, 3)), rng(1).normal(size=(9, 3))
    named, function, given = (
        sh.KMedoids(4, metric=metric, metric_params=params, method="pam").fit(rows)
        for metric, params, rows in [
            ("minkowski", {"p": 3}, X),
            (lambda a, b, power: (abs(a - b) ** power).sum() ** (1 / power), {"power": 3}, X),
            ("precomputed", None, cdist(X, X, "minkowski", p=3)),
        ]
    )
    assert set(named.medoid_indices_) == set(function.medoid_indices_) == set(given.medoid_indices_)
    assert (
        given.medoid_indices_[given.predict(cdist(new, X, "minkowski", p=3))]
        == named.medoid_indices_[named.predict(new)]
    ).all()


def test_a_function_is_called_about_once_for_each_pair():
    calls = itertools.count()

    def gap(a, b):
        next(calls)
        return abs(a[0] - b[0])

    sh.KMedoids(5, metric=gap, random_state=0).fit(rng(0).random((100, 1)))
    assert next(calls) <= 100 * (100 + 5)


def test_gower_on_a_table_with_categories_and_missing_values():
    group = np.arange(90) % 3
    table = pd.DataFrame(
        {
            "town": np.array(["Ely", "Rye", "Wem"], object)[group],
            "size": pd.Categorical.from_codes(group, ["S", "M", "L"], ordered=True),
            "paid": group == 1,
            "spent": rng(0).normal(100 * group, 20),
        }
    )
    table.iloc[::7, 0], table.iloc[::11, 3] = None, np.nan
    model = sh.KMedoids(3, metric="gower", random_state=0).fit(table)
    assert adjusted_rand_score(group, model.labels_) == 1
    assert (model.predict(table[5:9]) == model.labels_[5:9]).all()
    assert model.score(table) == pytest.approx(-model.inertia_)
    assert not model.cluster_centers_.dtype.hasobject
    assert list(model.cluster_centers_["size"]) == list(table["size"][model.medoid_indices_])


@pytest.mark.parametrize("method", METHODS)
def test_threads_and_memory_change_no_bit(method):
    X = rng(1).random((1500, 60)).astype(np.float32)
    first, *others = (
        sh.KMedoids(6, method=method, sample_size=600, random_state=0, **options).fit(X)
        for options in ({"n_threads": 1}, {"n_threads": 7}, {"n_threads": 2, "memory": 0})
    )
    for model in others:
        assert (model.medoid_indices_ == first.medoid_indices_).all()
        assert model.history_.tobytes() == first.history_.tobytes()


@pytest.mark.parametrize(("n_columns", "memory"), [(2, "auto"), (50, "10MB")])
def test_memory_stays_linear(n_columns, memory):
    X = make_blobs(4000, n_columns, random_state=0)[0]
    model = sh.KMedoids(3, method="fasterpam", memory=memory, n_threads=2, random_state=0)
    whole_matrix = 4 * len(X) ** 2  # in float32
    assert peak_bytes(lambda: model.fit(X)) < whole_matrix / 6


def test_many_rows_are_sampled_at_little_loss():
    X, truth = make_blobs(200_000, 3, centers=6, center_box=(-50, 50), random_state=0)
    model = sh.KMedoids(6, random_state=0).fit(X)
    assert model.method_ == "clara"
    assert adjusted_rand_score(truth, model.labels_) == 1
    ideal = sum(
        np.linalg.norm(g - g.mean(0), axis=1).sum() for g in (X[truth == c] for c in range(6))
    )
    assert model.inertia_ < 1.01 * ideal


@pytest.mark.parametrize(
    ("n_rows", "metric"), [(20_001, "euclidean"), (2_001, lambda a, b: abs(a[0] - b[0]))]
)
def test_auto_turns_to_samples_past_its_limit(n_rows, metric):
    model = sh.KMedoids(2, metric=metric, random_state=0, callback=lambda state: True)
    assert model.fit(rng(0).random((n_rows, 1))).method_ == "clara"


def test_zero_weight_is_no_row():
    X = rng(0).random((300, 2))
    without = sh.KMedoids(5, random_state=0).fit(X)
    extra = np.r_[[[1e5, 1e5], X.mean(axis=0)], X]
    model = sh.KMedoids(5, random_state=0).fit(extra, sample_weight=np.arange(302) > 1)
    assert (model.medoid_indices_ == without.medoid_indices_ + 2).all()


def test_sparse_rows_give_the_same_medoids():
    X = rng(0).random((200, 30)) * (rng(1).random((200, 30)) < 0.3)
    dense, sparse = (
        sh.KMedoids(4, metric="cosine", method="pam").fit(form(X))
        for form in (np.asarray, scipy.sparse.coo_array)
    )
    assert (dense.cluster_centers_ == sparse.cluster_centers_).all()
    assert (dense.predict(scipy.sparse.csr_array(X)) == sparse.predict(X)).all()


def test_given_medoids_keep_their_order():
    model = sh.KMedoids(2, init=[3, 0]).fit(np.c_[[0, 1, 2, 10, 11, 12, 1, 1]])
    assert model.cluster_centers_.tolist() == [[11], [1]]


def test_callback_and_max_iter():
    seen, options = [], {"init": np.arange(5), "method": "pam"}
    model = sh.KMedoids(5, callback=lambda s: seen.append(s) or s.iteration == 2, **options)
    model.fit(IRIS, sample_weight=np.full(150, 3))
    assert [state.inertia for state in seen] == list(model.history_.inertia)
    assert (model.n_iter_, model.inertia_) == (2, pytest.approx(seen[-1].inertia))
    assert (seen[-1].centers == model.cluster_centers_).all()
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        assert (sh.KMedoids(5, max_iter=2, **options).fit_predict(IRIS) == seen[-1].labels).all()


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"metric": "nearby"}, IRIS, "metric must be"),
        ({"method": "alternate"}, IRIS, "method must be"),
        ({"init": IRIS[:3]}, IRIS, "indices of 3 rows"),
        ({"init": [1, 1, 2]}, IRIS, "twice"),
        ({"init": [1, 2, 150]}, IRIS, "row 150"),
        ({"sample_size": 2}, IRIS, "sample_size"),
        ({"metric": "precomputed"}, IRIS, "square"),
        ({"metric": "precomputed"}, -np.ones((4, 4)), "Negative"),
        ({"metric": "precomputed"}, 1e308 * (1 - np.eye(9)), "float64"),
        ({"metric": lambda a, b: np.nan}, IRIS, "finite"),
        ({}, np.r_[IRIS, [[1, np.nan, 1, 1]]], "NaN in row 150, column 1"),
    ],
)
def test_bad_input(options, X, message):
    with pytest.raises(ValueError, match=message):
        sh.KMedoids(3, **options).fit(X)
