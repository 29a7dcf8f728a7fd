"""From a table's columns to the matrix that is clustered, in a way that can be saved and reused."""

from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from steinhaus.base.errors import InputError, quoted
from steinhaus.tables.prepare.categories import MAX_CATEGORIES, categories_of
from steinhaus.tables.prepare.distribution import Distribution
from steinhaus.tables.prepare.selection import ColumnChoice
from steinhaus.tables.read.dates import read_days
from steinhaus.tables.store import spans
from steinhaus.tables.store.disk_array import Recorder
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Column, Table, folded

SCALES = ("auto", "standard", "robust", "minmax", "none")
_HEAVY_SKEW = 2.0  # that of the exponential distribution, the border of heavy tails
_FEW_NEGATIVE = 0.02  # as when some customers have returned more than they bought
_ROW_BYTES = 50  # for a row's label, distance, weight and place
_LARGEST = 1e150  # squares of larger values overflow


@dataclass(frozen=True)
class NumericFeature:
    """Fill missing cells, take `log(1 + x / log_unit)` if there is a unit, shift and divide."""

    column: str
    median: float
    log_unit: float | None
    offset: float
    spread: float

    @property
    def names(self) -> list[str]:
        return [self.column]

    def read(self, column: Column) -> Source:
        """One number for each row; NaN where missing."""
        return _bounded(column)

    def spread_out(self, numbers: np.ndarray) -> np.ndarray:
        return numbers[:, None]

    def original(self, column: Column) -> np.ndarray:
        """The values in the table's units, one column per name; NaN where missing."""
        return self.spread_out(self.read(column))

    def logged(self, values: np.ndarray) -> np.ndarray:
        return _logged(values, self.log_unit)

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
    """One column of 0 and 1 per category; all 0 for an empty cell or another category.

    They are not scaled: two rows that differ in the category are then at squared distance 2,
    as two random rows are on average in a standardised column.
    """

    column: str
    categories: list[str]

    @property
    def names(self) -> list[str]:
        return [f"{self.column}={category}" for category in self.categories]

    def read(self, column: Column) -> Source:
        """Each row's place among the categories, or past them for another; NaN where empty."""
        codes, labels = categories_of(column)
        known = {folded(category): place for place, category in enumerate(self.categories)}
        places = [known.get(folded(label), len(self.categories)) for label in labels]
        return spans.derived(np.array([*places, np.nan]).take, codes)

    def spread_out(self, places: np.ndarray) -> np.ndarray:
        indicators = (places[:, None] == np.arange(len(self.categories))).astype(np.float32)
        indicators[np.isnan(places)] = np.nan
        return indicators

    def original(self, column: Column) -> np.ndarray:
        return self.spread_out(self.read(column))

    def prepared(self, original: np.ndarray) -> np.ndarray:
        return np.nan_to_num(original)

    def unseen(self, column: Column) -> list[str]:
        known = set(map(folded, self.categories))
        return [label for label in categories_of(column)[1] if folded(label) not in known]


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

    @property
    def columns(self) -> list[str]:
        return [feature.column for feature in self.features]

    @property
    def names(self) -> list[str]:
        """One name per column of the matrix."""
        return [name for feature in self.features for name in feature.names]

    def apply(self, table: Table) -> Prepared:
        """The result is stored if the table is, or if it would exceed the table's room."""
        row_bytes, budget = 8 * len(self.names), table.budget
        if budget and not table.is_stored and len(table) * (row_bytes + _ROW_BYTES) <= budget.share:
            budget = None
        readings = [feature.read(table[feature.column]) for feature in self.features]
        matrix, usable = Recorder(budget, len(table)), Recorder(budget, len(table))
        gaps = np.zeros(len(readings), int)
        for span in spans.spans(len(table), row_bytes):
            own = [reading[span] for reading in readings]
            is_missing = np.isnan(own)
            is_usable = np.asarray(~is_missing.all(axis=0))
            gaps += np.count_nonzero(is_missing & is_usable, axis=1)
            by_column = [
                feature.prepared(feature.spread_out(numbers)).T
                for feature, numbers in zip(self.features, own, strict=True)
            ]
            matrix.add(np.concatenate(by_column, dtype=float).T[is_usable])
            usable.add(is_usable)
        missing = {
            name: int(count) for name, count in zip(self.columns, gaps, strict=True) if count
        }
        return Prepared(matrix.result(), usable.result(), missing)

    def mixed(self, matrix: np.ndarray) -> pd.DataFrame:
        """Prepared rows with one column for each of the table's, and categories by their place."""
        columns, start = {}, 0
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


def fit_preparation(
    table: Table, choice: ColumnChoice, scale: str = "auto", weights: Source | None = None
) -> Preparation:
    """Learn medians, logarithms and scales. A row of weight 2 counts as two rows."""
    if scale not in SCALES:
        raise InputError(f"--scale takes one of {', '.join(SCALES)}, not {quoted(scale)}")
    features: list[NumericFeature | CategoryFeature] = []
    for name in choice.used:
        if name not in choice.encoded:
            fit = fit_date if table[name].kind == "date" else fit_numeric
            features.append(fit(table[name], scale, weights))
        elif labels := categories_of(table[name])[1]:
            features.append(CategoryFeature(name, labels[:MAX_CATEGORIES]))
        else:
            raise InputError(f"column {quoted(name)} is empty; drop it from --encode")
    return Preparation(scale, features)


def fit_date(column: Column, scale: str, weights: Source | None) -> NumericFeature:
    days, pattern = read_days(column)
    as_numbers = replace(column, kind="number", values=days)
    numeric = fit_numeric(as_numbers, "standard" if scale == "auto" else scale, weights)
    return DateFeature(**asdict(numeric), pattern=pattern)


def fit_numeric(column: Column, scale: str, weights: Source | None) -> NumericFeature:
    values = Distribution(_bounded(column), weights)
    if not values.count:
        raise InputError(f"column {quoted(column.name)} has no usable value; use --ignore")
    median = values.quantile(0.5)
    log_unit = _log_unit(values) if scale == "auto" else None
    if log_unit is not None:
        values = values.map(lambda own: _logged(own, log_unit))

    offset, spread = values.mean_and_deviation
    if scale == "robust":
        # Where most values are equal, the quartiles are too, and the deviation has to do.
        offset, spread = median, values.quantile(0.75) - values.quantile(0.25) or spread
    elif scale == "minmax":
        offset, spread = values.low, values.high - values.low
    elif scale == "none":
        offset, spread = 0.0, 1.0
    is_constant = values.low == values.high
    return NumericFeature(column.name, median, log_unit, offset, 1.0 if is_constant else spread)


def _bounded(column: Column) -> Source:
    values = column.numbers()
    if "bounded" not in column.memo and spans.anywhere(lambda own: np.abs(own) > _LARGEST, values):
        raise InputError(
            f"column {quoted(column.name)} has values beyond {_LARGEST:g}; rescale or --ignore it"
        )
    column.memo["bounded"] = True
    return values


def _log_unit(values: Distribution) -> float | None:
    """The unit for a logarithm if the column is heavy-tailed, and hardly ever negative."""
    if values.mean(lambda own: own < 0) > _FEW_NEGATIVE or _skewness(values) <= _HEAVY_SKEW:
        return None
    if len(values.distinct(11)) <= 10:  # flags and grades have no tail
        return None
    # log(1 + x) would do nothing to small fractions.
    positive = values.map(lambda own: np.where(own > 0, own, np.nan))
    return min(1.0, positive.quantile(0.01)) if positive.count else None


def _logged(values: np.ndarray, unit: float | None) -> np.ndarray:
    # Mirrored at 0, as some values may be negative.
    return values if unit is None else np.sign(values) * np.log1p(np.abs(values) / unit)


def _skewness(values: Distribution) -> float:
    mean, deviation = values.mean_and_deviation

    def cubed(own: np.ndarray) -> np.ndarray:
        scores = (own - mean) / (deviation or 1.0)
        return scores * scores * scores

    return values.mean(cubed)
