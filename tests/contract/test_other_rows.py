"""The contract of the estimators for missing values, for categories and for curved shapes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import steinhaus as sh
from tests.contract.methods import OTHER_ROWS, B, U, y

pytestmark = pytest.mark.parametrize("make", OTHER_ROWS.values(), ids=OTHER_ROWS)


def rows_for(make, X):
    """The rows with a constant column, of which half is missing where the method allows it."""
    last = np.where(np.arange(len(X)) % 2, 0, 0 if make.kind is sh.KernelKMeans else np.nan)
    return np.c_[X, last[::-1]].astype(X.dtype)


@pytest.mark.parametrize(
    "X",
    [B, B + 1.7e9, B * 1e100, B * 1e-100, (B + 1e5).astype("f4"), (B * 1e19).astype("f4")],
    ids=["plain", "offset", "huge", "tiny", "float32 offset", "float32 huge"],
)
def test_offsets_and_scales(make, X):
    X = rows_for(make, X)
    model = make(3).fit(X)
    assert adjusted_rand_score(y, model.labels_) == 1
    assert (model.predict(X) == model.labels_).all()
    assert model.predict(X[7:8]) == model.labels_[7]
    assert (model.transform(X).argmin(axis=1) == model.labels_).all()
    assert model.score(X) == pytest.approx(-model.inertia_, rel=1e-9, abs=0)


def test_clusters_are_numbered_by_falling_weight(make):
    labels = make(3).fit_predict(rows_for(make, B), sample_weight=3.0**y)
    assert labels.dtype == np.int32
    assert (labels == 2 - y).all()


def test_a_row_of_zero_weight_draws_no_centre(make):
    X = rows_for(make, np.r_[B, [[1e5, -1e5]]])
    labels = make(3).fit_predict(X, sample_weight=np.r_[np.ones(600), 0])
    assert adjusted_rand_score(y, labels[:-1]) == 1


def test_a_seed_repeats_the_fit_on_any_number_of_threads(make):
    X = rows_for(make, U[:1500])
    first, second = (make(5, n_threads=count).fit(X) for count in (1, 3))
    assert first.transform(X).tobytes() == second.transform(X).tobytes()
    assert first.history_.tobytes() == second.history_.tobytes()


def test_a_callback_sees_the_history_and_ends_the_fit(make):
    X, seen = rows_for(make, U[:300]), []
    model = make(6, callback=lambda state: seen.append(state) or True).fit(X)
    assert model.history_.tolist() == [(state.inertia, state.moved) for state in seen]
    assert len(seen) == 1
    assert (model.predict(X) == model.labels_).all()


def test_pickled_and_saved_models_answer_alike(make, tmp_path):
    X, new = rows_for(make, B), rows_for(make, U * 20)
    model = make(4).fit(X)
    expected = model.transform(new)
    X[:] = 0
    sh.save(model, tmp_path / "model.npz")
    for twin in pickle.loads(pickle.dumps(model)), sh.load(tmp_path / "model.npz"):
        assert twin.get_params() == model.get_params()
        assert (twin.transform(new) == expected).all()


def test_a_fit_that_fails_changes_nothing(make):
    frame = pd.DataFrame(rows_for(make, B), columns=[*"abc"])
    model = make(3).fit(frame)
    with pytest.raises(ValueError, match="infinity in row 0, column 'd'"):
        model.fit(frame.assign(d=np.inf))
    assert (model.predict(frame) == model.labels_).all()
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(frame[[*"bac"]])


def test_few_distinct_rows(make):
    X = rows_for(make, np.repeat(U[:5], 40, axis=0))
    with pytest.warns(ConvergenceWarning, match="Only 5 of"):
        model = make(8).fit(X)
    assert adjusted_rand_score(np.arange(200) // 40, model.labels_) == 1
    assert sorted(make(12).fit_predict(rows_for(make, B[:12]))) == list(range(12))
    assert not make(1).fit_predict(X).any()
    with pytest.raises(ValueError, match="n_samples=2"):
        make(3).fit(X[:2])
