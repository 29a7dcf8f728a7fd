"""The table of criteria, with one row for each k."""

import functools
import math
from collections.abc import Mapping

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.dataset import Dataset
from steinhaus.core.distances.geometric import geometric_distances
from steinhaus.kmeans.fit import Fit
from steinhaus.metrics.gap import GapStatistic, measure_gaps
from steinhaus.metrics.information import count_dimensions, information
from steinhaus.metrics.scatter import measure_scatter
from steinhaus.metrics.separation import calinski_harabasz, davies_bouldin
from steinhaus.metrics.silhouette import Partitions, SampledSilhouette
from steinhaus.selection.sweep import Sweep, shares_like

_COLUMNS = (
    *("inertia", "silhouette", "silhouette_error", "calinski_harabasz", "davies_bouldin"),
    *("bic", "aic"),
)
_N_REFERENCES = 5
# The multiply-adds for the silhouettes, and the rows that are measured however long they take.
_SILHOUETTE_WORK, _LEAST_SILHOUETTES = 1e9, 1000


def measure_fits(
    fits: Mapping[int, Fit],
    rows: Array | slice,
    sample: Dataset,
    swept: Sweep,
    rng: np.random.Generator,
) -> tuple[dict[str, Array], GapStatistic]:
    """Return the columns and the gaps for fits to all rows, from k=1 up.

    `sample` holds `rows`, and `swept` is its sweep.
    """
    data, ks = fits[1].solution.centers.data, list(fits)
    n_dimensions = count_dimensions(data)
    columns = dict(zip(_COLUMNS, np.full((len(_COLUMNS), len(ks)), np.nan), strict=True))
    splits = {}
    for index, fit in enumerate(fits.values()):
        scatter = measure_scatter(data, fit.solution.labels)
        columns["inertia"][index] = data.true_cost(fit.solution.cost)
        for name in "bic", "aic":
            columns[name][index] = information(name, scatter, n_dimensions)
        if scatter.is_proper:
            columns["calinski_harabasz"][index] = calinski_harabasz(scatter)
            columns["davies_bouldin"][index] = davies_bouldin(scatter)
            splits[index] = fit.solution.labels[rows]
    for index, found in zip(splits, _silhouettes(sample, [*splits.values()], rng), strict=True):
        columns["silhouette"][index], columns["silhouette_error"][index], _ = found
    shares, curve = [swept.shares[k] for k in ks], functools.partial(shares_like, swept)
    gap = measure_gaps(sample, ks, shares, curve, _N_REFERENCES, rng, swept.is_ladder)
    return columns | {"gap": gap.gaps, "gap_error": gap.standard_errors}, gap


def _silhouettes(
    data: Dataset, partitions: list[Array], rng: np.random.Generator
) -> list[SampledSilhouette]:
    """Estimate them on the same rows for all k, which steadies their differences."""
    if not partitions:
        return []
    size = max(_LEAST_SILHOUETTES, math.ceil(_SILHOUETTE_WORK / data.n_rows / (data.row_work + 8)))
    distances = geometric_distances("euclidean", data.matrix, data.matrix, data.n_threads)
    return Partitions(distances, partitions, data.given_weights).estimate(size, rng)
