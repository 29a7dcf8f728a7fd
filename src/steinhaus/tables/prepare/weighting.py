"""How much each column counts in a distance."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.tables.prepare.column_choice import resolve_names
from steinhaus.tables.prepare.distribution import Distribution
from steinhaus.tables.prepare.preparation import CategoryFeature, NumericFeature, Preparation
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Table

ColumnWeights: TypeAlias = str | Sequence[str] | Mapping[str, float]

# Less than the 0.64 that halving a standardised normal column removes, so no one category decides.
_SPLIT_VARIANCE = 0.5
_MOST_HEIGHT = 2.0  # keeps the rows of a rare value from lying far from all others
_MOST_COMPARED = 8  # values with the same share
_RANGE_VARIANCE = 1 / 12  # of a column that is spread evenly from 0 to 1
_WEIGHT_RANGE = 1e-6, 1e6


def parse_column_weights(table: Table, given: ColumnWeights | None) -> dict[str, float]:
    """Parse "COLUMNS=W", a list of those, or a mapping."""
    pairs: list[tuple[str, str | float]]
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        texts = [given] if isinstance(given, str) else given or ()
        pairs = [str(text).rpartition("=")[::2] for text in texts]
    found: dict[str, float] = {}
    for names, text in pairs:
        weight = math.nan
        with contextlib.suppress(ValueError, TypeError):
            weight = float(text)
        if not str(names).strip() or not (
            weight == 0 or _WEIGHT_RANGE[0] <= weight <= _WEIGHT_RANGE[1]
        ):
            raise InputError(
                f"{option('column_weight')} takes a column and 0 or a number from 0.000001 to "
                f"1000000, as in {option('column_weight', 'age=2')}, not {quoted(text)}"
            )
        found |= dict.fromkeys(sorted(resolve_names(table, str(names))), weight)
    return found


def balanced(preparation: Preparation, table: Table, weights: Source | None) -> Preparation:
    """Scale the categories against the numbers, and beside categories the columns of 0 and 1."""
    features = list(preparation.features)
    if preparation.scale == "none" or not any(isinstance(f, CategoryFeature) for f in features):
        return preparation
    unit = _RANGE_VARIANCE**0.5 if preparation.scale == "minmax" else 1
    places = {f.column: f.read(table[f.column]) for f in features if isinstance(f, CategoryFeature)}
    shares = {
        feature.column: _shares(places[feature.column], len(feature.names), weights)
        for feature in features
        if feature.column in places
    }
    repeats = _repeats(places, shares)
    for at, feature in enumerate(features):
        if isinstance(feature, CategoryFeature):
            repeated = repeats.get(feature.column, [])
            height = unit * category_height(np.delete(shares[feature.column], repeated))
            names = [feature.categories[place] for place in repeated]
            features[at] = replace(feature, height=height, repeated=names)
        elif preparation.scale == "auto":
            values = feature.read(table[feature.column])
            if Distribution(values).all(lambda part: (part == 0) | (part == 1)):
                # Two indicators change where one flag does.
                height = category_height(_shares(values, 2, weights))
                features[at] = replace(feature, spread=1 / (2**0.5 * height))
    return replace(preparation, features=features)


def _repeats(places: dict[str, Source], shares: dict[str, np.ndarray]) -> dict[str, list[int]]:
    """Return by column the value that only repeats an earlier column's, on the very same rows.

    "No internet service" under each of many questions would count one fact many times.
    """
    firsts: dict[float, list[tuple[str, int]]] = {}  # by share

    def is_repeat(name: str, place: int) -> bool:
        alike = firsts.setdefault(shares[name][place], [])
        for other, known in alike[:_MOST_COMPARED]:
            differ = partial(_differ, place, known)
            if other != name and not spans.anywhere(differ, places[name], places[other]):
                return True
        alike.append((name, place))
        return False

    found = {
        name: [at for at in range(len(each)) if is_repeat(name, at)]
        for name, each in shares.items()
    }
    return {name: each for name, each in found.items() if len(each) == 1 and len(shares[name]) > 2}


def _differ(place: int, other: int, places: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.asarray((places == place) != (others == other))


def category_height(shares: np.ndarray) -> float:
    """Return the height for a variance of at most 1 in all, and half that in any direction.

    >>> [round(category_height(np.full(n, 1 / n)), 2) for n in (2, 3, 10)]
    [1.0, 1.22, 1.05]
    """
    variances = np.linalg.eigvalsh(np.diag(shares) - np.outer(shares, shares))
    return float(max(variances.sum(), variances[-1] / _SPLIT_VARIANCE, _MOST_HEIGHT**-2) ** -0.5)


def _shares(places: Source, count: int, weights: Source | None) -> np.ndarray:
    """Return each category's share of the rows."""

    def tally(part: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        return np.bincount(np.fmin(part, count).astype(np.intp), weight, count + 1)

    sums = spans.total(tally, places, weights)
    return np.asarray(sums[:-1] / sums.sum())


def reweighted(preparation: Preparation, column_weights: Mapping[str, float]) -> Preparation:
    """Let each of these columns count as so many copies of itself."""

    def weighted(feature: NumericFeature | CategoryFeature) -> NumericFeature | CategoryFeature:
        factor = column_weights.get(feature.column, 1) ** 0.5
        if isinstance(feature, CategoryFeature):
            return replace(feature, height=feature.height * factor)
        return replace(feature, spread=feature.spread / factor)

    return replace(preparation, features=list(map(weighted, preparation.features)))
