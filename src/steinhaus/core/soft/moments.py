"""Passes in which every row has a share in every cluster, and whose sums merge block by block."""

import math
from collections.abc import Callable

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import PerThread, aligned_zeros, round_up
from steinhaus.base.threads import run_tasks
from steinhaus.base.tuning import SOFT_BATCH_VALUES, SOFT_BLOCK_WORK
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.layouts import OCTET
from steinhaus.core.soft.all_pairs import QUAD, Moments, PairWorkspace
from steinhaus.jit.cpu import LANES

_LONGEST_BATCH = 128
_BYTES_OF_SUMMARIES = 2**24


def batch_length(n_columns: int, n_centers: int) -> int:
    return min(_LONGEST_BATCH, round_up(SOFT_BATCH_VALUES // (n_columns + n_centers) + 1, LANES))


def new_batches(n_columns: int, n_centers: int) -> PerThread[PairWorkspace]:
    length = batch_length(n_columns, n_centers)
    # Rows that lie a power of two apart would compete for the same places in the cache.
    padded = length + OCTET
    return PerThread(
        lambda: PairWorkspace(
            picked=np.zeros(length, np.int32),
            weights=aligned_zeros((length,), np.float64),
            columns=aligned_zeros((n_columns, padded), np.float64),
            pairs=aligned_zeros((n_centers + QUAD, padded), np.float64),
            least=aligned_zeros((length,), np.float64),
            labels=aligned_zeros((length,), np.int64),
        )
    )


def batches_for(centers: CenterSet) -> PerThread[PairWorkspace]:
    """Return scratch for `all_pairs.measure_rows`, which reads sparse rows where they are."""
    return new_batches(0 if centers.data.is_sparse else centers.data.n_columns, len(centers))


def scaled_points(centers: CenterSet) -> Array:
    return np.multiply(centers.values, centers.data.frame.scale, dtype=np.float64)


def sum_blocks(
    data: Dataset,
    add_block: Callable[[int, int, int, Moments], None],
    n_centers: int,
    squares_shape: tuple[int, int, int],
    row_work: float,
) -> Moments:
    """Call `add_block(start, stop, thread, zeroed_moments)` on all rows and merge in order.

    The blocks depend on the problem alone, so the sums do not depend on the threads.
    """
    shapes = (2,), (n_centers,), (n_centers, data.n_columns), squares_shape
    n_bytes = 8 * sum(map(math.prod, shapes))
    size = round_up(int(max(SOFT_BLOCK_WORK, 100 * n_bytes) / row_work) + 1, _LONGEST_BATCH)

    def summarize(start: int, thread: int) -> Moments:
        moments = Moments(*map(np.zeros, shapes))
        add_block(start, min(start + size, data.n_rows), thread, moments)
        return moments

    def summarize_all(starts: range) -> list[Moments]:
        return run_tasks(lambda i, thread: summarize(starts[i], thread), len(starts), at_once)

    if data.n_rows <= size:
        return summarize(0, 0)
    total = Moments(*map(np.zeros, shapes))
    at_once = min(data.n_threads, data.memory // n_bytes + 1)
    starts = range(0, data.n_rows, size)
    wave = at_once * (_BYTES_OF_SUMMARIES // n_bytes + 1)
    for first in range(0, len(starts), wave):
        for part in summarize_all(starts[first : first + wave]):
            for whole, more in zip(total, part, strict=True):
                whole += more
    return total
