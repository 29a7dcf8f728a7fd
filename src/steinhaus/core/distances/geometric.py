"""Euclidean, squared Euclidean, Manhattan and cosine distances, for dense and sparse rows."""

import math

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array

from steinhaus.base.arrays import Array, Matrix
from steinhaus.base.scratch import aligned_zeros, read_only
from steinhaus.core.dataset import measure_magnitudes
from steinhaus.core.distances import kernels
from steinhaus.core.distances.base import Distances, Filler, as_panels, padded
from steinhaus.core.layouts import read_only_csr
from steinhaus.jit.cpu import WIDTH

KINDS: dict[str, int] = {
    "euclidean": kernels.EUCLIDEAN,
    "l2": kernels.EUCLIDEAN,
    "sqeuclidean": kernels.SQUARED,
    "manhattan": kernels.MANHATTAN,
    "cityblock": kernels.MANHATTAN,
    "l1": kernels.MANHATTAN,
    "cosine": kernels.SQUARED,
}

# With the largest value near 2^480, no sum of squares overflows and few differences underflow.
_TOP_EXPONENT = 480


def largest_magnitude(matrix: Matrix) -> float:
    """Return the largest magnitude, and refuse values that are not finite."""
    return measure_magnitudes(matrix if isinstance(matrix, np.ndarray) else matrix.data)[0]


def geometric_distances(
    name: str, rows: Matrix, targets: Matrix, n_threads: int, zoom: float = 1.0
) -> Distances:
    """Return distances by a name in `KINDS`. The targets are taken in the layout of the rows.

    They are those of the points times `zoom`, a power of two.
    """
    is_sparse = scipy.sparse.issparse(rows)
    is_square = targets is rows
    largest = max(map(largest_magnitude, [rows] if is_square else [rows, targets]))
    if is_sparse and not is_square:
        targets = csr_array(targets)
    if name == "cosine":
        rows = _on_sphere(rows)
        largest = 1.0
        targets = rows if is_square else _on_sphere(targets)
    scale = math.ldexp(1, min(_TOP_EXPONENT - math.frexp(largest)[1], 1000))
    layout = _Sparse if is_sparse else _Dense
    return layout(rows, targets, n_threads, KINDS[name], scale, zoom / scale)


def _on_sphere(matrix: Matrix) -> Matrix:
    """Return points whose squared distances are the cosine distances. 1 - cos would cancel.

    Rows of zeros point along an extra axis, so they are at 1 from all others and 0 from each other.
    """
    radius = math.sqrt(0.5)
    if isinstance(matrix, np.ndarray):
        points = np.zeros((len(matrix), matrix.shape[1] + 1))
        points[:, :-1] = matrix
        peaks = np.maximum(matrix.max(axis=1), -matrix.min(axis=1))
        points[:, -1] = peaks == 0
        points /= np.where(peaks == 0, 1, peaks)[:, None]
        points *= radius / np.sqrt(np.einsum("ij,ij->i", points, points))[:, None]
        return points
    is_zero = abs(matrix).max(axis=1).toarray().reshape(-1, 1) == 0
    extended = scipy.sparse.hstack([matrix, csr_array(is_zero)], "csr", np.float64)
    extended.sort_indices()
    values = extended.data
    starts = extended.indptr[:-1]
    lengths = np.diff(extended.indptr)
    values /= np.maximum.reduceat(np.abs(values), starts).repeat(lengths)
    values *= (radius / np.sqrt(np.add.reduceat(values * values, starts))).repeat(lengths)
    return extended


class _Dense(Distances):
    is_symmetric = True

    def __init__(
        self, rows: Array, targets: Array, n_threads: int, kind: int, scale: float, unit: float
    ):
        super().__init__(read_only(rows), targets, n_threads, 2 * rows.shape[1] + 24)
        self.kind = kind
        self.scale, self.unit = scale, unit

    def toward(self, targets: Array) -> Filler:
        panels = as_panels(self.targets[targets], self.scale)

        def fill(rows: Array, out: Array) -> None:
            tile = np.empty((kernels.TILE_ROWS, padded(self.rows.shape[1])))
            kernels.dense_distances(
                self.rows, rows, self.scale, self.unit, panels, self.kind, tile, out
            )

        return fill


class _Sparse(Distances):
    def __init__(
        self,
        rows: csr_array,
        targets: csr_array,
        n_threads: int,
        kind: int,
        scale: float,
        unit: float,
    ):
        super().__init__(rows, targets, n_threads, 8 * rows.nnz / rows.shape[0] + 32)
        self.kind = kind
        self.scale, self.unit = scale, unit
        self.batch = 64
        self._csr = read_only_csr(rows)

    def toward(self, targets: Array) -> Filler:
        points = self.targets[targets]
        # Only columns in use get a slot. The others share slot 0, which holds zeros.
        columns, places = np.unique(points.indices, return_inverse=True)
        slots = np.zeros(points.shape[1], np.int32)
        slots[columns] = np.arange(1, len(columns) + 1)
        owners = np.arange(len(targets)).repeat(np.diff(points.indptr))
        values = points.data.astype(np.float64) * self.scale
        width = padded(len(targets))
        panels = aligned_zeros((width // WIDTH, len(columns) + 1, WIDTH), np.float64)
        panels[owners // WIDTH, places + 1, owners % WIDTH] = values
        terms = np.abs(values) if self.kind == kernels.MANHATTAN else values * values
        norms = np.bincount(owners, terms, width).astype(np.float64)
        stored = read_only_csr(points)
        return lambda rows, out: kernels.sparse_distances(
            self._csr, rows, self.scale, self.unit, stored, slots, panels, norms, self.kind, out
        )
