"""What the criteria must know about the columns: which depend on others, and which are rounded.

Round Gaussians fit ever better as clusters shrink onto single values of a grid, or when one
direction is counted several times. So a rounded value stands for its whole cell (Theis, van den
Oord and Bethge, "A note on the evaluation of generative models", ICLR 2016), and only independent
columns count.
"""

import numpy as np
import scipy.linalg

from steinhaus.base.arrays import Array
from steinhaus.core.dataset import Dataset
from steinhaus.kmeans.fit import Solution
from steinhaus.metrics.information import log_volumes, varying_columns

_SAMPLE_ROWS, _SAMPLE_VALUES = 2048, 2**18
# The most columns that are examined, and the most independent ones for which a shape is estimated.
_MOST_COLUMNS, _MOST_SHAPE_COLUMNS = 512, 64
_ROWS_PER_COLUMN = 4  # with fewer, columns seem to depend on each other by chance
_DEPENDENT = 1e-6  # the share of a column's spread that other columns may leave unexplained
# So few points are exact levels and no grid, unless some lie this many times as close as others.
_FEW_POINTS, _UNEVEN = 10, 3


class ColumnModel:
    """The columns as a sample of the rows shows them.

    Attributes
    ----------
    n_dimensions : int
        The number of independent columns.
    steps : array of shape (n_dimensions,) or None
        The grid's step in each, in the data's units, or None if no column is rounded.
    """

    def __init__(self, data: Dataset) -> None:
        self._data = data
        self._columns = varying_columns(data)
        self.n_dimensions = max(len(self._columns), 1)
        self.steps: Array | None = None
        self._has_shape = False
        if not 0 < len(self._columns) <= _MOST_COLUMNS:
            return
        weights = data.weigh(np.ones(data.n_rows))
        rows = np.flatnonzero(weights)
        if len(rows) > (size := min(_SAMPLE_ROWS, _SAMPLE_VALUES // len(self._columns))):
            rows = np.sort(np.random.default_rng(0).choice(rows, size, replace=False))
        self._shares = weights[rows] / weights[rows].sum()
        sample = data.matrix[rows][:, self._columns]
        self._rows, self._sample = (
            rows,
            self._framed(sample.toarray() if data.is_sparse else sample),
        )
        steps, spreads = _grid_steps(self._sample), (self._sample - self._sample[0]).std(axis=0)
        dependent = _dependent_columns(self._sample, steps, spreads)
        self._basis = np.delete(np.arange(len(steps)), dependent)
        self.n_dimensions = len(self._basis)
        steps, kept_spreads = steps[self._basis], spreads[self._basis]
        self._least_variances = steps**2 / 12 + (_DEPENDENT * (kept_spreads + 1e-100)) ** 2
        if steps.any():
            # Dependent columns stretch the grid as they do all distances.
            stretch = np.sqrt(np.square(spreads).sum() / np.square(kept_spreads).sum())
            self.steps = steps * stretch / data.frame.scale
        self._has_shape = 1 < self.n_dimensions <= _MOST_SHAPE_COLUMNS
        self._has_shape &= len(rows) >= _ROWS_PER_COLUMN * self.n_dimensions

    def _framed(self, points: Array) -> Array:
        return np.multiply(points, self._data.frame.scale, dtype=np.float64)

    def shape_deviances(self, solution: Solution) -> Array:
        """Return what other shapes add to the deviance per row of round clusters.

        The first two are for a shared shape, with a shared volume or separate ones. In the third,
        each cluster has its own spread in each column. All lack the same constant, and are infinite
        if no shape can be estimated. Celeux and Govaert, "Gaussian parsimonious clustering models",
        Pattern Recognition 28, 1995.
        """
        if not self._has_shape:
            return np.full(3, np.inf)
        labels, n_rows = solution.labels[self._rows], len(self._rows)
        offsets = self._sample - self._framed(solution.centers.values[:, self._columns])[labels]
        offsets *= np.sqrt(self._shares)[:, None]
        if not (variance := np.square(offsets).sum()):
            return np.full(3, np.inf)
        offsets = offsets[:, self._basis]
        # BLAS may round by the number of its threads.
        covariance = np.einsum("ij,ik->jk", offsets, offsets) + np.diag(self._least_variances)
        steps = None if self.steps is None else self._framed(self.steps)
        as_round = log_volumes(np.array([variance]), self.n_dimensions, steps)[0]
        shared = np.linalg.slogdet(covariance)[1] - as_round
        precision = np.linalg.inv(covariance)
        squares = (np.einsum("ij,jk->ik", offsets, precision) * offsets).sum(axis=1)
        squares += self._shares * (np.diag(precision) * self._least_variances).sum()
        shares = np.bincount(labels, self._shares)
        # One more row of the shared volume gives a cluster of few rows a volume too.
        volumes = np.bincount(labels, squares) / self.n_dimensions + 1 / n_rows
        volumes /= shares + 1 / n_rows
        separate = self.n_dimensions * (shares * np.log(volumes)).sum()
        separate += (len(shares) - 1) * np.log(n_rows) / n_rows
        spreads = np.column_stack([np.bincount(labels, column**2) for column in offsets.T])
        spreads += np.outer(shares, self._least_variances) + np.diag(covariance) / n_rows
        own = (shares * np.log(spreads / (shares[:, None] + 1 / n_rows)).sum(axis=1)).sum()
        own += (len(shares) - 1) * self.n_dimensions * np.log(n_rows) / n_rows
        return np.array([shared, shared + separate, own - as_round])


def _grid_steps(sample: Array) -> Array:
    """Return the usual distance between each column's neighbouring values, or 0 if none repeats."""
    steps = np.zeros(sample.shape[1])
    is_uneven = False
    for column, values in enumerate(sample.T):
        distances = np.sort(np.diff(np.unique(values)))
        if 0 < len(distances) < len(values) - 1:
            # The least distance would be that to a filled-in mean, or a rounding error.
            steps[column] = distances[len(distances) // 4]
            is_uneven |= distances[-1] > _UNEVEN * steps[column]
    is_grid = steps.any() and (is_uneven or len(np.unique(sample, axis=0)) > _FEW_POINTS)
    return steps * is_grid


def _dependent_columns(sample: Array, steps: Array, spreads: Array) -> Array:
    """Return columns that are linear in the others, which are those with the coarsest grids."""
    varying = np.flatnonzero(spreads)
    if len(varying) < 2:
        return varying[:0]
    centered = (sample - sample.mean(axis=0))[:, varying]
    lengths = 1e-3 + steps[varying] / spreads[varying]  # pivoting takes long columns first
    scaled = centered * (lengths / np.linalg.norm(centered, axis=0))
    triangle, order = scipy.linalg.qr(scaled, mode="r", pivoting=True)
    unexplained = np.abs(np.diag(triangle))
    rank = np.count_nonzero(unexplained > _DEPENDENT * lengths[order[: len(unexplained)]])
    dependent: Array = varying[order[rank:] if len(sample) >= _ROWS_PER_COLUMN * rank else []]
    return dependent
