"""The score that chooses k: the silhouette, times the elbow, times the agreement with other splits.

The silhouette alone favours two clusters, or an outlier against the rest. The elbow marks the k
after which more clusters gain little, and the agreement favours borders that other ks draw too.
"""

from collections.abc import Mapping

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.dataset import Dataset
from steinhaus.kmeans.fit import Fit
from steinhaus.metrics.agreement import adjusted_rand_indices
from steinhaus.metrics.elbow import measure_bends


def with_neighbors(ks: list[int]) -> list[int]:
    """Return the ks to fit: also one cluster, and the two that show a bend at the last k."""
    return sorted({1, *ks, ks[-1] + 1, ks[-1] + 2})


def measure_scores(
    ks: list[int], silhouettes: Array, sample: Dataset, fits: Mapping[int, Fit], wanted: list[int]
) -> dict[str, Array]:
    """Return `elbow`, `agreement` and `score` for those of the wanted ks that have a fit.

    `fits` are the sample's, for `with_neighbors(wanted)`.
    """
    counts = np.array(with_neighbors(wanted))
    # A k without a fit is beyond the number of distinct rows.
    costs = np.array([fits[k].solution.cost if k in fits else 0 for k in counts])
    elbows, agreements = (
        measure_bends(counts, costs)[counts.searchsorted(ks)],
        np.full(len(ks), np.nan),
    )
    if splits := [k for k in ks if k > 1]:
        labels = [fits[k].solution.labels for k in splits]
        indices = adjusted_rand_indices(labels, sample.given_weights)
        # Each doubling of k counts the same, or a wide range would favour many clusters.
        agreements[-len(splits) :] = np.average(indices, axis=1, weights=1 / np.array(splits))
    return {"elbow": elbows, "agreement": agreements, "score": silhouettes * elbows * agreements}
