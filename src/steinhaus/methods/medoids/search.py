"""Getting out of FasterPAM's local minima by shaking the medoids, ever harder while that fails.

Hansen and Mladenović, "Variable neighborhood search for the p-median", Location Science 5, 1997.
"""

import numpy as np

from steinhaus.core.pam.medoid_set import MedoidSet, draw
from steinhaus.core.pam.pool import Pool
from steinhaus.core.pam.starts import joining_chances
from steinhaus.core.pam.swaps import descend

# A short search has as many shakes as it takes pools to hold all sites: a few passes' work.
_SHORT_SHAKES = 3, 12
# With more, local minima differ by hundredths of a percent, and one shake is all it makes.
_MANY_MEDOIDS = 64
# A long search has as many as go through this many pairs of sites once.
_LONG_PAIRS, _LONG_SHAKES = 2e9, (12, 400)


def search(medoids: MedoidSet, effort: str, max_iter: int, rng: np.random.Generator) -> None:
    """Search within one pool of near misses and drawn sites, or for "best" among all sites."""
    sites, n_medoids = medoids.sites, len(medoids.chosen)
    # With one medoid, every choice is one exchange away.
    if n_medoids > 1 and effort == "best":
        failures = 0
        for _ in range(_within(_LONG_SHAKES, int(_LONG_PAIRS / len(sites) ** 2))):
            trial = _pool_around(medoids, rng).try_shakes(medoids.copy(), 1, failures, rng)[1]
            descend(trial, rng, max_iter)
            failures = 0 if trial.cost < medoids.cost else failures + 1
            medoids.keep_better(trial)
    elif n_medoids > 1 and effort == "normal" and sites.can_hold(n_medoids):
        pool = _pool_around(medoids, rng)
        limits = _SHORT_SHAKES if n_medoids <= _MANY_MEDOIDS else (1, 1)
        count = _within(limits, len(sites) // len(pool.candidates))
        has_gained = pool.try_shakes(medoids, count, 0, rng)[0]
        del pool  # before the descent makes its own
        if has_gained:
            descend(medoids, rng, max_iter)


def _within(limits: tuple[int, int], count: int) -> int:
    return min(max(count, limits[0]), limits[1])


def _pool_around(medoids: MedoidSet, rng: np.random.Generator) -> Pool:
    sites = medoids.sites
    if sites.are_few:
        return Pool(sites, sites.rows)
    half = sites.pool_size(len(medoids.chosen)) // 2
    near_misses = medoids.deficits.argsort(kind="stable")[: half + min(len(medoids.chosen), half)]
    is_in = np.zeros(len(sites), bool)
    is_in[near_misses] = is_in[draw(joining_chances(medoids), half, rng)] = True
    is_in[medoids.chosen] = False
    return Pool(sites, np.flatnonzero(is_in), medoids.chosen)
