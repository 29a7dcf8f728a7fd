import json

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from sklearn.metrics import roc_auc_score

import steinhaus as sh
from steinhaus.tables.prepare.outcomes import Target, measure_outcome


def claims(n=600, seed=0):
    rng = np.random.default_rng(seed)
    kind = rng.integers(3, size=n)
    return pd.DataFrame(
        {
            "amount": rng.normal(10.0 * kind),
            "fraud": np.where(rng.random(n) < np.array([0.05, 0.6, 0.25])[kind], "Yes", "No"),
            "days": rng.normal(20.0 - 5 * kind),
            "status": rng.choice(["open", "paid", "<b>denied</b>"], n),
        }
    )


def measured(values, labels, is_rate=False, weights=None):
    values, labels = np.asarray(values, float), np.asarray(labels)
    weights = np.ones(len(values)) if weights is None else weights
    return measure_outcome(Target("y", None, is_rate, values), labels, weights, labels.max() + 1)


@pytest.mark.parametrize("seed", range(4))
def test_intervals_are_wilsons_and_students(seed):
    rng = np.random.default_rng(seed)
    labels, values = np.arange(60) % 4, rng.normal(size=60)
    mean, rate = measured(values, labels), measured(values > seed - 1, labels, True)
    for at in range(4):
        own = values[labels == at]
        student = scipy.stats.ttest_1samp(own, 0).confidence_interval()
        wilson = scipy.stats.binomtest((own > seed - 1).sum(), 15).proportion_ci(method="wilson")
        assert (mean.lows[at], mean.highs[at]) == pytest.approx(student)
        assert (rate.lows[at], rate.highs[at]) == pytest.approx(wilson)


def test_a_tiny_cluster_is_not_taken_at_its_word():
    labels = np.repeat([0, 1, 2], [500, 500, 2])
    outcome = measured(np.r_[np.arange(500) < 25, np.arange(500) < 100, 1, 1], labels, True)
    assert outcome.ranking == [2, 1, 0]
    assert outcome.expected[:2] == pytest.approx([0.05, 0.2], abs=0.005)
    assert outcome.overall < outcome.expected[2] < 0.4


def test_a_steady_cluster_keeps_its_mean_beside_an_erratic_one():
    rng = np.random.default_rng(0)
    minutes = np.r_[rng.normal(5, 1, 20), rng.exponential(5000, 100)]
    outcome = measured(minutes, np.repeat([0, 1], [20, 100]))
    assert outcome.expected[0] == pytest.approx(minutes[:20].mean(), abs=0.01)


def test_unknown_outcomes_and_lone_rows():
    outcome = measured([1, 3, np.nan, 7, np.nan, 5], [0, 0, 0, 1, 2, -1])
    assert outcome.counts.tolist() == [2, 1, 0, 1]
    assert (outcome.ranking, outcome.interval(1), outcome.expected[2]) == ([1, 0, 2], "", 4)
    assert json.dumps(outcome.summary(), allow_nan=False)


def test_the_unit_of_the_weights_does_not_matter():
    values, labels, weights = np.arange(8), np.arange(8) % 2, np.arange(1.0, 9)
    small, large = (measured(values, labels, weights=weights * unit) for unit in (1e-9, 1e9))
    assert small.means[0] == pytest.approx(np.average(values[::2], weights=weights[::2]))
    assert small.highs[:2] == pytest.approx(large.highs[:2])


def test_targets_take_no_part_and_travel_with_the_model(tmp_path):
    frame = claims()
    targets = ["fraud,days", "status=<B>denied</b>"]
    result = sh.cluster_table(frame, 3, target=targets, encode=True, out=tmp_path)
    assert result.columns == ["amount"]
    assert (result.labels == sh.cluster_table(frame[["amount"]], 3).labels).all()
    fraud, days, _ = result.outcomes
    rates = (frame["fraud"] == "Yes").groupby(result.labels).mean()
    assert fraud.means[:3] == pytest.approx(rates)
    assert days.means[:3] == pytest.approx(frame["days"].groupby(result.labels).mean())
    centers = pd.read_csv(tmp_path / "centers.csv")
    assert centers["fraud=Yes_rate_rank"].tolist() == rates.rank(ascending=False).tolist()
    report = (tmp_path / "report.html").read_text("utf-8")
    assert fraud.interval(0) in report and "<b>denied" not in report

    new = pd.DataFrame({"name": list("abc"), "amount": [10, 0, None]})
    sh.predict_table(tmp_path / "model.npz", new, out=tmp_path / "new.csv")
    rows = pd.read_csv(tmp_path / "new.csv")
    assert rows["expected_days"].tolist() == pytest.approx([15, 20, np.nan], abs=0.3, nan_ok=True)
    assert rows["expected_fraud=Yes"][:2].tolist() == pytest.approx([0.6, 0.05], abs=0.08)
    assert sh.cluster_table(tmp_path / "new.csv", 2).columns == ["amount"]


@pytest.mark.parametrize(
    ("cells", "counted"),
    [("yes yes no", "yes"), ("ok ok fraud", "fraud"), ("nein oft oft", "oft"), ("F T T", "T")],
)
def test_which_of_two_values_is_counted(cells, counted):
    frame = pd.DataFrame({"x": [1.5, 2, 9], "y": cells.split()})
    assert sh.cluster_table(frame, 2, target="y").outcomes[0].category == counted


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "status"}, "name the one to count"),
        ({"target": "status=lost"}, "never holds 'lost'"),
        ({"target": "frau"}, "did you mean 'fraud'"),
        ({"target": "days", "columns": "days,amount"}, "name it once"),
        ({"focus": True}, "add target"),
        ({"focus": True, "target": "status=paid"}, "beyond chance"),
    ],
)
def test_bad_targets(options, message):
    with pytest.raises(sh.InputError, match=message):
        sh.cluster_table(claims(), 3, **options)


def test_focus_drops_noise_and_redundant_columns():
    frame, rng = claims(2000).drop(columns="days"), np.random.default_rng(1)
    frame["band"] = np.array(list("abc"))[(frame["amount"] / 10).round().astype(int)]
    frame[[f"noise{at}" for at in range(10)]] = rng.normal(size=(2000, 10))
    result = sh.cluster_table(frame, target="fraud", focus=True)
    assert (result.columns, result.k) == (["band"], 3)
    assert result.left_out["amount"] == "unrelated"


def test_focus_stops_at_the_clusters_that_matter():
    group = np.arange(600) % 6
    frame = pd.DataFrame({"x": group + 20.5 * (group > 2), "y": group > 2})
    result = sh.cluster_table(frame, target="y", focus=True)
    assert result.k == 2
    assert "the fewest that tell the target apart" in result.report()


def test_vehicle_claims(data_dir):
    frame = pd.read_csv(data_dir / "tables" / "vehicle_claims_fraud.csv.gz")
    past = frame.sample(frac=0.5, random_state=0)
    new = frame.drop(past.index)
    result = sh.cluster_table(past, target="FraudFound_P", focus=True)
    expected = sh.predict_table(result, new.drop(columns="FraudFound_P")).expected
    assert roc_auc_score(new["FraudFound_P"], expected["FraudFound_P"]) >= 0.75
