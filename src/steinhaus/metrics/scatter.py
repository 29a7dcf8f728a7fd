"""How the rows scatter within and between their clusters: what most measures are made of."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import read_only, round_up
from steinhaus.base.threads import run_tasks
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.layouts import OCTET
from steinhaus.core.means.update import Means
from steinhaus.core.passes import assigned_distances
from steinhaus.metrics.scatter_kernels import (
    COLUMN_STRETCH,
    LabelledRows,
    add_distances,
    add_offsets,
)

_PART_VALUES, _MOST_PARTS = 2**18, 64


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

    @functools.cached_property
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
    """Return the scatter for int32 labels from 0, from differences."""
    if not data.is_sparse:
        given = data.weights, count_observations(data), data.frame.scale, data.n_threads
        return dense_scatter(data.matrix, labels, *given)
    if data.dtype != np.float64:  # as the centres would be rounded to it
        data = Dataset(data.matrix.astype(np.float64), data.given_weights, n_threads=data.n_threads)
    n_clusters, scale = int(labels.max()) + 1, data.frame.scale
    means = Means(CenterSet(data, n_clusters, screen=False))
    means.tally_all(labels)
    weights = means.move_centers(data.n_rows).weights
    squares = assigned_distances(means.centers, labels)
    totals, lengths = (
        np.bincount(labels, data.weigh(each), n_clusters) for each in (squares, np.sqrt(squares))
    )
    points = means.centers.values * scale
    return _scatter(points, weights, totals, lengths, count_observations(data), scale)


def dense_scatter(
    matrix: Array, labels: Array, weights: Array, count: float, scale: float, n_threads: int
) -> Scatter:
    """Measure rows that lie in either order in memory. Empty weights stand for ones."""
    (n_rows, n_columns), n_clusters = matrix.shape, int(labels.max()) + 1
    by_columns = not matrix.flags.c_contiguous
    values = read_only(matrix.T if by_columns else matrix)
    rows = LabelledRows(values, by_columns, labels, read_only(weights), scale)
    # The parts' borders set the order of the sums, so they do not depend on the threads.
    size = max(_PART_VALUES // n_columns, 16 * n_clusters, n_rows // _MOST_PARTS) + 1
    width = round_up(n_columns, OCTET)

    def add_all(add: Callable[..., None], n_sums: int) -> Array:
        def add_part(part: int, _: int) -> Array:
            sums, stop = np.zeros((n_clusters, n_sums)), min(part * size + size, n_rows)
            add(rows, part * size, stop, points, np.empty((COLUMN_STRETCH, OCTET)), sums)
            return sums

        return functools.reduce(operator.iadd, run_tasks(add_part, -(-n_rows // size), n_threads))

    # Measured from one of its rows, a cluster of equal rows has no spread, whatever their values.
    members, counted = np.zeros(n_clusters, np.intp), np.arange(n_rows)
    counted = counted[weights > 0] if len(weights) else counted
    members[labels[counted] if len(weights) else labels] = counted
    points = np.zeros((n_clusters, width))
    np.multiply(matrix[members], scale, out=points[:, :n_columns], dtype=np.float64)
    sums = add_all(add_offsets, width + 1)
    masses = sums[:, -1].copy()
    sums /= np.where(masses > 0, masses, 1)[:, None]
    points += sums[:, :-1]
    squares, lengths = add_all(add_distances, 2).T
    return _scatter(points, masses, squares, lengths, count, scale)


def _scatter(
    points: Array, weights: Array, squares: Array, lengths: Array, count: float, scale: float
) -> Scatter:
    if not (used := weights > 0).all():
        points, weights, squares, lengths = (a[used] for a in (points, weights, squares, lengths))
    points -= points[0].copy()
    shares = weights / weights.sum()
    return Scatter(shares, points, squares / weights, lengths / weights, count, scale)
