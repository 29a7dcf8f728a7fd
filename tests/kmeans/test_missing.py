"""`KMeans(nan_policy="omit")` against plain NumPy."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import steinhaus as sh


def omitting(k, **options):
    return sh.KMeans(k, nan_policy="omit", random_state=0, **options)


def with_holes(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def costs(X, centers):
    return np.nansum((X[:, None].astype(float) - centers) ** 2, axis=2)


def means(X, labels, weights, k):
    seen = ~np.isnan(X) * weights[:, None]
    members = np.eye(k)[labels].T
    return members @ (np.nan_to_num(X) * seen) / (members @ seen)


@pytest.mark.parametrize("seed", range(6))
def test_a_quick_fit_takes_the_textbook_steps(seed):
    rng = np.random.default_rng(seed)
    k, full = 2 + seed, rng.normal(size=(700, 2 + 3 * seed))
    X, weights, centers = with_holes(full, 0.3), rng.integers(0, 4, 700), full[:k]
    model = omitting(k, init=centers, tol=0).fit(X, sample_weight=weights)
    for inertia in model.history_.inertia:
        labels = costs(X, centers).argmin(axis=1)
        centers = means(X, labels, weights, k)
        assert inertia == pytest.approx(costs(X, centers)[range(700), labels] @ weights)
    np.testing.assert_allclose(model.cluster_centers_, centers, atol=1e-12)
    assert (model.labels_ == labels).all()


@pytest.mark.parametrize("n_rows", [300, 12_000])
@pytest.mark.parametrize(
    ("dtype", "offset", "unit"),
    [("f8", 0, 1), ("f4", 1e5, 1), ("f8", 1.7e9, 1), ("f8", 0, 1e140), ("f4", 0, 1e-25)],
)
def test_labels_and_costs_are_exact(n_rows, dtype, offset, unit):
    X = (with_holes(make_blobs(n_rows, 4, centers=5, random_state=1)[0], 0.4) + offset) * unit
    X = X.astype(dtype)
    model = omitting(5).fit(X)
    expected = costs(X, model.cluster_centers_)
    assert model.cluster_centers_.dtype == dtype
    assert (model.labels_ == expected.argmin(axis=1)).all()
    assert (model.predict(X) == model.labels_).all()
    assert model.inertia_ == pytest.approx(expected.min(axis=1).sum(), rel=1e-12, abs=0)
    assert model.score(X) == -model.inertia_
    np.testing.assert_allclose(model.transform(X), np.sqrt(expected), 1e-6)


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_it_recovers_groups_better_than_medians_do(share):
    full, truth = make_blobs(3000, 8, centers=12, cluster_std=1.5, random_state=2)
    X = with_holes(full, share)
    filled = np.where(np.isnan(X), np.nanmedian(X, axis=0), X)
    ours, theirs = (adjusted_rand_score(truth, omitting(12).fit_predict(Z)) for Z in (X, filled))
    assert ours > theirs


def test_complete_rows_give_the_usual_fit():
    X = np.random.default_rng(0).random((200, 3))
    assert (omitting(4).fit_predict(X) == sh.KMeans(4, random_state=0).fit_predict(X)).all()


def test_threads_change_no_bit():
    X = with_holes(np.random.default_rng(0).random((20_000, 8)), 0.2)
    first, second = (omitting(12, n_threads=count, tol=1e-2).fit(X) for count in (1, 3))
    assert first.cluster_centers_.tobytes() == second.cluster_centers_.tobytes()


def test_frames_files_and_saved_models(tmp_path):
    frame = pd.DataFrame({"a": pd.array([1, 2, None, 9, None], "Int64"), "b": [0, 1, 1, 9, None]})
    sh.save(omitting(2).fit(frame), tmp_path / "model.npz")
    model = sh.load(tmp_path / "model.npz")
    assert model.predict(frame).tolist() == [0, 0, 0, 1, 0]
    np.testing.assert_allclose(model.cluster_centers_, [[1.5, 2 / 3], [9, 9]])
    frame.astype(float).to_parquet(tmp_path / "rows.parquet")
    assert model.predict(tmp_path / "rows.parquet").tolist() == [0, 0, 0, 1, 0]


HOLED = np.array([[0, 1], [np.nan, 2], [5, 6]])


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (sh.KMeans(2), HOLED, 'NaN in row 1, column 0.*nan_policy="omit"'),
        (sh.KMeans(2, nan_policy="skip"), HOLED, "nan_policy must be one of"),
        (omitting(2), HOLED * [np.nan, 1], "Column 0 of X is all NaN"),
        (omitting(2), HOLED * [1, np.inf], "infinity in row 0, column 1"),
        (omitting(2), scipy.sparse.csr_array(HOLED), "dense"),
        (omitting(2), "rows.npy", "in memory"),
        (omitting(2, algorithm="macqueen"), HOLED, "algorithm must be"),
        (sh.SphericalKMeans(2, nan_policy="omit"), HOLED, "no direction"),
    ],
)
def test_refusals(model, X, message):
    with pytest.raises(sh.InputError, match=message):
        model.fit(X)


def test_a_table_is_fitted_and_labelled_without_estimates():
    X = with_holes(make_blobs(200, 4, centers=3, random_state=0)[0], 0.3)
    X[5] = np.nan
    frame, has_values = pd.DataFrame(X, columns=[*"abcd"]), ~np.isnan(X).all(axis=1)
    result = sh.cluster_table(frame, 3, scale="none", params={"nan_policy": "omit"})
    expected = means(X[has_values], result.labels[has_values], np.ones(has_values.sum()), 3)
    np.testing.assert_allclose(result.model.centers, expected, atol=0.02)
    assert (result.labels == np.where(has_values, costs(X, expected).argmin(axis=1), -1)).all()
    assert (result.model.predict(frame) == result.labels).all()


@pytest.mark.parametrize(
    ("dtype", "offset", "unit"), [("f4", 0, 1), ("f8", 1.7e9, 1), ("f8", 0, 1e140)]
)
def test_a_trained_fit_has_exact_labels_on_any_number_of_threads(dtype, offset, unit):
    full, truth = make_blobs(8_000, 40, centers=41, random_state=0)
    X = with_holes(full * unit + offset, 0.3).astype(dtype)
    X[5] = np.nan
    model, other = (omitting(41, n_threads=n).fit(X) for n in (1, 3))
    table = costs(X, model.cluster_centers_)
    assert model.algorithm_ == "online"
    assert (model.labels_ == table.argmin(axis=1)).all()
    assert model.inertia_ == pytest.approx(table.min(axis=1).sum(), rel=1e-10)
    assert adjusted_rand_score(truth, model.labels_) > 0.99
    assert (model.cluster_centers_ == other.cluster_centers_).all()


def test_rows_that_lack_blocks_of_columns_are_not_grouped_by_that():
    full, truth = make_blobs(8_000, 48, centers=32, random_state=0)
    lacks = np.eye(3, dtype=bool)[np.arange(len(full)) % 3].repeat(16, axis=1)
    assert adjusted_rand_score(truth, omitting(32).fit(np.where(lacks, np.nan, full)).labels_) > 0.9


def test_ties_too_close_for_float32_are_decided_exactly():
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(15, 9)).repeat(2, axis=0) + 1e-9 * rng.normal(size=(30, 9))
    model = omitting(30, init=centers).fit(centers)
    X = with_holes(rng.normal(size=(999, 9)), 0.4)
    assert (model.predict(X) == costs(X, model.cluster_centers_).argmin(axis=1)).all()


def test_nearest_uses_the_observed_values():
    X = with_holes(np.random.default_rng(0).normal(size=(300, 3)), 0.4)
    model = omitting(6).fit(X)
    distances, labels = model.nearest(X, 4)
    table = costs(X, model.cluster_centers_)
    assert (labels == table.argsort(axis=1, kind="stable")[:, :4]).all()
    np.testing.assert_allclose(distances**2, np.sort(table)[:, :4])
    with pytest.raises(ValueError, match="n must"):
        model.nearest(X, 7)
