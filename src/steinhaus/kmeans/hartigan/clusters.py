"""Clusters between which single rows move; see `kmeans.hartigan.cluster_kernels`."""

from typing import Any

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import aligned_zeros, round_up
from steinhaus.base.threads import run_spans
from steinhaus.core.dataset import Dataset
from steinhaus.core.layouts import OCTET
from steinhaus.core.sphere import unit_rows
from steinhaus.kmeans.hartigan.cluster_kernels import (
    COUNT,
    N_FACTS,
    SCATTER,
    SQUARED_SUM,
    TRAVEL,
    WEIGHT,
    Clusters,
    add_rows,
)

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
    facts = np.zeros((n_clusters, N_FACTS))
    return Clusters(sums, means, facts, point, origin, data.frame.scale, data.on_sphere)


def clusters_of(data: Dataset, labels: Array, n_clusters: int) -> Clusters:
    return with_rows(_empty_clusters(data, n_clusters), data, labels)


def with_rows(clusters: Clusters, data: Dataset, labels: Array) -> Clusters:
    """These clusters, once each row has joined that of its label."""
    run_spans(
        lambda start, stop, _: add_rows(data.rows, start, stop, data.weights, labels, clusters),
        data.n_rows,
        100 * data.n_rows * data.row_work,
        n_threads=1,
    )
    clusters.facts[:, TRAVEL] = 0
    return clusters


def clusters_at(data: Dataset, means: Array, weights: Array | None) -> Clusters:
    """Clusters that hold none of these rows, but may have weight from others."""
    clusters, columns = _empty_clusters(data, len(means)), slice(data.n_columns)
    framed = np.multiply(means, clusters.scale, dtype=np.float64) - clusters.origin[columns]
    facts = clusters.facts
    facts[:, WEIGHT] = np.maximum(0 if weights is None else weights, PLACEHOLDER)
    facts[:, COUNT] = 1
    clusters.sums[:, columns] = framed * facts[:, WEIGHT, None]
    if data.is_sparse:
        facts[:, SQUARED_SUM] = np.square(clusters.sums).sum(axis=1)
    else:
        clusters.means[:, columns] = framed
    return clusters


def total_cost_of(clusters: Clusters) -> float:
    costs, radius = clusters.facts[:, SCATTER], clusters.scale
    if clusters.on_sphere:
        squared_lengths = radius**2 - costs / np.maximum(clusters.facts[:, WEIGHT], PLACEHOLDER)
        costs = 2 * radius * costs / (radius + np.sqrt(np.maximum(squared_lengths, 0)))
    return max(float(np.add.reduce(costs)), 0.0)


def means_of(data: Dataset, clusters: Clusters, otherwise: Array, dtype: Any = None) -> Array:
    """The centres in the data's units; for a cluster that has none, its row of `otherwise`."""
    empty = clusters.facts[:, COUNT] == 0
    if data.is_sparse:
        framed = clusters.sums / (clusters.facts[:, WEIGHT] + empty)[:, None]
    else:
        framed = clusters.means + clusters.origin
    means: Array = framed[:, : data.n_columns] / clusters.scale
    if data.on_sphere:
        means, is_zero = unit_rows(means)
        empty |= is_zero
    means[empty] = otherwise[empty]
    return means.astype(dtype or data.dtype, copy=False)
