"""`steinhaus compare`."""

from pathlib import Path
from typing import Annotated

import typer

from steinhaus.console import output
from steinhaus.console import table_options as options


def compare(
    context: typer.Context,
    table: options.TablePath,
    k: options.Counts = "auto",
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The output folder.  [default: <name>-comparison]"),
    ] = None,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help=f"all, or some of {options.METHOD_NAMES}.  "
            "[default: kmeans, kmedoids, gmm and the last three]",
        ),
    ] = None,
    truth: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Known classes to score against.")
    ] = None,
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
    seed: output.Seed = 0,
    json: output.Json = False,
) -> None:
    """Run several methods on a table, side by side.

    Writes report.html (pictures, scores, times and agreement) and compared.csv (the rows, plus
    their cluster by each method).
    """
    out = out or output.default_folder(table, "comparison")
    with output.working("table", "mixture") as progress:
        from steinhaus.tasks.compare.api import OUTPUTS, USUAL_METHODS, compare_table
        from steinhaus.tasks.compare.report import score_table

        result = compare_table(
            table,
            k,
            methods=methods or USUAL_METHODS,
            truth=truth,
            seed=seed,
            out=out,
            progress=progress,
            **options.given(context),
        )
    for note in result.notes:
        output.note(note)
    if json:
        output.print_json(result.summary())
    else:
        output.print_table(*score_table(result), text_column=0)
    output.note(f"Wrote {OUTPUTS[0]} and the report, {out / OUTPUTS[1]}")
