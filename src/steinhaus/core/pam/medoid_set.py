"""Rows that may become medoids, and a set of medoids among them that can be exchanged."""

import copy
import math
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import aligned_zeros
from steinhaus.base.threads import run_spans
from steinhaus.core.distances.base import CACHED_PAIRS, Distances, Ranking, padded
from steinhaus.core.distances.foreign import GivenDistances
from steinhaus.core.pam.kernels import (
    GAIN,
    LOSS,
    NEAREST,
    SLOT,
    add_swap_terms,
    admit,
    cheapest_removals,
)

# A distance that takes fewer multiply-adds is quicker to compute again than to store and fetch.
_WORTH_STORING = 100
# A matrix of up to this many rows stays in the cache.
_CACHED_ROWS = 512
_NARROWEST_TASK = 16


class Sites:
    """Weighted rows that are to be served by medoids, each of which is one of them.

    Site i is row `rows[i]` of the distances. Weights are below 2.
    """

    def __init__(self, distances: Distances, rows: Array, weights: Array) -> None:
        self.distances, self.rows, self.weights = distances, rows, weights

    @classmethod
    def of(cls, distances: Distances, weights: Array, at_least: int) -> "Sites":
        """Return the rows that have weight, and as many others as it takes to have enough."""
        counts = weights > 0
        counts[np.flatnonzero(~counts)[: max(at_least - int(counts.sum()), 0)]] = True
        return cls(distances, np.flatnonzero(counts), weights[counts])

    def __len__(self) -> int:
        return len(self.rows)

    def stored(self, memory: int) -> "Sites":
        """Return the same sites, with their distances stored if that pays and fits in memory."""
        distances = self.distances
        count = len(self)
        pays = distances.pair_work > _WORTH_STORING or count <= _CACHED_ROWS
        if not pays or 8 * count**2 > memory or isinstance(distances, GivenDistances):
            return self
        matrix = distances.among(self.rows)
        return Sites(GivenDistances(matrix, distances.n_threads), np.arange(count), self.weights)

    def columns(self, candidates: Array) -> Array:
        """Return the distances from all sites to a few, with spare columns."""
        return self.distances.between(self.rows, self.rows[candidates], padded(len(candidates)))


def draw(chances: Array, count: int, rng: np.random.Generator) -> Array:
    """Draw indices in proportion to their chances, with repeats; none if all chances are zero."""
    edges = np.cumsum(chances)
    if edges[-1] == 0:
        return np.empty(0, np.intp)
    return edges.searchsorted(edges[-1] * (1 - rng.random(count))).clip(max=len(chances) - 1)


class SwapValues(NamedTuple):
    """What each of some candidates would do to the cost."""

    gains: Array  # of adding it
    losses: Array  # of then removing the medoid that is missed least,
    slots: Array  # which is this one
    savings: Array  # of both, or 0 if rounding could account for that


class MedoidSet:
    """Medoids, and each site's two nearest.

    Attributes
    ----------
    chosen : array
        The site in each slot.
    cap : float
        No site counts as farther than this from its medoid when candidates are priced.
    """

    def __init__(self, sites: Sites, chosen: Array | None = None) -> None:
        self.sites = sites
        self.ranking = Ranking.blank(len(sites))
        self.cap = math.inf
        self.chosen = np.empty(0, np.intp) if chosen is None else chosen.copy()
        self._rank(np.arange(len(sites)))

    def copy(self) -> "MedoidSet":
        other = copy.copy(self)
        other.chosen = self.chosen.copy()
        other.ranking = copy.deepcopy(self.ranking)
        return other

    def take_over(self, other: "MedoidSet") -> None:
        self.chosen, self.ranking = other.chosen, other.ranking

    def keep_better(self, other: "MedoidSet") -> None:
        """Take over other medoids of the same sites, unless they cost more."""
        if other.cost <= self.cost:
            self.take_over(other)

    @property
    def labels(self) -> Array:
        labels: Array = self.ranking.ranks[NEAREST]
        return labels

    @property
    def nearest(self) -> Array:
        """Return each site's distance to its medoid."""
        nearest: Array = self.ranking.reaches[NEAREST]
        return nearest

    @property
    def cost(self) -> float:
        return float((self.nearest * self.sites.weights).sum())

    def cluster_weights(self) -> Array:
        return np.bincount(self.labels, self.sites.weights, len(self.chosen))

    def spare_site(self) -> int:
        """Return the first site that is no medoid."""
        return int(np.isin(np.arange(len(self.chosen) + 1), self.chosen).argmin())

    def put(self, slot: int, site: int, columns: Array | None = None, column: int = 0) -> None:
        """Make a site the medoid in a slot, which may be the next free one."""
        if slot == len(self.chosen):
            self.chosen = np.append(self.chosen, site)
        self.chosen[slot] = site
        if columns is None:
            columns = self.sites.columns(self.chosen[slot : slot + 1])
        stale = np.empty(len(self.sites), np.intp)
        if count := admit(columns, column, slot, *self.ranking, stale):
            self._rank(stale[:count])

    def _rank(self, places: Array) -> None:
        rows = self.sites.rows
        self.sites.distances.rank(rows[places], rows[self.chosen], places, self.ranking)

    def evaluate(self, candidates: Array) -> SwapValues:
        """Price any number of candidates, on threads. With no medoids yet, a loss is the cost."""
        sites, distances = self.sites, self.sites.distances
        prices = np.empty((3, len(candidates)))
        ranking = self._priced_ranking()
        batch_size = min(distances.batch, 128)

        def price_span(start: int, stop: int, _: int) -> None:
            for first in range(start, stop, batch_size):
                batch = slice(first, min(first + batch_size, stop))
                fill = distances.toward(sites.rows[candidates[batch]])
                sums = self._new_sums(batch.stop - first)
                out = np.empty((min(CACHED_PAIRS // sums.shape[1], len(sites)), sums.shape[1]))
                for row in range(0, len(sites), len(out)):
                    rows = sites.rows[row : row + len(out)]
                    fill(rows, out[: len(rows)])
                    add_swap_terms(out[: len(rows)], row, sites.weights, *ranking, self.cap, sums)
                prices[:, batch] = _prices(sums)[:, : batch.stop - first]

        work = len(candidates) * len(sites) * (distances.pair_work + 20)
        run_spans(price_span, len(candidates), work, distances.n_threads, _NARROWEST_TASK)
        return self._swap_values(prices)

    def evaluate_columns(self, columns: Array, count: int) -> SwapValues:
        """Price `count` candidates whose distances `Sites.columns` has given."""
        sums = self._new_sums(count)
        add_swap_terms(columns, 0, self.sites.weights, *self._priced_ranking(), self.cap, sums)
        return self._swap_values(_prices(sums)[:, :count])

    def _priced_ranking(self) -> Ranking:
        if len(self.chosen):
            return self.ranking
        ranking = Ranking.blank(len(self.sites))
        ranking.reaches[NEAREST] = 0
        return ranking

    def _new_sums(self, n_candidates: int) -> Array:
        return aligned_zeros((max(len(self.chosen), 1) + 1, padded(n_candidates)), np.float64)

    def _swap_values(self, prices: Array) -> SwapValues:
        gains, losses = prices[GAIN], prices[LOSS]
        savings = gains - losses
        # Each swap must truly lower the cost, or rounding could lead round in a circle.
        savings[~(savings > (len(self.sites) + 2) * 2.0**-52 * gains)] = 0
        return SwapValues(gains, losses, prices[SLOT].astype(np.intp), savings)


def _prices(sums: Array) -> Array:
    prices = np.empty((3, sums.shape[1]))
    cheapest_removals(sums, prices)
    return prices
