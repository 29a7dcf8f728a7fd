"""Learn each column's median, logarithm and scale, or its categories."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from steinhaus.base.checks import check_choice
from steinhaus.base.errors import InputError, option, quoted
from steinhaus.tables.prepare.categories import (
    MAX_CATEGORIES,
    blank_categories,
    categories_of,
    count_filled,
)
from steinhaus.tables.prepare.codes import find_codes
from steinhaus.tables.prepare.column_choice import ColumnChoice
from steinhaus.tables.prepare.distribution import Distribution, distribution_from
from steinhaus.tables.prepare.notation import notation_of
from steinhaus.tables.prepare.preparation import (
    CategoryFeature,
    DateFeature,
    NumericFeature,
    Preparation,
    bounded_numbers,
    logarithm,
)
from steinhaus.tables.read.dates import read_days
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Column, Table

SCALES = ("auto", "standard", "robust", "minmax", "none")
_HEAVY_SKEW = 2.0  # that of the exponential distribution, the border of heavy tails
_FEW_NEGATIVE = 0.02  # as when some customers have returned more than they bought


def fit_preparation(
    table: Table, choice: ColumnChoice, scale: str = "auto", weights: Source | None = None
) -> Preparation:
    """Learn medians, logarithms and scales. A row of weight 2 counts as two rows."""
    check_choice("scale", scale, SCALES)
    features: list[NumericFeature | CategoryFeature] = []
    for name in choice.used:
        if name in choice.encoded:
            features.append(_fit_categories(table[name]))
        elif table[name].kind == "date":
            features.append(fit_date(table[name], scale, weights))
        else:
            features.append(fit_numeric(table[name], scale, weights, choice.codes.get(name, ())))
    return Preparation(scale, features)


def fit_date(column: Column, scale: str, weights: Source | None) -> NumericFeature:
    days, pattern = read_days(column)
    numeric = _fit_scaling(column, days, "standard" if scale == "auto" else scale, weights)
    return DateFeature(**asdict(numeric), pattern=pattern)


def fit_numeric(
    column: Column, scale: str, weights: Source | None, codes: Sequence[float] | None = None
) -> NumericFeature:
    """Without given `codes`, those count that the column shows by itself."""
    codes = find_codes([column]).get(column.name, []) if codes is None else codes
    scale = "standard" if column.answers and scale == "auto" else scale
    feature = _fit_scaling(column, bounded_numbers(column, codes), scale, weights)
    unit, spellings = notation_of(column)
    return replace(
        feature, codes=list(codes), answers=column.answers, unit=unit, spellings=spellings
    )


def _fit_categories(column: Column) -> CategoryFeature:
    places, labels = categories_of(column)
    blanks = blank_categories(column)
    if not (labels := [label for label in labels if label not in blanks]):
        raise InputError(f"column {quoted(column.name)} is empty; drop it from {option('encode')}")
    share = 1 - count_filled(places) / len(places)
    return CategoryFeature(column.name, labels[:MAX_CATEGORIES], missing_share=share, blanks=blanks)


def _fit_scaling(
    column: Column, numbers: Source, scale: str, weights: Source | None
) -> NumericFeature:
    name, values = column.name, distribution_from(column, numbers, weights)
    if not values.count:
        raise InputError(f"column {quoted(name)} has no usable value; use {option('ignore')}")
    median = values.quantile(0.5)
    log_unit = _log_unit(values) if scale == "auto" else None
    if log_unit is not None:
        values = values.map(lambda part: logarithm(part, log_unit))

    offset, spread = values.mean_and_deviation
    if scale == "robust":
        # Where most values are equal, the quartiles are too, and the deviation has to do.
        offset, spread = median, values.quantile(0.75) - values.quantile(0.25) or spread
    elif scale == "minmax":
        offset, spread = values.low, values.high - values.low
    elif scale == "none":
        offset, spread = 0.0, 1.0
    is_constant = values.low == values.high
    spread = 1.0 if is_constant else spread
    share = 1 - values.count / len(numbers)
    return NumericFeature(name, median, log_unit, offset, spread, missing_share=share)


def _log_unit(values: Distribution) -> float | None:
    """Return the unit of a logarithm if the column is heavy-tailed and hardly ever negative."""
    if values.mean(lambda part: part < 0) > _FEW_NEGATIVE or _skewness(values) <= _HEAVY_SKEW:
        return None
    if len(values.distinct(11)) <= 10:  # flags and grades have no tail
        return None
    # log(1 + x) would do nothing to small fractions.
    positive = values.map(lambda part: np.where(part > 0, part, np.nan))
    return min(1.0, positive.quantile(0.01)) if positive.count else None


def _skewness(values: Distribution) -> float:
    mean, deviation = values.mean_and_deviation

    def cubed(part: np.ndarray) -> np.ndarray:
        scores = (part - mean) / (deviation or 1.0)
        return scores * scores * scores

    return values.mean(cubed)
