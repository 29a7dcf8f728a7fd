"""The ways to choose starting medoids."""

import math
from collections.abc import Callable

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.pam.medoid_set import MedoidSet, Sites, draw
from steinhaus.core.sampling.priority import weighted_order

Starter = Callable[[Sites, int, np.random.Generator], MedoidSet]

_FIRST_BATCH = 32


def build(sites: Sites, n_medoids: int, _: np.random.Generator) -> MedoidSet:
    """Run PAM's BUILD, which keeps adding the site that lowers the cost most, the first of equals.

    Kaufman and Rousseeuw, "Finding Groups in Data", 1990. Gains only fall as medoids are added, so
    an old one is an upper bound (Minoux, "Accelerated greedy algorithms for maximizing submodular
    set functions", 1978).
    """
    medoids = MedoidSet(sites)
    bounds = np.full(len(sites), np.inf)
    medoids.put(0, int(medoids.evaluate(np.arange(len(sites))).losses.argmin()))
    for slot in range(1, n_medoids):
        bounds[medoids.chosen] = -1
        stale, size = np.argsort(-bounds, kind="stable")[: len(sites) - slot], _FIRST_BATCH
        while (stale == bounds.argmax()).any():
            batch = np.sort(stale[:size])
            stale = stale[size:]
            size = 2 * size
            bounds[batch] = medoids.evaluate(batch).gains
        medoids.put(slot, int(bounds.argmax()))
    return medoids


def add_best_of_draws(medoids: MedoidSet, n_medoids: int, rng: np.random.Generator) -> None:
    """Take one step of greedy k-means++, with the sites' distances in place of squared ones.

    Arthur and Vassilvitskii, "k-means++: the advantages of careful seeding", SODA 2007.
    """
    sites = medoids.sites
    slot = len(medoids.chosen)
    drawn = draw(joining_chances(medoids), 2 + int(math.log(n_medoids)), rng)
    if not len(drawn):
        medoids.put(slot, medoids.spare_site())
        return
    columns = sites.columns(drawn)
    values = medoids.evaluate_columns(columns, len(drawn))
    best = int(values.gains.argmax() if slot else values.losses.argmin())
    medoids.put(slot, drawn[best], columns, best)


def joining_chances(medoids: MedoidSet) -> Array:
    """Return what each site that is no medoid adds to the cost."""
    if not len(medoids.chosen):
        return medoids.sites.weights
    chances: Array = medoids.sites.weights * np.minimum(medoids.nearest, medoids.cap)
    chances[medoids.chosen] = 0
    return chances


def plusplus(sites: Sites, n_medoids: int, rng: np.random.Generator) -> MedoidSet:
    medoids = MedoidSet(sites)
    for _ in range(n_medoids):
        add_best_of_draws(medoids, n_medoids, rng)
    return medoids


def random_sites(sites: Sites, n_medoids: int, rng: np.random.Generator) -> MedoidSet:
    """Return different sites, drawn in proportion to their weights."""
    return MedoidSet(sites, weighted_order(sites.weights, rng)[:n_medoids])


STARTERS: dict[str, Starter] = {"build": build, "k-medoids++": plusplus, "random": random_sites}
