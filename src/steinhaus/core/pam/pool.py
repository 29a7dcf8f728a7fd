"""Candidates whose distances are held, so that a kernel can make many exchanges among them."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import aligned_zeros
from steinhaus.core.layouts import OCTET
from steinhaus.core.pam import draws, kernels
from steinhaus.core.pam.kernels import N_PRICES, PANEL, Held
from steinhaus.core.pam.medoid_set import MedoidSet, Sites

# The sites that one call may go through in pricing its panels, so that Ctrl-C is soon heard.
_VISITS_AT_ONCE = 2**23


class Pool:
    """Some sites and perhaps the medoids, or all sites if they are few.

    Without the medoids, each exchange goes back to Python for the sites that lost one.
    """

    def __init__(self, sites: Sites, candidates: Array, medoids: Array | None = None) -> None:
        places = np.empty(0, np.intp)
        if sites.are_few:
            candidates = places = sites.rows
            columns = sites.matrix
        else:
            if medoids is not None:
                candidates = np.concatenate([candidates, medoids])
                places = np.empty(len(sites), np.intp)
                places[candidates] = np.arange(len(candidates))
            columns = sites.columns(candidates)
        self.candidates = candidates
        stale = np.empty(len(sites) + OCTET, np.intp)
        is_symmetric = sites.are_few and sites.distances.is_symmetric
        self._held = Held(columns, candidates, places, stale, is_symmetric)

    @classmethod
    def beside(cls, medoids: MedoidSet, candidates: Array) -> "Pool":
        """Return a pool that holds the medoids too, if they fit."""
        fits = medoids.sites.can_hold(len(medoids.chosen))
        return cls(medoids.sites, candidates, medoids.chosen if fits else None)

    def exchange(self, medoids: MedoidSet) -> bool:
        """Make exchanges with the candidates until none pays; return whether there were any."""
        scratch, served = _scratch(medoids), medoids.served
        budget = _VISITS_AT_ONCE // len(served.weights) + 1
        place, has_swapped = 0, False
        while place >= 0:
            n_swaps, place, n_stale = kernels.exchange(self._held, served, place, budget, *scratch)
            if n_stale:
                medoids.rank(self._held.stale[:n_stale])
            has_swapped |= n_swaps > 0
        return has_swapped

    def try_shakes(
        self, medoids: MedoidSet, count: int, failures: int, rng: np.random.Generator
    ) -> tuple[bool, MedoidSet]:
        """Run `draws.try_shakes`, and also return its last trial. The pool holds the medoids."""
        trial, uniforms = medoids.copy(), rng.random((count, 2 * draws.HARDEST_SHAKE + 1))
        scratch = *_scratch(medoids), np.empty(len(self.candidates))
        served = medoids.served, trial.served
        return draws.try_shakes(self._held, *served, failures, uniforms, scratch), trial

    def add_draws(
        self, medoids: MedoidSet, count: int, odds: Array, least: float, rng: np.random.Generator
    ) -> None:
        """Add up to `count` medoids, as `draws.add_best_of_draws` chooses them."""
        slot = len(medoids.chosen)
        medoids.chosen = np.concatenate([medoids.chosen, np.zeros(count, np.intp)])
        uniforms, edges = rng.random((count, OCTET)), np.empty(len(odds))
        slot = draws.add_best_of_draws(
            self._held, medoids.served, slot, odds, least, uniforms, edges
        )
        medoids.chosen = medoids.chosen[:slot]


def _scratch(medoids: MedoidSet) -> tuple[Array, Array]:
    both = aligned_zeros((len(medoids.chosen) + 1 + N_PRICES, PANEL), np.float64)
    return both[N_PRICES:], both[:N_PRICES]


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
