"""Drift by column, and who moved between two results."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import steinhaus as sh
from tests.commands import run
from tests.customers import KINDS, customers

OLD = customers()
pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def mixed(n_rows, seed):
    rng = np.random.default_rng(seed)
    columns = {
        "tenure": rng.integers(1, 73, n_rows).astype(float),
        "charges": rng.normal(65, 20, n_rows).round(2),
        "revenue": rng.lognormal(3, 1.5, n_rows),
        "claims": (rng.random(n_rows) < 0.03) * 1,
        "plan": rng.choice(["basic", "plus", "gold"], n_rows, p=[0.6, 0.39, 0.01]),
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="module")
def mixed_model():
    return sh.cluster_table(mixed(3000, 0), 3, encode="plan").model


@pytest.fixture(scope="module")
def first():
    return sh.cluster_table(OLD, 5)


def next_month(table=OLD):
    """Ten customers of segment 0 have left, 20 have moved to segment 3, and five join segment 1."""
    later = table[10:].copy()
    later.loc[10:29, ["months", "spend"]] = KINDS[3]
    joined = table[150:155].assign(customer_id=[str(9000 + at) for at in range(5)])
    return pd.concat([later, joined]).sample(frac=1, random_state=0)


def totals(result):
    moves = result.tracking.movements
    return moves.stayed, moves.moved, moves.joined, moves.left


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("tenure", lambda values: values * 0.3, "median 3"),
        ("charges", lambda values: values * 1.3, "median 64 to 84"),
        ("charges", lambda values: values.where(values.index % 3 > 0), "missing: 0% to 33%"),
        ("claims", lambda values: (values.index % 4 == 0) * 1, "up to 0: 97% to 75%"),
        ("plan", lambda values: values.replace("plus", "new"), "% to "),
    ],
)
def test_drift_is_found_in_its_column(mixed_model, column, change, words):
    table = mixed(1000, 1)
    result = sh.predict_table(mixed_model, table.assign(**{column: change(table[column])}))
    (drift,) = result.tracking.drifted
    assert drift.column == column
    assert words in drift.change
    assert any(note.startswith("Warning: 1 column has drifted") for note in result.notes)


@pytest.mark.parametrize("n_rows", [1, 20, 40, 200, 3000])
def test_rows_of_the_same_kind_raise_no_alarm(mixed_model, n_rows):
    for seed in range(1, 16):
        assert not sh.predict_table(mixed_model, mixed(n_rows, seed)).tracking.drifted


def test_the_index_is_that_of_the_shares(mixed_model):
    old, new = mixed(3000, 0), mixed(900, 1).replace({"plan": {"gold": "basic"}})
    new.loc[:299, "plan"] = "gold"
    then, now = (table["plan"].value_counts(normalize=True) for table in (old, new))
    (drift,) = sh.predict_table(mixed_model, new).tracking.drifted
    assert drift.psi == pytest.approx(((now - then) * np.log(now / then)).sum())


@pytest.mark.parametrize("n_rows", [12, 45, 500])
def test_the_baseline_holds_no_row(n_rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.integers(10**7, 10**8, n_rows), "y": rng.normal(size=n_rows)})
    baseline = sh.cluster_table(frame, 2).model.baseline
    assert not np.isin(frame.to_numpy(), np.c_[baseline.cuts, baseline.medians]).any()
    assert (np.isfinite(baseline.cuts).sum(axis=1) < max(1, n_rows // 10) + 1).all()


def test_the_command_writes_who_moved_joined_and_left():
    OLD.to_csv("may.csv", index=False)
    next_month().to_csv("june.csv", index=False)
    run("cluster", "may.csv", "-k", 5)
    run("edit", "may-clusters", "--rename", "3=<b>Top</b>", "--out", "named")
    tracked = "--previous", "may-clusters/clustered.csv", "--id", "customer_id"
    status, out, err = run("predict", "named", "june.csv", *tracked)
    assert (status, "Warning" in err) == (0, False)
    assert "420 stayed, 20 moved, 5 joined, 10 left" in out
    assert "0 120 27% 33%" in " ".join(out.split())
    files = "may-clusters/clustered.csv", "june-predicted.csv", "june-predicted-movements.csv"
    before, now, moves = (pd.read_csv(name, index_col="customer_id") for name in files)
    assert moves["movement"].value_counts().to_dict() == {
        "stayed": 420,
        "moved": 20,
        "left": 10,
        "joined": 5,
    }
    for table, prefix in (before, "previous_"), (now, ""):
        for name in "cluster", "segment":
            assert moves[prefix + name].dropna().to_dict() == table[name].to_dict()
    page = Path("june-predicted-report.html").read_text("utf-8")
    assert "&lt;b&gt;Top" in page
    assert page.count("<path") == 8  # five stay, and one each moves, joins and leaves
    assert "C000" not in page

    _, out, _ = run("cluster", "june.csv", "--like", "may-clusters", *tracked[2:], "--json")
    summary = json.loads(out)["tracking"]["movements"]
    assert summary["moves"] == [{"before": 0, "now": 3, "rows": 20}]
    assert pd.read_csv("june-clusters/movements.csv").shape == (455, 6)
    assert "Who moved" in Path("june-clusters/report.html").read_text("utf-8")


def test_each_segment_balances(first):
    result = sh.predict_table(first, next_month(), id="customer_id")
    balances = result.tracking.movements.balances
    assert balances[0][2:] == (150, 10, 20, 120, 0, 0, 120)
    assert [each.now for each in balances] == result.sizes
    assert [each.before for each in balances] == first.sizes


@pytest.mark.parametrize(
    ("then", "now"),
    [
        (lambda n: f"{n:05}", lambda n: n),
        (lambda n: f"{n}.0", lambda n: f" {n} "),
        (lambda n: float(n + 10**12), lambda n: n + 10**12),
        (lambda n: n + 2**60, lambda n: str(n + 2**60)),
        (lambda n: f"=ab-{n}", lambda n: f"=AB-{n}"),
        (lambda n: "0" * (n % 3) + str(n // 3 + 1), lambda n: "0" * (n % 3) + str(n // 3 + 1)),
    ],
    ids=["zeros", "floats", "exponents", "long", "case", "zeros count"],
)
def test_ids_match_however_they_are_typed(first, then, now):
    sh.predict_table(first, OLD.assign(customer_id=[*map(then, range(450))]), out="may.csv")
    later = OLD.assign(customer_id=[*map(now, range(450))])[::-1][:-3]
    assert totals(sh.predict_table(first, later, previous="may.csv", id="customer_id")) == (
        447,
        0,
        0,
        3,
    )


def test_rows_without_an_id_or_a_segment(first):
    later = OLD.copy()
    later.loc[[0, 1], "customer_id"] = None
    later.loc[2, ["months", "spend"]] = np.nan
    result = sh.predict_table(first, later, id="customer_id", out="out.csv")
    assert totals(result) == (447, 1, 0, 2)
    assert "No ID, and so no movement, for 2 rows of the table." in result.notes
    frame = result.tracking.movements.frame()
    assert frame.iloc[0, 3:].tolist() == [-1, "no segment", "moved"]


@pytest.mark.parametrize(
    ("previous", "id", "cause"),
    [
        (OLD.assign(cluster=0), None, "add id"),
        (None, "customer_id", "add previous"),
        (OLD, "customer_id", "previous: it has no column 'cluster'"),
        (OLD.assign(cluster=0.5), "customer_id", "no cluster's number"),
        (OLD.assign(cluster=0).iloc[:, 1:], "customer_id", "previous: the table has no column"),
        (
            OLD.assign(cluster=0).iloc[[4, 5, 4]],
            "customer_id",
            "previous result both have 'C00004'",
        ),
        (OLD.assign(cluster=0, customer_id=None), "customer_id", "is empty in the previous"),
    ],
)
def test_refusals(first, previous, id, cause):
    with pytest.raises(sh.InputError, match=cause):
        sh.predict_table(first.model, OLD, previous=previous, id=id, out="out.csv")
    assert not list(Path().iterdir())


def test_the_parts_of_a_merged_segment_have_stayed(first):
    merged = sh.edit_model(first, merge="0,3")
    result = sh.predict_table(merged, next_month(), previous=first, id="customer_id")
    assert totals(result) == (440, 0, 5, 10)
    assert not any("Warning" in note for note in result.notes)


@pytest.mark.parametrize("evidence", ["columns", "names"])
def test_another_numbering_is_translated(first, evidence):
    previous = OLD.assign(cluster=(first.labels + 2) % 5)
    if evidence == "names":
        names = np.array(first.names)[first.labels]
        previous = previous[["customer_id", "cluster"]].assign(segment=names)
    result = sh.predict_table(first, next_month(), previous=previous, id="customer_id")
    assert totals(result) == (420, 20, 5, 10)
    assert any("numbers its segments differently" in note for note in result.notes)


def test_a_fresh_fit_is_tracked_too(first):
    result = sh.cluster_table(next_month(), 5, previous=first, id="customer_id", out="june")
    assert result.names != first.names
    assert totals(result) == (420, 20, 5, 10)


def test_the_id_takes_no_part_in_a_fresh_fit():
    table = OLD.assign(who=np.random.default_rng(0).permutation(9000)[:450])
    result = sh.cluster_table(table, 5, previous=table.assign(cluster=0), id="who")
    assert result.columns == ["months", "spend"]


def test_places_are_tracked_and_texts_are_not():
    places = pd.DataFrame({"van": list("abcd"), "lat": [10, 10.1, 10, 50], "lon": [0, 0, 0.1, 9]})
    result = sh.cluster_places(places, "lat,lon", 2)
    later = places.assign(van=list("dbca"))
    assert totals(sh.predict_table(result, later, id="van", out="out.xlsx")) == (2, 2, 0, 0)
    assert len(pd.read_excel("out-movements.xlsx", engine="openpyxl")) == 4
    with pytest.raises(sh.InputError, match="are tracked"):
        sh.predict_table(sh.cluster_texts(["disk full", "link down"], 2), places, id="van")


def test_the_table_may_have_its_own_segments_and_come_from_a_database(first):
    sh.predict_table(first, OLD.assign(cluster="x", segment="retail"), out="may.csv")
    with closing(sqlite3.connect("crm.db")) as database:
        next_month().to_sql("june", database, index=False)
        pd.read_csv("may.csv").to_sql("may", database, index=False)
    for previous in "may.csv", "may":
        options = {"table_name": "june", "previous": previous, "id": "customer_id"}
        assert totals(sh.predict_table(first, "sqlite:///crm.db", **options)) == (420, 20, 5, 10)


def test_streamed_tables_give_the_same_files():
    table = customers((6000, 5000, 4000, 3000, 2000))
    table.to_csv("may.csv", index=False)
    later = table[10:].assign(spend=table["spend"][10:].to_numpy()[::-1])
    pd.concat([later, table[:3].assign(customer_id=["a", "b", None])]).to_csv(
        "june.csv", index=False
    )
    sh.edit_model(sh.cluster_table("may.csv", 5), "may.csv", merge="1,2", memory="4MB", out="may")
    for memory in "auto", "4MB":
        options = {"id": "customer_id", "memory": memory}
        result = sh.predict_table("may", "june.csv", out=f"{memory}.csv", **options)
        assert result.table.is_stored == (memory != "auto")
        sh.cluster_table("june.csv", like="may", out=memory, **options)
    for name in "{}-movements.csv", "{}-report.html", "{}/movements.csv":
        assert Path(name.format("4MB")).read_text() == Path(name.format("auto")).read_text()
