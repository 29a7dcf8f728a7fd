"""Rows that may become medoids, and a set of medoids among them that can be exchanged."""

import math
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import aligned_zeros, round_up
from steinhaus.base.threads import run_spans
from steinhaus.core.distances.base import CACHED_PAIRS, Distances, Ranking, padded
from steinhaus.core.distances.foreign import GivenDistances
from steinhaus.core.distances.rough import RoughDistances
from steinhaus.core.pam.kernels import N_PRICES, NEAREST, PANEL, Served, add_swap_terms

# A distance that takes fewer multiply-adds is quicker to compute again than to store and fetch.
_WORTH_STORING = 60
# Among so few sites, going through all pairs is quicker than choosing candidates.
_FEW_SITES, _FEW_PER_MEDOID, _MOST_FEW = 600, 8, 2048
# A pool has so many candidates, and more for each medoid, as far as the cache allows.
_POOL_SIZE, _POOL_PER_MEDOID, _POOL_PAIRS = 96, 3, 2**18
_BATCH = 256


class Sites:
    """Weighted rows that are to be served by medoids, each of which is one of them.

    Site i is row `rows[i]` of the distances. Weights are below 2.

    Attributes
    ----------
    matrix : array
        All distances, in whole panels of columns. It is empty unless they are stored.
    are_few : bool
        Whether one pool holds all sites. That does not depend on the memory allowed.
    is_exact_copy : bool
        Whether `matrix` holds the true distances.
    """

    def __init__(self, distances: Distances, rows: Array, weights: Array) -> None:
        self.distances, self.rows, self.weights = distances, rows, weights
        self.matrix, self.are_few, self.is_exact_copy = np.empty((0, 0)), False, False

    @classmethod
    def of(cls, distances: Distances, weights: Array, at_least: int) -> "Sites":
        """Return the rows that have weight, and as many others as it takes to have enough."""
        counts = weights > 0
        if (missing := at_least - np.count_nonzero(counts)) > 0:
            counts[np.flatnonzero(~counts)[:missing]] = True
        return cls(distances, np.flatnonzero(counts), weights[counts])

    def __len__(self) -> int:
        return len(self.rows)

    def pool_size(self, n_medoids: int) -> int:
        return _POOL_SIZE + min(_POOL_PER_MEDOID * n_medoids, _POOL_PAIRS // len(self))

    def can_hold(self, n_medoids: int) -> bool:
        """Return whether a pool has room for the medoids beside its candidates."""
        return self.are_few or n_medoids <= self.pool_size(n_medoids)

    def _are_few(self, n_medoids: int) -> bool:
        return len(self) <= min(_FEW_SITES + _FEW_PER_MEDOID * n_medoids, _MOST_FEW)

    def stored(self, memory: int, n_medoids: int) -> "Sites":
        """Return the same sites, with their distances held if that pays and fits in memory."""
        pays = self.distances.pair_work > _WORTH_STORING and 8 * len(self) ** 2 <= memory
        return self.held(n_medoids) if pays or self._are_few(n_medoids) else self

    def held(self, n_medoids: int) -> "Sites":
        """Return the same sites, with all their distances in `matrix`."""
        distances = self.distances
        matrix = distances.among(self.rows, round_up(len(self), PANEL))
        # In a symmetric matrix, a candidate's distances can be read from its row.
        given = GivenDistances(matrix, distances.n_threads, transposed=distances.is_symmetric)
        given.is_symmetric = distances.is_symmetric
        sites = Sites(given, np.arange(len(self)), self.weights)
        sites.matrix, sites.are_few = matrix, self._are_few(n_medoids)
        sites.is_exact_copy = not isinstance(distances, RoughDistances)
        return sites

    def columns(self, candidates: Array) -> Array:
        """Return the distances from all sites to a few, in whole panels."""
        width = round_up(len(candidates), PANEL)
        return self.distances.between(self.rows, self.rows[candidates], width)


def draw(chances: Array, count: int, rng: np.random.Generator) -> Array:
    """Draw indices in proportion to their chances, with repeats; none if all chances are zero."""
    edges = chances.cumsum()
    if not len(edges) or edges[-1] == 0:
        return np.empty(0, np.intp)
    return np.minimum(edges.searchsorted(edges[-1] * (1 - rng.random(count))), len(chances) - 1)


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
    deficits : array
        By how much each site's best exchange fell short of paying, when all were last priced.
    """

    def __init__(self, sites: Sites, chosen: Array | None = None) -> None:
        self.sites = sites
        self.ranking = Ranking.blank(len(sites))
        self.cap, self.deficits = math.inf, np.empty(0)
        self.chosen = np.empty(0, np.intp) if chosen is None else chosen.copy()
        if len(self.chosen):
            self.rank(np.arange(len(sites)))

    def copy(self) -> "MedoidSet":
        other = MedoidSet.__new__(MedoidSet)
        other.sites, other.cap, other.chosen = self.sites, self.cap, self.chosen.copy()
        other.ranking = Ranking(self.ranking.ranks.copy(), self.ranking.reaches.copy())
        other.deficits = self.deficits
        return other

    def take_over(self, other: "MedoidSet") -> None:
        self.chosen, self.ranking, self.deficits = other.chosen, other.ranking, other.deficits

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

    @property
    def served(self) -> Served:
        return Served(self.sites.weights, self.chosen, *self.ranking, self.cap)

    def rank(self, places: Array) -> None:
        """Find the two nearest medoids of these sites anew."""
        rows = self.sites.rows
        self.sites.distances.rank(rows[places], rows[self.chosen], places, self.ranking)

    def evaluate(self, candidates: Array | None = None) -> SwapValues:
        """Price some candidates or all, on threads. With no medoids yet, a loss is the cost."""
        sites, distances, served = self.sites, self.sites.distances, self.served
        if not len(self.chosen):
            served = served._replace(reaches=served.reaches.copy())
            served.reaches[NEAREST] = 0
        is_at_hand = candidates is None and len(sites.matrix)
        targets = sites.rows if candidates is None else sites.rows[candidates]
        prices = np.empty((N_PRICES, len(targets)))
        size = 2 * _BATCH if is_at_hand else min(distances.batch, _BATCH)

        def price_span(start: int, stop: int, _: int) -> None:
            for first in range(start, stop, size):
                count = min(size, stop - first)
                sums = aligned_zeros((max(len(self.chosen), 1) + 1, padded(count)), np.float64)
                found = np.empty((N_PRICES, padded(count)))
                if is_at_hand:
                    add_swap_terms(sites.matrix, 0, first, served, sums, found)
                else:
                    fill = distances.toward(targets[first : first + count])
                    out = np.empty((min(CACHED_PAIRS // size // 2, len(sites)), padded(count)))
                    for row in range(0, len(sites), len(out)):
                        rows = sites.rows[row : row + len(out)]
                        fill(rows, out[: len(rows)])
                        add_swap_terms(out[: len(rows)], row, 0, served, sums, found)
                prices[:, first : first + count] = found[:, :count]

        work = len(targets) * len(sites) * (distances.pair_work + 20)
        run_spans(price_span, len(targets), work, distances.n_threads, PANEL)
        return SwapValues(*prices)
