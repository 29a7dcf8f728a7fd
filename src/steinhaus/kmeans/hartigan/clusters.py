"""Clusters between which single rows move; see `kmeans.hartigan.cluster_kernels`."""

import numpy as np
from numpy.typing import DTypeLike

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import aligned_zeros, round_up
from steinhaus.base.threads import run_spans
from steinhaus.core.dataset import Dataset
from steinhaus.core.layouts import OCTET
from steinhaus.core.sphere import unit_rows
from steinhaus.kmeans.hartigan import cluster_kernels
from steinhaus.kmeans.hartigan.cluster_kernels import TRAVEL, WEIGHT, Clusters

#: The weight that holds a centre in its place until the first row joins it.
PLACEHOLDER = 1e-100


def _empty_clusters(data: Dataset, n_clusters: int) -> Clusters:
    width = round_up(data.n_columns, OCTET)
    if data.is_sparse:
        sums, point, origin = np.zeros((n_clusters, width)), np.zeros(1), np.zeros(width)
        means = sums[:0]
    else:
        table = aligned_zeros((2 * n_clusters + 2, width), np.float64)
        sums, means, point, origin = table[:n_clusters], table[n_clusters:-2], *table[-2:]
        origin[: data.n_columns] = data.frame.origin[: data.n_columns]
    stats = np.zeros((n_clusters, cluster_kernels.N_STATS))
    return Clusters(sums, means, stats, point, origin, data.frame.scale, data.on_sphere)


def clusters_of(data: Dataset, labels: Array, n_clusters: int) -> Clusters:
    return with_rows(_empty_clusters(data, n_clusters), data, labels)


def with_rows(clusters: Clusters, data: Dataset, labels: Array) -> Clusters:
    """Add each row to the cluster of its label, and return the clusters."""
    run_spans(
        lambda start, stop, _: cluster_kernels.add_rows(
            data.rows, start, stop, data.weights, labels, clusters
        ),
        data.n_rows,
        100 * data.n_rows * data.row_work,
        n_threads=1,
    )
    clusters.stats[:, TRAVEL] = 0
    return clusters


def clusters_at(data: Dataset, means: Array, weights: Array | None) -> Clusters:
    """Return clusters that hold none of these rows, but may have weight from others."""
    clusters = _empty_clusters(data, len(means))
    columns = slice(data.n_columns)
    framed = np.multiply(means, clusters.scale, dtype=np.float64) - clusters.origin[columns]
    stats = clusters.stats
    stats[:, WEIGHT] = np.maximum(0 if weights is None else weights, PLACEHOLDER)
    stats[:, cluster_kernels.COUNT] = 1
    clusters.sums[:, columns] = framed * stats[:, WEIGHT, None]
    if data.is_sparse:
        stats[:, cluster_kernels.SQUARED_SUM] = np.square(clusters.sums).sum(axis=1)
    else:
        clusters.means[:, columns] = framed
    return clusters


def total_cost_of(clusters: Clusters) -> float:
    costs, radius = clusters.stats[:, cluster_kernels.SCATTER], clusters.scale
    if clusters.on_sphere:
        squared_lengths = radius**2 - costs / np.maximum(clusters.stats[:, WEIGHT], PLACEHOLDER)
        costs = 2 * radius * costs / (radius + np.sqrt(np.maximum(squared_lengths, 0)))
    return max(float(np.add.reduce(costs)), 0.0)


def means_of(
    data: Dataset, clusters: Clusters, otherwise: Array, dtype: DTypeLike | None = None
) -> Array:
    """Return the centres in the data's units. An empty cluster gets its row of `otherwise`."""
    empty = clusters.stats[:, cluster_kernels.COUNT] == 0
    if data.is_sparse:
        framed = clusters.sums / (clusters.stats[:, WEIGHT] + empty)[:, None]
    else:
        framed = clusters.means + clusters.origin
    means: Array = framed[:, : data.n_columns] / clusters.scale
    if data.on_sphere:
        means, is_zero = unit_rows(means)
        empty |= is_zero
    means[empty] = otherwise[empty]
    return means.astype(dtype or data.dtype, copy=False)
