"""`steinhaus predict`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from steinhaus.console import output
from steinhaus.console import table_options as options
from steinhaus.console.options import Device, IdleSeed
from steinhaus.tasks.outliers.command import print_outliers
from steinhaus.tasks.text.command import Column, Embeddings


def predict(
    context: typer.Context,
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A model.npz, or the folder that holds it.")
    ],
    table: options.TablePath,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The CSV file to write.  [default: <name>-predicted.csv]"
        ),
    ] = None,
    column: Column = None,
    embeddings: Embeddings = None,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    header_row: options.HeaderRow = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    missing: options.Missing = None,
    seed: IdleSeed = 0,
    memory: options.Memory = "auto",
    device: Device = "auto",
    json: output.Json = False,
) -> None:
    """Label a table's rows with the clusters of an earlier one.

    Columns are matched by name, and prepared as they were for the model. A model of texts takes
    a folder, lines or a table, as the text command does.
    """
    out = out or Path(f"{output.default_folder(table, 'predicted')}.csv")
    with output.working() as progress:
        progress("Labelling")
        from steinhaus.tasks.outliers.model import ScoredTable
        from steinhaus.tasks.predict.api import predict_table
        from steinhaus.tasks.text.api import predict_texts

        path = model / "model.npz" if model.is_dir() else model
        predict_rows: Any = partial(predict_table, memory=memory, device=device)
        is_plain = memory == "auto" and device.lower() in ("auto", "cpu")
        if (column or embeddings) and is_plain:  # else the other call says why not
            predict_rows = partial(predict_texts, column=column, embeddings=embeddings)
        result = predict_rows(path, table, out=out, **options.given(context))
    for note in result.notes:
        output.note(note)
    if json:
        output.print_json(result.summary())
    elif isinstance(result, ScoredTable):
        print_outliers(result)
    else:
        options.print_clusters(result, with_outcomes=False)
    output.note(f"Wrote {out}")
