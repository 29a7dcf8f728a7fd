"""What the commands on tables share."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steinhaus.base.errors import InputError, quoted
from steinhaus.console import output

if TYPE_CHECKING:
    from steinhaus.tables.fit.model import LabelledTable


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


TablePath = Annotated[
    str,
    typer.Argument(
        metavar="TABLE",
        help="CSV, TSV or other text (also gzipped), xlsx, Parquet, JSON Lines, .npy, .fvecs, "
        "ARFF, or a folder of Parquet files; "
        "- reads standard input.",
    ),
]

Columns = Annotated[list[str] | None, _option("A,B", "Use only these columns.")]
Ignore = Annotated[list[str] | None, _option("A,B", "Leave these columns out.")]
Encode = Annotated[
    list[str] | None,
    _option("[A,B]", "Let these columns take part as categories; alone, all with few values."),
]
Weights = Annotated[str | None, _option("COLUMN", "The column that says how much a row counts.")]
Target = Annotated[
    list[str] | None,
    _option(
        "COLUMN", "An outcome to keep out and measure by cluster; COLUMN=VALUE counts a value."
    ),
]
Scale = Annotated[
    str,
    _option(
        "HOW",
        "auto (standard, after a logarithm for heavy tails), standard, robust, minmax or none.",
    ),
]

Sep = Annotated[str | None, _option("CHAR", "The separator: a character, tab or space.")]
Decimal = Annotated[str | None, _option("CHAR", "The decimal mark: . or ,")]
HeaderRow = Annotated[int | None, _option("N", "The row of column names, from 1; 0 for none.")]
Encoding = Annotated[str | None, _option("NAME", "The text encoding, such as cp1250.")]
Sheet = Annotated[str | None, _option("NAME", "The workbook's sheet, by name or number.")]
Missing = Annotated[
    list[str] | None, _option("WORD", "One more spelling of a missing number; may be repeated.")
]

Memory = Annotated[
    str, _option("SIZE", "The most memory, such as 1GB; a larger table is streamed. auto is 2GB.")
]
Counts = Annotated[
    str,
    typer.Option("-k", metavar="N", help="The number of clusters, a range like 2..12, or auto."),
]
METHOD_NAMES = (
    "kmeans, minibatch, bisecting, xmeans, kmedians, kmedoids, spherical, fuzzy, gmm, trimmed, "
    "balanced, dbscan, optics, hierarchical"
)

_SHARED = "columns ignore encode weights scale sep decimal header_row encoding sheet missing"
_PRINTED_CLUSTERS = 40


def given(context: typer.Context) -> dict[str, Any]:
    """Those of the options above that the command has, as keywords for its Python call."""
    found = {name: context.params[name] for name in _SHARED.split() if name in context.params}
    if list(found.get("encode") or ()) == [output.EVERY_COLUMN]:
        found["encode"] = True
    return found


def parameters(settings: list[str] | None) -> dict[str, Any]:
    """
    >>> parameters(["trim=0.1", "linkage=single"])
    {'trim': 0.1, 'linkage': 'single'}
    """
    found: dict[str, Any] = {}
    for setting in settings or ():
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not equals:
            raise InputError(f"--param takes NAME=VALUE, not {quoted(setting)}")
        try:
            value = json.loads(text.lower() if text in ("True", "False") else text)
        except ValueError:
            value = text
        found[name.replace("-", "_")] = value
    return found


def print_clusters(result: "LabelledTable", with_outcomes: bool = True) -> None:
    from steinhaus.tables.wording import percent

    entries = [*zip(map(str, range(_PRINTED_CLUSTERS)), result.sizes, result.names, strict=False)]
    entries += [("-1", result.noise, "noise")] * bool(result.noise)
    total = max(1, sum(result.sizes) + result.noise)
    rows = [[number, f"{size:,}", percent(size / total), name] for number, size, name in entries]
    output.print_table(["cluster", "rows", "share", "name"], rows, text_column=3)
    if result.k > _PRINTED_CLUSTERS:
        output.note(f"These are the first {_PRINTED_CLUSTERS} of {result.k:,} clusters.")
    for outcome in result.outcomes if with_outcomes else ():
        kind = "rate" if outcome.is_rate else "mean"
        print(output.printable(f"{outcome.name}: {outcome.texts(outcome.overall)[0]} in all rows"))
        rows = [
            [
                str(at),
                f"{outcome.counts[at]:,}",
                *outcome.texts(outcome.means[at]),
                outcome.interval(at),
                result.names[at],
            ]
            for at in outcome.ranking[:_PRINTED_CLUSTERS]
        ]
        output.print_table(["cluster", "rows", kind, "95% interval", "name"], rows, text_column=4)
