"""Medoids for many rows, from samples.

Kaufman and Rousseeuw, "Finding Groups in Data", 1990 (CLARA). As there, each sample holds the best
medoids so far and is judged on all rows. Here it also favours the rows that those medoids serve
badly, at a lower weight, so that small and distant groups are seen.
"""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.pam.medoid_set import MedoidSet, Sites, draw
from steinhaus.core.pam.starts import Starter
from steinhaus.core.pam.swaps import Iterations, descend
from steinhaus.core.passes import group_rows
from steinhaus.core.sampling.priority import draw_by_priority
from steinhaus.core.sampling.rare_groups import importance

_MAX_PASSES = 100
_WORTH_A_ROUND = 3e-4
_FIRST_REFERENCES, _FINALISTS = 32, 7


def draw_sample(
    sites: Sites, chances: Array, size: int, rng: np.random.Generator, also: Array
) -> tuple[Array, Sites]:
    """Return a weighted sample of the sites that includes `also`, if only at weight 0."""
    if size >= len(sites):
        return np.arange(len(sites)), sites
    drawn, weights = draw_by_priority(chances, sites.weights, size, rng)
    members = np.union1d(drawn, also)
    weights = np.bincount(members.searchsorted(drawn), weights / weights.max(), len(members))
    return members, Sites(sites.distances, sites.rows[members], weights)


def on_a_sample(starter: Starter, size: int, memory: int) -> Starter:
    def start(sites: Sites, n_medoids: int, rng: np.random.Generator) -> MedoidSet:
        members, sample = draw_sample(sites, sites.weights, size, rng, np.arange(n_medoids))
        first = starter(sample.stored(memory, n_medoids), n_medoids, rng)
        return MedoidSet(sites, members[first.chosen])

    return start


def sample_around(medoids: MedoidSet, size: int, rng: np.random.Generator) -> tuple[Array, Sites]:
    """Return a sample that holds the medoids and favours the sites that they serve badly."""
    costs = np.minimum(medoids.nearest, medoids.cap)
    chances = importance(medoids.sites.weights, medoids.labels, costs)
    return draw_sample(medoids.sites, chances, size, rng, medoids.chosen)


def sampled_swaps(
    medoids: MedoidSet, rng: np.random.Generator, n_samples: int, size: int, memory: int
) -> Iterations:
    """In each iteration, run FasterPAM on a sample, and keep the result if it is better overall.

    The last one also looks beyond the samples.
    """
    sites = medoids.sites
    for done in range(1, n_samples + 1):
        members, sample = sample_around(medoids, size, rng)
        sample = sample.stored(memory, len(medoids.chosen))
        local = MedoidSet(sample, members.searchsorted(medoids.chosen))
        descend(local, rng, _MAX_PASSES)
        medoids.keep_better(MedoidSet(sites, members[local.chosen]))
        if done == n_samples:
            _polish(medoids, n_samples, rng)
        yield done == n_samples


def _polish(medoids: MedoidSet, n_rounds: int, rng: np.random.Generator) -> None:
    """Move each medoid to a better one among all the rows of its cluster, while that pays."""
    sites = medoids.sites
    for _ in range(n_rounds):
        before = medoids.cost
        members, starts = group_rows(medoids.labels, len(medoids.chosen))
        clusters = zip(np.split(members, starts[1:-1]), medoids.chosen.tolist(), strict=True)
        chosen = [_best_medoid(medoids, cluster, site, rng) for cluster, site in clusters]
        medoids.keep_better(MedoidSet(sites, np.array(chosen, np.intp)))
        if medoids.cost >= before * (1 - _WORTH_A_ROUND):
            return


def _best_medoid(medoids: MedoidSet, members: Array, medoid: int, rng: np.random.Generator) -> int:
    """Return a good medoid for some sites, testing ever fewer candidates on ever more of them.

    Baharav and Tse, "Ultra fast medoid identification via correlated sequential halving", NeurIPS
    2019.
    """
    rows, weights = medoids.sites.rows, medoids.sites.weights
    between = medoids.sites.distances.between
    candidates = members[medoids.nearest[members] > 0]
    candidates = candidates[~np.isin(candidates, medoids.chosen)]
    if not len(candidates) or not weights[members].any():
        return medoid
    scores, n_references = medoids.nearest[candidates], _FIRST_REFERENCES
    while True:
        n_kept = max(len(candidates) // 4, min(len(candidates), _FINALISTS))
        candidates = candidates[np.sort(scores.argpartition(n_kept - 1)[:n_kept])]
        if n_kept <= _FINALISTS:
            break
        references = members[draw(weights[members], n_references, rng)]
        scores = between(rows[candidates], rows[references]).sum(axis=1)
        n_references = 4 * n_references
    finalists = np.r_[medoid, candidates]
    costs = np.einsum("i,ij->j", weights[members], between(rows[members], rows[finalists]))
    return int(finalists[costs.argmin()])
