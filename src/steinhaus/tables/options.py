"""The options that all jobs on a table share, and the steps that follow from them."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TypedDict

from steinhaus.base.arrays import PathLike
from steinhaus.base.checks import check_memory, check_seed
from steinhaus.base.errors import InputError, option, quoted
from steinhaus.io.scratch import MemoryBudget, scratch_folder
from steinhaus.tables.fit.focus import focus_columns
from steinhaus.tables.formatting import listed
from steinhaus.tables.prepare.column_choice import choose_columns, resolve_names
from steinhaus.tables.prepare.ordered import Order, with_ordered_answers
from steinhaus.tables.prepare.outcomes import Target
from steinhaus.tables.prepare.rows import PreparedTable, prepare_table
from steinhaus.tables.prepare.weighting import ColumnWeights, parse_column_weights
from steinhaus.tables.privacy.rule import find_privacy
from steinhaus.tables.read.reader import TableSource, find_database, read_table
from steinhaus.tables.store.table import ReadOptions, Table

_AUTO_MEMORY = 2 * 2**30
# Python, the libraries, the kernels' compiler, and the spans and samples that are being worked on.
_BASE_MEMORY = 620 * 2**20


class ReadingOptions(TypedDict, total=False):
    sep: str | None
    decimal: str | None
    header_row: int | None
    encoding: str | None
    sheet: str | None
    missing: str | float | Sequence[str | float]
    keep_codes: bool
    query: str | None
    table_name: str | None


class TableOptions(ReadingOptions, total=False):
    columns: str | Sequence[str] | None
    ignore: str | Sequence[str]
    encode: bool | str | Sequence[str]
    weights: str | None
    scale: str
    order: Order | None
    column_weight: ColumnWeights | None


def check_options(options: ReadingOptions, kind: type, seed: int = 0) -> int:
    """Refuse unknown options, and return the seed as a plain integer."""
    if unknown := [name for name in options if name not in kind.__annotations__]:
        raise TypeError(f"There is no option {unknown[0]!r}; see docs/api.md.")
    return check_seed(seed)


def memory_budget(memory: int | str, out: PathLike | None) -> MemoryBudget:
    """Return a third of the usable memory, for each of the table, its rows and the method."""
    size = _AUTO_MEMORY if memory == "auto" else check_memory(memory)
    share = max(size - _BASE_MEMORY, size / 8) / 3
    return MemoryBudget(share, scratch_folder(out), memory != "auto")


def missing_words(options: ReadingOptions) -> list[str]:
    words = options.get("missing")
    if words is None:
        return []
    return [str(words)] if isinstance(words, str | int | float) else list(map(str, words))


def read(
    source: TableSource,
    options: ReadingOptions,
    also_missing: Sequence[str] = (),
    budget: MemoryBudget | None = None,
) -> Table:
    table = read_table(source, read_options(options, also_missing), budget)
    if unmatched := [word for word in missing_words(options) if word in table.unmatched]:
        words = listed(map(quoted, unmatched))
        table.notes.append(f"Warning: {option('missing')} matched nothing, as no cell is {words}.")
    return table


def read_first(source: TableSource, second: TableSource | None, options: ReadingOptions) -> Table:
    """Read the first of a job's two tables. The query may be meant for the second alone."""
    if find_database(second) and not find_database(source):
        options = {**options, "query": None, "table_name": None}
    return read(source, options)


def read_second(
    source: TableSource,
    first: TableSource,
    options: ReadingOptions,
    is_alike: bool = True,
    budget: MemoryBudget | None = None,
) -> Table:
    """Read a job's second table: a name that is no file's is a table of the first one's database.

    If it `is_alike`, the first one's options hold for it too.
    """
    own: ReadingOptions = {**options} if is_alike else {}
    if find_database(source):
        own["query"], own["table_name"] = options.get("query"), options.get("table_name")
        return read(source, own, budget=budget)
    own["query"] = own["table_name"] = None
    is_name = isinstance(source, str) and source != "-" and not os.path.lexists(source)
    if is_name and find_database(first):
        source, own["table_name"] = first, str(source)
    return read(source, own, budget=budget)


def part(options: ReadingOptions) -> str | None:
    """Return what picks the rows from the source, by which a rerun on them is recognised."""
    return options.get("query") or options.get("table_name") or options.get("sheet")


def read_options(options: ReadingOptions, also_missing: Sequence[str] = ()) -> ReadOptions:
    return ReadOptions(
        options.get("sep"),
        options.get("decimal"),
        options.get("header_row"),
        options.get("encoding"),
        options.get("sheet"),
        [*missing_words(options), *also_missing],
        bool(options.get("keep_codes")),
        options.get("query"),
        options.get("table_name"),
    )


def with_answers(table: Table, options: TableOptions) -> Table:
    """Return the table with its ordered answers as numbers."""
    encode = options.get("encode") or ()
    encoded = set() if encode is True else resolve_names(table, encode)
    return with_ordered_answers(table, options.get("order"), encoded)


def prepare(
    table: Table,
    options: TableOptions,
    *,
    truth: str | None = None,
    is_mixed: bool = False,
    targets: Sequence[Target] = (),
    focus: bool = False,
) -> PreparedTable:
    """Choose the columns and prepare them, without the values that a model may not store."""
    table = with_answers(table, options)
    weights, encode = options.get("weights"), options.get("encode")
    privacy = find_privacy(table, None, options.get("columns"), encode)
    column_weights = parse_column_weights(table, options.get("column_weight"))
    ignored = resolve_names(table, options.get("ignore") or ())
    ignored |= {name for name, weight in column_weights.items() if not weight}
    column_weights = {name: weight for name, weight in column_weights.items() if weight}
    if is_mixed and column_weights:
        raise InputError(
            f"this method weighs the columns itself; drop {option('column_weight')}, or use "
            f"another {option('method')}"
        )
    choice = choose_columns(
        table,
        columns=options.get("columns"),
        ignore=sorted(ignored),
        encode=encode or focus,
        weights=weights,
        truth=truth,
        targets=[target.column for target in targets],
        is_mixed=is_mixed,
        takes_lone_codes=True,
        may_encode=privacy.allows,
        by_share=encode is not False,
        needed=column_weights,
    )
    if focus:
        focused = focus_columns(table, choice, list(targets))
        choice = replace(focused, codes=choice.codes, notes=choice.notes)
    scale = options.get("scale", "auto")
    as_stored = partial(privacy.feature, table=table)
    return prepare_table(table, choice, scale, weights, is_mixed, column_weights, as_stored)
