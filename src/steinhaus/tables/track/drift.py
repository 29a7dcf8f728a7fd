"""Whether a table's columns are still distributed as they were when a model was fitted.

A column has drifted if its population stability index (PSI) is large, and chance cannot explain it.

Yurdakul and Naranjo, "Statistical properties of the population stability index", 2020.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, islice, pairwise

import numpy as np
from scipy.special import chdtrc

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
        numeric = zip(self.steps.tolist(), self.medians.tolist(), self.cuts.tolist(), strict=True)
        for feature in preparation.features:
            if isinstance(feature, CategoryFeature):
                yield _Bins.of_categories(feature)
            else:
                step, median, cuts = next(numeric)
                yield _Bins(feature, step, median, list(filter(math.isfinite, cuts)))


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
    """A column's few bins, for which lists are quicker than arrays."""

    feature: Feature
    step: float
    median: float
    cuts: list[float]

    @classmethod
    def of_categories(cls, feature: CategoryFeature) -> "_Bins":
        return cls(feature, 1.0, 0.0, list(range(len(feature.categories))))

    @classmethod
    def of_numbers(cls, feature: Feature, values: np.ndarray, least_step: float) -> "_Bins":
        if not len(known := _known(values)):
            return cls(feature, 1.0, 0.0, [])
        n_bins = min(max(len(known) // _BIN_ROWS, 1), _BINS)
        shares = 0.1, 0.5, 0.9, *(at / n_bins for at in range(1, n_bins))
        low, median, high, *cuts = (known.item(math.ceil(len(known) * s - 1)) for s in shares)
        spread = high - low or known.item(-1) - known.item(0) or abs(median) or 1.0
        step = max(least_step, 10.0 ** math.floor(math.log10(max(spread / _RESOLUTION, 1e-300))))
        return cls(feature, step, _rounded(median, step), sorted({_rounded(c, step) for c in cuts}))

    def __len__(self) -> int:
        return len(self.cuts) + 2

    def count(self, values: np.ndarray) -> list[int]:
        borders = [cut + self.step / 2 for cut in self.cuts]
        ends = values.searchsorted([*borders, math.inf], "right").tolist()
        return [end - start for start, end in pairwise([0, *ends, len(values)])]

    def text(self, value: float) -> str:
        return day_text(value) if isinstance(self.feature, DateFeature) else exact(value)

    def change(self, then: list[float], now: list[float], values: np.ndarray) -> str:
        """Say what differs most, given the bins' shares and the new values."""
        if isinstance(self.feature, CategoryFeature):
            at = _most_different(then, now)
            names = [*self.feature.categories, "other values", "missing"]
            return f"{shortened(names[at])}: {percent(then[at])} to {percent(now[at])}"
        then, now = ([*accumulate(each[:-2]), each[-1]] for each in (then, now))
        at = _most_different(then, now)
        if at < len(self.cuts) and len(self.cuts) > 2:
            known = _known(values)
            middle = known[(len(known) - 1) // 2 : len(known) // 2 + 1].tolist()
            median = _rounded(sum(middle) / len(middle), self.step) if middle else self.median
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
        counts += bins.count(values)
    cuts = np.full((len(numeric), _BINS - 1), np.inf)
    for row, bins in zip(cuts, numeric, strict=True):
        row[: len(bins.cuts)] = bins.cuts
    steps, medians = np.reshape([(bins.step, bins.median) for bins in numeric], (-1, 2)).T
    return Baseline(np.array(sizes), steps.copy(), medians.copy(), cuts, np.array(counts))


def measure_drift(baseline: Baseline, table: Table, rows: Rows) -> list[ColumnDrift]:
    """Compare each column with the baseline; the most drifted first. Too few rows give none."""
    if len(rows) < _LEAST_ROWS:
        return []
    found, stored = [], iter(baseline.counts.tolist())
    columns = zip(baseline._bins(rows.preparation), _sampled_columns(table, rows), strict=True)
    for bins, (feature, values) in columns:
        counts = list(islice(stored, len(bins))), bins.count(values)
        if not all(sizes := list(map(sum, counts))):
            continue
        psi, chance = _compare(*counts)
        has_drifted = psi >= MODERATE and chance < _CHANCE / len(rows.preparation.features)
        then, now = ([n / size for n in each] for each, size in zip(counts, sizes, strict=True))
        found.append(ColumnDrift(feature.column, psi, has_drifted, bins.change(then, now, values)))
    return sorted(found, key=lambda drift: (not drift.has_drifted, -drift.psi))


def _compare(old: list[int], new: list[int]) -> tuple[float, float]:
    """Return the index of two lists of counts, and the chance of as large a difference.

    The index is asymptotically chi-squared, but the G-test holds better for nearly empty bins.
    """
    n_old, n_new = sum(old), sum(new)
    pairs = list(filter(any, zip(old, new, strict=True)))
    psi = statistic = 0.0
    for a, b in pairs:
        # Half a row in an empty bin keeps the index finite.
        then, now = (a or 0.5) / n_old, (b or 0.5) / n_new
        both = (a + b) / (n_old + n_new)
        psi += (now - then) * math.log(now / then)
        statistic += 2 * (a * math.log(then / both) + b * math.log(now / both))
    return psi, float(chdtrc(max(1, len(pairs) - 1), max(statistic, 0)))


def _most_different(then: list[float], now: list[float]) -> int:
    differences = [abs(new - old) for old, new in zip(then, now, strict=True)]
    return differences.index(max(differences))


def _sampled_columns(table: Table, rows: Rows) -> Iterator[tuple[Feature, np.ndarray]]:
    """Yield each feature with its values in some rows, sorted, as the methods of `_Bins` need."""
    are_single = spans.derived(lambda totals: 1.0 - totals, rows.from_table(table.subtotals))
    places = rows.places[random_rows(rows.places, are_single, _SAMPLED_ROWS, 0)]
    for feature in rows.preparation.features:
        values = feature.read(table[feature.column])[places]
        values.sort()
        yield feature, values


def _known(ordered: np.ndarray) -> np.ndarray:
    """Return sorted values without the NaN at their end."""
    return ordered[: ordered.searchsorted(np.nan)]


def _rounded(value: float, step: float) -> float:
    return round(value / step, 0) * step
