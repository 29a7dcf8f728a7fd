"""Encoding level by level, keeping each vector's best few partial codes.

Babenko and Lempitsky, "Additive quantization for extreme vector compression", CVPR 2014.
"""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import read_only
from steinhaus.base.threads import run_tasks
from steinhaus.core.serving.index import CenterIndex
from steinhaus.tasks.codebooks.kernels import subtract_centers

DEFAULT_BEAM = 5
MOST_BEAM = 256
# The residuals and candidates of one block stay in the cache.
_BLOCK_VALUES = 2**18


def residuals_of(rows: Array, centers: Array, codes: Array) -> Array:
    """Return a row for each of the partial codes `codes[row, entry]`, of int32."""
    residuals = np.empty((codes.shape[0] * codes.shape[1], rows.shape[1]), rows.dtype)
    subtract_centers(read_only(rows), read_only(centers), codes, residuals)
    return residuals


def empty_codes(n_rows: int) -> Array:
    return np.empty((n_rows, 1, 0), np.int32)


class Level:
    """One set of centres, prepared for the search. It runs on the caller's thread."""

    def __init__(self, centers: Array, penalties: Array | None) -> None:
        self._k, self._has_penalties = len(centers), penalties is not None
        if penalties is not None:
            # In one more column, where rows are 0, a penalty is part of the squared distance.
            roots = np.sqrt(penalties - penalties.min())
            centers = np.column_stack([centers, roots.astype(centers.dtype)])
        self._index = CenterIndex(centers, n_threads=1)

    def extend(self, codes: Array, residuals: Array, beam: int) -> Array:
        """Return each row's best codes that are one level longer, the best first."""
        if self._has_penalties:
            residuals = np.pad(residuals, ((0, 0), (0, 1)))
        n_rows = len(codes)
        if beam == 1:
            return np.append(codes, self._index.predict(residuals)[:, None, None], axis=2)
        n_nearest = min(beam, self._k)
        distances, labels = self._index.nearest(residuals, n_nearest)
        best = distances.reshape(n_rows, -1).argsort(axis=1, kind="stable")[:, :beam]
        rows = np.arange(n_rows)[:, None]
        added = labels.reshape(n_rows, -1, 1)[rows, best]
        return np.append(codes[rows, best // n_nearest], added, axis=2)


def search(
    rows: Array,
    centers: Array,
    levels: list[Level],
    codes: Array,
    beam: int,
    n_threads: int,
    n_kept: int | None = None,
) -> Array:
    """Extend `codes[row, entry]` through further levels, and return up to `n_kept` for each row.

    `centers` holds those of the earlier levels too.
    """
    step = max(_BLOCK_VALUES // (beam * (rows.shape[1] + beam)), 1)

    def search_block(block: int, _: int) -> Array:
        span = slice(block * step, (block + 1) * step)
        found = codes[span]
        for level in levels:
            found = level.extend(found, residuals_of(rows[span], centers, found), beam)
        return np.ascontiguousarray(found[:, :n_kept])

    return np.concatenate(run_tasks(search_block, -(-len(rows) // step), n_threads))
