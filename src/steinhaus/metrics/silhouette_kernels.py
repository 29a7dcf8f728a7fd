"""Folding blocks of distances into each target's sums over clusters."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.jit.compiler import kernel
from steinhaus.jit.cpu import WIDTH
from steinhaus.jit.simd import load, minimum, multiply_add, splat, store, where

# The rows of `state`, which has one column for each target.
LABEL = 0
RUNNING = 1  # the weighted sum of distances to the present cluster's rows so far
OWN = 2  # that sum for the target's own cluster
OTHER = 3  # the least mean distance to another cluster
N_STATES = 4

# Rows that are added before moving on to the next targets, few enough to prefetch side by side.
_STRETCH = 8


@kernel
def fold_clusters(
    distances: Array,
    first: int,
    places: Array,
    labels: Array,
    weights: Array,
    ends: Array,
    totals: Array,
    state: Array,
) -> None:
    """Add `distances[row - first, target]`, with rows sorted by label and targets at `places`.

    A cluster's rows stop before `ends[label]`, and their weights add up to `totals[label]`.
    """
    stop = first + len(distances)
    for target in range(len(places)):
        if first <= places[target] < stop:
            distances[places[target] - first, target] = 0
    start = first
    while start < stop:
        label = labels[start]
        end = min(start + _STRETCH, ends[label], stop)
        for target in range(0, distances.shape[1], WIDTH):
            sums = load(state, (RUNNING, target), WIDTH)
            for row in range(start, end):
                lengths = load(distances, (row - first, target), WIDTH)
                sums = multiply_add(lengths, weights[row], sums)
            if end == ends[label]:
                is_own = load(state, (LABEL, target), WIDTH) == np.float64(label)
                within, other = (
                    load(state, (OWN, target), WIDTH),
                    load(state, (OTHER, target), WIDTH),
                )
                store(state, (OWN, target), where(is_own, sums, within))
                # A cluster without weight gives NaN, which `minimum` passes over.
                least = minimum(sums / totals[label], other)
                store(state, (OTHER, target), where(is_own, other, least))
                sums = splat(0.0, WIDTH)
            store(state, (RUNNING, target), sums)
        start = end
