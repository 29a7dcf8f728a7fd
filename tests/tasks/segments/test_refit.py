"""`cluster --like`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import steinhaus as sh
from steinhaus.tables.fit.methods import METHODS
from tests.commands import run
from tests.customers import KINDS, customers, with_outcomes

OLD, NEW = customers(), customers((80, 100, 120, 90, 40), seed=1)
PROBES = pd.DataFrame(KINDS, columns=["months", "spend"])
pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.fixture(scope="module")
def model():
    return sh.edit_model(sh.cluster_table(OLD, 5), rename={0: "Starters", 4: "Middle"})


def statuses(result):
    return {c.number: c.status for c in result.tracking.changes if c.status != "kept"}


@pytest.mark.parametrize("method", METHODS)
def test_every_method_keeps_its_numbers_and_names(method):
    params = {"balanced": {"size_max": 160}, "trimmed": {"trim": 0.01}}.get(method)
    old = sh.cluster_table(OLD, 5, method=method, params=params)
    new = sh.cluster_table(NEW, like=old)
    assert new.predict(PROBES[:5]).tolist() == old.predict(PROBES[:5]).tolist()
    assert (new.names, new.preparation) == (old.names, old.preparation)
    assert (new.predict(NEW) == new.labels).mean() > 0.98
    assert not {"vanished", "new"} & {*statuses(new).values()}
    assert all(new.estimator.get_params()[name] == given for name, given in (params or {}).items())


def test_the_centres_follow_the_new_rows(model):
    moved = NEW.assign(spend=NEW["spend"] + 3)
    result = sh.cluster_table(moved, like=model)
    means = moved.groupby(result.labels)[["months", "spend"]].mean()
    prepared = [f.prepared(means[f.column].to_numpy()) for f in model.preparation.features]
    np.testing.assert_allclose(result.model.centers, np.transpose(prepared))
    assert (result.sizes, result.tracking.agreement) == ([80, 100, 120, 90, 40], 1)
    np.testing.assert_allclose(result.tracking.then[:5], np.array([150, 120, 90, 60, 30]) / 450)
    assert result.model.baseline.sizes.tolist() == [80, 100, 120, 90, 40, 0]
    assert result.model.named == [0, 4]


@pytest.mark.parametrize("gone", [3, 4])
def test_a_segment_vanishes_and_another_is_new(model, gone):
    sizes = [150, 120, 90, 60, 30, 50]
    sizes[gone] = 0
    result = sh.cluster_table(customers(sizes, 2), like=model, out="next")
    assert statuses(result) == {gone: "vanished", 5: "new"}
    assert (result.k, result.sizes) == (5, sizes)
    assert f"Segment {gone} has vanished" in " ".join(result.notes)
    assert ">vanished<" in Path("next/report.html").read_text("utf-8")
    assert pd.read_csv("next/centers.csv")["cluster"].tolist() == result.numbers
    # Its number is not given out again.
    assert statuses(sh.cluster_table(OLD, like="next")) == {5: "vanished", 6: "new"}


def test_another_k(model):
    more = sh.cluster_table(customers((150, 120, 90, 60, 30, 50), 2), 6, like=model)
    assert (statuses(more), more.sizes[5]) == ({5: "new"}, 50)
    fewer = sh.cluster_table(customers((150, 0, 90, 60, 30), 2), 4, like=model)
    assert fewer.numbers == [0, 2, 3, 4]


def test_a_merged_segment_stays_merged(model):
    result = sh.cluster_table(NEW, like=sh.edit_model(model, merge="1,2", rename="1=Both"))
    assert (result.sizes, result.names[1], statuses(result)) == ([80, 220, 0, 90, 40], "Both", {})


@pytest.mark.parametrize("merge", ["1,2", "0,1,2", "3,4"])
def test_a_merged_model_gets_the_k_that_is_asked_for(model, merge):
    merged = sh.edit_model(model, merge=merge)
    assert [sh.cluster_table(NEW, k, like=merged).k for k in range(2, 8)] == [*range(2, 8)]


def test_segments_keep_their_numbers_when_all_drift_together():
    rng = np.random.default_rng(0)
    rows = OLD.assign(day=rng.normal(0, 1, len(OLD)))
    first = sh.cluster_table(rows, 5, columns="months,spend,day", scale="none")
    later = sh.cluster_table(rows.assign(day=rows.day + 90), like=first)
    assert later.labels.tolist() == first.labels.tolist()
    assert set(statuses(later).values()) == {"changed"}


def test_only_a_generated_name_is_doubted(model):
    shifted = OLD.assign(spend=OLD["spend"] + 14 * (OLD["spend"] < 60))
    named = {c.number: c for c in sh.cluster_table(shifted, like=model).tracking.changes}
    assert (named[0].status, named[0].detail) == ("changed", "spend is higher")
    stale = model.changed(named=[])
    result = sh.cluster_table(shifted, like=stale)
    assert "its name may no longer fit" in result.tracking.changes[0].detail
    assert result.names[0] == "Starters"


def test_targets_weights_and_missing_words_carry_over():
    old, new = with_outcomes(OLD), with_outcomes(NEW)
    new.loc[0, "spend"] = -7
    options = {"target": "churn", "weights": "share", "ignore": "margin", "missing": -7}
    model = sh.cluster_table(old, 5, **options)
    result = sh.cluster_table(new.rename(columns=str.upper), like=model)
    assert (result.missing, result.left_out["SHARE"]) == ({"spend": 1}, "weights")
    rate = np.average(new["churn"] == "yes", weights=new["share"])
    assert result.outcomes[0].overall == pytest.approx(rate)
    assert "<h1>" in result.report()
    assert not sh.cluster_table(new.drop(columns="churn"), like=model).outcomes
    with pytest.raises(sh.InputError, match="weighted by 'share'"):
        sh.cluster_table(NEW, like=model)


def test_worded_answers_keep_their_scale():
    words = np.array(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"])

    def answered(table):
        points = np.digitize(table["spend"], [19, 30, 60, 80])
        return table.assign(likes=words[points], returns=words[::-1][points])

    old = sh.cluster_table(answered(OLD), 5, target="returns")
    new = sh.cluster_table(answered(OLD), like=old)
    assert "likes" in new.columns
    np.testing.assert_array_equal(new.outcomes[0].means, old.outcomes[0].means)
    assert "<h1>" in new.report()


def test_a_figure_in_a_generated_name_is_checked(model):
    stale = model.changed(names=[*model.names[:2], "lapsed 15 months", *model.names[3:]])
    notes = sh.cluster_table(OLD, like=stale).notes
    assert [note[:35] for note in notes if "fit," in note] == [
        "Segment 2 is kept: its name may no "
    ]


def test_new_categories_reach_neither_the_report_nor_the_model():
    old = sh.cluster_table(OLD.assign(plan=["basic", "plus"] * 225), 3, encode="plan")
    plans = ["basic", "plus"] * 214 + ["ann.lee@example.com"] * 2
    sh.cluster_table(NEW.assign(plan=plans), like=old, out="next")
    for name in "report.html", "model.npz":
        content = Path("next", name).read_bytes().replace(b"\0", b"")
        assert b"ann.lee" not in content
        assert b"C000" not in content


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--columns", "spend", "--scale", "none"], "leave out --columns, --scale"),
        (["--method", "gmm"], "keeps the model's method, kmeans"),
        (["-k", "2..5"], "takes one number"),
        (["--ignore", "spend"], "must take part"),
        (["--geo", "months,spend"], "cannot refit"),
        (["--id", "customer_id"], "holds no clustered.csv"),
        (["--out", "old"], "would replace the input"),
    ],
)
def test_refusals(model, arguments, cause):
    sh.edit_model(model, rename="1=x", out="old")
    NEW.to_csv("new.csv", index=False)
    status, _, err = run("cluster", "new.csv", "--like", "old", *arguments)
    assert status == 2
    assert cause in err


@pytest.mark.parametrize(("k", "seed"), [(4, 0), (6, 1), (8, 2)])
def test_telco_customers_keep_their_number_on_the_other_half(data_dir, k, seed):
    table = pd.read_csv(next(data_dir.rglob("telco_churn.csv.gz")))
    shuffled = table.sample(frac=1, random_state=seed)
    first = sh.cluster_table(shuffled[::2], k, target="churn", seed=seed)
    second = sh.cluster_table(shuffled[1::2], like=first, seed=seed)
    assert (first.predict(table) == second.predict(table)).mean() >= 0.85
    assert not second.tracking.drifted
    drifted = table.assign(tenure=table.tenure * 0.3, monthly_charges=table.monthly_charges * 1.3)
    found = sh.predict_table(first, drifted).tracking.drifted
    assert {each.column for each in found} == {"tenure", "monthly_charges"}
