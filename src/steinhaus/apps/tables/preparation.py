"""From a table's columns to the matrix that is clustered, in a way that can be saved and reused."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from steinhaus.apps.tables.categories import MAX_CATEGORIES, categories_of
from steinhaus.apps.tables.choice import ColumnChoice
from steinhaus.io.errors import InputError, quoted
from steinhaus.io.table import Column, Table, folded

SCALES = ("auto", "standard", "robust", "minmax", "none")
_HEAVY_SKEW = 2.0  # that of the exponential distribution, the border of heavy tails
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

    def to_dict(self) -> dict[str, Any]:
        """A form that JSON holds without loss."""
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        features = [
            CategoryFeature(**fields) if "categories" in fields else NumericFeature(**fields)
            for fields in saved["features"]
        ]
        return cls(saved["scale"], features)


def fit_preparation(
    table: Table, choice: ColumnChoice, scale: str = "auto", weights: np.ndarray | None = None
) -> Preparation:
    """Learn medians, logarithms and scales. A row of weight 2 counts as two rows."""
    if scale not in SCALES:
        raise InputError(f"--scale takes one of {', '.join(SCALES)}, not {quoted(scale)}")
    features: list[NumericFeature | CategoryFeature] = []
    for name in choice.used:
        if name not in choice.encoded:
            features.append(_fit_numeric(table[name], scale, weights))
        elif labels := categories_of(table[name])[1]:
            features.append(CategoryFeature(name, labels[:MAX_CATEGORIES]))
        else:
            raise InputError(f"column {quoted(name)} is empty; drop it from --encode")
    return Preparation(scale, features)


def _fit_numeric(column: Column, scale: str, weights: np.ndarray | None) -> NumericFeature:
    values = _bounded(column)
    counts = ~np.isnan(values) if weights is None else ~np.isnan(values) & (weights > 0)
    if not counts.any():
        raise InputError(f"column {quoted(column.name)} has no usable value; use --ignore")
    values, weights = values[counts], None if weights is None else weights[counts]
    median = _quantile(values, 0.5, weights)
    log_unit = _log_unit(values, weights) if scale == "auto" else None
    values = _logged(values, log_unit)

    offset, spread = _mean_and_deviation(values, weights)
    if scale == "robust":
        # Where most values are equal, the quartiles are too, and the deviation has to do.
        quartiles = _quantile(values, 0.75, weights) - _quantile(values, 0.25, weights)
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
    """The unit for a logarithm if the column is non-negative and heavy-tailed."""
    if values.min() < 0 or _skewness(values, weights) <= _HEAVY_SKEW:
        return None
    if len(np.unique(values)) <= 10:  # flags and grades have no tail
        return None
    # log(1 + x) would do nothing to small fractions.
    positive = values > 0
    return min(
        1.0, _quantile(values[positive], 0.01, None if weights is None else weights[positive])
    )


def _logged(values: np.ndarray, unit: float | None) -> np.ndarray:
    # Mirrored at 0, as a later table may have negative values.
    return values if unit is None else np.sign(values) * np.log1p(np.abs(values) / unit)


def _quantile(values: np.ndarray, share: float, weights: np.ndarray | None) -> float:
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
