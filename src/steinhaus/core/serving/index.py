"""`CenterIndex`: exact search among fixed centres."""

import numpy as np

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.checks import check_choice, check_integer, check_threads
from steinhaus.base.errors import InputError
from steinhaus.base.public import public
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.labelling.choice import label_rows
from steinhaus.core.sphere import unit_rows


def _as_rows(X: MatrixLike) -> Array:
    rows = np.asarray(X)
    return np.ascontiguousarray(rows, np.float32 if rows.dtype == np.float32 else np.float64)


@public
class CenterIndex:
    """Centres prepared once, to find the nearest ones for new rows."""

    def __init__(
        self, centers: MatrixLike, metric: str = "euclidean", *, n_threads: int | None = None
    ) -> None:
        self.metric = check_choice("metric", metric, ("euclidean", "cosine"))
        self.n_threads = check_threads(n_threads)
        self.centers = self._in_metric(_as_rows(centers).copy())

    def _in_metric(self, rows: Array) -> Array:
        return unit_rows(rows)[0] if self.metric == "cosine" else rows

    def _rows(self, X: MatrixLike) -> Array:
        rows = _as_rows(X)
        if rows.shape[1:] != self.centers.shape[1:]:
            raise InputError(f"X has shape {rows.shape}, but the centres {self.centers.shape}.")
        return self._in_metric(rows).astype(np.promote_types(rows.dtype, self.centers.dtype))

    def predict(self, X: MatrixLike) -> Array:
        """Return the index of each row's nearest centre; in a tie, the lowest one."""
        rows = self._rows(X)
        data = Dataset(rows, n_threads=self.n_threads, also_cover=self.centers)
        return label_rows(CenterSet.at(data, self.centers))

    def nearest(self, X: MatrixLike, n: int) -> tuple[Array, Array]:
        """Return `(distances, labels)` of each row's n nearest centres, nearest first."""
        rows = self._rows(X)
        n = check_integer("n", n, 1, len(self.centers))
        distances, labels = np.empty((len(rows), n), rows.dtype), np.empty((len(rows), n), np.int32)
        for at, row in enumerate(rows.astype(np.float64)):
            squares = np.square(self.centers - row).sum(axis=1)
            labels[at] = squares.argsort(kind="stable")[:n]
            found = squares[labels[at]]
            distances[at] = found / 2 if self.metric == "cosine" else np.sqrt(found)
        return distances, labels
