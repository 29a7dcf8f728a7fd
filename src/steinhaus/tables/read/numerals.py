"""Numbers as people write them: 1,234.5 and 1.234,5, $12, 12%, (12), 12-, 12 kg."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.io.disk_array import ArrayBuilder
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import as_array

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "nan", "null", "none", "<na>", "\\n", "unknown", "missing"}
    | {"k.a.", "?", ".", "..", "...", "-", "--", "\u2013", "\u2014", "#n/a", "#na", "#nv"}
    | {"#div/0!", "#value!", "#wert!", "#ref!", "#num!", "#name?", "#null!"}
)

_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪]|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN) ?)"
_UNIT = rf"(?:{_CURRENCY}|%|[^\W\d_]{{1,12}}[23]?(?:/[^\W\d_]{{1,3}})?\.?|°[CF]?)"
_UNIT_RE2 = _UNIT.replace(r"[^\W\d_]", r"\pL")
_AFFIXES = (
    rf"^(?P<before>[-+(]? ?{_CURRENCY}? ?[-+(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?)"
    rf"(?P<after>[-)]? ?{_UNIT_RE2}?[-)]?)$"
)
_NUMBER_LIKE = re.compile(
    rf"[-+(\u2212\u2013]?\s?{_CURRENCY}?\s?[-+(]?[.,]?\d(?:[\d.,'\u2019\s]*\d)?\.?(?:[eE][-+]?\d+)?"
    rf"[-)]?\s?(?P<unit>{_UNIT})?[-)]?"
)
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
    match = _NUMBER_LIKE.fullmatch(cell)
    if not match:
        return None
    unit = match["unit"] or ""
    return "" if re.fullmatch(rf"{_CURRENCY}|%", unit) else unit


@dataclass
class Parsed:
    """A text column read as numbers. An invalid cell is neither missing nor a finite number."""

    values: np.ndarray | None = None  # NaN where a cell is missing or invalid
    n_numbers: int = 0
    n_invalid: int = 0
    invalid_row: int | None = None  # the first
    shows_decimal: bool = False  # some cell makes sense only with this decimal mark
    ambiguous_row: int | None = None  # a cell such as 1,234, if none shows the decimal mark


def parse_numbers(cells: Source, decimal: str, missing: Sequence[str] = ()) -> Parsed:
    """Read a text column with the given decimal mark."""
    parsed, usage = _parse(cells, decimal, missing, None)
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
    words = pa.array(MISSING | {word.strip().lower() for word in missing})
    may_be_plain = units is None or "" in units
    for (cells,) in spans.parts(column):
        values = _plain_numbers(cells, decimal) if may_be_plain and not missing else None
        if values is None:
            cells = pc.utf8_trim_whitespace(cells)
            cells = pc.if_else(pc.is_in(pc.utf8_lower(cells), words), None, cells)
            values = _plain_numbers(cells, decimal) if may_be_plain else None
        if values is None:
            values, digits = _decorated_numbers(cells, decimal, units, usage)
            is_invalid = ~np.isfinite(values) & np.asarray(pc.is_valid(cells))
        else:
            digits = cells
            is_invalid = np.isinf(values)
            usage[""] += len(values) - int(np.count_nonzero(np.isnan(values)))
        if is_invalid.any():
            values = np.where(is_invalid, np.nan, values)
            if not parsed.n_invalid:
                parsed.invalid_row = start + int(is_invalid.argmax())
            parsed.n_invalid += int(is_invalid.sum())
        parsed.n_numbers += int(np.count_nonzero(~np.isnan(values)))
        if not parsed.shows_decimal:
            _note_marks(parsed, digits, start)
        builder.add(values)
        start += len(values)
    parsed.values = as_array(builder.result())
    return parsed, usage


def _note_marks(parsed: Parsed, digits: pa.ChunkedArray, start: int) -> None:
    for part in (digits[:1000], digits):  # the first cells nearly always settle it
        marked = pc.match_substring_regex(part, "[.,]")
        if not pc.any(marked).as_py():
            continue
        if pc.any(pc.and_not(marked, pc.match_substring_regex(part, _EITHER_WAY))).as_py():
            parsed.shows_decimal = True
            parsed.ambiguous_row = None
            return
        if parsed.ambiguous_row is None:
            parsed.ambiguous_row = start + pc.index(marked, True).as_py()


def _plain_numbers(cells: pa.ChunkedArray, decimal: str) -> np.ndarray | None:
    """Read cells of only signs, digits and decimal marks quickly. Return None for others."""
    try:
        for part in (cells[:100], cells):  # a failing cast is slow
            if decimal == ",":
                if pc.any(pc.match_substring(part, ".")).as_py():
                    return None
                part = pc.replace_substring(part, ",", ".")
            values = part.cast(pa.float64())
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
