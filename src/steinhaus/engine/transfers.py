"""Clusters between which single rows move; see `kernels.transfers`."""

import numpy as np

from steinhaus.engine.dataset import Dataset
from steinhaus.engine.scratch import aligned_zeros, round_up
from steinhaus.engine.threads import run_spans
from steinhaus.kernels.layouts import OCTET, Array
from steinhaus.kernels.transfers import COUNT, N_FACTS, TRAVEL, WEIGHT, Clusters, add_rows


def clusters_of(data: Dataset, labels: Array, n_clusters: int) -> Clusters:
    """The clusters that hold the first `len(labels)` rows."""
    width = round_up(data.n_columns, OCTET)
    if data.is_sparse:
        sums, point, origin = np.zeros((n_clusters, width)), np.zeros(1), np.zeros(0)
        means = sums[:0]
    else:
        table = aligned_zeros((2 * n_clusters + 2, width), np.float64)
        sums, means, point, origin = table[:n_clusters], table[n_clusters:-2], *table[-2:]
        origin[: data.n_columns] = data.frame.origin[: data.n_columns]
    facts = np.zeros((n_clusters, N_FACTS))
    clusters = Clusters(sums, means, facts, point, origin, data.frame.scale)
    run_spans(
        lambda start, stop, _: add_rows(data.rows, start, stop, data.weights, labels, clusters),
        len(labels),
        100 * len(labels) * data.row_work,
        n_threads=1,
    )
    facts[:, TRAVEL] = 0
    return clusters


def means_of(data: Dataset, clusters: Clusters, otherwise: Array) -> Array:
    """The means in the data's units and type; for an empty cluster, its row of `otherwise`."""
    empty = clusters.facts[:, COUNT] == 0
    if data.is_sparse:
        framed = clusters.sums / (clusters.facts[:, WEIGHT] + empty)[:, None]
    else:
        framed = clusters.means + clusters.origin
    means: Array = (framed[:, : data.n_columns] / clusters.scale).astype(data.dtype, copy=False)
    means[empty] = otherwise[empty]
    return means
