import numpy as np
import pytest
import scipy.sparse
from hypothesis import assume, given

from steinhaus.base import tuning
from steinhaus.core.assign.choice import AssignerChoice
from steinhaus.core.assign.hamerly import Margins, measure_losses
from steinhaus.core.assign.yinyang import Yinyang
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.lloyd import run_lloyd
from steinhaus.core.partition import Partition
from steinhaus.core.units import Units
from steinhaus.jit.cpu import LANES
from tests import oracles
from tests.problems import Problem, make_rows, problems


def converge(problem, algorithm="lloyd", *, screen=False, form=np.asarray, hints=None, **options):
    data = Dataset(form(problem.X), problem.weights, **options)
    partition = Partition(CenterSet.at(data, problem.start, screen), algorithm, hints)
    return partition, run_lloyd(partition, max_iter=40, tol=0)


def assert_same(first, second):
    assert (first[0].labels == second[0].labels).all()
    assert (first[0].centers.values == second[0].centers.values).all()
    assert [step.moved for step in first[1].history] == [step.moved for step in second[1].history]


@given(problem=problems(kinds=("blobs", "offset", "tiny", "uneven columns")))
def test_lloyd_equals_the_textbook(problem):
    expected = oracles.lloyd(problem.X, problem.start, 40, problem.weights)
    assume(expected is not None)
    partition, run = converge(problem)
    assert (partition.labels == expected[0]).all()
    np.testing.assert_allclose(partition.centers.values, expected[1], rtol=1e-6)
    # A run also ends, one iteration sooner, if rows moved but no centre did.
    assert (
        len(run.history) + (run.ending == "converged" and run.history[-1].moved > 0) == expected[2]
    )


@pytest.mark.parametrize("screen", [False, True])
@pytest.mark.parametrize("algorithm", ["hamerly", "yinyang", "elkan", "filtering"])
@given(problem=problems())
def test_each_method_gives_lloyds_result(problem, algorithm, screen):
    found = converge(problem, algorithm, screen=screen)
    assert found[0].assigner.name == algorithm
    assert_same(found, converge(problem))
    assert (found[0].labels == oracles.nearest(problem.X, found[0].centers.values)).all()


@pytest.mark.parametrize("algorithm", ["hamerly", "yinyang", "elkan", "filtering"])
@given(problem=problems())
def test_wrong_hints_change_nothing(problem, algorithm):
    hints = (np.arange(len(problem.X)) % len(problem.start)).astype(np.int32)
    assert_same(converge(problem, algorithm, hints=hints), converge(problem))


@pytest.mark.parametrize("algorithm", ["lloyd", "hamerly"])
@given(problem=problems())
def test_sparse_rows_give_the_dense_result(problem, algorithm):
    dense = converge(problem)
    # Which of two equally far rows refills a cluster may differ in the last bit.
    assume(oracles.lloyd(problem.X, problem.start, 40, problem.weights) is not None)
    assert_same(converge(problem, algorithm, form=scipy.sparse.csr_array), dense)


@pytest.mark.parametrize("kind", ["blobs", "ties", "outlier"])
@pytest.mark.parametrize(("n_columns", "n_clusters"), [(1, 80), (2, 150), (20, 200), (90, 140)])
def test_methods_and_threads_agree_on_larger_data(kind, n_columns, n_clusters):
    X = make_rows(np.random.default_rng(1), kind, 9000, n_columns).astype(np.float32)
    problem = Problem(X, None, X[:n_clusters])
    expected = converge(problem, n_threads=1)
    for algorithm in "auto", "hamerly", "yinyang", "elkan", "filtering":
        found = converge(problem, algorithm, screen=n_columns > 64, n_threads=3)
        assert_same(found, expected)
        assert found[1].history == expected[1].history


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@given(problem=problems())
def test_centres_are_the_correctly_rounded_means(problem, form):
    partition, run = converge(problem, form=form)
    assume(run.ending == "converged")
    weights = np.ones(len(problem.X)) if problem.weights is None else problem.weights
    label = partition.labels[0]
    members = partition.labels == label
    expected = np.array(
        oracles.exact_mean(problem.X[members, :9], weights[members]), problem.X.dtype
    )
    assert (partition.centers.values[label, :9] == expected).all()


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@given(problem=problems())
def test_running_cost_follows_the_inertia(problem, form):
    partition, run = converge(problem, form=form)
    expected = oracles.inertia(
        problem.X, partition.centers.values, partition.labels, problem.weights
    )
    assert partition.data.true_cost(partition.cost) == pytest.approx(expected, rel=1e-6, abs=0)
    costs = np.array([step.inertia for step in run.history])
    assert (costs[1:] <= costs[:-1] * (1 + 1e-6)).all()


def test_a_huge_row_passing_through_leaves_no_trace():
    X = np.r_[np.random.default_rng(0).random((50, 2)), [[1e30, 1e30]]]
    partition, _ = converge(Problem(X, None, np.array([[0.5, 0.5], [0.1, 0.1], [0.1, 0.1]])))
    for label in np.unique(partition.labels):
        members = partition.labels == label
        assert partition.centers.values[label].tolist() == oracles.exact_mean(
            X[members], np.ones(members.sum())
        )


@pytest.mark.parametrize(
    ("memory", "expected"),
    [(10**7, "elkan"), (200_000, "yinyang"), (25_000, "hamerly"), (0, "lloyd")],
)
def test_bounds_coarsen_to_fit_the_memory(memory, expected):
    X = np.random.default_rng(0).normal(size=(2000, 4))
    problem = Problem(X, None, X[:150])
    found = converge(problem, "elkan", memory=memory)
    assert found[0].assigner.name == expected
    assert_same(found, converge(problem))


@pytest.mark.parametrize("kind", ["blobs", "ties", "outlier"])
@pytest.mark.parametrize("screen", [False, True])
def test_groups_share_bounds_where_one_each_does_not_fit(kind, screen):
    X = make_rows(np.random.default_rng(2), kind, 5000, 6).astype(np.float32)
    problem = Problem(X, None, X[: 10 * LANES + 3])
    memory = 20 * len(X)
    found = converge(problem, "yinyang", screen=screen, memory=2 * memory if screen else memory)
    groups = found[0].assigner.groups
    assert groups.centers_per_bound > LANES
    assert 4 * len(X) * (len(groups.drifts) + 1) <= found[0].data.memory
    assert_same(found, converge(problem))
    assert (found[0].labels == oracles.nearest(X, found[0].centers.values)).all()


def test_ten_million_rows_keep_bounds_per_group_in_the_default_memory():
    summary = Dataset(np.ones((2, 128), np.float32)).summary._replace(n_rows=10**7)
    centers = CenterSet(Units(summary, 1, tuning.DEFAULT_MEMORY), 1024)
    assert AssignerChoice(centers, "auto").method is Yinyang
    assert 1024 / Yinyang.centers_per_bound(centers) > 8


@pytest.mark.parametrize("has_table", [False, True])
@pytest.mark.parametrize("n_levels", [2, 1000])
def test_a_loss_is_the_own_shift_and_the_largest_other_within_reach(has_table, n_levels):
    rng, k = np.random.default_rng(0), 2 * LANES + 5
    shifts = rng.integers(n_levels, size=k).astype(np.float32) / n_levels
    between = 40 * rng.random((k * has_table, 3 * LANES), np.float32)
    reaches = rng.random((2, k), np.float32)
    counts = ~np.eye(k, dtype=bool)
    if has_table:
        counts &= between[:, :k] < (reaches.max(axis=0) + shifts)[:, None]
    bounds = Margins(np.empty(0, np.float32), np.empty(k, np.float32), between, reaches)
    for start, stop in (7, k), (0, 7):
        measure_losses(shifts, start, stop, bounds)
    np.testing.assert_allclose(bounds.losses, shifts + (counts * shifts).max(axis=1), rtol=1e-5)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@given(problem=problems())
def test_threads_that_own_ranges_of_clusters_find_the_same_sums(problem, form):
    expected = converge(problem, form=form, n_threads=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tuning, "SUM_COPIES_BYTES", 0)
        patch.setattr(tuning, "THREAD_WORK", 1000)
        found = converge(problem, form=form, n_threads=3)
    assert_same(found, expected)
    assert found[1].history == expected[1].history
    assert (found[0].count_weights() == expected[0].count_weights()).all()
    assert found[0].means.sums.limbs[1:].size == 0
