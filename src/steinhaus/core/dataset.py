"""Rows in memory with their weights."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex, TypeVar

import numpy as np

from steinhaus.base.arrays import MAX_MAGNITUDE, Array, Matrix
from steinhaus.base.errors import InputError
from steinhaus.base.scratch import read_only
from steinhaus.base.sparse import new_csr
from steinhaus.base.threads import default_thread_count, run_spans
from steinhaus.base.tuning import DEFAULT_MEMORY, ENCODE_WORK
from steinhaus.core.layouts import N_TERMS, Codes, Csr, read_only_csr
from steinhaus.core.means.sums import RUN, UNIT
from steinhaus.core.scoring.encode import encode_rows
from steinhaus.core.scoring.scores import MAX_PRODUCTS
from steinhaus.core.scoring.workspace import new_codes
from steinhaus.core.units import DataSummary, Units, WeightSummary
from steinhaus.jit import simd
from steinhaus.jit.compiler import kernel
from steinhaus.jit.cpu import LANES
from steinhaus.jit.simd import splat, where

T = TypeVar("T")

MAX_ROWS = 2**31 - 2**16
_UNWEIGHTED = np.empty(0)


class NotFiniteError(InputError):
    """Some value is NaN or infinite. Callers that know the columns' names say where."""


@kernel
def magnitudes(values: Array, start: int, stop: int) -> tuple[float, float]:
    """Return the largest magnitude (NaN unless all are finite) and the smallest above zero."""
    largest = nan_check = splat(values.dtype.type(0), LANES)
    smallest = largest + np.inf
    for first in range(start, stop, LANES):
        sizes = simd.absolute(simd.load_first(values, first, LANES, min(LANES, stop - first)))
        nan_check = nan_check + sizes * 0
        largest = simd.maximum(sizes, largest)
        smallest = simd.minimum(where(sizes > 0, sizes, np.inf), smallest)
    return simd.lane_max(largest) + simd.lane_sum(nan_check), simd.lane_min(smallest)


def measure_magnitudes(values: Array, n_threads: int = 1) -> tuple[float, float]:
    """Return the largest magnitude, and the smallest above zero."""
    flat = read_only(values.reshape(-1))
    found = run_spans(
        lambda start, stop, _: magnitudes(flat, start, stop),
        len(flat),
        8 * len(flat),
        n_threads,
    )
    if not all(math.isfinite(largest) for largest, _ in found):
        raise NotFiniteError("Input contains NaN or infinity.")
    largest = max(largest for largest, _ in found)
    if largest > MAX_MAGNITUDE:
        raise InputError(
            f"A value of size {largest:.3g} is too large: its squared distances exceed float64. "
            f"Rescale the data to below {MAX_MAGNITUDE:g}."
        )
    return largest, min(smallest for _, smallest in found)


def check_size(n_rows: int, longest_row: int) -> None:
    if n_rows > MAX_ROWS or longest_row > MAX_PRODUCTS:
        raise InputError(
            f"Data in memory may have {MAX_ROWS:,} rows of {MAX_PRODUCTS:,} values each, "
            f"not {n_rows:,} of {longest_row:,}."
        )


class Dataset(Units):
    """Float32 or float64 rows: a C-contiguous array, or canonical CSR. They are never copied.

    Parameters
    ----------
    also_cover : array, optional
        Further points that the frame must hold, such as given centres.
    scan : bool
        If False the rows are not read and the frame fits `also_cover` alone. That is enough to
        label rows, but not to sum them or to measure costs.
    on_sphere : bool
        Whether the rows have unit length and their centres must too.
    """

    #: Where these rows begin, if they are a block of more.
    first_row = 0

    def __init__(
        self,
        matrix: Matrix,
        weights: Array | None = None,
        *,
        n_threads: int | None = None,
        memory: int = DEFAULT_MEMORY,
        also_cover: Array | None = None,
        scan: bool = True,
        on_sphere: bool = False,
    ) -> None:
        n_threads = n_threads or default_thread_count()
        n_rows, n_columns = matrix.shape
        if isinstance(matrix, np.ndarray):
            values = matrix
            longest_row = n_columns
            sample = matrix if scan else also_cover
        else:
            values = matrix.data
            longest_row = int(np.diff(matrix.indptr).max())
            sample = None
        check_size(n_rows, longest_row)
        largest, smallest = measure_magnitudes(values, n_threads) if scan else (0.0, 0.0)
        if also_cover is not None:
            largest = max(largest, measure_magnitudes(also_cover)[0])
        weight_summary = None if weights is None else WeightSummary.of(weights)
        shape = n_rows, n_columns, matrix.dtype, longest_row
        summary = DataSummary(*shape, largest, smallest, sample, weight_summary, on_sphere)
        super().__init__(summary, n_threads, memory)
        self._hold(matrix, weights, keeps_codes=scan)

    def _hold(self, matrix: Matrix, weights: Array | None, keeps_codes: bool) -> None:
        self.matrix: Any = matrix
        self.rows: Any = (
            read_only(matrix) if isinstance(matrix, np.ndarray) else read_only_csr(matrix)
        )
        self.given_weights = weights
        self.n_rows = matrix.shape[0]
        self.is_sparse = not isinstance(matrix, np.ndarray)
        self._keeps_codes = keeps_codes
        self._codes: Codes | None = None
        if not isinstance(matrix, np.ndarray):
            self.row_work = 4 * matrix.nnz / self.n_rows + 8
        self.weights = _UNWEIGHTED if weights is None else np.ldexp(weights, -self.weight_exponent)

    def weigh(self, per_row: Array) -> Array:
        return per_row * self.weights if len(self.weights) else per_row

    def over_rows(
        self, task: Callable[[int, int, int], T], row_work: float, worst: float = 0
    ) -> list[T]:
        """Call `task(start, stop, thread)` on spans of rows, given the work that one row takes."""
        n_rows = self.n_rows
        return run_spans(task, n_rows, n_rows * row_work, self.n_threads, RUN, n_rows * worst)

    def points(self, rows: Array | slice | Sequence[SupportsIndex]) -> Array:
        """Return some rows as a dense array."""
        return self.matrix[rows].toarray() if self.is_sparse else self.matrix[rows]

    def covering(self, points: Array) -> "Dataset":
        """Return these rows in a frame that also holds the points."""
        if measure_magnitudes(points)[0] * self.frame.scale < 2 * UNIT:
            return self
        return self.subset(slice(None), points)

    def subset(self, rows: Array | slice, also_cover: Array | None = None) -> "Dataset":
        """Return some of the rows, in a frame of their own."""
        weights = None if self.given_weights is None else self.given_weights[rows]
        return Dataset(
            self.matrix[rows],
            weights,
            n_threads=self.n_threads,
            memory=self.memory,
            also_cover=also_cover,
            on_sphere=self.on_sphere,
        )

    def within_frame(self, matrix: Matrix) -> "Dataset":
        """Return points that this frame holds as unweighted rows in it, without reading them."""
        if self.is_sparse and isinstance(matrix, np.ndarray):
            matrix = new_csr(matrix)
        other = copy.copy(self)
        other._hold(matrix, None, keeps_codes=False)
        return other

    def read_once(self) -> "Dataset":
        """Return these rows for a single pass, for which keeping their codes would not pay."""
        other = copy.copy(self)
        other._keeps_codes = False
        return other

    def screen_codes(self, n_words: int) -> Codes:
        """Return the rows as the screen's integers, unless they are read once or too large."""
        if self._codes is None:
            size = 4 * self.n_rows * (n_words + N_TERMS)
            limit = min(self.memory / 2, self.matrix.nbytes / 4 + 2**25)
            kept = self._keeps_codes and size <= limit
            codes = new_codes(self.n_rows * kept, n_words, np.int32)
            if kept:
                self.memory -= size
                self.over_rows(
                    lambda start, stop, _: encode_rows(
                        self.rows, np.arange(start, stop), self.frame, codes
                    ),
                    ENCODE_WORK * self.row_work,
                )
            self._codes = codes
        return self._codes


def as_csr(points: Array) -> Csr:
    # Several times as fast as SciPy, which searches a table of floats and not a flat mask.
    places = np.flatnonzero(points != 0)
    starts = places.searchsorted(np.arange(len(points) + 1) * points.shape[1])
    parts = points.ravel()[places], (places % points.shape[1]).astype(np.int32), starts
    return Csr(*map(read_only, parts))
