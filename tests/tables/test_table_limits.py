"""Each limit on tables in docs/limits.md is refused just past its value."""

import numpy as np
import pandas as pd
import pytest

import steinhaus as sh
from steinhaus.base.errors import command_line
from steinhaus.tables.fit.choose_k import parse_counts
from steinhaus.tables.options import memory_budget
from steinhaus.tables.prepare.categories import categories_of
from steinhaus.tables.read.reader import read_table
from steinhaus.tables.store.table import ReadOptions

FRAME = pd.DataFrame({"x": np.linspace(0, 1, 202), "y": np.linspace(5, 6, 202)})


def test_a_range_for_k():
    assert len(parse_counts("1..100")) == 100
    with pytest.raises(sh.InputError, match="at most 100 numbers"):
        parse_counts("1..101")


@pytest.mark.parametrize("target", [None, "y"])
def test_the_size_of_numbers(target):
    with pytest.raises(sh.InputError, match=r"'y' has values beyond 1e\+150"):
        sh.cluster_table(FRAME.assign(y=FRAME["y"] * 1e150), 2, target=target)


def test_the_classes_of_a_truth():
    with pytest.raises(sh.InputError, match="2 to 100 classes, but 'kind' has 101 values"):
        sh.compare_table(FRAME.assign(kind=np.arange(202) % 101), truth="kind")


def test_the_categories_of_a_streamed_column(tmp_path):
    (path := tmp_path / "a.csv").write_text("name\n" + "".join(f"n{i}\n" for i in range(100_001)))
    table = read_table(path, ReadOptions(), memory_budget("1MB", tmp_path))
    with pytest.raises(sh.InputError, match="at least 100,001 different values"):
        categories_of(table["name"])


def test_a_bad_parameter_is_not_spelled_as_a_flag_that_does_not_exist():
    with command_line(), pytest.raises(sh.InputError, match=r"^kmeans: max_iter must .* --param"):
        sh.cluster_table(FRAME, 2, params={"max_iter": -1})
