import numpy as np
import pandas as pd
import pytest

import steinhaus as sh
from steinhaus.base.errors import InputError

GROUP = np.repeat([0, 1, 2], [60, 30, 10])


def valued(revenue, **options):
    frame = pd.DataFrame(
        {"CustomerID": np.arange(100) + 500, "x": 10.0 * GROUP, "revenue": revenue}
    )
    frame["w"] = options.pop("w", 1)
    return sh.cluster_table(frame, 3, columns="x", value="revenue", **options)


@pytest.mark.parametrize("seed", range(4))
def test_totals_are_weighted_sums_without_the_missing_values(seed):
    rng = np.random.default_rng(seed)
    revenue = np.where(rng.random(100) < 0.2, np.nan, rng.normal(50 + 100 * GROUP, 60))
    weights = rng.integers(0, 4, 100)
    result = valued(revenue, w=weights, weights="w")
    value, sums = result.value, pd.Series(revenue * weights).groupby(result.labels).sum()
    known = pd.Series(weights * ~np.isnan(revenue)).groupby(result.labels).sum()
    assert value.totals[:-1] == pytest.approx(sums)
    assert value.shares[:-1] == pytest.approx(sums / sums.sum())
    assert value.means[:-1] == pytest.approx(sums / known)
    assert value.row_shares[:-1] == pytest.approx(
        np.bincount(result.labels, weights) / weights.sum()
    )
    assert value.missing == np.isnan(revenue[weights > 0]).sum()
    assert value.negative == (revenue[weights > 0] < 0).sum()
    assert "by weight" in value.headline()


@pytest.mark.parametrize(
    ("by_group", "headline"),
    [
        ([10, 20, 380], "10% of the customers bring 76% of the revenue."),
        ([10, 100, 140], "40% of the customers bring 88% of the revenue."),
        ([-10, -20, -380], "10% of the customers bring 76% of the revenue."),
        ([-5, 10, 100], "10% of the customers bring 100% of the revenue."),
        ([10, 10, 11], "The revenue is spread over the segments much as the customers are."),
        ([-10, 10, 31], "The revenue nets to 10.0, too near 0 to be split into shares."),
        ([0, 0, 0], "The revenue nets to 0.0, too near 0 to be split into shares."),
    ],
)
def test_the_report_leads_with_the_finding(by_group, headline):
    result = valued(np.array(by_group)[GROUP])
    assert result.value.headline() == headline
    assert result.report().partition("</h1>")[2].split("\n")[1].endswith(f">{headline}</p>")


@pytest.mark.parametrize("cells", ["high", np.nan, "2024-01-01"])
def test_a_column_that_does_not_add_up_is_refused(cells):
    with pytest.raises(InputError, match="numbers that add up"):
        valued(cells)


def test_a_rollup_sets_it_in_any_format_and_other_totals_do_not(tmp_path):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"who": rng.zipf(1.3, 900) % 80, "paid": rng.gamma(2, 10, 900).round(2)})
    log["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 400, 900), "D")
    frame = sh.rollup_events(log, "who", time="day", amount="paid", out=tmp_path / "r.csv").frame
    for source in frame, tmp_path / "r.csv":
        assert sh.cluster_table(source, 2).value.totals.sum() == pytest.approx(log["paid"].sum())
    assert sh.cluster_table(frame, 2, value=False).value is None
    assert sh.cluster_table(frame.assign(basket=rng.random(len(frame))), 2).value is None
