"""The steps of the loop on the GPU, with one wait for it per iteration."""

import math

import numpy as np
import torch
import triton
from torch import Tensor

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.cuda.device import download, float_type, upload
from steinhaus.core.cuda.kernels.jit import SPAN
from steinhaus.core.cuda.kernels.sums import MOVED_CENTERS, find_means, tally_moves
from steinhaus.core.cuda.labellers import Drift, new_labeller
from steinhaus.core.cuda.passes import farthest_rows, total_cost
from steinhaus.core.cuda.rows import CudaBlock, CudaRows
from steinhaus.core.layouts import Moves
from steinhaus.core.partition import LloydSteps

# Atomics on one address take turns, so small sums are spread over copies with this many in all.
_LIMBS_WITHOUT_QUEUES, _MOST_COPIES = 2**17, 128
# A report holds the change in cost, the rows moved, whether any tied, and from here on the moves.
_TIES, _MOVES = 2, 4


class CudaMeans:
    """The clusters' sums and means on the GPU, like `Means` for rows in memory.

    The means are found as soon as the rows are tallied, so that one report serves both steps.
    """

    def __init__(self, data: CudaRows, points: Array) -> None:
        self.data = data
        self.centers = upload(points, data.gpu)
        self._rounders = upload(data.rounders, data.gpu)
        shape = len(points), len(data.rounders), data.n_columns + 1
        n_copies = max(1, min(_LIMBS_WITHOUT_QUEUES // math.prod(shape), _MOST_COPIES))
        self._limbs = torch.zeros((n_copies, *shape), dtype=torch.int64, device=data.gpu)
        self._tallied = torch.full((data.n_rows,), -1, dtype=torch.int32, device=data.gpu)
        self._changes = self.centers.new_empty((triton.cdiv(data.n_rows, SPAN.value), 2))
        self.moves = Moves(*np.zeros((3, len(points))))

    def tally(self, block: CudaBlock, rows: Tensor, labels: Tensor) -> None:
        """Account for the rows of a block whose labels changed."""
        data = self.data
        tally_moves(
            triton.cdiv(len(rows), SPAN.value),
            *(
                rows,
                *rows.shape,
                data.scale if data.gpu_weights is None else data.gpu_weights[block.span],
            ),
            *(self.centers, len(self.centers), data.scale),
            *(labels, self._tallied[block.span], torch.empty_like(labels)),
            *(self._limbs, len(self._limbs), self._rounders, len(self._rounders)),
            self._changes[block.span.start // SPAN.value :],
            COLUMNS=4 if data.n_columns < 16 else 32,
            IS_WEIGHTED=data.gpu_weights is not None,
            num_warps=8,
        )

    def complete(self, report: Tensor) -> Array:
        """Fill in the report once all blocks are tallied, and wait for it."""
        data = self.data
        torch.sum(self._changes, 0, out=report[:_TIES])
        limbs = self._limbs.sum(0) if len(self._limbs) > 1 else self._limbs
        self._means = torch.empty_like(self.centers)
        self.gpu_moves = report[_MOVES:]
        find_means(
            triton.cdiv(len(self.centers), MOVED_CENTERS.value),
            *(limbs, self._rounders, len(self._rounders), self.centers, *self.centers.shape),
            *(data.scale, int(data.dtype == np.float32), int(data.on_sphere)),
            *(self._means, self.gpu_moves),
        )
        figures = download(report)
        self._pending = figures[_MOVES:].reshape(3, -1)
        return figures[:_MOVES]

    def count_weights(self) -> Array:
        return self._pending[2].copy()

    def move_centers(self, n_moved_rows: int) -> Moves:
        self.centers = self._means
        self.moves.squared_shifts[:], self.moves.savings[:], self.moves.weights[:] = self._pending
        self._pending[:2] = 0
        return self.moves


class CudaPartition(LloydSteps):
    """Lloyd's steps on a GPU. `labels` is a tensor, and `centers` is downloaded only when read."""

    data: CudaRows
    means: CudaMeans  # type: ignore[assignment]
    _host_is_stale: bool

    def __init__(self, centers: CenterSet, algorithm: str) -> None:
        super().__init__(centers, CudaMeans(centers.data, centers.values))  # type: ignore[arg-type]
        self.labels = torch.zeros(self.data.n_rows, dtype=torch.int32, device=self.data.gpu)
        self._labeller = new_labeller(self.data, len(centers))
        self._method = "lloyd" if algorithm == "lloyd" else "hamerly"
        self._drift: Drift | None = None

    @property
    def method(self) -> str:
        return self._method

    @property
    def centers(self) -> CenterSet:
        if self._host_is_stale:
            values = download(self.means.centers.to(float_type(self.data.dtype)))
            self._host_centers.place(np.arange(len(values)), values)
            self._host_is_stale = False
        return self._host_centers

    @centers.setter
    def centers(self, centers: CenterSet) -> None:
        self._host_centers = centers
        self._host_is_stale = False

    def assign(self) -> int:
        report = self.means.centers.new_zeros(_MOVES + 3 * len(self.weights))
        self._labeller.set_rows(self.means.centers, self._drift)
        for block in self.data.blocks:
            rows, labels = block.rows(), self.labels[block.span]
            self._labeller.label(block, rows, labels, report[_TIES:])
            self.means.tally(block, rows, labels)
        cost_change, moved, ties, _ = self.means.complete(report).tolist()
        self.moved, self.ties = int(moved), int(ties)
        self._drift = None
        self._add_cost(cost_change)
        return self.moved

    def refill(self, clusters: Array) -> bool:
        rows = self._rows_for_refill(len(clusters))
        if len(rows):
            slots = upload(clusters[: len(rows)], self.data.gpu, torch.int64)
            self.means.centers[slots] = upload(self.data.points(rows), self.data.gpu)
            self._host_is_stale = True
            self._drift = None
        return len(rows) > 0

    def _rows_for_refill(self, count: int) -> Array:
        return farthest_rows(self.data, self.means.centers, self.labels, count)

    def _direct_cost(self) -> float:
        return total_cost(self.data, self.means.centers, self.labels)

    def _note_shifts(self, centers: Array | slice, squared_shifts: Array) -> None:
        self._host_is_stale = True
        if self._method != "lloyd":
            self._drift = Drift(self.means.gpu_moves, math.sqrt(squared_shifts.max()))
