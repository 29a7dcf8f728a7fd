"""Numbers that stand for "no answer": 99 on a scale of 1 to 5, or -999 from a sensor.

A number is such a code if it is a customary one and lies far outside its column's other values.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from steinhaus.base.errors import option
from steinhaus.tables.formatting import listed
from steinhaus.tables.prepare.distribution import Distribution, distribution_of
from steinhaus.tables.read.missing import holds, stored_forms, without
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Column

_NINES = [float("9" * digits + end) for digits in range(2, 12) for end in ("", ".9", ".99")]
_FILL_VALUES = [-999.25, -32767, -32768, 32767, 65535, 1e20, 9.96921e36, 9.969209968386869e36]
#: Hardly any measurement hits one of these by chance.
TELLING = frozenset([*_NINES, *(-nines for nines in _NINES), *_FILL_VALUES])
# These are ordinary numbers too, so they count only if they recur.
_REFUSALS = [
    float(spelling)
    for digits in range(2, 9)
    for spelling in (*(d * digits for d in "678"), *("9" * (digits - 1) + d for d in "678"))
]
_ORDINARY = [*_REFUSALS, *(-code for code in _REFUSALS), 8, 9, -7, -8, -9, -200]
_CODE_OF = {form: float(code) for code in [*TELLING, *_ORDINARY] for form in stored_forms([code])}
_FORMS = np.array(list(_CODE_OF))
_EXPECTED = (99.0, 999.0, 9999.0, -99.0, -999.0, -9999.0)  # in new rows, even if unseen so far
# Prices end in nines, and a large order is no fault.
_AMOUNT = re.compile(
    r"(?i)price|preis|amount|betrag|cost|fees?\b|spen[dt]|paid|pay|revenue|sales|umsatz|total"
    r"|balance|profit|charge|quantity|qty|menge|units|orders|items|[$€£]"
)
_LEAST_VALUES = 10
_SCALE_POINTS = 11
_RECURRING = 3
_FEW_TIERS = 5


@dataclass(frozen=True)
class _Range:
    """The values of a column apart from the customary codes, and the counts of those."""

    low: float
    high: float
    is_scale: bool
    is_amount: bool
    is_varied: bool  # unlike a few price tiers
    counts: Counter[float]

    def excludes(self, code: float, n_cells: int, n_columns: int) -> bool:
        """Return whether a code that so many cells of the table have cannot be a value here."""
        gap, width = max(self.low - code, code - self.high), self.high - self.low
        is_telling, recurs = code in TELLING, n_cells >= _RECURRING
        if gap <= 0 or not n_cells or not (is_telling or recurs):
            return False
        if self.is_amount and not (is_telling and (code <= -999 or code >= 99_999)):
            return False
        if code < 0:
            if self.is_amount and self.counts[-code]:  # a refund
                return False
            if self.low >= 0:
                return code <= -66 or self.low > 0 or self.is_scale
            return code < 1.5 * self.low and gap >= width * (0.25 if is_telling and recurs else 1)
        if code < 10:
            return self.is_scale and self.high <= code - 3 and n_columns > 1
        is_far = gap >= width * (1.5 if is_telling and recurs and code >= 999 else 5)
        is_far &= code >= 2.5 * self.high
        return is_far and (self.is_scale or (self.is_varied and (n_cells > 1 or code >= 9_999)))

    def codes(self, offered: Mapping[float, tuple[int, int]]) -> list[float]:
        """Return those offered that are codes. One that is a value widens the range."""
        found = []
        known = self
        for code in sorted(offered, key=abs):
            if known.excludes(code, *offered[code]):
                found.append(code)
            elif self.counts[code] and not known.low <= code <= known.high:
                low, high = min(known.low, code), max(known.high, code)
                known = replace(self, low=low, high=high)
        return found


def find_codes(
    columns: Sequence[Column], takes_lone: bool = True, are_amounts: bool = False
) -> dict[str, list[float]]:
    """Return by column the numbers that count as missing, in these rows and in new ones.

    Without `takes_lone`, a code that only one cell has stays a value, as does one that is new.
    """
    columns = [
        c for c in columns if c.values is not None and not (c.options.keep_codes or c.answers)
    ]
    ranges = {
        column.name: _range_of(column, are_amounts)
        for column in columns
        if distribution_of(column).low in _CODE_OF or distribution_of(column).high in _CODE_OF
    }
    # Only where a number could be a code does it support the same number in other columns.
    n_cells, n_columns = Counter[float](), Counter[float]()
    for each in filter(None, ranges.values()):
        for code in each.codes(dict.fromkeys(each.counts, (_RECURRING, 2))):
            n_cells[code] += each.counts[code]
            n_columns[code] += 1
    offered = dict.fromkeys(_EXPECTED if takes_lone else (), (1, 1))
    offered |= {code: (n, n_columns[code]) for code, n in n_cells.items() if takes_lone or n > 1}
    codes = {}
    for column in columns if offered else ():
        if (
            known := ranges[column.name]
            if column.name in ranges
            else _range_of(column, are_amounts, is_plain=True)
        ):
            found = known.codes(dict.fromkeys(known.counts, (0, 0)) | offered)
            codes[column.name] = [code for code in found if code in offered]
    return codes


def _range_of(column: Column, is_amount: bool, is_plain: bool = False) -> _Range | None:
    """Return None if the values are too few to have a range. A plain column has no codes."""
    values = distribution_of(column)
    counts = Counter[float]()
    if not is_plain:
        for part, _ in values:
            forms, numbers = np.unique(part[np.isin(part, _FORMS)], return_counts=True)
            counts.update(
                dict(zip(map(_CODE_OF.__getitem__, forms), numbers.tolist(), strict=True))
            )
        values = Distribution(without(values.values, list(counts)))
    if values.count < _LEAST_VALUES or values.low == values.high:
        return None
    first = next(iter(values))[0][:1_000]
    is_scale = max(-values.low, values.high) < _SCALE_POINTS and (np.floor(first) == first).all()
    is_varied = len(set(first[:12].tolist())) > _FEW_TIERS
    if not is_varied:
        points = np.unique(first)
        is_varied = len(points) > min(_FEW_TIERS, values.count / 3)
        is_varied |= np.diff(points).max(initial=0) <= 1
    is_amount |= bool(_AMOUNT.search(column.name)) and len(column.name.split()) < 4  # no question
    return _Range(values.low, values.high, bool(is_scale), is_amount, bool(is_varied), counts)


def present_codes(column: Column, codes: Sequence[float]) -> list[float]:
    if not codes or column.values is None or column.options.keep_codes:
        return []
    low, high = distribution_of(column).low, distribution_of(column).high
    low, high = low - 1e-6 * abs(low), high + 1e-6 * abs(high)
    return [code for code in codes if low <= code <= high and holds(column.values, code)]


def without_codes(column: Column, codes: Sequence[float] | None = None) -> Source:
    """Return the column's numbers with NaN for these codes, or else for those that it shows."""
    values = column.numbers()
    codes = find_codes([column]).get(column.name, []) if codes is None else codes
    return without(values, found) if (found := present_codes(column, codes)) else values


def code_notes(columns: Sequence[tuple[Column, Sequence[float]]]) -> list[str]:
    names: dict[float, list[str]] = {}
    for column, codes in columns:
        for code in present_codes(column, codes):
            names.setdefault(code, []).append(column.name)
    return [
        f"{code:.14g} is far outside the other values, so it counts as a code for a missing one "
        f"({option('keep_codes')}) in {listed(found)}."
        for code, found in names.items()
    ]
