"""Euclidean, squared Euclidean, Manhattan and cosine distances, for dense and sparse rows."""

import math

import numpy as np
import scipy.sparse
from scipy.sparse import csr_array

from steinhaus.base.arrays import Array, Matrix
from steinhaus.base.scratch import aligned_zeros, read_only, round_up
from steinhaus.base.threads import run_spans
from steinhaus.core.dataset import measure_magnitudes
from steinhaus.core.distances import kernels, sparse_kernels
from steinhaus.core.distances.base import (
    Distances,
    Filler,
    Ranking,
    aligned_empty,
    as_panels,
    padded,
)
from steinhaus.core.distances.ranking import rank_dense
from steinhaus.core.distances.rough import RoughDistances
from steinhaus.core.layouts import Csr, read_only_csr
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
# From here on, float32 repays rounding the rows and checking the result.
_ROUGH_COLUMNS, _ROUGH_WORK = 48, 2e7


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
    elif not is_square:
        targets = np.ascontiguousarray(targets)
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
        super().__init__(read_only(rows), read_only(targets), n_threads, 2 * rows.shape[1] + 24)
        self.kind = kind
        self.scale, self.unit = scale, unit

    def rough(self) -> Distances:
        n_rows, n_columns = self.rows.shape
        is_large = n_columns >= _ROUGH_COLUMNS and n_rows**2 * n_columns >= _ROUGH_WORK
        if not is_large or not 2.0**-900 < self.unit < 2.0**-100:
            return self
        return RoughDistances(self.rows, self.n_threads, self.kind, self.scale, self.unit)

    def toward(self, targets: Array) -> Filler:
        panels = as_panels(self.targets, targets, self.scale)

        def fill(rows: Array, out: Array) -> None:
            tile = np.empty((kernels.TILE_ROWS, padded(self.rows.shape[1])))
            kernels.dense_distances(
                self.rows, rows, self.scale, self.unit, panels, self.kind, tile, out
            )

        return fill

    def rank(self, rows: Array, targets: Array, places: Array, ranking: Ranking) -> None:
        count, n_columns = len(targets), self.rows.shape[1]
        points = np.zeros((round_up(count, kernels.TILE_ROWS), n_columns))
        points[:count] = self.targets[targets]
        points *= self.scale
        fixed = self.scale, self.unit, points, count, self.kind

        def rank_span(start: int, stop: int, _: int) -> None:
            span, scratch = slice(start, stop), aligned_empty((n_columns + 4, WIDTH))
            rank_dense(self.rows, rows[span], *fixed, scratch, places[span], *ranking)

        work = len(rows) * (count + 8) * self.pair_work
        run_spans(rank_span, len(rows), work, self.n_threads, WIDTH)


class _Sparse(Distances):
    is_symmetric = True

    def __init__(
        self,
        rows: csr_array,
        targets: csr_array,
        n_threads: int,
        kind: int,
        scale: float,
        unit: float,
    ):
        super().__init__(rows, targets, n_threads, 4 * rows.nnz / rows.shape[0] + 32)
        self.kind = kind
        self.scale, self.unit = scale, unit
        self.batch = 64
        self._csr = read_only_csr(rows)
        self._norms = self._norms_of(self._csr)
        self.aim_at(targets)

    def aim_at(self, targets: Matrix) -> None:
        self.targets = targets if targets is self.rows else csr_array(targets)
        self._points = read_only_csr(self.targets)
        self._target_norms = self._norms if targets is self.rows else self._norms_of(self._points)

    def _norms_of(self, points: Csr) -> Array:
        norms = np.empty(len(points.indptr) - 1)
        sparse_kernels.sum_terms(points, self.scale, self.kind, norms)
        return norms

    def toward(self, targets: Array) -> Filler:
        points, slots = self._points, np.zeros(self.rows.shape[1], np.int32)
        count = sparse_kernels.spread_targets(
            points, targets, self.scale, slots, np.empty((0, 0, 0))
        )
        norms = np.zeros(padded(len(targets)))
        norms[: len(targets)] = self._target_norms[targets]
        panels = aligned_zeros((len(norms) // WIDTH, count + 1, WIDTH), np.float64)
        sparse_kernels.spread_targets(points, targets, self.scale, slots, panels)
        at = sparse_kernels.SparseTargets(
            points, targets, slots, panels, norms, self.scale, self.kind
        )
        return lambda rows, out: sparse_kernels.sparse_distances(
            self._csr, self._norms, rows, at, self.unit, out
        )
