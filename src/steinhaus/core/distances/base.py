"""What all metrics share: distances come in blocks, so that no caller needs all of them at once."""

import abc
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from steinhaus.base.arrays import Array, Matrix
from steinhaus.base.scratch import aligned_zeros, round_up
from steinhaus.base.threads import run_tasks
from steinhaus.base.tuning import BLOCK_PAIRS as BLOCK_PAIRS
from steinhaus.base.tuning import CACHED_PAIRS, L2_BYTES
from steinhaus.core.distances.kernels import rank_targets
from steinhaus.jit.cpu import WIDTH

#: `fill(rows, out)` writes the distance from `rows[i]` to target j into the float64 `out[i, j]`.
#: `out` is C-contiguous and as wide as `padded` says. Its spare columns get arbitrary values.
Filler = Callable[[Array, Array], None]
Use = Callable[[slice, slice, Array], object]


def padded(n_targets: int) -> int:
    return round_up(n_targets, WIDTH)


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
        step = CACHED_PAIRS // width

        def measure(block: int, _: int) -> None:
            span = slice(block * step, (block + 1) * step)
            out = np.empty((len(rows[span]), width))
            fill(rows[span], out)
            use(span, batch, out)

        run_tasks(measure, -(-len(rows) // step), self.n_threads)

    def between(self, rows: Array, targets: Array, width: int | None = None) -> Array:
        """Return the distances from these rows to these targets, padded with zeros to `width`."""
        matrix = np.zeros((len(rows), width or len(targets)))

        def keep(span: slice, batch: slice, out: Array) -> None:
            matrix[span, batch] = out[:, : batch.stop - batch.start]

        self.over_blocks(rows, targets, keep)
        return matrix

    def among(self, rows: Array) -> Array:
        """Return the square matrix of distances between these rows, which are also targets."""
        if not self.is_symmetric:
            return self.between(rows, rows)
        matrix = np.empty((len(rows), len(rows)))

        def measure(batch: int, _: int) -> None:
            targets = slice(batch * self.batch, min((batch + 1) * self.batch, len(rows)))
            fill = self.toward(rows[targets])
            count = targets.stop - targets.start
            step = CACHED_PAIRS // padded(count)
            for start in range(targets.start, len(rows), step):
                span = slice(start, start + step)
                fill(rows[span], out := np.empty((len(rows[span]), padded(count))))
                matrix[span, targets], matrix[targets, span] = out[:, :count], out[:, :count].T

        run_tasks(measure, -(-len(rows) // self.batch), self.n_threads)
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


def as_panels(points: Array, scale: float = 1.0) -> Array:
    """Return dense points times `scale`, as float64 `[panel, column, lane]`."""
    lanes = np.zeros((padded(len(points)), points.shape[1]))
    np.multiply(points, scale, out=lanes[: len(points)], dtype=np.float64)
    panels = aligned_zeros((len(lanes) // WIDTH, points.shape[1], WIDTH), np.float64)
    panels[:] = lanes.reshape(-1, WIDTH, points.shape[1]).transpose(0, 2, 1)
    return panels
