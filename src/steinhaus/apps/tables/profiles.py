"""How each cluster differs from the whole, column by column."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from steinhaus.apps.tables.preparation import (
    CategoryFeature,
    DateFeature,
    NumericFeature,
    Preparation,
    quantile,
)
from steinhaus.apps.tables.wording import percent, rounded
from steinhaus.io.dates import day_text
from steinhaus.io.table import Table


@dataclass(frozen=True)
class Groups:
    """A table's rows by cluster. Each statistic has one entry a cluster, then one for all rows."""

    labels: np.ndarray
    weights: np.ndarray  # 0 for totals, and for rows with no usable value
    k: int

    @cached_property
    def _bins(self) -> np.ndarray:
        return np.where(self.labels < 0, self.k, self.labels)

    @cached_property
    def members(self) -> list[np.ndarray]:
        """The rows that count."""
        rows = np.flatnonzero(self.weights)
        ranked = rows[np.argsort(self._bins[rows], kind="stable")]
        ends = np.bincount(self._bins[rows], minlength=self.k + 1).cumsum()
        return [*np.split(ranked, ends[: self.k])[: self.k], rows]

    def sums(self, values: np.ndarray | float) -> np.ndarray:
        sums = np.bincount(self._bins, self.weights * values, self.k + 1)
        return np.r_[sums[:-1], sums.sum()]

    def means(self, values: np.ndarray) -> np.ndarray:
        known = ~np.isnan(values)
        totals = self.sums(known)
        return np.asarray(
            self.sums(np.where(known, values, 0)) / np.where(totals > 0, totals, np.nan)
        )

    def medians(self, values: np.ndarray) -> np.ndarray:
        is_weighted = not np.isin(self.weights, (0, 1)).all()
        known = [rows[~np.isnan(values[rows])] for rows in self.members]
        return np.array(
            [
                quantile(values[rows], 0.5, self.weights[rows] if is_weighted else None)
                if len(rows)
                else np.nan
                for rows in known
            ]
        )

    def effects(self, values: np.ndarray) -> np.ndarray:
        """How far each cluster's mean is from that of all rows, in standard deviations."""
        offsets = values - self.means(values)[-1]
        offsets /= np.abs(np.nan_to_num(offsets)).max() or 1  # keeps the squares in range
        deviation = np.sqrt(self.means(offsets**2)[-1])
        return np.asarray(np.nan_to_num(self.means(offsets)[:-1] / (deviation or np.inf)))


@dataclass(frozen=True)
class Profile:
    """One column, or one category of a column, in each cluster and in all rows."""

    column: str
    statistic: Literal["mean", "median", "share", "date"]
    values: np.ndarray  # by cluster, then for all rows
    effects: np.ndarray  # by cluster, after any logarithm
    position: int | None = None  # in the prepared matrix; None if the column took no part
    category: str | None = None

    @property
    def label(self) -> str:
        return self.column if self.category is None else f"{self.column}: {self.category}"

    @cached_property
    def texts(self) -> list[str]:
        if self.statistic in ("mean", "median"):
            return rounded(self.values.tolist())
        return list(map(percent if self.statistic == "share" else day_text, self.values.tolist()))


def used_profiles(table: Table, preparation: Preparation, groups: Groups) -> list[Profile]:
    """One for each column of the prepared matrix."""
    profiles: list[Profile] = []
    for feature in preparation.features:
        original = feature.original(table[feature.column])
        if isinstance(feature, CategoryFeature):
            for category, values in zip(feature.categories, original.T, strict=True):
                measures = groups.means(values), groups.effects(values.astype(float))
                profiles.append(
                    Profile(feature.column, "share", *measures, len(profiles), category)
                )
        else:
            profiles.append(numeric_profile(feature, original[:, 0], groups, len(profiles)))
    return profiles


def numeric_profile(
    feature: NumericFeature, values: np.ndarray, groups: Groups, position: int | None = None
) -> Profile:
    """The mean of a heavy-tailed column is that of its few largest rows, so it gets its median."""
    effects = groups.effects(np.where(np.isnan(values), np.nan, feature.prepared(values)))
    if isinstance(feature, DateFeature):
        return Profile(feature.column, "date", groups.medians(values), effects, position)
    if feature.log_unit is not None and feature.median > 0:
        return Profile(feature.column, "median", groups.medians(values), effects, position)
    is_flag = ((values == 0) | (values == 1) | np.isnan(values)).all()
    return Profile(
        feature.column, "share" if is_flag else "mean", groups.means(values), effects, position
    )
