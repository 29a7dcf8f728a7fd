"""The rule for which of a table's values a report prints and a model stores.

A value must be shared by enough rows, as in Sweeney, "k-anonymity: a model for protecting
privacy", IJUFKS 10, 2002, and neither it nor its column may seem to identify people. Other values
are left out and not hashed, as the hash of a name or a number can be guessed.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from steinhaus.base.errors import option
from steinhaus.tables.formatting import exact, listed
from steinhaus.tables.prepare.categories import (
    MAX_CATEGORIES,
    blank_categories,
    categories_of,
    value_counts,
)
from steinhaus.tables.prepare.column_choice import resolve_names
from steinhaus.tables.prepare.preparation import CategoryFeature, NumericFeature
from steinhaus.tables.privacy.identifiers import is_identifier, is_personal, rounding_step
from steinhaus.tables.store.table import Column, Table

_ENOUGH_ROWS, _ENOUGH_SHARE = 10, 0.02  # either is enough, but never a single row
_QUOTED = re.compile(r"""(?<!\w)('([^'\\]|\\.)*'|"([^"\\]|\\.)*")(?!\w)""")


@dataclass(frozen=True)
class Privacy:
    """The rule, with the user's exceptions to it."""

    shown: tuple[str, ...] = ()  # the columns that the report prints on request
    chosen: frozenset[str] = frozenset()  # named to take part, which they do even as identifiers
    encoded: frozenset[str] = frozenset()  # named as categories, which keep their rare values

    def values(self, column: Column, limit: int) -> list[str]:
        """Return up to `limit` values that may be printed and stored, the commonest first."""
        allowed = self._allowed(column, limit)
        is_needed = not allowed and column.name in self.chosen
        return categories_of(column)[1][:limit] if is_needed else allowed

    def _allowed(self, column: Column, limit: int) -> list[str]:
        labels, counts = value_counts(column)
        if is_identifier(column, labels, counts):
            return []
        least = min(max(2, math.ceil(_ENOUGH_SHARE * counts.sum())), _ENOUGH_ROWS)
        if column.name in self.encoded or column.kind == "number":
            least = 1
        common = labels[: min(limit, int(np.count_nonzero(counts >= least)))]
        return [label for label in common if not is_personal(label)]

    def allows(self, column: Column) -> bool:
        """Return whether a column may take part as categories without being named."""
        return bool(set(self._allowed(column, MAX_CATEGORIES)) - set(blank_categories(column)))

    def feature(
        self, feature: NumericFeature | CategoryFeature, table: Table
    ) -> NumericFeature | CategoryFeature:
        """Return a feature as a model may store it."""
        column = table[feature.column]
        if isinstance(feature, CategoryFeature):
            allowed = self.values(column, MAX_CATEGORIES + len(feature.blanks))
            kept = [category for category in feature.categories if category in allowed]
            is_needed = not kept and column.name in self.chosen
            return feature if is_needed else replace(feature, categories=kept)
        step = rounding_step(column)
        return replace(feature, median=round(feature.median / step) * step) if step else feature

    def step(self, column: Column) -> float:
        """Return the step to which a report rounds the column's numbers, or 0."""
        return 0 if column.name in self.shown else rounding_step(column)

    def warnings(self, table: Table, categorical: Iterable[str]) -> list[str]:
        """Name the identifiers that take part as categories because the user asked for it."""
        asked = (table[name] for name in categorical if name in self.chosen)
        names = [column.name for column in asked if not self._allowed(column, MAX_CATEGORIES)]
        warning = (
            f"Warning: the report and the model hold values of {listed(names)}, which may identify "
            f"people, as you asked with {option('encode')} or {option('columns')}."
        )
        return [warning] if names else []


def find_privacy(
    table: Table,
    show: str | Sequence[str] | None = None,
    columns: str | Sequence[str] | None = None,
    encode: bool | str | Sequence[str] | None = None,
) -> Privacy:
    shown = resolve_names(table, show or ())
    encoded = frozenset(() if encode is True else resolve_names(table, encode or ()))
    chosen = encoded | resolve_names(table, columns or ())
    return Privacy(tuple(name for name in table.names if name in shown), chosen, encoded)


def approximately(value: float, step: float) -> str:
    """
    >>> approximately(48213377, 1e6)
    '≈48,000,000'
    """
    return f"≈{exact(round(value / step) * step)}"


def public_notes(notes: list[str], table: Table) -> list[str]:
    """Return the notes without the cells that they quote, such as a footer with its author."""

    def public(match: re.Match[str]) -> str:
        text = match[0][1:-1].removesuffix("...")
        is_code = len(text) <= 6 and not re.search(r"[^\W\d_]", text)  # such as -999
        return match[0] if is_code or any(text in name for name in table.names) else "(not shown)"

    return [_QUOTED.sub(public, note) for note in notes]
