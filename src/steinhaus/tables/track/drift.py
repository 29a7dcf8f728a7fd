"""Whether a table's columns are still distributed as they were when a model was fitted.

A column has drifted if its population stability index (PSI) is large, and chance cannot explain it.

Yurdakul and Naranjo, "Statistical properties of the population stability index", 2020.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, xlogy

from steinhaus.io.model_checks import INTEGERS, require, require_array
from steinhaus.tables.formatting import exact, percent, shortened
from steinhaus.tables.prepare.preparation import CategoryFeature, DateFeature, Feature, Preparation
from steinhaus.tables.prepare.rows import Rows
from steinhaus.tables.prepare.sampling import random_rows
from steinhaus.tables.privacy.identifiers import rounding_step
from steinhaus.tables.read.dates import day_text
from steinhaus.tables.store import spans
from steinhaus.tables.store.table import Table

MODERATE, LARGE = 0.1, 0.25  # the customary marks for the index
_CHANCE = 0.001  # of a false alarm in a whole table
_SAMPLED_ROWS = 20_000
_LEAST_ROWS = 20
_BINS, _BIN_ROWS = 10, 10
_RESOLUTION = 30  # the fewest steps between the first and the ninth decile


@dataclass(frozen=True, eq=False)
class Baseline:
    """What the training rows were like. It holds counts and rounded deciles, and no row's values.

    Attributes
    ----------
    sizes : ndarray
        The rows of each segment, and then those of the noise.
    steps, medians, cuts : ndarray
        For each numeric feature, the step to which its figures are rounded, its median, and its
        distinct deciles followed by infinities. A bin holds the values that round to at most a cut.
    counts : ndarray
        The rows in the bins of one feature after the other. Those of categories end with one for
        other values, and all end with one for missing cells.
    """

    sizes: np.ndarray
    steps: np.ndarray
    medians: np.ndarray
    cuts: np.ndarray
    counts: np.ndarray

    def check(self, preparation: Preparation, n_numbers: int) -> None:
        """Require that a loaded baseline suits its model."""
        n_numeric = len(preparation.numeric)
        require_array(self.sizes, (n_numbers + 1,), "the baseline's sizes", INTEGERS)
        for name in "steps", "medians":
            require_array(getattr(self, name), (n_numeric,), f"the baseline's {name}", finite=True)
        require_array(self.cuts, (n_numeric, _BINS - 1), "the baseline's cuts")
        n_bins = sum(map(len, self._bins(preparation)))
        require_array(self.counts, (n_bins,), "the baseline's counts", INTEGERS)
        are_counts = (self.sizes >= 0).all() and (self.counts >= 0).all()
        require(are_counts and (self.steps > 0).all(), "the baseline has negative counts or steps")

    def _bins(self, preparation: Preparation) -> Iterator["_Bins"]:
        numeric = zip(self.steps, self.medians, self.cuts, strict=True)
        for feature in preparation.features:
            if isinstance(feature, CategoryFeature):
                yield _Bins.of_categories(feature)
            else:
                step, median, cuts = next(numeric)
                yield _Bins(feature, float(step), float(median), cuts[np.isfinite(cuts)])


@dataclass(frozen=True)
class ColumnDrift:
    """One column, then and now.

    Attributes
    ----------
    column : str
    psi : float
        The population stability index, 0 for equal distributions.
    has_drifted : bool
        Whether it is at least 0.1, and beyond chance.
    change : str
        What differs most, such as "median 29 to 9".
    """

    column: str
    psi: float
    has_drifted: bool
    change: str

    @property
    def extent(self) -> str:
        return "none" if not self.has_drifted else "large" if self.psi >= LARGE else "moderate"


@dataclass(frozen=True)
class _Bins:
    feature: Feature
    step: float
    median: float
    cuts: np.ndarray

    @classmethod
    def of_categories(cls, feature: CategoryFeature) -> "_Bins":
        return cls(feature, 1.0, 0.0, np.arange(len(feature.categories)))

    @classmethod
    def of_numbers(cls, feature: Feature, values: np.ndarray, least_step: float) -> "_Bins":
        if not len(known := _known(values)):
            return cls(feature, 1.0, 0.0, known)
        n_bins = min(max(len(known) // _BIN_ROWS, 1), _BINS)
        shares = np.array([0.1, 0.5, 0.9, *(at / n_bins for at in range(1, n_bins))])
        low, median, high, *cuts = known[np.ceil(len(known) * shares - 1).astype(int)].tolist()
        spread = high - low or np.ptp(known) or abs(median) or 1.0
        step = max(least_step, 10.0 ** math.floor(math.log10(max(spread / _RESOLUTION, 1e-300))))
        return cls(feature, step, float(_rounded(median, step)), np.unique(_rounded(cuts, step)))

    def __len__(self) -> int:
        return len(self.cuts) + 2

    def count(self, values: np.ndarray) -> np.ndarray:
        ends = values.searchsorted(self.cuts + self.step / 2, "right").tolist()
        return np.diff([0, *ends, len(_known(values)), len(values)])

    def text(self, value: float) -> str:
        return day_text(value) if isinstance(self.feature, DateFeature) else exact(value)

    def change(self, then: np.ndarray, now: np.ndarray, values: np.ndarray) -> str:
        """Say what differs most, given the bins' shares and the new values."""
        if isinstance(self.feature, CategoryFeature):
            at = int(np.abs(now - then).argmax())
            name = [*map(shortened, self.feature.categories), "other values", "missing"][at]
            return f"{name}: {percent(then[at])} to {percent(now[at])}"
        then, now = (np.append(each[:-2].cumsum(), each[-1]) for each in (then, now))
        at = int(np.abs(now - then).argmax())
        if at < len(self.cuts) and len(self.cuts) > 2:
            known = _known(values)
            middle = known[(len(known) - 1) // 2 : len(known) // 2 + 1]
            median = float(_rounded(middle.mean(), self.step)) if len(known) else self.median
            if abs(median - self.median) > 1.5 * self.step and now[-1] - then[-1] < 0.1:
                return f"median {self.text(self.median)} to {self.text(median)}"
            if now[-1] - then[-1] >= 0.1:
                at = len(self.cuts)
        name = f"up to {self.text(self.cuts[at])}" if at < len(self.cuts) else "missing"
        return f"{name}: {percent(then[at])} to {percent(now[at])}"


def measure_baseline(table: Table, rows: Rows, sizes: list[int]) -> Baseline:
    """Describe a model's training rows, given the sizes of its segments and of the noise."""
    numeric, counts = [], []
    for feature, values in _sampled_columns(table, rows):
        if isinstance(feature, CategoryFeature):
            bins = _Bins.of_categories(feature)
        else:
            bins = _Bins.of_numbers(feature, values, rounding_step(table[feature.column]))
            numeric.append(bins)
        counts.append(bins.count(values))
    cuts = np.full((len(numeric), _BINS - 1), np.inf)
    for row, bins in zip(cuts, numeric, strict=True):
        row[: len(bins.cuts)] = bins.cuts
    steps, medians = np.reshape([(bins.step, bins.median) for bins in numeric], (-1, 2)).T
    return Baseline(np.array(sizes), steps.copy(), medians.copy(), cuts, np.concatenate(counts))


def measure_drift(baseline: Baseline, table: Table, rows: Rows) -> list[ColumnDrift]:
    """Compare each column with the baseline; the most drifted first. Too few rows give none."""
    if len(rows) < _LEAST_ROWS:
        return []
    found, start = [], 0
    columns = zip(baseline._bins(rows.preparation), _sampled_columns(table, rows), strict=True)
    for bins, (feature, values) in columns:
        counts = np.array([baseline.counts[start : start + len(bins)], bins.count(values)])
        start += len(bins)
        if not counts.any(axis=1).all():
            continue
        psi, chance = _compare(counts[:, counts.any(axis=0)])
        has_drifted = psi >= MODERATE and chance < _CHANCE / len(rows.preparation.features)
        then, now = counts / counts.sum(axis=1, keepdims=True)
        found.append(ColumnDrift(feature.column, psi, has_drifted, bins.change(then, now, values)))
    return sorted(found, key=lambda drift: (not drift.has_drifted, -drift.psi))


def _compare(counts: np.ndarray) -> tuple[float, float]:
    """Return the index of two rows of counts, and the chance of as large a difference.

    The index is asymptotically chi-squared, but the G-test holds better for nearly empty bins.
    """
    sizes = counts.sum(axis=1, keepdims=True)
    # Half a row in an empty bin keeps the index finite.
    then, now = np.maximum(counts, 0.5) / sizes
    expected = sizes * (counts.sum(axis=0) / sizes.sum())
    statistic = 2 * xlogy(counts, counts / expected).sum()
    chance = chdtrc(max(1, counts.shape[1] - 1), max(statistic, 0))
    return float(((now - then) * np.log(now / then)).sum()), float(chance)


def _sampled_columns(table: Table, rows: Rows) -> Iterator[tuple[Feature, np.ndarray]]:
    """Yield each feature with its values in some rows, sorted, as the methods of `_Bins` need."""
    are_single = spans.derived(lambda totals: 1.0 - totals, rows.from_table(table.subtotals))
    places = rows.places[random_rows(rows.places, are_single, _SAMPLED_ROWS, 0)]
    for feature in rows.preparation.features:
        yield feature, np.sort(feature.read(table[feature.column])[places])


def _known(ordered: np.ndarray) -> np.ndarray:
    """Return sorted values without the NaN at their end."""
    return ordered[: ordered.searchsorted(np.nan)]


def _rounded(values: np.ndarray | list[float] | float, step: float) -> np.ndarray:
    return np.asarray(np.rint(np.divide(values, step)) * step)
