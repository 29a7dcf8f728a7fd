"""K-means under limits in which each row chooses among its cheapest few clusters.

The prices are the multipliers of the transport problem in Bradley, Bennett and Demiriz,
"Constrained k-means clustering", Microsoft Research, 2000. The labels keep the limits throughout.
"""

import math

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.index.cells import CellIndex, IndexBuilder
from steinhaus.core.index.kernels import BASE, CELL
from steinhaus.core.index.vectors import (
    Vectors,
    encode_into,
    integers_pay,
    new_vectors,
    new_vectors_like,
)
from steinhaus.core.layouts import RESIDUAL
from steinhaus.kmeans.base.parameters import RunSettings
from steinhaus.kmeans.fit import Solution
from steinhaus.kmeans.online.schedule import schedule_for
from steinhaus.methods.balanced.large.choices import N_CHOICES, Choices, list_choices
from steinhaus.methods.balanced.large.division import divide_within_limits
from steinhaus.methods.balanced.large.pricing import Pricing
from steinhaus.methods.balanced.partition import LimitedPartition

_PLANNED_ITERATIONS = 16
# Two things help the centres out of shallow minima. They overshoot their means. And a row's own
# centre seems farther than it is, by a multiple of the row's share of the cluster's weight: 2 is as
# if the row were left out of the mean. That fades over the last part of the plan.
_COOLING_SHARE, _OVERSHOOT, _SELF_SHARES = 0.7, 0.5, (2.0, 4.0)
# Rows move all at once, so small clusters would fall apart if that raised a distance by more.
_MOST_SURCHARGE = 0.25
# After the plan, an iteration is worth another if it cut the cost by this many times `tol`.
_WORTH_AN_ITERATION = 30
# As shares of the cost: what undoing moves may lose at first and at last, and what integer scores
# may be off by.
_EARLY_LOSS, _LATE_LOSS, _MOST_ROUNDING = 5e-3, 1e-3, 0.02


class PricedPartition(LimitedPartition):
    """A partition of dense rows of positive weight, made from a solution without limits."""

    def __init__(self, free: Solution, least: int, most: int, settings: RunSettings) -> None:
        data, k = free.centers.data, len(free.centers)
        centers, labels = CenterSet.at(data, free.centers.values, screen=False), free.labels
        sizes = np.bincount(labels, minlength=k)
        if sizes.min() < least or sizes.max() > most:
            labels = divide_within_limits(centers, labels, least, most)
        super().__init__(centers, "lloyd", labels)
        self._tally()
        super().move_centers()
        self._pricing = Pricing(k, least, most, data.n_threads)
        self._rows = self._encode_rows(free.cost)
        self._builder = IndexBuilder(self._rows, k, data.n_threads, settings.rng)
        self._index: CellIndex | None = None
        self._offered = CenterSet.at(data, centers.values, screen=False)
        self._n_left = self._n_planned = min(_PLANNED_ITERATIONS, settings.max_iter)
        self._least_gain = _WORTH_AN_ITERATION * settings.tol
        self._last_cost = self.cost

    def assign(self) -> int:
        self._n_left -= 1
        heat = min(max(self._n_left / (_COOLING_SHARE * self._n_planned), 0), 1)
        means, offered = self.centers.values, self._offered
        overshoot = _OVERSHOOT * (self._n_left > 1)
        offered.values[:] = means + overshoot * (means - offered.values)
        bearable = max(_EARLY_LOSS * heat, _LATE_LOSS) * self.cost * (self._n_left > 0)
        self._last_cost = self.cost
        self._pricing.relabel(*self._list_choices(heat), self.labels, bearable)
        return self._tally()

    def move_centers(self) -> float:
        """Return infinity while the fit is to go on, and then zero."""
        super().move_centers()
        is_gaining = self._last_cost - self.cost > self._least_gain * self.cost
        return math.inf if self._n_left > 0 or (is_gaining and self.moved) else 0.0

    def prices_for_new_rows(self) -> Array:
        return self._pricing.prices / (self.data.total_weight / self.data.n_rows)

    def _tally(self) -> int:
        self.moved = self.means.tally_all(self.labels)
        self._add_cost(self.means.take_cost_change())
        return self.moved

    def _encode_rows(self, cost: float) -> Vectors:
        data = self.data
        for as_integers in (True, False) if integers_pay(data.n_columns) else (False,):
            rows = new_vectors(data.n_rows, data.n_columns, as_integers)
            encode_into(rows, data.rows, data.frame, data.n_threads)
            rounding = data.weigh(np.square(rows.terms[:, RESIDUAL], dtype=np.float64)).sum()
            if rounding <= _MOST_ROUNDING * cost:
                break
        return rows

    def _list_choices(self, heat: float) -> tuple[Choices, Array]:
        """Return each row's choices by distance plus price, and its margin."""
        data, offered, k = self.data, self._offered, len(self.centers)
        points = new_vectors_like(self._rows, k)
        encode_into(points, offered.values, data.frame, data.n_threads)
        n_probes = schedule_for("normal", k).n_probes
        index = CellIndex(self._builder, points, k, n_probes, data.n_rows, earlier=self._index)
        self._index, offsets = index, self.prices_for_new_rows()
        index.cells.terms[index.positions // CELL, BASE, index.positions % CELL] += offsets
        choices = Choices(*index.search_all(self._rows, data.n_rows, N_CHOICES))
        margins = np.empty(data.n_rows)
        # Float scores serve where integers are too coarse, or where measuring costs little.
        measures_all = self._rows.words.dtype == np.float32
        self_shares = (
            heat * np.clip(_MOST_SURCHARGE * data.n_rows / k, *_SELF_SHARES) / self.weights
        )
        terms = offsets, self_shares, measures_all, choices, margins
        data.over_rows(
            lambda start, stop, _: list_choices(
                data.rows, start, stop, data.weights, offered.encoded, self.labels, *terms
            ),
            tuning.EXACT_WORK * N_CHOICES * (data.row_work if measures_all else 8),
        )
        return choices, margins
