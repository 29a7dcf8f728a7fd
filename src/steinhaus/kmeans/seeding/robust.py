"""Starting centres in any metric that outliers do not attract.

Greedy k-means++ is followed by exchanges with further draws (Lattanzi and Sohler, "A better
k-means++ algorithm via local search", ICML 2019). No row counts as farther than those at the edge
of the share to be trimmed (Bhaskara, Vadgama and Xu, "Greedy sampling for approximate clustering in
the presence of outliers", NeurIPS 2019). Many rows are sampled as CLARA does it.
"""

import math

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.dataset import Dataset
from steinhaus.core.distances.geometric import geometric_distances
from steinhaus.core.pam.clara import draw_sample, sample_around
from steinhaus.core.pam.medoid_set import MedoidSet, Sites, draw
from steinhaus.core.pam.starts import add_medoids, joining_chances
from steinhaus.core.pam.swaps import swap_in_any
from steinhaus.core.trimming import cutoff, trimmed_cost

_ROUNDS = 3
# A round that saves less than this share only did what the iterations will do.
_WORTHWHILE = 0.05
# All distances among a sample are computed at once if that costs no more than a few calls do.
_STORING_WORK = 2e7


def robust_rows(
    data: Dataset, n_centers: int, rng: np.random.Generator, metric: str, trim: float = 0
) -> Array:
    """Return the rows on which to start. `metric` is what the fit sums."""
    distances = geometric_distances(
        metric, data.matrix, data.matrix, data.n_threads, data.frame.scale
    )
    sites = Sites.of(distances, data.weigh(np.ones(data.n_rows)), n_centers)
    size = 4000 + 30 * n_centers
    # Two samples cost more than twice as many rows do.
    size = len(sites) if len(sites) <= 2 * size else size
    members, sample = draw_sample(sites, sites.weights, size, rng, np.arange(n_centers))
    # By chance, a sample may hold more than its share of outliers.
    share = trim if sample is sites else trim + 3 * math.sqrt(trim / size) * (1 - trim)
    is_cheap = len(sample) ** 2 * distances.pair_work < _STORING_WORK
    medoids = MedoidSet(sample.stored(0, n_centers) if is_cheap else sample)
    while (count := len(medoids.chosen)) < n_centers:
        # The cap falls as medoids are added.
        add_medoids(medoids, min(count + count // 4 + 1, n_centers) if trim else n_centers, rng)
        _cap(medoids, share)
    _exchange(medoids, share, rng)
    if sample is not sites:
        everywhere = MedoidSet(sites, members[medoids.chosen])
        _cap(everywhere, trim)
        members, sample = sample_around(everywhere, size, rng)
        medoids = MedoidSet(sample, members.searchsorted(everywhere.chosen))
        _exchange(medoids, share, rng)
    rows: Array = sample.rows[medoids.chosen]
    return rows


def _cap(medoids: MedoidSet, trim: float) -> None:
    medoids.cap = cutoff(medoids.nearest, medoids.sites.weights, trim)


def _exchange(medoids: MedoidSet, trim: float, rng: np.random.Generator) -> None:
    def cost(of: MedoidSet) -> float:
        return trimmed_cost(of.nearest, of.sites.weights, trim)

    # Without a cap to renew, one round with more candidates does as well.
    n_rounds, per_round = (_ROUNDS, 1) if trim else (1, 2)
    for _ in range(n_rounds):
        trial = medoids.copy()
        _cap(trial, trim)
        candidates = draw(joining_chances(trial), per_round * (2 * len(trial.chosen) + 16), rng)
        # A cap understates what the rows beyond it stand to lose, so the outcome is checked.
        if not swap_in_any(trial, candidates):
            return
        before, after = (cost(medoids), cost(trial)) if trim else (1, 0)
        if after < before:
            medoids.take_over(trial)
        if after > (1 - _WORTHWHILE) * before:
            return
