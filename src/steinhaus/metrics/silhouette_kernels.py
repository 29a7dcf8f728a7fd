"""Folding blocks of distances into each target's sums over clusters."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.jit.compiler import kernel
from steinhaus.jit.cpu import WIDTH
from steinhaus.jit.simd import convert, load, minimum, multiply_add, splat, store, where


@kernel
def add_by_cluster(
    distances: Array, first: int, column: int, clusters: Array, weights: Array, sums: Array
) -> None:
    """Add `distances[row - first, column + target]` to `sums[cluster, target]`, weighted.

    A row is in one cluster of each partition: `clusters[partition, row]`.
    """
    for place in range(len(distances)):
        weight = weights[first + place]
        for partition in range(len(clusters)):
            cluster = clusters[partition, first + place]
            for target in range(0, sums.shape[1], WIDTH):
                lengths = load(distances, (place, column + target), WIDTH)
                total = multiply_add(lengths, weight, load(sums, (cluster, target), WIDTH))
                store(sums, (cluster, target), total)


@kernel
def own_and_other(sums: Array, totals: Array, borders: Array, own: Array, out: Array) -> None:
    """Write each target's sum for its `own` cluster, and its least mean distance to another.

    A partition's clusters lie between two `borders`, and have the weights in `totals`.
    """
    for partition in range(len(own)):
        for target in range(0, sums.shape[1], WIDTH):
            labels = convert(load(own, (partition, target), WIDTH), np.float64)
            within, other = splat(0.0, WIDTH), splat(np.inf, WIDTH)
            for cluster in range(borders[partition], borders[partition + 1]):
                found, is_own = load(sums, (cluster, target), WIDTH), labels == np.float64(cluster)
                within = where(is_own, found, within)
                # A cluster without weight gives NaN, which `minimum` passes over.
                other = where(is_own, other, minimum(found / totals[cluster], other))
            store(out, (0, partition, target), within)
            store(out, (1, partition, target), other)
