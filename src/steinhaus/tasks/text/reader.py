"""Texts from a folder, from the lines of a file, or from a column of a table, and their vectors."""

import functools
import html
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.base.arrays import PathLike
from steinhaus.base.errors import InputError, counted, option, quoted, reading_as
from steinhaus.io.folders import files_below
from steinhaus.io.outputs import written_files
from steinhaus.io.plain_text import HEAD_BYTES, decode_text, is_binary
from steinhaus.io.scratch import MemoryBudget
from steinhaus.tables.options import memory_budget
from steinhaus.tables.read.reader import Connection, Engine, find_database, read_table
from steinhaus.tables.store.table import Column, Dialect, ReadOptions, Table
from steinhaus.tasks.text.events import find_events
from steinhaus.tasks.text.files import GZIP_MARK, TextFiles
from steinhaus.tasks.text.privacy import shareable

TextSource: TypeAlias = PathLike | pd.DataFrame | Iterable[str | None] | Engine | Connection
Embeddings: TypeAlias = PathLike | np.ndarray | None

_TABLE_SUFFIX = re.compile(
    r"(?i)\.([ct]sv|xlsx?|ods|parquet|jsonl|ndjson|arff|z?sav|por|dta)(\.gz)?$"
)
_CHUNK_ROWS = 100_000
# An element that is never closed ends with the file, which keeps the search linear.
_MARKUP = r"(?is)<(script|style)\b.*?(?:</\1|\Z)[^<>]*>?|<!--.*?(?:-->|\Z)|<[a-z/!][^<>]*>"


@dataclass(frozen=True, repr=False)
class Documents:
    table: Table  # one row for each text
    texts: pa.Array
    budget: MemoryBudget
    column: str | None = None  # if they came from a table
    files: list[Path] = field(default_factory=list)  # if they came from a folder


def read_documents(
    source: TextSource,
    column: str | None = None,
    options: ReadOptions | None = None,
    budget: MemoryBudget | None = None,
    usual_column: str | None = None,
    as_events: bool = False,
) -> Documents:
    """Read a file as a table if its name or an option says so, and otherwise one text per line.

    With `as_events`, the lines of a stack trace join the line before them.
    """
    options = options or ReadOptions()
    budget = budget or memory_budget("auto", None)
    files = TextFiles(budget)
    usual = [usual_column] if usual_column else ["message", "msg"] * as_events
    if isinstance(source, pd.DataFrame):
        return _from_table(read_table(source), column, usual, files)
    if options.query is not None or options.table_name is not None or find_database(source):
        table = read_table(source, options, budget if budget.is_strict else None)
        return _from_table(table, column, usual, files)
    if not isinstance(source, str | os.PathLike):
        given = cast(Iterable[str | None], source)
        texts = _array(None if pd.isna(text) else str(text) for text in given)
        files.add(texts.nbytes, len(texts))
        return Documents(_table({"text": texts}, None, []), texts, budget)
    path = None if source == "-" else Path(source)
    if path and os.path.isdir(path):  # noqa: PTH112  (Path.is_dir raises if a name is too long)
        if column:
            raise InputError(f"{quoted(path)} is a folder, not a table; drop {option('column')}")
        return _from_folder(path, options.encoding, files)
    if column or (path and _TABLE_SUFFIX.search(path.name)) or options.sep or options.sheet:
        if path and path.is_file():
            TextFiles(budget).check_inflation(path)
        table = read_table(source, options, budget if budget.is_strict else None)
        return _from_table(table, column, usual, files)
    if (text := _plain_text(files.read(path), options.encoding)) is None:
        raise InputError(
            "the file is not plain text; unpack an archive and give its folder, "
            f"or name a table's {option('column')} or the {option('encoding')}"
        )
    text = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n")
    lines = pc.split_pattern(_array([text]), "\n").flatten()
    starts = find_events(lines) if as_events else np.arange(len(lines))
    note = f"Read {counted(len(lines), 'line')}, each as one text ({option('column')})."
    if len(starts) < len(lines):
        note = (
            f"Read {len(lines):,} lines as {counted(len(starts), 'event')}, some of several lines."
        )
        events = pa.LargeListArray.from_arrays(np.r_[starts, len(lines)], lines)
        lines = pc.binary_join(events, pa.scalar("\n", lines.type))
    table = _table({"line": pa.array(starts + 1), "text": lines}, path, [note])
    return Documents(replace(table, row_numbers=starts + 1), lines, budget)


def _from_table(
    table: Table, name: str | None, usual: Sequence[str], files: TextFiles
) -> Documents:
    if table.is_stored:
        raise InputError(
            f"the table needs more memory than {option('memory')} leaves; "
            f"split it, or raise {option('memory')}"
        )
    if name is None and (name := next(filter(table.has, usual), None)):
        table.notes.append(f"Took the texts from {table[name].name} ({option('column')}).")
    elif name is None:
        candidates = [c for c in table.columns if c.kind == "text" and not table.is_result(c.name)]
        if not candidates:
            raise InputError(
                f"the table has no text column; check {option('header_row')} and {option('sep')}"
            )
        name = max(candidates, key=_count_letters).name
        table.notes.append(f"Took the texts from {name}, the wordiest column ({option('column')}).")
    column = table[name]
    texts = column.cells.cast(pa.large_string()).combine_chunks()
    files.add(texts.nbytes, len(texts))
    return Documents(table, texts, files.budget, column.name)


def _count_letters(column: Column) -> int:
    sample = column.cells[:: 1 + len(column.cells) // 1000].cast(pa.string())
    return int(pc.sum(pc.count_substring_regex(sample, r"\pL")).as_py() or 0)


def _from_folder(folder: Path, encoding: str | None, files: TextFiles) -> Documents:
    texts = {}
    skipped = []
    outputs_in = functools.cache(lambda parent: set(written_files(parent)))
    for path in files_below(folder):
        if path.name in outputs_in(path.parent):
            continue
        name = os.fsencode(path.relative_to(folder).as_posix()).decode(errors="replace")
        try:
            text = _read_document(path, encoding, files)
        except InputError as error:
            raise InputError(f"{name!r}: {error}") from error
        if text is None:
            skipped.append(name)
        else:
            texts[path] = name, text
    if not texts:
        raise InputError(f"{quoted(folder)} holds no plain text; convert PDF and Word files first")
    notes = [f"Read {counted(len(texts), 'file')}, each as one text."]
    if skipped:
        example = shareable(skipped[:1])[0]
        notes.append(f"Skipped {counted(len(skipped), 'binary file')}, such as {example}.")
    names, contents = zip(*texts.values(), strict=True)
    columns = {"file": _array(names)}
    if any(folders := [name.rpartition("/")[0] for name in names]):
        columns["folder"] = _array(folders)
    table = _table(columns, folder, notes)
    return Documents(table, _array(contents), files.budget, files=list(texts))


def _read_document(path: Path, encoding: str | None, files: TextFiles) -> str | None:
    """Return the text, or None for a binary file, of which only the start is read."""
    try:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}; check its permissions") from None
    if not (encoding or head.startswith(GZIP_MARK)) and is_binary(head):
        return None
    text = _plain_text(files.read(path), encoding)
    if text and path.suffix.lower() in (".html", ".htm"):
        with reading_as("HTML"):
            return html.unescape(re.sub(_MARKUP, " ", text))
    return text


def _plain_text(raw: bytes, encoding: str | None) -> str | None:
    if not encoding and is_binary(raw):
        return None
    # A crash or a rotation leaves NUL bytes in a log, and many readers of CSV would stop at them.
    text = decode_text(raw, encoding)
    return re.sub("\0+", " ", text.strip("\0")) if "\0" in text else text


def _array(texts: Iterable[str | None]) -> pa.Array:
    with reading_as("Unicode text"):
        return pa.array(list(texts), pa.large_string())


def _table(arrays: dict[str, pa.Array], path: Path | None, notes: list[str]) -> Table:
    if not (n_rows := len(next(iter(arrays.values())))):
        raise InputError("there are no texts; give at least one")
    columns = [Column(name, "text", _in_chunks(cells)) for name, cells in arrays.items()]
    # Without a byte order mark, spreadsheets take UTF-8 for another encoding.
    is_ascii = all(pc.all(pc.string_is_ascii(column.cells)).as_py() for column in columns)
    dialect = Dialect(encoding="utf-8" if is_ascii else "utf-8-sig")
    return Table(columns, np.arange(1, n_rows + 1), np.zeros(n_rows, bool), dialect, notes, path)


def _in_chunks(cells: pa.Array) -> pa.ChunkedArray:
    """Copy the cells into chunks, as an array holds at most 2 GiB and a slice keeps its offsets."""
    starts = range(0, len(cells), _CHUNK_ROWS)
    chunks = (pa.concat_arrays([cells[start : start + _CHUNK_ROWS]]) for start in starts)
    with reading_as("as lines of text"):
        return pa.chunked_array([chunk.cast(pa.string()) for chunk in chunks])


def read_embeddings(source: PathLike | np.ndarray, documents: Documents) -> np.ndarray:
    """Return one vector for each text, in the order of the rows of clustered.csv."""
    name, n_texts = option("embeddings"), len(documents.table)
    if isinstance(source, str | os.PathLike):
        try:  # mapped, so that a header cannot claim more memory than the file has
            source = np.lib.format.open_memmap(source, "r")
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or "it is not a .npy file of numbers"
            raise InputError(f"cannot read {str(source)!r}: {cause}; check {name}") from None
    vectors = np.asarray(source)
    if vectors.ndim != 2 or not vectors.shape[1] or vectors.dtype.kind not in "fiu":
        raise InputError(f"{name} must be a numeric matrix, not {vectors.dtype} {vectors.shape}")
    if len(vectors) != n_texts:
        raise InputError(
            f"{name} has {counted(len(vectors), 'row')} for {counted(n_texts, 'text')}; "
            "give one for each, empty texts too"
        )
    documents.budget.require(3 * vectors.size * max(vectors.itemsize, 4), name, "give fewer texts")
    vectors = np.ascontiguousarray(vectors, np.float32 if vectors.itemsize <= 4 else np.float64)
    if not (is_finite := np.isfinite(vectors).all(axis=1)).all():
        raise InputError(f"row {is_finite.argmin() + 1} of {name} is not finite; fix it")
    return vectors
