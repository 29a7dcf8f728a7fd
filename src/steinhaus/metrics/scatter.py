"""How the rows scatter within and between their clusters: what most measures are made of."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.means.update import Means
from steinhaus.core.passes import assigned_distances

# Centres are stored in the rows' type. Rounding may move one by this share of a typical distance.
_HARMLESS_ROUNDING = 1e-4


@dataclass
class Scatter:
    """One entry for each cluster that has weight. Lengths are in the units of the data's frame."""

    shares: Array  # of the weight
    means: Array  # measured from the first of them
    variances: Array  # mean squared distance to the mean
    radii: Array  # mean distance to the mean
    n_observations: float
    scale: float  # the frame's units in one unit of the data

    @property
    def counts(self) -> Array:
        return self.shares * self.n_observations

    @property
    def within(self) -> float:
        """Return the part of the variance that lies within the clusters."""
        return float((self.shares * self.variances).sum())

    @cached_property
    def between(self) -> float:
        offsets = self.means - np.einsum("i,ij->j", self.shares, self.means)
        return float((self.shares * np.einsum("ij,ij->i", offsets, offsets)).sum())

    @property
    def is_proper(self) -> bool:
        """Return whether there is more than one cluster, and more than one row in some cluster."""
        return 2 <= len(self.shares) < self.n_observations


def count_observations(data: Dataset) -> float:
    """Count weights as repeats, but never fewer observations than rows with weight."""
    if data.given_weights is None:
        return data.n_rows
    return max(float(data.given_weights.sum()), float(np.count_nonzero(data.given_weights)))


def measure_scatter(data: Dataset, labels: Array) -> Scatter:
    """Return the scatter for int32 labels from 0, from exact sums and from differences."""
    n_clusters = int(labels.max()) + 1
    means = Means(CenterSet(data, n_clusters, screen=False))
    means.tally_all(labels)
    weights = means.move_centers(data.n_rows).weights
    used = weights > 0
    squares = assigned_distances(means.centers, labels)
    variances, radii = (
        np.bincount(labels, data.weigh(per_row), n_clusters)[used] / weights[used]
        for per_row in (squares, np.sqrt(squares))
    )
    scale = data.frame.scale
    shares = weights[used] / weights.sum()
    values = means.centers.values if used.all() else means.centers.values[used]
    points = np.multiply(values, scale, dtype=np.float64)
    points -= points[0].copy()
    scatter = Scatter(shares, points, variances, radii, count_observations(data), scale)
    if data.dtype == np.float32 and scatter.within:
        rounding = 2.0**-23 * scale * max(float(values.max()), -float(values.min()))
        typical = math.sqrt(min(scatter.within, scatter.between if len(shares) > 1 else math.inf))
        if rounding > _HARMLESS_ROUNDING * typical:
            precise = data.matrix.astype(np.float64)
            return measure_scatter(
                Dataset(precise, data.given_weights, n_threads=data.n_threads), labels
            )
    return scatter
