"""Finding the rows of two tables that have the same ID, however each file spells it."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Table

NO_PARTNER, NO_ID = -1, -2
_KEY_BYTES = 150  # for one row's key while it is looked up
_EXACT = 2**53  # from here on, floats lose the last digits of an ID
_NO_IDS = pa.array(["", "nan", "null", "n/a", "#n/a", "<na>"])
_EXPONENT = r"^\d(\.\d+)?e\+\d+$"


@dataclass(frozen=True)
class Ids:
    """The column of IDs in one of the tables."""

    table: Table
    name: str
    title: str  # of the table, for messages

    def texts(self) -> Source:
        """Return the IDs as text, with 7.0 as 7, and null for none."""
        spell = partial(_spelled, decimal=self.table.dialect.decimal)
        return spans.derived(spell, self.table[self.name].cells, self.table.subtotals)


class _RepeatedError(InputError):
    pass


def find_partners(before: Ids, now: Ids) -> tuple[np.ndarray, np.ndarray]:
    """Return for each row of either table its place in the other, `NO_PARTNER` or `NO_ID`.

    Case and leading zeros, which spreadsheets drop, count only if they tell a table's rows apart.
    """
    texts = before.texts(), now.texts()
    try:
        return _join((before, now), [spans.derived(_loosened, each) for each in texts])
    except _RepeatedError:
        return _join((before, now), list(texts))


def _join(sides: tuple[Ids, Ids], keys: list[Source]) -> tuple[np.ndarray, np.ndarray]:
    """Join the rows by their keys. If those exceed the memory, each pass takes one hash's rows."""
    n_rows, budget = sum(map(len, keys)), sides[1].table.budget
    dtype = np.int32 if n_rows < 2**31 else np.int64
    n_passes = 1
    if budget:
        job = f"{option('previous')} compares {n_rows:,} rows, which"
        budget.require(n_rows * np.dtype(dtype).itemsize, job, "split the tables by ID")
        n_passes = math.ceil(n_rows * _KEY_BYTES / budget.share)
    first, second = (np.full(len(each), NO_ID, dtype) for each in keys)
    passes = (_passes(side, each, n_passes) for side, each in zip(sides, keys, strict=True))
    for (old_places, old), (new_places, new) in zip(*passes, strict=True):
        found = pc.index_in(new, value_set=old).fill_null(-1).to_numpy()
        first[old_places] = second[new_places] = NO_PARTNER
        old_places, new_places = old_places[found[found >= 0]], new_places[found >= 0]
        first[old_places], second[new_places] = new_places, old_places
    return first, second


def _passes(side: Ids, keys: Source, n_passes: int) -> Iterator[tuple[np.ndarray, pa.Array]]:
    """Yield the places and the keys of each pass's rows."""

    def pass_of(part: pa.ChunkedArray) -> np.ndarray:
        numbers = np.zeros(len(part), np.uint64)
        if n_passes > 1:
            numbers = pd.util.hash_array(part.fill_null("").to_numpy(), categorize=False)
        return np.where(part.is_valid().to_numpy(), (numbers % n_passes).astype(np.int32), -1)

    passes = spans.recorded(pass_of, keys)
    for wanted in range(n_passes):
        places, chunks = [], []
        for rows, numbers, part in spans.parts(spans.positions(keys), passes, keys):
            places.append(rows[numbers == wanted])
            chunks += part.filter(numbers == wanted).chunks
        chosen = pa.chunked_array(chunks, pa.string()).cast(pa.large_string()).combine_chunks()
        _check_distinct(side, np.concatenate(places), chosen)
        yield np.concatenate(places), chosen


def _check_distinct(side: Ids, places: np.ndarray, keys: pa.Array) -> None:
    firsts = pc.index_in(keys, value_set=keys).to_numpy()
    if len(repeats := np.flatnonzero(firsts != np.arange(len(keys)))):
        at = int(repeats[0])
        first, second = (side.table.row_numbers[int(places[each])] for each in (firsts[at], at))
        raise _RepeatedError(
            f"{option('id')} must tell the rows apart, but rows {first} and {second} of "
            f"{side.title} both have {quoted(keys[at].as_py())} in {quoted(side.name)}; "
            "keep one row for each, or name another column"
        )


def _spelled(cells: pa.ChunkedArray, totals: np.ndarray, decimal: str) -> pa.ChunkedArray:
    texts = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    texts = pc.replace_substring_regex(texts, rf"^(-?\d+){re.escape(decimal)}0+$", r"\1")
    # A long ID in a column of floats is printed with an exponent.
    if pc.any(is_float := pc.match_substring_regex(texts, _EXPONENT)).as_py():
        numbers = pc.if_else(is_float, texts, None).cast(pa.float64())
        is_whole = pc.and_(pc.less(numbers, _EXACT), pc.equal(pc.floor(numbers), numbers))
        whole = pc.if_else(is_whole, numbers, None).cast(pa.int64())
        texts = pc.coalesce(whole.cast(pa.string()), texts)
    is_none = pc.or_(pc.is_in(pc.utf8_lower(texts), _NO_IDS), pa.array(totals, pa.bool_()))
    return pc.if_else(is_none, None, texts)


def _loosened(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(pc.utf8_lower(texts), r"^0+(\d+)$", r"\1")
