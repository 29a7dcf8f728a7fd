"""Texts from a folder, from the lines of a file, or from a column of a table."""

import functools
import html
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.base.errors import InputError, counted, quoted, reading_as
from steinhaus.io.folders import files_below
from steinhaus.io.outputs import written_files
from steinhaus.io.plain_text import HEAD_BYTES, decode_text, is_binary
from steinhaus.tables.read.reader import read_bytes, read_table
from steinhaus.tables.store.table import Column, Dialect, ReadOptions, Table

TextSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Iterable[str | None]

_TABLE_SUFFIX = re.compile(r"(?i)\.([ct]sv|xlsx?|ods|parquet|jsonl|ndjson|arff)(\.gz)?$")
_CHUNK_ROWS = 100_000
_GZIP_MARK = b"\x1f\x8b"
# An element that is never closed ends with the file, which keeps the search linear.
_MARKUP = r"(?is)<(script|style)\b.*?(?:</\1|\Z)[^<>]*>?|<!--.*?(?:-->|\Z)|<[a-z/!][^<>]*>"


@dataclass(frozen=True, repr=False)
class Documents:
    table: Table  # one row a text
    texts: pa.Array
    column: str | None = None  # if they came from a table
    files: list[Path] = field(default_factory=list)  # if they came from a folder


def read_documents(
    source: TextSource,
    column: str | None = None,
    options: ReadOptions | None = None,
    usual_column: str | None = None,
) -> Documents:
    """A file is a table if its name or an option says so, and otherwise a text a line."""
    options = options or ReadOptions()
    if isinstance(source, pd.DataFrame):
        return _from_table(read_table(source), column, usual_column)
    if not isinstance(source, str | os.PathLike):
        texts = _array(None if pd.isna(text) else str(text) for text in source)
        return Documents(_table({"text": texts}, None, []), texts)
    path = None if source == "-" else Path(source)
    if path and os.path.isdir(path):  # noqa: PTH112  (Path.is_dir raises if a name is too long)
        if column:
            raise InputError(f"{quoted(path)} is a folder, which has no columns; drop --column")
        return _from_folder(path, options.encoding)
    if column or (path and _TABLE_SUFFIX.search(path.name)) or options.sep or options.sheet:
        return _from_table(read_table(source, options), column, usual_column)
    if (text := _plain_text(path, options.encoding)) is None:
        raise InputError(
            "the file is no plain text; unpack an archive and give its folder, "
            "or name a table's --column"
        )
    lines = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")
    columns = {"line": pa.array(np.arange(1, len(lines) + 1)), "text": _array(lines)}
    notes = [f"Read {counted(len(lines), 'line')}, each as one text (--column)."]
    return Documents(_table(columns, path, notes), columns["text"])


def _from_table(table: Table, name: str | None, usual: str | None) -> Documents:
    if name is None and usual and table.has(usual):
        name = usual
    elif name is None:
        candidates = [column for column in table.columns if column.kind == "text"]
        if not candidates:
            raise InputError("the table has no column of text; check --header-row and --sep")
        name = max(candidates, key=_count_letters).name
        table.notes.append(f"Took the texts from {name}, the wordiest column (--column).")
    column = table[name]
    return Documents(table, column.cells.cast(pa.large_string()).combine_chunks(), column.name)


def _count_letters(column: Column) -> int:
    sample = column.cells[:: 1 + len(column.cells) // 1000].cast(pa.string())
    return int(pc.sum(pc.count_substring_regex(sample, r"\pL")).as_py() or 0)


def _from_folder(folder: Path, encoding: str | None) -> Documents:
    texts, skipped, outputs_in = {}, [], functools.cache(lambda own: set(written_files(own)))
    for path in files_below(folder):
        if path.name in outputs_in(path.parent):
            continue
        name = os.fsencode(path.relative_to(folder).as_posix()).decode(errors="replace")
        try:
            text = _read_document(path, encoding)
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
        notes.append(
            f"Skipped {counted(len(skipped), 'file')} of no plain text, such as {skipped[0]}."
        )
    names, contents = zip(*texts.values(), strict=True)
    columns = {"file": _array(names)}
    if any(folders := [name.rpartition("/")[0] for name in names]):
        columns["folder"] = _array(folders)
    table = _table(columns, folder, notes)
    return Documents(table, _array(contents), files=list(texts))


def _read_document(path: Path, encoding: str | None) -> str | None:
    """None for a binary file, of which only the start is read."""
    try:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}; check its permissions") from None
    if not (encoding or head.startswith(_GZIP_MARK)) and is_binary(head):
        return None
    text = _plain_text(path, encoding)
    if text and path.suffix.lower() in (".html", ".htm"):
        with reading_as("HTML"):
            return html.unescape(re.sub(_MARKUP, " ", text))
    return text


def _plain_text(path: Path | None, encoding: str | None) -> str | None:
    raw = read_bytes(path)
    return None if not encoding and is_binary(raw) else decode_text(raw, encoding)


def _array(texts: Iterable[str | None]) -> pa.Array:
    with reading_as("Unicode text"):
        return pa.array(list(texts), pa.large_string())


def _table(arrays: dict[str, pa.Array], path: Path | None, notes: list[str]) -> Table:
    if not (n_rows := len(next(iter(arrays.values())))):
        raise InputError("there are no texts; give at least one")
    columns = [Column(name, "text", _in_chunks(cells)) for name, cells in arrays.items()]
    # Without the mark, spreadsheets take UTF-8 for another encoding.
    is_ascii = all(pc.all(pc.string_is_ascii(own.cells)).as_py() for own in columns)
    dialect = Dialect(encoding="utf-8" if is_ascii else "utf-8-sig")
    return Table(columns, np.arange(1, n_rows + 1), np.zeros(n_rows, bool), dialect, notes, path)


def _in_chunks(cells: pa.Array) -> pa.ChunkedArray:
    """One array of strings holds at most 2 GiB, and a slice would keep its offsets."""
    starts = range(0, len(cells), _CHUNK_ROWS)
    chunks = (pa.concat_arrays([cells[start : start + _CHUNK_ROWS]]) for start in starts)
    with reading_as("as lines of text"):
        return pa.chunked_array([chunk.cast(pa.string()) for chunk in chunks])
