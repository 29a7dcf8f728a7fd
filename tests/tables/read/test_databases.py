"""Real SQLite, DuckDB and PostgreSQL against the same table as a CSV file."""

import contextlib
import os
import sqlite3
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import steinhaus as sh
from steinhaus.io.scratch import MemoryBudget
from steinhaus.tables.read.database import rows
from steinhaus.tables.read.reader import read_table
from steinhaus.tables.store.table import ReadOptions
from tests.commands import refusal, run

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def customers(n=120):
    rng = np.random.default_rng(0)
    group = np.arange(n) % 3
    return pd.DataFrame(
        {
            "who": [f"C{at % 40:03}" for at in range(n)],
            "spend": (100 * group + rng.normal(50, 5, n)).round(2),
            "visits": 10 * group + rng.integers(1, 5, n),
            "lat": (40 + group + rng.normal(0, 0.1, n)).round(4),
            "lon": (5 * group + rng.normal(0, 0.1, n)).round(4),
            "remark": np.array(["the parcel came late", "my bill is wrong", "lovely shop"])[group],
        }
    )


class Database:
    """A table `customers`, and a way to write that does not go through the reader."""

    def __init__(self, kind, url, connect):
        self.kind, self.url, self.connect = kind, url, connect
        values = ", ".join(map(str, customers().itertuples(index=False, name=None)))
        self.execute(
            "create table customers (who text, spend numeric(9, 2), visits integer, "
            "lat double precision, lon double precision, remark text)",
            f"insert into customers values {values}",
        )

    def execute(self, *statements):
        with contextlib.closing(self.connect()) as connection:
            for statement in statements:
                connection.execute(statement)

    def read(self, query=None, budget=None, source=None, **options):
        table = read_table(source or self.url, ReadOptions(query=query, **options), budget)
        assert table.is_stored == bool(budget)
        return table.cut(lambda source: source[:])

    def engine(self, **settings):
        sa = pytest.importorskip("sqlalchemy")
        if self.kind == "duckdb":
            pytest.importorskip("duckdb_engine")
        url = self.url.replace("postgresql:", "postgresql+psycopg:")
        return sa.create_engine(url, poolclass=sa.NullPool, **settings)


@pytest.fixture
def sqlite(in_scratch_folder):
    return Database(
        "sqlite", "sqlite:///crm.db", lambda: sqlite3.connect("crm.db", isolation_level=None)
    )


@pytest.fixture
def duck(in_scratch_folder):
    duckdb = pytest.importorskip("duckdb")
    return Database("duckdb", "duckdb:///crm.duckdb", lambda: duckdb.connect("crm.duckdb"))


@pytest.fixture
def postgres():
    if not os.environ.get("STEINHAUS_POSTGRES_URL"):
        pytest.skip("set STEINHAUS_POSTGRES_URL to a PostgreSQL database that tests may write to")
    sa, psycopg = map(pytest.importorskip, ("sqlalchemy", "psycopg"))
    schema = f"test_{uuid.uuid4().hex}"
    url = sa.make_url(os.environ["STEINHAUS_POSTGRES_URL"]).set(drivername="postgresql")
    url = url.update_query_dict({"options": f"-csearch_path={schema}"})
    url = url.render_as_string(hide_password=False)
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"create schema {schema}")
        yield Database("postgresql", url, lambda: psycopg.connect(url, autocommit=True))
        connection.execute(f"drop schema {schema} cascade")


@pytest.fixture(params=["sqlite", "duck", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)


def cells(table):
    return {column.name: column.cells.to_pylist() for column in table.columns}


def assert_same(table, expected):
    assert [(c.name, c.kind) for c in table.columns] == [(c.name, c.kind) for c in expected.columns]
    for column, other in zip(table.columns, expected.columns, strict=True):
        assert bool(column.problem) == bool(other.problem)
        np.testing.assert_array_equal(column.values, other.values)


@pytest.mark.parametrize("budget", [None, 0])
def test_a_table_is_read_as_its_csv_file(database, budget):
    customers().to_csv("customers.csv", index=False)
    table = database.read(table_name="Customers", budget=(budget == 0 and MemoryBudget(0)) or None)
    assert_same(table, read_table("customers.csv"))


@pytest.mark.parametrize(
    ("command", "result"),
    [
        ("cluster -k 3 --ignore who,remark", "out/clustered.csv"),
        ("cluster -k 3 --geo lat,lon", "out/clustered.csv"),
        ("outliers", "out/scored.csv"),
        ("compare -k 3 --methods kmeans", "out/compared.csv"),
        ("text -k 3", "out/clustered.csv"),
        ("reduce -k 5", "out"),
        ("rollup --by who --amount spend", "out"),
    ],
)
def test_each_command_writes_what_it_does_for_a_file(sqlite, command, result):
    customers().to_csv("customers.csv", index=False)
    name, *options = command.split()
    assert run(name, "customers.csv", *options, "--out", "out")[0] == 0
    expected = pd.read_csv(result)
    Path("out").rename("expected")
    assert run(name, sqlite.url, "--table", "customers", *options, "--out", "out")[0] == 0
    pd.testing.assert_frame_equal(pd.read_csv(result), expected)


def test_predict_and_animate(sqlite):
    result = sh.cluster_table(customers(), 3, columns="spend,visits")
    later = sh.predict_table(result, "crm.db", query="select visits, spend from customers")
    assert later.labels.tolist() == result.labels.tolist()
    steps = sh.animate_table(Path("crm.db"), 3, table_name="customers", columns="lat,lon").steps
    assert (
        steps[-1].inertia == sh.animate_table(customers(), 3, columns="lat,lon").steps[-1].inertia
    )


def test_a_second_table_is_a_file_or_a_table_of_the_same_database(sqlite):
    sqlite.execute("create view people as select distinct who, 'x' || who as tag from customers")
    pd.DataFrame({"who": ["C001"], "tag": ["xC001"]}).to_csv("people.csv", index=False)
    for join in ("people", "people.csv"):
        profiles = sh.rollup_events(
            sqlite.url, "who", amount="spend", table_name="customers", join=join
        )
        assert profiles.frame["tag"][1] == "xC001"
    sqlite.execute("create view good as select * from customers limit 90")
    found = sh.find_outliers("crm.db", table_name="customers", train="good")
    assert (len(found.training), len(found.table)) == (90, 120)
    found = sh.find_outliers(customers(30), train="crm.db", table_name="good")
    assert (len(found.training), len(found.table)) == (90, 30)


def test_another_query_is_another_input_and_the_database_is_never_replaced(sqlite):
    command = "reduce", sqlite.url, "-k", 3, "--query"
    for _ in range(2):
        assert run(*command, "select spend from customers")[0] == 0
    assert len(pd.read_csv("crm-reduced.csv")) == 3
    assert "another input" in refusal(*command, "select visits from customers")
    Path("crm.db").rename("crm")
    with contextlib.closing(sqlite3.connect("crm")) as connection:
        for source in ("crm", "sqlite:///crm", f"sqlite:///{Path('crm').absolute()}", connection):
            with pytest.raises(sh.InputError, match="would replace the input"):
                sh.reduce_table(source, 3, table_name="customers", out="crm", force=True)


@pytest.mark.parametrize(
    "query",
    [
        "delete from customers",
        "drop table customers",
        "select 1; delete from customers",
        "select 1; commit; drop table customers; commit",
        "select ';'; set transaction read write; delete from customers; commit; select 1",
        "with gone as (delete from customers returning *) select * from gone",
        "with one as (select 1) delete from customers returning *",
        "select * into copied from customers",
        "/* select */ vacuum into 'copied'",
        "attach 'copied' as copied",
        "copy customers to 'copied'",
        "",
    ],
)
def test_a_query_changes_nothing(database, query):
    files = sorted(Path().iterdir())
    with pytest.raises(sh.InputError):
        database.read(query)
    with pytest.raises(sh.InputError):
        database.read(query, source=database.engine(isolation_level=None))
    assert len(database.read(table_name="customers")) == 120
    assert sorted(Path().iterdir()) == files


@pytest.mark.parametrize("level", ["AUTOCOMMIT", "READ COMMITTED"])
def test_postgres_itself_refuses_a_function_that_writes(postgres, level):
    postgres.execute("create sequence counter")
    with postgres.engine(isolation_level=level).connect() as connection:
        with pytest.raises(sh.InputError, match="read-only transaction"):
            postgres.read("select nextval('counter')", source=connection)
        assert len(postgres.read(table_name="customers", source=connection)) == 120
        assert connection.exec_driver_sql("select nextval('counter')").scalar() == 1


def test_a_callers_transaction_is_neither_committed_nor_lost(database):
    with database.engine().connect() as connection:
        connection.exec_driver_sql("delete from customers where visits > 9")
        assert len(database.read(table_name="customers", source=connection)) == 40
        if database.kind != "duckdb":  # which has no savepoints, and aborts the transaction
            with pytest.raises(sh.InputError, match="nothing"):
                database.read("select nothing_here from customers", source=connection)
        connection.exec_driver_sql("delete from customers where who = 'C000'")
        assert len(database.read("select * from customers", source=connection)) == 39
    assert len(database.read(table_name="customers", source=database.engine())) == 120


def test_a_drivers_own_connection(database):
    with contextlib.closing(database.connect()) as connection:
        if database.kind == "postgresql":
            with pytest.raises(sh.InputError, match="as a URL, or as an Engine"):
                sh.cluster_table(connection, table_name="customers")
            return
        connection.execute("create temp table few as select * from customers limit 7")
        assert len(database.read(table_name="few", source=connection)) == 7
        with pytest.raises(sh.InputError):
            database.read("with a as (select 1) delete from few", source=connection)
        connection.execute("delete from few")


def test_a_query_and_a_name_stay_as_typed(database):
    query = "-- a; b\n(select '100%' as a, '%s :b %(c)s ?;' as a, 7 % 4 as \"%%\");  -- end"
    query = (
        query.replace("(select", "select").replace('");', '";')
        if database.kind == "sqlite"
        else query
    )
    assert cells(database.read(query)) == {"a": ["100%"], "a_2": ["%s :b %(c)s ?;"], "%%": [3]}
    name = 'top 5%; "a.b" :c'
    database.execute('create view "top 5%; ""a.b"" :c" as select 1 as x')
    assert cells(database.read(table_name=name)) == {"x": [1]}


def test_a_table_in_a_schema(duck):
    duck.execute("create schema sales", "create table sales.orders as select 1 as x")
    assert cells(duck.read(table_name="sales.orders")) == {"x": [1]}
    with pytest.raises(sh.InputError, match=r"no table 'sales.order'; it has 'sales.orders'"):
        duck.read(table_name="sales.order")


def test_mistakes_get_one_line(database):
    command = "cluster", database.url
    assert "--table or --query; it has 'customers'" in refusal(*command)
    assert "no table 'orders'; it has 'customers'" in refusal(*command, "--table", "orders")
    assert "not both" in refusal(*command, "--table", "a", "--query", "select 1")
    assert "no rows" in refusal(*command, "--query", "select * from customers where 1 = 0")
    assert "spent" in refusal(*command, "--query", "select spent from customers")


@pytest.mark.parametrize("source", ["sqlite:///typo.db", "duckdb:///typo.db", "typo.db"])
def test_a_mistyped_path_makes_no_file(source):
    assert "cannot read 'typo.db'" in refusal("cluster", source, "--table", "customers")
    assert not list(Path().iterdir())


def test_what_is_no_database():
    customers().to_csv("a.csv")
    assert "--query needs a database" in refusal("cluster", "a.csv", "--query", "select 1")
    assert "not a database" in refusal("cluster", "sqlite:///a.csv", "--table", "a")
    assert "three slashes" in refusal("cluster", "sqlite://crm.db", "--table", "a")


def test_a_files_name_may_hold_any_character(sqlite):
    name = "ann@work #1 100%.db"
    Path("crm.db").rename(name)
    for source in (name, "sqlite:///ann@work #1 100%25.db"):
        assert len(sqlite.read(table_name="customers", source=source)) == 120


@pytest.mark.parametrize("name", ["duck", "postgres"])
def test_the_types_of_a_database(request, name):
    database = request.getfixturevalue(name)
    table = database.read(
        "select 1.234::numeric(6, 3) as price, '1,5' as comma, date '2024-03-01' as day, "
        "timestamp '2024-03-01 10:30:00' as clock, timestamptz '2024-03-01 10:30:00+02' as zoned, "
        "true as flag, '00000000-0000-0000-0000-00000000000a'::uuid as key, "
        "'{\"a\": 1}'::json as extra, 'ab'::bytea as blob, 9007199254740993 as big, "
        "123456789012345678901234567890 as huge, interval '1 day 2 hours' as wait, "
        "null::integer as nothing, array[1, 2] as list, time '10:30' as hour"
    )
    numbers = {c.name: c.numbers()[0] for c in table.columns if c.kind == "number"}
    assert numbers == {
        "price": 1.234,
        "comma": 1.5,
        "big": 2.0**53,
        "huge": pytest.approx(1.2345678901234568e29),
        "wait": 26 * 3600,
    }
    assert [c.name for c in table.columns if c.kind == "date"] == ["day", "clock", "zoned"]
    assert table["nothing"].kind == "empty"
    shown = {name: str(values[0]) for name, values in cells(table).items()}
    assert pd.Timestamp(shown["zoned"]) == pd.Timestamp("2024-03-01 08:30Z")
    expected = {
        "flag": "True",
        "key": "00000000-0000-0000-0000-00000000000a",
        "extra": '{"a": 1}',
        "blob": "b'ab'",
        "big": "9007199254740993",
        "huge": "123456789012345678901234567890",
        "list": "[1, 2]",
        "hour": "10:30:00",
    }
    assert {name: shown[name] for name in expected} == expected


VALUES = [None, 1, -7, 2.5, 2**62 + 1, "3", "n/a", "north"]


@given(
    st.lists(st.tuples(st.sampled_from(VALUES), st.integers(1, 12)), min_size=1, max_size=4),
    st.booleans(),
)
def test_sqlites_mixed_types_are_read_as_text_would_be(runs, is_stored):
    values = [value for value, count in runs for _ in range(count)]
    with (
        contextlib.closing(sqlite3.connect(":memory:")) as db,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(rows, "_FIRST_ROWS", 1)
        db.execute("create table t (x)")
        db.executemany("insert into t values (?)", zip(values))
        table = read_table(db, ReadOptions(table_name="t"), MemoryBudget(0) if is_stored else None)
    table = table.cut(lambda source: source[:])
    texts = [None if value is None else str(value) for value in values]
    assert table["x"].cells.cast("string").to_pylist() == texts
    assert_same(table, read_table(pd.DataFrame({"x": pd.array(texts, "string")})))
