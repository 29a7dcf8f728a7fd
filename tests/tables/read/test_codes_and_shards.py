import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from steinhaus.io.scratch import MemoryBudget
from steinhaus.tables.prepare.ordered import _stored_points
from steinhaus.tables.read.reader import read_table
from steinhaus.tables.store.table import ReadOptions


@pytest.mark.parametrize(
    ("cells", "missing", "expected"),
    [
        (["$12.50", "-", "\u2013", "$3.00"], (), [12.5, 0, 0, 3]),
        (["12.50 €", "-", "3.00 €"], (), [12.5, 0, 3]),
        (["$12.50", "-", "$3.00"], ("-",), [12.5, np.nan, 3]),
        (["12.50", "-", "3.00"], (), [12.5, np.nan, 3]),
        (["12.5%", "-1.0%", "-100%"], ("-1",), [0.125, np.nan, -1]),
    ],
)
def test_dashes_and_codes_follow_the_unit(tmp_path, cells, missing, expected):
    path = tmp_path / "table.csv"
    path.write_text("a,b\n" + "".join(f"7,{cell}\n" for cell in cells), encoding="utf-8")
    assert_array_equal(
        read_table(path, ReadOptions(missing=missing)).columns[1].numbers(), expected
    )


def test_a_folder_of_shards_is_one_table(tmp_path):
    X = np.random.default_rng(0).normal(size=(9, 3))
    np.save(tmp_path / "part2.npy", X[:4])
    np.save(tmp_path / "part10.npy", X[4:])
    assert_array_equal([column.numbers() for column in read_table(tmp_path).columns], X.T)


def test_a_streamed_file_keeps_the_order_of_its_categories(tmp_path):
    order = ["tin", "bronze", "silver", "gold"]
    medals = pd.Categorical(["gold", "tin", None, "silver", "bronze"] * 8000, order, ordered=True)
    pd.DataFrame({"medal": medals}).to_parquet(tmp_path / "a.parquet", row_group_size=9000)
    column = read_table(tmp_path / "a.parquet", budget=MemoryBudget(2**20)).columns[0]
    assert not isinstance(column.cells, pa.ChunkedArray)
    assert column.cells[:3].to_pylist() == ["gold", "tin", None]
    assert list(_stored_points(column)) == order
