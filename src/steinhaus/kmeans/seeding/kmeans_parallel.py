"""Weighted k-means||: a few passes that each draw many candidates, where k-means++ needs k.

Bahmani, Moseley, Vattani, Kumar and Vassilvitskii, "Scalable k-means++", VLDB 2012.
"""

import math

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.lloyd import run_lloyd
from steinhaus.core.partition import Partition
from steinhaus.core.remote import AnyDataset, draw_rows, stand_in
from steinhaus.core.sampling.priority import SampleRequest, new_seed
from steinhaus.kmeans.seeding.kmeans_plusplus import seed_plusplus
from steinhaus.kmeans.swaps.search import short_search

# Reading a row costs about as much as scoring it against this many candidates.
_LEAST_PER_ROUND = 64
# While a round leaves less than this share of the cost, whole groups may still lack a candidate.
_STILL_FALLING = 0.4
_MOST_ROUNDS = 8


def seed_in_parallel(data: AnyDataset, n_centers: int, rng: np.random.Generator) -> Array:
    """Draw candidates by weight times squared distance, and cluster them with their sizes."""
    size = max(n_centers, _LEAST_PER_ROUND)
    candidates = data.points(draw_rows(data, SampleRequest(size, new_seed(rng))).rows)
    cost, n_rounds = math.inf, 1
    while len((drawn := draw_rows(data, SampleRequest(size, new_seed(rng), candidates))).rows):
        is_falling = drawn.cost < _STILL_FALLING * cost and n_rounds < _MOST_ROUNDS
        if not is_falling and np.count_nonzero(drawn.sizes) >= n_centers:
            break
        # A candidate that is nearest to no row repeats another.
        candidates = np.concatenate([candidates[drawn.sizes > 0], data.points(drawn.rows)])
        cost, n_rounds = drawn.cost, n_rounds + 1
    summary = stand_in(data, candidates, drawn.sizes)
    partition = Partition(CenterSet.on_rows(summary, seed_plusplus(summary, n_centers, rng).chosen))
    run_lloyd(partition, max_iter=20, tol=1e-4)
    if n_centers == 1:
        return partition.centers.values
    # A fault that is fixed among the candidates costs no pass.
    return short_search(partition.centers, partition.labels, rng).centers().values
