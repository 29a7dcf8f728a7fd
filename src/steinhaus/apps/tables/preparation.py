"""From a table's columns to the matrix that is clustered, in a way that can be saved and reused."""

from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from steinhaus.apps.tables.categories import MAX_CATEGORIES, categories_of
from steinhaus.apps.tables.choice import ColumnChoice
from steinhaus.io.dates import read_days
from steinhaus.io.errors import InputError, quoted
from steinhaus.io.table import Column, Table, folded

SCALES = ("auto", "standard", "robust", "minmax", "none")
_HEAVY_SKEW = 2.0  # that of the exponential distribution, the border of heavy tails
_FEW_NEGATIVE = 0.02  # as when some customers have returned more than they bought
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

    def original(self, column: Column) -> np.ndarray:
        """The values in the table's units, one column per name; NaN where missing."""
        return _bounded(column)[:, None]

    def prepared(self, original: np.ndarray) -> np.ndarray:
        filled = np.where(np.isnan(original), self.median, original)
        return (_logged(filled, self.log_unit) - self.offset) / self.spread

    def restored(self, prepared: np.ndarray) -> np.ndarray:
        values = prepared * self.spread + self.offset
        if self.log_unit is None:
            return values
        return np.asarray(np.sign(values) * np.expm1(np.abs(values)) * self.log_unit)


@dataclass(frozen=True)
class DateFeature(NumericFeature):
    """Dates as days since 1970."""

    pattern: str

    def original(self, column: Column) -> np.ndarray:
        return read_days(column, self.pattern)[0][:, None]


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

    def original(self, column: Column) -> np.ndarray:
        codes, labels = categories_of(column)
        known = {folded(category): place for place, category in enumerate(self.categories)}
        places = np.array([known.get(folded(label), -1) for label in labels] + [-1])
        indicators = (places[codes, None] == np.arange(len(self.categories))).astype(np.float32)
        indicators[codes < 0] = np.nan
        return indicators

    def prepared(self, original: np.ndarray) -> np.ndarray:
        return np.nan_to_num(original)

    def unseen(self, column: Column) -> list[str]:
        known = set(map(folded, self.categories))
        return [label for label in categories_of(column)[1] if folded(label) not in known]


@dataclass(frozen=True)
class Prepared:
    """A table made ready for clustering."""

    matrix: np.ndarray  # float64; only the usable rows
    usable: np.ndarray  # marks the table's rows that have at least one value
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
        matrix = np.empty((len(table), len(self.names)))
        usable = np.zeros(len(table), bool)
        gaps, start = {}, 0
        for feature in self.features:
            original = feature.original(table[feature.column])
            known = ~np.isnan(original[:, 0])
            usable |= known
            gaps[feature.column] = int(np.count_nonzero(~known))
            matrix[:, start : start + original.shape[1]] = feature.prepared(original)
            start += original.shape[1]
        unusable = int(np.count_nonzero(~usable))
        missing = {name: count - unusable for name, count in gaps.items() if count > unusable}
        return Prepared(matrix[usable] if unusable else matrix, usable, missing)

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
    table: Table, choice: ColumnChoice, scale: str = "auto", weights: np.ndarray | None = None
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


def fit_date(column: Column, scale: str, weights: np.ndarray | None) -> NumericFeature:
    days, pattern = read_days(column)
    as_numbers = replace(column, kind="number", values=days)
    numeric = fit_numeric(as_numbers, "standard" if scale == "auto" else scale, weights)
    return DateFeature(**asdict(numeric), pattern=pattern)


def fit_numeric(column: Column, scale: str, weights: np.ndarray | None) -> NumericFeature:
    values = _bounded(column)
    counts = ~np.isnan(values) if weights is None else ~np.isnan(values) & (weights > 0)
    if not counts.any():
        raise InputError(f"column {quoted(column.name)} has no usable value; use --ignore")
    values, weights = values[counts], None if weights is None else weights[counts]
    median = quantile(values, 0.5, weights)
    log_unit = _log_unit(values, weights) if scale == "auto" else None
    values = _logged(values, log_unit)

    offset, spread = _mean_and_deviation(values, weights)
    if scale == "robust":
        # Where most values are equal, the quartiles are too, and the deviation has to do.
        quartiles = quantile(values, 0.75, weights) - quantile(values, 0.25, weights)
        offset, spread = median, quartiles or spread
    elif scale == "minmax":
        offset, spread = float(values.min()), float(np.ptp(values))
    elif scale == "none":
        offset, spread = 0.0, 1.0
    is_constant = values.min() == values.max()
    return NumericFeature(column.name, median, log_unit, offset, 1.0 if is_constant else spread)


def _bounded(column: Column) -> np.ndarray:
    values = column.numbers()
    if (np.abs(values) > _LARGEST).any():
        raise InputError(
            f"column {quoted(column.name)} has values beyond {_LARGEST:g}; rescale or --ignore it"
        )
    return values


def _log_unit(values: np.ndarray, weights: np.ndarray | None) -> float | None:
    """The unit for a logarithm if the column is heavy-tailed, and hardly ever negative."""
    negative = np.average(values < 0, weights=weights)
    if negative > _FEW_NEGATIVE or _skewness(values, weights) <= _HEAVY_SKEW:
        return None
    if len(np.unique(values)) <= 10:  # flags and grades have no tail
        return None
    # log(1 + x) would do nothing to small fractions.
    positive = values > 0
    return min(
        1.0, quantile(values[positive], 0.01, None if weights is None else weights[positive])
    )


def _logged(values: np.ndarray, unit: float | None) -> np.ndarray:
    # Mirrored at 0, as some values may be negative.
    return values if unit is None else np.sign(values) * np.log1p(np.abs(values) / unit)


def quantile(values: np.ndarray, share: float, weights: np.ndarray | None) -> float:
    """The middle of the lowest and the highest value that split the weight at that share."""
    if weights is None:
        return float(np.quantile(values, share, method="averaged_inverted_cdf"))
    lowest = np.quantile(values, share, weights=weights, method="inverted_cdf")
    highest = -np.quantile(-values, 1 - share, weights=weights, method="inverted_cdf")
    return float(lowest + highest) / 2


def _mean_and_deviation(values: np.ndarray, weights: np.ndarray | None) -> tuple[float, float]:
    mean = float(np.average(values, weights=weights))
    size = float(np.abs(values - mean).max()) or 1.0  # keeps the squares of tiny values above 0
    return mean, size * float(np.average(((values - mean) / size) ** 2, weights=weights)) ** 0.5


def _skewness(values: np.ndarray, weights: np.ndarray | None) -> float:
    mean, deviation = _mean_and_deviation(values, weights)
    scores = (values - mean) / (deviation or 1.0)
    return float(np.average(scores * scores * scores, weights=weights))
