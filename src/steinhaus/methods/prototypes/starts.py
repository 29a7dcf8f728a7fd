"""Starting prototypes, by greedy k-means++ under the cost of k-prototypes.

Arthur and Vassilvitskii, "k-means++: The advantages of careful seeding", SODA 2007.
"""

import math

import numpy as np

from steinhaus.kmeans.missing.kernels import Prototypes
from steinhaus.kmeans.missing.rows import IncompleteRows


def greedy_start(
    data: IncompleteRows, middle: Prototypes, count: int, rng: np.random.Generator
) -> Prototypes:
    """Return rows that lie apart, filled from `middle`. They repeat if too few are distinct."""
    chosen = data.draw(np.ones(len(data)), 1, rng)
    closest = data.nearest(data.filled(chosen, middle)).costs
    while len(chosen) < count:
        candidates = data.draw(closest, 2 + int(math.log(count)), rng)
        costs = np.minimum(data.costs(data.filled(candidates, middle)).T, closest, order="C")
        best = (costs * data.weights).sum(axis=1).argmin()
        chosen, closest = np.r_[chosen, candidates[best]], costs[best]
    return data.filled(chosen, middle)
