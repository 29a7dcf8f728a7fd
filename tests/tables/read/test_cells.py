"""Cells mean what their writer meant."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from numpy import nan

from steinhaus.base.errors import InputError
from steinhaus.tables import options as shared
from steinhaus.tables.prepare.categories import categories_of
from steinhaus.tables.read.dates import read_days
from steinhaus.tables.read.times import TimeOptions, read_times


def column_text(cells, name="x", sep=","):
    text = io.StringIO()
    rows = [(f"k{at}", cell, at * 7 % 5) for at, cell in enumerate(cells)]
    csv.writer(text, delimiter=sep).writerows([("key", name, "n"), *rows])
    return text.getvalue()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([" 1,250.00 ", " -   ", " 18.50 "], [1250, 0, 18.5]),
        ([" 18.50 ", " -   ", "-", " 7.00 "], [18.5, 0, nan, 7]),
        ([" $ -   ", " $-   ", " $12.00 ", " $-   "], [0, 0, 12, 0]),
        ([" 12,50 € ", " -   € ", " 3,00 € "], [12.5, 0, 3]),
        (["1,200", "(300)", "-", "n/a", "4.5"], [1200, -300, 0, nan, 4.5]),
        ([" 1,200 ", " - ", " 30 "], [1200, 0, 30]),
        (["21.5", "-", " - ", "19"], [21.5, nan, nan, 19]),
        ([" 1.5 ", " -   ", " 22  "], [1.5, nan, 22]),
        (["'-4.5", "3", "'+2", "'-$7"], [-4.5, 3, 2, -7]),
        (["33.5 S", "12.25 N", "1.5S", ""], [-33.5, 12.25, -1.5, nan]),
        (["70.5° W", "W 71°", "3,5°E"], [-70.5, -71, 3.5]),
        (["12°30'36\"S", "12° 30.6\u2032 N", "-0°30\u2032", "5°"], [-12.51, 12.51, -0.5, 5]),
        (["70.5 West", "3.25 east", "Ouest 1.5", "2.5° Oeste"], [-70.5, 3.25, -1.5, -2.5]),
        (["70.6693 W"], [-70.6693]),
        (["3", "4", "5 - Love it"], [3, 4, 5]),
        (["60 W", "40 W", "7.5 W"], [60, 40, 7.5]),
        (["1 - Never", "2", "3", "4 - Daily", "2"], [1, 2, 3, 4, 2]),
        (["1=Poor", "2=Fair", "3=Good", "9=Don't know"], [1, 2, 3, nan]),
        (["Not at all likely (0)", "7", "Extremely likely (10)"], [0, 7, 10]),
        (["3", "4", "5 Strongly agree", "n/a"], [3, 4, 5, nan]),
        (["1,5", "2", "3,5", "4,5", "5"], [1.5, 2, 3.5, 4.5, 5]),
        (["1", "1,3", "2,7", "3,3"], [1, 1.3, 2.7, 3.3]),
    ],
)
def test_values(read, cells, values):
    np.testing.assert_allclose(read(column_text(cells))["x"].numbers(), values)


def test_a_dash_can_be_declared_missing(read):
    content = column_text([" 1,250.00 ", " -   ", " $-  ", " 18.50 "])
    assert "A dash is 0" in read(content).notes[0]
    assert np.isnan(read(content, missing=["-"])["x"].values[1])


def test_the_letter_for_both_east_and_west_is_refused(read):
    with pytest.raises(InputError, match="row 2"):
        read(column_text(["3.70 O", "3.71 O", "3.72 O"], "lon"))["lon"].numbers()


def test_the_name_makes_a_letter_a_hemisphere(read):
    table = read(column_text(["60 W", "61 30 W", "59:15:00 W"], "Longitude"))
    assert table["Longitude"].numbers().tolist() == [-60, -61.5, -59.25]
    with pytest.raises(InputError, match="row 3"):
        read(column_text(["1°5'N", "1°75'N", "2°1'N"]))["x"].numbers()


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "1,2", "2,4", "3"],
        ["1", "2", "3", "2", "3,1,2"],
        ["1", "2", "3", "1;3", "2"],
        ["1, 2", "2, 3", "1", "3"],
        ["1 - North", "2 - South", "3 - East"],
        ["Store 1", "Store 2", "Store 3"],
        ["1 High Street", "2 High Street", "4 Low Road"],
    ],
)
def test_texts(read, cells):
    assert read(column_text(cells * 3))["x"].kind == "text"


def test_pairs_are_fractions_where_the_table_has_decimal_commas(read):
    cells = ["1", "2", "1,2", "2,3"]
    assert read(column_text(cells, sep=";"))["x"].numbers()[2] == 1.2
    assert read(column_text(cells), decimal=",")["x"].numbers()[2] == 1.2
    with pytest.raises(InputError, match=r"ticked options.*decimal"):
        read(column_text(cells))["x"].numbers()


def test_labelled_points_keep_their_words_as_categories(read):
    table = read("a,b\n" + "1 - Disagree,2 - Agree\n2 - Agree,2 - Agree\n" * 4)
    assert (table.names, len(table)) == (["a", "b"], 8)
    assert categories_of(table["a"])[1] == ["1 - Disagree", "2 - Agree"]


def test_exactly_one_guarding_apostrophe_goes(read):
    cells = ["'@ann", "''=1", "'\tx", "'tis", "o'-", "'-Kx"]
    table = read(column_text(cells, "'=name"))
    assert table["=name"].cells.to_pylist() == ["@ann", "'=1", "\tx", "'tis", "o'-", "-Kx"]


@pytest.mark.parametrize("word", ["-99.9", "-99,90", "-9.99e1", -99.9])
@pytest.mark.parametrize("form", ["csv", "float32", "float64", "text", "jsonl"])
def test_missing_compares_values(tmp_path, form, word):
    source = pd.DataFrame({"x": [1.5, -99.9, 4]})
    if form == "csv":
        (source := tmp_path / "t.csv").write_text("x;y\n1,5;1\n-99,900;2\n4;7\n")
    elif form == "jsonl":
        source.to_json(source := tmp_path / "t.jsonl", orient="records", lines=True)
    else:
        source = source.astype(str if form == "text" else form)
    table = shared.read(source, {"missing": word})
    np.testing.assert_array_equal(table["x"].numbers(), [1.5, nan, 4])
    assert not any("matched nothing" in note for note in table.notes)


def test_missing_says_what_matched_nothing():
    frame = pd.DataFrame({"x": [1, 0, 3], "y": ["2", "Refused", "4"]})
    frame["end"] = pd.to_datetime(["2024-01-05", "2199-12-31", "2024-03-01"])
    table = shared.read(frame, {"missing": [0, "refused", "2199-12-31", "-1"]}, ["learnt"])
    assert table.notes == ["Warning: missing matched nothing, as no cell is '-1'."]
    assert np.isnan(read_days(table["end"])[0]).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("cell", "zone", "utc"),
    [
        ("7/14/2024 9:30 PM EDT", None, "2024-07-15 01:30"),
        ("14.07.2024 21:30 MESZ", None, "2024-07-14 19:30"),
        ("Sun Jul 14 21:30:00 PDT 2024", None, "2024-07-15 04:30"),
        ("Sun Jul 14 2024 21:30:00 GMT+0530 (India Standard Time)", None, "2024-07-14 16:00"),
        ("2024-07-14T21:30+02:00[Europe/Paris]", None, "2024-07-14 19:30"),
        ("2024-07-14 21:30:00 -0700 PDT", None, "2024-07-15 04:30"),
        ("2024-01-14 21:30 CST", None, "2024-01-15 03:30"),
        ("2024-01-14 21:30 CST", "Asia/Shanghai", "2024-01-14 13:30"),
        ("2024-07-14 21:30 IST", "Asia/Kolkata", "2024-07-14 16:00"),
    ],
)
def test_named_zones(read, cell, zone, utc):
    table = read(column_text([cell] * 3))
    times = read_times(table["x"], table.row_numbers, TimeOptions(timezone=zone))
    assert times.instants[0] == pd.Timestamp(utc).timestamp()
    assert times.clock[0] % 86_400 == 21.5 * 3600


def test_a_decimal_point_elsewhere_makes_pairs_ticks(read):
    assert read('x,y\n1,0.5\n"3,1",2.5\n"2,12",1\n')["x"].kind == "text"


def test_the_only_labelled_answers_are_neither_header_nor_footer(read):
    rows = "".join(f"{2 + at % 3},{2 + at % 2}\n" for at in range(9))
    table = read("Q1,Q2\n1 - Never,5 - Very often\n" + rows + "5 - Always,\n")
    assert table["Q1"].numbers()[[0, -1]].tolist() == [1, 5]
