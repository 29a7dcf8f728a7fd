"""From a URL, a file, an engine or a connection to the sheet of a query's rows."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.util import find_spec

import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.io.database_url import DatabaseUrl
from steinhaus.io.scratch import MemoryBudget
from steinhaus.tables.formatting import listed
from steinhaus.tables.read.database import embedded
from steinhaus.tables.read.database.rows import FRACTIONS
from steinhaus.tables.read.database.session import Session, check_start
from steinhaus.tables.read.stored_types import duration_notes, plain, unnested
from steinhaus.tables.store.column_store import ColumnStore
from steinhaus.tables.store.table import ReadOptions, Sheet, unique_names

_EMBEDDED = {
    "sqlite": embedded.SqliteSession,
    "sqlite+pysqlite": embedded.SqliteSession,
    "duckdb": embedded.DuckdbSession,
}
_EXACT_INTEGERS = 2**53  # in float64


def read_database(
    source: object, url: DatabaseUrl, options: ReadOptions, budget: MemoryBudget | None
) -> Sheet:
    failure = f"cannot open the database {quoted(url.name)}"
    try:
        with _session(source, url) as session:
            if options.query is None:
                query = f"SELECT * FROM {_find_table(session, options.table_name)}"
            else:
                check_start(query := options.query)
            failure = "the query failed"
            with session.batches(query) as batches:
                return _gather(batches, budget)
    except MemoryError:
        raise
    except InputError as error:
        problem = str(error)
    except Exception as error:  # each driver has its own classes
        cause = url.hide(str(getattr(error, "orig", None) or error))
        cause = " ".join(cause.partition("\nLINE ")[0].split())[:300].rstrip(".")
        problem = f"{failure}: {cause or type(error).__name__}"
    # Raised out here, it is not chained to the driver's error, which may hold the password.
    raise InputError(problem)


@contextmanager
def _session(source: object, url: DatabaseUrl) -> Iterator[Session]:
    """Yield a session. What the caller opened stays open."""
    library = type(source).__module__.partition(".")[0]
    is_address = isinstance(source, str | os.PathLike) or hasattr(source, "drivername")
    embedded_session = _EMBEDDED.get(url.scheme)
    if is_address and url.file:
        try:
            url.file.open("rb").close()
        except OSError as error:
            raise InputError(
                f"cannot read {str(url.file)!r}: {error.strerror}; check the path"
            ) from None
    with ExitStack() as stack:
        if embedded_session and is_address:
            if url.kind == "duckdb":
                _require("duckdb", "duckdb")
            connect = embedded.open_duckdb if url.kind == "duckdb" else embedded.open_sqlite
            yield embedded_session(stack.enter_context(closing(connect(url.file))))
            return
        if embedded_session and library != "sqlalchemy":
            yield embedded_session(source)
            return
        _require("sqlalchemy", "'steinhaus[sql]'")
        import sqlalchemy as sa

        from steinhaus.tables.read.database import server

        source = server.create_engine(url) if is_address else source
        if isinstance(source, sa.Engine):
            source = stack.enter_context(source.connect())
        assert isinstance(source, sa.Connection)
        if embedded_session:
            yield embedded_session(source.connection.driver_connection)
        else:
            stack.callback((session := server.ServerSession(source)).end)
            yield session


def _require(module: str, package: str) -> None:
    if not find_spec(module):
        raise InputError(f"reading this database needs {module}; run pip install {package}")


def _find_table(session: Session, given: str | None) -> str:
    """Return a table's name as SQL. Case only breaks a tie, and a schema may stand before a dot."""
    known = session.tables(None)
    places: list[tuple[list[str], str, list[str]]] = [([], given, known)] if given else []
    if given and "." in given.strip(".") and given not in known:
        schema, _, name = given.rpartition(".")
        places.append(([schema], name, session.tables(schema)))
    for prefix, name, names in places:
        alike = [name] if name in names else [n for n in names if n.lower() == name.lower()]
        if len(alike) == 1:
            return ".".join(map(session.quoted, prefix + alike))
    if len(places) > 1 and places[1][2]:
        known = [f"{schema}.{name}" for name in places[1][2]]
    found = f"it has {listed(map(quoted, sorted(set(known))), 300)}" if known else "it lists none"
    if given is None:
        choice = f"{option('table_name', flag='--table')} or {option('query')}"
        raise InputError(f"choose a table of the database with {choice}; {found}")
    raise InputError(f"the database has no table {quoted(given)}; {found}")


def _gather(batches: Iterable[pa.Table], budget: MemoryBudget | None) -> Sheet:
    """Store the batches, and give each column the type that holds all of its values."""
    store = ColumnStore(budget)
    types: dict[str, set[pa.DataType]] = {}
    has_huge, has_fractions, has_durations = set(), set(), {}
    for batch in map(unnested, batches):
        columns = {}
        names = unique_names(batch.column_names)
        for name, field, cells in zip(names, batch.schema, batch.columns, strict=True):
            if field.metadata == FRACTIONS or pa.types.is_floating(cells.type):
                has_fractions.add(name)
            if pa.types.is_duration(cells.type):
                has_durations[name] = cells.type
            columns[name] = cells if cells.type == pa.null() else plain(cells)
            types.setdefault(name, set()).add(columns[name].type)
            if cells.type == pa.int64() and cells.null_count < len(cells):
                extremes = pc.min_max(cells).as_py().values()
                has_huge |= {name} if max(map(abs, extremes)) > _EXACT_INTEGERS else set()
        store.add(store.length, columns.items())
    if not store.length:
        raise InputError("the database returned no rows; check the query or the table")
    common = {name: _common_type(found, name in has_huge) for name, found in types.items()}
    columns = store.columns(common)
    printed = {at for at, name in enumerate(columns) if name in has_fractions}
    notes = duration_notes(has_durations.items())
    return Sheet(list(columns.values()), list(columns), printed=printed, notes=notes)


def _common_type(types: set[pa.DataType], has_huge_integers: bool) -> pa.DataType:
    types = types - {pa.null()}
    if types == {pa.int64(), pa.float64()} and not has_huge_integers:
        return pa.float64()
    return types.pop() if len(types) == 1 else pa.string()
