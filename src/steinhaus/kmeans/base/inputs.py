"""The checks of an estimator's input. Those that the metrics need too are in `core.inputs`."""

from collections.abc import Callable, Sized
from typing import TypeAlias

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, DTypeLike

from steinhaus.base.arrays import Array, Matrix, MatrixLike
from steinhaus.base.errors import InputError
from steinhaus.core.remote import AnyDataset
from steinhaus.core.vectors import as_numpy

#: What users pass as `sample_weight`.
Weights: TypeAlias = ArrayLike | None
_SPARSE = scipy.sparse.sparray, scipy.sparse.spmatrix


def check_enough_rows(n_clusters: int, n_rows: int, name: str = "n_clusters") -> None:
    if n_clusters > n_rows:
        raise InputError(
            f"{name}={n_clusters} is more than the number of rows (n_samples={n_rows})."
        )


def check_start(name: str, values: object, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return a copy, of this type, of starting values that the user gave."""
    values = values.toarray() if isinstance(values, _SPARSE) else as_numpy(values)
    with np.errstate(over="ignore"):
        array = np.array(values, dtype, order="C")
    if array.shape != shape:
        raise InputError(f"{name} has shape {array.shape}, expected {shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or a value that is infinite in {array.dtype}.")
    return array


def check_init(points: object, n_clusters: int, rows: "Matrix | AnyDataset") -> Array:
    """Return the centres that `init` gave, in the type of the rows."""
    return check_start("init", points, (n_clusters, rows.shape[1]), rows.dtype)


def call_init(
    init: Callable[..., object], matrix: Matrix, count: int, rng: np.random.Generator
) -> Array:
    """Return the centres that a user's function chooses from these rows."""
    points = init(matrix, count, random_state=np.random.RandomState(rng.integers(2**32)))
    # kmeans_plusplus returns the centres and their rows.
    points = points[0] if isinstance(points, tuple) and np.ndim(points[0]) == 2 else points
    return check_init(points, count, matrix)


def has_no_rows(X: MatrixLike) -> bool:
    return X.shape[:1] == (0,) if hasattr(X, "shape") else isinstance(X, Sized) and not len(X)
