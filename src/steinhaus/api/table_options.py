"""The options that all jobs on a table share, and the steps that follow from them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from steinhaus.api.checks import checked_seed
from steinhaus.apps.tables.choice import choose_columns
from steinhaus.apps.tables.focus import focus_columns
from steinhaus.apps.tables.outcomes import Target
from steinhaus.apps.tables.rows import PreparedTable, prepare_table
from steinhaus.engine.parameters import check_memory
from steinhaus.io.errors import InputError, quoted
from steinhaus.io.folders import parquet_files
from steinhaus.io.read import TableSource, read_table
from steinhaus.io.scratch import Room, scratch_folder
from steinhaus.io.table import ReadOptions, Table

_AUTO_MEMORY = 2 * 2**30
# Python, the libraries, the kernels' compiler, and the spans and samples that are being worked on.
_OWN_MEMORY = 620 * 2**20


class Reading(TypedDict, total=False):
    sep: str | None
    decimal: str | None
    header_row: int | None
    encoding: str | None
    sheet: str | None
    missing: str | Sequence[str]


class TableOptions(Reading, total=False):
    columns: str | Sequence[str] | None
    ignore: str | Sequence[str]
    encode: bool | str | Sequence[str]
    weights: str | None
    scale: str


def check_options(options: Reading, kind: type, seed: int = 0) -> None:
    if unknown := [name for name in options if name not in kind.__annotations__]:
        raise TypeError(f"There is no option {unknown[0]!r}; see docs/commands.md.")
    checked_seed(seed)


def find_room(memory: int | str, out: str | os.PathLike[str] | None) -> Room:
    """The table, its prepared rows and the method each get a third of what the program leaves."""
    try:
        size = _AUTO_MEMORY if memory == "auto" else check_memory(memory)
    except ValueError:
        raise InputError(f"--memory takes auto or a size like 1GB, not {quoted(memory)}") from None
    return Room(max(size - _OWN_MEMORY, size / 8) / 3, scratch_folder(out), memory != "auto")


def missing_words(options: Reading) -> list[str]:
    words = options.get("missing") or ()
    return [words] if isinstance(words, str) else list(map(str, words))


def read(
    source: TableSource,
    options: Reading,
    also_missing: Sequence[str] = (),
    room: Room | None = None,
) -> Table:
    return read_table(source, read_options(options, also_missing), room)


def read_options(options: Reading, also_missing: Sequence[str] = ()) -> ReadOptions:
    return ReadOptions(
        options.get("sep"),
        options.get("decimal"),
        options.get("header_row"),
        options.get("encoding"),
        options.get("sheet"),
        [*missing_words(options), *also_missing],
    )


def prepare(
    table: Table,
    options: TableOptions,
    *,
    truth: str | None = None,
    is_mixed: bool = False,
    targets: Sequence[Target] = (),
    focus: bool = False,
) -> PreparedTable:
    weights = options.get("weights")
    choice = choose_columns(
        table,
        columns=options.get("columns"),
        ignore=options.get("ignore") or (),
        encode=options.get("encode") or focus,
        weights=weights,
        truth=truth,
        targets=[target.column for target in targets],
        is_mixed=is_mixed,
    )
    if focus:
        choice = focus_columns(table, choice, list(targets))
    return prepare_table(table, choice, options.get("scale", "auto"), weights, is_mixed)


def input_paths(table: Table) -> list[Path]:
    if table.path and table.path.is_dir():
        return parquet_files(table.path)
    return [table.path] if table.path else []
