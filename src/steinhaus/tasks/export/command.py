"""`steinhaus export`."""

from pathlib import Path
from typing import Annotated

import typer

from steinhaus.console import options
from steinhaus.console.options import argument, default_out, out_file, value
from steinhaus.console.output import Printout, working

_DIALECTS = "sqlite, duckdb, postgres, mysql, bigquery, snowflake, spark or tsql."
_COLUMN = "The table's name for one of the model's columns, if it differs; may be repeated."
_DECIMAL = (
    "The decimal mark of numbers that are stored as text.  [default: as in the model's table]"
)
_FOLD_CASE = typer.Option(
    "--fold-case/--keep-case",
    show_default=False,
    help="Whether the table was created with unquoted names, which PostgreSQL makes lower case and "
    "Snowflake upper case.  [default: fold for Snowflake]",
)


def export(
    model: Annotated[Path, argument("MODEL", "A model.npz, or the folder that holds it.")],
    sql: Annotated[str, value("DIALECT", _DIALECTS)],
    table: Annotated[str, value("NAME", "The table or view to label, such as sales.customers.")],
    out: Annotated[Path | None, out_file("SQL file", "<dialect>.sql")] = None,
    column: Annotated[list[str] | None, value("OLD=NEW", _COLUMN)] = None,
    fold_case: Annotated[bool | None, _FOLD_CASE] = None,
    decimal: Annotated[str | None, value("CHAR", _DECIMAL)] = None,
    cluster_column: Annotated[str | None, value("NAME", "Another name for cluster.")] = None,
    segment_column: Annotated[str | None, value("NAME", "Another name for segment.")] = None,
    *,
    common: options.CommonFlags,
) -> Printout:
    """Write a model as one SELECT that labels a table in a database.

    The query returns the table's columns with cluster and segment. It prepares the cells and
    estimates missing numbers as predict does.
    """
    out = out or default_out(model, f"{sql.lower()}.sql")
    with working() as progress:
        progress("Writing the query")
        from steinhaus.tasks.export.api import export_sql

        query = export_sql(
            model,
            sql,
            table,
            column=column or (),
            fold_case=fold_case,
            decimal=decimal,
            cluster_column=cluster_column,
            segment_column=segment_column,
            out=out,
            **common,
        )
    summary = {"sql": sql.lower(), "table": table, "out": str(out), "characters": len(query)}
    return Printout([], summary, [], [f"Wrote {out}"])
