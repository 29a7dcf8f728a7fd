"""Exact labels for the rows of a dataset, a block at a time. Nothing here waits for the GPU."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import torch
import triton
from torch import Tensor

from steinhaus.core.cuda import anchoring
from steinhaus.core.cuda.anchoring import MOST_ANCHORS, Anchored, CudaCodes, Ordering
from steinhaus.core.cuda.device import upload
from steinhaus.core.cuda.kernels import screen
from steinhaus.core.cuda.kernels.encode import tolerance_for
from steinhaus.core.cuda.kernels.few_columns import MOST_COLUMNS, label_few_columns
from steinhaus.core.cuda.kernels.jit import SPAN
from steinhaus.core.cuda.kernels.margins import queue_unsettled
from steinhaus.core.cuda.kernels.screen import MOST_SLOTS, TILE_ROWS, WORD
from steinhaus.core.cuda.rows import CudaBlock, CudaRows

# Each anchor has its own codes of all the centres, which cost as much as scoring some 400 rows.
_ROWS_PER_ANCHOR, _CENTERS_PER_ANCHOR = 8192, 16
# For the centres' codes, and again for the lists of contenders.
_MOST_SCRATCH, _SHARE_FOR_SCRATCH = 2**30, 1 / 16
_MOST_RECHECKERS = 4096
_JUST_ABOVE_ONE = 1.001


class Drift(NamedTuple):
    """How far the centres have moved since the rows were last labelled, in the frame's units."""

    squared_shifts: Tensor
    largest: float


#: The order of a block's rows, and their margins in that order.
Margins = tuple[Tensor, Tensor]


class Labeller(ABC):
    """Call `set_rows` whenever the centres have moved, and then `label` for each block."""

    def __init__(self, data: CudaRows) -> None:
        self.data = data
        self._margins: dict[int, Margins] = {}  # of the kept blocks, by their first rows

    def set_rows(self, centers: Tensor, drift: Drift | None = None) -> None:
        """Set the centres. With a drift, rows whose margins cover it keep their labels."""
        self.centers, self._drift = centers, drift

    @abstractmethod
    def label(self, block: CudaBlock, rows: Tensor, labels: Tensor, has_ties: Tensor) -> Margins:
        """Write the block's labels, and return its margins."""

    def _queue(self, block: CudaBlock, places: Ordering, labels: Tensor) -> tuple[Tensor, ...]:
        """Return the positions of the rows to label, their count per anchor, and all margins."""
        order, margins = self._margins.get(block.span.start, (None, None))
        drift = self._drift if order is places.order else None
        if order is not places.order:
            margins = torch.empty_like(places.order, dtype=torch.float32)
        if block.is_kept:
            self._margins[block.span.start] = places.order, margins
        queue, lengths = torch.empty_like(places.order), places.order.new_zeros(MOST_ANCHORS)
        queue_unsettled(
            len(places.owners),
            *(*places, labels, *(drift or (self.centers, 0.0)), int(drift is None)),
            *(margins, queue, lengths),
        )
        return queue, lengths, margins


class FewColumns(Labeller):
    """Differences in registers, as tensor cores would mostly multiply zeros."""

    def __init__(self, data: CudaRows, n_centers: int) -> None:
        super().__init__(data)
        self._scaled = torch.zeros((n_centers, MOST_COLUMNS), dtype=torch.float32, device=data.gpu)
        self._places: dict[int, Ordering] = {}

    def set_rows(self, centers: Tensor, drift: Drift | None = None) -> None:
        super().set_rows(centers, drift)
        self._scaled[:, : centers.shape[1]].copy_(centers * self.data.frame.scale)

    def label(self, block: CudaBlock, rows: Tensor, labels: Tensor, has_ties: Tensor) -> Margins:
        if len(rows) not in self._places:
            self._places[len(rows)] = anchoring.in_given_order(len(rows), block.gpu)
        places = self._places[len(rows)]
        queue, lengths, margins = self._queue(block, places, labels)
        label_few_columns(
            len(queue) // SPAN.value,
            *(rows, rows.shape[1], queue, lengths, self.centers, self._scaled, len(self.centers)),
            *(int(self.data.dtype == np.float32), self.data.scale, labels, margins, has_ties),
        )
        return places.order, margins


class Screen(Labeller):
    """Float16 products on the tensor cores, and an exact recheck of the rows that they leave open.

    Unless it `skips_far` centres, a row's margin depends on nothing but that row and the centres.
    """

    def __init__(self, data: CudaRows, n_centers: int, skips_far: bool) -> None:
        super().__init__(data)
        self._width = anchoring.code_width(data.n_columns)
        self._stretch = _JUST_ABOVE_ONE if skips_far else np.inf
        self._n_slots = triton.cdiv(n_centers, MOST_SLOTS) * MOST_SLOTS
        self._scratch = min(_MOST_SCRATCH, int(data.gpu_bytes * _SHARE_FOR_SCRATCH))
        affordable = min(
            MOST_ANCHORS,
            data.blocks[0].span.stop // _ROWS_PER_ANCHOR,
            n_centers // _CENTERS_PER_ANCHOR,
            self._scratch // (2 * self._n_slots * self._width),
        )
        # A power of two, so that a few centres more or less need no new codes of the rows.
        n_anchors = 1 << (max(affordable, 1).bit_length() - 1)
        self._anchors = upload(data.anchor_points(n_anchors), data.gpu)
        slots = torch.arange(self._n_slots, dtype=torch.int32, device=data.gpu)
        order = torch.where(slots < n_centers, slots, -1).repeat(n_anchors)
        owners = torch.arange(n_anchors, dtype=torch.int32, device=data.gpu)
        self._slots = Ordering(order, owners, owners * self._n_slots)
        self._codes = CudaCodes.empty(len(order), data.n_columns, data.gpu)
        self._n_turns = 0

    def set_rows(self, centers: Tensor, drift: Drift | None = None) -> None:
        super().set_rows(centers, drift)
        if self._n_turns == 0:
            self._codes.fill(centers, self._slots, self._anchors, self.data.scale)
        # Any order of the slots is right, and centres move less and less.
        if self._n_turns & (self._n_turns - 1) == 0:
            by_distance = self._codes.norms.view(-1, self._n_slots).argsort(dim=1, stable=True)
            order = self._slots.order.view(-1, self._n_slots).gather(1, by_distance)
            self._slots = self._slots._replace(order=order.view(-1))
        self._codes.fill(centers, self._slots, self._anchors, self.data.scale)
        self._n_turns += 1

    def _encode(self, block: CudaBlock, rows: Tensor) -> Anchored:
        key = (len(self._anchors), self.data.frame.scale)
        if (anchored := block.anchored) is None or anchored.key != key:
            anchored = block.anchored = None  # frees the old codes before the new are made
            places = anchoring.around_anchors(rows, self._anchors, self.data.frame.scale)
            codes = CudaCodes.empty(len(places.order), rows.shape[1], block.gpu)
            codes.fill(rows, places, self._anchors, self.data.scale)
            anchored = Anchored(key, places, codes)
            block.anchored = anchored if block.is_kept else None
        return anchored

    def label(self, block: CudaBlock, rows: Tensor, labels: Tensor, has_ties: Tensor) -> Margins:
        _, places, row_codes = self._encode(block, rows)
        n_slots = self._n_slots
        queue, lengths, margins = self._queue(block, places, labels)
        is_wide = self._width > anchoring.WIDEST_HELD
        step = anchoring.WIDE_STEP if is_wide else self._width
        shape = {"COLUMNS": step, "IS_WIDE": is_wide, "num_stages": 3 + is_wide}
        shape["num_warps"] = 8 if is_wide else 4
        # Lists have space for every centre, so only so many tiles of rows can be rechecked at once.
        n_tiles, n_words = len(queue) // TILE_ROWS.value, n_slots // WORD.value
        batch = min(n_tiles, self._scratch // (8 * n_words * TILE_ROWS.value) + 1)
        batches = range(0, n_tiles, batch)
        n_doubts, *counters = queue.new_zeros((1 + len(batches), MOST_ANCHORS))
        doubts, cutoffs = torch.empty_like(queue), torch.empty_like(margins)
        screen.rank(
            n_tiles,
            *(*places, queue, lengths, *row_codes[:4], self._slots.order, *self._codes),
            *(n_slots, self._width // step, tolerance_for(self._width), self._stretch),
            *(labels, margins, cutoffs, doubts, n_doubts),
            # Fewer slots take fewer registers, so that more programs hide each other's waits.
            SLOTS=MOST_SLOTS if is_wide else 64 if step > 32 else 32,
            **shape,
        )
        n_cases = batch * TILE_ROWS.value
        words = queue.new_empty((n_cases, n_words), dtype=torch.int64)
        cases = *queue.new_empty((2, n_cases)), words
        for first, counter in zip(batches, counters, strict=True):
            screen.list_contenders(
                min(batch, n_tiles - first),
                *(first, *places, doubts, n_doubts),
                *(row_codes.codes, row_codes.norms, row_codes.steps, cutoffs),
                *(self._codes.codes, self._codes.norms, self._codes.steps, self._codes.bases),
                *(n_slots, self._width // step, counter, *cases),
                **shape,
            )
            screen.recheck(
                min(n_cases // TILE_ROWS.value, _MOST_RECHECKERS),
                *(rows, rows.shape[1], self.centers, self._slots.order, n_slots, self.data.scale),
                *(counter, *cases, labels, has_ties),
            )
        return places.order, margins


def new_labeller(data: CudaRows, n_centers: int, skips_far: bool = True) -> Labeller:
    if data.n_columns <= MOST_COLUMNS:
        return FewColumns(data, n_centers)
    return Screen(data, n_centers, skips_far)
