"""Distances that come from elsewhere: SciPy, scikit-learn, a function, or the user's own matrix."""

import functools
from collections.abc import Callable

import numpy as np
import scipy.sparse

from steinhaus.base.arrays import Array, Matrix
from steinhaus.base.errors import InputError, option
from steinhaus.base.scratch import read_only
from steinhaus.base.threads import run_spans
from steinhaus.core.dataset import NotFiniteError
from steinhaus.core.distances.base import Distances, Filler, Ranking, padded
from steinhaus.core.distances.kernels import given_distances
from steinhaus.core.distances.ranking import rank_given
from steinhaus.jit.cpu import WIDTH

# SciPy's formulas for these are only right for truth values.
_ON_TRUTH_VALUES = "dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule"
_FROM_SKLEARN = "haversine", "nan_euclidean"
NAMES: tuple[str, ...] = (
    *("braycurtis", "canberra", "chebyshev", "correlation", "hamming", "jensenshannon"),
    *("mahalanobis", "matching", "minkowski", "seuclidean", *_ON_TRUTH_VALUES, *_FROM_SKLEARN),
)
_DENSE_VALUES = 2**20


def as_dense(matrix: Matrix) -> Array:
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray(), np.float64)


class LibraryDistances(Distances):
    """Distances by a name in `NAMES`, or by a function of two rows.

    Sparse rows become dense block by block. `origin` is subtracted from all rows first.
    """

    def __init__(
        self,
        metric: str | Callable[..., float],
        params: dict[str, object],
        rows: Matrix,
        targets: Matrix,
        n_threads: int,
        origin: Array | None = None,
    ) -> None:
        # A user's function may not be safe on threads, and would hold the GIL anyway.
        n_threads, pair_work = (1, 1e5) if callable(metric) else (n_threads, 100 * rows.shape[1])
        super().__init__(rows, targets, n_threads, pair_work)
        self._metric = metric
        self._origin = origin
        # Imported here, because they would slow the start of every fit.
        if not callable(metric) and metric in _FROM_SKLEARN:
            from sklearn.metrics import pairwise

            self._measure = functools.partial(getattr(pairwise, f"{metric}_distances"), **params)
        else:
            from scipy.spatial.distance import cdist

            self._measure = functools.partial(cdist, metric=metric, **params)

    def _points(self, matrix: Matrix) -> Array:
        points = as_dense(matrix)
        if self._metric in _ON_TRUTH_VALUES:
            return points.astype(bool)
        return points if self._origin is None else points - self._origin

    def toward(self, targets: Array) -> Filler:
        points = self._points(self.targets[targets])
        step = _DENSE_VALUES // self.rows.shape[1] + 1

        def fill(rows: Array, out: Array) -> None:
            out[:, len(targets) :] = 0
            for start in range(0, len(rows), step):
                span = slice(start, start + step)
                block = self._points(self.rows[rows[span]])
                out[span, : len(targets)] = self._measure(block, points)
            if not (is_usable := (out > -1e-9) & (out < np.inf)).all():
                row, target = np.unravel_index(is_usable.argmin(), out.shape)
                name = getattr(self._metric, "__name__", self._metric)
                raise InputError(
                    f"{option('metric', name)} gives {out[row, target]} from row {rows[row]} to "
                    f"row {targets[target]}. Distances must be finite and not negative."
                )
            np.maximum(out, 0, out=out)

        return fill


class GivenDistances(Distances):
    """`matrix[row, target]` is the distance, or `matrix[target, row]`. It is never copied whole."""

    def __init__(self, matrix: Array, n_threads: int, transposed: bool = False) -> None:
        super().__init__(read_only(matrix), matrix, n_threads, 40)
        self.batch, self.transposed = 256, transposed

    def toward(self, targets: Array) -> Filler:
        columns = np.zeros(padded(len(targets)), np.intp)
        columns[: len(targets)] = targets
        return lambda rows, out: given_distances(self.rows, self.transposed, rows, columns, out)

    def rank(self, rows: Array, targets: Array, places: Array, ranking: Ranking) -> None:
        def rank_span(start: int, stop: int, _: int) -> None:
            span, fixed = slice(start, stop), (targets, np.empty((4, WIDTH)))
            rank_given(self.rows, self.transposed, rows[span], *fixed, places[span], *ranking)

        run_spans(rank_span, len(rows), len(rows) * len(targets) * self.pair_work, self.n_threads)


def check_given(matrix: Matrix) -> None:
    if scipy.sparse.issparse(matrix):
        raise InputError(
            f"{option('metric', 'precomputed')} takes a dense matrix: a sparse one would put the "
            "pairs that it leaves out at distance 0."
        )
    if not np.isfinite(largest := float(matrix.max())):
        raise NotFiniteError("Input contains NaN or infinity.")
    if not np.isfinite(4 * len(matrix) * largest):
        raise InputError(f"Sums of distances as large as {largest:.3g} exceed float64. Rescale X.")
    if matrix.min() < 0:
        row, column = np.unravel_index(matrix.argmin(), matrix.shape)
        raise InputError(
            f"Negative values in data: X is {matrix[row, column]} in row {row}, column {column}, "
            f"but with {option('metric', 'precomputed')} it must hold distances."
        )
