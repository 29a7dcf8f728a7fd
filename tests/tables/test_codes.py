"""Codes for "no answer", identifiers that look like numbers, and columns without values."""

import numpy as np
import pandas as pd
import pytest

import steinhaus as sh
from steinhaus.base.errors import InputError
from steinhaus.io.scratch import MemoryBudget
from steinhaus.tables import options as shared
from steinhaus.tables.prepare.column_choice import choose_columns
from steinhaus.tables.store import spans

RNG = np.random.default_rng(4)
SCALE = RNG.integers(1, 8, 80)
AGE = RNG.integers(18, 81, 80)
CELSIUS = RNG.normal(8, 9, 80).round(1)
OZONE = RNG.uniform(600, 2100, 80).round()


@pytest.mark.parametrize(
    ("name", "values", "added", "n_missing"),
    [
        ("q", SCALE, [99], 1),
        ("q", SCALE, [77, 88, 99] * 3, 9),
        ("q", SCALE, [-9, -9, -9, 999], 4),
        ("q", SCALE % 2, [99, 99], 2),
        ("age", AGE, [999, 999, 99], 2),
        ("air", CELSIUS, [-9999], 1),
        ("air", CELSIUS.astype("f4"), np.float32([-99.9, 9999.9]), 2),
        ("ozone", OZONE, [-200] * 4, 4),
        ("ozone", OZONE, [-999] * 200, 200),
        ("income", OZONE * 30, [99_999_999] * 2, 2),
        ("age", AGE, [99] * 5, 0),
        ("age", AGE, [999], 0),
        ("q", SCALE, [9, 9, 9], 0),
        ("q", SCALE, [120] * 4, 0),
        ("ozone", OZONE, [-200], 0),
        ("ozone", OZONE * 3, [9999] * 3, 0),
        ("wind", AGE * 4.5, [999] * 3, 3),
        ("signal", -AGE, [-99] * 5, 0),
        ("price", AGE, [999] * 3, 0),
        ("amount", AGE, [-200] * 3 + [-999, 999], 0),
        ("plan", np.array([5, 10, 15])[SCALE % 3], [99] * 9, 0),
        ("q", SCALE[:4], [99], 0),
    ],
)
def test_which_numbers_are_codes(name, values, added, n_missing):
    frame = pd.DataFrame({name: np.concatenate([values, added])})
    frame["other"] = np.arange(len(frame)) * 0.37 % 1
    prepared = shared.prepare(shared.read(frame, {}), {})
    assert prepared.missing.get(name, 0) == n_missing
    assert any("keep_codes" in note for note in prepared.notes) == bool(n_missing)
    assert not shared.prepare(shared.read(frame, {"keep_codes": True}), {}).missing


@pytest.fixture
def survey():
    clean = pd.DataFrame(np.random.default_rng(1).integers(1, 6, (90, 3)), columns=list("abc"))
    clean = clean.astype(float)
    clean.loc[::11, "a"] = clean.loc[3::17, "b"] = np.nan
    return clean.fillna(99), clean


def test_a_model_treats_new_rows_alike(survey, tmp_path):
    coded, clean = survey
    result, expected = sh.cluster_table(coded, 3), sh.cluster_table(clean, 3)
    pd.testing.assert_frame_equal(result.centers, expected.centers)
    sh.save(result, tmp_path / "model.npz")
    new = pd.DataFrame({"a": [99], "b": [2], "c": [-999]})
    found = sh.predict_table(tmp_path / "model.npz", new)
    assert found.distances == sh.predict_table(expected, new.assign(a=None, c=None)).distances
    assert sh.predict_table(result, new, keep_codes=True).distances > 50


def test_a_streamed_table_has_the_same_codes(survey, tmp_path, monkeypatch):
    survey[0].to_csv(path := tmp_path / "t.csv", index=False)
    monkeypatch.setattr(spans, "SPAN_ROWS", 16)
    streamed = shared.prepare(shared.read(path, {}, budget=MemoryBudget(0)), {})
    assert streamed.table.is_stored
    in_memory = shared.prepare(shared.read(survey[1], {}), {})
    np.testing.assert_array_equal(streamed.rows.matrix[:], in_memory.rows.matrix)


def test_other_commands(survey):
    coded, clean = survey
    pd.testing.assert_frame_equal(sh.reduce_table(coded, 5).frame, sh.reduce_table(clean, 5).frame)
    np.testing.assert_array_equal(sh.find_outliers(coded).scores, sh.find_outliers(clean).scores)
    clean.loc[40, "c"] = 999
    assert sh.find_outliers(clean).ranking[0] == 40


def test_a_model_refuses_a_column_without_values(survey):
    clean = survey[1].assign(rare=np.where(np.arange(90) % 10, np.nan, np.arange(90) / 7))
    model = sh.cluster_table(clean, 2)
    assert (sh.predict_table(model, clean[1:3].assign(c=None)).labels >= 0).all()
    assert (sh.predict_table(model, clean[1:9]).labels >= 0).all()
    for fitted in model, sh.find_outliers(clean):
        for blank in None, "n/a":
            with pytest.raises(InputError, match="'c' has no value in any of the 3 rows"):
                sh.predict_table(fitted, clean[:3].assign(c=blank))


def test_missing_is_no_category():
    frame = pd.DataFrame({"x": [1.5, 2, 3, 4], "plan": ["a", "b", "Refused", "a"]})
    prepared = shared.prepare(shared.read(frame, {"missing": "refused"}), {"encode": "plan"})
    assert prepared.rows.preparation.names == ["x", "plan=a", "plan=b"]
    assert prepared.missing == {"plan": 1}


def test_phone_and_postal_numbers_and_survey_records_are_left_out():
    phones = 447_700_900_000 + AGE * 11
    frame = pd.DataFrame(
        {"Cell 2": phones, "Postal": OZONE * 9, "reach": [f"+{n}" for n in phones]}
    )
    frame = frame.assign(
        ResponseId="R", when=45_000.25 + AGE, Progress=AGE, mobile=AGE, phone_sales=phones
    )
    assert choose_columns(shared.read(frame, {})).used == ["mobile", "phone_sales"]


def test_places_take_letters_and_codes():
    frame = pd.DataFrame({"y": ["33 S", "35 S", "-999"], "x": ["70 W", "70 W", "-999"]})
    result = sh.cluster_places(frame, "y,x", 1)
    assert (result.names, result.labels.tolist()) == (["34.0°S 70.0°W"], [0, 0, -1])
