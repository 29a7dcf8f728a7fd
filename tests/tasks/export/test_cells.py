"""The query reads each cell as `predict` does, whatever the column's type."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import steinhaus as sh
from steinhaus.tables.prepare.preparation import CategoryFeature, Preparation
from steinhaus.tables.read.dates import read_days as days_in_python
from steinhaus.tables.read.reader import read_table
from steinhaus.tasks.export.cells import CellReader
from steinhaus.tasks.export.dates import read_days
from steinhaus.tasks.export.engines import ENGINES
from steinhaus.tasks.export.rows import _read, table_row
from steinhaus.tasks.export.steps import Steps
from tests.tasks.export.databases import predicted

BAD = 1e300
on_one_database = settings(
    max_examples=10, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)


def read(database, cells, how, kind="TEXT", missing=(), decimal="."):
    """What the reader makes of each cell."""
    database.load(pd.DataFrame({"c": pd.Series(cells, dtype=object)}), types={"c": kind})
    steps = Steps(ENGINES[database.name])
    value = how(CellReader(steps, missing, decimal), "src.c")
    if database.name == "sqlite":  # all digits of the value must pass through JSON
        value = steps.let("v", f"CASE WHEN {value} IS NOT NULL THEN QUOTE({value}) END")
    query = steps.select("t", value, lambda name: [f"{name} AS v"])
    return database.run(f"SELECT place, v FROM ({query}) AS q").v.tolist()


def test_numbers_in_text(database):
    numbers = {" 12 ": 12, "-.5\r": -0.5, "+3.": 3, "1E3": 1000, "2.5e-03": 0.0025, "007": 7}
    numbers |= {"$1,234,567.50": 1234567.5, "12 €": 12, "50%": 0.5, "25 %": 0.25, "(8)": -8}
    numbers |= dict.fromkeys([None, "", " ", "NA", "n/a", "NaN", "?", "\\N", "Refused", "-1.0"])
    numbers |= dict.fromkeys(
        ["abc", "1,5", "0,125", "1.2.3", "12 kg", "1 2", "e", "$", "0x1F"], BAD
    )
    assert read(database, list(numbers), CellReader.number, missing=["refused", "-1"]) == list(
        numbers.values()
    )


def test_a_decimal_comma_applies_only_to_text(database):
    cells = ["1.234", "1.234,5", "0,125", "k.A.", "1.5"]
    assert read(database, cells, CellReader.number, decimal=",") == [1234, 1234.5, 0.125, None, BAD]
    for kind in "DOUBLE PRECISION", "DECIMAL(9, 3)":
        assert read(database, [1.234, None], CellReader.number, kind, decimal=",") == [1.234, None]
    assert read(database, [True, False], CellReader.number, "BOOLEAN") == [1, 0]


def test_the_model_knows_the_decimal_mark_of_its_table(database, tmp_path):
    (tmp_path / "t.csv").write_text("a;b\n1.100;0,5\n1.200;0,7\n900;0,6\n2;0,5\n3;0,6\n")
    sh.save(sh.cluster_table(tmp_path / "t.csv", 2, columns=["a"]).model, tmp_path / "model.npz")
    assert database.labels(tmp_path / "model.npz", pd.DataFrame({"a": ["1.150", "1,15"]})) == [0, 1]


def test_a_row_that_predict_would_refuse_gets_no_label(database):
    rows = pd.DataFrame({"a": [1.0, 2, 8, 9], "b": [1.0, 2, 8, 9]})
    model = sh.cluster_table(rows, 2, columns=["a", "b"]).model
    cells = pd.DataFrame({"a": ["oops", "inf", "1e200", "1e999", ""], "b": "9"})
    assert database.labels(model, cells) == [None] * 4 + predicted(model, cells[4:])


def category_of(*categories, **more):
    return lambda reader, cell: reader.category(
        cell, CategoryFeature("c", list(categories), **more)
    )


def test_categories_ignore_case_and_spaces_but_not_accents(database):
    known = "New York", "Straße", "café", "cafe", "ΟΔΟΣ", "Съешь же ещё этих мягких булок", "a\\b"
    cells = {" NEW \t  york. ": 0, "new\xa0york": 0, "newyork": 7, "STRASSE": 1, "straße": 1}
    cells |= {"CAFÉ": 2, "cafe\u0301": 2, "Cafe": 3, "οδος": 4, known[5].upper(): 5, "A\\B": 6}
    cells |= {"": None, None: None, "...": None, "N/A": None, "NA": 7}
    assert read(database, list(cells), category_of(*known, blanks=["n/a"])) == list(cells.values())


def test_a_collation_has_no_say(database):
    if database.name == "postgres":
        locale = "provider = icu, locale = 'und-u-ks-level1', deterministic = false"
        database.cursor.execute(f"CREATE COLLATION pg_temp.loose ({locale})")
    collations = {"sqlite": "NOCASE", "duckdb": "NOCASE.NOACCENT", "postgres": "pg_temp.loose"}
    kind = f"TEXT COLLATE {collations.get(database.name, 'latin1_swedish_ci')}"
    cells = ["Rosé", "ROSE", "xy z", "rosè"]
    assert read(database, cells, category_of("rose", "rosé", "XY Z"), kind) == [1, 0, 2, 3]


def test_categories_in_typed_columns(database):
    codes = category_of("2", "10", "1.5")
    assert read(database, [10, 2, 7, None], codes, "INTEGER") == [1, 0, 3, None]
    assert read(database, [10.0, 1.5], codes, "DECIMAL(5, 2)") == [1, 2]
    assert read(database, ["10.0", "other", ""], codes) == [1, 3, None]
    assert read(database, ["ab"], category_of("x", "AB"), "CHAR(9)") == [1]
    for words in ("No", "Yes"), ("False", "True"):
        assert read(database, [True, False, None], category_of(*words), "BOOLEAN") == [1, 0, None]


WORDS = st.text("aAbXyY .'\"\\%_$({;-\t\néÉßİ\u0131Σςж😀中", min_size=1, max_size=5)


@on_one_database
@given(known=st.lists(WORDS, min_size=2, max_size=6), others=st.lists(WORDS, max_size=20))
def test_any_categories(database, known, others):
    feature = CategoryFeature("c", [word for word in known if word.strip(" .\t\n")] + ["word"])
    cells = [
        *known,
        *others,
        *(f" {w.upper()}" for w in known),
        *map(str.lower, known),
        *["word"] * 60,
    ]
    expected = feature.read(read_table(pd.DataFrame({"c": cells, "d": 1}))["c"])[:]
    found = read(database, cells, lambda reader, cell: reader.category(cell, feature))
    np.testing.assert_array_equal(np.array(found, float), expected)


def test_ordered_answers(database):
    def answer_of(points):
        return lambda reader, cell: reader.answer(cell, points)

    scale = answer_of({"Disagree": 1, "Neutral": 2, "Agree": 3})
    assert read(database, ["AGREE.", "disagree", "Don't know", ""], scale) == [3, 1, None, None]
    assert read(database, [3, 1, 9], scale, "INTEGER") == [3, 1, None]
    ages = answer_of({"<18": 1, "18-24": 2, "25+": 3})
    assert read(database, ["18-24", "12", "20", "70"], ages) == [2, 1, 2, 3]
    counts = answer_of({"0": 0, "1": 1, "2+": 2})
    assert read(database, ["1.0", "2+", "5", "0"], counts) == [1, 2, 2, 0]


def read_as_fitted(database, training, cells, decimal="."):
    """What the query reads in these cells, with a model of the training cells."""
    model = sh.cluster_table(pd.DataFrame({"c": training * 5}), 2, columns=["c"]).model
    (feature,) = model.preparation.features
    return read(database, cells, lambda reader, c: _read(reader, c, feature), decimal=decimal)


@pytest.mark.parametrize(
    ("training", "expected"),
    [
        (["$5", "$1,200.50", "70"], {"-": 0, " $ -  ": 0, "\u2013": 0, "($3)": -3, "--": None}),
        ([" 1,200.00 ", "(5.00)", "7"], {" -   ": 0, "(2.50)": -2.5}),
        (["5", "-", "70"], {"-": None, "6": 6}),
        (["12 kg", "7 kg", "1.5 kg"], {"3 kg": 3, "4kg": 4, "-": None, "5 lb": BAD, "6 g": BAD}),
        (["12 m²", "72 m²", "30 m²"], {"22 m²": 22, "missing": None}),
        (["-4 °C", "7 °C", "9 °C"], {"-1.5 °C": -1.5}),
        (["CHF 12", "CHF 7", "9"], {"CHF 1,000": 1000, "CHF -": 0}),
        (["12%", "7%", "9%"], {"50%": 0.5}),
        (
            ["1 - Disagree", "2", "3 - Agree", "9 - Don't know"],
            {"3 - agree": 3, "1 - Disagree": 1, "2": 2, "9 - Don't know": None, "4 - Yes": BAD},
        ),
    ],
)
def test_numbers_as_the_training_column_wrote_them(database, training, expected):
    assert read_as_fitted(database, training, list(expected)) == list(expected.values())


def test_a_unit_beside_a_decimal_comma(database):
    training = ["1,5 Std.", "2,25 Std.", "7 Std."]
    assert read_as_fitted(database, training, ["3,5\xa0Std."], decimal=",") == [3.5]


def test_an_answer_that_the_model_never_saw_is_placed_or_gets_no_label(database):
    agreement = ["Disagree", "Neutral", "Agree"]
    cells = {"Strongly agree": 3, "Somewhat disagree": 1.5, "Neither agree nor disagree": 2}
    cells |= {"I fully agree": BAD, "Other": None, "Don't know": None}
    assert read_as_fitted(database, agreement, list(cells)) == list(cells.values())
    often = ["Never", "Sometimes", "Often"]
    assert read_as_fitted(database, often, ["Always", "3 times a week"]) == [3, BAD]
    ages = ["18-24", "25-34", "35+"]
    assert read_as_fitted(database, ages, ["25-29", "Refused"]) == [BAD, None]


ISO = ["2024-02-29", "1900-03-01 00:00:01.5", "2024-01-31T09:30:00Z", "1969-12-31 23:59+05:30"]
ISO += ["2000-12-31T23:59:59.25-0800", "2024/3/5", "2024-07", "2024-01-31 09:30:00 UTC", "NaT", ""]
NAMED = ["14-Oct-2024", "August 3, 2021 4:05 PM", "3. Mai 2020", "Sep 2019", "1 Jan 99 12:00 am"]


@pytest.mark.parametrize(
    "cells",
    [
        ISO,
        NAMED,
        ["1/13/06 0:00", "1/2/69 12:30 PM EST", "12/31/2024"],
        ["13.02.2024", "1.2.24 7:05"],
    ],
)
def test_dates_in_text(database, cells):
    days, pattern = days_in_python(read_table(pd.DataFrame({"c": cells, "d": 1}))["c"])
    found = read(database, cells, lambda reader, cell: read_days(reader, cell, pattern))
    np.testing.assert_allclose(np.array(found, float), days[:], rtol=0, atol=1e-10)


def test_what_is_no_date(database):
    cells = ["2023-02-29", "2024-13-01", "2024-01-00", "01/02/2024", "soon", "2024-01-31 25:00"]
    cells += ["2024-01-31 09:30 Mars", "2024", "12:30", "2024-01-31 or later", "1e200-1e200-1e200"]
    found = read(database, cells, lambda reader, cell: read_days(reader, cell, "ISO8601"))
    assert found == [BAD] * len(cells)


def test_typed_dates_in_any_session(database):
    def days(reader, cell):
        return read_days(reader, cell, "%d/%m/%Y")

    if database.name == "postgres":
        database.cursor.execute("SET DateStyle = 'SQL, MDY'; SET TimeZone = 'Asia/Kolkata'")
    assert read(database, ["1970-02-01", None], days, "DATE") == [31, None]
    assert read(database, ["1970-01-03 06:00:00"], days, "TIMESTAMP") == [2.25]
    if database.name != "mysql":
        assert read(database, ["1970-01-03 07:00:00+01"], days, "TIMESTAMPTZ") == [2.25]


@on_one_database
@given(seed=st.integers(0, 2**32), width=st.integers(2, 11), missing=st.sampled_from([0.1, 0.6]))
def test_estimates_of_missing_numbers(database, seed, width, missing):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(60, 2)) @ rng.normal(size=(2, width)) + rng.normal(size=(60, width))
    rows = pd.DataFrame(values).add_prefix("c").mask(rng.random(values.shape) < missing)
    rows = rows.assign(copy=rows.c0 * 2 + 1).dropna(how="all")
    preparation: Preparation = sh.cluster_table(rows, 2, columns=list(rows)).model.preparation
    at = seed % len(preparation.columns)

    database.load(rows)
    steps = Steps(ENGINES[database.name])
    cells = [f"src.{name}" for name in preparation.columns]
    value = table_row(CellReader(steps, (), "."), cells, preparation, "fill").matrix[at]
    found = database.run(steps.select("t", value, lambda name: [name])).iloc[:, -1]
    expected = preparation.apply(read_table(rows)).matrix[:][:, at]
    np.testing.assert_allclose(found.to_numpy(float), expected, atol=1e-11)
