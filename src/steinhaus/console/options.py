"""The options that several commands have, so that each means the same everywhere.

A `TypedDict` is a group of options, which a command takes as one parameter; see `declare.py`.
"""

from pathlib import Path
from typing import Annotated, TypedDict

import typer
from typer.models import ArgumentInfo, OptionInfo

from steinhaus.io.database_url import url_of
from steinhaus.io.outputs import DefaultName

METHOD_NAMES = (
    "kmeans, minibatch, bisecting, xmeans, kmedians, kmedoids, spherical, fuzzy, gmm, trimmed, "
    "balanced, kprototypes, kernel, dbscan, optics, hierarchical"
)


def argument(metavar: str, help: str) -> ArgumentInfo:
    return typer.Argument(metavar=metavar, help=help)


def value(metavar: str, help: str) -> OptionInfo:
    return typer.Option(metavar=metavar, help=help)


def flag(name: str, help: str) -> OptionInfo:
    return typer.Option(name, help=help)


def count(help: str) -> OptionInfo:
    """Declare -k, the number of clusters, by whatever name the command has for them."""
    return typer.Option("-k", metavar="N", help=help)


def out_folder(suffix: str) -> OptionInfo:
    return value("DIR", f"The output folder.  [default: <name>-{suffix}]")


def out_file(what: str, suffix: str) -> OptionInfo:
    return value("FILE", f"The {what} to write.  [default: <name>-{suffix}]")


def default_out(source: str | Path, suffix: str) -> Path:
    """Return `<name>-<suffix>` in the current folder.

    >>> default_out("data/sales.2024.csv.gz", "clusters").name
    'sales.2024-clusters'
    """
    if url := url_of(source):
        source = url.file or f"{url.name}.db"
    path = Path("stdin" if source == "-" else source)
    path = path.resolve() if path.name in ("", "..") else path
    stem = Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
    return DefaultName(f"{stem}-{suffix}")


_TABLES = (
    "CSV, TSV or other text (also gzipped), xlsx, Parquet, JSON Lines, .npy, .fvecs, ARFF, SPSS, "
    "Stata, a folder of Parquet files, or a database's file or URL; - reads standard input."
)
_SCALES = "auto (standard, after a logarithm for heavy tails), standard, robust, minmax or none."
_TARGET = "An outcome to keep out and measure by cluster; COLUMN=VALUE counts a value."
_ENCODE = "Let these columns take part as categories; alone, all with few values."
_ORDER = "Count these columns' answers as 1, 2, 3 in this order; may be repeated."
_COLUMN_WEIGHT = "Let a column count W times as much; may be repeated."
_MEMORY = "The most memory, such as 1GB; a larger table is streamed. auto is 2GB."

TablePath = Annotated[str, argument("TABLE", _TABLES)]
ImagePath = Annotated[str, argument("IMAGE", "A PNG, JPEG or other image.")]
ClusterCount = Annotated[str, count("The number of clusters, a range like 2..12, or auto.")]
TargetColumns = Annotated[list[str] | None, value("COLUMN", _TARGET)]
Scale = Annotated[str, value("HOW", _SCALES)]
Memory = Annotated[str, value("SIZE", _MEMORY)]
Device = Annotated[str, value("NAME", "cuda runs k-means on an NVIDIA GPU; auto is the cpu.")]

#: The defaults that --help shows. Another option of a group is passed on only if it is given.
DEFAULTS = {"scale": "auto", "seed": 0}


class CommonFlags(TypedDict, total=False):
    """The options that every command passes on to its Python call."""

    force: Annotated[
        bool, flag("--force", "Replace outputs that were changed, or of another input.")
    ]


class SeededFlags(CommonFlags, total=False):
    seed: Annotated[int, value("N", "The same seed gives the same result.")]


class ReadingFlags(TypedDict, total=False):
    sep: Annotated[str, value("CHAR", "The separator: a character, tab or space.")]
    decimal: Annotated[str, value("CHAR", "The decimal mark: . or ,")]
    header_row: Annotated[int, value("N", "The row of column names, from 1; 0 for none.")]
    encoding: Annotated[str, value("NAME", "The text encoding, such as cp1250.")]
    sheet: Annotated[str, value("NAME", "The workbook's sheet, by name or number.")]
    query: Annotated[str, value("SQL", "The SELECT that reads a database's rows.")]
    table_name: Annotated[
        str, typer.Option("--table", metavar="NAME", help="The database's table or view to read.")
    ]
    missing: Annotated[
        list[str], value("WORD", "One more word or number for a missing value; may be repeated.")
    ]
    keep_codes: Annotated[
        bool, flag("--keep-codes", "Take a far 99 or -999 as a value, and not as missing.")
    ]


class ColumnFlags(TypedDict, total=False):
    columns: Annotated[list[str], value("A,B", "Use only these columns.")]
    ignore: Annotated[list[str], value("A,B", "Leave these columns out.")]


class CategoryFlags(ColumnFlags, total=False):
    encode: Annotated[list[str], value("[A,B]", _ENCODE)]


class PreparationFlags(CategoryFlags, total=False):
    weights: Annotated[str, value("COLUMN", "The column that says how much a row counts.")]
    scale: Scale
    order: Annotated[list[str], value("A,B=LOW<HIGH", _ORDER)]
    column_weight: Annotated[list[str], value("COLUMN=W", _COLUMN_WEIGHT)]


class TableFlags(PreparationFlags, ReadingFlags):
    """The options for preparing a table and for reading it."""
