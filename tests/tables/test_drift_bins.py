"""The bins of a baseline, which are read off sorted values, against NumPy."""

import numpy as np
import pytest

from steinhaus.tables.prepare.preparation import NumericFeature
from steinhaus.tables.track.drift import _Bins


@pytest.mark.parametrize("length", [1, 9, 30, 70, 100, 333, 1000])
def test_cuts_and_counts_equal_those_of_numpy(length):
    rng = np.random.default_rng(length)
    known = rng.integers(-40, 40, length).astype(float)
    values = np.sort(np.r_[known, np.full(length // 7, np.nan)])
    bins = _Bins.of_numbers(NumericFeature("x", 0.0, None, 0.0, 1.0), values, least_step=1.0)

    n_bins = min(max(length // 10, 1), 10)
    cuts = np.unique(np.quantile(known, np.arange(1, n_bins) / n_bins, method="inverted_cdf"))
    counts = np.bincount(np.searchsorted(cuts, known), minlength=len(cuts) + 1)
    assert bins.cuts == cuts.tolist()
    assert bins.count(values) == [*counts, length // 7]
