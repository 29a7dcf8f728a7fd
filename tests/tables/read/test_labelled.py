"""Files of SPSS and Stata."""

import gzip
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import steinhaus as sh
from steinhaus.tables.read.reader import read_table
from steinhaus.tables.store.table import ReadOptions
from tests.commands import refusal, run

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
pyreadstat = pytest.importorskip("pyreadstat")

AGREE = {1: "Strongly agree", 2: "Agree", 3: "No opinion", 4: "Disagree", 5: "Strongly disagree"}
FRENCH = {0: "Jamais", 1: "Parfois", 2: "Souvent", 3: "Toujours"}
REGIONS = {1: "North", 2: "South", 3: "East"}
NAN = np.nan


def column(values, labels, ending="sav", options=None, **settings):
    settings = {key: {"x": value} for key, value in settings.items()}
    write = getattr(pyreadstat, f"write_{ending}")
    write(pd.DataFrame({"x": values}), "data", variable_value_labels={"x": labels}, **settings)
    return read_table("data", options)["x"]


def survey(n=90):
    rng = np.random.default_rng(0)
    group = np.arange(n) % 2
    answers = {f"q{at}": 1 + 3 * group + rng.integers(0, 2, n) for at in (1, 2)}
    others = {"age": 30 + 20 * group + rng.integers(0, 9, n), "region": rng.integers(1, 4, n)}
    return pd.DataFrame(answers | others)


@pytest.mark.parametrize("ending", ["sav", "dta"])
def test_a_scale_keeps_its_numbers_and_its_words(ending):
    found = column([1, 5, 3, 9, 4], AGREE | {9: "Refused"}, ending)
    np.testing.assert_array_equal(found.numbers(), [1, 5, 3, NAN, 4])
    assert found.answers == {label: code for code, label in AGREE.items()}
    assert found.cells.to_pylist()[2:] == ["No opinion", "Refused", "Disagree"]


def test_the_level_of_measurement_orders_unknown_words():
    found = column([0, 3, 2], FRENCH, variable_measure="ordinal")
    assert found.numbers().tolist() == [0, 3, 2]
    options = ReadOptions(missing=["toujours"])
    found = column([0, 3, 2], FRENCH, options=options, variable_measure="ordinal")
    np.testing.assert_array_equal(found.numbers(), [0, NAN, 2])


@pytest.mark.parametrize("measure", ["nominal", "scale", "unknown"])
def test_codes_become_categories(measure):
    labels = REGIONS | {4: "north", 9: "Refused"}
    found = column([1, 2, 4, 7, 9, NAN], labels, variable_measure=measure)
    assert found.kind == "text"
    assert found.cells.to_pylist() == ["North (1)", "South", "north (4)", "7", "Refused", None]


@pytest.mark.parametrize("ending", ["sav", "dta"])
@pytest.mark.parametrize(
    ("values", "labels", "expected"),
    [
        ([25, 99, 61, 98], {99: "refused"}, [25, NAN, 61, 98]),
        ([0, 12, -1, 3], {0: "None", -1: "Inapplicable"}, [0, 12, NAN, 3]),
        ([1, 2, 7, 4], {1: "Left", 7: "Right"}, [1, 2, 7, 4]),
        ([0, 3, 2], {0: "0", 1: "1", 2: "2", 3: "3 or more"}, [0, 3, 2]),
    ],
)
def test_a_measurement_with_some_labels_stays_a_number(ending, values, labels, expected):
    found = column(values, labels, ending)
    np.testing.assert_array_equal(found.numbers(), expected)
    assert not found.answers


def test_declared_missing_values():
    ranges = [{"lo": 7, "hi": 8}, -1]
    found = column([1, 8, -1, 2, 7], AGREE | {8: "Routed past"}, missing_ranges=ranges)
    np.testing.assert_array_equal(found.numbers(), [1, NAN, NAN, 2, NAN])
    assert list(found.answers) == list(AGREE.values())
    found = column([1.5, "a", 2.0], {"a": "Moved"}, "dta", missing_user_values=["a"])
    np.testing.assert_array_equal(found.numbers(), [1.5, NAN, 2])
    found = column(["m", "f", "x", "d"], {"m": "Male", "f": "Female"}, missing_ranges=["x"])
    assert found.cells.to_pylist() == ["Male", "Female", None, "d"]


@pytest.mark.parametrize("name", ["sav", "zsav", "por", "dta114", "dta118", "sav.gz"])
def test_each_format_is_known_by_its_content(name):
    frame = pd.DataFrame({"ID": [12345678901.0, 2.0], "X": [0.5, NAN], "T": ["a", "b"]})
    if name.startswith("dta"):
        frame.to_stata("data", version=int(name[3:]), write_index=False)
    elif name == "por":
        pyreadstat.write_por(frame, "data")
    else:
        pyreadstat.write_sav(frame, "data", compress=name == "zsav")
    if name.endswith(".gz"):
        Path("data").write_bytes(gzip.compress(Path("data").read_bytes()))
    table = read_table("data")
    assert table["ID"].cells.cast("string").to_pylist() == ["12345678901", "2"]
    np.testing.assert_array_equal(table["X"].numbers(), [0.5, NAN])
    assert table["T"].cells.to_pylist() == ["a", "b"]


def test_a_survey_is_clustered_and_its_model_takes_labels_or_codes():
    labels = {"q1": AGREE, "q2": AGREE, "region": REGIONS}
    titles = {"q1": "The price is fair", "age": "Age in years"}
    pyreadstat.write_sav(survey(), "wave.sav", column_labels=titles, variable_value_labels=labels)
    assert run("cluster", "wave.sav", "-k", 2, "--columns", "The price is fair,q2,age")[0] == 0
    written = pd.read_csv("wave-clusters/clustered.csv")
    assert set(written["region"]) == set(REGIONS.values())
    expected = sh.cluster_table(survey(), 2, columns="q1,q2,age")
    for source in ("wave.sav", "wave-clusters/clustered.csv", survey()):
        for model in ["wave-clusters/model.npz"] + [expected] * (not str(source).endswith("csv")):
            found = sh.predict_table(model, source)
            assert found.labels.tolist() == written["cluster"].tolist()
            np.testing.assert_allclose(found.distances, expected.distances)
    assert len(sh.find_outliers("wave.sav").scores) == 90


def test_a_damaged_file_and_a_missing_extra(monkeypatch):
    pyreadstat.write_sav(survey(), "wave.sav")
    Path("cut.sav").write_bytes(Path("wave.sav").read_bytes()[:900])
    assert "not valid SPSS" in refusal("cluster", "cut.sav")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    assert "pip install 'steinhaus[stats]'" in refusal("cluster", "wave.sav")
