"""`CenterIndex`: exact search among fixed centres."""

from typing import NoReturn

import numpy as np

from steinhaus.base.arrays import Array, Matrix, MatrixLike
from steinhaus.base.checks import check_choice, check_integer, check_threads
from steinhaus.base.errors import InputError
from steinhaus.base.public import public
from steinhaus.base.sparse import issparse, new_csr
from steinhaus.core.backends import BACKENDS, backend_of
from steinhaus.core.dataset import NotFiniteError
from steinhaus.core.matrices import canonical_csr, in_either_order, in_row_order, refuse_bad_values
from steinhaus.core.serving.prepared import PreparedCenters
from steinhaus.core.sphere import unit_rows
from steinhaus.core.vectors import as_numpy, column_names

_FLOATS = np.dtype(np.float32), np.dtype(np.float64)


def _as_floats(X: MatrixLike, name: str) -> Array:
    """Return vectors as an array of float32 or float64, in row or in column order."""
    if type(X) is not np.ndarray and (place := backend_of(X)) in ("file", "dask"):
        raise InputError(f"{name} is {BACKENDS[place]}, but it must be in memory. Load it first.")
    rows = as_numpy(X)
    if rows.ndim != 2:
        raise InputError(
            f"{name} has shape {rows.shape}, but it needs a row for each vector. "
            "For one vector, use .reshape(1, -1)."
        )
    if rows.dtype in _FLOATS:
        return in_either_order(rows)
    if rows.dtype.kind not in "biuf":
        raise InputError(f"{name} holds values of type {rows.dtype}, which are not real numbers.")
    is_narrow = rows.dtype.kind == "f" and rows.itemsize <= 4
    return rows.astype(np.float32 if is_narrow else np.float64, order="C")


def _as_csr(X: MatrixLike) -> Matrix:
    """Return sparse rows as canonical CSR of float32 or float64."""
    rows = new_csr(X)
    if rows.ndim != 2:
        raise InputError(f"X has shape {rows.shape}. For one vector, use .reshape(1, -1).")
    values = _as_floats(rows.data[None], "X")[0]
    return canonical_csr(new_csr((values, rows.indices, rows.indptr), shape=rows.shape))


def _refuse_bad_values(X: MatrixLike, matrix: Matrix, error: NotFiniteError) -> NoReturn:
    refuse_bad_values(matrix, column_names(X))
    raise InputError(str(error)) from None


@public
class CenterIndex:
    """Centres that are prepared once, to find the nearest ones for new rows, exactly.

    The index keeps a copy of the centres. Threads may share it, and it can be pickled.

    Parameters
    ----------
    centers : array of shape (n_centers, n_columns)
    metric : "euclidean" or "cosine"
        The cosine distance is one minus the cosine. Under it no centre may be zero, and a row of
        zeros is at distance 1 from every centre.
    n_threads : int, optional
        The most threads for one call; by default one for each core.

    Examples
    --------
    >>> import steinhaus as sh
    >>> index = sh.CenterIndex([[0, 0], [3, 4], [6, 8]])
    >>> index.predict([[1, 0], [5, 8]]).tolist()
    [0, 2]
    >>> distances, labels = index.nearest([[6, 8]], 2)
    >>> distances.tolist(), labels.tolist()
    ([[0.0, 5.0]], [[2, 1]])
    """

    def __init__(
        self, centers: MatrixLike, metric: str = "euclidean", *, n_threads: int | None = None
    ) -> None:
        on_sphere = check_choice("metric", metric, ("euclidean", "cosine")) == "cosine"
        values = _as_floats(centers.toarray() if issparse(centers) else centers, "centers")  # type: ignore[union-attr]
        values = in_row_order(values)
        if not values.size:
            raise InputError(f"centers has shape {values.shape}, but it needs rows and columns.")
        if not (is_finite := np.isfinite(values).all(axis=1)).all():
            raise InputError(f"Centre {is_finite.argmin()} contains NaN or infinity. Drop it.")
        if on_sphere:
            values, is_zero = unit_rows(values)
            if is_zero.any():
                raise InputError(f"Centre {is_zero.argmax()} is zero: it has no direction.")
        self.__setstate__((values, on_sphere, check_threads(n_threads)))

    # The prepared forms suit this processor only, so a pickle leaves them out.
    def __getstate__(self) -> tuple[Array, bool, int | None]:
        return self.centers, self._prepared.on_sphere, self._n_threads

    def __setstate__(self, state: tuple[Array, bool, int | None]) -> None:
        values, on_sphere, self._n_threads = state
        self._prepared = PreparedCenters(values, on_sphere)

    @property
    def centers(self) -> Array:
        """The centres, read-only. Under the cosine distance they have unit length."""
        return self._prepared.values

    @property
    def metric(self) -> str:
        """The name of the distance."""
        return "cosine" if self._prepared.on_sphere else "euclidean"

    def __repr__(self) -> str:
        return f"CenterIndex(<centers of shape {self.centers.shape}>, metric={self.metric!r})"

    def predict(self, X: MatrixLike) -> Array:
        """Return the index of each row's nearest centre; in a tie, the lowest one."""
        matrix = self._check_rows(X)
        if not matrix.shape[0]:
            return np.empty(0, np.int32)
        try:
            return self._prepared.predict(matrix, self._n_threads)
        except NotFiniteError as error:
            _refuse_bad_values(X, matrix, error)

    def nearest(self, X: MatrixLike, n: int) -> tuple[Array, Array]:
        """Return `(distances, labels)` of each row's n nearest centres, of shape (n_rows, n).

        The nearest comes first, and of equally near ones the lowest index. The distances are not
        squared, and are float32 if both X and the centres are.
        """
        matrix, n = self._check_rows(X), check_integer("n", n, 1, len(self.centers))
        if not matrix.shape[0]:
            dtype = np.promote_types(matrix.dtype, self.centers.dtype)
            return np.empty((0, n), dtype), np.empty((0, n), np.int32)
        try:
            return self._prepared.nearest(matrix, n, self._n_threads)
        except NotFiniteError as error:
            _refuse_bad_values(X, matrix, error)

    def _check_rows(self, X: MatrixLike) -> Matrix:
        is_sparse = type(X) is not np.ndarray and issparse(X)
        matrix = _as_csr(X) if is_sparse else _as_floats(X, "X")
        if matrix.shape[1] != (n_columns := self._prepared.values.shape[1]):
            raise InputError(f"X has {matrix.shape[1]} columns, but the centres have {n_columns}.")
        return matrix
