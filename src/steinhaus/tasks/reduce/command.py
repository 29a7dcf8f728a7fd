"""`steinhaus reduce`."""

from pathlib import Path
from typing import Annotated

import typer

from steinhaus.base.errors import counted
from steinhaus.console import output
from steinhaus.console import table_options as options
from steinhaus.console.options import Device, count, out_file


def reduce(
    context: typer.Context,
    table: options.TablePath,
    k: Annotated[int, count("The number of rows to keep.")] = 1000,
    out: Annotated[Path | None, out_file("CSV file", "reduced.csv")] = None,
    real: Annotated[
        bool, typer.Option("--real", help="Keep real rows, with all their columns, not means.")
    ] = False,
    per_class: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Make prototypes of each class, for a classifier."),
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
    device: Device = "auto",
    seed: output.Seed = 0,
    json: output.Json = False,
) -> None:
    """Replace many rows by few weighted ones, and report the error.

    The column weight says how many rows each stands for; give it to cluster as --weights.
    """
    out = out or Path(f"{output.default_folder(table, 'reduced')}.csv")
    with output.working("means") as progress:
        from steinhaus.tasks.reduce.api import reduce_table

        result = reduce_table(
            table,
            k,
            real=real,
            per_class=per_class,
            device=device,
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
        sizes = f"{counted(len(result.labels), 'row')} to {result.k:,}"
        print(
            f"Reduced {sizes}. The error is {100 * result.lost:.3g}% of the variance.", flush=True
        )
        if result.accuracy is not None:
            share = f"{result.accuracy:.1%} of these rows"
            print(f"The nearest prototype has the right class for {share}.", flush=True)
    output.note(f"Wrote {out}; cluster it with --weights {result.weight_column}")
