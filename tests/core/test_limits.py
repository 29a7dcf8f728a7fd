"""Rows past the limits on size and magnitude are refused."""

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


@pytest.mark.parametrize(
    ("cell", "message"), [(np.nan, "NaN in row 1, column 'a'"), ("two", "Column 'a' holds 'two'")]
)
def test_missing_values_and_text_are_refused(cell, message):
    with pytest.raises(sh.InputError, match=message):
        sh.KMeans(1).fit(pd.DataFrame({"a": [1.0, cell]}))
