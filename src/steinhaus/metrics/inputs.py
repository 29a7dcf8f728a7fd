"""The checks of a measure's input."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.checks import check_integer
from steinhaus.base.errors import InputError
from steinhaus.core.dataset import Dataset
from steinhaus.core.inputs import as_dataset, check_rows
from steinhaus.core.vectors import column_names


def read_data(X: MatrixLike, sample_weight: ArrayLike | None, n_threads: int | None) -> Dataset:
    return as_dataset(check_rows(X), sample_weight, n_threads, column_names(X))


def number_labels(labels: ArrayLike, n_rows: int) -> Array:
    """Return the labels as int32 from 0, in their sorted order."""
    labels = np.asarray(labels)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(f"labels has shape {labels.shape}, but X has {n_rows} rows.")
    if labels.dtype.kind == "i" and 0 <= labels.min() <= labels.max() < 2 * n_rows:
        # Counting is quicker than sorting.
        is_used = np.bincount(labels := labels.ravel()) > 0
        numbers = labels if is_used.all() else (is_used.cumsum() - 1)[labels]
        return numbers.astype(np.int32)
    try:
        names, numbers = np.unique(labels.ravel(), return_inverse=True)
        if (names == names).all():
            return numbers.astype(np.int32)
    except TypeError:
        pass
    raise InputError("labels must be all numbers or all strings, with none missing.")


def check_ks(ks: Iterable[int], n_rows: int) -> list[int]:
    """Return the distinct numbers of clusters in rising order, without those beyond the rows."""
    if not isinstance(ks, Iterable) or isinstance(ks, str):
        raise InputError(f"ks must be numbers of clusters, such as range(1, 11), not {ks!r}.")
    if isinstance(ks, range) and ks.step > 0:
        ks = ks[: n_rows + 1]
    wanted = sorted({check_integer("Each of ks", k) for k in ks})
    if not wanted:
        raise InputError("ks is empty. Give numbers of clusters, such as range(1, 11).")
    if wanted[0] > n_rows:
        raise InputError(f"The smallest of ks, {wanted[0]}, is more than the {n_rows} rows.")
    return [k for k in wanted if k <= n_rows]
