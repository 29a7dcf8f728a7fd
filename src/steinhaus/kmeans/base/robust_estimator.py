"""The starts of the estimators that resist outliers."""

from collections.abc import Iterator

import numpy as np

from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.kmeans.base.center_estimator import CenterEstimator
from steinhaus.kmeans.seeding.robust import robust_rows
from steinhaus.kmeans.seeding.starts import Start


def robust_starts(
    estimator: CenterEstimator,
    data: Dataset,
    n_clusters: int,
    n_runs: int,
    rng: np.random.Generator,
    metric: str,
    trim: float = 0,
) -> Iterator[Start]:
    """The start of each run. "k-means++" follows the estimator's own cost."""
    if not isinstance(estimator.init, str) or estimator.init != "k-means++":
        return estimator._starts(data, n_clusters, n_runs, rng)
    choices = (robust_rows(data, n_clusters, rng, metric, trim) for _ in range(n_runs))
    return (Start(CenterSet.on_rows(data, rows)) for rows in choices)
