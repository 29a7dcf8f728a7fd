"""CSV, TSV and whitespace-separated text to a sheet of text cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from steinhaus.io.errors import InputError, quoted
from steinhaus.io.table import Dialect, Sheet

_SEP_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}
_HEAD_LINES = 120
_SNIFFED_CHARACTERS = 20_000


def read_delimited(raw: bytes, encoding: str, sep: str | None) -> Sheet:
    """Split text into cells. Cells that a short row lacks are null, empty ones are ""."""
    csv.field_size_limit(2**31 - 1)
    head = list(islice(lines(raw, encoding), _HEAD_LINES))
    declared = re.fullmatch(r'"?sep=(.)"?\s*', head[0], re.IGNORECASE)
    sep, quote = _sniff(head, sep or (declared[1] if declared else None))
    dialect = Dialect(
        # A spreadsheet splits a .csv file at tabs only if it is UTF-16.
        sep=sep if sep == ";" or declared or (sep, encoding) == ("\t", "utf-16") else ",",
        encoding=encoding,
        newline="\r\n" if head[0].endswith("\r\n") else "\n",
        declares_sep=bool(declared),
    )
    widths = [len(row) for row in _rows(head, sep, quote) if any(row)] or [1]
    usual_width = Counter(reversed(widths)).most_common(1)[0][0]

    # Arrow knows neither runs of spaces nor a space between separator and quote.
    if sep == " " or any(f"{sep} {quote}" in line for line in head):
        raw, encoding = _rewritten(raw, encoding, sep, quote), "utf-8"
    cells = _parse(raw, encoding, sep, quote, usual_width, max(widths))
    if quote.encode() in raw and any(_has_line_break(column) for column in cells.columns):
        _check_quotes(lines(raw, encoding), sep, quote)
    notes = [f"Read as {encoding} text."] if encoding == "cp1252" else []
    return Sheet(cells.columns, sep=sep, dialect=dialect, notes=notes)


def lines(raw: bytes, encoding: str) -> Iterator[str]:
    """Decode line by line, so that a large file is never in memory twice."""
    return io.TextIOWrapper(io.BytesIO(raw), encoding=encoding, newline="")


def _sniff(head: list[str], sep: str | None) -> tuple[str, str]:
    """The separator (a space stands for any whitespace) and the quote character."""
    sep = _SEP_NAMES.get(sep or "", sep)
    if sep is not None and (len(sep) != 1 or not sep.isascii() or sep in '"\r\n'):
        raise InputError(f"--sep takes one character, 'tab' or 'space', not {quoted(sep)}")
    filled = [line.strip(" \r\n").replace("\0", "") for line in head if line.strip()]
    filled = [line for line in filled if not line.startswith("# ")] or filled
    count = max(5, _SNIFFED_CHARACTERS * len(filled) // max(1, sum(map(len, filled))))
    sample = re.sub(r"(?<=[,;|\t ]) +| +(?=[,;|\t])", "", "\n".join(filled[:count]))
    found = clevercsv.Detector().detect(sample, delimiters=[sep] if sep else list(",;\t| "))
    quote = "'" if found and found.quotechar == "'" else '"'
    if sep:
        return sep, quote
    if found is None:
        raise InputError("the separator is unclear; name it with --sep")
    if found.delimiter != " ":
        return found.delimiter or ",", quote
    return "\t" if _is_one_text_column(list(_rows(filled, " ", quote))) else " ", quote


def _is_one_text_column(rows: list[list[str]]) -> bool:
    """Cells come in equal numbers. Words may too, but then under a name of a single word."""
    width, count = Counter(map(len, rows)).most_common(1)[0]
    are_words = [bool(re.search(r"[^\W\d_]{2}", cell)) for row in rows for cell in row]
    is_named_text = len(rows[0]) == 1 and sum(are_words) > 0.75 * len(are_words)
    return width == 1 or count <= len(rows) / 2 or is_named_text


def _rows(text: Iterable[str], sep: str, quote: str, strict: bool = False) -> Iterator[list[str]]:
    if sep == " ":
        text = (line.replace("\t", " ").strip() for line in text)
    return csv.reader(text, delimiter=sep, quotechar=quote, skipinitialspace=True, strict=strict)


def _rewritten(raw: bytes, encoding: str, sep: str, quote: str) -> bytes:
    text = io.TextIOWrapper(buffer := io.BytesIO(), encoding="utf-8", newline="")
    source = lines(raw, encoding)
    if quote.encode() in raw:
        csv.writer(text, delimiter=sep, quotechar=quote).writerows(_rows(source, sep, quote))
    else:
        text.writelines(" ".join(line.split()) + "\n" for line in source)
    text.flush()
    return buffer.getvalue()


def _parse(raw: bytes, encoding: str, sep: str, quote: str, width: int, widest: int) -> pa.Table:
    """Let Arrow parse the rows of the usual width, then put the others back in their places."""
    odd_rows: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd_rows[row.number - 1] = row.text
        return "skip"

    names = [str(position) for position in range(widest + 1)]
    cells = pyarrow.csv.read_csv(
        pa.BufferReader(raw),
        pyarrow.csv.ReadOptions(
            column_names=names[:width],
            encoding=encoding,
            block_size=16 << 20,
            use_threads=False,  # threads do not know the row numbers
        ),
        pyarrow.csv.ParseOptions(
            delimiter=sep,
            quote_char=quote,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    if not odd_rows:
        return cells

    rows = [next(csv.reader([text], delimiter=sep, quotechar=quote)) for text in odd_rows.values()]
    for row in rows:
        if len(row) > widest:  # one column takes any excess, so one row cannot widen them all
            row[widest:] = ["".join(row[widest:])]
    odd = pa.table(
        {
            name: pa.array([row[at] if at < len(row) else None for row in rows], pa.string())
            for at, name in enumerate(names)
        }
    )
    is_odd = np.zeros(len(cells) + len(odd), bool)
    is_odd[list(odd_rows)] = True
    order = np.where(is_odd, len(cells) + np.cumsum(is_odd), np.cumsum(~is_odd)) - 1
    columns = pa.concat_tables([cells, odd], promote_options="default").columns
    del cells
    # One at a time, as each old column is freed once its copy exists.
    return pa.table({name: columns.pop(0).take(order) for name in names})


def _has_line_break(column: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, "[\r\n]")).as_py())


def _check_quotes(text: Iterable[str], sep: str, quote: str) -> None:
    """Arrow lets a quote that is never closed swallow the rows after it."""
    row_number = 1
    try:
        for _ in _rows(text, sep, quote, strict=True):
            row_number += 1
    except csv.Error:
        raise InputError(
            f"row {row_number} has a quote that is not closed at its cell's end; mend that row"
        ) from None
