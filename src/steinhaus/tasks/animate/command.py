"""`steinhaus animate`."""

from pathlib import Path
from typing import Annotated

import typer

from steinhaus.base.errors import counted
from steinhaus.console import output
from steinhaus.console import table_options as options


def animate(
    context: typer.Context,
    table: options.TablePath,
    k: Annotated[int, typer.Option("-k", metavar="N", help="The number of clusters.")] = 3,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The GIF to write.  [default: <name>-steps.gif]"),
    ] = None,
    init: Annotated[
        str, typer.Option(metavar="HOW", help="The start, such as random, k-means++ or farthest.")
    ] = "random",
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
    """Show k-means at work on a table, as a GIF.

    Each assignment and each update is a frame, with the centres and their Voronoi cells.
    """
    out = out or Path(f"{output.default_folder(table, 'steps')}.gif")
    with output.working("table") as progress:
        from steinhaus.tasks.animate.api import animate_table

        result = animate_table(
            table, k, init=init, seed=seed, out=out, progress=progress, **options.given(context)
        )
    for note in result.notes:
        output.note(note)
    if json:
        output.print_json(result.summary())
    output.note(f"Wrote {counted(len(result.steps), 'frame')} to {out}")
