"""The table of criteria, with one row for each k."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from steinhaus.base.arrays import Array
from steinhaus.core.dataset import Dataset
from steinhaus.kmeans.fit import Fit
from steinhaus.metrics.gap import GapStatistic, measure_gaps
from steinhaus.metrics.information import count_dimensions, information
from steinhaus.metrics.scatter import measure_scatter
from steinhaus.metrics.separation import calinski_harabasz, davies_bouldin
from steinhaus.metrics.silhouette import sampled_silhouette
from steinhaus.selection.sweep import sweep

_N_REFERENCES = 5
# The multiply-adds for one k's silhouette, and the rows that are measured however long they take.
_SILHOUETTE_WORK, _LEAST_SILHOUETTES = 1e9, 1000


def measure_fits(
    fits: Mapping[int, Fit], rows: Array | slice, sample: Dataset, rng: np.random.Generator
) -> tuple[pd.DataFrame, GapStatistic]:
    """Return the table and the gaps for fits to all rows, from k=1 up. `sample` holds `rows`."""
    data = fits[1].solution.centers.data
    n_dimensions = count_dimensions(data)
    seed = int(rng.integers(2**31))
    records = []
    for fit in fits.values():
        scatter = measure_scatter(data, fit.solution.labels)
        record = {name: information(name, scatter, n_dimensions) for name in ("bic", "aic")}
        if scatter.is_proper:
            record["calinski_harabasz"] = calinski_harabasz(scatter)
            record["davies_bouldin"] = davies_bouldin(scatter)
            record |= _silhouette(sample, fit.solution.labels[rows], seed)
        records.append(record)

    def curve(reference: Dataset, ks: list[int]) -> Array:
        # With many columns the search gains much even on noise, so the references get it too.
        return _shares(sweep(reference, ks, rng), ks)

    ks = list(fits)
    shares = _shares(fits, ks)
    gap = measure_gaps(sample, ks, shares, curve, _N_REFERENCES, rng)
    table = pd.DataFrame(records, pd.Index(ks, name="k")).assign(
        inertia=[data.true_cost(fit.solution.cost) for fit in fits.values()],
        gap=gap.gaps,
        gap_error=gap.standard_errors,
    )
    columns = "inertia silhouette silhouette_error calinski_harabasz davies_bouldin"
    return table.reindex(columns=[*columns.split(), "bic", "aic", "gap", "gap_error"]), gap


def _shares(fits: Mapping[int, Fit], ks: list[int]) -> Array:
    costs = np.array([fits[k].solution.cost if k in fits else 0 for k in ks])
    return np.asarray(costs / (costs[0] or 1))


def _silhouette(data: Dataset, labels: Array, seed: int) -> dict[str, float]:
    """Estimate the silhouette. One seed measures the same rows for all k, to steady differences."""
    size = max(_LEAST_SILHOUETTES, math.ceil(_SILHOUETTE_WORK / data.n_rows / (data.row_work + 8)))
    score, error, _ = sampled_silhouette(
        data.matrix,
        labels,
        sample_weight=data.given_weights,
        sample_size=size,
        random_state=seed,
        n_threads=data.n_threads,
    )
    return {"silhouette": score, "silhouette_error": error}
