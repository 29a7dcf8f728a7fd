"""Drawing the rows that stand in for all: a sample to start from, and mini-batches."""

from collections.abc import Iterator

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.passes import assigned_distances
from steinhaus.core.remote import AnyDataset
from steinhaus.core.sampling.priority import draw_by_priority
from steinhaus.core.sampling.rare_groups import importance

_ROWS_FOR_THE_MEAN = 64


def row_weights(data: Dataset) -> Array:
    return data.weights if len(data.weights) else np.ones(data.n_rows)


def count_rows(data: AnyDataset) -> int:
    """Count the rows of positive weight, or all rows if they are remote."""
    if not isinstance(data, Dataset):
        return data.n_rows
    return int(np.count_nonzero(data.weights)) or data.n_rows


def sample_with_far_rows(data: Dataset, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return distinct rows and their unbiased weights. Small, far groups are not missed."""
    weights = row_weights(data)
    if count_rows(data) <= size:
        rows = np.flatnonzero(weights)
        return rows, weights[rows]
    some = next(stratified_batches(data, _ROWS_FOR_THE_MEAN, rng))
    mean = CenterSet.at(data, data.points(some).mean(axis=0, dtype=np.float64, keepdims=True))
    costs = assigned_distances(mean, np.zeros(data.n_rows, np.int32))
    return draw_by_priority(importance(weights, costs=costs), weights, size, rng)


def stratified_batches(data: Dataset, size: int, rng: np.random.Generator) -> Iterator[Array]:
    """Yield endless batches of rows, drawn in proportion to their weights.

    A batch has one row from each of `size` equal stretches, and each round of batches covers the
    stretches evenly. That is about as good as shuffling all rows, and takes no time to prepare.
    """
    n_phases = max(round(count_rows(data) / size), 1)
    stretch = data.total_weight / size
    ends = np.cumsum(data.weights)
    beginnings = np.arange(size) * stretch
    last = np.flatnonzero(data.weights)[-1] if len(ends) else data.n_rows - 1
    while True:
        offsets = rng.random(size) * stretch
        for phase in rng.permutation(n_phases):
            places = offsets + phase / n_phases * stretch
            places += beginnings - stretch * (places >= stretch)
            rows = ends.searchsorted(places, "right") if len(ends) else places.astype(np.intp)
            yield np.minimum(rows, last)
