"""Renaming and merging segments."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import steinhaus as sh
from steinhaus.tables.prepare.outcomes import measure_outcome, read_targets
from tests.commands import run
from tests.customers import customers, with_outcomes
from tests.io.saved_models import shops

RELEASED = Path(__file__).parents[2] / "io" / "models"
TABLE = customers()
pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.fixture(scope="module")
def fitted():
    return sh.cluster_table(TABLE, 5)


def test_a_merge_is_the_union_of_its_parts_and_leaves_the_other_numbers(fitted):
    rng = np.random.default_rng(0)
    anywhere = pd.DataFrame(rng.uniform(0, 100, (2000, 2)), columns=["months", "spend"])
    names = list(fitted.names)
    model = sh.edit_model(fitted, merge=[3, 1], out="edited")
    expected = np.array([0, 1, 2, 1, 4])[fitted.predict(anywhere)]
    assert (sh.load("edited").predict(anywhere) == expected).all()
    result = sh.predict_table("edited", TABLE)
    assert (result.k, result.numbers, result.sizes) == (4, [0, 1, 2, 4], [150, 180, 90, 0, 30])
    np.testing.assert_array_equal(result.distances, fitted.distances)
    np.testing.assert_allclose(result.tracking.then, result.tracking.now)
    assert model.names[1] == f"{names[1]} / {names[3]}"
    assert fitted.model.names == names
    again = sh.edit_model(model, merge="0,1")
    assert (again.numbers, again.merged) == ([0, 2, 4], [[1, 0], [3, 0]])


@pytest.mark.parametrize(
    ("merge", "segments"),
    [
        ([[0, 1], [3, 4]], [0, 0, 2, 3, 3]),
        (["3,4", "4, 1"], [0, 1, 2, 1, 1]),
        ("A=b, c,D", [0, 0, 2, 3, 4]),
        (["a=B, c", np.int64(2)], [0, 1, 0, 3, 4]),
    ],
)
def test_segments_go_by_number_or_name(fitted, merge, segments):
    named = sh.edit_model(fitted, rename=["0=A=b, c", f"{fitted.names[1]}=D"])
    assert sh.edit_model(named, merge=merge).segment_of == segments
    swapped = sh.edit_model(named, rename=["A=b, c=D", "D=x=y"])
    assert swapped.names[:2] == ["D", "x=y"]


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        ({}, "nothing to edit"),
        ({"rename": "Lapsed"}, "SEGMENT=NAME"),
        ({"rename": "7=Lapsed"}, "no segment '7'; it has 0 "),
        ({"rename": {-1: "x"}}, "no segment '-1'"),
        ({"rename": "0= "}, "is empty"),
        ({"rename": {0: "Top", 1: "top"}}, "would both be named"),
        ({"rename": {2: "a", 3: "b"}, "merge": "2,3"}, "two names"),
        ({"merge": "2,2"}, "two or more"),
        ({"merge": "2,3", "title": "x"}, "need a table"),
    ],
)
def test_refusals(fitted, edits, cause):
    with pytest.raises(sh.InputError, match=cause):
        sh.edit_model(fitted, **edits, out="edited")
    assert not Path("edited").exists()


def test_a_retired_number_and_a_plain_estimator_are_refused(fitted):
    with pytest.raises(sh.InputError, match="3 was merged into segment 2"):
        sh.edit_model(sh.edit_model(fitted, merge="2,3"), rename="3=x")
    with pytest.raises(sh.InputError, match="KMeans has no named segments"):
        sh.edit_model(fitted.estimator, rename="0=x")


@pytest.mark.parametrize(("weights", "is_old"), [(None, False), ("share", False), (None, True)])
def test_merged_outcomes_are_those_of_the_merged_rows(weights, is_old):
    options = {"columns": "months,spend", "target": "churn,margin", "weights": weights}
    result = sh.cluster_table(with_outcomes(TABLE), 5, **options)
    model = result.model
    if is_old:
        model = replace(model, outcomes=[replace(each, moments=None) for each in model.outcomes])
    model = sh.edit_model(sh.edit_model(model, merge="1,3"), merge="1,2")
    labels = model.center_segments[result.labels]
    targets = read_targets(result.table, "churn,margin")
    for outcome, target in zip(model.outcomes, targets, strict=True):
        measured = measure_outcome(target, labels, result.groups.weights, 5)
        for name in "counts", "means", "lows", "highs", "expected":
            np.testing.assert_allclose(getattr(outcome, name), getattr(measured, name), 1e-9)


def test_old_weighted_outcomes_cannot_be_merged():
    frame = with_outcomes(TABLE)
    model = sh.cluster_table(frame, 3, target="margin", weights="share").model
    old = replace(model, outcomes=[replace(model.outcomes[0], moments=None)])
    with pytest.raises(sh.InputError, match="lacks the weights"):
        sh.edit_model(old, merge="0,1")


def test_the_command_writes_all_anew_and_names_stay_text():
    with_outcomes(TABLE).drop(columns=["margin", "share"]).to_csv("crm.csv", index=False)
    assert run("cluster", "crm.csv", "-k", 5, "--target", "churn")[0] == 0
    names = ['=HYPERLINK("x")', 'a, "b" <script>', "+1 plan"]
    renames = [word for n, name in enumerate(names) for word in ("--rename", f"{n}={name}")]
    command = "edit", "crm-clusters", "crm-clusters/clustered.csv", *renames, "--merge", "2,3"
    status, out, _ = run(*command, "--json", "--excel", "--value", "spend")
    assert (status, json.loads(out)["k"]) == (0, 4)
    assert [each["cluster"] for each in json.loads(out)["outcomes"][0]["ranking"]].count(3) == 0
    folder = Path("crm-clusters-edited")
    rows = pd.read_csv(folder / "clustered.csv")
    assert list(rows)[3:] == ["churn", "cluster", "distance", "segment"]
    written = rows.groupby("cluster")["segment"].first()
    assert written[:3].tolist() == [f"'{names[0]}", names[1], "+1 plan"]
    assert pd.read_csv(folder / "centers.csv")["cluster"].tolist() == [0, 1, 2, 4]
    page = (folder / "report.html").read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert "4 segments" in page
    assert "unstable" not in page.rpartition("</style>")[2]
    assert "Segment 3" not in page

    assert run("predict", folder, "crm.csv")[0] == 0
    predicted = pd.read_csv("crm-predicted.csv")
    assert list(predicted)[-2:] == ["expected_churn=yes", "segment"]
    assert predicted["segment"].equals(rows["segment"])
    # A later edit without the table leaves no files with outdated names behind.
    assert run("edit", "crm-clusters/model.npz", "--rename", "0=Other", "--out", folder)[0] == 0
    assert {path.name for path in folder.glob("[!.]*")} == {"model.npz", "segments.csv"}
    status, _, err = run("edit", folder, "--rename", "0=x", "--out", folder)
    assert status == 2
    assert "would replace the input" in err


def test_another_table_does_not_change_the_model(fitted):
    result = sh.edit_model(fitted, customers((9, 30, 90, 60, 0), 1), merge="0,1")
    assert result.sizes == [39, 0, 90, 60, 0]
    assert result.model.baseline.sizes.tolist() == [270, 0, 90, 60, 30, 0]
    assert result.model.far == fitted.model.far
    assert " / " not in result.names[0]
    assert "<h1>" in result.report()


def test_places_and_texts():
    places = pd.DataFrame({"lat": [10, 10.1, 10, 50, 50.1, -30], "lon": [0, 0, 0.1, 9, 9, 99]})
    model = sh.edit_model(sh.cluster_places(places, "lat,lon", 3), merge="0,1", rename="2=Far")
    assert model.predict(places).tolist() == [0, 0, 0, 0, 0, 2]
    texts = ["disk 1 is full"] * 3 + ["login failed"] * 2 + ["link down"]
    sh.edit_model(sh.cluster_texts(texts, 3, logs=True), merge="0,1", rename="2=Net", out="logs")
    sh.predict_texts("logs", texts, out="out.csv")
    assert pd.read_csv("out.csv")[["cluster", "segment"]].iloc[-1].tolist() == [2, "Net"]
    assert sh.load("logs").predict(texts).tolist() == [0, 0, 0, 0, 0, 2]
    with pytest.raises(sh.InputError, match="leave out the table"):
        sh.edit_model("logs", places, rename="0=x")


def test_the_report_on_places_is_written_anew():
    east = {"lon": [0, 0, 0, 2, 2, 9], "n": [1, 1, 1, 4.5, 4.5, 1], "sold": [1, 1, 0, 0, 0, 1]}
    places = pd.DataFrame({"lat": 0.0, **east})
    first = sh.cluster_places(places, "lat,lon", 3, weights="n", target="sold", out="first")
    merge, far = first.labels[[0, 3]].tolist(), int(first.labels[5])
    table = "first/clustered.csv"
    result = sh.edit_model(
        "first", table, merge=merge, rename={far: "<Far>"}, excel=True, out="new"
    )
    assert result.numbers == [0, far]
    np.testing.assert_allclose(result.centers.longitude, [1.5, 9], atol=1e-3)
    np.testing.assert_allclose(result.centers.farthest_km, [166.8, 0], atol=0.1)
    features = json.loads(Path("new/clusters.geojson").read_text("utf-8"))["features"]
    assert features[1]["properties"]["name"] == "<Far>"
    assert result.outcomes[0].means[result.numbers].tolist() == pytest.approx([2 / 12, 1])
    assert "&lt;Far&gt;" in Path("new/report.html").read_text("utf-8")
    assert list(pd.read_csv("new/clustered.csv")) == list(pd.read_csv(table))
    tracking = sh.predict_table("new", places[3:]).tracking
    assert (tracking.then[far], tracking.now[far]) == pytest.approx((1 / 6, 1 / 3))


@pytest.mark.parametrize(
    "path",
    sorted({*RELEASED.glob("table-*.npz")} - {RELEASED / "table-edited.npz"}),
    ids=lambda path: path.stem,
)
def test_a_model_of_version_0_2_0_is_edited_and_refitted(path):
    old, rows = sh.load(path), shops(45)
    assert (old.numbers, old.baseline) == (list(range(len(old.names))), None)
    assert any("drift by column is not checked" in n for n in sh.predict_table(old, rows).notes)
    sh.edit_model(path, rows, rename="0=First", out="edited")
    result = sh.predict_table("edited", rows)
    assert (result.labels == old.predict(rows)).all()
    np.testing.assert_allclose(result.tracking.then, result.tracking.now)
    assert sh.cluster_table(rows, like="edited").names[0] == "First"
    assert sh.cluster_table(rows, like=path).tracking.agreement > 0.9


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"segment_of": [0, 1]}, "segment_of has 2 entries"),
        ({"segment_of": [0, 1, 2, 3, 5]}, "from 0 to 4"),
        ({"merged": [[1]]}, "pairs"),
        ({"names": list("abcdef"), "segment_of": [0, 1, 2, 3, 5]}, "baseline's sizes"),
    ],
)
def test_a_stored_model_checks_its_segments(fitted, fields, cause):
    sh.save(replace(fitted.model, **fields), "model.npz")
    with pytest.raises(sh.InputError, match=cause):
        sh.load("model.npz")
