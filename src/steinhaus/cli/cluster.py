"""`steinhaus cluster`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steinhaus.cli import manners
from steinhaus.cli import table_options as options

if TYPE_CHECKING:
    from steinhaus.apps.tables.clustering import TableClusters


def cluster(
    table: options.TablePath,
    k: Annotated[int, typer.Option("-k", metavar="N", help="The number of clusters.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The output folder.  [default: <name>-clusters]"),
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
    seed: manners.Seed = 0,
    json: manners.Json = False,
) -> None:
    """Cluster the rows of a table.

    Writes clustered.csv (the rows, plus cluster and distance) and centers.csv (each cluster's
    means in the table's units).
    """
    out = out or manners.default_folder(table, "clusters")
    with manners.working() as progress:
        from steinhaus.api.tables import OUTPUTS, cluster_table

        result = cluster_table(
            table,
            k,
            columns=columns,
            ignore=ignore or (),
            encode=encode == [manners.EVERY_COLUMN] or encode or False,
            weights=weights,
            scale=scale,
            seed=seed,
            out=out,
            sep=sep,
            decimal=decimal,
            header_row=header_row,
            encoding=encoding,
            sheet=sheet,
            missing=missing or (),
            progress=progress,
        )
    for note in result.notes:
        manners.note(note)
    if json:
        manners.print_json(result.summary())
    else:
        _print_clusters(result)
    manners.note(f"Wrote {', '.join(OUTPUTS)} to {out}")


def _print_clusters(result: "TableClusters") -> None:
    """One row a cluster, with the means of as many telling columns as fit the terminal."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console()
    sizes = result.sizes
    shown = {
        -3: ("cluster", [str(number) for number in range(result.k)]),
        -2: ("rows", [f"{size:,}" for size in sizes]),
        -1: ("share", [f"{size / sum(sizes):.0%}" for size in sizes]),
    }
    differences = result.estimator.cluster_centers_.std(axis=0)
    for position in (-differences).argsort(kind="stable"):
        means = result.centers.iloc[:, position]
        shown[position] = manners.printable(means.name), _rounded(means.tolist())
        if len(shown) > 4 and sum(_width(*column) + 3 for column in shown.values()) > console.width:
            del shown[position]
            break

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    columns = [shown[position] for position in sorted(shown)]
    for name, cells in columns:
        table.add_column(Text(name), justify="right", width=_width(name, cells), overflow="fold")
    for row in zip(*(cells for _, cells in columns), strict=True):
        table.add_row(*row)
    console.print(table)
    if len(shown) - 3 < len(differences):
        manners.note(f"These {len(shown) - 3} of {len(differences)} columns differ most.")


def _width(name: str, cells: list[str]) -> int:
    """Wide enough for the cells and for the name, which may wrap at spaces."""
    longest_word = max(map(len, name.split()), default=1)
    return max(min(max(longest_word, len(name) // 3), 30), *map(len, cells))


def _rounded(values: list[float]) -> list[str]:
    """
    >>> _rounded([12345.6, 7.0]), _rounded([0.5, float("nan")])
    (['12,346', '7'], ['0.50', ''])
    """
    known = [value for value in values if not math.isnan(value)]
    largest = max(map(abs, known), default=0)
    spread = max(known, default=0) - min(known, default=0) or largest or 1
    decimals = max(0, 1 - math.floor(math.log10(spread)), int(largest < 100))
    style = f",.{decimals}f" if decimals <= 5 and largest < 1e12 else ".4g"
    return ["" if math.isnan(value) else format(value, style) for value in values]
