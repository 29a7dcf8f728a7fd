"""How each cluster differs from the whole, column by column."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, repeat
from typing import Literal

import numpy as np

from steinhaus.tables.explain.chance import mean_p_values, share_p_values
from steinhaus.tables.explain.rollups import is_rollup
from steinhaus.tables.formatting import percent, rounded
from steinhaus.tables.prepare.distribution import Distribution, distribution_from, quantile
from steinhaus.tables.prepare.preparation import (
    CategoryFeature,
    DateFeature,
    NumericFeature,
    Preparation,
)
from steinhaus.tables.prepare.rows import Rows
from steinhaus.tables.prepare.sampling import random_rows
from steinhaus.tables.privacy.identifiers import rounding_step
from steinhaus.tables.read.dates import day_text
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Column, Table

_MEDIAN_ROWS, _MIN_MEDIAN_ROWS = 200_000, 50
_JUDGED_ROWS = 2_000


@dataclass(frozen=True)
class ClusterRows:
    """A table's rows by cluster. Each statistic has one entry a cluster, then one for all rows."""

    labels: Source
    weights: Source  # 0 for totals, and for rows with no usable value
    k: int

    def _bins(self, labels: np.ndarray) -> np.ndarray:
        return np.where(labels < 0, self.k, labels)

    @cached_property
    def _all_bins(self) -> Source:
        return spans.derived(self._bins, self.labels)

    @cached_property
    def uneven_weights(self) -> Source | None:
        """Return the weights, or None if all are 1."""
        return self.weights if spans.anywhere(lambda part: part != 1, self.weights) else None

    def _by_cluster(self, rows: np.ndarray) -> list[np.ndarray]:
        bins = self._bins(self.labels[rows])
        ends = np.bincount(bins, minlength=self.k + 1).cumsum()
        return np.split(rows[np.argsort(bins, kind="stable")], ends[: self.k])[: self.k]

    @cached_property
    def members(self) -> list[np.ndarray]:
        """Return the rows of positive weight, or a sample of them if the table is on disk."""
        if spans.budget_of(self.labels) is None:
            rows = np.flatnonzero(self.weights)
            return [*self._by_cluster(rows), rows]
        each = max(_MIN_MEDIAN_ROWS, _MEDIAN_ROWS // self.k)
        rows = random_rows(self.labels, self.weights, _MEDIAN_ROWS, 0, self.labels, each)
        return [*self._by_cluster(rows), random_rows(self.labels, self.weights, _MEDIAN_ROWS, 0)]

    @property
    def n_sampled(self) -> int | None:
        """Return the size of the sample for the medians, or None if they use all rows."""
        size = len(self.members[-1]) if spans.budget_of(self.labels) else self.counts[-1]
        return size if size < self.counts[-1] else None

    @cached_property
    def counts(self) -> list[int]:
        """Return the number of rows of positive weight."""
        return self._tally(lambda bins, w: np.bincount(bins[w > 0], None, self.k + 1)).tolist()

    def counted(self, values: Source) -> Source:
        """Return the values, with NaN in the rows of weight 0."""
        return spans.derived(lambda part, w: np.where(w > 0, part, np.nan), values, self.weights)

    def _tally(self, tally: Callable[..., np.ndarray], *sources: Source) -> np.ndarray:
        """Sum a tally over all spans, and replace its last entry, the noise, by the total."""
        sums = spans.total(tally, self._all_bins, self.weights, *sources)
        sums[-1] = sums.sum(axis=0)
        return sums

    def sums(self, value: float = 1.0) -> np.ndarray:
        """Return the total weight, times `value`."""
        return self._tally(lambda bins, weights: np.bincount(bins, weights * value, self.k + 1))

    @cached_property
    def _totals(self) -> np.ndarray:
        totals = self.sums()
        return np.where(totals > 0, totals, np.nan)

    def means(self, values: Source, is_complete: bool = False) -> np.ndarray:
        """Return the weighted means. It is quicker if the caller knows that no value is NaN."""
        if is_complete and self.uneven_weights is None:
            sums = self._tally(lambda bins, _, part: np.bincount(bins, part, self.k + 1), values)
            return np.asarray(sums / self._totals)

        def tally(bins: np.ndarray, weights: np.ndarray, part: np.ndarray) -> np.ndarray:
            if (is_missing := np.isnan(part)).any():
                weights, part = np.where(is_missing, 0, weights), np.where(is_missing, 0, part)
            return np.array([np.bincount(bins, w, self.k + 1) for w in (weights * part, weights)]).T

        sums, totals = self._tally(tally, values).T
        return np.asarray(sums / np.where(totals > 0, totals, np.nan))

    def sizes(self, values: Source) -> np.ndarray:
        """Return the number of rows with a value; with weights, Kish's effective number."""

        def tally(bins: np.ndarray, weights: np.ndarray, part: np.ndarray) -> np.ndarray:
            weights = np.where(np.isnan(part), 0, weights / self._heaviest)
            return np.stack([np.bincount(bins, w, self.k + 1) for w in (weights, weights**2)], 1)

        sums, squares = self._tally(tally, values).T
        return np.asarray(sums**2 / np.where(squares > 0, squares, 1))

    @cached_property
    def _heaviest(self) -> float:
        return Distribution(self.weights).high or 1.0

    def shares(self, places: Source, n_categories: int) -> np.ndarray:
        """Return each category's share, given each row's category index or NaN if missing."""
        width = n_categories + 1  # the last is for all other values

        def tally(bins: np.ndarray, weights: np.ndarray, part: np.ndarray) -> np.ndarray:
            known = ~np.isnan(part)
            cells = bins[known] * width + part[known].clip(max=n_categories).astype(np.intp)
            sums = np.bincount(cells, weights[known], (self.k + 1) * width)
            return sums.reshape(-1, width).astype(float)

        counts = self._tally(tally, places)
        totals = counts.sum(axis=1, keepdims=True)
        return np.asarray(counts[:, :-1] / np.where(totals > 0, totals, np.nan))

    def medians(self, values: Source) -> np.ndarray:
        rows = np.concatenate(self.members)
        part, weights = values[rows], self.weights[rows]
        is_weighted = (weights != 1).any()
        ends = np.cumsum([len(members) for members in self.members])[:-1]
        medians = []
        for numbers, weight in zip(np.split(part, ends), np.split(weights, ends), strict=True):
            known = ~np.isnan(numbers)
            counted = weight[known] if is_weighted else None
            medians.append(quantile(numbers[known], 0.5, counted) if known.any() else np.nan)
        return np.array(medians)

    def effects(self, values: Source, whole: Distribution | None = None) -> np.ndarray:
        """Return how far each cluster's mean is from the overall mean, in standard deviations."""
        whole = whole or Distribution(values, self.weights)
        if not whole.low < whole.high:
            return np.zeros(self.k)
        mean, deviation = whole.mean_and_deviation
        centred = spans.derived(lambda part: part - mean, values)
        effects = self.means(centred, whole.is_complete)[:-1] / (deviation or np.inf)
        return np.where(np.isnan(effects), 0, effects)


def group_rows(rows: Rows, labels: Source, distances: Source, k: int) -> ClusterRows:
    """Group a table's rows by their labels. Those that are not among `rows` get weight 0."""
    if rows.weights is None:
        return ClusterRows(labels, spans.derived(lambda part: 1.0 - np.isnan(part), distances), k)
    return ClusterRows(labels, spans.scattered(rows.weights, rows.places, len(labels), 0.0), k)


@dataclass(frozen=True)
class Profile:
    """One column, or one category of a column, in each cluster and in all rows."""

    column: str
    statistic: Literal["mean", "median", "share", "date"]
    values: np.ndarray  # by cluster, then for all rows
    effects: np.ndarray  # by cluster, after any logarithm
    sizes: np.ndarray  # the rows with a value, by cluster and then in all
    position: int | None = None  # in the prepared matrix; None if the column took no part
    category: str | None = None
    answers: dict[str, float] = field(default_factory=dict)  # if ordered, lowest first
    is_repeat: bool = False  # of a category in an earlier column
    description: str = ""  # the column's label in a file of SPSS or Stata
    is_whole: bool = False  # its first rows hold whole numbers, which may be counts
    is_rollup: bool = False  # `steinhaus rollup` made it, so its name tells its meaning
    step: float = 0  # if its values may be IDs, a printed threshold is a multiple of this

    def answer(self, cluster: int) -> str:
        """Return the ordered answer that is nearest to the mean, or "" if there is none."""
        if not self.answers or np.isnan(mean := self.values[cluster]):
            return ""
        return min(self.answers, key=lambda answer: abs(self.answers[answer] - mean))

    @property
    def title(self) -> str:
        return self.description or self.column

    @property
    def label(self) -> str:
        return self.title if self.category is None else f"{self.title}: {self.category}"

    @cached_property
    def p_values(self) -> np.ndarray:
        """Return by cluster the chance of so large a difference among random rows."""
        if self.statistic == "share":
            return share_p_values(self.values, self.sizes)
        return mean_p_values(self.effects, self.sizes)

    @cached_property
    def texts(self) -> list[str]:
        if self.statistic in ("mean", "median"):
            return rounded(self.values.tolist())
        return list(map(percent if self.statistic == "share" else day_text, self.values.tolist()))


def without_repeats(profiles: list[Profile]) -> list[Profile]:
    return [profile for profile in profiles if not profile.is_repeat]


def used_profiles(table: Table, preparation: Preparation, groups: ClusterRows) -> list[Profile]:
    """Return one profile for each column of the prepared matrix."""
    profiles: list[Profile] = []
    is_rolled_up = is_rollup(table)
    for feature in preparation.features:
        column = table[feature.column]
        if isinstance(feature, CategoryFeature):
            own = category_profiles(feature, feature.read(column), groups, len(profiles))
        else:
            own = [numeric_profile(feature, column, groups, len(profiles))]
        if column.label or is_rolled_up:
            own = [replace(p, description=column.label, is_rollup=is_rolled_up) for p in own]
        profiles += own
    return profiles


def category_profiles(
    feature: CategoryFeature, places: Source, groups: ClusterRows, position: int | None = None
) -> list[Profile]:
    shares = groups.shares(places, len(feature.categories))
    deviations = np.sqrt(shares[-1] * (1 - shares[-1]))
    deviations = np.where(deviations > 0, deviations, np.inf)
    effects = np.nan_to_num((shares[:-1] - shares[-1]) / deviations)
    positions = repeat(None) if position is None else count(position)
    sizes = groups.sizes(places)
    fields = zip(shares.T, effects.T, repeat(sizes), positions, feature.categories, strict=False)
    return [
        Profile(feature.column, "share", *each, is_repeat=each[-1] in feature.repeated)
        for each in fields
    ]


def numeric_profile(
    feature: NumericFeature, column: Column, groups: ClusterRows, position: int | None = None
) -> Profile:
    """Profile a numeric column by its mean, or by its median if a heavy tail would skew that."""
    values = feature.read(column)
    logged = spans.derived(feature.logged, values)
    whole = distribution_from(column, logged, groups.uneven_weights)
    effects = groups.effects(logged, whole)
    # A column that shaped the clusters is not tested for chance, so it is spared that pass.
    sizes = groups.sizes(values) if position is None else np.array(groups.counts)
    rest = effects, sizes, position
    if isinstance(feature, DateFeature):
        return Profile(feature.column, "date", groups.medians(values), *rest)
    if feature.answers:
        means = groups.means(values, whole.is_complete)
        return Profile(feature.column, "mean", means, *rest, answers=feature.answers)
    statistic: Literal["mean", "median", "share"] = "mean"
    if feature.log_unit is not None and feature.median > 0:
        statistic = "median"
    elif _is_flag(distribution_from(column, values, None)):
        statistic = "share"
    is_median = statistic == "median"
    figures = groups.medians(values) if is_median else groups.means(values, whole.is_complete)
    step = rounding_step(column)
    first = values[:_JUDGED_ROWS]
    is_whole = not (first > np.floor(first)).any()
    figures = _without_ids(figures, step)
    return Profile(feature.column, statistic, figures, *rest, is_whole=is_whole, step=step)


def _is_flag(values: Distribution) -> bool:
    return values.high <= 1 and values.all(lambda part: (part == 0) | (part == 1))


def _without_ids(figures: np.ndarray, step: float) -> np.ndarray:
    """Round the whole figures if they may be IDs, as is the mean of one person's rows."""
    if not step:
        return figures
    is_whole = np.abs(figures - figures.round()) <= 1e-13 * figures
    return np.where(is_whole, np.round(figures / step) * step, figures)
