"""Names stay text, and the table's own columns stay apart from the query's."""

import re
from dataclasses import replace

import pandas as pd
import pytest
import sqlglot
from sqlglot.tokens import TokenType

import steinhaus as sh
from steinhaus.tasks.export.engines import ENGINES
from tests.tasks.export.databases import predicted

ODD = ['it\'s "x" `y` [z]', "a\\' -- b; /* {0} \\", "Größe %s :n ? $1 中"]


def model_of(columns, **options):
    rows = pd.DataFrame({name: [1.0, 2, 3, 8, 9] for name in columns})
    return sh.cluster_table(rows, 2, columns=list(columns), **options).model, rows


def odd_model():
    rows = pd.DataFrame({ODD[0]: ODD * 4, ODD[1]: range(12), ODD[2]: [0.5, 7, 99] * 4})
    model = sh.cluster_table(rows, 3, columns=ODD, encode=[ODD[0]]).model
    return replace(model, names=["'; DROP TABLE t; --\nGO\n\\\n", "${x} $(y) 5% 😀", ""]), rows


def test_odd_names_on_a_database(database):
    model, rows = odd_model()
    database.load(rows, table="a b'; c.d")
    result = database.run(sh.export_sql(model, database.name, '"a b\'; c.d"'))
    assert result.cluster.tolist() == predicted(model, rows)
    assert result.segment.tolist() == [model.names[label] for label in result.cluster]
    assert set(result.cluster) == {0, 1, 2}


@pytest.mark.parametrize("dialect", ENGINES)
def test_odd_names_in_each_dialect(dialect):
    query = sh.export_sql(odd_model()[0], dialect, "x`; DROP y.--z", fold_case=False)
    tokens = sqlglot.tokenize(query, dialect)
    assert not {token.token_type for token in tokens} & {TokenType.SEMICOLON, TokenType.DROP}
    names = {token.text for token in tokens if token.token_type == TokenType.IDENTIFIER}
    assert names >= {*ODD, "x`; DROP y", "--z"}
    assert "\nGO\n" not in query and (dialect == "mysql" or not re.search(r"\$[({]", query))


def test_columns_named_like_those_of_the_query(database):
    model, rows = model_of(["x_0", "src", "value"])
    helpers = re.findall(r" AS ([a-z]\w+)", sh.export_sql(model, database.name, "step_1"))
    others = [
        name for name in dict.fromkeys([*helpers, "key", "cluster", "segment"]) if name not in rows
    ]
    rows[others] = 1
    database.load(rows, table="step_1")
    result = database.run(sh.export_sql(model, database.name, "step_1"))
    assert result.iloc[:, 1:-2].to_numpy().tolist() == rows.to_numpy().tolist()
    assert result.iloc[:, -2].tolist() == [0, 0, 0, 1, 1]
    assert result.iloc[:, -1].tolist() == [model.names[0]] * 3 + [model.names[1]] * 2


def test_the_new_columns_make_way_and_suit_a_view(database):
    model, rows = model_of(["Cluster", "segment"], encode=["segment"])
    database.load(rows)
    query = sh.export_sql(model, database.name, "t")
    assert list(database.run(query))[-2:] == ["cluster_2", "segment_2"]
    query = sh.export_sql(model, database.name, "t", cluster_column="n", segment_column="name")
    kind = "TABLE" if database.name == "mysql" else "VIEW"  # it has no temporary views
    database.cursor.execute(f"CREATE TEMPORARY {kind} v AS {query}")
    assert database.run("SELECT place, n FROM v").n.tolist() == predicted(model, rows)


def test_the_new_columns_make_way_for_unused_ones_too(database, tmp_path):
    rows = pd.DataFrame({"spend": [1.0, 2, 8, 9], "Segment": list("abcd")})
    sh.save(sh.cluster_table(rows, 2, columns=["spend"]), tmp_path / "model.npz")
    database.load(rows)
    result = database.run(sh.export_sql(tmp_path, database.name, "t"))
    assert list(result) == ["place", "spend", "Segment", "cluster", "segment_2"]


def test_a_table_with_other_names(database):
    model, rows = model_of(["MonthlyCharges", "a=b"])
    rows.columns = ["monthlycharges", "c=d"]
    assert database.labels(model, rows, fold_case=True, column="a=b=c=d") == [0, 0, 0, 1, 1]
    with pytest.raises(Exception, match="MonthlyCharges"):  # and not read as a string
        database.labels(model, rows.add_prefix("x"), column={"a=b": "xc=d"})


@pytest.mark.parametrize(
    ("dialect", "table", "fold_case", "expected"),
    [
        ("postgres", "Sales.People", None, '"Sales"."People"'),
        ("postgres", 'Sales."People"', True, '"sales"."People"'),
        ("snowflake", "db.sales.my people", None, '"DB"."SALES"."my people"'),
        ("snowflake", "people", False, '"people"'),
        ("bigquery", "my-project.Sales.People", True, "`my-project`.`Sales`.`People`"),
        ("tsql", "[dbo].[a.b]", None, "[dbo].[a.b]"),
    ],
)
def test_the_name_of_the_table(dialect, table, fold_case, expected):
    query = sh.export_sql(model_of(["a"])[0], dialect, table, fold_case=fold_case)
    assert f"FROM {expected} AS src" in query


@pytest.mark.parametrize(
    ("dialect", "columns"), [("postgres", ["x" * 63 + "a", "x" * 63 + "b"]), ("duckdb", ["a", "A"])]
)
def test_names_that_the_database_cannot_tell_apart(dialect, columns):
    model = sh.KMeans(2, random_state=0).fit(pd.DataFrame([[1, 2], [3, 4]], columns=columns))
    with pytest.raises(sh.InputError, match="would have the same name"):
        sh.export_sql(model, dialect, "t")
    assert '"other"' in sh.export_sql(model, dialect, "t", column={columns[1]: "other"})
