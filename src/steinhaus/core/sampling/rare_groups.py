"""The chances under which a small weighted sample keeps rare and far groups.

Half of a row's chance is its share of the cost, a quarter its share of its cluster's weight, and a
quarter its share of all weight (Bachem, Lucic and Krause, "Practical coreset constructions for
machine learning", 2017). With one cluster that is their lightweight coreset (KDD 2018).
"""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.sampling.priority import draw_by_priority


def cost_floors(sizes: Array, cost: float) -> Array:
    """Return what to add to a row's cost to get its chance per weight, for each cluster."""
    # A cluster of almost no weight must not make its rows' chances overflow.
    in_cluster = 1 / (np.count_nonzero(sizes) * np.maximum(sizes, 1e-100))
    return cost / 2 * (in_cluster + 1 / sizes.sum())


def importance(weights: Array, labels: Array | None = None, costs: Array | None = None) -> Array:
    """Return each row's chance. Without labels, the rows are one cluster."""
    chances = weights / weights.sum()
    costs = None if costs is None else costs * chances
    if labels is not None:
        chances *= cost_floors(np.bincount(labels, chances), 1)[labels]
    if costs is not None and (cost := costs.sum()):
        chances += np.divide(costs, cost, out=costs)
    return chances


def draw_by_cluster(
    labels: Array, weights: Array | None, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return `size` distinct rows, among them some of each cluster, and their unbiased weights."""
    weights = np.ones(len(labels)) if weights is None else weights
    return draw_by_priority(importance(weights, labels), weights, size, rng)
