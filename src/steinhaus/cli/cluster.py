"""`steinhaus cluster`."""

from pathlib import Path
from typing import Annotated

import typer

from steinhaus.cli import manners
from steinhaus.cli import table_options as options


def cluster(
    context: typer.Context,
    table: options.TablePath,
    k: options.Counts = "auto",
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The output folder.  [default: <name>-clusters]"),
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help=f"One of {options.METHOD_NAMES}.")
    ] = "kmeans",
    metric: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The distance of kmedoids; gower takes text and dates."),
    ] = None,
    param: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="A parameter of the method, such as trim=0.1."),
    ] = None,
    target: options.Target = None,
    focus: Annotated[
        bool, typer.Option("--focus", help="Use only the columns that bear on the --target.")
    ] = False,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    encode: options.Encode = None,
    weights: options.Weights = None,
    scale: options.Scale = "auto",
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    header_row: options.HeaderRow = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    missing: options.Missing = None,
    seed: manners.Seed = 0,
    json: manners.Json = False,
) -> None:
    """Find and explain the clusters in a table.

    Writes report.html, clustered.csv (the rows, plus cluster and distance), centers.csv (each
    cluster's means in the table's units) and model.npz (for predict).
    """
    out = out or manners.default_folder(table, "clusters")
    with manners.working() as progress:
        from steinhaus.api.tables import OUTPUTS, cluster_table

        result = cluster_table(
            table,
            k,
            method=method,
            metric=metric,
            params=options.parameters(param),
            target=target,
            focus=focus,
            seed=seed,
            out=out,
            progress=progress,
            **options.given(context),
        )
    cautions = [f"{title}. {text}" for title, text in result.explanation.cautions]
    for note in result.notes:
        manners.note(note)
    if json:
        manners.print_json(result.summary() | {"warnings": cautions})
    else:
        options.print_clusters(result)
    for caution in cautions:
        manners.note(caution)
    manners.note(f"Wrote {', '.join(OUTPUTS[:-1])} and the report, {out / OUTPUTS[-1]}")
