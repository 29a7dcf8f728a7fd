"""The few columns that bear on an outcome. Among many others, they would hardly shape a cluster."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import fdtrc

from steinhaus.base.errors import InputError, option
from steinhaus.kmeans.estimator import KMeans
from steinhaus.tables.prepare.categories import MAX_CATEGORIES, categories_of
from steinhaus.tables.prepare.column_choice import ColumnChoice
from steinhaus.tables.prepare.outcomes import Target
from steinhaus.tables.prepare.rows import Rows
from steinhaus.tables.prepare.sampling import random_rows
from steinhaus.tables.read.dates import read_days
from steinhaus.tables.store.table import Column, Table

_BANDS = 8  # quantile bins of a numeric column
_MAX_COLUMNS = 8
_CHANCE = 0.01  # that any unrelated column is taken at a step
_MIN_GAIN = 0.1  # of what the best column explains
_COUNTS = range(2, 9)  # more segments than these are hard to present
_SAMPLED_ROWS = 20_000
_FOCUS_CELLS = 4_000_000  # of a stored table
_NEARLY = 0.9


def focus_columns(table: Table, choice: ColumnChoice, targets: list[Target]) -> ColumnChoice:
    if not targets:
        raise InputError(f"{option('focus')} picks columns by an outcome; add {option('target')}")
    if table.is_stored:
        rows = random_rows(table.row_numbers, None, focus_size(table), 0)
        targets = [replace(target, values=target.values[rows]) for target in targets]
        table = replace(table, columns=[table[name] for name in choice.used])
        table = table.cut(lambda source: source[rows])
    bands = {name: _bands(table[name], name in choice.encoded) for name in choice.used}
    kept: set[str] = set()
    for target in targets:
        known = ~np.isnan(target.values) & ~table.subtotals
        kept |= _select({name: bins[known] for name, bins in bands.items()}, target.values[known])
    if not kept:
        raise InputError(f"no column predicts the target beyond chance; drop {option('focus')}")
    return ColumnChoice(
        [name for name in choice.used if name in kept],
        [name for name in choice.encoded if name in kept],
        choice.left_out | {name: "unrelated" for name in choice.used if name not in kept},
    )


def focus_size(table: Table) -> int:
    """Return the number of random rows on which the columns are chosen."""
    size = max(_SAMPLED_ROWS, _FOCUS_CELLS // len(table.columns))
    return min(size, len(table)) if table.is_stored else len(table)


def focus_count(
    rows: Rows, targets: Sequence[Target], ks: list[int] | None, seed: int
) -> tuple[int, str]:
    """Return the least k that explains the outcomes nearly as well as any, and the reason."""
    rows.check_count(ks[0] if ks else 1)
    sample = rows.sample(_SAMPLED_ROWS, seed)
    most = sample.count_distinct(max(ks or _COUNTS))
    shares = dict.fromkeys(sorted({min(k, most) for k in ks or _COUNTS}), 0.0)
    for k in shares:
        model = KMeans(k, random_state=seed).fit(sample.matrix, sample_weight=sample.weights)
        for values in (target.values[sample.places] for target in targets):
            known = ~np.isnan(values)
            if known.any() and (residuals := values[known] - values[known].mean()).any():
                explained = _explained(model.labels_[known], residuals)[0]
                shares[k] += max(0, explained) / np.square(residuals).sum()
    k = next(k for k, share in shares.items() if share >= _NEARLY * max(shares.values()))
    quality = f"tell the target apart nearly as well as any up to {max(shares)}"
    return k, f"k={k} is the fewest that {quality}."


def _bands(column: Column, is_category: bool) -> np.ndarray:
    """Return each row's category or quantile bin, from 1, or 0 for a missing value."""
    if is_category:
        return np.minimum(categories_of(column)[0][:], MAX_CATEGORIES) + 1
    values = read_days(column)[0] if column.kind == "date" else column.numbers()
    known = values[~np.isnan(values)]
    borders = np.unique(known)
    if len(borders) > _BANDS:
        borders = np.quantile(known, np.arange(1, _BANDS) / _BANDS)
    return np.where(np.isnan(values), 0, np.searchsorted(borders, values) + 1)


def _select(bands: dict[str, np.ndarray], outcome: np.ndarray) -> set[str]:
    """Select columns one by one on the residuals, so that a redundant column is not taken."""
    gains: dict[str, float] = {}
    residuals = outcome - outcome.mean() if len(outcome) else outcome
    while len(gains) < min(_MAX_COLUMNS, len(bands)):
        fits = {
            name: _explained(bins, residuals) for name, bins in bands.items() if name not in gains
        }
        significant = [name for name in fits if fits[name][1] < _CHANCE / len(bands)]
        best = max(significant, key=lambda name: fits[name][0], default=None)
        if best is None or fits[best][0] < _MIN_GAIN * max(gains.values(), default=0):
            break
        gains[best], _, means = fits[best]
        residuals = residuals - means[bands[best]]
    return set(gains)


def _explained(bands: np.ndarray, residuals: np.ndarray) -> tuple[float, float, np.ndarray]:
    """Return the sum of squares that the bins explain beyond chance, its p-value and the means."""
    sizes = np.bincount(bands)
    means = np.bincount(bands, residuals) / np.maximum(sizes, 1)
    used = int(np.count_nonzero(sizes))
    between = float((sizes * means**2).sum())
    if not 1 < used < len(residuals) or not between:
        return 0, 1, means
    within = float(np.square(residuals - means[bands]).sum()) / (len(residuals) - used)
    chance = fdtrc(used - 1, len(residuals) - used, between / (used - 1) / within) if within else 0
    return between - (used - 1) * within, float(chance), means
