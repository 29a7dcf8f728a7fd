import numpy as np
import pytest
import scipy.sparse
from hypothesis import assume, given

from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.lloyd import run_lloyd
from steinhaus.core.partition import Partition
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
