"""Any database that SQLAlchemy reaches, in a transaction that is always rolled back."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.util import find_spec

import pyarrow as pa
import sqlalchemy as sa

from steinhaus.base.errors import InputError, quoted
from steinhaus.io.database_url import DatabaseUrl
from steinhaus.tables.read.database.rows import row_batches
from steinhaus.tables.read.database.session import check_statement

# For a URL that names no driver: SQLAlchemy's name and the module of each, the first that is there.
_MYSQL_DRIVERS = {"pymysql": "pymysql", "mysqldb": "MySQLdb"}
_DRIVERS = {
    "postgresql": {"psycopg": "psycopg", "psycopg2": "psycopg2", "pg8000": "pg8000"},
    "mysql": _MYSQL_DRIVERS,
    "mariadb": _MYSQL_DRIVERS,
}
_PACKAGES = {
    "psycopg": "'psycopg[binary]'",
    "psycopg2": "psycopg2-binary",
    "MySQLdb": "mysqlclient",
}
# As text these are read faster and as in a CSV file, and Python has no date "infinity".
_AS_TEXT = "numeric", "date", "timestamp", "timestamptz", "uuid", "json", "jsonb"


def create_engine(url: DatabaseUrl) -> sa.Engine:
    scheme = url.scheme
    if drivers := _DRIVERS.get(scheme):
        scheme += "+" + next((d for d in drivers if find_spec(drivers[d])), next(iter(drivers)))
    address = sa.URL.create(scheme, url.user, url.password, url.host, url.port, url.database)
    try:
        return sa.create_engine(address.update_query_pairs(url.parameters), poolclass=sa.NullPool)
    except sa.exc.NoSuchModuleError:
        problem = (
            f"SQLAlchemy knows no database {quoted(url.scheme)}; check the spelling, or install "
            "its dialect; a file on the web must be downloaded first"
        )
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        problem = f"{url.scheme} needs its driver; run pip install {_PACKAGES.get(module, module)}"
    raise InputError(problem)


class ServerSession:
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self._dialect = connection.dialect
        self._is_callers_transaction = connection.in_transaction()

    def end(self) -> None:
        if not self._is_callers_transaction:
            self._connection.rollback()

    def tables(self, schema: str | None) -> list[str]:
        inspector = sa.inspect(self._connection)
        if schema and schema not in inspector.get_schema_names():
            return []
        names = inspector.get_table_names(schema) + inspector.get_view_names(schema)
        for more in ("materialized_view", "foreign_table", "temp_table"):
            with suppress(NotImplementedError, AttributeError):
                names += getattr(inspector, f"get_{more}_names")(schema=schema)
        return names

    def quoted(self, name: str) -> str:
        # SQLAlchemy doubles "%" for the driver's parameters, which these statements do not have.
        quote = self._dialect.identifier_preparer.quote
        return quote(name).replace("%%", "%") if "%%" in quote("%") else quote(name)

    @contextmanager
    def batches(self, query: str) -> Iterator[Iterator[pa.Table]]:
        check_statement(query, self._dialect.name, self._dialect.name == "postgresql")
        with self._read_only():
            if self._dialect.driver == "psycopg":
                with self._psycopg_batches(query) as batches:
                    yield batches
                return
            options = {"no_parameters": True, "stream_results": self._can_stream}
            with closing(self._connection.exec_driver_sql(query, None, options)) as result:
                yield row_batches(result.fetchmany, list(result.keys()))

    @property
    def _commits_itself(self) -> bool:
        return getattr(self._connection.connection.dbapi_connection, "autocommit", False) is True

    @property
    def _can_stream(self) -> bool:
        return not (self._dialect.driver == "psycopg2" and self._commits_itself)

    @contextmanager
    def _read_only(self) -> Iterator[None]:
        """Have the database refuse changes, and leave a caller's own transaction as it was."""
        run = self._connection.exec_driver_sql
        with ExitStack() as stack:
            if self._dialect.name == "postgresql":
                if self._commits_itself:
                    run("BEGIN")
                    stack.callback(run, "ROLLBACK")
                elif self._is_callers_transaction:
                    stack.callback(self._connection.begin_nested().rollback)
                run("SET TRANSACTION READ ONLY")
                run("SET LOCAL DateStyle = ISO")
            elif self._dialect.name in ("mysql", "mariadb") and not self._is_callers_transaction:
                run("START TRANSACTION READ ONLY")  # which would commit the caller's
            yield

    @contextmanager
    def _psycopg_batches(self, query: str) -> Iterator[Iterator[pa.Table]]:
        """Read through a named cursor, which stays on the server and takes only one statement."""
        from psycopg import Connection
        from psycopg.rows import tuple_row
        from psycopg.types.string import TextLoader

        connection = self._connection.connection.driver_connection
        assert isinstance(connection, Connection)
        with connection.cursor("steinhaus", row_factory=tuple_row) as cursor:
            for name in _AS_TEXT:
                cursor.adapters.register_loader(name, TextLoader)
            cursor.execute(query)
            columns = cursor.description or []
            numeric = cursor.adapters.types["numeric"].oid
            numbers = [at for at, column in enumerate(columns) if column.type_code == numeric]
            yield row_batches(cursor.fetchmany, [column.name for column in columns], numbers)
