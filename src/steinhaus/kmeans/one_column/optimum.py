"""The true optimum for one column.

The least cost is convex in the number of clusters, so some price per cluster makes the wanted
number the best one. A few passes of dynamic programming find that price, however large k is.

Grønlund, Larsen, Mathiasen, Nielsen, Schneider and Song, "Fast exact k-means, k-medians and Bregman
divergence clustering in 1D", arXiv:1701.07204, 2017.
"""

import functools
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.threads import run_interruptibly
from steinhaus.core.dataset import Dataset
from steinhaus.kmeans.one_column.optimum_kernels import (
    N_MOMENTS,
    UNROUNDED,
    Rounding,
    cut_at_price,
    sum_moments,
)

_PASS_WORK = 5000


class _Cut(NamedTuple):
    borders: Array
    cost: float
    price: float

    @property
    def n_runs(self) -> int:
        return len(self.borders) - 1


def distinct_values(data: Dataset) -> tuple[Array, Array]:
    """Return the values of positive weight in order, with their total weights."""
    column = data.points(slice(None))[:, 0]
    if not len(data.weights):
        values, counts = np.unique(column, return_counts=True)
        return values, counts.astype(np.float64)
    values, places = np.unique(column, return_inverse=True)
    weights = np.bincount(places, data.weights)
    return values[weights > 0], weights[weights > 0]


def optimal_centers(
    values: Array, weights: Array, scale: float, n_centers: int, known_cost: float | None
) -> Array:
    """Return the best centres for more than `n_centers` distinct values. A cost saves time."""
    framed = np.multiply(values, scale, dtype=np.float64)
    borders = optimal_borders(framed, weights, n_centers, known_cost)
    centers: Array = (run_means(framed, weights, borders) / scale).astype(values.dtype)[:, None]
    return centers


def run_means(values: Array, weights: Array, borders: Array) -> Array:
    starts, firsts = borders[:-1], values[borders[:-1]]
    excess = (values - firsts.repeat(np.diff(borders))) * weights
    means: Array = firsts + np.add.reduceat(excess, starts) / np.add.reduceat(weights, starts)
    return means


def rounded(values: Array, rounding: Rounding) -> Array:
    """Return the nearest numbers that a centre may be."""
    splitter, least_normal = rounding
    exponents = np.frexp(np.maximum(np.abs(values), least_normal))[1]
    spacing = np.ldexp(splitter - 1, exponents - 53)
    return np.rint(values / spacing) * spacing


def optimal_borders(
    values: Array,
    weights: Array,
    n_runs: int,
    known_cost: float | None,
    rounding: Rounding = UNROUNDED,
) -> Array:
    """Return where the best runs of sorted float64 values start, and where the last one ends."""
    size = len(values) + 1
    moments = np.zeros((size, N_MOMENTS))
    totals = np.empty(size)
    links, run = np.empty((3, size), np.int32), np.empty(N_MOMENTS)
    sum_moments(values, weights, int(values.searchsorted(0)), moments)

    def cut_at(price: float) -> _Cut:
        one_pass = functools.partial(cut_at_price, moments, price, totals, links, run, rounding)
        count, cost = run_interruptibly(one_pass, _PASS_WORK * size)
        return _Cut(np.append(links[0, :count], 0)[::-1], cost, price)

    mean = np.average(values, weights=weights)
    if rounding != UNROUNDED:
        mean = rounded(mean, rounding)
    few = _Cut(np.array([0, size - 1]), float((weights * (values - mean) ** 2).sum()), np.inf)
    many = _Cut(np.arange(size), 0.0, 0.0)
    # For smooth data the cost falls as 1 / k^2. Where that guess stalls, the chord cannot.
    guess = 2 * (known_cost or 2 * few.cost / n_runs**2) / n_runs
    while few.n_runs < n_runs:
        on_chord = not many.price < guess < few.price
        cut = cut_at((few.cost - many.cost) / (many.n_runs - few.n_runs) if on_chord else guess)
        is_between = few.n_runs < cut.n_runs < many.n_runs
        if on_chord and not is_between:
            return _splice(few.borders, many.borders, n_runs)
        guess = cut.price * (cut.n_runs / n_runs) ** 3 if is_between else 0.0
        if is_between:
            few, many = (cut, many) if cut.n_runs <= n_runs else (few, cut)
    return few.borders


def _splice(few: Array, many: Array, n_runs: int) -> Array:
    """Two cuts that are best at one price can be joined where a run of one lies in the other's."""
    extra = n_runs + 1 - len(few)
    joint = int(np.argmax(many[extra + 1 : n_runs + 1] <= few[1:]))
    return np.concatenate([many[: joint + extra + 1], few[joint + 1 :]])
