"""Rows in memory with their weights, and the units in which the engine measures them."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import scipy.sparse

from steinhaus.engine.scratch import aligned_zeros, new_codes, read_only, round_up
from steinhaus.engine.threads import default_thread_count, run_spans
from steinhaus.kernels.cpu import WIDTH
from steinhaus.kernels.encode import encode_rows
from steinhaus.kernels.layouts import N_TERMS, Array, Codes, Csr, Frame
from steinhaus.kernels.scores import MAX_PRODUCTS, tolerance_for
from steinhaus.kernels.sums import RUN, UNIT
from steinhaus.kernels.survey import magnitudes

T = TypeVar("T")

DEFAULT_MEMORY = 512 * 2**20
MAX_ROWS = 2**31 - 2**16
#: Beyond this, the square of a difference overflows float64.
MAX_MAGNITUDE = 1e153
_ORIGIN_SAMPLE = 256
_UNWEIGHTED = np.empty(0)


class NotFiniteError(ValueError):
    """Some value is NaN or infinite. Callers that know the columns' names say where."""


def measure_magnitudes(values: Array, n_threads: int = 1) -> tuple[float, float]:
    """The largest magnitude, and the smallest above zero."""
    flat = read_only(values.reshape(-1))
    found = run_spans(
        lambda start, stop, _: magnitudes(flat, start, stop), len(flat), 8 * len(flat), n_threads
    )
    if not all(math.isfinite(largest) for largest, _ in found):
        raise NotFiniteError("Input contains NaN or infinity.")
    largest = max(largest for largest, _ in found)
    if largest > MAX_MAGNITUDE:
        raise ValueError(
            f"A value of size {largest:.3g} is too large: its squared distances exceed float64. "
            f"Rescale the data to below {MAX_MAGNITUDE:g}."
        )
    return largest, min(smallest for _, smallest in found)


def _typical_point(points: Array, scale: float) -> Array:
    """The mean of a sample without its outliers. Only speed depends on it."""
    sample = np.multiply(points[:: len(points) // _ORIGIN_SAMPLE + 1], scale, dtype=np.float64)
    mean = np.add.reduce(sample) / len(sample)
    spread = np.add.reduce(np.square(sample - mean), axis=1)
    ranked = np.sort(spread)
    limit = 16 * ranked[len(ranked) // 2]
    return mean if ranked[-1] <= limit else sample[spread <= limit].mean(axis=0)


class Dataset:
    """Float32 or float64 rows: a C-contiguous array, or canonical CSR. They are never copied.

    Kernels measure in a frame whose scale, a power of two, brings the largest value near 2^30, and
    weights are scaled to at most 1. `true_cost` converts back.

    Parameters
    ----------
    also_cover : array, optional
        Further points that the frame must hold, such as given centres.
    survey : bool
        If False the rows are not read and the frame fits `also_cover` alone. That is enough to
        label rows, but not to sum them or to measure costs.
    on_sphere : bool
        Whether the rows have unit length and their centres must too. True costs are then halved,
        which makes them cosine distances.
    """

    def __init__(
        self,
        matrix: Any,
        weights: Array | None = None,
        *,
        n_threads: int | None = None,
        memory: int = DEFAULT_MEMORY,
        also_cover: Any = None,
        survey: bool = True,
        on_sphere: bool = False,
    ) -> None:
        self.matrix, self.given_weights, self.memory = matrix, weights, memory
        self.n_rows, self.n_columns = matrix.shape
        self.dtype, self._surveyed, self.on_sphere = matrix.dtype, survey, on_sphere
        self._codes: Codes | None = None
        self.n_threads = n_threads or default_thread_count()
        self.is_sparse = not isinstance(matrix, np.ndarray)
        self.rows: Any
        if self.is_sparse:
            self.rows = Csr(*map(read_only, (matrix.data, matrix.indices, matrix.indptr)))
            longest_row = int(np.diff(matrix.indptr).max())
        else:
            self.rows, longest_row = read_only(matrix), self.n_columns
        if self.n_rows > MAX_ROWS or longest_row > MAX_PRODUCTS:
            raise ValueError(
                f"Data in memory may have {MAX_ROWS:,} rows of {MAX_PRODUCTS:,} values each, "
                f"not {self.n_rows:,} of {longest_row:,}."
            )
        #: What one row costs to read, in multiply-adds.
        self.row_work = 4 * matrix.nnz / self.n_rows + 8 if self.is_sparse else self.n_columns + 8

        values = matrix.data if self.is_sparse else matrix
        largest, self.smallest = (
            measure_magnitudes(values, self.n_threads) if survey else (0.0, 0.0)
        )
        if also_cover is not None:
            largest = max(largest, measure_magnitudes(also_cover)[0])
        exponent = min(1 - math.frexp(largest / UNIT)[1], 126 if self.dtype == np.float32 else 1000)
        scale = math.ldexp(1, exponent)
        origin = aligned_zeros(
            (0 if self.is_sparse else round_up(self.n_columns, WIDTH),), self.dtype
        )
        if not self.is_sparse:
            origin[: self.n_columns] = _typical_point(matrix if survey else also_cover, scale)
        self.frame = Frame(origin, scale, tolerance_for(longest_row))
        #: Squared distances below this are mere rounding, from the scaling to unit length.
        self.noise = (
            ((2 * float(np.finfo(self.dtype).eps) + 1e-14) * scale) ** 2 if on_sphere else 0.0
        )

        self._weight_exponent = 0 if weights is None else math.frexp(weights.max())[1]
        self.weights = _UNWEIGHTED if weights is None else np.ldexp(weights, -self._weight_exponent)
        self.total_weight = self.n_rows if weights is None else float(self.weights.sum())

    def true_cost(self, cost: float) -> float:
        """A weighted sum of squared distances in the data's own units."""
        exponent = self._weight_exponent - 2 * (math.frexp(self.frame.scale)[1] - 1)
        try:
            return math.ldexp(cost, exponent - self.on_sphere)
        except OverflowError:
            raise ValueError(
                "The inertia exceeds float64. Rescale the data or the weights."
            ) from None

    def true_weights(self, weights: Array) -> Array:
        return np.ldexp(weights, self._weight_exponent)

    def weigh(self, per_row: Array) -> Array:
        return per_row * self.weights if len(self.weights) else per_row

    def over_rows(
        self, task: Callable[[int, int, int], T], row_work: float, worst: float = 0
    ) -> list[T]:
        """Call `task(start, stop, thread)` on spans of rows, given the work that one row takes."""
        n_rows = self.n_rows
        return run_spans(task, n_rows, n_rows * row_work, self.n_threads, RUN, n_rows * worst)

    def points(self, rows: Any) -> Array:
        """Some rows as a dense array."""
        return self.matrix[rows].toarray() if self.is_sparse else self.matrix[rows]

    def covering(self, points: Array) -> "Dataset":
        """These rows in a frame that also holds the points."""
        if measure_magnitudes(points)[0] * self.frame.scale < 2 * UNIT:
            return self
        return self.subset(slice(None), points)

    def subset(self, rows: Array | slice, also_cover: Array | None = None) -> "Dataset":
        """Some of the rows, in a frame of its own."""
        weights = None if self.given_weights is None else self.given_weights[rows]
        return Dataset(
            self.matrix[rows],
            weights,
            n_threads=self.n_threads,
            memory=self.memory,
            also_cover=also_cover,
            on_sphere=self.on_sphere,
        )

    def screen_codes(self, n_words: int) -> Codes:
        """The rows as the screen's integers; none if they are read just once or take too much."""
        if self._codes is None:
            size = 4 * self.n_rows * (n_words + N_TERMS)
            kept = self._surveyed and size <= min(self.memory / 2, self.matrix.nbytes / 4 + 2**25)
            codes = new_codes(self.n_rows * kept, n_words, np.int32)
            if kept:
                self.memory -= size
                self.over_rows(
                    lambda start, stop, _: encode_rows(
                        self.rows, np.arange(start, stop), self.frame, codes
                    ),
                    20 * self.row_work,
                )
            self._codes = codes
        return self._codes

    @functools.cached_property
    def rounders(self) -> Array:
        """The places at which `kernels.sums` cuts values, down to the lowest bit that occurs."""
        digits = np.finfo(self.dtype).nmant + 1
        top = math.frexp(UNIT)[1]
        lowest = math.frexp(min(self.smallest * self.frame.scale, UNIT))[1] - digits
        if self.given_weights is not None:
            if np.array_equal(self.given_weights, np.rint(self.given_weights)):
                lowest -= self._weight_exponent
            else:
                lowest += math.frexp(self.weights[self.weights > 0].min())[1] - 53
        # Each row adds a product and its rounding error. Limbs end where squares underflow.
        per_limb = 51 - self.n_rows.bit_length()
        n_limbs = -(-(top - max(lowest, -640)) // per_limb)
        return np.array([math.ldexp(1.5, 52 + top - per_limb * (i + 1)) for i in range(n_limbs)])


def as_csr(points: Array) -> Csr:
    matrix = scipy.sparse.csr_array(points)
    return Csr(*map(read_only, (matrix.data, matrix.indices, matrix.indptr)))
