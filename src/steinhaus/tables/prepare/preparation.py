"""From a table's columns to the matrix that is clustered, in a way that can be saved and reused."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from steinhaus.base.errors import InputError, counted, option, quoted
from steinhaus.io.disk_array import ArrayBuilder
from steinhaus.io.model_checks import require, require_array
from steinhaus.tables.formatting import listed
from steinhaus.tables.prepare import filling
from steinhaus.tables.prepare.answer_points import points_of, strays
from steinhaus.tables.prepare.categories import (
    categories_of,
)
from steinhaus.tables.prepare.codes import code_notes, without_codes
from steinhaus.tables.prepare.distribution import MAX_VALUE, distribution_of
from steinhaus.tables.read.dates import read_days
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Column, Table, folded

_ROW_BYTES = 50  # for a row's label, distance, weight and place
_FEW_MISSING = 0.2  # any column may lack a value or two in a row
_UNLIKELY = 0.01


@dataclass(frozen=True)
class NumericFeature:
    """Fill missing cells, take `log(1 + x / log_unit)` if there is a unit, shift and divide."""

    column: str
    median: float
    log_unit: float | None
    offset: float
    spread: float
    codes: list[float] = field(default_factory=list, kw_only=True)  # count as missing
    missing_share: float = field(default=0.0, kw_only=True)  # of the training rows
    answers: dict[str, float] = field(
        default_factory=dict, kw_only=True
    )  # lowest first, if ordered
    # For a query; see `notation.py`.
    unit: str = field(default="", kw_only=True)
    spellings: dict[str, float | None] | None = field(default=None, kw_only=True)

    def _check_stored(self) -> None:
        divisors = [self.spread, 1 if self.log_unit is None else self.log_unit]
        is_finite = all(map(math.isfinite, [self.median, self.offset, *divisors]))
        message = f"the scaling of {quoted(self.column)} must be finite, with positive divisors"
        require(is_finite and min(divisors) > 0, message)
        require(all(map(math.isfinite, self.codes)), "codes must be finite")
        require(all(map(math.isfinite, self.answers.values())), "answers must be finite")
        spelled = filter(None, (self.spellings or {}).values())
        require(all(map(math.isfinite, spelled)), "spellings must be finite")
        require(0 <= self.missing_share <= 1, "missing_share must be from 0 to 1")

    @property
    def names(self) -> list[str]:
        return [self.column]

    def read(self, column: Column) -> Source:
        """Return one number for each row, or NaN where it is missing."""
        return (
            points_of(column, self.answers) if self.answers else bounded_numbers(column, self.codes)
        )

    def as_columns(self, numbers: np.ndarray) -> np.ndarray:
        return numbers[:, None]

    def original(self, column: Column) -> np.ndarray:
        """Return the values in the table's units, with one column per name and NaN if missing."""
        return self.as_columns(self.read(column)[:])

    def logged(self, values: np.ndarray) -> np.ndarray:
        return logarithm(values, self.log_unit)

    def prepared(self, original: np.ndarray) -> np.ndarray:
        filled = np.where(np.isnan(original), self.median, original)
        return (self.logged(filled) - self.offset) / self.spread

    def restored(self, prepared: np.ndarray) -> np.ndarray:
        values = prepared * self.spread + self.offset
        if self.log_unit is None:
            return values
        return np.asarray(np.sign(values) * np.expm1(np.abs(values)) * self.log_unit)


@dataclass(frozen=True)
class DateFeature(NumericFeature):
    """Dates as days since 1970."""

    pattern: str

    def read(self, column: Column) -> Source:
        return read_days(column, self.pattern)[0]


@dataclass(frozen=True)
class CategoryFeature:
    """One column of 0 and `height` per category; all 0 for an empty cell or another category."""

    column: str
    categories: list[str]
    missing_share: float = field(default=0.0, kw_only=True)
    height: float = field(default=1.0, kw_only=True)
    blanks: list[str] = field(default_factory=list, kw_only=True)  # count as empty cells
    repeated: list[str] = field(default_factory=list, kw_only=True)  # stay 0; see `weighting`

    def _check_stored(self) -> None:
        require(0 < self.height < math.inf, "height must be finite and positive")
        require(self.categories, f"column {quoted(self.column)} has no categories")
        require(0 <= self.missing_share <= 1, "missing_share must be from 0 to 1")

    @property
    def names(self) -> list[str]:
        return [f"{self.column}={category}" for category in self.categories]

    @property
    def heights(self) -> np.ndarray:
        return np.array([self.height * (each not in self.repeated) for each in self.categories])

    def read(self, column: Column) -> Source:
        """Return each row's category index: one past the last if unknown, and NaN if missing."""
        codes, labels = categories_of(column)
        known = dict.fromkeys(map(folded, [*self.blanks, *column.options.missing]), np.nan)
        known |= {folded(category): place for place, category in enumerate(self.categories)}
        places = [known.get(folded(label), len(self.categories)) for label in labels]
        return spans.derived(np.array([*places, np.nan]).take, codes)

    def as_columns(self, places: np.ndarray) -> np.ndarray:
        indicators = (places[:, None] == np.arange(len(self.categories))).astype(np.float32)
        indicators[np.isnan(places)] = np.nan
        return indicators

    def original(self, column: Column) -> np.ndarray:
        return self.as_columns(self.read(column)[:])

    def prepared(self, original: np.ndarray) -> np.ndarray:
        return np.where(original > 0, self.heights, 0.0)

    def unseen(self, column: Column) -> list[str]:
        known = set(map(folded, [*self.categories, *self.blanks, *column.options.missing]))
        return [label for label in categories_of(column)[1] if folded(label) not in known]


Feature = NumericFeature | CategoryFeature


@dataclass(frozen=True)
class Prepared:
    """A table made ready for clustering."""

    matrix: Source  # float64; only the usable rows
    usable: Source  # marks the table's rows that have at least one value
    missing: dict[str, int]  # by column, the empty cells in usable rows


@dataclass(frozen=True)
class Preparation:
    """Plain data that says how to prepare any table with these column names."""

    scale: str
    features: list[NumericFeature | CategoryFeature]
    # For each numeric feature, what `filling.fill` needs. Without them, medians are filled in.
    factors: list[list[float]] = field(default_factory=list)
    decimal: str = "."  # the training table's mark, for a query, which sees one cell at a time

    def _check_stored(self) -> None:
        require(self.decimal in (".", ","), "decimal must be a point or a comma")
        if self.factors:
            shape = len(self.numeric), max(3, len(self.factors[0]))
            require_array(np.array(self.factors, float), shape, "factors", finite=True)

    @property
    def numeric(self) -> list[NumericFeature]:
        return [feature for feature in self.features if isinstance(feature, NumericFeature)]

    @property
    def columns(self) -> list[str]:
        return [feature.column for feature in self.features]

    @property
    def names(self) -> list[str]:
        """Return one name for each column of the matrix."""
        return [name for feature in self.features for name in feature.names]

    def check_filled(self, table: Table) -> None:
        """Refuse a column without any value, unless the rows are so few that this may be chance."""
        for feature in self.features:
            is_likely = max(feature.missing_share, _FEW_MISSING) ** len(table) > _UNLIKELY
            if is_likely or not table.has(feature.column):
                continue
            column = table[feature.column]
            may_be_empty = column.kind in ("empty", "number") or getattr(feature, "answers", None)
            if may_be_empty and not spans.anywhere(np.isfinite, feature.read(column)):
                raise InputError(
                    f"the model's column {quoted(column.name)} has no value in any of the "
                    f"{counted(len(table), 'row')}; fill it in, or fit a model without it "
                    f"({option('ignore')})"
                )

    def code_notes(self, table: Table) -> list[str]:
        notes = code_notes([(table[feature.column], feature.codes) for feature in self.numeric])
        return notes + self.stray_notes(table)

    def stray_notes(self, table: Table) -> list[str]:
        found = [
            f"{quoted(answer)} in {feature.column}"
            for feature in self.numeric
            if feature.answers
            for answer in strays(table[feature.column], feature.answers)
        ]
        note = (
            f"Warning: these answers are not on the scale, and count as missing: {listed(found)}."
        )
        return [note] if found else []

    def apply(self, table: Table) -> Prepared:
        """Prepare a table. The result is on disk if the table is, or if it exceeds the budget."""
        row_bytes = 8 * len(self.names)
        budget = table.budget
        if budget and not table.is_stored and len(table) * (row_bytes + _ROW_BYTES) <= budget.share:
            budget = None
        readings = [feature.read(table[feature.column]) for feature in self.features]
        matrix, usable = ArrayBuilder(budget, len(table)), ArrayBuilder(budget, len(table))
        n_missing = np.zeros(len(readings), int)
        for span in spans.spans(len(table), row_bytes, is_short=budget is None):
            parts = np.array([reading[span] for reading in readings], float)
            is_missing = np.isnan(parts)
            is_usable = np.ones(parts.shape[1], bool)
            if is_missing.any():
                is_usable = ~is_missing.all(axis=0)
                n_missing += np.count_nonzero(is_missing & is_usable, axis=1)
            if not is_usable.all():
                parts, is_missing = parts[:, is_usable], is_missing[:, is_usable]
            matrix.add(self._prepared(parts, is_missing))
            usable.add(is_usable)
        missing = {name: n for name, n in zip(self.columns, n_missing.tolist(), strict=True) if n}
        return Prepared(matrix.result(), usable.result(), missing)

    def scale_numbers(self, numbers: np.ndarray) -> None:
        """Take logarithms, shift and divide in place, given one row for each numeric feature."""
        numeric = self.numeric
        for values, feature in zip(numbers, numeric, strict=True):
            if feature.log_unit is not None:
                values[:] = feature.logged(values)
        numbers -= np.array([feature.offset for feature in numeric])[:, None]
        numbers /= np.array([feature.spread for feature in numeric])[:, None]

    def _prepared(self, parts: np.ndarray, is_missing: np.ndarray) -> np.ndarray:
        """Return the matrix of some rows, given each feature's reading, which is overwritten."""
        is_numeric = np.array([isinstance(feature, NumericFeature) for feature in self.features])
        numbers = parts
        if has_categories := not is_numeric.all():
            numbers, is_missing = parts[is_numeric], is_missing[is_numeric]
        if is_incomplete := is_missing.any():
            medians = np.array([feature.median for feature in self.numeric])
            np.copyto(numbers, medians[:, None], where=is_missing)
        self.scale_numbers(numbers)
        if is_incomplete and self.factors:
            filling.fill(numbers, is_missing, np.array(self.factors))
        if not has_categories:
            return numbers.T
        starts = np.cumsum([0, *(len(feature.names) for feature in self.features)])
        matrix = np.zeros((parts.shape[1], starts[-1]))
        matrix[:, starts[:-1][is_numeric]] = numbers.T
        for feature, part, start in zip(self.features, parts, starts, strict=False):
            if isinstance(feature, CategoryFeature):
                rows = np.flatnonzero(part < len(feature.categories))
                places = part[rows].astype(np.intp)
                matrix.ravel()[rows * starts[-1] + start + places] = feature.heights[places]
        return matrix

    def mixed(self, matrix: np.ndarray) -> pd.DataFrame:
        """Return prepared rows as a frame with one column per feature, for the Gower distance."""
        columns = {}
        start = 0
        for feature in self.features:
            block = matrix[:, start : start + len(feature.names)]
            columns[feature.column] = block[:, 0]
            if isinstance(feature, CategoryFeature):
                # An empty cell and an unknown value are one more category.
                places = np.where(block.any(axis=1), block.argmax(axis=1), block.shape[1])
                names = list(map(str, range(block.shape[1] + 1)))
                columns[feature.column] = pd.Categorical.from_codes(places, names)
            start += block.shape[1]
        return pd.DataFrame(columns)


def bounded_numbers(column: Column, codes: Sequence[float]) -> Source:
    values = without_codes(column, codes)
    if max(-distribution_of(column).low, distribution_of(column).high) > MAX_VALUE:
        fix = f"rescale or {option('ignore')} it"
        raise InputError(f"column {quoted(column.name)} has values beyond {MAX_VALUE:g}; {fix}")
    return values


def logarithm(values: np.ndarray, unit: float | None) -> np.ndarray:
    # Mirrored at 0, as some values may be negative.
    return values if unit is None else np.sign(values) * np.log1p(np.abs(values) / unit)
