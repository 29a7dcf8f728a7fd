"""Rows of numbers and categories with missing values, and their costs to centres."""

import copy
import math
from functools import cached_property

import numpy as np

from steinhaus.base.arrays import MAX_MAGNITUDE, Array
from steinhaus.base.errors import InputError
from steinhaus.base.scratch import aligned_zeros, read_only
from steinhaus.base.threads import default_thread_count, run_spans
from steinhaus.base.tuning import LOAD_WORK
from steinhaus.kmeans.missing.kernels import (
    MISSING,
    TILE,
    Nearest,
    ObservedValues,
    Prototypes,
    assign_rows,
)
from steinhaus.kmeans.missing.screen import LANES, screen_rows

_NO_TABLE = np.empty((0, 0))
_CELL_WORK = 4  # two operations on float64
# Fewer do not repay the exact cost of each row, and float32 cannot count more.
_SCREENED_CENTERS = range(24, 2**24)


def largest_magnitude(values: Array) -> float:
    """Return the size of the largest value that is not NaN, or 0."""
    high, low = (each.reduce(values, axis=None, initial=0) for each in (np.fmax, np.fmin))
    return float(max(high, -low))


class IncompleteRows:
    """Weighted rows. A row's cost to a centre is summed over the values that it has.

    A number adds its squared difference, and an unequal category `gamma`. Costs and means are at
    the scale of `cells`, which also holds the points `also_cover`.
    """

    noise = 0.0  # for the loop: no cost is small enough to end a run
    #: Whether rows of numbers alone are first measured in float32. Labels and costs stay exact,
    #: but second costs become lower bounds.
    may_screen = False

    def __init__(
        self,
        numbers: Array,
        weights: Array | None = None,
        n_threads: int | None = None,
        codes: Array | None = None,
        gamma: float = 0.0,
        also_cover: Array | None = None,
    ) -> None:
        largest = max(largest_magnitude(part) for part in (numbers, also_cover) if part is not None)
        if largest > MAX_MAGNITUDE:
            raise InputError(
                f"A value of size {largest:.3g} is too large: its squared distances exceed "
                f"float64. Rescale the data to below {MAX_MAGNITUDE:g}."
            )
        self._exponent = max(math.frexp(max(largest, math.sqrt(gamma)))[1], -1000)
        codes = np.empty((len(numbers), 0), np.int32) if codes is None else codes
        scale, gamma = math.ldexp(1, -self._exponent), math.ldexp(gamma, -2 * self._exponent)
        self.cells = ObservedValues(read_only(numbers), read_only(codes), scale, gamma)
        self._unit = 1.0 if weights is None else math.ldexp(0.5, math.frexp(weights.max())[1])
        self.weights = np.ones(len(numbers)) if weights is None else weights / self._unit
        self.total_weight = float(self.weights.sum())
        self.n_threads = n_threads or default_thread_count()

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def firsts(self) -> Array:
        """Return where each column's categories begin in a list of all, and its length."""
        return np.r_[0, np.cumsum(self.cells.codes.max(axis=0, initial=0) + 1, dtype=np.int64)]

    def true_cost(self, cost: float) -> float:
        with np.errstate(over="ignore"):
            true = float(np.ldexp(cost, 2 * self._exponent + math.frexp(self._unit)[1] - 1))
        if true == math.inf:
            raise InputError("The inertia exceeds float64. Rescale the data or the weights.")
        return true

    def subset(self, rows: Array, weights: Array) -> "IncompleteRows":
        """Return some rows with new weights, at the same scale and with the same categories."""
        other = copy.copy(self)
        numbers, codes, scale, gamma = self.cells
        other.cells = ObservedValues(read_only(numbers[rows]), read_only(codes[rows]), scale, gamma)
        other.weights, other.total_weight = weights, float(weights.sum())
        other.firsts = self.firsts
        return other

    def centers_at(self, means: Array, modes: Array | None = None) -> Prototypes:
        """Return centres from means in the units of the data."""
        modes = np.empty((len(means), 0), np.int32) if modes is None else modes
        return Prototypes(np.ascontiguousarray(means, np.float64) * self.cells.scale, modes)

    def filled(self, rows: Array, fills: Prototypes) -> Prototypes:
        """Return rows as centres, with the values of `fills` where theirs are missing."""
        means = self.cells.numbers[rows].astype(np.float64) * self.cells.scale
        modes = self.cells.codes[rows]
        return Prototypes(
            np.where(np.isnan(means), fills.means, means),
            np.where(modes == MISSING, fills.modes, modes),
        )

    def nearest(self, centers: Prototypes, table: Array = _NO_TABLE) -> Nearest:
        """Measure every row against every centre."""
        found = Nearest(np.zeros(len(self), np.int32), *np.zeros((3, len(self))))
        self.renew(found, centers, np.zeros(len(centers.means)), table)
        return found

    def renew(
        self, found: Nearest, centers: Prototypes, drifts: Array, table: Array = _NO_TABLE
    ) -> None:
        """Measure the rows again whose margins are less than their clusters' drifts."""
        n_centers, width = len(drifts), centers.means.shape[1] + centers.modes.shape[1]
        work = len(self) * width * (n_centers + LOAD_WORK) * _CELL_WORK
        if self.may_screen and n_centers in _SCREENED_CENTERS and not len(table):
            self._screen(found, centers.means, drifts, work / 2)
            drifts = np.zeros(n_centers)

        def assign(start: int, stop: int, _: int) -> None:
            members, tile = np.empty(TILE, np.int64), np.zeros(width * TILE)
            costs = np.empty((n_centers + 2) * TILE)
            assign_rows(
                self.cells, centers, start, stop, drifts, found, table, members, tile, costs
            )

        run_spans(assign, len(self), work, self.n_threads, TILE)

    def _screen(self, found: Nearest, means: Array, drifts: Array, work: float) -> None:
        origin = means.mean(axis=0)
        points = (means - origin).astype(np.float32)

        def screen(start: int, stop: int, _: int) -> None:
            members = np.empty(LANES, np.int64)
            tile = aligned_zeros((2 * len(origin) * LANES,))
            costs = aligned_zeros(((len(means) + 1) * LANES,))
            screen_rows(
                self.cells, means, origin, points, start, stop, drifts, found, members, tile, costs
            )

        run_spans(screen, len(self), work, self.n_threads, LANES)

    def costs(self, centers: Prototypes) -> Array:
        """Return each row's cost to each centre."""
        table = np.empty((len(self), len(centers.means)))
        self.nearest(centers, table)
        return table

    def distances(self, centers: Prototypes) -> Array:
        """Return the square roots of the costs, in the units of the data."""
        return np.asarray(np.sqrt(self.costs(centers)) / self.cells.scale)

    def total(self, found: Nearest) -> float:
        return float((found.costs * self.weights).sum())

    def draw(self, chances: Array, count: int, rng: np.random.Generator) -> Array:
        """Draw rows in proportion to their weights times `chances`, or if all are 0 the weights."""
        sums = np.cumsum(chances * self.weights)
        sums = sums if sums[-1] > 0 else np.cumsum(self.weights)
        return sums.searchsorted((1 - rng.random(count)) * sums[-1])
