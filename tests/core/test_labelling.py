import numpy as np
import pytest

import steinhaus as sh
from steinhaus.core import labelling
from steinhaus.jit.cpu import LANES
from tests import oracles

K = 250
N_ROWS = 2 * LANES * K


@pytest.fixture
def landmark_calls(monkeypatch):
    """The arguments of each labelling by way of landmarks."""
    calls, label = [], labelling._label_by_landmarks

    def spy(*arguments):
        calls.append(arguments)
        return label(*arguments)

    monkeypatch.setattr(labelling, "_label_by_landmarks", spy)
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
