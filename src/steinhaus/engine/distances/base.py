"""What all metrics share: distances come in blocks, so that no caller needs all of them at once."""

import abc
from collections.abc import Callable
from typing import Any

import numpy as np

from steinhaus.engine.scratch import aligned_zeros, round_up
from steinhaus.engine.threads import run_tasks
from steinhaus.kernels.cpu import WIDTH
from steinhaus.kernels.layouts import Array

#: `fill(rows, out)` writes the distance from `rows[i]` to target j into the float64 `out[i, j]`.
#: `out` is C-contiguous and as wide as `padded` says. Its spare columns get arbitrary values.
Filler = Callable[[Array, Array], None]

#: Distances in a block: enough to hide the Python around a kernel, and few enough to stay cached.
BLOCK_PAIRS = 2**18
_PANEL_VALUES = 2**15


def padded(n_targets: int) -> int:
    return round_up(n_targets, WIDTH)


class Distances(abc.ABC):
    """The distances from `rows` to `targets`, which may be the same. Indices are intp arrays.

    Attributes
    ----------
    pair_work : float
        What one distance costs, in multiply-adds.
    batch : int
        A good number of targets to take at a time.
    """

    def __init__(self, rows: Any, targets: Any, n_threads: int, pair_work: float) -> None:
        self.rows, self.targets = rows, targets
        self.n_rows, self.n_threads, self.pair_work = rows.shape[0], n_threads, pair_work
        self.batch = min(max(_PANEL_VALUES // rows.shape[1] // 32, 1), 8) * 32

    @abc.abstractmethod
    def toward(self, targets: Array) -> Filler:
        """Get ready to measure to these targets. Any thread may call the result."""

    def over_blocks(
        self, rows: Array, targets: Array, use: Callable[[slice, slice, Array], Any]
    ) -> None:
        """Call `use(span of rows, span of targets, their distances)` for all, in target order."""
        for first in range(0, len(targets), self.batch):
            self._over_batch(rows, targets[first : first + self.batch], first, use)

    def _over_batch(
        self, rows: Array, targets: Array, first: int, use: Callable[[slice, slice, Array], Any]
    ) -> None:
        fill, width = self.toward(targets), padded(len(targets))
        step = BLOCK_PAIRS // round_up(width, 32)

        def measure(block: int, _: int) -> None:
            span = slice(block * step, (block + 1) * step)
            out = np.empty((len(rows[span]), width))
            fill(rows[span], out)
            use(span, slice(first, first + len(targets)), out[:, : len(targets)])

        run_tasks(measure, -(-len(rows) // step), self.n_threads)

    def between(self, rows: Array, targets: Array) -> Array:
        """The matrix of distances from these rows to these targets."""
        matrix = np.empty((len(rows), len(targets)))
        self.over_blocks(rows, targets, lambda *block: matrix.__setitem__(block[:2], block[2]))
        return matrix


def as_panels(points: Array, scale: float = 1.0) -> Array:
    """Dense points times `scale`, as float64 `[panel, column, lane]`."""
    lanes = np.zeros((padded(len(points)), points.shape[1]))
    np.multiply(points, scale, out=lanes[: len(points)], dtype=np.float64)
    panels = aligned_zeros((len(lanes) // WIDTH, points.shape[1], WIDTH), np.float64)
    panels[:] = lanes.reshape(-1, WIDTH, points.shape[1]).transpose(0, 2, 1)
    return panels
