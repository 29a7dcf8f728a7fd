"""CSV, TSV and whitespace-separated text to a sheet of text cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.base.threads import default_thread_count, run_tasks
from steinhaus.io.scratch import MemoryBudget
from steinhaus.tables.store.column_store import ColumnStore
from steinhaus.tables.store.table import Dialect, Sheet, may_contain

_SEP_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}
_HEAD_LINES = 120
_SNIFFED_CHARACTERS = 20_000
_BLOCK_CHARACTERS = 2**21
_LONGEST_ROW = 2**24
_MOST_BLOCK_CELLS = 2**26  # an empty line costs as much as a full one
_PIECE_CHARACTERS, _PIECE_CHARACTERS_A_COLUMN = 2**17, 2**13  # the fewest that are worth a thread
_END = "\u2403"  # no separator is outside ASCII
# A pattern that starts with a fixed character is found many times as fast.
_PADDING = re.compile(r" (?:(?<=[,;|\t ] ) *| *(?=[,;|\t]))")
_SINGLE_QUOTE = re.compile(r"'(?<![^\n,;|\t]')")  # at a cell's start


def read_delimited(
    text: IO[str], encoding: str, sep: str | None, budget: MemoryBudget | None
) -> Sheet:
    """Split text into cells. Cells that a short row lacks are null, empty ones are ""."""
    csv.field_size_limit(2**31 - 1)
    head: list[str] = []
    n_read = 0
    while len(head) < _HEAD_LINES and n_read < _LONGEST_ROW:
        head.append(_rest_of_line(text))
        n_read += len(head[-1])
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
    is_spaced = sep == " " or any(f"{sep} {quote}" in line for line in head)
    # A quote that is open at a block's end swallows this row.
    end_row = sep.join([_END] * usual_width) + "\n"
    size = int(np.clip(_BLOCK_CHARACTERS * usual_width // 200, _BLOCK_CHARACTERS, 2**23))

    def parse(piece: str) -> pa.Table:
        ready = _rewritten(piece + end_row, sep, quote) if is_spaced else piece + end_row
        return _parse(ready.encode(), sep, quote, usual_width, max(widths))

    store = ColumnStore(budget)
    rest = "".join(head)
    ends_in_line = False
    while block := rest + (more := text.read(size) + _rest_of_line(text)):
        if ends_in_line := block[-1] not in "\r\n":
            block += "\n"
        _check_lines(block, max(widths), store.length)
        cells = _in_pieces(block, usual_width, parse)
        rest = ""
        is_open = _is_open(cells)
        # Quotes in the header alone, which many programs write, enclose no line end.
        is_quoted = block.find(quote, 0 if store.length else len(head[0])) >= 0
        if is_open or (is_quoted and any(may_contain(c, b"\r\n") for c in cells.columns)):
            rest = _unfinished_row(block, sep, quote, store.length, is_open and bool(more))
        if is_open and not rest:
            raise _open_quote(store.length + len(cells))
        store.add(store.length, zip(cells.column_names, cells[:-1].columns, strict=True))
    notes = [f"Read as {encoding} text."] if encoding == "cp1252" else []
    columns = list(store.columns().values())
    return Sheet(columns, sep=sep, dialect=dialect, notes=notes, ends_in_line=ends_in_line)


def _check_lines(block: str, width: int, rows_before: int) -> None:
    if len(block) * width <= _MOST_BLOCK_CELLS:
        return
    content = np.frombuffer(block.encode(), np.uint8)
    if width * max(np.count_nonzero(content == end) for end in b"\r\n") > _MOST_BLOCK_CELLS:
        raise InputError(
            f"most lines from row {rows_before + 1} on have far fewer than the "
            f"{width:,} cells of the widest; delete the empty lines, or check {option('sep')}"
        )


def _in_pieces(block: str, width: int, parse: Callable[[str], pa.Table]) -> pa.Table:
    """Parse a block's lines on several threads, or at once if a cut falls within a quoted cell."""
    n_pieces = len(block) // (_PIECE_CHARACTERS + _PIECE_CHARACTERS_A_COLUMN * width)
    if n_pieces < 2 or (n_pieces := min(n_pieces, default_thread_count())) < 2:
        return parse(block)
    cuts = {block.find("\n", at * len(block) // n_pieces) + 1 for at in range(1, n_pieces)}
    borders = sorted({0, *cuts, len(block)})
    *others, last = run_tasks(
        lambda at, _: parse(block[borders[at] : borders[at + 1]]), len(borders) - 1, n_pieces
    )
    if any(map(_is_open, others)):
        return parse(block)
    return pa.concat_tables([*(cells[:-1] for cells in others), last], promote_options="default")


def _is_open(cells: pa.Table) -> bool:
    return bool(cells[0][-1].as_py() != _END)


def _rest_of_line(text: IO[str]) -> str:
    if len(line := text.readline(_LONGEST_ROW)) == _LONGEST_ROW:
        raise InputError(f"a line has over {_LONGEST_ROW:,} characters; is this file a table?")
    return line


def _sniff(head: list[str], sep: str | None) -> tuple[str, str]:
    """Return the separator (a space stands for any whitespace) and the quote character."""
    sep = _SEP_NAMES.get(sep or "", sep)
    if sep is not None and (len(sep) != 1 or not sep.isascii() or sep in '"\r\n'):
        raise InputError(
            f"{option('sep')} takes one character, 'tab' or 'space', not {quoted(sep)}"
        )
    filled = [line.strip(" \r\n").replace("\0", "") for line in head if line.strip()]
    filled = [line for line in filled if not line.startswith("# ")] or filled
    count = max(5, _SNIFFED_CHARACTERS * len(filled) // max(1, sum(map(len, filled))))
    sample = _PADDING.sub("", "\n".join(filled[:count]))
    candidates = [sep] if sep else list(",;\t| ")
    if evident := _evident_sep(sample, candidates):
        return evident, '"'
    import clevercsv  # which takes longer than reading a small file

    found = clevercsv.Detector().detect(sample, delimiters=candidates)
    quote = "'" if found and found.quotechar == "'" else '"'
    if sep:
        return sep, quote
    if found is None:
        raise InputError(f"the separator is unclear; name it with {option('sep')}")
    if found.delimiter != " ":
        return found.delimiter or ",", quote
    return "\t" if _is_one_text_column(list(_rows(filled, " ", quote))) else " ", quote


def _evident_sep(sample: str, candidates: list[str]) -> str | None:
    """Return the separator if there is no choice: it alone gives all rows as many cells."""
    even = []
    for sep in filter(sample.__contains__, candidates):
        rows = list(csv.reader(_lines(sample), delimiter=sep))
        if len(rows) > 2 and len(set(map(len, rows))) == 1 < len(rows[0]):
            even.append(sep)
    is_evident = len(even) == 1 and even != [" "] and not _SINGLE_QUOTE.search(sample)
    return even[0] if is_evident else None


def _is_one_text_column(rows: list[list[str]]) -> bool:
    """Return whether the spaces separate the words of one column, and not cells."""
    # Cells come in equal numbers. Words may too, but then under a name of a single word.
    width, count = Counter(map(len, rows)).most_common(1)[0]
    are_words = [bool(re.search(r"[^\W\d_]{2}", cell)) for row in rows for cell in row]
    is_named_text = len(rows[0]) == 1 and sum(are_words) > 0.75 * len(are_words)
    return width == 1 or count <= len(rows) / 2 or is_named_text


def _rows(text: Iterable[str], sep: str, quote: str, strict: bool = False) -> Iterator[list[str]]:
    if sep == " ":
        text = (line.replace("\t", " ").strip() for line in text)
    return csv.reader(text, delimiter=sep, quotechar=quote, skipinitialspace=True, strict=strict)


def _lines(block: str) -> IO[str]:
    return io.StringIO(block, newline="")


def _rewritten(block: str, sep: str, quote: str) -> str:
    if sep == " " and quote not in block:
        return "".join(" ".join(line.split()) + "\n" for line in _lines(block))
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=sep, quotechar=quote).writerows(_rows(_lines(block), sep, quote))
    return text.getvalue()


def _parse(raw: bytes, sep: str, quote: str, width: int, widest: int) -> pa.Table:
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
            block_size=len(raw) + 1,
            use_threads=False,  # threads do not know the row numbers
        ),
        pyarrow.csv.ParseOptions(
            delimiter=sep,
            quote_char=quote,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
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
    return pa.concat_tables([cells, odd], promote_options="default").take(order)


def _unfinished_row(block: str, sep: str, quote: str, rows_before: int, may_go_on: bool) -> str:
    """Return the row that goes on in the next block. Arrow would not notice an open quote."""
    lines = _lines(block)
    row_number = rows_before + 1
    start = 0
    try:
        for _ in _rows(iter(lines.readline, ""), sep, quote, strict=True):
            row_number += 1
            start = lines.tell()
    except csv.Error:
        if not may_go_on or lines.tell() < len(block) or len(block) - start > _LONGEST_ROW:
            raise _open_quote(row_number) from None
    return block[start:]


def _open_quote(row_number: int) -> InputError:
    return InputError(
        f"row {row_number} has a quote that is not closed at its cell's end; fix that row"
    )
