"""A table that already holds the columns of an earlier result."""

import numpy as np
import pandas as pd
import pytest

import steinhaus as sh
from steinhaus.tables.read.reader import read_table

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("a cluster distance segment", ["cluster distance segment"]),
        ("a cluster distance expected_y segment note", ["cluster distance expected_y segment"]),
        ("a segment cluster distance segment_2", ["cluster distance segment_2"]),
        ("a cluster distance cluster_2 segment", ["cluster distance", "cluster_2 segment"]),
        ("A CLUSTER SEGMENT", ["CLUSTER SEGMENT"]),
        ("cluster distance mass", []),
        ("a distance segment", []),
    ],
)
def test_which_columns_are_a_result(names, expected):
    table = read_table(pd.DataFrame([range(len(names.split()))], columns=names.split()))
    assert [" ".join(column.name for column in run) for run in table.results] == expected


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    numbers = {name: rng.normal(40, 9, 200).round(1) for name in ("lat", "lon")}
    words = {name: rng.choice(["north", "south"], 200) for name in ("shop", "depot")}
    return pd.DataFrame({"id": np.arange(200), **numbers, **words})


def test_earlier_results_take_no_part(rows):
    first = sh.cluster_table(rows, 3, out="first")
    sh.predict_table(first, "first/clustered.csv", out="twice.csv")
    queried = pd.read_csv("first/clustered.csv").drop(columns="distance")
    for table in "first/clustered.csv", "twice.csv", queried:
        again = sh.cluster_table(table, 3)
        assert again.columns == first.columns == ["lat", "lon", "shop", "depot"]
        assert again.labels.tolist() == first.labels.tolist()
    assert "segment" not in [mix.column for mix in sh.cluster_places(queried, "lat,lon", 3).mixes]


def test_the_last_result_of_a_query_is_the_previous_one(rows):
    model = sh.cluster_table(rows, 3)
    names = np.array(model.names)[model.labels]
    queried = rows.assign(cluster=0, segment="old", cluster_2=model.labels, segment_2=names)
    movements = sh.predict_table(model, rows, previous=queried, id="id").tracking.movements
    assert (movements.stayed, movements.moved) == (200, 0)
