"""Labelling each run of a row's columns by centres of its own, as product quantisation does."""

from collections.abc import Sequence

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError
from steinhaus.core.serving.tiles import CenterTiles


class SubspaceIndex:
    """A copy of centres of shape (n_subspaces, k, width), which threads may share."""

    def __init__(self, centers: Sequence[Array] | Array, n_threads: int | None = None) -> None:
        stacked = np.asarray(centers)
        self.centers = np.array(stacked, np.promote_types(stacked.dtype, np.float32), order="C")
        self.n_threads = n_threads
        self._tiles: dict[np.dtype, CenterTiles] = {}

    def predict(self, rows: Array) -> Array:
        """Return the exact int32 labels of float rows, in the shape (n_rows, n_subspaces)."""
        n_parts, _, width = self.centers.shape
        if rows.shape[1:] != (n_parts * width,):
            raise InputError(f"X has shape {rows.shape}, but it needs {n_parts * width} columns.")
        if not len(rows):
            return np.empty((0, n_parts), np.int32)
        dtype = np.promote_types(rows.dtype, self.centers.dtype)
        if (tiles := self._tiles.get(dtype)) is None:
            values = self.centers.reshape(-1, width).astype(dtype, copy=False)
            tiles = self._tiles[dtype] = CenterTiles(values, n_parts)
        labels = tiles.search(np.ascontiguousarray(rows, dtype), 1, self.n_threads)[1]
        return labels.reshape(-1, n_parts)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.centers, self.n_threads)
