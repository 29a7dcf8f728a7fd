"""Columns that say who or which: IDs and order numbers."""

import re
import string
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.base.errors import InputError, quoted
from steinhaus.tables.read.numerals import blank_words
from steinhaus.tables.store.table import Column, has_only

_PLAIN = (string.ascii_letters + string.digits + "-_").encode()
_LEAST_CUT = 6  # so many long IDs do not all end in 0 by chance


@dataclass(frozen=True)
class Keys:
    codes: np.ndarray  # each row's index among the names; -1 where it has none
    names: pa.Array  # in order, numbers by size
    blanks: list[str]  # the words that were taken for "none"


def read_keys(column: Column, missing: Sequence[str] = ()) -> Keys:
    """Read keys as text, so long numbers keep their digits and 007 is not 7.

    Only their spacing is ignored, and the ".0" that programs append to whole numbers.
    """
    cells = column.cells
    if missing and column.values is not None and not column.problem:
        cells = pc.if_else(np.isnan(column.values), None, cells)
    if pa.types.is_floating(cells.type):
        exact = 2 ** (24 if pa.types.is_float32(cells.type) else 53)
        if (is_rounded := np.abs(column.numbers()) > exact).any():
            raise _rounded(column, cells[int(is_rounded.argmax())].as_py())
        cells = pa.chunked_array([pa.array(column.values, from_pandas=True)])
        if not (column.numbers() % 1 > 0).any():
            cells = cells.cast(pa.int64(), safe=False)
    encoded = cells.cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
    texts = encoded.dictionary
    if not has_only(texts, _PLAIN):
        texts = pc.replace_substring_regex(texts, r"[\pZ\s\x00]+", " ")
        texts = pc.utf8_normalize(pc.utf8_trim_whitespace(texts), "NFC")
        if pc.all(pc.match_substring_regex(texts, r"^\d+[.,]00?$|^[^.,]*$|^\D*$")).as_py():
            texts = pc.replace_substring_regex(texts, r"^(\d+)[.,]00?$", r"\1")
    words = pa.array(blank_words(missing))
    is_blank = pc.is_in(pc.utf8_lower(texts), words)
    names = pc.unique(texts.filter(pc.invert(is_blank))).sort()
    _check_digits(column, names)
    if pc.all(pc.utf8_is_digit(names)).as_py():
        names = names.take(np.argsort(pc.utf8_length(names).to_numpy(), kind="stable"))
    codes = pc.index_in(texts, names).fill_null(-1).to_numpy()[encoded.indices.to_numpy()]
    blanks = sorted(set(texts.filter(is_blank).to_pylist()) - {""})
    return Keys(codes.astype(np.int64), names, blanks)


def _check_digits(column: Column, keys: pa.Array) -> None:
    """Refuse keys that a spreadsheet has shown with an exponent, or cut to its 15 digits."""
    rounded = keys.filter(pc.match_substring_regex(keys, r"^\d([.,]\d+[eE]\+?|[eE]\+)[1-9]\d$"))
    if not len(rounded):
        long = keys.filter(pc.match_substring_regex(keys, r"^[1-9]\d{15,}$"))
        are_cut = pc.match_substring_regex(long, r"^\d{15}0+$")
        rounded = long if len(long) >= _LEAST_CUT and pc.all(are_cut).as_py() else rounded
    if len(rounded):
        raise _rounded(column, rounded[0].as_py())


def _rounded(column: Column, key: object) -> InputError:
    return InputError(
        f"column {quoted(column.name)} has rounded IDs such as {quoted(key)}, so different ones "
        "may have become equal; export it again with that column as text"
    )


def match_keys(wanted: pa.Array, offered: pa.Array) -> np.ndarray:
    """Return the index of each wanted key among those offered, or -1.

    Spreadsheets drop leading zeros, so these are ignored where that confuses no two keys.
    """
    bare = [
        [re.sub(r"^0+(?=\d+$)", "", key) for key in keys.to_pylist()] for keys in (wanted, offered)
    ]
    if all(len(set(keys)) == len(keys) for keys in bare):
        wanted, offered = (pa.array(keys, pa.string()) for keys in bare)
    return np.asarray(pc.index_in(wanted, offered).fill_null(-1).to_numpy())
