"""Numbers as people write them: 1,234.5 and 1.234,5, $12, 12%, (12), 12-, 12 kg."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.io.disk_array import ArrayBuilder
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import as_array, may_contain

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "nan", "null", "none", "<na>", "\\n", "unknown", "missing"}
    | {"k.a.", "?", ".", "..", "...", "-", "--", "\u2013", "\u2014", "#n/a", "#na", "#nv"}
    | {"#div/0!", "#value!", "#wert!", "#ref!", "#num!", "#name?", "#null!"}
)

_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪]|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN) ?)"
_UNIT = rf"(?:{_CURRENCY}|%|[^\W\d_]{{1,12}}[23]?(?:/[^\W\d_]{{1,3}})?\.?|°[CF]?)"
_UNIT_RE2 = _UNIT.replace(r"[^\W\d_]", r"\pL")
_AFFIXES = (
    rf"^(?:'\B)?(?P<before>[-+(]? ?{_CURRENCY}? ?[-+(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?)"
    rf"(?P<after>[-)]? ?{_UNIT_RE2}?[-)]?)$"
)
_NUMBER_LIKE = re.compile(
    rf"[-+(\u2212\u2013]?\s?{_CURRENCY}?\s?[-+(]?[.,]?\d(?:[\d.,'\u2019\s]*\d)?\.?(?:[eE][-+]?\d+)?"
    rf"[-)]?\s?(?P<unit>{_UNIT})?[-)]?"
)
#: Whether a cell is a number as programs print it, and so can be nothing else.
is_plain = re.compile(r"-?[0-9]++(?:\.[0-9]++)?+(?:[eE][-+][0-9]++)?+").fullmatch
_DASH = "[-\u2013\u2014]"
_CURRENCY_DASH = rf"^\s*(?:{_CURRENCY}\s*{_DASH}|{_DASH}\s*{_CURRENCY})\s*$"
# The accounting format puts a negative number in brackets, and keeps their places beside others.
_ACCOUNTED = (
    rf"^\s*{_CURRENCY}?\s*\({_CURRENCY}?[\d.,]+\)\s*$|^ \d{{1,3}}([.,]\d{{3}})+([.,]\d\d)? $"
)
_AMOUNT = rf"^\s*[-+]?{_CURRENCY}\s*[-+]?[.,]?\d|\d\s*{_CURRENCY}\s*$"
_TO_FLOATS = pc.CastOptions(pa.float64())  # making them takes as long as casting 500 cells
_MARK = re.compile("[.,]")
_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def _digits_pattern(decimal: str) -> str:
    mark, group = (r"\.", "[,' ]") if decimal == "." else (",", r"[.' ]")
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if decimal == "." else ""
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+{lakhs})"
    return rf"^(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?$"


def unit_of(cell: str) -> str | None:
    """Return the word after the number in a cell ("" if none), or None if it is not a number.

    >>> [unit_of(cell) for cell in ("$1,200", "12%", "12 kg", "Q1")]
    ['', '', 'kg', None]
    """
    if is_plain(cell):
        return ""
    match = _NUMBER_LIKE.fullmatch(cell[1:] if cell.startswith(("'-", "'+")) else cell)
    if not match:
        return "" if re.match(_CURRENCY_DASH, cell) else None
    unit = match["unit"] or ""
    return "" if re.fullmatch(rf"{_CURRENCY}|%", unit) else unit


@dataclass
class Parsed:
    """A text column read as numbers. An invalid cell is neither missing nor a finite number."""

    values: np.ndarray | None = None  # NaN where a cell is missing or invalid
    n_numbers: int = 0
    n_invalid: int = 0
    invalid_row: int | None = None  # the first
    has_zero_dash: bool = False
    shows_decimal: bool = False  # some cell makes sense only with this decimal mark
    ambiguous_row: int | None = None  # a cell such as 1,234, if none shows the decimal mark

    def count(self, values: np.ndarray, is_invalid: np.ndarray, start: int) -> np.ndarray:
        """Add a span that begins at row `start`, and return its values."""
        if np.count_nonzero(is_invalid):
            values = np.where(is_invalid, np.nan, values)
            if not self.n_invalid:
                self.invalid_row = start + int(is_invalid.argmax())
            self.n_invalid += int(is_invalid.sum())
        self.n_numbers += len(values) - int(np.count_nonzero(np.isnan(values)))
        return values


def blank_words(missing: Sequence[str]) -> frozenset[str]:
    """Return all spellings of a missing value, in lower case."""
    return MISSING | {word.strip().lower() for word in missing}


def plain_number(word: str, decimal: str) -> float | None:
    """Return the value of a word without a unit, by this decimal mark or else by the other.

    >>> plain_number("-99,5", "."), plain_number("9.999", ","), plain_number("$9", ".")
    (-99.5, 9999.0, None)
    """
    # Long IDs that differ can be one and the same float.
    if re.fullmatch(r"\s*[-+\u2212]?[\d.,]+([eE][-+]?\d+)?\s*", word) and not re.match(
        r"\d{16}", word
    ):
        for mark in (decimal, "." if decimal == "," else ","):
            parsed = parse_numbers(pa.chunked_array([[word]]), mark)
            if parsed.n_numbers and parsed.values is not None:
                return float(parsed.values[0])
    return None


def parse_notation(
    column: Source, missing: Sequence[str], read: Callable[[pa.Array], np.ndarray]
) -> Parsed:
    """Read a text column with a function that gives each distinct cell's value, or NaN."""
    parsed = Parsed()
    start = 0
    builder = ArrayBuilder(spans.budget_of(column), len(column))
    for (cells,) in spans.parts(column):
        encoded = cells.fill_null("").combine_chunks().dictionary_encode()
        texts, rows = pc.utf8_trim_whitespace(encoded.dictionary), encoded.indices.to_numpy()
        is_blank = np.asarray(pc.is_in(pc.utf8_lower(texts), pa.array(blank_words(missing))))
        values = np.where(is_blank, np.nan, read(texts))
        builder.add(parsed.count(values[rows], (np.isnan(values) & ~is_blank)[rows], start))
        start += len(rows)
    parsed.values = as_array(builder.result())
    return parsed


def parse_numbers(cells: Source, decimal: str, missing: Sequence[str] = ()) -> Parsed:
    """Read a text column with the given decimal mark."""
    parsed, usage = _parse(cells, decimal, missing, None)
    if len(usage) <= 1:
        return parsed
    accepted = _accepted_units(usage)
    return parsed if set(+usage) <= accepted else _parse(cells, decimal, missing, accepted)[0]


def _parse(
    column: Source, decimal: str, missing: Sequence[str], units: set[str] | None
) -> tuple[Parsed, Counter[str]]:
    """Also return how often each unit occurs. Numbers in other than the `units` are invalid."""
    parsed = Parsed()
    usage = Counter[str]()
    start = 0
    builder = ArrayBuilder(spans.budget_of(column), len(column))
    zero = None
    may_be_plain = units is None or "" in units
    for (written,) in spans.parts(column):
        cells = written
        values = plain_numbers(cells, decimal) if may_be_plain and not missing else None
        if values is None:
            cells = pc.utf8_trim_whitespace(cells)
            words = pa.array(blank_words(missing))
            cells = pc.if_else(pc.is_in(pc.utf8_lower(cells), words), None, cells)
            values = plain_numbers(cells, decimal) if may_be_plain else None
        if values is None:
            values, digits = _decorated_numbers(cells, decimal, units, usage)
            is_invalid = ~np.isfinite(values) & np.asarray(pc.is_valid(cells))
        else:
            digits = cells
            is_invalid = np.isinf(values)
            usage[""] += len(values) - int(np.count_nonzero(np.isnan(values)))
        if cells is not written and (is_zero := np.isnan(values)).any():
            zero = zero or _zero_pattern(column[:1000])
            others = written.filter(is_zero).fill_null("")
            is_dash = np.asarray(pc.match_substring_regex(others, zero))
            for word in filter(None, map(str.strip, missing)):
                is_dash = is_dash & ~np.asarray(pc.match_substring(others, word))
            if is_dash.any():
                is_zero[is_zero] = is_dash
                values, is_invalid = np.where(is_zero, 0.0, values), is_invalid & ~is_zero
                parsed.has_zero_dash = True
        if not parsed.shows_decimal:
            _note_marks(parsed, digits, start)
        builder.add(parsed.count(values, is_invalid, start))
        start += len(values)
    parsed.values = as_array(builder.result())
    return parsed, usage


def _zero_pattern(first_cells: pa.ChunkedArray) -> str:
    """Return the pattern of the dashes that are the accounting format's zero in this column."""
    if pc.any(pc.match_substring_regex(first_cells, f"{_ACCOUNTED}|{_AMOUNT}")).as_py():
        return rf"{_CURRENCY_DASH}|^\s*{_DASH}\s*$"
    cells = first_cells.unique().drop_null()
    is_aligned = len(cells) > 1 and len(pc.utf8_length(cells).unique()) == 1
    return _CURRENCY_DASH if is_aligned else _CURRENCY_DASH + "|^ - {3,5}$"


def _note_marks(parsed: Parsed, digits: pa.ChunkedArray, start: int) -> None:
    # The first cells nearly always settle it.
    first = filter(None, (digits[at].as_py() for at in range(min(len(digits), 4))))
    if any(_MARK.search(cell) and not re.match(_EITHER_WAY, cell) for cell in first):
        parsed.shows_decimal, parsed.ambiguous_row = True, None
        return
    for part in (digits[:1000], digits) if may_contain(digits, b".,") else ():
        marked = pc.match_substring_regex(part, "[.,]")
        if not pc.any(marked).as_py():
            continue
        if pc.any(pc.and_not(marked, pc.match_substring_regex(part, _EITHER_WAY))).as_py():
            parsed.shows_decimal = True
            parsed.ambiguous_row = None
            return
        if parsed.ambiguous_row is None:
            parsed.ambiguous_row = start + pc.index(marked, True).as_py()


def plain_numbers(cells: pa.ChunkedArray, decimal: str) -> np.ndarray | None:
    """Read cells of only signs, digits and decimal marks quickly. Return None for others."""
    try:
        for part in (cells[:100], cells)[len(cells) < 2_000 :]:  # a failing cast is slow
            if decimal == ",":
                if pc.any(pc.match_substring(part, ".")).as_py():
                    return None
                part = pc.replace_substring(part, ",", ".")
            values = pc.call_function("cast", [part], _TO_FLOATS)
    except pa.ArrowInvalid:
        return None
    return values.to_numpy()


def _decorated_numbers(
    cells: pa.ChunkedArray, decimal: str, accepted: set[str] | None, usage: Counter[str]
) -> tuple[np.ndarray, pa.Array]:
    """Return the values, and the digits of each. Each distinct cell is read once."""
    encoded = cells.combine_chunks().dictionary_encode()
    text = encoded.dictionary
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.utf8_normalize(text, "NFKC")  # full-width digits, no-break spaces
        text = pc.replace_substring_regex(text, "[\u2212\u2013]", "-")
        text = pc.replace_substring(text, "\u2019", "'")
    before, digits, after = pc.extract_regex(text, _AFFIXES).flatten()
    digits = pc.if_else(pc.match_substring_regex(digits, _digits_pattern(decimal)), digits, None)
    bare = digits
    for group_mark in ("," if decimal == "." else ".", "'", " "):
        bare = pc.replace_substring(bare, group_mark, "")
    magnitudes = pc.replace_substring(bare, ",", ".").cast(pa.float64()).take(encoded.indices)
    values = magnitudes.to_numpy(zero_copy_only=False)

    affixes = pc.binary_join_element_wise(before, after, "").dictionary_encode()
    affix_of_row = affixes.indices.take(encoded.indices).fill_null(0).to_numpy()
    counts = np.bincount(affix_of_row[~np.isnan(values)], minlength=len(affixes.dictionary))
    if counts.any():
        divisors = np.empty(len(counts))
        for at, affix in enumerate(affixes.dictionary.to_pylist()):
            unit = re.sub(r"[-+() ]", "", affix)
            signs = re.sub(r"[^-()]", "", affix)
            usage[unit] += int(counts[at])
            sign = {"": 1, "-": -1, "()": -1}.get(signs, np.nan)
            is_accepted = accepted is None or unit in accepted
            divisors[at] = sign * (100 if unit == "%" else 1) if is_accepted else np.nan
        values = np.where(values == 0, 0.0, values / divisors[affix_of_row])
    return values, pc.if_else(np.isnan(values), None, digits.take(encoded.indices))


def _accepted_units(usage: Counter[str]) -> set[str]:
    """Return the units accepted for this column."""
    units = sorted(+usage, key=lambda unit: (-usage[unit], unit))
    currencies = [unit for unit in units if re.fullmatch(_CURRENCY, unit)]
    if currencies and units[0] in ("", *currencies):  # often only some cells carry the sign
        return {"", currencies[0]}
    return set(units[:1])
