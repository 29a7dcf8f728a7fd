"""The ways to choose starting medoids."""

from collections.abc import Callable

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import round_up
from steinhaus.core.pam.kernels import PANEL
from steinhaus.core.pam.medoid_set import MedoidSet, Sites, draw
from steinhaus.core.pam.pool import Pool, put_site
from steinhaus.core.sampling.priority import weighted_order

Starter = Callable[[Sites, int, np.random.Generator], MedoidSet]

_FIRST_BATCH = 32
_DRAWS_PER_MEDOID = 4
# Draws are made anew once their chances have fallen to this share.
_STALE_SHARE = 0.25


def build(sites: Sites, n_medoids: int, _: np.random.Generator) -> MedoidSet:
    """Run PAM's BUILD, which keeps adding the site that lowers the cost most, the first of equals.

    Kaufman and Rousseeuw, "Finding Groups in Data", 1990. Gains only fall as medoids are added, so
    an old one is an upper bound (Minoux, "Accelerated greedy algorithms for maximizing submodular
    set functions", 1978).
    """
    medoids = MedoidSet(sites)
    bounds = np.full(len(sites), np.inf)
    put_site(medoids, 0, int(medoids.evaluate().losses.argmin()))
    for slot in range(1, n_medoids):
        bounds[medoids.chosen] = -1
        stale, size = np.argsort(-bounds, kind="stable")[: len(sites) - slot], _FIRST_BATCH
        while (stale == bounds.argmax()).any():
            batch = np.sort(stale[:size])
            stale = stale[size:]
            size = 2 * size
            bounds[batch] = medoids.evaluate(batch).gains
        put_site(medoids, slot, int(bounds.argmax()))
    return medoids


def add_medoids(medoids: MedoidSet, n_medoids: int, rng: np.random.Generator) -> None:
    """Go on to `n_medoids` by greedy k-means++, with distances in place of squared ones.

    Arthur and Vassilvitskii, "k-means++: the advantages of careful seeding", SODA 2007. Many
    candidates are drawn at once. Each step draws among them, by what is left of their chances.
    """
    sites = medoids.sites
    while (slot := len(medoids.chosen)) < n_medoids:
        if sites.are_few:
            odds = sites.weights.copy()
            odds[medoids.chosen] = 0
            Pool(sites, sites.rows).add_draws(medoids, n_medoids - slot, odds, 0.0, rng)
        elif not slot:
            put_site(medoids, 0, int(draw(sites.weights, 1, rng)[0]))
        else:
            count = min(n_medoids - slot, 8 * slot, sites.pool_size(slot) // _DRAWS_PER_MEDOID)
            n_draws = round_up(_DRAWS_PER_MEDOID * count, PANEL)
            if len(drawn := draw(joining_chances(medoids), n_draws, rng)):
                reaches = np.minimum(medoids.nearest[drawn], medoids.cap)
                unit = float(reaches.min())
                least = _STALE_SHARE * n_draws * unit
                Pool(sites, drawn).add_draws(medoids, count, unit / reaches, least, rng)
        if len(medoids.chosen) == slot:
            put_site(medoids, slot, medoids.spare_site())


def joining_chances(medoids: MedoidSet) -> Array:
    """Return what each site that is no medoid adds to the cost."""
    chances: Array = medoids.sites.weights * np.minimum(medoids.nearest, medoids.cap)
    chances[medoids.chosen] = 0
    return chances


def plusplus(sites: Sites, n_medoids: int, rng: np.random.Generator) -> MedoidSet:
    medoids = MedoidSet(sites)
    add_medoids(medoids, n_medoids, rng)
    return medoids


def random_sites(sites: Sites, n_medoids: int, rng: np.random.Generator) -> MedoidSet:
    """Return different sites, drawn in proportion to their weights."""
    return MedoidSet(sites, weighted_order(sites.weights, rng)[:n_medoids])


STARTERS: dict[str, Starter] = {"build": build, "k-medoids++": plusplus, "random": random_sites}
