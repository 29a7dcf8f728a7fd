import numpy as np
import pytest

from steinhaus.core.dataset import Dataset
from steinhaus.core.index.cells import CellIndex, IndexBuilder
from steinhaus.core.index.vectors import encode_into, new_vectors
from steinhaus.core.layouts import STEP
from tests import oracles


def index_and_rows(points, X, n_probes, as_integers, factors=None):
    """Return the index, the encoded rows, and the distances between the vectors as encoded."""
    frame = Dataset(X, also_cover=points).frame
    encoded, rows = (
        encode_into(new_vectors(len(part), X.shape[1], as_integers), part, frame, 2)
        for part in (points, X)
    )
    builder = IndexBuilder(rows, len(points), 3, np.random.default_rng(0))
    index = CellIndex(builder, encoded, len(points), n_probes, 10**6, factors)
    decoded = [part.values * part.terms[:, STEP, None].astype(float) for part in (rows, encoded)]
    return index, rows, oracles.squared_distances(*decoded)


@pytest.mark.parametrize("as_integers", [False, True])
@pytest.mark.parametrize(("n_points", "n_columns"), [(2, 3), (33, 17), (200, 70)])
def test_a_small_index_finds_the_lowest_weighted_distance(as_integers, n_points, n_columns):
    rng = np.random.default_rng(n_points)
    X, points = (rng.normal(size=(n, n_columns)).astype(np.float32) for n in (301, n_points))
    factors = rng.uniform(0.5, 1, n_points).astype(np.float32)
    index, rows, distances = index_and_rows(points, X, 8, as_integers, factors)
    distances *= factors
    for n_nearest in 2, min(n_points, 5):
        found, scores = index.search_all(rows, len(X), n_nearest)
        tolerance = 1e-4 * distances.mean()
        np.testing.assert_allclose(scores, np.take_along_axis(distances, found, 1), atol=tolerance)
        np.testing.assert_allclose(scores[:, 0], distances.min(axis=1), atol=tolerance)
        assert (np.diff(scores) >= -tolerance).all() and (np.diff(np.sort(found)) > 0).all()


@pytest.mark.parametrize("n_points", [1000, 12_000])
def test_a_large_index_mostly_finds_the_nearest_and_always_a_rows_own(n_points):
    rng = np.random.default_rng(0)
    X, points = (rng.random((n, 4), np.float32) for n in (100, n_points))
    index, rows, distances = index_and_rows(points, X, 4, as_integers=False)
    nearest = distances.argmin(axis=1).astype(np.int32)
    assert len(np.unique(index.positions)) == n_points
    assert np.mean(index.search_all(rows, len(X), 1)[0][:, 0] == nearest) > 0.75
    assert (index.search(rows, 0, len(X), 1, 0, nearest)[0][:, 0] == nearest).all()
