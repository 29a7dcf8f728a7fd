"""Labelling each run of a row's columns by centres of its own, as product quantisation does."""

from collections.abc import Sequence

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.serving.index import CenterIndex


class SubspaceIndex:
    """One set of centres for each run of columns. The sets may differ in both their sizes."""

    def __init__(self, centers: Sequence[Array] | Array, n_threads: int | None = None) -> None:
        self.indexes = [CenterIndex(part, n_threads=n_threads) for part in centers]
        self.borders = np.cumsum([0, *(part.shape[1] for part in centers)])

    def predict(self, rows: Array) -> Array:
        """Return the exact int32 labels of float rows, in the shape (n_rows, n_subspaces)."""
        parts = np.split(rows, self.borders[1:-1], axis=1)
        labels = [index.predict(part) for index, part in zip(self.indexes, parts, strict=True)]
        return np.stack(labels, axis=1)
