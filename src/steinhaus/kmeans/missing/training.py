"""Starts from a default fit of the rows, filled with the columns' means."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from steinhaus.base import tuning
from steinhaus.core.dataset import Dataset
from steinhaus.kmeans.base.parameters import RunSettings
from steinhaus.kmeans.effort import fit_with_effort
from steinhaus.kmeans.missing.kernels import Prototypes
from steinhaus.kmeans.missing.partition import ObservedPartition
from steinhaus.kmeans.missing.rows import IncompleteRows
from steinhaus.kmeans.seeding.starts import Start

#: With fewer clusters of many rows, a search on a sample is as quick.
LEAST_TRAINED_CLUSTERS = 32
_MOST_EXPLAINED = 0.05  # of the variance in which values are missing


def filled_rows(data: IncompleteRows, middle: Prototypes, is_weighted: bool) -> Dataset:
    """Return the rows with the columns' means in place of the missing values."""
    numbers, means = data.cells.numbers, middle.means / data.cells.scale
    # These two skip NaN, and unlike `where` have no branch to mispredict.
    filled = np.fmin(numbers, means.astype(numbers.dtype), order="C")
    np.fmax(filled, numbers, out=filled)
    return Dataset(filled, data.weights if is_weighted else None, n_threads=data.n_threads)


def iteration_budget(data: IncompleteRows, n_clusters: int) -> int:
    """Return how many iterations on the observed values may follow the training."""
    work = data.cells.numbers.size * (n_clusters + tuning.SUM_WORK)
    return max(int(tuning.ONLINE_EXACT_WORK / work), 1)


def trained_starts(
    data: IncompleteRows,
    middle: Prototypes,
    filled: Dataset,
    fallbacks: Iterator[Start],
    settings: RunSettings,
    effort: str,
) -> list[Prototypes]:
    """Return for each run the observed means of the clusters that k-means finds in `filled`.

    There are none if the filling has misled it, as when rows lack whole blocks of columns.
    """
    found = []
    for _ in range(settings.n_runs):
        starts = islice(fallbacks, 1)
        fit = fit_with_effort(filled, settings._replace(n_runs=1), effort, starts)
        centers, labels = fit.solution.export(renumber=False)
        state = ObservedPartition(data, data.centers_at(centers), middle.means[0])
        state.nearest.labels[:] = labels
        state.recompute_centers()
        if _groups_by_missing_values(state):
            return []
        found.append(state.centers)
    return found


def _groups_by_missing_values(state: ObservedPartition) -> bool:
    """Return whether the clusters tell which values a row has, beyond what chance would."""
    sizes, counts = state.tallies.sizes[:, None], state.tallies.counts
    shares = counts.sum(axis=0) / sizes.sum()
    variance = (shares * (1 - shares)).sum()
    explained = ((counts - sizes * shares) ** 2 / sizes.clip(1)).sum()
    return bool(explained > variance * (len(sizes) + _MOST_EXPLAINED * sizes.sum()))
