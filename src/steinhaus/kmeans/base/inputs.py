"""The checks of an estimator's input. Those that the metrics need too live in the engine."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

from steinhaus.base.arrays import Array
from steinhaus.base.gpu_arrays import on_host


def check_enough_rows(n_clusters: int, n_rows: int, name: str = "n_clusters") -> None:
    if n_clusters > n_rows:
        raise ValueError(
            f"{name}={n_clusters} is more than the number of rows (n_samples={n_rows})."
        )


def check_centers(name: str, points: Any, n_clusters: int, matrix: Any) -> Array:
    """Centres that the user gave, in the type of the rows."""
    points = points.toarray() if scipy.sparse.issparse(points) else on_host(points)
    with np.errstate(over="ignore"):
        centers: Array = np.array(points, dtype=matrix.dtype, order="C")
    if centers.shape != (n_clusters, matrix.shape[1]):
        raise ValueError(
            f"{name} has shape {centers.shape}, but {n_clusters} centres of "
            f"{matrix.shape[1]} columns are needed."
        )
    if not np.isfinite(centers).all():
        raise ValueError(f"{name} holds NaN or a value that is infinite in {matrix.dtype}.")
    return centers


def call_init(init: Callable[..., Any], matrix: Any, count: int, rng: np.random.Generator) -> Array:
    """The centres that a user's function chooses from these rows."""
    points = init(matrix, count, random_state=np.random.RandomState(rng.integers(2**32)))
    # kmeans_plusplus returns the centres and their rows.
    points = points[0] if isinstance(points, tuple) and np.ndim(points[0]) == 2 else points
    return check_centers("init", points, count, matrix)


def has_no_rows(X: Any) -> bool:
    return X.shape[:1] == (0,) if hasattr(X, "shape") else isinstance(X, list | tuple) and not X
