import numpy as np
import pandas as pd
import pytest
from scipy.stats import hypergeom

import steinhaus as sh
from steinhaus.tables.explain.chance import share_p_values
from steinhaus.tables.prepare.rows import Rows


@pytest.fixture(scope="module")
def customers():
    rng, group = np.random.default_rng(0), np.repeat([0, 1, 2], [200, 120, 80])
    return pd.DataFrame(
        {
            "Customer ID": 7 * np.arange(400) + 1000,
            "Grocery": rng.normal(np.array([50, 90, 50])[group], 4),
            "Fresh": rng.normal(np.array([50, 20, 50])[group], 4),
            "Visits": rng.normal(np.array([5, 5, 30])[group], 2),
            "Channel": np.where((group == 1) & (rng.random(400) < 0.9), "shop", "web"),
            "Colour": rng.choice(["red", "blue", "green"], 400),
            "Churn": (rng.random(400) < np.array([0.05, 0.05, 0.6])[group]).astype(int),
            "Since": np.array(["2020-01-05", "2020-01-06", "2023-07-01"])[group],
        }
    )


@pytest.fixture(scope="module")
def result(customers):
    return sh.cluster_table(customers, ignore="Churn")


def test_names_say_what_sets_a_segment_apart(result):
    assert result.sizes == [200, 120, 80]
    assert "visits" in result.names[2].split(",")[0]
    assert result.names[1].split(",")[0] in ("high grocery", "low fresh")
    assert not result.explanation.cautions


def test_names_differ_even_on_a_line():
    names = sh.cluster_table(pd.DataFrame({"x": np.linspace(0, 100, 200)}), 7).names
    assert len(set(names)) == 7
    assert any(name.startswith("high x (9") for name in names)


def test_columns_that_took_no_part_describe(result, customers):
    shown = [{p.label: p.texts[s.number] for p in s.categories} for s in result.segments]
    share = (customers["Channel"][200:320] == "shop").mean()
    assert shown[1]["Channel: shop"] == f"{share:.0%}"
    assert shown[2]["Churn"] == f"{customers['Churn'][320:].mean():.0%}"
    assert shown[2]["Since"] == "2023-07-01"
    assert not any("Colour" in label for segment in shown for label in segment)


def test_a_rule_does_what_it_claims_as_it_is_printed(customers):
    result = sh.cluster_table(customers, 6, ignore="Churn")
    for segment in result.segments:
        text = " and ".join(map(str, segment.rule.conditions)).replace("≥", ">=")
        picked, belongs = customers.eval(text), result.labels == segment.number
        assert segment.rule.accuracy == (picked == belongs).mean() > 0.9
        assert segment.rule.precision == belongs[picked].mean()
        assert segment.rule.recall == picked[belongs].mean()
        assert result.distances[segment.typical_rows[0]] == result.distances[belongs].min()


def test_a_sample_keeps_small_clusters():
    labels = np.repeat([0, 1], [9_995, 5])
    rows = Rows(np.zeros((10_000, 1)), None, np.arange(10_000), None)
    assert np.bincount(labels[rows.sample(100, 0, labels).places])[1] == 5


@pytest.mark.parametrize(
    ("change", "k", "titles"),
    [
        (lambda f: f, 4, {"No natural grouping", "Segments overlap", "Not stable"}),
        (lambda f: f.assign(d=f["a"] * 2), 2, {"Columns count twice"}),
        (lambda f: f.assign(a=f["a"].where(f.index % 3 > 0)), 2, {"Many cells are filled in"}),
        (lambda f: f.assign(a=f["a"].where(f.index > 1, -300)), 2, {"Very small segments"}),
        (lambda f: f.assign(a=f["a"].where(f.index > 1, -300)), 1, {"Outliers pull"}),
        (lambda f: f.assign(left=f.index % 2), 2, {"A yes-or-no column decides"}),
    ],
)
def test_cautions(change, k, titles):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=list("abc"))
    cautions = sh.cluster_table(change(frame), k).explanation.cautions
    assert titles <= {caution.title for caution in cautions}


@pytest.mark.parametrize("words", [[0, 1], ["kept", "lost"], ["No", "Yes"]])
def test_an_ignored_outcome_has_its_rate_in_every_segment(customers, words):
    frame = customers.assign(Churn=np.array(words)[customers["Churn"]])
    for at in range(6):  # these differ more, and must not crowd it out
        frame[f"kind {at}"] = np.repeat(["a", "b", "c"], [200, 120, 80])
    result = sh.cluster_table(frame, 3, ignore="Churn")
    rates = [s.categories[0].values[s.number] for s in result.segments]
    assert rates == pytest.approx(customers["Churn"].groupby(result.labels).mean().tolist())


def test_an_ignored_outcome_that_differs_by_chance_gets_one_rate(customers):
    result = sh.cluster_table(customers.assign(Churn=customers.index % 4 == 0), 3, ignore="Churn")
    assert not any(p.column == "Churn" for s in result.segments for p in s.categories)
    assert "whose rate is 25%" in result.report()


def test_among_many_random_categories_none_is_listed(customers):
    rng = np.random.default_rng(1)
    noise = {f"q{at}": rng.choice(list("abcd"), 400, p=[0.7, 0.2, 0.07, 0.03]) for at in range(50)}
    result = sh.cluster_table(
        customers[["Grocery", "Fresh", "Visits"]].assign(**noise), 8, encode=False
    )
    assert not any(segment.categories for segment in result.segments)


def test_p_values_of_shares_are_never_below_the_exact_ones():
    rng = np.random.default_rng(0)
    for _ in range(200):
        total = rng.integers(20, 2000)
        size, holders = rng.integers(1, total, 2)
        count = rng.integers(max(0, size + holders - total), min(size, holders) + 1)
        exact = hypergeom(total, holders, size)
        tail = min(exact.sf(count - 1), exact.cdf(count))
        found = share_p_values(np.array([count / size, holders / total]), np.array([size, total]))
        assert found[0] >= tail
        assert found[0] < 0.01 or tail > 1e-12
