"""Medoids for many rows, from samples.

Kaufman and Rousseeuw, "Finding Groups in Data", 1990 (CLARA). As there, each sample holds the best
medoids so far and is judged on all rows. Here it also favours the rows that those medoids serve
badly, at a lower weight, so that small and distant groups are seen (Bachem, Lucic and Krause,
"Practical coreset constructions for machine learning", 2017).
"""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.pam.medoid_set import MedoidSet, Sites, draw
from steinhaus.core.pam.starts import Starter
from steinhaus.core.pam.swaps import Iterations, descend
from steinhaus.core.passes import group_rows

_MAX_PASSES = 100
_WORTH_A_ROUND = 3e-4
_FIRST_JUDGES, _FINALISTS = 32, 7


def draw_sample(
    sites: Sites, odds: Array, size: int, rng: np.random.Generator, also: Array
) -> tuple[Array, Sites]:
    """Some sites whose weights make them stand for all, and `also`, if only at weight 0."""
    if size >= len(sites):
        return np.arange(len(sites)), sites
    drawn = draw(odds, size, rng)
    members = np.union1d(drawn, also)
    weights = np.bincount(
        members.searchsorted(drawn), sites.weights[drawn] / odds[drawn], len(members)
    )
    return members, Sites(sites.distances, sites.rows[members], weights / weights.max())


def on_a_sample(starter: Starter, size: int, memory: int) -> Starter:
    def start(sites: Sites, n_medoids: int, rng: np.random.Generator) -> MedoidSet:
        members, sample = draw_sample(sites, sites.weights, size, rng, np.arange(n_medoids))
        return MedoidSet(sites, members[starter(sample.stored(memory), n_medoids, rng).chosen])

    return start


def importance(medoids: MedoidSet) -> Array:
    """A site's share of the cost, plus its shares of its cluster's weight and of all weight."""
    weights, labels = medoids.sites.weights, medoids.labels
    totals = medoids.cluster_weights()
    odds: Array = weights / totals.sum()
    odds += weights / np.where(totals > 0, totals * np.count_nonzero(totals), 1)[labels]
    if (costs := weights * np.minimum(medoids.nearest, medoids.cap)).any():
        odds += costs / costs.sum()
    return odds


def sampled_swaps(
    medoids: MedoidSet, rng: np.random.Generator, n_samples: int, size: int, memory: int
) -> Iterations:
    """An iteration runs FasterPAM on a sample, and keeps the result if it is better on all rows.

    The last one also looks beyond the samples.
    """
    sites = medoids.sites
    for done in range(1, n_samples + 1):
        members, sample = draw_sample(sites, importance(medoids), size, rng, medoids.chosen)
        local = MedoidSet(sample.stored(memory), members.searchsorted(medoids.chosen))
        descend(local, rng, _MAX_PASSES)
        medoids.keep_better(MedoidSet(sites, members[local.chosen]))
        if done == n_samples:
            _polish(medoids, n_samples, rng)
        yield done == n_samples


def _polish(medoids: MedoidSet, n_rounds: int, rng: np.random.Generator) -> None:
    """Move each medoid to a better one among all the rows of its cluster, while that pays."""
    sites = medoids.sites
    for _ in range(n_rounds):
        before, (members, starts) = medoids.cost, group_rows(medoids.labels, len(medoids.chosen))
        chosen = [
            _middle_of(medoids, members[start:stop], site, rng)
            for site, start, stop in zip(
                medoids.chosen.tolist(), starts[:-1], starts[1:], strict=True
            )
        ]
        medoids.keep_better(MedoidSet(sites, np.array(chosen, np.intp)))
        if medoids.cost >= before * (1 - _WORTH_A_ROUND):
            return


def _middle_of(medoids: MedoidSet, members: Array, holder: int, rng: np.random.Generator) -> int:
    """The best medoid for some sites that a tournament finds, in which ever more of them judge.

    Baharav and Tse, "Ultra fast medoid identification via correlated sequential halving", NeurIPS
    2019.
    """
    rows, weights = medoids.sites.rows, medoids.sites.weights
    between = medoids.sites.distances.between
    rivals = members[medoids.nearest[members] > 0]
    rivals = rivals[~np.isin(rivals, medoids.chosen)]
    if not len(rivals) or not weights[members].any():
        return holder
    scores, n_judges = medoids.nearest[rivals], _FIRST_JUDGES
    while True:
        n_kept = max(len(rivals) // 4, min(len(rivals), _FINALISTS))
        rivals = rivals[np.sort(scores.argpartition(n_kept - 1)[:n_kept])]
        if n_kept <= _FINALISTS:
            break
        judges = members[draw(weights[members], n_judges, rng)]
        scores, n_judges = between(rows[rivals], rows[judges]).sum(axis=1), 4 * n_judges
    finalists = np.r_[holder, rivals]
    costs = np.einsum("i,ij->j", weights[members], between(rows[members], rows[finalists]))
    return int(finalists[costs.argmin()])
