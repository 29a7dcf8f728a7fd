import dataclasses

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import steinhaus as sh
from steinhaus import InputError, find_outliers


def hosts(n, seed):
    """Two kinds, of which one varies 20 times as much."""
    rng = np.random.default_rng(seed)
    is_web = rng.random(n) < 0.5
    values = np.where(is_web[:, None], rng.normal(0, 0.1, (n, 3)), rng.normal(20, 2, (n, 3)))
    frame = pd.DataFrame(values, columns=["cpu", "disk", "net"])
    return frame.assign(role=np.where(is_web, "web", "db"), errors=0, port=443)


def test_distance_is_scaled_to_the_groups_spread():
    frame = hosts(1000, 0)
    frame.loc[0, ["cpu", "disk", "net", "role"]] = 0, 4, 0, "web"
    frame.loc[1, ["cpu", "disk", "net", "role"]] = 20, 24.5, 20, "db"
    result = find_outliers(frame)
    assert result.ranking[0] == 0
    assert result.reasons[0].startswith("disk is 4; most of its peers have -0.")
    assert result.scores[0] > 3 * result.scores[1]
    assert 5 <= result.outliers.sum() <= 15


@pytest.mark.parametrize("size", [1, 5, 29])
@pytest.mark.parametrize("spread", [0, 1, 100])
def test_outliers_cannot_hide_in_a_cluster_of_their_own(size, spread):
    frame = hosts(1000, 0)
    frame.iloc[:size, :3] = np.random.default_rng(1).normal([200, -200, 0], spread, (size, 3))
    result = find_outliers(frame)
    assert result.outliers[:size].all()
    assert set(result.ranking[:size]) == set(range(size))


def test_many_outliers_of_one_kind_hide_no_other_kind_in_the_report():
    frame = hosts(200, 1)
    frame.loc[:99, "cpu"], frame.loc[100, "disk"] = 900, 60
    result = find_outliers(frame, train=hosts(300, 0))
    assert 100 not in result.worst(25)
    assert 100 in result.varied(25)


def test_a_larger_remote_group_is_named_with_the_option_that_flags_it():
    frame = hosts(1000, 0)
    frame.iloc[:80, :3] = np.random.default_rng(1).normal([80, -80, 0], 0.1, (80, 3))
    frame.loc[:79, "role"] = "db"
    assert "min_peers=81" in find_outliers(frame).cautions[0]
    assert find_outliers(frame, min_peers=81).outliers[:80].all()


def test_a_common_trait_is_no_outlier_just_across_a_border():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2500, 12))).add_prefix("usage_")
    frame["messages"] = np.where(rng.random(2500) < 0.27, rng.normal(29, 8, 2500).round(), 0)
    frame["messages"] += rng.random(2500) / 10
    result = find_outliers(frame)
    model, encoded = result.model, result.encoded
    nearest = np.square(encoded.matrix[:, None] - model.peers.centers).sum(axis=2).argmin(axis=1)
    plain = model.peers.scores(encoded, nearest)
    assert (result.scores <= plain).all()
    assert (result.scores == model.peers.scores(encoded, result.groups)).all()
    assert np.count_nonzero(result.scores > 10) < np.count_nonzero(plain > 10) / 3


@pytest.mark.parametrize("is_trained", [False, True])
@pytest.mark.parametrize("share", [0.05, 0.2, 0.6])
def test_a_usual_value_in_a_column_of_many_zeros_is_no_clear_outlier(share, is_trained):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(rng.normal(size=(3000, 10))).add_prefix("x")
    frame["refund"] = np.where(rng.random(3000) < share, rng.normal(80, 15, 3000).round(), 0)
    frame.loc[0, "x0"], frame.loc[1, "refund"] = 9, 5000
    result = find_outliers(frame[:1500], train=frame[1500:] if is_trained else None)
    assert set(result.ranking[:2]) == {0, 1}


@pytest.mark.parametrize("seed", range(4))
def test_peers_with_both_zeros_and_amounts_hide_no_far_too_large_amount(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(600, 4))).add_prefix("x")
    frame["refund"] = np.where(rng.random(600) < 0.6, rng.normal(80, 15, 600).round(), 0)
    frame.loc[7, "refund"] = 5000
    assert find_outliers(frame, k=1).worst(1) == [7]


def test_many_zeros_elsewhere_excuse_no_value_among_peers_that_have_none():
    rng = np.random.default_rng(0)
    kind = np.repeat([0, 1, 2], [1200, 400, 400])
    frame = pd.DataFrame(rng.normal(10 * np.eye(3)[kind])).add_prefix("x")
    frame["fee"] = np.array([0, 50, 90])[kind] * rng.normal(1, 0.02, 2000)
    frame.loc[1300, "fee"] = 90
    assert find_outliers(frame).ranking[0] == 1300


def test_one_extreme_value_hides_no_other_outlier():
    frame = hosts(1000, 0)
    frame.loc[:1, "net"] = 1e140, 60
    assert find_outliers(frame).ranking[:2].tolist() == [0, 1]


def test_access_rights_from_a_log_of_grants():
    rng = np.random.default_rng(0)
    odds = np.where(rng.random((4, 60)) < 0.25, rng.choice([1, 1, 0.5], (4, 60)), 0)
    odds[:, 0] = 0, 0, 0, 1
    holds = rng.random((800, 60)) < odds[np.arange(800) % 4]
    holds[[8, 9], 0] = True
    users, rights = holds.nonzero()
    names = np.array(["payroll-admin", *(f"right {at}" for at in range(1, 60))])
    grants = pd.DataFrame({"user": users, "right": names[rights]})
    result = find_outliers(sh.rollup_events(grants, "user", count="right").frame)
    assert set(result.ranking[:2]) == {8, 9}
    assert result.reasons[8] == "holds payroll-admin; none of its peers do"


@pytest.fixture(scope="module")
def trained():
    return find_outliers(hosts(10_000, 1), train=hosts(3000, 0), rate=0.05)


def test_rate_is_the_share_of_false_alarms(trained):
    assert trained.outliers.mean() == pytest.approx(0.05, abs=0.015)
    assert not trained.cautions


def test_unseen_categories_constants_and_missing_values(trained):
    frame = hosts(5, 2).assign(cpu=0.0, disk=0.0, net=0.0, role="web")
    frame.loc[0, "role"], frame.loc[1, "port"], frame.loc[2, "errors"] = "miner", 4444, 1
    frame.loc[3, ["cpu", "disk"]], frame.loc[4] = np.nan, np.nan
    result = trained.model.score(frame)
    assert result.reasons == [
        "role is miner; never seen in training",
        "port is 4444; never seen in training",
        "holds errors; none of its peers do",
        "",
        "",
    ]
    assert np.isnan(result.scores).tolist() == [False] * 4 + [True]


def test_scores_match_a_plain_computation(trained):
    peers = dataclasses.replace(trained.model.peers, tails=np.ones(3))
    model, frame = dataclasses.replace(trained.model, peers=peers), hosts(50, 3)
    encoded = model.inspection.apply(model.score(frame).table)
    for row, score in enumerate(model.score(frame).scores):
        group = np.square(model.peers.centers - encoded.matrix[row]).sum(axis=1).argmin()
        apart = (encoded.numbers[row] - model.peers.means[group]) / model.peers.spreads[group]
        rare = [
            rarities[group, at]
            for rarities, at in zip(model.peers.rarities, encoded.codes[row], strict=True)
        ]
        small = np.sqrt(2 * np.log(model.peers.sizes.max() / model.peers.sizes[group]))
        assert score == pytest.approx(np.linalg.norm([*apart, *rare, small]))


def test_outputs_and_the_saved_model(tmp_path):
    frame = hosts(300, 0)
    frame.loc[7, ["role", "cpu"]] = "=<script>alert(1)</script>", 99
    result = find_outliers(frame, out=tmp_path)
    scored = pd.read_csv(tmp_path / "scored.csv")
    assert list(scored) == [*frame, "score", "outlier", "reason"]
    np.testing.assert_allclose(scored[["cpu", "score"]].T, [frame["cpu"], result.scores], atol=1e-6)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "cpu is 99" in page
    assert "no finding about a person" in page
    assert "<script>" not in page
    again = sh.predict_table(tmp_path / "model.npz", frame[list(frame)[::-1]])
    np.testing.assert_array_equal(again.scores, result.scores)
    assert find_outliers(tmp_path / "scored.csv").model.columns == list(frame)


@pytest.mark.parametrize(
    ("part", "field", "change", "message"),
    [
        ("peers", "means", lambda old: old[:1, :1], r"means has shape \(1, 1\), expected"),
        ("peers", "centers", lambda old: old * np.nan, "centers has NaN"),
        ("peers", "spreads", np.zeros_like, "spreads has values that are too small"),
        ("peers", "rarities", lambda old: old[1:], "rarities has 2 arrays, expected 3"),
        ("peers", "modes", lambda _: np.ones((3, 3)), "mode_rarities"),
        ("habits", "holders", lambda old: [-each for each in old], "holders must hold counts"),
        ("habits", "ranges", lambda old: old[..., ::-1], "ends before it starts"),
    ],
)
def test_loading_an_invalid_model_names_the_part(trained, tmp_path, part, field, change, message):
    old = getattr(trained.model, part)
    new = dataclasses.replace(old, **{field: change(getattr(old, field))})
    sh.save(dataclasses.replace(trained.model, **{part: new}), tmp_path / "model.npz")
    with pytest.raises(InputError, match=message):
        sh.load(tmp_path / "model.npz")


@pytest.mark.parametrize("columns", [{"a": [3.5] * 9}, {"a": ["x", "y"] * 10}, {"a": [0, 1] * 3}])
def test_alike_rows_are_no_outliers(columns):
    result = find_outliers(pd.DataFrame(columns))
    assert not result.outliers.any()
    assert "0 outliers" in result.report()


def test_refusals():
    frame = hosts(50, 0)
    for options, message in [
        ({"rate": 5}, "^rate must be"),
        ({"train": frame[:3]}, "3 usable rows"),
        ({"train": frame.assign(extra=1.5)}, "lacks the training table's 1 column 'extra'"),
        ({"ignore": "cpus"}, "did you mean 'cpu'"),
    ]:
        with pytest.raises(InputError, match=message):
            find_outliers(frame, **options)
    assert len(find_outliers(frame.assign(label="a"), train=frame, ignore="label").scores) == 50


def test_nsl_kdd(data_dir):
    train, test = (
        pd.read_csv(data_dir / "tables" / f"nsl_kdd_{part}.csv.gz", header=None)
        for part in ("train_20percent", "test")
    )
    result = find_outliers(test, train=train[train[41] == "normal"], ignore="41,42")
    assert roc_auc_score(test[41] != "normal", result.scores) >= 0.955
