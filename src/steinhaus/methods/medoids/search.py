"""Getting out of FasterPAM's local minima by shaking the medoids, ever harder while that fails.

Hansen and Mladenović, "Variable neighborhood search for the p-median", Location Science 5, 1997.
"""

import numpy as np

from steinhaus.core.pam.medoid_set import MedoidSet, draw
from steinhaus.core.pam.pool import Pool
from steinhaus.core.pam.starts import joining_chances
from steinhaus.core.pam.swaps import descend

_HARDEST_SHAKE = 12
# A short search has as many shakes as it takes pools to hold all sites: a few passes' work.
_SHORT_SHAKES = 3, 24
# A long search has as many as go through this many pairs of sites once.
_LONG_PAIRS, _LONG_SHAKES = 2e9, (12, 400)


def search(medoids: MedoidSet, effort: str, max_iter: int, rng: np.random.Generator) -> None:
    """Search within one pool of near misses and drawn sites, or for "best" among all sites."""
    count = len(medoids.sites)
    # With one medoid, every choice is one exchange away.
    if effort == "quick" or len(medoids.chosen) == 1:
        return
    is_long, first = effort == "best", medoids.chosen
    fewest, most = _LONG_SHAKES if is_long else _SHORT_SHAKES
    pool, cost, failures = _pool_around(medoids, rng), medoids.cost, 0
    wanted = int(_LONG_PAIRS / count**2) if is_long else count // (len(pool.candidates) + 1)
    for _ in range(min(max(wanted, fewest), most)):
        trial = medoids.copy()
        pool.shake(trial, 2 + failures % (min(len(trial.chosen), _HARDEST_SHAKE) - 1), rng)
        pool.exchange(trial)
        if is_long:
            descend(trial, rng, max_iter)
        failures += 1
        if (found := trial.cost) <= cost:
            medoids.take_over(trial)
            cost, failures = found, failures * (found == cost)
        if is_long:
            pool = _pool_around(medoids, rng)
    if not (is_long or medoids.sites.are_few) and set(medoids.chosen) != set(first):
        descend(medoids, rng, max_iter)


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
