"""Rows past the limits on size and magnitude are refused."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import steinhaus as sh
from steinhaus.core.dataset import Dataset


@pytest.mark.parametrize("shape", [(2**31, 1), (1, 2**20 + 1)])
def test_too_many_rows_or_values_are_refused_before_any_is_read(shape):
    with pytest.raises(sh.InputError, match="may have 2,147,418,112 rows of 1,048,576 values"):
        Dataset(np.broadcast_to(np.nan, shape))


def test_values_may_reach_1e153():
    assert Dataset(np.array([[0], [1e153]])).n_rows == 2
    with pytest.raises(sh.InputError, match="Rescale the data"):
        Dataset(np.array([[0], [2e153]]))


def test_an_inertia_past_float64_is_refused():
    with pytest.raises(sh.InputError, match="inertia exceeds float64"):
        sh.KMeans(1).fit([[0, 0], [1e153, 0]], sample_weight=[1e9, 1e9])


IS_LIGHT = np.arange(40) % 2 == 1
ROWS = np.random.default_rng(0).normal(size=(40, 2)) + np.where(IS_LIGHT[:, None], [5, 90], [90, 5])


@pytest.mark.parametrize("lightest", [1e-100, 1e-170])
def test_a_cluster_of_the_lightest_rows_has_its_exact_mean(lightest):
    model = sh.KMeans(2, init=ROWS[:2]).fit(ROWS, sample_weight=np.where(IS_LIGHT, lightest, 1))
    assert model.cluster_centers_[1] == pytest.approx(ROWS[IS_LIGHT].mean(axis=0), rel=1e-15)


@pytest.mark.parametrize(
    ("name", "heaviest", "lightest"),
    [
        *((name, 1, 1e-200) for name in ("KMeans", "BisectingKMeans", "XMeans", "TrimmedKMeans")),
        ("BalancedKMeans", 1e250, 1),
        ("GaussianMixture", 1, 1e-250),
        ("SphericalKMeans", 1, 1e-170),
        *(
            (name, 1e200, 1e-200)
            for name in ("MiniBatchKMeans", "FuzzyCMeans", "KMedians", "KMedoids")
        ),
    ],
)
def test_weights_too_far_apart_are_refused(name, heaviest, lightest):
    with pytest.raises(sh.InputError, match=r"weights span .* the limit .* is 1e\d+"):
        getattr(sh, name)(2).fit(ROWS, sample_weight=np.where(IS_LIGHT, lightest, heaviest))


def test_weights_are_compared_across_blocks_and_in_files(tmp_path):
    np.save(tmp_path / "rows.npy", ROWS)
    weights = np.repeat([1, 0, 1e-220, 1e-220], 10)
    for rows in tmp_path / "rows.npy", da.from_array(ROWS, chunks=(10, 2)):
        with pytest.raises(sh.InputError, match="span a factor of about 1e220"):
            sh.KMeans(2).fit(rows, sample_weight=weights)


@pytest.mark.parametrize(
    ("cell", "message"), [(np.nan, "NaN in row 1, column 'a'"), ("two", "Column 'a' holds 'two'")]
)
def test_missing_values_and_text_are_refused(cell, message):
    with pytest.raises(sh.InputError, match=message):
        sh.KMeans(1).fit(pd.DataFrame({"a": [1.0, cell]}))
