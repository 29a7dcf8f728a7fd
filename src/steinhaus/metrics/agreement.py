"""How far partitions of the same rows agree.

Hubert and Arabie, "Comparing partitions", Journal of Classification 2, 1985.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from steinhaus.base.arrays import Array


def adjusted_rand_indices(partitions: Sequence[Array], weights: Array | None) -> Array:
    """Return the adjusted Rand index of every two partitions, each into several clusters.

    Pairs of rows are drawn with replacement, so that the scale of the weights plays no part.
    """
    shares = np.ones(len(partitions[0])) if weights is None else weights / weights.max()
    shares = shares / shares.sum()

    def together(labels: Array) -> float:
        return float(np.square(np.bincount(labels, shares)).sum())

    alone = [together(labels) for labels in partitions]
    indices = np.eye(len(partitions))
    for a, b in itertools.combinations(range(len(partitions)), 2):
        both = together(partitions[a].astype(np.intp) * (partitions[b].max() + 1) + partitions[b])
        chance = alone[a] * alone[b]
        if (most := (alone[a] + alone[b]) / 2 - chance) > 0:
            indices[a, b] = indices[b, a] = (both - chance) / most
    return indices
