"""Writing a saved model as SQL in one call."""

import os
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from steinhaus.base.arrays import PathLike
from steinhaus.base.checks import check_choice
from steinhaus.base.errors import InputError, counted, option, quoted
from steinhaus.io.model_file import load, model_path
from steinhaus.io.outputs import plan_file
from steinhaus.tables.fit.labelled import LabelledTable
from steinhaus.tables.fit.model import TableModel
from steinhaus.tables.formatting import listed
from steinhaus.tables.read.reader import read_table
from steinhaus.tables.store.table import unique_names
from steinhaus.tasks.export.engines import ENGINES, Engine
from steinhaus.tasks.export.query import write_query
from steinhaus.tasks.export.rules import check_has_rule
from steinhaus.tasks.places.model import PlaceModel

_OTHER_NAMES = {"postgresql": "postgres", "mssql": "tsql", "sqlserver": "tsql"}


def export_sql(
    model: TableModel | PlaceModel | LabelledTable | BaseEstimator | PathLike,
    sql: str,
    table: str,
    *,
    column: Mapping[str, str] | Sequence[str] = (),
    fold_case: bool | None = None,
    decimal: str | None = None,
    cluster_column: str | None = None,
    segment_column: str | None = None,
    out: PathLike | None = None,
    force: bool = False,
) -> str:
    """Return a SELECT that labels a database's table, as `steinhaus export` does.

    Parameters
    ----------
    model : path, TableModel, PlaceModel or the result of `cluster_table`
        An output folder or a fitted estimator will do too.
    sql : {"sqlite", "duckdb", "postgres", "mysql", "bigquery", "snowflake", "spark", "tsql"}
    table : str
        A table or view, such as "sales.customers".
    column : dict or list of str
        The table's names for the model's columns, where they differ: a dict, or "MODEL=TABLE".
        For an estimator that was fitted to an array, all names in its order.
    fold_case : bool, optional
        Whether the table was created with unquoted names, which PostgreSQL makes lower case and
        Snowflake upper case. By default only for Snowflake.
    decimal : {".", ","}, optional
        The decimal mark of numbers that are stored as text. By default that of the model's table.
    cluster_column, segment_column : str, optional
        Other names for the two new columns. If the model's table had a `cluster` or `segment`
        of its own, the new one is `cluster_2` or `segment_2`, as in `predict`'s output.
    out : path, optional
        The .sql file to write.
    force : bool
        Replace a file that was changed, or that steinhaus did not write.

    Examples
    --------
    >>> import sqlite3
    >>> import pandas as pd
    >>> from steinhaus import cluster_table
    >>> result = cluster_table(pd.DataFrame({"spend": [10, 12, 11, 90, 92]}), k=2)
    >>> database = sqlite3.connect(":memory:")
    >>> _ = pd.DataFrame({"spend": [80, 20]}).to_sql("leads", database, index=False)
    >>> pd.read_sql(export_sql(result, "sqlite", "leads"), database).cluster.tolist()
    [1, 0]
    >>> database.close()
    """
    dialect = _OTHER_NAMES.get(str(sql).lower(), sql)
    engine = ENGINES[check_choice("sql", dialect, ENGINES, any_case=True)]
    fold_case = engine.name == "snowflake" if fold_case is None else fold_case
    fold_case &= engine.name in ("postgres", "snowflake")
    path = model_path(model) if isinstance(model, str | os.PathLike) else None
    found = load(path) if path else getattr(model, "model", model)
    outputs = plan_file(out, "export", (".sql", ".txt", ""), [path or model], force)

    column = [column] if isinstance(column, str) else column
    is_plain = isinstance(found, BaseEstimator)
    if is_plain:
        found, column = _wrapped(found, column)
    if not isinstance(found, TableModel | PlaceModel):
        raise InputError(
            f"only a model of a table or of places can be written as SQL, not a "
            f"{type(found).__name__}; label its rows with predict"
        )
    check_has_rule(found.estimator)
    names = _renamed(found.columns, column)
    _check_distinct(engine, found.columns, names, fold_case)
    known = [*names, *found.taken, *(outcome.column for outcome in found.outcomes)]
    usual = unique_names([*dict.fromkeys(map(str.lower, known)), "cluster", "segment"])[-2:]
    added = [cluster_column or usual[0], segment_column or usual[1]]
    quoted_names = [engine.identifier(name, fold_case) for name in [*names, *added]]
    source = engine.table(table, fold_case)
    usual_mark = found.preparation.decimal if isinstance(found, TableModel) else "."
    decimal = check_choice("decimal", decimal or usual_mark, (".", ","))
    columns, added = quoted_names[:-2], quoted_names[-2:]
    query = write_query(found, engine, source, columns, added, decimal, not is_plain)
    if outputs:
        with outputs.staged() as scratch:
            scratch.write_text(query, encoding="utf-8", newline="\n")
    return query


def _wrapped(
    estimator: BaseEstimator, column: Mapping[str, str] | Sequence[str]
) -> tuple[TableModel, Mapping[str, str] | Sequence[str]]:
    """Return a plain estimator as a table's model, and how to rename its columns."""
    check_has_rule(estimator)
    check_is_fitted(estimator)
    count = estimator.n_features_in_
    names = list(getattr(estimator, "feature_names_in_", []))
    if not names:
        if isinstance(column, Mapping) or len(column) != count:
            raise InputError(
                f"the model takes {counted(count, 'unnamed column')}; "
                f"name each, in its order, with {option('column')}"
            )
        names = [f"x{at}" for at in range(count)]
        column = dict(zip(names, column, strict=True))
    example = read_table(pd.DataFrame(np.zeros((1, count)), columns=names))
    return TableModel.from_estimator(estimator, example), column


def _renamed(names: list[str], column: Mapping[str, str] | Sequence[str]) -> list[str]:
    """Return the table's name for each of the model's columns."""
    renames = dict(column) if isinstance(column, Mapping) else {}
    for pair in () if isinstance(column, Mapping) else column:
        # A name may itself hold the sign.
        old = max((name for name in names if pair.startswith(f"{name}=")), key=len, default=pair)
        renames[old] = pair[len(old) + 1 :]
    for old, new in renames.items():
        if old not in names or not new:
            raise InputError(
                f"{option('column')} takes one of the model's columns, = and the table's name for "
                f"it, not {quoted(old)}; the model has {listed(map(quoted, names))}"
            )
    return [renames.get(name, name) for name in names]


def _check_distinct(engine: Engine, own: list[str], names: list[str], fold_case: bool) -> None:
    """Refuse two columns that the database takes for one, which the query would read twice."""
    seen: dict[bytes, str] = {}
    for column, name in zip(own, names, strict=True):
        first = seen.setdefault(engine.compared(name.lower() if fold_case else name), column)
        if first != column:
            raise InputError(
                f"in {engine.name}, the columns {quoted(first)} and {quoted(column)} would have "
                f"the same name; give the table's names for them with {option('column')}"
            )
