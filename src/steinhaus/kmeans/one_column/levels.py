"""A table for many single numbers whose error is proven to be within 0.1% of the least possible.

The exact method of `optimum` runs on a few thousand knots, between which the values are shared out.
For any table, the squared error at x less x^2 is concave in x. So the sharing raises a table's
error by at most the variance that it adds, and the knots' optimum less that variance is a lower
bound for the values. Where the table misses the bound, the knots are refined.
"""

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import read_only
from steinhaus.base.threads import run_tasks
from steinhaus.kmeans.one_column.level_kernels import index_values, spread_onto_knots
from steinhaus.kmeans.one_column.optimum import optimal_borders, rounded, run_means
from steinhaus.kmeans.one_column.optimum_kernels import Rounding

TOLERANCE = 1e-3
# With m knots to a level, the error and the bound differ by about 3 / m^2.
_KNOTS_PER_LEVEL = 64
_BLOCK = 2**16


class Levels(NamedTuple):
    table: Array  # float64, rising
    squared_error: float


def fit_levels(
    values: Array, bits: int, rounding: Rounding, indices: Array, n_threads: int = 1
) -> Levels:
    """Choose 2^bits levels for finite values, and put each one's nearest level into `indices`."""
    n_levels = 2**bits
    ordered = np.sort(values)
    knots, n_knots = ordered[[0, -1]], _KNOTS_PER_LEVEL * n_levels
    for count in n_knots // 256, n_knots // 16:
        knots = _refine(ordered, knots, count) if count > 2 else knots
    while True:
        is_exact = n_knots >= len(ordered)
        knots = _distinct(ordered) if is_exact else _refine(ordered, knots, n_knots)
        table, bound = _best_table(ordered, knots, n_levels, rounding)
        error = index_by(table, values, indices, n_threads)
        if is_exact or error <= bound * (1 + TOLERANCE):
            return Levels(table, error)
        n_knots *= 2


def _distinct(ordered: Array) -> Array:
    kept: Array = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    return kept


def _refine(ordered: Array, knots: Array, count: int) -> Array:
    """Return about `count` knots, all among the values, that add about the same variance each."""
    firsts, stops = ordered.searchsorted(knots[:-1], "right"), ordered.searchsorted(knots[1:])
    widths = np.diff(knots.astype(np.float64))
    shares = np.cbrt(np.maximum(stops - firsts, 0) * widths**2)
    if not shares.any():
        return _distinct(knots)
    n_cuts = np.maximum(np.rint(shares * (count / shares.sum())).astype(np.intp) - 1, 0)
    intervals = np.arange(len(widths)).repeat(n_cuts)
    ranks = np.arange(1, len(intervals) + 1) - (n_cuts.cumsum() - n_cuts)[intervals]
    cuts = (knots[intervals] + widths[intervals] * ranks / (n_cuts[intervals] + 1)).astype(
        ordered.dtype
    )
    above = ordered.searchsorted(cuts).clip(1, len(ordered) - 1)
    nearest = above - (ordered[above] / 2 + ordered[above - 1] / 2 > cuts)
    added = ordered[nearest.clip(firsts[intervals], stops[intervals] - 1)]
    return _distinct(np.sort(np.concatenate([knots, added])))


def _best_table(
    ordered: Array, knots: Array, n_levels: int, rounding: Rounding
) -> tuple[Array, float]:
    """Return the best table for the knots, and a lower bound on any table's error on the values."""
    points = knots.astype(np.float64)
    masses = np.empty(len(knots))
    variance = spread_onto_knots(ordered, points, ordered.searchsorted(knots), masses)
    if len(points) <= n_levels:
        return np.pad(points, (0, n_levels - len(points)), "edge"), 0.0
    # Panter and Dite's estimate of the error (Proceedings of the IRE 39, 1951) starts the search.
    expected = np.cbrt(masses[1:] * np.diff(points) ** 2).sum() ** 3 / (12 * n_levels**2)
    borders = optimal_borders(points, masses, n_levels, float(expected), rounding)
    table = rounded(run_means(points, masses, borders), rounding)
    cost = (masses * (points - table.repeat(np.diff(borders))) ** 2).sum()
    return table, float(cost) - variance


def index_by(table: Array, values: Array, indices: Array, n_threads: int = 1) -> float:
    """Put each value's nearest level, the lower of two, into `indices`; return the error."""
    middles = (table[:-1] + table[1:]) / 2
    limits = middles.astype(values.dtype)
    np.nextafter(limits, table[:-1].astype(values.dtype), out=limits, where=limits > middles)
    values = read_only(values)

    def index_block(block: int, _: int) -> float:
        span = slice(block * _BLOCK, (block + 1) * _BLOCK)
        return float(index_values(values[span], table, limits, indices[span]))

    return sum(run_tasks(index_block, -(-len(values) // _BLOCK), n_threads))
