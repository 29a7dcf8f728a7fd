import numpy as np
import pytest

import steinhaus as sh
from steinhaus.base import tuning
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.labelling import choice, projection
from steinhaus.jit.cpu import LANES, SCREEN_PAYS
from tests import oracles

K = 250
# Enough for landmarks to pay, and for `predict` to leave its path for few rows.
N_ROWS = 2 * max(LANES, 16) * K


@pytest.fixture
def landmark_calls(monkeypatch):
    """The arguments of each labelling by way of landmarks."""
    calls, label = [], choice.label_by_landmarks

    def spy(*arguments):
        calls.append(arguments)
        return label(*arguments)

    monkeypatch.setattr(choice, "label_by_landmarks", spy)
    return calls


def along_a_line(n_rows, n_columns, seed):
    """Whole numbers, so that many rows are equally near to two centres."""
    rng = np.random.default_rng(seed)
    return 1.0 * rng.integers(400, size=(n_rows, 1)) + (rng.random((n_rows, n_columns)) < 0.05)


def model_at(centers):
    model = sh.KMeans(len(centers), n_threads=3)
    model.cluster_centers_, model.n_features_in_ = centers, centers.shape[1]
    return model


def nearest(X, centers):
    return np.concatenate([oracles.nearest(part, centers) for part in np.array_split(X, 100)])


@pytest.mark.parametrize(
    ("dtype", "n_columns", "offset"),
    [(np.float64, 16, 0), (np.float32, 16, 1e5), (np.float32, 64, 0)],
)
def test_landmarks_change_no_label(landmark_calls, dtype, n_columns, offset):
    X = (along_a_line(N_ROWS, n_columns, 0) + offset).astype(dtype)
    centers = (along_a_line(K, n_columns, 1) + offset).astype(dtype)
    # A landmark must lose a tie to an equal centre of a lower index.
    centers[20] = centers[3]
    X[3] = centers[20]
    model, expected = model_at(centers), nearest(X, centers)
    assert model.score(X) == pytest.approx(-oracles.inertia(X, centers, expected))
    X[1], X[2] = 3e38, -1e12
    expected[1:3] = oracles.nearest(X[1:3], centers)
    assert (model.predict(X) == expected).all()
    assert len(landmark_calls) == 2


@pytest.mark.parametrize("row", [0, 777])
def test_a_bad_value_is_named_on_the_way(row):
    X = along_a_line(N_ROWS, 16, 0)
    X[row, 5] = np.nan
    with pytest.raises(ValueError, match=f"NaN in row {row}, column 5"):
        model_at(along_a_line(K, 16, 1)).predict(X)


def test_no_landmarks_where_all_centres_are_nearby_or_rows_are_few(landmark_calls):
    noise = np.random.default_rng(0).normal(size=(N_ROWS, 16))
    for X, centers in (noise, noise[:K]), (along_a_line(500, 16, 0), along_a_line(K, 16, 1)):
        assert (model_at(centers).predict(X) == nearest(X, centers)).all()
    assert not landmark_calls


def test_fewer_landmarks_serve_where_their_table_would_not_fit(landmark_calls, monkeypatch):
    X, centers = along_a_line(N_ROWS, 16, 0), along_a_line(2 * K, 16, 1)
    monkeypatch.setattr(tuning, "LANDMARK_TABLE_BYTES", 4 * 3 * K * 25)
    assert (model_at(centers).predict(X) == nearest(X, centers)).all()
    assert 20 <= len(landmark_calls[0][1]) < 2 * K / tuning.CENTERS_PER_LANDMARK


def near_a_subspace(n_rows, seed):
    """Whole numbers in 12 of 50 directions, so that there are ties and a projection pays."""
    mixing = np.random.default_rng(0).integers(-3, 4, (12, 50))
    rng = np.random.default_rng(seed)
    return 1.0 * rng.integers(3, size=(n_rows, 12)) @ mixing + (rng.random((n_rows, 50)) < 0.02)


@pytest.fixture
def projected(monkeypatch):
    """Label rows by way of a projection, and check that one was found."""
    if not SCREEN_PAYS:
        pytest.skip("this processor scores in float32")
    monkeypatch.setattr(tuning, "PROJECTION_MIN_ROWS", 0)

    def label(X, points, guesses=None):
        centers = CenterSet.at(Dataset(X, n_threads=3, also_cover=points, scan=False), points)
        return projection.label_by_projection(
            centers, projection.choose_projection(centers), guesses
        )

    return label


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [(np.float32, 1, 0), (np.float32, 1, 1e6), (np.float32, 2.0**-80, 0), (np.float64, 0.1, 1.7e9)],
)
def test_a_projection_changes_no_label_whatever_the_guesses(projected, dtype, scale, offset):
    X = (near_a_subspace(2100, 0) * scale + offset).astype(dtype)
    points = (near_a_subspace(2050, 1) * scale + offset).astype(dtype)
    points[2049] = points[7]
    X[5], X[6], X[7] = points[7], X[6] + 1e4 * scale, 1e30 * scale
    distances = np.concatenate(
        [oracles.squared_distances(part, points) for part in np.array_split(X, 100)]
    )
    expected = distances.argmin(axis=1)
    is_tied = (distances == distances.min(axis=1, keepdims=True)).sum(axis=1) > 1
    for guesses in None, expected.astype(np.int32), np.full(len(X), 2049, np.int32):
        labels, may_tie = projected(X, points, guesses)
        assert (labels == expected).all()
        assert is_tied[5] and np.isin(np.flatnonzero(is_tied), may_tie).all()


def test_a_projection_leaves_a_bad_row_without_a_label(projected):
    X = near_a_subspace(2100, 0).astype(np.float32)
    X[3, 4], X[9, 0] = np.nan, np.inf
    labels = projected(X, near_a_subspace(2050, 1).astype(np.float32)).labels
    assert np.flatnonzero(labels < 0).tolist() == [3, 9]


def test_no_projection_where_the_centres_fill_all_directions():
    X = np.random.default_rng(0).normal(size=(2**14, 64)).astype(np.float32)
    assert projection.choose_projection(CenterSet.at(Dataset(X), X[:2048])) is None
