"""`kmeans_batch`, and the checks of its input."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.checks import Seed, check_integer, check_number, check_rng, check_threads
from steinhaus.base.errors import InputError
from steinhaus.base.public import public
from steinhaus.base.threads import default_thread_count
from steinhaus.core.dataset import NotFiniteError
from steinhaus.core.inputs import check_rows, check_weights, refuse_bad_values, working_type
from steinhaus.core.vectors import as_numpy
from steinhaus.kmeans.batch.fit import fit_batch

_FORMS = "an array of shape (problems, rows, columns), or a list of arrays of rows and columns"


@public
class BatchClusters(NamedTuple):
    """The result of `kmeans_batch`. Each attribute has an entry for each problem.

    Attributes
    ----------
    centers : array of shape (n_problems, n_clusters, n_columns)
        A list of arrays if `n_clusters` was a list.
    labels : int32 array of shape (n_problems, n_rows)
        A list of arrays if X was a list.
    inertia : array of shape (n_problems,)
    """

    centers: Array | list[Array]
    labels: Array | list[Array]
    inertia: Array


def kmeans_batch(
    X: MatrixLike | Sequence[MatrixLike],
    n_clusters: int | Sequence[int],
    *,
    sample_weight: ArrayLike | Sequence[ArrayLike] | None = None,
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = 1e-4,
    random_state: Seed = None,
    n_threads: int | None = None,
) -> BatchClusters:
    """Run k-means on each of many small sets of rows, with the problems spread over the threads.

    Each gets greedy k-means++ and Hartigan's transfers; a large one gets the fit of `KMeans`.
    Labels are the nearest centres, exactly. A problem's result depends neither on the others nor
    on the number of threads. With fewer distinct rows than clusters, some clusters are empty.

    Parameters
    ----------
    X : array of shape (n_problems, n_rows, n_columns), or list of arrays
        The arrays of a list may differ in their numbers of rows.
    n_clusters : int, or one for each problem
    sample_weight : array of shape (n_problems, n_rows), or list of arrays, optional
    n_init : int, default=1
        Each problem keeps the best of this many runs.
    max_iter : int, default=300
        The most passes over a problem's rows in a run.
    tol : float, default=1e-4
        A run ends when a pass lowers the inertia by at most this share.
    random_state, n_threads
        As in `KMeans`.

    Examples
    --------
    >>> import steinhaus as sh
    >>> result = sh.kmeans_batch([[[0], [2], [9]], [[1], [5], [6], [7]]], 2, random_state=0)
    >>> [sorted(centers.ravel().tolist()) for centers in result.centers]
    [[1.0, 9.0], [1.0, 6.0]]
    >>> result.inertia.tolist()
    [2.0, 2.0]
    """
    settings = (
        check_rng(random_state),
        check_threads(n_threads) or default_thread_count(),
        check_integer("n_init", n_init),
        check_integer("max_iter", max_iter),
        check_number("tol", tol),
    )
    is_list = isinstance(X, Sequence) and not isinstance(X, str)
    rows, sizes = _join(X) if isinstance(X, Sequence) and is_list else _flatten(X)
    counts = _check_counts(n_clusters, sizes)
    weights = None if sample_weight is None else _join_weights(sample_weight, sizes)
    try:
        centers, labels, inertia = fit_batch(rows, weights, sizes, counts, *settings)
    except NotFiniteError:
        for problem, part in enumerate(_cut(rows, sizes)):
            refuse_bad_values(part, None, within=f" of problem {problem}")
        raise
    n_problems, n_columns = len(sizes), rows.shape[1]
    return BatchClusters(
        _cut(centers, counts)
        if np.ndim(n_clusters)
        else centers.reshape(n_problems, -1, n_columns),
        _cut(labels, sizes) if is_list else labels.reshape(n_problems, -1),
        inertia,
    )


def _cut(values: Array, sizes: Array) -> list[Array]:
    borders = itertools.pairwise([0, *np.cumsum(sizes).tolist()])
    return [values[start:stop] for start, stop in borders]


def _flatten(X: object) -> tuple[Array, Array]:
    """Return the rows of all problems of an array, and their numbers."""
    array = as_numpy(X)
    if array.ndim != 3 or not array.size:
        raise InputError(
            f"X must be {_FORMS}, with at least one of each. Its shape is {array.shape}."
        )
    working_type(array.dtype)
    return check_rows(array.reshape(-1, array.shape[2])), np.full(len(array), array.shape[1])


def _join(X: Sequence[object]) -> tuple[Array, Array]:
    """Return the rows of all problems of a list, and their numbers."""
    if not len(X):
        raise InputError(f"X holds no problem. It must be {_FORMS}.")
    parts = []
    for problem, part in enumerate(X):
        try:
            rows = check_rows(part)
        except (TypeError, ValueError) as error:
            raise InputError(f"X must be {_FORMS}. In problem {problem}: {error}") from None
        if not isinstance(rows, np.ndarray):
            raise InputError(f"Problem {problem} is sparse. Make it dense, or use KMeans.")
        parts.append(rows)
        if rows.shape[1] != parts[0].shape[1]:
            raise InputError(
                f"Problem {problem} has {rows.shape[1]} columns, and problem 0 has "
                f"{parts[0].shape[1]}. All must have the same."
            )
    return np.concatenate(parts), np.array([len(rows) for rows in parts])


def _check_counts(n_clusters: int | Sequence[int], sizes: Array) -> Array:
    given = np.asarray(n_clusters, object)
    if given.ndim and given.shape != sizes.shape:
        raise InputError(
            f"n_clusters has shape {given.shape}, but X has {len(sizes)} problems. "
            "Give one number, or one for each."
        )
    checked = [check_integer("n_clusters", count) for count in given.flat]
    counts = np.broadcast_to(checked, sizes.shape)
    if (counts > sizes).any():
        problem = (counts > sizes).argmax()
        raise InputError(
            f"n_clusters={counts[problem]} is more than the {sizes[problem]} rows of problem "
            f"{problem}. Lower it, or give n_clusters a list with a number for each problem."
        )
    return counts


def _join_weights(sample_weight: object, sizes: Array) -> Array | None:
    given = sample_weight
    parts = given if isinstance(given, Sequence) else np.atleast_1d(as_numpy(given))
    if [np.shape(part) for part in parts] != [(size,) for size in sizes.tolist()]:
        raise InputError("sample_weight must have a weight for each row of each problem.")
    weights = check_weights(np.concatenate(parts), int(sizes.sum()))
    if weights is not None:
        largest = np.maximum.reduceat(weights, np.cumsum(sizes) - sizes)
        if not largest.all():
            raise InputError(
                f"sample_weight is zero for all rows of problem {largest.argmin()}. "
                "At least one weight must be positive."
            )
    return weights
