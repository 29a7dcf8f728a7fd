"""Candidates whose distances are held, so that a kernel can make many exchanges among them."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import aligned_zeros
from steinhaus.core.layouts import OCTET
from steinhaus.core.pam import kernels
from steinhaus.core.pam.kernels import N_PRICES, PANEL, Held
from steinhaus.core.pam.medoid_set import MedoidSet, Sites

# The sites that one call may go through in its exchanges, so that Ctrl-C is soon heard.
_VISITS_AT_ONCE = 2**22


class Pool:
    """Some sites, or all if they are few. Given the `medoids`, it holds them too if they fit.

    Without the medoids, each exchange goes back to Python for the sites that lost one.
    """

    def __init__(self, sites: Sites, candidates: Array, medoids: Array | None = None) -> None:
        places = np.empty(0, np.intp)
        if sites.are_few:
            candidates = places = np.arange(len(sites))
            columns = sites.matrix
        else:
            if medoids is not None and len(medoids) <= sites.pool_size(len(medoids)):
                candidates = np.concatenate([candidates, medoids])
                places = np.empty(len(sites), np.intp)
                places[candidates] = np.arange(len(candidates))
            columns = sites.columns(candidates)
        self.candidates = candidates
        stale = np.empty(len(sites) + OCTET, np.intp)
        is_symmetric = sites.are_few and sites.distances.is_symmetric
        self._held = Held(columns, candidates, places, stale, is_symmetric)
        self._sums, self._prices = np.empty((0, PANEL)), np.empty((N_PRICES, PANEL))

    def exchange(self, medoids: MedoidSet) -> bool:
        """Make exchanges with the candidates until none pays; return whether there were any."""
        if len(self._sums) != len(medoids.chosen) + 1:
            self._sums = aligned_zeros((len(medoids.chosen) + 1, PANEL), np.float64)
        most = _VISITS_AT_ONCE // len(medoids.sites) + 1
        place, has_swapped = 0, False
        while True:
            n_swaps, place, n_stale = kernels.exchange(
                self._held, medoids.served, place, most, self._sums, self._prices
            )
            if n_stale:
                medoids.rank(self._held.stale[:n_stale])
            has_swapped |= n_swaps > 0
            if not n_stale and n_swaps < most:
                return has_swapped

    def shake(self, medoids: MedoidSet, count: int, rng: np.random.Generator) -> None:
        """Replace up to `count` random medoids by candidates that they serve badly."""
        edges = np.empty(len(self.candidates))
        if kernels.shake(self._held, medoids.served, rng.random(2 * count + 1), edges):
            medoids.rank(np.arange(len(medoids.sites)))

    def add_draws(
        self, medoids: MedoidSet, count: int, odds: Array, least: float, rng: np.random.Generator
    ) -> None:
        """Add up to `count` medoids, as `kernels.add_best_of_draws` chooses them."""
        slot = len(medoids.chosen)
        medoids.chosen = np.concatenate([medoids.chosen, np.zeros(count, np.intp)])
        uniforms, edges = rng.random((count, OCTET)), np.empty(len(odds))
        slot = kernels.add_best_of_draws(
            self._held, medoids.served, slot, odds, least, uniforms, edges
        )
        medoids.chosen = medoids.chosen[:slot]


def put_site(medoids: MedoidSet, slot: int, site: int) -> None:
    """Make a site the medoid in a slot, which may be the next free one."""
    sites = medoids.sites
    if slot == len(medoids.chosen):
        medoids.chosen = np.append(medoids.chosen, site)
    candidates = np.array([site], np.intp)
    stale = np.empty(len(sites), np.intp)
    held = Held(sites.columns(candidates), candidates, candidates[:0], stale, False)
    if count := kernels.admit(held, 0, slot, medoids.served):
        medoids.rank(held.stale[:count])
