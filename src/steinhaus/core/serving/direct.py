"""Finding the nearest centres by plain differences, with the rows in the vector lanes.

That needs no frame and no encoding, which take most of the time if the centres are few or short.
"""

from collections import defaultdict
from functools import cached_property

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.base.scratch import aligned_zeros, read_only, round_up
from steinhaus.base.threads import run_spans
from steinhaus.core.serving.direct_kernels import Scratch, label_directly, rank_directly
from steinhaus.jit.compiler import Function
from steinhaus.jit.cpu import LANES, WIDTH

_LEAST_SIZE = 1e-8  # the distances among smaller centres are lost to underflow


class DirectCenters:
    """Finite centres of shape (n_parts, k, length), which must not change. Threads may share it.

    Rows are contiguous in either order, and their type holds the centres. The methods return None
    where another way is quicker, or the values need a frame.
    """

    def __init__(self, centers: Array) -> None:
        self._centers = centers
        self._forms: dict[tuple[np.dtype, bool], Array] = {}
        self._spare = defaultdict[tuple[np.dtype, int], list[tuple[Array, ...]]](list)

    def predict(self, rows: Array, n_threads: int | None) -> Array | None:
        """Return the exact labels of one row's parts after another's."""
        n_parts, k, length = self._centers.shape
        most = tuning.DIRECT_CENTERS + tuning.DIRECT_VALUES / length
        if n_parts > 1 or not rows.flags.c_contiguous:  # the other ways would copy such rows
            most *= tuning.DIRECT_COPY_FACTOR
        if len(rows) < tuning.DIRECT_MIN_ROWS or k * rows.itemsize > 4 * most or self._is_tiny:
            return None
        labels = np.empty(len(rows) * n_parts, np.int32)
        arrays = self._in_pairs(rows.dtype, has_repeats=False), labels
        return labels if self._run(label_directly, rows, arrays, 0, n_threads) else None

    def nearest(self, rows: Array, n: int, n_threads: int | None) -> tuple[Array, Array] | None:
        """Return the distances and labels of the n nearest centres, which are of one part."""
        _, k, length = self._centers.shape
        # The number of rows has no say, so that a row's last bits do not depend on the others.
        work = k * (length + tuning.DIRECT_PLACE_WORK * n) * rows.itemsize
        if work > 4 * tuning.DIRECT_RANKING_WORK or n >= LANES or self._is_tiny:
            return None
        found = np.empty((len(rows), n), rows.dtype), np.empty((len(rows), n), np.int32)
        arrays = self._in_pairs(rows.dtype, has_repeats=True), *found
        return found if self._run(rank_directly, rows, arrays, n, n_threads) else None

    def _run(
        self, kernel: Function, rows: Array, arrays: tuple[Array, ...], n: int, threads: int | None
    ) -> bool:
        (n_parts, k, length), dtype = self._centers.shape, rows.dtype
        by_column = not rows.flags.c_contiguous
        matrix = read_only(rows.T if by_column else rows)
        # Appending and popping are atomic, so each search has scratch of its own.
        spare = self._spare[dtype, n]

        def run(start: int, stop: int, _: int) -> bool:
            try:
                scratch = spare.pop()
            except IndexError:
                scratch = _new_scratch(n_parts * length, length, n, dtype)
            is_finite: bool = kernel(matrix, by_column, start, stop, *arrays, scratch)
            spare.append(scratch)
            return is_finite

        if len(rows) <= LANES:
            return run(0, len(rows), 0)
        pair_work = (length + tuning.DIRECT_PLACE_WORK * (n + 1)) * dtype.itemsize / 4
        work = len(rows) * n_parts * (k + tuning.LOAD_WORK) * pair_work
        return all(run_spans(run, len(rows), work, threads, LANES))

    @cached_property
    def _is_tiny(self) -> bool:
        return bool(np.abs(self._centers).max() < _LEAST_SIZE)

    def _in_pairs(self, dtype: np.dtype, has_repeats: bool) -> Array:
        """Return the centres as the kernels take them. Infinite ones fill up the pairs."""
        if (values := self._forms.get((dtype, has_repeats))) is None:
            n_parts, k, length = self._centers.shape
            values = np.full((n_parts, round_up(k, 2), length), np.inf, dtype)
            values[:, :k] = self._centers
            if not has_repeats:
                _hide_repeats(values[:, :k])
            values = self._forms[dtype, has_repeats] = values.reshape(-1, length)
        return values


def _new_scratch(n_columns: int, length: int, n: int, dtype: np.dtype) -> tuple[Array, ...]:
    """Return a plain tuple, which a kernel identifies sooner than a named one."""
    scratch = Scratch(
        tile=aligned_zeros((round_up(n_columns, WIDTH), LANES), dtype),
        square=aligned_zeros((WIDTH, WIDTH), dtype),
        row=np.empty((1, length), dtype),
        labels=aligned_zeros((n + 1, LANES), np.int32),
        sums=aligned_zeros((n + 1, LANES), dtype),
        squares=np.empty(LANES),
    )
    return tuple(scratch)


def _hide_repeats(centers: Array) -> None:
    """Make the centres infinite that equal an earlier one, as they would tie every time."""
    # Centres that differ hardly ever have equal sums.
    sums = np.sort((centers * np.sqrt(np.arange(2, centers.shape[2] + 2))).sum(axis=2))
    for at in np.flatnonzero((sums[:, 1:] == sums[:, :-1]).any(axis=1)):
        part = centers[at]
        firsts = np.unique(part.view(f"V{part[0].nbytes}"), return_index=True)[1]
        part[np.setdiff1d(np.arange(len(part)), firsts)] = np.inf
