"""The steps of the loop on the card, with one wait for it per iteration."""

import math
from typing import TYPE_CHECKING

import numpy as np
import torch
import triton

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.cuda.blocks import CudaBlock
from steinhaus.core.cuda.device import download, float_type, upload
from steinhaus.core.cuda.kernels.jit import SPAN
from steinhaus.core.cuda.kernels.sums import MOVED_CENTERS, find_means, tally_moves
from steinhaus.core.cuda.labellers import Drift, new_labeller
from steinhaus.core.cuda.passes import farthest_rows, total_cost
from steinhaus.core.layouts import Moves
from steinhaus.core.partition import LloydSteps

if TYPE_CHECKING:
    from steinhaus.core.cuda.dataset import CudaDataset

# Atomics on one address take turns, so small sums are spread over copies with this many in all.
_LIMBS_WITHOUT_QUEUES, _MOST_COPIES = 2**17, 128
# A report holds the change in cost, the rows moved, whether any tied, and from here on the moves.
_TIES, _MOVES = 2, 4


class CudaMeans:
    """What `Means` is to rows in memory.

    The means are found as soon as the rows are tallied, so that one report serves both steps.
    """

    def __init__(self, data: "CudaDataset", points: Array) -> None:
        self.data, self.centers, card = data, upload(points, data.card), data.card
        self._rounders = upload(data.rounders, card)
        shape = len(points), len(data.rounders), data.n_columns + 1
        n_copies = max(1, min(_LIMBS_WITHOUT_QUEUES // math.prod(shape), _MOST_COPIES))
        self._limbs = torch.zeros((n_copies, *shape), dtype=torch.int64, device=card)
        self._tallied = torch.full((data.n_rows,), -1, dtype=torch.int32, device=card)
        self._changes = self.centers.new_empty((triton.cdiv(data.n_rows, SPAN.value), 2))
        self.moves = Moves(*np.zeros((3, len(points))))

    def tally(self, block: CudaBlock, rows: torch.Tensor, labels: torch.Tensor) -> None:
        """Account for the rows of a block whose labels changed."""
        data, is_weighted = self.data, self.data.card_weights is not None
        tally_moves(
            triton.cdiv(len(rows), SPAN.value),
            *(rows, *rows.shape, data.card_weights[block.span] if is_weighted else data.scale),
            *(self.centers, len(self.centers), data.scale),
            *(labels, self._tallied[block.span], torch.empty_like(labels)),
            *(self._limbs, len(self._limbs), self._rounders, len(self._rounders)),
            self._changes[block.span.start // SPAN.value :],
            COLUMNS=4 if data.n_columns < 16 else 32,
            IS_WEIGHTED=is_weighted,
            num_warps=8,
        )

    def complete(self, report: torch.Tensor) -> Array:
        """Fill in the report once all blocks are tallied, and wait for it."""
        data, n_centers = self.data, len(self.centers)
        torch.sum(self._changes, 0, out=report[:_TIES])
        limbs = self._limbs.sum(0) if len(self._limbs) > 1 else self._limbs
        self._means, self.card_moves = torch.empty_like(self.centers), report[_MOVES:]
        find_means(
            triton.cdiv(n_centers, MOVED_CENTERS.value),
            *(limbs, self._rounders, len(self._rounders), self.centers, *self.centers.shape),
            *(data.scale, int(data.dtype == np.float32), int(data.on_sphere)),
            *(self._means, self.card_moves),
        )
        figures = download(report)
        self._due = figures[_MOVES:].reshape(3, n_centers)
        return figures[:_MOVES]

    def count_weights(self) -> Array:
        weights: Array = self._due[2].copy()
        return weights

    def move_centers(self, n_moved_rows: int) -> Moves:
        self.centers = self._means
        self.moves.squared_shifts[:], self.moves.savings[:], self.moves.weights[:] = self._due
        self._due[:2] = 0
        return self.moves


class CudaPartition(LloydSteps):
    """`labels` is a tensor. The centres come to the host only when `centers` is read."""

    data: "CudaDataset"
    means: CudaMeans  # type: ignore[assignment]
    _host_is_behind: bool

    def __init__(self, centers: CenterSet, algorithm: str) -> None:
        super().__init__(centers, CudaMeans(centers.data, centers.values))  # type: ignore[arg-type]
        self.labels = torch.zeros(self.data.n_rows, dtype=torch.int32, device=self.data.card)
        self._labeller = new_labeller(self.data, len(centers))
        self._method = "lloyd" if algorithm == "lloyd" else "hamerly"
        self._drift: Drift | None = None

    @property
    def method(self) -> str:
        return self._method

    @property
    def centers(self) -> CenterSet:
        if self._host_is_behind:
            values = download(self.means.centers.to(float_type(self.data.dtype)))
            self._host_centers.place(np.arange(len(values)), values)
            self._host_is_behind = False
        return self._host_centers

    @centers.setter
    def centers(self, centers: CenterSet) -> None:
        self._host_centers, self._host_is_behind = centers, False

    def assign(self) -> int:
        report = self.means.centers.new_zeros(_MOVES + 3 * len(self.weights))
        self._labeller.turn_to(self.means.centers)
        for block in self.data.blocks:
            rows, labels = block.rows(), self.labels[block.span]
            self._labeller.label(block, rows, labels, report[_TIES:], self._drift)
            self.means.tally(block, rows, labels)
        cost_change, moved, ties, _ = self.means.complete(report).tolist()
        self.moved, self.ties, self._drift = int(moved), int(ties), None
        self._add_cost(cost_change)
        return self.moved

    def refill(self, clusters: Array) -> bool:
        rows = self._rows_for_refill(len(clusters))
        if len(rows):
            slots = upload(clusters[: len(rows)], self.data.card, torch.int64)
            self.means.centers[slots] = upload(self.data.points(rows), self.data.card)
            self._host_is_behind, self._drift = True, None
        return len(rows) > 0

    def _rows_for_refill(self, count: int) -> Array:
        return farthest_rows(self.data, self.means.centers, self.labels, count)

    def _direct_cost(self) -> float:
        return total_cost(self.data, self.means.centers, self.labels)

    def _note_shifts(self, centers: Array | slice, squared_shifts: Array) -> None:
        self._host_is_behind = True
        if self._method != "lloyd":
            self._drift = Drift(self.means.card_moves, math.sqrt(squared_shifts.max()))
