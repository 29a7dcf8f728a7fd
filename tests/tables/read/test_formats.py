import datetime
import decimal
import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import steinhaus as sh
from steinhaus.base.errors import InputError
from steinhaus.io.scratch import MemoryBudget
from steinhaus.tables.read import stored_types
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


def read_arff(tmp_path, attributes, rows):
    head = "".join(f"@Attribute\t{attribute}\n" for attribute in attributes)
    (path := tmp_path / "a.arff").write_text(f"@relation\tmy shop's\n{head}@DATA % rows\n{rows}")
    return read_table(path)


def test_arff_is_split_into_words_as_weka_does(tmp_path):
    attributes = ["n INTEGER [1, 10] % count", "'it\\'s' string", "size{S M,'X, L'}", "m real"]
    rows = "2.5 '?' S 1,\n\n% none\n-1,'50% \\'off\\'\\n'\t'X, L',?,{1} % end\n3,,M,\n{3 4},{1.0}\n"
    table = read_arff(tmp_path, attributes, rows)
    assert {column.name: column.cells.to_pylist() for column in table.columns} == {
        "n": [2.5, -1, 3, 0],
        "it's": ["?", "50% 'off'\n", None, None],
        "size": ["S", "X, L", "M", "S"],
        "m": [1, None, None, 4],
    }


def test_arff_dates_have_the_declared_order(tmp_path):
    attributes = ["a date dd/MM/yy", "b date \"MM/dd/yyyy 'at' h:mm a\""]
    table = read_arff(tmp_path, attributes, "01/02/24,'01/02/2024 at 3:05 PM'\n")
    assert [c.cells[0].as_py() for c in table.columns] == ["2024-02-01", "2024-01-02 15:05:00"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1", "line 6 has 1 values for 2"),
        ("one,a", "line 6 has 'one' for 'x', which takes numbers"),
        ("1,c", "line 6 has 'c' for 'k'"),
        ("1,'a", "line 6 has a quote"),
        ("{2 1}", "line 6 has '2', which is no attribute's index"),
        ("1,a,{5}", "line 6 gives its row the weight '5'"),
    ],
)
def test_a_bad_row_of_arff_is_named(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        read_arff(tmp_path, ["x numeric", "k {a,b}"], f"1,a\n{row}\n")


@pytest.mark.parametrize(
    ("mark", "name"),
    [
        ("_delta_log/0.json", "Delta Lake"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("snapshot/snapshot-1", "Paimon"),
    ],
)
def test_a_table_with_a_log_is_no_plain_folder(tmp_path, mark, name):
    (part := tmp_path / "lake/sales/data/year=2024").mkdir(parents=True)
    FRAME[["x"]].dropna().to_parquet(part / "a.parquet")
    assert len(read_table(tmp_path / "lake")) == 2
    (log := tmp_path / "lake/sales" / mark).parent.mkdir()
    log.touch()
    for folder in part, *part.parents[:3]:
        for use in read_table, sh.KMeans(1).fit:
            with pytest.raises(InputError, match=f"sales' is an? {name} table"):
                use(folder)
    assert len(read_table(part / "a.parquet")) == 2


def test_int96_times_keep_their_year(tmp_path):
    times = [datetime.datetime(1, 1, 1), datetime.datetime(2999, 5, 6, 7, 8, 9, 10), None]
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"at": times}), path, use_deprecated_int96_timestamps=True)
    assert read_table(path)["at"].cells.to_pylist() == times


@pytest.mark.parametrize("is_stored", [False, True])
def test_periods_are_spelt_and_durations_are_seconds(tmp_path, is_stored):
    waits = pd.to_timedelta(["90s", None, "2 days"])
    source = pd.DataFrame(
        {
            "quarter": pd.PeriodIndex(["2021Q4", None, "1969Q1"], freq="Q"),
            "coarse": waits.as_unit("s"),
            "fine": waits.as_unit("ns"),
        }
    )
    if is_stored:
        source.to_parquet(source := tmp_path / "a.parquet")
    table = read_table(source)
    assert table["quarter"].cells.to_pylist() == ["2021Q4", None, "1969Q1"]
    for name in "coarse", "fine":
        np.testing.assert_array_equal(table[name].numbers(), [90, np.nan, 172_800])
    assert table.notes == ["Durations are in seconds: 'coarse', 'fine'."]


@pytest.mark.parametrize(
    ("zone", "winter", "summer"),
    [
        ("UTC", "12:00:00.000Z", "12:00:00.250Z"),
        ("America/St_Johns", "08:30:00.000-0330", "09:30:00.250-0230"),
        ("+05:45", "17:45:00.000+0545", "17:45:00.250+0545"),
    ],
)
def test_zoned_times_need_no_database_of_the_system(tmp_path, monkeypatch, zone, winter, summer):
    instants = np.array(["2024-01-15T12", "NaT", "2024-07-15T12:00:00.25"], "M8[ms]")
    times = pa.array(instants).cast(pa.timestamp("ms", zone))
    pq.write_table(pa.table({"at": times}), path := tmp_path / "a.parquet")
    monkeypatch.setattr(stored_types, "_arrow_knows_zone", lambda zone: False)
    column = read_table(path)["at"]
    assert column.kind == "date"
    assert column.cells.to_pylist() == [f"2024-01-15 {winter}", None, f"2024-07-15 {summer}"]


def test_parquet_is_unnested_at_any_depth(tmp_path):
    rows = [{"user": {"home": {"at": {"lat": 1.5}}, "age": 3}}, {"user": {"age": 4}}, {}]
    pq.write_table(pa.Table.from_pylist(rows), path := tmp_path / "a.parquet")
    table = read_table(path)
    np.testing.assert_array_equal(table["user.home.at.lat"].numbers(), [1.5, np.nan, np.nan])
    np.testing.assert_array_equal(table["user.age"].numbers(), [3, 4, np.nan])


@pytest.mark.parametrize(
    "content",
    [
        '{"a": 1}\n{"a": "' + "x" * 2**22 + '"}\n',
        '{"a": 1}\n[\n' + '{"a": 1},\n' * 2**19 + "{}]",
        json.dumps({"a": dict.fromkeys(range(9000), 1)}),
    ],
    ids=["line", "array", "keys"],
)
def test_json_that_exceeds_the_budget_is_refused(tmp_path, content):
    (path := tmp_path / "a.jsonl").write_text(content)
    with pytest.raises(InputError, match="more than memory leaves; write one row as one object"):
        read_table(path, None, MemoryBudget(10**7, is_strict=True))
