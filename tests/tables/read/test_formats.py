import datetime
import decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest

from steinhaus.base.errors import InputError
from steinhaus.tables.read.reader import read_table
from steinhaus.tables.store.table import ReadOptions

FRAME = pd.DataFrame(
    {
        "zip": ["00123", "04109", "99999"],
        "x": [1.234, np.nan, -3.0],
        "day": [datetime.date(2024, 1, day) for day in (1, 2, 31)],
        "member": [True, False, True],
    }
)
WRITERS = {
    "xlsx": lambda path: FRAME.to_excel(path, index=False, engine="openpyxl"),
    "parquet": FRAME.to_parquet,
    "jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True, date_format="iso"),
    "json": lambda path: FRAME.to_json(path, orient="records", indent=2, date_format="iso"),
}


def save_workbook(path, **sheets):
    workbook = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


@pytest.mark.parametrize("suffix", WRITERS)
def test_formats_agree(tmp_path, suffix):
    WRITERS[suffix](path := tmp_path / f"table.{suffix}")
    table = read_table(path)
    assert [column.kind for column in table.columns] == ["number", "number", "date", "text"]
    assert table["zip"].cells.to_pylist() == FRAME["zip"].tolist()
    np.testing.assert_array_equal(table["x"].numbers(), FRAME["x"])


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "jsonl"])
def test_cut_off_files_are_refused(tmp_path, suffix):
    WRITERS[suffix](path := tmp_path / f"table.{suffix}")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="not valid"):
        read_table(path)


def test_the_data_sheet_is_found_or_asked_for(tmp_path):
    data = [["Report"], [], [None, "a", "b"], *([None, at, at * at] for at in range(9))]
    path = save_workbook(tmp_path / "a.xlsx", About=[["Made in"], [2024]], Empty=[], Data=data)
    table = read_table(path)
    assert (table.names, table.row_numbers[0]) == (["a", "b"], 4)

    path = save_workbook(tmp_path / "b.xlsx", May=data, June=data[:-1])
    with pytest.raises(InputError, match=r"'May', 'June'.*with sheet"):
        read_table(path)
    assert len(read_table(path, ReadOptions(sheet="june"))) == 8
    assert len(read_table(path, ReadOptions(sheet="1"))) == 9


def test_stored_numbers_keep_their_point_beside_text_with_commas(tmp_path):
    rows = [["stored", "typed"], [1.234, "2,5"], [5.678, "1.000,5"]]
    table = read_table(save_workbook(tmp_path / "a.xlsx", Data=rows))
    assert table["stored"].numbers().tolist() == [1.234, 5.678]
    assert table["typed"].numbers().tolist() == [2.5, 1000.5]


def test_json_lines_with_nesting_and_mixed_types(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(
        '{"id": 9007199254740993, "x": 1.5, "at": {"lat": 3}, "tags": ["a"]}\n'
        '{"x": "n/a", "at": {"lat": 4}}\n{"x": "7"}\n'
    )
    table = read_table(path)
    assert table["id"].cells[0].as_py() == "9007199254740993"
    assert table["tags"].kind == "text"
    np.testing.assert_array_equal(table["x"].numbers(), [1.5, np.nan, 7])
    np.testing.assert_array_equal(table["at.lat"].numbers(), [3, 4, np.nan])


def test_npy(tmp_path):
    np.save(path := tmp_path / "a.npy", np.arange(6, dtype=">f2").reshape(3, 2))
    assert read_table(path)["column_2"].numbers().tolist() == [1, 3, 5]
    np.save(path, np.array([{"runs": "code"}]), allow_pickle=True)
    with pytest.raises(InputError, match="not valid"):
        read_table(path)
    np.save(path, np.zeros((2, 2, 2)))
    with pytest.raises(InputError, match="one row per item"):
        read_table(path)


@pytest.mark.parametrize(
    "rows",
    [
        "1.5,2,'2024-01-31',0\n?,1,'2024-02-01',1\n",
        "{0 1.5,1 2,2 '2024-01-31'}\n{0 ?,2 '2024-02-01',3 1}\n",
    ],
)
def test_arff(tmp_path, rows):
    (path := tmp_path / "a.arff").write_text(
        "% about\n@RELATION r\n@attribute 'x y' numeric\n@attribute grade {1,2}\n"
        f'@attribute day date "yyyy-MM-dd"\n@attribute flag {{0,1}}\n@data\n{rows}'
    )
    table = read_table(path)
    assert [column.kind for column in table.columns] == ["number", "text", "date", "number"]
    np.testing.assert_array_equal(table["x y"].numbers(), [1.5, np.nan])
    assert table["grade"].cells.to_pylist() == ["2", "1"]
    assert table["flag"].numbers().tolist() == [0, 1]


def test_frame_types():
    frame = pd.DataFrame(
        {
            0: pd.array([1, None], "Int64"),
            "money": [decimal.Decimal("1.50"), decimal.Decimal(2)],
            "mixed": [1.234, "2"],
            "code": pd.Categorical([1, 2]),
            "band": pd.cut([1, 9], 2),
            "nothing": [None, None],
            "endless": [1, np.inf],
        }
    )
    table = read_table(frame)
    kinds = [column.kind for column in table.columns]
    assert kinds == ["number", "number", "number", "text", "text", "empty", "number"]
    assert table["mixed"].numbers().tolist() == [1.234, 2]
    with pytest.raises(InputError, match="infinite in row 2"):
        table["endless"].numbers()


@pytest.mark.parametrize(
    ("name", "rows", "columns", "column", "first"),
    [
        ("EastWestAirlines.xlsx", 3999, 12, "Balance", 28143),
        ("btw17_strukturdaten_cp1252.csv", 316, 52, "Fläche am 31.12.2015 (km²)", 2128.1),
        ("btw21_strukturdaten_utf8bom.csv", 316, 52, "Fläche am 31.12.2019 (km²)", 2124.3),
        ("cdnow_sample.txt", 6919, 5, "column_5", 29.33),
        ("copenhagen_calls.csv", 3600, 4, "duration", 121),
        ("corel5k-test-sparse.arff", 500, 873, "Cluster1", 0),
        ("credit-g.arff", 1000, 21, "credit_amount", 1169),
        ("labor.arff", 57, 17, "working-hours", 40),
        ("mall_customers.csv", 200, 5, "Age", 19),
        ("nsl_kdd_attack_types.csv", 24, 2, None, None),
        ("nsl_kdd_field_names.csv", 41, 2, None, None),
        ("nsl_kdd_test.csv.gz", 22544, 43, "column_43", 21),
        ("nsl_kdd_train_20percent.csv.gz", 25192, 43, "column_5", 491),
        ("online_retail_slice.csv.gz", 52338, 8, "UnitPrice", 1.95),
        ("penguins_raw.csv", 344, 17, "Body Mass (g)", 3750),
        ("sacramento_crime_2006_01.csv", 7584, 8, "longitude", -121.391),
        ("telecom_churn.csv", 2666, 20, "Total_Day_Minutes", 265.1),
        ("vehicle_claims_fraud.csv.gz", 15420, 33, "Age", 21),
        ("wholesale_customers.csv", 440, 8, "Fresh", 12669),
    ],
)
def test_public_tables(data_dir, name, rows, columns, column, first):
    table = read_table(data_dir / "tables" / name)
    assert (len(table), len(table.columns)) == (rows, columns)
    assert table.subtotals.sum() == (17 if name.startswith("btw") else 0)
    if column:
        assert table[column].numbers()[0] == first
