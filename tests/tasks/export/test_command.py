"""`steinhaus export`, on made-up tables and on public ones."""

import json
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import steinhaus as sh
from steinhaus.tables.read.reader import read_table
from tests.commands import refusal, run
from tests.tasks.export.databases import predicted

ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def test_from_an_output_folder_to_the_columns_of_predict():
    ROWS.to_csv("people.csv", index=False)
    assert run("cluster", "people.csv", "-k", 3, "--out", "people")[0] == 0
    status, out, err = run("export", "people", "--sql", "SQLite", "--table", "main.t", "--json")
    assert status == 0 and "Wrote people-sqlite.sql" in err
    with closing(sqlite3.connect(":memory:")) as connection:
        ROWS.to_sql("t", connection, index=False)
        result = pd.read_sql(Path(json.loads(out)["out"]).read_text("utf-8"), connection)
    written = pd.read_csv("people/clustered.csv").drop(columns="distance")
    pd.testing.assert_frame_equal(result, written)


def test_a_changed_file_is_kept():
    sh.save(sh.KMeans(2).fit(ROWS), "model.npz")
    arguments = "export", "model.npz", "--sql", "mysql", "--table", "t"
    Path("model-mysql.sql").write_text("mine")
    assert "--force" in refusal(*arguments) and Path("model-mysql.sql").read_text() == "mine"
    assert run(*arguments, "--force")[0] == 0
    assert Path("model-mysql.sql").read_text("utf-8") == sh.export_sql("model.npz", "mysql", "t")


@pytest.mark.parametrize(
    ("model", "arguments", "words"),
    [
        (lambda: sh.cluster_table(ROWS, 2, method="hierarchical").model, [], "training rows"),
        (lambda: sh.KernelKMeans(2).fit(ROWS), [], "training rows"),
        (lambda: sh.find_outliers(ROWS).model, [], "only a model of a table or of places"),
        (lambda: sh.KMedoids(2, metric="jensenshannon").fit(ROWS.abs()), [], "no formula in SQL"),
        (lambda: sh.KMedoids(2, metric="gower").fit(ROWS), [], "only in Python"),
        (lambda: sh.KMeans(2).fit(ROWS.to_numpy()), ["--column", "a"], "2 unnamed columns"),
        (lambda: sh.KMeans(2).fit(ROWS), ["--column", "c=d"], "the model has 'a'"),
        (lambda: sh.KMeans(2).fit(ROWS), ["--sql", "oracle"], "'snowflake'"),
        (lambda: sh.KMeans(2).fit(ROWS), ["--table", "a..b"], "is not a name"),
        (lambda: sh.KMeans(2).fit(ROWS), ["--table", "a\nb"], "cannot be written as a name"),
        (lambda: sh.KMeans(2).fit(ROWS), ["--decimal", ";"], "--decimal"),
        (lambda: sh.KMeans(2).fit(ROWS), ["--out", "model.csv"], "must end in .sql"),
    ],
)
def test_what_cannot_be_exported_says_why(model, arguments, words):
    sh.save(model(), "model.npz")
    assert words in refusal("export", "model.npz", "--sql", "duckdb", "--table", "t", *arguments)
    assert [path.name for path in Path().glob("model*")] == ["model.npz"]


@cache
def fitted(path):
    model = sh.cluster_table(path, 5, encode=True).model
    return model, read_table(path).columns, predicted(model, path)


@pytest.mark.parametrize(
    "name",
    [
        "surveys/telco_churn.csv.gz",
        "surveys/personality_words.csv.gz",
        "surveys/personality_99.csv.gz",
        "tables/penguins_raw.csv",
        "tables/labor.arff",
    ],
)
@pytest.mark.parametrize("is_typed", [True, False])
def test_public_tables(database, data_dir, name, is_typed):
    model, columns, expected = fitted(data_dir / name)
    rows = pd.DataFrame(
        {
            c.name: c.values if is_typed and c.kind == "number" else c.cells.to_pylist()
            for c in columns
        }
    )
    assert database.labels(model, rows) == expected
