"""The score that chooses k: the silhouette, times the elbow, times the agreement with other splits.

The silhouette alone favours two clusters, or an outlier against the rest. The elbow marks the k
after which more clusters gain little, and the agreement favours borders that other ks draw too.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from steinhaus.core.dataset import Dataset
from steinhaus.kmeans.fit import Fit
from steinhaus.metrics.agreement import adjusted_rand_indices
from steinhaus.metrics.elbow import measure_bends


def with_neighbors(ks: list[int]) -> list[int]:
    """Return the ks to fit: also one cluster, and the two that show a bend at the last k."""
    return sorted({1, *ks, ks[-1] + 1, ks[-1] + 2})


def add_scores(
    table: pd.DataFrame, sample: Dataset, fits: Mapping[int, Fit], ks: list[int]
) -> pd.DataFrame:
    """Add `elbow`, `agreement` and `score`, from the sample's fits for `with_neighbors(ks)`."""
    counts = np.array(with_neighbors(ks))
    # A k without a fit is beyond the number of distinct rows.
    costs = np.array([fits[k].solution.cost if k in fits else 0 for k in counts])
    table = table.assign(elbow=pd.Series(measure_bends(counts, costs), counts), agreement=np.nan)
    if splits := [k for k in table.index if k > 1]:
        labels = [fits[k].solution.labels for k in splits]
        indices = adjusted_rand_indices(labels, sample.given_weights)
        # Each doubling of k counts the same, or a wide range would favour many clusters.
        table.loc[splits, "agreement"] = np.average(indices, axis=1, weights=1 / np.array(splits))
    return table.assign(score=table["silhouette"] * table["elbow"] * table["agreement"])
