"""`steinhaus outliers`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steinhaus.base.errors import counted
from steinhaus.console import output
from steinhaus.console import table_options as options
from steinhaus.console.options import count, out_folder

if TYPE_CHECKING:
    from steinhaus.tasks.outliers.model import ScoredTable

_PRINTED_ROWS = 10


def outliers(
    context: typer.Context,
    table: options.TablePath,
    train: Annotated[
        str | None, typer.Option(metavar="TABLE", help="Learn from these known-good rows.")
    ] = None,
    rate: Annotated[
        str, typer.Option(metavar="SHARE", help="The share of false alarms, as 0.01 or 1%.")
    ] = "0.01",
    out: Annotated[Path | None, out_folder("outliers")] = None,
    k: Annotated[str, count("The most peer groups, or auto.")] = "auto",
    min_peers: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="A smaller cluster is no peer group.  [default: 3% of rows; 0.5% with --train]",
        ),
    ] = None,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    encode: options.Encode = None,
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
    """Rank rows by how far they lie from their peers, and say why.

    Writes report.html, scored.csv (the rows, plus score, outlier and reason) and model.npz (for
    predict). A score is a lead to check, and no finding about a person.
    """
    out = out or output.default_folder(table, "outliers")
    with output.working() as progress:
        from steinhaus.tasks.outliers.api import find_outliers

        result = find_outliers(
            table,
            train=train,
            rate=rate,
            k=k,
            min_peers=min_peers,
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
        print_outliers(result)
    for caution in result.cautions:
        output.note(caution)
    output.note(f"Wrote scored.csv, model.npz and the report, {out / 'report.html'}")


def print_outliers(result: "ScoredTable") -> None:
    rows = [
        [f"{result.table.row_numbers[at]}", f"{result.scores[at]:,.1f}", result.reasons[at]]
        for at in result.worst(_PRINTED_ROWS)
    ]
    if rows:
        output.print_table(["row", "score", "reason"], rows, text_column=2)
    found = counted(int(result.outliers.sum()), "outlier")
    print(f"{found} in {counted(len(result.table), 'row')}.", flush=True)
