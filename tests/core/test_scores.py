import numpy as np
import pytest
import scipy.sparse
from hypothesis import given

from steinhaus.base.scratch import round_up
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.passes import assigned_distances, distance_matrix, nearest_centers
from steinhaus.jit.cpu import LANES
from tests import oracles
from tests.problems import problems


def near_the_rows(problem):
    """Centres between rows, so that some rows lie on borders."""
    return (problem.start + np.roll(problem.start, 1, axis=0)) / 2


@pytest.mark.parametrize("screen", [False, True])
@given(problem=problems())
def test_labels_are_the_float64_nearest(problem, screen):
    for points in problem.start, near_the_rows(problem):
        centers = CenterSet.at(Dataset(problem.X), points, screen)
        assert (nearest_centers(centers) == oracles.nearest(problem.X, points)).all()


@given(problem=problems())
def test_sparse_labels_are_the_float64_nearest(problem):
    for points in problem.start, near_the_rows(problem):
        centers = CenterSet.at(Dataset(scipy.sparse.csr_array(problem.X)), points)
        assert (nearest_centers(centers) == oracles.nearest(problem.X, points)).all()


def test_sparse_ties_are_broken_as_dense_ones_are():
    X = scipy.sparse.random_array((120, 1100), density=0.004, random_state=0).toarray()
    X /= np.maximum(np.linalg.norm(X, axis=1, keepdims=True), 1e-9)
    points = X[X.any(axis=1)][:20]
    centers = CenterSet.at(Dataset(scipy.sparse.csr_array(X)), points)
    assert (nearest_centers(centers) == oracles.nearest(X, points)).all()


@pytest.mark.parametrize("screen", [False, True])
@given(problem=problems())
def test_scores_never_exceed_the_distances(problem, screen):
    data, points = Dataset(problem.X), near_the_rows(problem)
    bounds = np.empty((len(points), round_up(data.n_rows, LANES)), np.float32)
    CenterSet.at(data, points, screen).measure_gaps(problem.X, bounds)
    distances = np.sqrt(oracles.squared_distances(points, problem.X)) * data.frame.scale
    assert (bounds[:, : data.n_rows] <= distances).all()


@given(problem=problems())
def test_exact_distances_have_the_documented_bits(problem):
    data = Dataset(problem.X)
    labels = (np.arange(data.n_rows) % len(problem.start)).astype(np.int32)
    expected = oracles.squared_distances(problem.X, problem.start)[np.arange(data.n_rows), labels]
    found = assigned_distances(CenterSet.at(data, problem.start), labels)
    assert (found == expected * data.frame.scale**2).all()


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@given(problem=problems())
def test_distance_matrix_keeps_its_digits(problem, form):
    found = distance_matrix(CenterSet.at(Dataset(form(problem.X)), problem.start))
    expected = np.sqrt(oracles.squared_distances(problem.X, problem.start))
    np.testing.assert_allclose(found, expected, rtol=1e-6 if found.dtype == np.float32 else 1e-11)


@pytest.mark.parametrize("screen", [False, True])
def test_centres_that_outgrow_the_cache(screen):
    rng = np.random.default_rng(0)
    X, points = rng.normal(size=(2, 700, 800)).astype(np.float32)
    points = points.astype(np.float64)
    expected = ((points**2).sum(axis=1) / 2 - X @ points.T).argmin(axis=1)
    assert (nearest_centers(CenterSet.at(Dataset(X), points, screen)) == expected).all()
