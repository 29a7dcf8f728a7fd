"""The rows that a training sees: all of them, or a sample that misses no group that matters."""

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.tuning import DEFAULT_MEMORY
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.labelling.choice import label_rows
from steinhaus.core.passes import assigned_distances
from steinhaus.core.remote import AnyDataset, draw_rows, stand_in
from steinhaus.core.sampling.priority import SampleRequest, new_seed
from steinhaus.core.sampling.subsets import count_rows
from steinhaus.kmeans.fit import Solution
from steinhaus.kmeans.online.clusters import OnlineClusters

_STATE_BYTES_PER_ROW = 96
_LEAST_ROWS_PER_CENTER = 8
_LEAST_FAR_ROWS = 256


class Sample(NamedTuple):
    rows: Array
    weights: Array | None  # in the frame's units; None if all are alike
    is_whole: bool


def draw_sample(data: AnyDataset, k: int, rows_per_center: int, rng: np.random.Generator) -> Sample:
    """Draw rows by weight, as many as are wanted and fit the memory budget, in random order."""
    # Up to its default, `memory` changes no result.
    budget = max(data.memory, DEFAULT_MEMORY)
    row_bytes = data.n_columns + _STATE_BYTES_PER_ROW
    if isinstance(data, Dataset):
        fitting = (budget + data.n_rows * data.n_columns) // row_bytes
    else:
        fitting = budget // 4 // (row_bytes + data.n_columns * data.dtype.itemsize)
    n_rows = count_rows(data)
    size = min(n_rows, rows_per_center * k, max(fitting, _LEAST_ROWS_PER_CENTER * k))
    # Leaving out few rows saves less than it costs to check on them.
    size = n_rows if n_rows <= min(1.5 * size, fitting) else size
    if data.summary.weights is None:
        return Sample(rng.choice(n_rows, size, replace=False), None, size == n_rows)
    if isinstance(data, Dataset) and np.count_nonzero(data.weights == data.weights.max()) == n_rows:
        rows = np.flatnonzero(data.weights)[rng.choice(n_rows, size, replace=False)]
        return Sample(rows, None, size == n_rows)
    drawn = draw_rows(data, SampleRequest(size, new_seed(rng)))
    order = rng.permutation(len(drawn.rows))
    return Sample(drawn.rows[order], drawn.weights[order], size == n_rows or len(order) < size)


def load_sample(data: AnyDataset, sample: Sample) -> tuple[Dataset, Array, Array | None]:
    """Return a dataset in memory that holds the sample, its rows there, and their weights."""
    if isinstance(data, Dataset):
        return data, sample.rows.astype(np.int32), sample.weights
    order = np.arange(len(sample.rows), dtype=np.int32)
    return stand_in(data, data.points(sample.rows), None), order, _weights_of(sample, data)


def _weights_of(sample: Sample, data: AnyDataset) -> Array:
    if sample.weights is not None:
        return sample.weights
    return np.full(len(sample.rows), data.total_weight / len(sample.rows))


def with_missed_rows(
    sample: Sample,
    clusters: OnlineClusters,
    centers: CenterSet,
    solution: Solution | None,
    rng: np.random.Generator,
) -> Sample | None:
    """Return the sample with rows that are farther out than any in it, if they deserve a centre.

    They do if they cost more than the least useful centre saves. `solution`, if the rows have
    been labelled, mostly rules that out without another pass.
    """
    data = centers.data
    to_frame = (data.frame.scale / clusters.data.frame.scale) ** 2
    utility = clusters.least_utility * to_frame
    if solution is not None and solution.cost - clusters.cost() * to_frame <= utility:
        return None
    request = SampleRequest(max(len(centers), _LEAST_FAR_ROWS), new_seed(rng), centers.values)
    drawn = draw_rows(data, request, None if solution is None else solution.labels)
    if not len(drawn.rows):
        return None
    costly = Dataset(data.points(drawn.rows), also_cover=centers.values)
    nearby = CenterSet.at(costly, centers.values)
    distances = assigned_distances(nearby, label_rows(nearby))
    distances *= (data.frame.scale / costly.frame.scale) ** 2
    is_far = distances > 2 * clusters.largest_distance() * to_frame
    if not (drawn.weights * distances)[is_far].sum() > utility:
        return None
    weights = _weights_of(sample, data)
    order = rng.permutation(len(weights) + np.count_nonzero(is_far))
    rows = np.append(sample.rows, drawn.rows[is_far])
    return Sample(rows[order], np.append(weights, drawn.weights[is_far])[order], False)
