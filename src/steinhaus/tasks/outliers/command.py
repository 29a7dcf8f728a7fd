"""`steinhaus outliers`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from steinhaus.base.errors import counted
from steinhaus.console import options
from steinhaus.console.options import count, default_out, out_folder, value
from steinhaus.console.output import Printout, table_lines, working, wrote_report

if TYPE_CHECKING:
    from steinhaus.tasks.outliers.model import ScoredTable

_PRINTED_ROWS = 10


def outliers(
    table: options.TablePath,
    train: Annotated[str | None, value("TABLE", "Learn from these known-good rows.")] = None,
    rate: Annotated[str, value("SHARE", "The share of false alarms, as 0.01 or 1%.")] = "0.01",
    out: Annotated[Path | None, out_folder("outliers")] = None,
    k: Annotated[str, count("The most peer groups, or auto.")] = "auto",
    min_peers: Annotated[
        int | None,
        value("N", "A smaller cluster is no peer group.  [default: 3% of rows; 0.5% with --train]"),
    ] = None,
    show: Annotated[
        list[str] | None, value("COLUMN", "Print this column, such as an ID, in the report.")
    ] = None,
    *,
    columns: options.CategoryFlags,
    scale: options.Scale = "auto",
    reading: options.ReadingFlags,
    common: options.SeededFlags,
) -> Printout:
    """Rank rows by how far they lie from their peers, and say why.

    Writes report.html, scored.csv (the rows, plus score, outlier and reason) and model.npz (for
    predict). A score is a lead to check, and no finding about a person.
    """
    out = out or default_out(table, "outliers")
    with working() as progress:
        from steinhaus.tasks.outliers.api import OUTPUTS, find_outliers

        result = find_outliers(
            table,
            train=train,
            rate=rate,
            k=k,
            min_peers=min_peers,
            scale=scale,
            show=show,
            out=out,
            progress=progress,
            **columns,
            **reading,
            **common,
        )
    ending = [*result.cautions, wrote_report(OUTPUTS, out)]
    return Printout(result.notes, result.summary(), outlier_lines(result), ending)


def outlier_lines(result: "ScoredTable") -> Iterator[str]:
    rows = [
        [f"{result.table.row_numbers[at]}", f"{result.scores[at]:,.1f}", result.reasons[at]]
        for at in result.worst(_PRINTED_ROWS)
    ]
    if rows:
        yield from table_lines(["row", "score", "reason"], rows, text_column=2)
    found = counted(int(result.outliers.sum()), "outlier")
    yield f"{found} in {counted(len(result.table), 'row')}."
