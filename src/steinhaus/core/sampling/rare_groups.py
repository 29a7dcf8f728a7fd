"""A small weighted stand-in for many rows, which keeps their rare groups."""

import numpy as np

from steinhaus.base.arrays import Array


def draw_by_cluster(
    labels: Array, weights: Array | None, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """About `size` distinct rows, and weights under which they stand for all without bias.

    Half of the draws go by weight and half are shared equally by the clusters, as in Bachem, Lucic
    and Krause, "Practical coreset constructions for machine learning", 2017.
    """
    weights = np.ones(len(labels)) if weights is None else weights
    totals = np.bincount(labels, weights)
    rates = 1 / totals.sum() + 1 / (np.count_nonzero(totals) * np.where(totals > 0, totals, np.inf))
    chances = np.minimum(weights * rates[labels] * (size / 2), 1)
    rows = np.flatnonzero(rng.random(len(labels)) < chances)
    return rows, weights[rows] / chances[rows]
