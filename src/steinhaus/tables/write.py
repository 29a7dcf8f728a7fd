"""Tables in files that a spreadsheet opens as they are meant."""

import codecs
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.io.outputs import is_workbook
from steinhaus.io.outputs.endings import TAB_ENDINGS
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Dialect
from steinhaus.tables.workbook import Tab, write_workbook

_BATCH_CELLS = 500_000
# Apostrophes before a formula get one more, so that the reader can always take one away.
_FORMULA = r"^'*(\s*[-+=@]|[\t\r])"
# Signed numbers, and dashes that stand for a missing one, compute nothing.
_HARMLESS = r"^ *(-+|[-+] ?[$€£¥]? ?[\d.,'\pZ]+([eE][-+]?\d+)? ?([%$€£¥]| \pL+)?) *$"


def write_table(path: Path, columns: Mapping[str, Source], dialect: Dialect) -> None:
    """Write a workbook if the name ends in .xlsx, and else a CSV file."""
    if is_workbook(path):
        write_workbook(path, [Tab("Rows", columns, dialect=dialect)])
    else:
        write_csv(path, columns, dialect)


def write_csv(path: Path, columns: Mapping[str, Source], dialect: Dialect) -> None:
    """Write columns by name. Text that would run as a formula gets an apostrophe before it.

    The file is UTF-8 if the dialect's encoding lacks one of its characters.
    """
    if path.suffix.lower() in TAB_ENDINGS:
        dialect = replace(dialect, sep="\t", declares_sep=False)
    try:
        _write(path, columns, dialect)
    except UnicodeEncodeError:
        # Excel needs the mark to see UTF-8, and ignores it before a line that declares a separator.
        _write(path, columns, replace(dialect, encoding="utf-8-sig", declares_sep=False))


def _write(path: Path, columns: Mapping[str, Source], dialect: Dialect) -> None:
    encoder = codecs.getincrementalencoder(dialect.encoding)()
    with path.open("wb") as file:
        if dialect.declares_sep:
            file.write(encoder.encode(f"sep={dialect.sep}{dialect.newline}"))
        header = _fields(pa.array(list(columns)), dialect).to_pylist()
        file.write(encoder.encode(dialect.sep.join(header) + dialect.newline))
        for part in spans.parts(*columns.values()):
            table = pa.table(part, names=header)
            for batch in table.to_batches(max(1000, _BATCH_CELLS // len(header))):
                fields = [_fields(column, dialect) for column in batch.columns]
                fields[-1] = pc.binary_join_element_wise(fields[-1], dialect.newline, "")
                rows = pc.binary_join_element_wise(*fields, dialect.sep)
                file.write(encoder.encode(_bytes_of(rows).decode()))


def _fields(cells: pa.Array, dialect: Dialect) -> pa.Array:
    kind = cells.type
    if pa.types.is_floating(kind):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    text = cells.cast(pa.string()).fill_null("")
    if pa.types.is_floating(kind) and dialect.sep != ",":
        text = _unambiguous(text)
    if dialect.decimal != "." and (pa.types.is_floating(kind) or pa.types.is_decimal(kind)):
        text = pc.replace_substring(text, ".", dialect.decimal)
    is_finite = pa.types.is_floating(kind) and not pc.any(pc.is_inf(cells)).as_py()
    if pa.types.is_integer(kind) or (is_finite and dialect.sep != dialect.decimal):
        return text

    content = _bytes_of(text)  # a search of the bytes spares most columns the patterns below
    if any(sign in content for sign in b"-+=@\t\r") and not _all_numbers(text, content):
        formula = pc.and_not(
            pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _HARMLESS)
        )
        if pc.any(formula).as_py():
            text = pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)
    # Other separators are quoted too: a spreadsheet that splits there could start a formula.
    special = f'{dialect.sep}"\r\n\t;'.encode()
    if any(byte in content for byte in special) or re.search(rb",\s*[-+=@]", content):
        pattern = "[" + "".join(f"\\x{byte:02x}" for byte in special) + "]"
        needs_quotes = pc.match_substring_regex(text, pattern + r"|,\s*[-+=@]")
        if pc.any(needs_quotes).as_py():
            escaped = pc.replace_substring(text, '"', '""')
            text = pc.if_else(
                needs_quotes, pc.binary_join_element_wise('"', escaped, '"', ""), text
            )
    return text


def _unambiguous(numbers: pa.Array) -> pa.Array:
    """Write 1.234 as 1.2340, unless one of the first numbers shows that the mark is decimal."""
    if pc.any(pc.match_substring_regex(numbers[:100], r"\.(\d\d?|\d{4,})$")).as_py():
        return numbers
    return pc.replace_substring_regex(numbers, r"^(-?[1-9]\d{0,2}\.\d{3})$", r"\10")


def _bytes_of(text: pa.Array) -> bytes:
    _, offsets, data = text.buffers()
    start, stop = np.frombuffer(offsets, np.int32)[[text.offset, text.offset + len(text)]]
    return data[start:stop].to_pybytes() if stop > start else b""


def _all_numbers(text: pa.Array, content: bytes) -> bool:
    if content.translate(None, b"0123456789.,eE-+"):
        return False
    text = pc.replace_substring(text, ",", ".") if b"," in content else text
    try:
        text.filter(pc.not_equal(text, "")).cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True
