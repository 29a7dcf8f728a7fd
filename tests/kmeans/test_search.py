import csv
import itertools
import threading
import warnings

import numpy as np
import pytest
import scipy.sparse
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris, make_blobs

import steinhaus as sh
from steinhaus.base import tuning
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.passes import nearest_centers
from steinhaus.core.restarts import side_by_side
from steinhaus.kmeans.one_column.optimum import optimal_centers
from steinhaus.kmeans.swaps import kernels, slots
from steinhaus.kmeans.swaps.search import short_search
from steinhaus.kmeans.swaps.state import SwapSearch
from tests import oracles
from tests.problems import problems

GRID = 10.0 * np.array(list(itertools.product(range(6), repeat=2)))
X_GRID, Y_GRID = make_blobs(1800, centers=GRID, random_state=0)
GRID_OPTIMUM = sh.KMeans(36, init=GRID).fit(X_GRID).inertia_


@pytest.mark.parametrize("form", [np.asarray, np.float32, scipy.sparse.csr_array])
def test_the_default_escapes_where_one_run_is_stuck(form):
    quick, normal = (
        [
            sh.KMeans(36, init="random", n_init=1, effort=effort, random_state=seed)
            .fit(form(X_GRID))
            .inertia_
            for seed in range(6)
        ]
        for effort in ("quick", "auto")
    )
    assert min(quick) > 1.1 * GRID_OPTIMUM
    assert normal == pytest.approx([GRID_OPTIMUM] * 6, rel=1e-5)


def test_auto_searches_only_where_no_textbook_method_was_asked_for():
    stuck = sh.KMeans(36, init="first", effort="quick").fit(X_GRID)
    for options in {"init": "first", "algorithm": "lloyd"}, {"init": X_GRID[:36]}:
        assert sh.KMeans(36, **options).fit(X_GRID).inertia_ == pytest.approx(stuck.inertia_)
        searched = sh.KMeans(36, **options, effort="normal", random_state=0).fit(X_GRID)
        assert searched.inertia_ == pytest.approx(GRID_OPTIMUM)
        assert (searched.history_ == stuck.history_).all()


def test_no_search_follows_a_run_that_was_cut_short():
    with pytest.warns(match="max_iter"):
        assert sh.KMeans(36, init="first", max_iter=1).fit(X_GRID).inertia_ > 2 * GRID_OPTIMUM
    stopped = sh.KMeans(36, init="first", callback=lambda _: True).fit(X_GRID)
    assert stopped.inertia_ > 2 * GRID_OPTIMUM


def test_the_search_follows_the_weights():
    weights = np.where(Y_GRID < 20, 1.0 + Y_GRID % 3, 0)
    expected = sh.KMeans(20, init=GRID[:20]).fit(X_GRID, sample_weight=weights).inertia_
    model = sh.KMeans(20, init="first", random_state=0).fit(X_GRID, sample_weight=weights)
    assert model.inertia_ == pytest.approx(expected)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@given(problem=problems())
def test_the_search_never_harms_and_ends_converged(problem, form):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Only")
        quick, normal = (
            sh.KMeans(
                len(problem.start), init="farthest", effort=effort, tol=0, random_state=0
            ).fit(form(problem.X), sample_weight=problem.weights)
            for effort in ("quick", "normal")
        )
        again = sh.KMeans(len(problem.start), init=normal.cluster_centers_, tol=0)
        again.fit(form(problem.X), sample_weight=problem.weights)
    assert normal.inertia_ <= quick.inertia_
    assert (normal.labels_ == oracles.nearest(problem.X, normal.cluster_centers_)).all()
    assert again.inertia_ == pytest.approx(normal.inertia_, rel=1e-6)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@given(problem=problems(kinds=("blobs", "ties", "mostly zero"), dtypes=(np.float64,)))
def test_the_search_keeps_track_of_its_cost(problem, form):
    assume(len(problem.start) > 1)
    data = Dataset(form(problem.X), problem.weights)
    centers = CenterSet.at(data, problem.start)
    search = short_search(centers, nearest_centers(centers), np.random.default_rng(0))
    assume(search.centers() is not centers)
    expected = oracles.inertia(problem.X, search.centers().values, search.labels(), problem.weights)
    assert data.true_cost(search.cost) == pytest.approx(expected, rel=1e-4, abs=1e-4)


def settled_search(n_rows, k, weights=None):
    X = np.random.default_rng(0).random((n_rows, 2))
    start = sh.KMeans(k, effort="quick", random_state=0).fit(X, sample_weight=weights)
    centers = CenterSet.at(Dataset(X, weights), start.cluster_centers_)
    search = SwapSearch(centers, nearest_centers(centers))
    search.run_round(np.empty(0), 0.0, np.inf)
    return X, search


@pytest.mark.parametrize("k", [7, 60, 1500])
def test_swaps_that_read_few_rows_leave_none_that_would_gain_by_moving(k):
    weights = np.random.default_rng(1).integers(3, size=12_000).astype(float)
    X, search = settled_search(len(weights), k, weights)
    gains = search.run_round(np.random.default_rng(2).random(40), 0.0, np.inf).gains
    assert not gains.all() and (k == 7 or gains.any())
    state, means, labels = search._state, search.centers().values, search.labels()
    own, other = state.pairs[slots.NOW, :, : len(state.rows)]
    totals, weight = np.bincount(labels, weights), weights[state.rows]
    near, far = (np.square(X[state.rows] - means[side]).sum(axis=1) for side in (own, other))
    leaving = near * totals[own] / np.maximum(totals[own] - weight, 1e-9) * (near > 1e-20)
    joining = far * totals[other] / (totals[other] + weight)
    # Limits follow the means but not the clusters' weights, which matter in tiny clusters.
    assert np.mean(joining < 0.999 * leaving) <= (k == 1500) * 0.002
    expected = oracles.inertia(X, means, labels, weights)
    assert search.data.true_cost(search.cost) == pytest.approx(expected, rel=1e-9)
    utilities = np.bincount(own, state.measures[slots.NOW, slots.UTILITY, : len(own)])
    np.testing.assert_allclose(state.notes[:, kernels.TOTAL_UTILITY], utilities, rtol=1e-9)


def test_the_work_of_a_swap_follows_the_rows_around_it():
    per_swap = []
    for k in 50, 400:
        search = settled_search(200 * k, k)[1]
        works = []
        for uniforms in np.empty(0), np.random.default_rng(0).random(60):
            before = search.work
            n_trials = len(search.run_round(uniforms, 1e-3 * search.cost / k, np.inf).gains)
            works.append(search.work - before)
        per_swap.append((works[1] - works[0]) / n_trials)
    assert per_swap[1] < 2.5 * per_swap[0]


def test_small_runs_overlap_and_are_yielded_in_order():
    data, both_running = Dataset(np.zeros((50_000, 8)), n_threads=2), threading.Barrier(2)

    def run(start):
        both_running.wait(timeout=60)
        return -start

    assert list(side_by_side(run, range(22), lambda _: (data, 10))) == list(range(0, -22, -1))


@pytest.mark.parametrize(
    "estimator", [sh.KMeans, sh.FuzzyCMeans, sh.TrimmedKMeans, sh.KMedians, sh.BalancedKMeans]
)
def test_restarts_side_by_side_give_the_result_of_a_sequence(estimator, monkeypatch):
    monkeypatch.setattr(tuning, "THREAD_WORK", 1e4)
    seen = []
    first, *others = (
        estimator(9, n_init=14, tol=1e-3, random_state=0, **options).fit(X_GRID[:600])
        for options in (
            {"n_threads": 1},
            {"n_threads": 3},
            {"n_threads": 3, "callback": seen.append},
        )
    )
    for other in others:
        assert (other.cluster_centers_ == first.cluster_centers_).all()
        assert (other.history_ == first.history_).all()
    assert [run for run, _ in itertools.groupby(step.run for step in seen)] == list(range(14))


@pytest.mark.parametrize("effort", ["normal", "best"])
def test_searches_repeat_on_any_number_of_threads(effort):
    X = np.random.default_rng(0).random((400 if effort == "best" else 30_000, 3))
    first, second = (
        sh.KMeans(12, effort=effort, random_state=1, n_threads=count).fit(X) for count in (1, 3)
    )
    assert (first.cluster_centers_ == second.cluster_centers_).all()


def test_best_finds_the_proven_optima_of_iris():
    optima = [152.348, 78.851, 57.228, 46.446, 39.040, 34.298, 29.989, 27.786, 25.834]
    models = [sh.KMeans(k, effort="best", random_state=0) for k in range(2, 11)]
    found = [model.fit(load_iris().data).inertia_ for model in models]
    assert found == pytest.approx(optima, abs=6e-4)


def test_the_default_reaches_the_references(data_dir):
    with (data_dir / "benchmarks/reference_sse.csv").open() as file:
        for row in csv.DictReader(file):
            X = np.loadtxt(data_dir / f"benchmarks/{row['dataset']}.data.gz")
            inertia = sh.KMeans(int(row["k"]), random_state=0).fit(X).inertia_
            assert inertia < 1.001 * float(row["sse_lloyd_from_true_centroids"]), row["dataset"]


def cheapest_cut(values, weights, k):
    """The textbook dynamic programme, with each run's cost summed directly."""
    n = len(values)
    runs = np.full((n + 1, n + 1), np.inf)
    for start, stop in itertools.combinations(range(n + 1), 2):
        own, gaps = weights[start:stop], values[start:stop] - values[start]
        runs[start, stop] = own @ (gaps - own @ gaps / own.sum()) ** 2
    best = runs[0]
    for _ in range(k - 1):
        best = (best[:, None] + runs).min(axis=0)
    return best[n]


LINES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "evenly spaced": lambda rng, n: np.arange(n, dtype=float),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n) ** 3,
    "offset": lambda rng, n: rng.normal(size=n) + 1.7e9,
    "two offsets": lambda rng, n: rng.normal(size=n) + rng.choice([-1e8, 1e8], n),
    "outliers": lambda rng, n: np.r_[rng.normal(size=n - 2), -1e17, 1e30],
}


@pytest.mark.parametrize("kind", LINES)
@settings(max_examples=25)
@given(seed=st.integers(0, 2**32))
def test_one_column_is_solved_exactly(kind, seed):
    rng = np.random.default_rng(seed)
    values = np.sort(LINES[kind](rng, rng.integers(5, 50)))
    weights = rng.lognormal(0, rng.choice([0, 2]), len(values))
    k, guess = rng.integers(3, len(values)), 10.0 ** rng.integers(-5, 5)
    X, centers = values[:, None], optimal_centers(values, weights, 1.0, k, guess)
    found = oracles.inertia(X, centers, oracles.nearest(X, centers), weights)
    assert len(centers) == k
    assert found == pytest.approx(cheapest_cut(values, weights, k), rel=1e-6)


@pytest.mark.parametrize("algorithm", ["lloyd", "hartigan-wong", "macqueen"])
def test_a_search_is_optimal_for_one_column_after_any_algorithm(algorithm):
    for seed in range(10):
        x = np.random.default_rng(seed).normal(size=60)
        model = sh.KMeans(9, algorithm=algorithm, effort="normal", random_state=0).fit(x[:, None])
        assert model.inertia_ == pytest.approx(cheapest_cut(np.sort(x), np.ones(60), 9))


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_the_default_is_optimal_for_one_column(form):
    rng = np.random.default_rng(0)
    x, weights = rng.integers(90, size=500) ** 2.0, rng.integers(3, size=500)
    model = sh.KMeans(17, max_iter=1, random_state=0).fit(form(x[:, None]), sample_weight=weights)
    values, counts = np.unique(np.repeat(x, weights), return_counts=True)
    assert model.inertia_ == pytest.approx(cheapest_cut(values, counts, 17))
