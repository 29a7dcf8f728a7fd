"""SQLite and DuckDB, which run inside the process and need no other library than their own."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from steinhaus.tables.read.database.rows import row_batches
from steinhaus.tables.read.database.session import check_statement, double_quoted, not_a_select

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_BATCH_ROWS = 2**14


def open_sqlite(file: Path | None) -> sqlite3.Connection:
    if file is None:
        return sqlite3.connect(":memory:")
    # SQLite wants a Windows share as file:////server/share, with no host.
    place = file.absolute().as_uri().removeprefix("file:")
    return sqlite3.connect(f"file:{'' if place[2] == '/' else '//'}{place}?mode=ro", uri=True)


def open_duckdb(file: Path | None) -> "DuckDBPyConnection":
    import duckdb

    return duckdb.connect(file or ":memory:", read_only=file is not None)


class SqliteSession:
    quoted = staticmethod(double_quoted)

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def _run(self, statement: str) -> sqlite3.Cursor:
        cursor = self._connection.cursor()
        cursor.row_factory = None
        return cursor.execute(statement)  # which refuses a second statement

    def tables(self, schema: str | None) -> list[str]:
        schemas = [name for _, name, _ in self._run("pragma database_list")]
        return [
            name
            for each in schemas
            if each == schema or schema is None
            for (name,) in self._run(
                f"select name from {self.quoted(each)}.sqlite_master "
                "where type in ('table', 'view') and name not glob 'sqlite_*'"
            )
        ]

    @contextmanager
    def batches(self, query: str) -> Iterator[Iterator[pa.Table]]:
        (before,) = self._run("pragma query_only").fetchone()
        self._run("pragma query_only = 1")  # a caller's connection may write
        try:
            with closing(self._run(query)) as cursor:
                yield row_batches(cursor.fetchmany, [name for name, *_ in cursor.description])
        finally:
            self._run(f"pragma query_only = {before}")


class DuckdbSession:
    quoted = staticmethod(double_quoted)

    def __init__(self, connection: "DuckDBPyConnection") -> None:
        self._connection = connection

    def tables(self, schema: str | None) -> list[str]:
        rows = self._connection.execute(
            "select table_name from information_schema.tables "
            "where table_schema = coalesce(?, current_schema())",
            [schema],
        )
        return [name for (name,) in rows.fetchall()]

    @contextmanager
    def batches(self, query: str) -> Iterator[Iterator[pa.Table]]:
        [(mode,)] = self._connection.sql("select current_setting('access_mode')").fetchall()
        check_statement(query, "duckdb", is_read_only=mode == "read_only")
        if [each.type.name for each in self._connection.extract_statements(query)] != ["SELECT"]:
            raise not_a_select()
        with self._connection.sql(query).to_arrow_reader(_BATCH_ROWS) as reader:
            yield (_without_intervals(pa.Table.from_batches([batch])) for batch in reader)


def _without_intervals(batch: pa.Table) -> pa.Table:
    """Turn intervals into durations. A month has 30 days, as in DuckDB's own `epoch`."""
    for at, cells in enumerate(batch.columns):
        if pa.types.is_interval(cells.type):
            ticks = [
                each and (30 * each.months + each.days) * 86_400 * 10**6 + each.nanoseconds // 1000
                for each in cells.to_pylist()
            ]
            batch = batch.set_column(at, batch.field(at).name, pa.array(ticks, pa.duration("us")))
    return batch
