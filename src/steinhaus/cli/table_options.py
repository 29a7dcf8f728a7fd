"""The options of every command that reads or prepares a table."""

from typing import Annotated, Any

import typer


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


TablePath = Annotated[
    str,
    typer.Argument(
        metavar="TABLE",
        help="CSV, TSV or other text (also gzipped), xlsx, Parquet, JSON Lines, .npy or ARFF; "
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
