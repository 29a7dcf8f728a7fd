"""A table's columns as measurements and as levels, in a way that can be saved and reused."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from steinhaus.tables.prepare.categories import categories_of, value_counts
from steinhaus.tables.prepare.column_choice import ColumnChoice
from steinhaus.tables.prepare.preparation import CategoryFeature, NumericFeature, Preparation
from steinhaus.tables.prepare.scaling import fit_preparation
from steinhaus.tables.privacy.rule import Privacy
from steinhaus.tables.store.table import Table, folded

MOST_LEVELS = 1_000
FLAG = ["0", "1"]
_TAIL = 0.025  # the share at each end of a column that may be extreme
_MOST_SPREAD = 2  # times the standard deviation with those ends clipped
_FARTHEST = 1e12  # in prepared units; keeps all powers finite


@dataclass(frozen=True)
class EncodedRows:
    """The usable rows of a table."""

    positions: np.ndarray  # the rows' indices in the table
    matrix: np.ndarray  # prepared for k-means
    is_missing: np.ndarray  # marks the cells of `matrix` that were empty
    numbers: np.ndarray  # the measurements, prepared; NaN where missing
    codes: (
        np.ndarray
    )  # the levels: -1 where missing, and one past the last for a rare or unknown one

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(part[rows] for part in vars(self).values()))


@dataclass(frozen=True)
class Inspection:
    """How a table is encoded. Categories, flags and constants have levels, scored by rarity."""

    preparation: Preparation
    levels: dict[str, list[str]]

    @property
    def measures(self) -> list[NumericFeature]:
        numeric = (each for each in self.preparation.features if isinstance(each, NumericFeature))
        return [feature for feature in numeric if feature.column not in self.levels]

    @property
    def scored_columns(self) -> list[str]:
        """The columns in the order of their deviations."""
        return [*(feature.column for feature in self.measures), *self.levels]

    def apply(self, table: Table) -> EncodedRows:
        shape = len(table), len(self.preparation.names)
        matrix, is_missing = np.empty(shape, order="F"), np.empty(shape, bool, "F")
        start = 0
        measured = []
        starts = {}
        for feature in self.preparation.features:
            original = feature.original(table[feature.column])
            span = slice(start, start := start + original.shape[1])
            with np.errstate(over="ignore"):
                matrix[:, span] = np.clip(feature.prepared(original), -_FARTHEST, _FARTHEST)
            is_missing[:, span] = np.isnan(original)
            # A code for no answer is no rare level.
            if getattr(feature, "codes", None):
                starts[feature.column] = span.start
            measured += [span.start] * (feature.column not in self.levels)
        codes = np.empty((len(table), len(self.levels)), np.int16)
        for at, (name, levels) in enumerate(self.levels.items()):
            indices, labels = categories_of(table[name])
            known = {folded(level): code for code, level in enumerate(levels)}
            recoded = [known.get(folded(label), len(levels)) for label in labels]
            codes[:, at] = np.array([*recoded, -1])[indices]
            if name in starts:
                codes[is_missing[:, starts[name]], at] = -1
        numbers = np.where(is_missing[:, measured], np.nan, matrix[:, measured])
        matrix, is_missing, numbers = map(np.ascontiguousarray, (matrix, is_missing, numbers))
        encoded = EncodedRows(np.arange(len(table)), matrix, is_missing, numbers, codes)
        is_usable = ~is_missing.all(axis=1) & ~table.subtotals
        return encoded if is_usable.all() else encoded.take(is_usable)


def fit_inspection(
    table: Table, choice: ColumnChoice, scale: str, is_trusted: bool, privacy: Privacy
) -> Inspection:
    weights = (~table.subtotals).astype(float) if table.subtotals.any() else None
    usual = fit_preparation(table, choice, scale, weights)
    features = [privacy.feature(feature, table) for feature in usual.features]
    levels = {}
    for at, feature in enumerate(features):
        if isinstance(feature, CategoryFeature):
            levels[feature.column] = privacy.values(table[feature.column], MOST_LEVELS)
            continue
        values = feature.original(table[feature.column])[~table.subtotals, 0]
        values = values[~np.isnan(values)]
        if ((values == 0) | (values == 1)).all():
            # Standardised, a rare flag would outweigh all else, and make its holders peers.
            features[at] = replace(feature, offset=0.0, spread=0.5**0.5)
            levels[feature.column] = FLAG
        elif values.min() == values.max():
            levels[feature.column] = privacy.values(table[feature.column], 1)
        elif scale == "auto" and not is_trusted:
            # One extreme value must not squeeze its column into insignificance.
            unscaled = replace(feature, offset=0.0, spread=1.0).prepared(values)
            ends = np.rint((len(values) - 1) * np.array([_TAIL, 1 - _TAIL])).astype(int)
            low, high = np.sort(unscaled)[ends]
            clipped = unscaled.clip(low, high)
            spread = _MOST_SPREAD * float(clipped.std())
            if low < high and 0 < spread < feature.spread:
                features[at] = replace(feature, offset=float(clipped.mean()), spread=spread)
    return Inspection(Preparation(scale, features), levels)


def single_shares(inspection: Inspection, table: Table) -> list[float]:
    """Return by column, of the rows whose value is no level, the share that no other row has."""
    shares = []
    for name, levels in inspection.levels.items():
        labels, counts = value_counts(table[name])
        known = set(levels)
        rare = np.delete(counts, [at for at, label in enumerate(labels) if label in known])
        shares.append(float(np.count_nonzero(rare == 1) / rare.sum()) if len(rare) else 1)
    return shares


def resolutions(inspection: Inspection, table: Table) -> np.ndarray:
    """Return the prepared step between whole numbers in each column, or 0 if it has fractions."""
    steps = np.zeros(len(inspection.measures))
    for at, feature in enumerate(inspection.measures):
        values = feature.original(table[feature.column])
        if not (np.floor(values) < values).any():
            steps[at] = np.ptp(feature.prepared(feature.median + np.arange(2.0)))
    return steps
