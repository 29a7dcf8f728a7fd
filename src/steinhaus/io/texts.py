"""Texts from a folder, from the lines of a file, or from a column of a table."""

import codecs
import html
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.io.errors import InputError, counted, quoted, reading_as
from steinhaus.io.outputs import written_files
from steinhaus.io.read import read_bytes, read_table
from steinhaus.io.table import Column, Dialect, ReadOptions, Table

TextSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Iterable[str | None]

_TABLE_SUFFIXES = {
    ".csv",
    ".tsv",
    ".xlsx",
    ".xls",
    ".ods",
    ".parquet",
    ".jsonl",
    ".ndjson",
    ".arff",
}
_UTF_16_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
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
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix if path else ""
    if column or suffix in _TABLE_SUFFIXES or options.sep or options.sheet:
        return _from_table(read_table(source, options), column, usual_column)
    if (text := _decode(read_bytes(path), options.encoding)) is None:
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
    texts, skipped = {}, []
    for path in _files(folder):
        name = os.fsencode(path.relative_to(folder).as_posix()).decode(errors="replace")
        if (text := _decode(read_bytes(path), encoding)) is None:
            skipped.append(name)
            continue
        is_page = path.suffix.lower() in (".html", ".htm")
        texts[path] = name, html.unescape(re.sub(_MARKUP, " ", text)) if is_page else text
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


def _files(folder: Path) -> Iterator[Path]:
    """In a fixed order, without hidden files, linked folders and our own earlier outputs."""

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename!r}: {error.strerror}; check its permissions")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if name[0] != ".")
        ours = written_files(Path(parent))
        paths = (Path(parent, name) for name in sorted({*names} - {*ours}) if name[0] != ".")
        yield from filter(Path.is_file, paths)


def _decode(raw: bytes, encoding: str | None) -> str | None:
    """None for a binary file. A line that is no UTF-8 is cp1252, as logs mix their sources."""
    if encoding or raw.startswith(_UTF_16_MARKS):
        with reading_as(f"{encoding or 'utf-16'} text; check --encoding"):
            return raw.decode(encoding or "utf-16").removeprefix("\ufeff")
    if raw.startswith(b"%PDF-") or b"\0" in raw[:1024]:
        return None
    raw = raw.removeprefix(codecs.BOM_UTF8)
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return "\n".join(map(_decode_line, raw.split(b"\n")))


def _decode_line(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.decode("cp1252", "replace")


def _array(texts: Iterable[str | None]) -> pa.Array:
    with reading_as("Unicode text"):
        return pa.array(list(texts), pa.large_string())


def _table(arrays: dict[str, pa.Array], path: Path | None, notes: list[str]) -> Table:
    if not (n_rows := len(next(iter(arrays.values())))):
        raise InputError("there are no texts; give at least one")
    columns = [
        Column(name, "text", pa.chunked_array([cells]).cast(pa.string()))
        for name, cells in arrays.items()
    ]
    # Without the mark, spreadsheets take UTF-8 for another encoding.
    is_ascii = all(pc.all(pc.string_is_ascii(own.cells)).as_py() for own in columns)
    dialect = Dialect(encoding="utf-8" if is_ascii else "utf-8-sig")
    return Table(columns, np.arange(1, n_rows + 1), np.zeros(n_rows, bool), dialect, notes, path)


def read_embeddings(source: str | os.PathLike[str] | np.ndarray, n_texts: int) -> np.ndarray:
    """One vector a text, in the order of the rows of clustered.csv."""
    if isinstance(source, str | os.PathLike):
        try:  # mapped, so that a header cannot claim more memory than the file has
            source = np.lib.format.open_memmap(source, "r")
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or "it is no .npy file of numbers"
            raise InputError(f"cannot read {str(source)!r}: {cause}; check --embeddings") from None
    vectors = np.asarray(source)
    if vectors.ndim != 2 or not vectors.shape[1] or vectors.dtype.kind not in "fiu":
        raise InputError(
            f"--embeddings takes a matrix of numbers, not {vectors.dtype} of shape {vectors.shape}"
        )
    if len(vectors) != n_texts:
        raise InputError(
            f"--embeddings has {counted(len(vectors), 'row')} for {counted(n_texts, 'text')}; "
            "give one for each, empty texts too"
        )
    is_short = vectors.dtype.itemsize <= 4
    vectors = np.ascontiguousarray(vectors, np.float32 if is_short else np.float64)
    if not (is_finite := np.isfinite(vectors).all(axis=1)).all():
        raise InputError(f"row {is_finite.argmin() + 1} of --embeddings is not finite; mend it")
    return vectors
