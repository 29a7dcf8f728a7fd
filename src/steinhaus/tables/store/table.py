"""What the table reader takes and returns."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
import pyarrow as pa

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.io.scratch import MemoryBudget
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source

_OFFSETS, _LONG_OFFSETS = np.dtype(np.int32), np.dtype(np.int64)
_IS_ALPHANUMERIC = np.array([bytes([byte]).isalnum() for byte in range(256)])


@dataclass(frozen=True)
class ReadOptions:
    """Settings that override what the reader finds; docs/tables.md describes each."""

    sep: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    encoding: str | None = None
    sheet: str | None = None
    missing: Sequence[str] = ()
    keep_codes: bool = False
    query: str | None = None
    table_name: str | None = None

    def __post_init__(self) -> None:
        if self.query is not None and self.table_name is not None:
            table = option("table_name", flag="--table")
            raise InputError(f"give {option('query')} or {table}, not both")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"{option('decimal')} takes '.' or ',', not {quoted(self.decimal)}")
        if self.header_row is not None and self.header_row < 0:
            raise InputError(f"{option('header_row')} takes a row number from 1, or 0 for none")


@dataclass(frozen=True)
class Dialect:
    """How to write a CSV file so that it opens where the input did."""

    sep: str = ","
    decimal: str = "."
    encoding: str = "utf-8"
    newline: str = "\n"
    declares_sep: bool = False  # Excel's first line "sep=;"


@dataclass
class Sheet:
    """A file's cells before they are understood as numbers or text."""

    columns: list[pa.ChunkedArray]
    names: list[str] | None = None  # None while the header is still among the rows
    row_numbers: Source | None = None  # where they are not simply 1, 2, 3...
    sep: str | None = None  # of a text file
    dialect: Dialect = field(default_factory=Dialect)
    # Positions of text columns that hold numbers printed by us, hence with a decimal point.
    printed: set[int] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    ends_in_line: bool = False  # a text file that has no last line end
    labels: dict[int, str] = field(default_factory=dict)  # by position, as in `Column`
    scales: dict[int, dict[str, float]] = field(default_factory=dict)  # the answers, likewise


def as_array(source: Source) -> np.ndarray:
    """Declare the source an array, without reading it, for code that gives no memory budget."""
    return cast(np.ndarray, source)


def may_contain(cells: pa.Array | pa.ChunkedArray, characters: bytes) -> bool:
    """Return False only if no cell has any of these ASCII characters. It only scans the bytes.

    >>> cells = pa.chunked_array([["a", None], ["b'"]])
    >>> may_contain(cells, b"'"), may_contain(cells[:2], b"'")
    (True, False)
    """
    return any(character in text for text in _contents(cells) for character in characters)


def may_spell(cells: pa.ChunkedArray, words: Sequence[bytes]) -> bool:
    """Return False only if no cell has one of these words, in any case of their ASCII letters.

    >>> may_spell(pa.chunked_array([["Subtotal"]]), [b"sum", b"total"])
    True
    """
    return any(word in text for text in map(bytes.lower, _contents(cells)) for word in words)


def has_only(cells: pa.Array | pa.ChunkedArray, characters: bytes) -> bool:
    """Return True only if no cell has any other than these ASCII characters.

    >>> cells = pa.chunked_array([["12", None], ["1 kg"]])
    >>> has_only(cells, b"123"), has_only(cells[:2], b"123")
    (False, True)
    """
    return not any(text.translate(None, characters) for text in _contents(cells))


def end_in_alphanumerics(cells: pa.ChunkedArray) -> np.ndarray:
    """Mark the cells whose last character is an ASCII letter or digit.

    >>> end_in_alphanumerics(pa.chunked_array([["a1", "", None], ["b "]])).tolist()
    [True, False, False, False]
    """
    marks = [np.zeros(0, bool)]
    for ends, content in _buffers(cells):
        last = np.frombuffer(content or b" ", np.uint8).take(ends[1:] - 1, mode="clip")
        marks.append(_IS_ALPHANUMERIC.take(last) & (ends[1:] > ends[:-1]))
    found = np.concatenate(marks)
    return found & np.asarray(cells.is_valid()) if cells.null_count else found


def _contents(cells: pa.Array | pa.ChunkedArray) -> Iterator[bytes]:
    for ends, content in _buffers(cells):
        yield bytes(memoryview(content)[ends[0] : ends[-1]]) if content else b""


def _buffers(cells: pa.Array | pa.ChunkedArray) -> Iterator[tuple[np.ndarray, pa.Buffer | None]]:
    """Yield for each chunk where its cells begin and end, and the bytes that hold them."""
    kind = _LONG_OFFSETS if pa.types.is_large_string(cells.type) else _OFFSETS
    for chunk in filter(len, cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]):
        _, offsets, content = chunk.buffers()
        yield np.frombuffer(offsets, kind, len(chunk) + 1, chunk.offset * kind.itemsize), content


@dataclass(frozen=True)
class Column:
    """One column: its cells as they were, and what they mean."""

    name: str
    kind: Literal["number", "text", "date", "empty"]
    cells: pa.ChunkedArray
    values: np.ndarray | None = None  # float64, NaN where missing; only for kind "number"
    # Why the values cannot be trusted. It is raised only on use: an unused column harms nobody.
    problem: str | None = None
    is_worded: bool = False  # its numbers are written with words, which name its categories
    options: ReadOptions = field(default_factory=ReadOptions, repr=False)
    answers: dict[str, float] = field(default_factory=dict)  # if ordered, each with its number
    label: str = ""  # what a file of SPSS or Stata says that the column holds
    # What took a pass over the cells to find, such as their reading as dates or categories.
    memo: dict[object, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def numbers(self) -> np.ndarray:
        """Return the values as float64 with NaN for missing cells, or raise an `InputError`."""
        if self.problem:
            raise InputError(self.problem)
        if self.kind == "empty":
            return as_array(spans.derived(lambda cells: np.full(len(cells), np.nan), self.cells))
        if self.values is None:
            raise InputError(f"column {quoted(self.name)} holds {self.kind}, not numbers")
        return self.values


@dataclass(frozen=True)
class Table:
    """The data rows of a file or frame, with notes on what the reader decided.

    If the table exceeds its memory budget, each array and Arrow column is a `DiskArray`.
    """

    columns: list[Column]
    row_numbers: np.ndarray  # each row's place in the file, as a spreadsheet counts
    subtotals: np.ndarray  # marks rows that add up other rows
    dialect: Dialect
    notes: list[str]
    path: Path | None = None
    budget: MemoryBudget | None = None
    unmatched: Sequence[str] = ()  # the words for a missing value that no cell has

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def is_stored(self) -> bool:
        return spans.budget_of(self.row_numbers) is not None

    @cached_property
    def results(self) -> list[list[Column]]:
        """Return the columns that each earlier run added, from its `cluster` on.

        An exported query adds no `distance`, and version 0.2.0 added no `segment`. Such a pair
        counts only at the end, as a table may well have two columns of those names.
        """
        added = re.compile(r"(cluster|distance|segment)(_\d+)?|expected_.+", re.IGNORECASE)
        initials = "".join(name[0].lower() if added.fullmatch(name) else "-" for name in self.names)
        runs = re.finditer(r"cde*s|(cde*|cs)(?=(cde*s?|cs)*$)", initials)
        return [self.columns[run.start() : run.end()] for run in runs]

    def is_result(self, name: str) -> bool:
        return any(column.name == name for run in self.results for column in run)

    def cut(self, select: Callable[[Source], Any]) -> "Table":
        """Return a table of the rows that `select` takes from each array."""
        columns = [
            replace(c, cells=select(c.cells), values=None if c.values is None else select(c.values))
            for c in self.columns
        ]
        numbers = select(self.row_numbers)
        return replace(self, columns=columns, row_numbers=numbers, subtotals=select(self.subtotals))

    def has(self, name: str) -> bool:
        return name in self._by_exact_name or len(self._matches(name)) == 1

    @cached_property
    def _by_exact_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def _by_name(self) -> dict[str, list[Column]]:
        groups: dict[str, list[Column]] = {}
        for column in self.columns:
            groups.setdefault(_bare(column.name), []).append(column)
        return groups

    def _matches(self, name: str) -> list[Column]:
        alike = self._by_name.get(_bare(name), [])
        return alike or [c for c in self.columns if c.label and _bare(c.label) == _bare(name)]

    def __getitem__(self, name: str) -> Column:
        """Return the column of that name or label. Case, spaces and "_" only break a tie."""
        if (column := self._by_exact_name.get(name)) is not None:
            return column
        if len(matches := self._matches(name)) == 1:
            return matches[0]
        close = difflib.get_close_matches(name, self.names, n=1)
        listed = ", ".join(map(quoted, self.names[:12])) + (", ..." * (len(self.columns) > 12))
        hint = f"did you mean {quoted(close[0])}?" if close else f"it has {listed}"
        raise InputError(f"the table has no column {quoted(name)}; {hint}")


def folded(text: str) -> str:
    """Return the form in which two spellings of a name or category are equal.

    >>> folded(" New  YORK.") == folded("new york")
    True
    """
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")


@lru_cache(2**16)
def _bare(name: str) -> str:
    return folded(str(name)).replace("_", "").replace(" ", "")


def unique_names(names: Iterable[str]) -> list[str]:
    """Name blank columns by position and number the repeats.

    >>> unique_names(["a ", "", "a"])
    ['a', 'column_2', 'a_2']
    """
    taken: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        stem = unique = " ".join(name.split()) or f"column_{position}"
        repeat = 1
        while unique in taken:
            repeat += 1
            unique = f"{stem}_{repeat}"
        taken[unique] = None
    return list(taken)
