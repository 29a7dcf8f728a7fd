"""An outcome that took no part in the clustering, summed up by cluster.

Wilson, "Probable inference, the law of succession, and statistical inference", JASA 22, 1927.
Bühlmann and Straub, "Glaubwürdigkeit für Schadensätze", Mitteilungen der Vereinigung
schweizerischer Versicherungsmathematiker 70, 1970.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from steinhaus.base.errors import InputError, counted, option, quoted
from steinhaus.io.model_checks import require, require_array
from steinhaus.tables.formatting import listed, rounded
from steinhaus.tables.prepare.categories import categories_of
from steinhaus.tables.prepare.codes import without_codes
from steinhaus.tables.prepare.distribution import MAX_VALUE, Distribution
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.store.table import Table, folded

_UPPER_TAIL = 0.975
_ENOUGH_ROWS = 5  # for a cluster to show its own spread
_YES = ("yes", "y", "true", "t", "ja", "j", "wahr")
_NO = ("no", "n", "false", "f", "nein", "falsch")


@dataclass(frozen=True, eq=False)
class Target:
    """An outcome in each row: NaN where it is unknown, and 0 or 1 for a rate."""

    column: str
    category: str | None
    is_rate: bool
    values: Source


@dataclass(frozen=True, eq=False)
class Outcome:
    """The rate or mean of a target. Each array has one entry a cluster, then one for the noise.

    Attributes
    ----------
    column : str
    category : str or None
        The value whose rate is given, unless the column holds numbers.
    is_rate : bool
    overall : float
        Over all rows that were clustered.
    counts : ndarray
        The rows whose outcome is known.
    means, lows, highs : ndarray
        The rate or mean with its 95% interval; NaN where the rows are too few.
    expected : ndarray
        For a new row: the mean, drawn toward `overall` as far as it may be due to chance.
    moments : ndarray or None
        Three rows, from which clusters can be merged: the relative total weight, the effective
        number of rows, and the variance. None in a model of version 0.2.0.
    """

    column: str
    category: str | None
    is_rate: bool
    overall: float
    counts: np.ndarray
    means: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    expected: np.ndarray
    moments: np.ndarray | None = None

    def _check_stored(self) -> None:
        require(math.isfinite(self.overall), "an outcome's overall value is not finite")
        for name in "counts", "means", "lows", "highs", "expected":
            array, shape = getattr(self, name), (self.expected.size,)
            require_array(array, shape, f"an outcome's {name}", finite=name == "counts")
        if self.moments is not None:
            require_array(self.moments, (3, self.expected.size), "an outcome's moments")

    @property
    def name(self) -> str:
        return self.column if self.category is None else f"{self.column}={self.category}"

    @property
    def ranking(self) -> list[int]:
        """Return the clusters from the highest rate or mean to the lowest."""
        return np.lexsort((-self.expected[:-1], -self.means[:-1])).tolist()

    def texts(self, *values: float) -> list[str]:
        """Format values on this outcome's scale, in one style for all clusters."""
        if self.is_rate:
            style = ".1%" if self.overall >= 0.005 else ".3%"
            return ["" if math.isnan(value) else format(value, style) for value in values]
        return rounded([*values, np.nanmin(self.means), np.nanmax(self.means)])[:-2]

    def interval(self, cluster: int) -> str:
        return " to ".join(filter(None, self.texts(self.lows[cluster], self.highs[cluster])))

    def columns(self) -> dict[str, np.ndarray]:
        """Return the columns that the clusters' CSV file gains."""
        stem = f"{self.name}_{'rate' if self.is_rate else 'mean'}"
        return {
            stem: self.means[:-1],
            f"{stem}_low": self.lows[:-1],
            f"{stem}_high": self.highs[:-1],
            f"{stem}_rank": np.argsort(self.ranking) + 1,
        }

    def summary(self, retired: Sequence[int] = ()) -> dict[str, object]:
        keys = "value", "low", "high", "expected"
        figures = np.c_[self.means, self.lows, self.highs, self.expected]
        cells = np.where(np.isfinite(figures), figures.astype(object), np.array(None)).tolist()
        ranked = [
            {"cluster": at, "rows": int(self.counts[at]), **dict(zip(keys, cells[at], strict=True))}
            for at in self.ranking
            if at not in retired
        ]
        kind = "rate" if self.is_rate else "mean"
        return {"target": self.name, "kind": kind, "overall": self.overall, "ranking": ranked}


def read_targets(table: Table, names: str | Sequence[str] | None) -> list[Target]:
    """Read the targets. Each name is COLUMN, COLUMN=VALUE, or several joined by commas."""
    targets = {}
    for text in [names] if isinstance(names, str) else map(str, names or ()):
        is_one = table.has(text) or table.has(text.partition("=")[0])
        for name in [text] if is_one else text.split(","):
            column, equals, value = (name, "", "") if table.has(name) else name.partition("=")
            target = _read_target(table, column.strip(), value if equals else None)
            targets[target.column, target.category] = target
    return list(targets.values())


def _read_target(table: Table, name: str, value: str | None) -> Target:
    column = table[name]
    target = option("target")
    if column.kind == "number" and value is None:
        values = Distribution(without_codes(column))
        if max(values.high, -values.low) > MAX_VALUE:
            raise InputError(f"{target} {quoted(name)} has values beyond {MAX_VALUE:g}; rescale it")
        is_rate = values.all(lambda part: (part == 0) | (part == 1))
        return Target(column.name, None, is_rate, values.values)
    codes, labels = categories_of(column)
    keys = list(map(folded, labels))
    if not labels:
        raise InputError(f"column {quoted(name)} is empty; give {target} another")
    if value is not None:
        if folded(value) not in keys:
            raise InputError(
                f"column {quoted(name)} never holds {quoted(value)}; "
                f"give {target} one of {listed(map(quoted, labels), 120)}"
            )
        code = keys.index(folded(value))
    elif len(labels) == 2:
        code = counted_value(labels)
    else:
        raise InputError(
            f"{target} takes numbers or two values, but {quoted(name)} has "
            f"{counted(len(labels), 'value')} ({listed(map(quoted, labels), 80)}); "
            f"name the one to count, as in {option('target', f'{column.name}={labels[0]}')}"
        )
    hits = spans.derived(lambda part: np.where(part < 0, np.nan, part == code), codes)
    return Target(column.name, labels[code], True, hits)


def counted_value(labels: Sequence[str]) -> int:
    """Return which of two values, the commoner first, has its rate given: yes, or the rarer."""
    return 0 if folded(labels[0]) in _YES or folded(labels[1]) in _NO else 1


def measure_outcome(target: Target, labels: Source, weights: Source, k: int) -> Outcome:
    """Measure a target by cluster. Unequal weights count by Kish's effective number of rows."""
    whole = Distribution(target.values, weights)
    if not whole.count:
        raise InputError(f"the target {quoted(target.column)} has no value in any clustered row")
    heaviest = Distribution(weights).high
    overall = whole.mean()

    def sums(term: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """Sum by cluster a term in the clusters, weights and values of the known rows."""

        def tally(labels: np.ndarray, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
            known = ~np.isnan(values) & (weights > 0)
            bins = labels[known] % (k + 1)
            return np.bincount(bins, term(bins, weights[known] / heaviest, values[known]), k + 1)

        return np.asarray(spans.total(tally, labels, weights, target.values))

    counts = sums(lambda _, w, x: w > 0).astype(int)
    totals = sums(lambda _, w, x: w)
    with np.errstate(invalid="ignore", divide="ignore"):  # a cluster may have no known outcome
        means = sums(lambda _, w, x: w * x) / totals
        sizes = totals**2 / sums(lambda _, w, x: w**2)
        variances = sums(lambda bins, w, x: w * (x - means[bins]) ** 2) / totals
    moments = np.array([totals, sizes, variances])
    return outcome_from(target, overall, counts, means, moments, whole.low >= 0)


def outcome_from(
    target: Target | Outcome,
    overall: float,
    counts: np.ndarray,
    means: np.ndarray,
    moments: np.ndarray,
    is_nonnegative: bool,
) -> Outcome:
    """Add the intervals and the expected values to the clusters' means."""
    totals, sizes, variances = moments
    with np.errstate(invalid="ignore", divide="ignore"):
        if target.is_rate:
            lows, highs = _wilson_interval(means, sizes)
        else:
            margins = stdtrit(sizes - 1, _UPPER_TAIL) * np.sqrt(variances / (sizes - 1))
            lows, highs = means - margins, means + margins
            lows = np.maximum(lows, 0) if is_nonnegative else lows
    expected = np.full(len(means), overall)
    has_rows = totals > 0
    trust = _credibility(means[has_rows], variances[has_rows], sizes[has_rows], target.is_rate)
    expected[has_rows] = trust * means[has_rows] + (1 - trust) * overall
    figures = counts, means, lows, highs, expected, moments
    return Outcome(target.column, target.category, target.is_rate, overall, *figures)


def _wilson_interval(rates: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pull = ndtri(_UPPER_TAIL) ** 2 / sizes
    margins = np.sqrt(pull * rates * (1 - rates) + pull**2 / 4)
    lows, highs = ((rates + pull / 2 + sign * margins) / (1 + pull) for sign in (-1, 1))
    return np.clip(lows, 0, rates), np.clip(highs, rates, 1)


def _credibility(
    means: np.ndarray, variances: np.ndarray, sizes: np.ndarray, is_rate: bool
) -> np.ndarray:
    """Return the share of each cluster's deviation that should come back in new rows."""
    total, k = sizes.sum(), len(sizes)
    if k < 2 or total <= k:
        return np.zeros(k)
    within = (sizes * variances).sum() / (total - k)
    excess = (sizes * (means - np.average(means, weights=sizes)) ** 2).sum() - (k - 1) * within
    between = excess / (total - (sizes**2).sum() / total)
    # One erratic cluster must not cast doubt on a steady one.
    has_spread = (sizes >= _ENOUGH_ROWS) & (not is_rate)
    errors = np.where(has_spread, variances / np.maximum(sizes - 1, 1), within / sizes)
    return np.asarray(between / (between + errors)) if between > 0 else np.zeros(k)


def outcome_notes(outcomes: Sequence[Outcome], n_rows: int) -> list[str]:
    notes = []
    for outcome in outcomes:
        measure = f"{'rate' if outcome.is_rate else 'mean'} of {outcome.name}"
        notes.append(
            f"Kept {outcome.column} out of the clustering, and measured the {measure} by cluster "
            f"({option('target')})."
        )
        if (unknown := n_rows - int(outcome.counts.sum())) > 0:
            notes[-1] += f" It is unknown in {counted(unknown, 'row')}."
    return notes
