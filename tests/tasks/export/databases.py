"""Real databases behind one small interface, each with tables that vanish when it is closed."""

import io
import os
import sqlite3
from urllib.parse import unquote, urlsplit

import pandas as pd
import pytest
from sqlglot import exp

from steinhaus import export_sql, predict_table

NAMES = ["sqlite", "duckdb", "postgres", "mysql"]


def _url(variable):
    return os.environ.get(variable) or pytest.skip(f"set {variable} to a server's URL")


def _connect(name):
    if name == "sqlite":
        return sqlite3.connect(":memory:")
    if name == "duckdb":
        return pytest.importorskip("duckdb").connect(config={"threads": 1})
    if name == "postgres":
        url = _url("STEINHAUS_POSTGRES_URL")
        return pytest.importorskip("psycopg").connect(url, autocommit=True)
    url = urlsplit(_url("STEINHAUS_MYSQL_URL"))
    login = {"user": url.username, "password": unquote(url.password or "")}
    place = {"host": url.hostname, "port": url.port, "database": url.path[1:]}
    return pytest.importorskip("pymysql").connect(**login, **place, autocommit=True)


class Database:
    def __init__(self, name):
        self.name = name
        self.connection = _connect(name)
        self.cursor = self.connection if name == "duckdb" else self.connection.cursor()

    def quoted(self, name):
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def load(self, frame, table="t", types=None):
        """Store a frame with a first column `place`, in the types that pandas would choose."""
        frame = frame.reset_index(drop=True).reset_index(names="place")
        kinds = {"i": "BIGINT", "f": "DOUBLE PRECISION", "b": "BOOLEAN", "M": "TIMESTAMP"}
        types = {name: kinds.get(frame[name].dtype.kind, "TEXT") for name in frame} | (types or {})
        if self.name == "mysql":
            types = {name: kind.replace("TIMESTAMP", "DATETIME(6)") for name, kind in types.items()}
        columns = ", ".join(f"{self.quoted(name)} {kind}" for name, kind in types.items())
        table = self.quoted(table)
        self.cursor.execute(f"DROP TABLE IF EXISTS {table}")
        self.cursor.execute(f"CREATE TEMPORARY TABLE {table} ({columns})")
        times = frame.select_dtypes("datetime")
        cells = frame.astype(dict.fromkeys(times, str)).astype(object).where(frame.notna(), None)
        rows = cells.to_numpy().tolist()
        if self.name == "duckdb":
            self.cursor.register("loaded", frame)
            self.cursor.execute(f"INSERT INTO {table} SELECT * FROM loaded")
        elif self.name == "postgres":
            with self.cursor.copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            marks = ", ".join(["?" if self.name == "sqlite" else "%s"] * len(types))
            table = table.replace("%", "%%") if self.name == "mysql" else table
            self.cursor.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)

    def run(self, query):
        self.cursor.execute(query)
        names = [column[0] for column in self.cursor.description]
        rows = sorted(self.cursor.fetchall(), key=lambda row: row[0])
        return pd.DataFrame(rows, columns=names, dtype=object)

    def labels(self, model, frame, types=None, **options):
        """The cluster of each row, or None."""
        self.load(frame, types=types)
        return self.run(export_sql(model, self.name, "t", **options)).iloc[:, -2].tolist()


def predicted(model, table):
    """The cluster that `predict` writes for each row, or None."""
    result = predict_table(model, table)
    pairs = zip(result.labels.tolist(), result.distances, strict=True)
    return [None if pd.isna(distance) else label for label, distance in pairs]


def as_text(frame):
    """The frame as SQLite's `.import` stores its CSV file: all text, with '' for no value."""
    return pd.read_csv(io.StringIO(frame.to_csv(index=False)), dtype=str, keep_default_na=False)
