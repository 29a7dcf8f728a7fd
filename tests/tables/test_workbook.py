import datetime as dt
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import steinhaus as sh
from steinhaus.base.errors import InputError
from steinhaus.tables import workbook
from steinhaus.tables.store.table import Dialect
from steinhaus.tables.write import write_table


def sheets(path):
    return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(path)}


def written(tmp_path, cells, dialect=None):
    write_table(tmp_path / "t.xlsx", {"a": pa.chunked_array([cells])}, dialect or Dialect())
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert not any(cell.data_type == "f" or cell.hyperlink for (cell,) in sheet.rows)
    return [sheet.cell(row + 2, 1).value for row in range(len(cells))]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2.5", "", "1,234.5"], [1, -2.5, None, 1234.5]),
        (["3", "about 4", "NA", "5"], [3, "about 4", "NA", 5]),
        (["$12.50", "$1,000.00"], [12.5, 1000]),
        (["12%", "7.5%"], [0.12, 0.075]),
        (
            ["2024-01-31", "", "1999-12-01"],
            [dt.datetime(2024, 1, 31), None, dt.datetime(1999, 12, 1)],
        ),
        (["31.01.2024 13:05"], [dt.datetime(2024, 1, 31, 13, 5)]),
        (["2024-01-31", "1850-06-01"], [dt.datetime(2024, 1, 31), "1850-06-01"]),
        ([dt.date(2020, 2, 29)], [dt.datetime(2020, 2, 29)]),
        ([1.5, np.nan, np.inf, None], [1.5, None, "inf", None]),
        (pa.array([0.1], pa.float32()), [0.1]),
        ([True, False, None], [True, False, None]),
        ([2**53 + 1, 7], ["9007199254740993", "7"]),
    ],
)
def test_numbers_and_dates_are_stored_as_such(tmp_path, cells, expected):
    assert written(tmp_path, cells) == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["00042", "12345"],
        ["4111111111111111", "5"],
        ["+49 170 123 456", "+49 171 654 321"],
        ["12 kg", "7 kg"],
        ["01/02/2024", "03/04/2024"],  # either order
        ["2024-01-31 10:00:00+02:00", "2024-01-31T10:00:00Z"],
        ["=1+1", "@SUM(A1)", "-x", "{=A1}", "https://example.org", "mailto:a@example.org"],
        ["<r></r></is><f>1</f><is><r></r>", "<r><t>a</t></r>", " a & b ", "two\nlines", "売上"],
    ],
)
def test_text_and_what_a_number_would_damage_stay_text(tmp_path, cells):
    assert written(tmp_path, cells) == cells


def test_the_decimal_mark_is_the_tables(tmp_path):
    assert written(tmp_path, ["1.234", "2.000"], Dialect(";", ",")) == [1234, 2000]
    assert written(tmp_path, ["1,5", "2"], Dialect(";", ",")) == [1.5, 2]


def test_a_cell_that_is_too_long_is_refused_and_not_cut(tmp_path):
    with pytest.raises(InputError, match="32,767 characters"):
        written(tmp_path, ["x" * 40_000])


@pytest.fixture
def customers(tmp_path):
    rng, group = np.random.default_rng(0), np.arange(90) % 3
    columns = {"id": [f"{at:05}" for at in range(90)], "=note": "=cmd()"}
    columns |= {"spend": rng.normal(100 + 100 * group, 5).round(2), "age": 20 + 20 * group}
    pd.DataFrame(columns).to_csv(tmp_path / "customers.csv", index=False)
    return tmp_path / "customers.csv"


@pytest.mark.parametrize("memory", ["auto", 1000])
def test_excel_holds_the_rows_the_profiles_and_the_tree(customers, tmp_path, memory):
    out = tmp_path / "out"
    result = sh.cluster_table(customers, 3, value="spend", excel=True, out=out, memory=memory)
    book = pd.read_excel(out / "clusters.xlsx", None, dtype={"id": object}, engine="openpyxl")
    rows, profiles, tree = book["Rows"], book["Profiles"], book["Tree"]
    text = pd.read_csv(out / "clustered.csv", dtype={"id": object})
    pd.testing.assert_frame_equal(rows.drop(columns="=note"), text.drop(columns="'=note"))
    assert set(rows["=note"]) == {"=cmd()"}
    sums = rows.groupby("cluster")["spend"].sum()
    assert profiles["segment"].tolist() == [*result.names, "all rows"]
    assert profiles["share of spend"].tolist() == pytest.approx([*sums / sums.sum(), 1])
    assert profiles["age (mean)"][:3].tolist() == rows.groupby("cluster")["age"].mean().tolist()
    assert tree.iloc[-1][["rows", "agreement"]].tolist() == [90, 1]
    assert sorted(tree["segment"][:-1]) == sorted(result.names)


def test_each_file_of_rows_may_be_a_workbook(customers, tmp_path):
    model = sh.cluster_table(customers, 3)
    sh.predict_table(model, customers, out=tmp_path / "p.xlsx")
    sh.reduce_table(customers, 3, out=tmp_path / "r.xlsx")
    sh.rollup_events(customers, "id", amount="spend", out=tmp_path / "e.XLSX")
    assert [row[4] for row in sheets(tmp_path / "p.xlsx")["Rows"][1:]] == model.labels.tolist()
    assert len(sheets(tmp_path / "r.xlsx")["Rows"]) == 4
    assert sheets(tmp_path / "e.XLSX")["Rows"][1][:2] == ("00000", 1)
    assert zipfile.is_zipfile(tmp_path / "e.XLSX")


def test_a_workbook_may_stand_for_the_folder(tmp_path):
    rows = pd.DataFrame(
        {"id": [*"abcdef"], "lat": [1, 2, 1, 50, 51, 52], "lon": [3, 4, 3, 9, 8, 9]}
    )
    first = sh.cluster_table(rows, 2, out=tmp_path / "a.xlsx")
    assert list(sheets(tmp_path / "a.xlsx")) == ["Rows", "Profiles", "Tree"]
    sh.cluster_table(
        rows[1:], like=first, previous=tmp_path / "a.xlsx", id="id", out=tmp_path / "b.xlsx"
    )
    movements = sheets(tmp_path / "b.xlsx")["Movements"]
    assert [row[-1] for row in movements[1:]] == ["stayed"] * 5 + ["left"]
    sh.cluster_places(rows, "lat,lon", 2, out=tmp_path / "c.xlsx")
    assert list(sheets(tmp_path / "c.xlsx")) == ["Rows", "Profiles"]
    with pytest.raises(sh.InputError, match="edit writes several files"):
        sh.edit_model(first, rename="0=Near", out=tmp_path / "d.xlsx")
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["a.xlsx", "b.xlsx", "c.xlsx"]


def test_the_same_table_gives_the_same_bytes(tmp_path):
    contents = {(written(tmp_path, ["a"]), (tmp_path / "t.xlsx").read_bytes())[1] for _ in "12"}
    assert len(contents) == 1


def test_too_many_rows_are_refused_before_the_fit(customers, tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_ROWS", 89)
    steps = []
    with pytest.raises(InputError, match="holds 89 rows, but this table has 90"):
        sh.cluster_table(customers, excel=True, out=tmp_path / "out", progress=steps.append)
    assert not any(step.startswith(("Choosing", "Clustering")) for step in steps)
    assert not (tmp_path / "out").exists()


def test_excel_needs_a_folder(customers):
    with pytest.raises(InputError, match="add out"):
        sh.cluster_table(customers, excel=True)
