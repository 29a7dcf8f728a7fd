"""Medoids for many rows, from samples.

Kaufman and Rousseeuw, "Finding Groups in Data", 1990 (CLARA). As there, each sample holds the best
medoids so far and is judged on all rows. Here it also favours the rows that those medoids serve
badly, at a lower weight, so that small and distant groups are seen (Bachem, Lucic and Krause,
"Practical coreset constructions for machine learning", 2017).
"""

import numpy as np

from steinhaus.algorithms.medoid_starts import Starter
from steinhaus.algorithms.pam import Iterations, descend
from steinhaus.engine.medoids import MedoidSet, Sites, draw
from steinhaus.kernels.layouts import Array

_MAX_PASSES = 100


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
    """An iteration runs FasterPAM on a sample, and keeps the result if it is better on all rows."""
    sites = medoids.sites
    for done in range(1, n_samples + 1):
        members, sample = draw_sample(sites, importance(medoids), size, rng, medoids.chosen)
        local = MedoidSet(sample.stored(memory), members.searchsorted(medoids.chosen))
        descend(local, rng, _MAX_PASSES)
        medoids.keep_better(MedoidSet(sites, members[local.chosen]))
        yield done == n_samples
