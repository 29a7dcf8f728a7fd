"""Labelling each run of a row's columns by centres of its own, as product quantisation does."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError
from steinhaus.base.threads import default_thread_count, run_tasks
from steinhaus.core.matrices import in_row_order
from steinhaus.core.serving.direct import DirectCenters
from steinhaus.core.serving.prepared import PreparedCenters
from steinhaus.core.serving.tiles import CenterTiles

# Then a row's choice among its scores takes longer than a call from Python for each subspace.
_MANY_ROWS, _MOST_NARROW = 8000, 32


class SubspaceIndex:
    """A copy of centres of shape (n_subspaces, k, width), which threads may share."""

    def __init__(self, centers: Sequence[Array] | Array, n_threads: int | None = None) -> None:
        stacked = np.asarray(centers)
        self.centers = np.array(stacked, np.promote_types(stacked.dtype, np.float32), order="C")
        self.n_threads = n_threads
        self._direct = DirectCenters(self.centers)
        self._tiles: dict[np.dtype, CenterTiles] = {}

    def predict(self, rows: Array) -> Array:
        """Return the exact int32 labels of float rows, in the shape (n_rows, n_subspaces)."""
        n_parts, _, width = self.centers.shape
        if rows.shape[1:] != (n_parts * width,):
            raise InputError(f"X has shape {rows.shape}, but it needs {n_parts * width} columns.")
        if not len(rows):
            return np.empty((0, n_parts), np.int32)
        dtype = np.promote_types(rows.dtype, self.centers.dtype)
        rows = in_row_order(rows.astype(dtype, copy=False), self.n_threads)
        if (found := self._direct.predict(rows, self.n_threads)) is not None:
            return found.reshape(-1, n_parts)
        if len(rows) >= _MANY_ROWS and width <= _MOST_NARROW:
            return self._predict_by_parts(rows)
        if (tiles := self._tiles.get(dtype)) is None:
            values = self.centers.reshape(-1, width).astype(dtype, copy=False)
            tiles = self._tiles[dtype] = CenterTiles(values, n_parts)
        labels = tiles.search(rows, 1, self.n_threads)[1]
        return labels.reshape(-1, n_parts)

    def _predict_by_parts(self, rows: Array) -> Array:
        """Label one subspace at a time, with the rows in the vector lanes."""
        n_parts, _, width = self.centers.shape
        # As single items, a part's values are copied several times as fast.
        parts, labels = (
            rows.view(f"V{width * rows.itemsize}"),
            np.empty((n_parts, len(rows)), np.int32),
        )

        def label(part: int, _: int) -> None:
            columns = parts[:, part].copy().view(rows.dtype).reshape(-1, width)
            labels[part] = self._prepared[part].predict(columns, 1)

        run_tasks(label, n_parts, self.n_threads or default_thread_count())
        return np.ascontiguousarray(labels.T)

    @cached_property
    def _prepared(self) -> list[PreparedCenters]:
        return list(map(PreparedCenters, self.centers))

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.centers, self.n_threads)
