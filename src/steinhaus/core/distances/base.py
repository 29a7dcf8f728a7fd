"""What all metrics share: distances come in blocks, so that no caller needs all of them at once."""

import abc
import ctypes
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from steinhaus.base.arrays import Array, Matrix
from steinhaus.base.scratch import round_up
from steinhaus.base.threads import run_spans, run_tasks
from steinhaus.base.tuning import BLOCK_PAIRS as BLOCK_PAIRS
from steinhaus.base.tuning import CACHE_LINE_BYTES, CACHED_PAIRS, L2_BYTES, THREAD_WORK
from steinhaus.core.distances.kernels import fill_panels, place_twice
from steinhaus.core.distances.ranking import rank_targets
from steinhaus.jit.cpu import WIDTH

#: `fill(rows, out)` writes the distance from `rows[i]` to target j into the float64 `out[i, j]`.
#: `out` is C-contiguous and as wide as `padded` says. Its spare columns get arbitrary values.
Filler = Callable[[Array, Array], None]
Use = Callable[[slice, slice, Array], object]


# Half of a symmetric matrix is measured in strips. With few, the squares on the diagonal are much.
_ENOUGH_STRIPS, _STRIP_PAIRS = 12, CACHED_PAIRS // 2


def padded(n_targets: int) -> int:
    return round_up(n_targets, WIDTH)


def aligned_empty(shape: tuple[int, ...], dtype: type = np.float64) -> Array:
    """Return memory that starts on a cache line, and is not cleared."""
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE_BYTES, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory.data))
    return np.ndarray(shape, dtype, memory, -address % CACHE_LINE_BYTES)


class Ranking(NamedTuple):
    """Each row's two nearest targets, in arrays of shape (2, n_rows)."""

    ranks: Array  # their positions among the targets
    reaches: Array  # their distances

    @classmethod
    def blank(cls, n_rows: int) -> "Ranking":
        return cls(np.zeros((2, n_rows), np.int32), np.full((2, n_rows), np.inf))


class Distances(abc.ABC):
    """The distances from `rows` to `targets`, which may be the same. Indices are intp arrays.

    Attributes
    ----------
    pair_work : float
        What one distance costs, in multiply-adds.
    batch : int
        A good number of targets to take at a time.
    is_symmetric : bool
        Whether exchanging a row and a target changes no bit of their distance.
    """

    is_symmetric = False

    def __init__(self, rows: Matrix, targets: Matrix, n_threads: int, pair_work: float) -> None:
        self.rows: Any = rows
        self.targets: Any = targets
        self.n_rows = rows.shape[0]
        self.n_threads = n_threads
        self.pair_work = pair_work
        self.batch = min(max(L2_BYTES // 8 // rows.shape[1] // 32, 1), 8) * 32

    def aim_at(self, targets: Matrix) -> None:
        """Take other targets, or note that the values of these have changed."""
        self.targets = targets

    def rough(self) -> "Distances":
        """Return distances among the rows that are quicker if there are any, and else these."""
        return self

    def slack(self, cost: float, rows: Array, weights: Array) -> float:
        """Return how much more than `cost` may be found for medoids that truly cost less."""
        return 0.0

    @abc.abstractmethod
    def toward(self, targets: Array) -> Filler:
        """Return a function that measures distances to these targets, on any thread."""

    def over_blocks(self, rows: Array, targets: Array, use: Use) -> None:
        """Call `use(span of rows, span of targets, their distances)` for all, in target order.

        The distances come as a filler leaves them, with spare columns.
        """
        for first in range(0, len(targets), self.batch):
            batch = slice(first, min(first + self.batch, len(targets)))
            self._over_batch(rows, targets, batch, use)

    def _over_batch(self, rows: Array, targets: Array, batch: slice, use: Use) -> None:
        fill = self.toward(targets[batch])
        width = padded(batch.stop - batch.start)
        step = CACHED_PAIRS // width // 2

        def measure(block: int, _: int) -> None:
            span = slice(block * step, (block + 1) * step)
            out = np.empty((len(rows[span]), width))
            fill(rows[span], out)
            use(span, batch, out)

        run_tasks(measure, -(-len(rows) // step), self.n_threads)

    def between(self, rows: Array, targets: Array, width: int | None = None) -> Array:
        """Return the distances from these rows to these targets, with spare columns to `width`."""
        if width == padded(len(targets)) and 0 < len(targets) <= self.batch:
            matrix, fill = aligned_empty((len(rows), width)), self.toward(targets)
            work = matrix.size * self.pair_work
            run_spans(lambda a, b, _: fill(rows[a:b], matrix[a:b]), len(rows), work, self.n_threads)
            return matrix
        matrix = np.zeros((len(rows), width or len(targets)))

        def keep(span: slice, batch: slice, out: Array) -> None:
            matrix[span, batch] = out[:, : batch.stop - batch.start]

        self.over_blocks(rows, targets, keep)
        return matrix

    def among(self, rows: Array, width: int) -> Array:
        """Return the distances between these rows, which are also targets, as `between` does."""
        work = len(rows) ** 2 * self.pair_work
        if not self.is_symmetric or work < THREAD_WORK:
            return self.between(rows, rows, width)
        matrix = aligned_empty((len(rows), width))
        matrix[:, len(rows) :] = 0
        n_strips = min(int(work / THREAD_WORK), _ENOUGH_STRIPS)
        size = min(self.batch, round_up(len(rows) // n_strips, 2 * WIDTH) or 2 * WIDTH)

        def measure(strip: int, _: int) -> None:
            first = strip * size
            fill = self.toward(targets := rows[first : first + size])
            out = aligned_empty((min(_STRIP_PAIRS // size, len(rows)), padded(len(targets))))
            for start in range(first, len(rows), len(out)):
                span = rows[start : start + len(out)]
                fill(span, out[: len(span)])
                place_twice(out[: len(span)], start, first, matrix)

        run_tasks(measure, -(-len(rows) // size), self.n_threads)
        return matrix

    def rank(self, rows: Array, targets: Array, places: Array, ranking: Ranking) -> None:
        """Find the two nearest targets of these rows, and write them to these places."""

        def update(span: slice, batch: slice, out: Array) -> None:
            rank_targets(out, batch.start, batch.stop - batch.start, places[span], *ranking)

        self.over_blocks(rows, targets, update)

    def nearest(self, targets: Array) -> tuple[Array, Array]:
        """Return each row's nearest target, the first of equally near ones, and its distance."""
        rows = np.arange(self.n_rows)
        ranking = Ranking.blank(self.n_rows)
        self.rank(rows, targets, rows, ranking)
        return ranking.ranks[0].copy(), ranking.reaches[0]


def as_panels(
    points: Array, picked: Array, scale: float, dtype: type = np.float64, lanes: int = WIDTH
) -> Array:
    """Return some of these read-only points, times `scale`, as `[panel, column, lane]`."""
    panels = aligned_empty((-(-len(picked) // lanes), points.shape[1], lanes), dtype)
    fill_panels(points, picked, scale, panels)
    return panels
