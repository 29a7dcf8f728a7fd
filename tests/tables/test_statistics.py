"""The statistics that work span by span, against plain NumPy."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import steinhaus
from steinhaus.io.disk_array import ArrayBuilder
from steinhaus.io.scratch import MemoryBudget
from steinhaus.tables.prepare import distribution
from steinhaus.tables.prepare.distribution import Distribution
from steinhaus.tables.prepare.sampling import lowest_rows, random_rows
from steinhaus.tables.store import spans


def stored(array):
    recorder = ArrayBuilder(MemoryBudget(0), len(array))
    recorder.add(array)
    return recorder.result()


@pytest.fixture(autouse=True)
def short_spans(monkeypatch):
    monkeypatch.setattr(spans, "SPAN_ROWS", 64)
    monkeypatch.setattr(distribution, "_SORTED_AT_ONCE", 0)
    monkeypatch.setattr(distribution, "_HASHED_AT_ONCE", 50)


@pytest.mark.parametrize("seed", range(20))
def test_a_distribution_is_that_of_the_repeated_values(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=rng.integers(8, 400)).round(seed % 5) * 10.0 ** rng.integers(-99, 99)
    values[rng.random(len(values)) < 0.1] = np.nan
    weights = rng.integers(4, size=len(values)) if seed % 2 else np.ones(len(values), int)
    plain = np.repeat(values, weights)
    plain = plain[~np.isnan(plain)]
    found = Distribution(stored(values), stored(weights.astype(float)) if seed % 2 else None)
    for share in 0.25, 0.5, 0.75:
        assert found.quantile(share) == np.quantile(plain, share, method="averaged_inverted_cdf")
    np.testing.assert_allclose(
        found.mean_and_deviation, [plain.mean(), plain.std()], 1e-9, 1e-12 * found.high
    )
    assert (found.low, found.high) == (plain.min(), plain.max())


def test_a_single_repeat_is_found():
    values = np.random.default_rng(0).permutation(500).astype(float)
    assert not Distribution(values).has_repeats()
    assert Distribution(np.r_[values, values[3]]).has_repeats()


@pytest.mark.parametrize("seed", range(5))
def test_the_rows_with_the_lowest_keys_are_chosen(seed):
    rng = np.random.default_rng(seed + 100)
    labels = rng.choice(4, 2000, p=[0.05, 0.9, 0.048, 0.002]) - 1
    weights, keys = rng.integers(3, size=2000), rng.random(2000).round(2)
    ranked = np.random.default_rng(seed).random(2000).argsort()
    ranked = ranked[weights[ranked] > 0]
    expected = np.concatenate(
        [ranked[:30], *(ranked[labels[ranked] == k][:5] for k in range(-1, 3))]
    )
    found = random_rows(labels, stored(weights), 30, seed, stored(labels), 5)
    assert found.tolist() == np.unique(expected).tolist()
    ranked = keys.argsort(kind="stable")
    for label, rows in lowest_rows(stored(keys), stored(labels), 3).items():
        assert rows.tolist() == ranked[labels[ranked] == label][:3].tolist()


@pytest.mark.parametrize(
    ("k", "n_columns", "noise"), [(2, 4, 0.3), (3, 3, 0.2), (4, 6, 0.3), (3, 3, 1)]
)
def test_k_for_nothing_but_categories_is_the_number_of_groups(monkeypatch, k, n_columns, noise):
    monkeypatch.undo()
    rng = np.random.default_rng(0)
    groups, shape = rng.integers(k, size=600), (600, n_columns)
    values = np.where(rng.random(shape) < noise, rng.integers(k, size=shape), groups[:, None])
    result = steinhaus.cluster_table(pd.DataFrame(np.array([*"abcd"])[values]), encode=True)
    if noise < 1:
        assert (result.k, adjusted_rand_score(groups, result.labels) > 0.7) == (k, True)
    else:
        assert (result.k, result.k_scores.has_clusters) == (2, False)
