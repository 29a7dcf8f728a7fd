"""Exact labels for the rows of a dataset, a block at a time. Nothing here waits for the card."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
import triton

from steinhaus.core.cuda.anchoring import (
    MOST_ANCHORS,
    WIDE_STEP,
    WIDEST_HELD,
    Anchored,
    CudaCodes,
    Places,
    around_anchors,
    code_width,
    in_given_order,
)
from steinhaus.core.cuda.blocks import CudaBlock
from steinhaus.core.cuda.device import upload
from steinhaus.core.cuda.kernels.encode import tolerance_for
from steinhaus.core.cuda.kernels.few_columns import MOST_COLUMNS, label_few_columns
from steinhaus.core.cuda.kernels.jit import SPAN
from steinhaus.core.cuda.kernels.margins import queue_unsettled
from steinhaus.core.cuda.kernels.screen import (
    MOST_SLOTS,
    TILE_ROWS,
    WORD,
    list_contenders,
    rank,
    recheck,
)

if TYPE_CHECKING:
    from steinhaus.core.cuda.dataset import CudaDataset

# Each anchor has its own codes of all the centres, which cost as much as scoring some 400 rows.
_ROWS_PER_ANCHOR, _CENTERS_PER_ANCHOR = 8192, 16
# For the centres' codes, and again for the lists of contenders.
_MOST_SCRATCH, _SHARE_FOR_SCRATCH = 2**30, 1 / 16
_MOST_RECHECKERS = 4096
_JUST_ABOVE_ONE = 1.001


class Drift(NamedTuple):
    """How far the centres have moved since the rows were last labelled, in the frame's units."""

    squared_shifts: torch.Tensor
    largest: float


class Labeller(ABC):
    """Call `turn_to` whenever the centres have moved, and then `label` for each block."""

    def __init__(self, data: "CudaDataset") -> None:
        self.data = data
        # Per kept block: the order of its rows, and their margins in that order.
        self._margins: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def turn_to(self, centers: torch.Tensor) -> None:
        self.centers = centers

    @abstractmethod
    def label(
        self,
        block: CudaBlock,
        rows: torch.Tensor,
        labels: torch.Tensor,
        has_ties: torch.Tensor,
        drift: Drift | None = None,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Write the block's labels; return the order of its rows, and their margins in that order.

        With a drift, rows whose margins cover it keep the labels that they have.
        """

    def _queue(
        self, block: CudaBlock, places: Places, labels: torch.Tensor, drift: Drift | None
    ) -> tuple[torch.Tensor, ...]:
        """The places of the rows to label, how many each anchor has, and all rows' margins."""
        order, margins = self._margins.get(block.span.start, (None, None))
        if order is not places.order:
            margins, drift = torch.empty_like(places.order, dtype=torch.float32), None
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

    def __init__(self, data: "CudaDataset", n_centers: int) -> None:
        super().__init__(data)
        self._scaled = torch.zeros((n_centers, MOST_COLUMNS), dtype=torch.float32, device=data.card)
        self._places: dict[int, Places] = {}

    def turn_to(self, centers: torch.Tensor) -> None:
        super().turn_to(centers)
        self._scaled[:, : centers.shape[1]].copy_(centers * self.data.frame.scale)

    def label(
        self,
        block: CudaBlock,
        rows: torch.Tensor,
        labels: torch.Tensor,
        has_ties: torch.Tensor,
        drift: Drift | None = None,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        if len(rows) not in self._places:
            self._places[len(rows)] = in_given_order(len(rows), block.card)
        data, places = self.data, self._places[len(rows)]
        queue, lengths, margins = self._queue(block, places, labels, drift)
        label_few_columns(
            len(queue) // SPAN.value,
            *(rows, data.n_columns, queue, lengths, self.centers, self._scaled, len(self.centers)),
            *(int(data.dtype == np.float32), data.scale, labels, margins, has_ties),
        )
        return places.order, margins


class Screen(Labeller):
    """Float16 products on the tensor cores, and an exact recheck of the rows that they leave open.

    Unless it `skips_far` centres, a row's margin depends on nothing but that row and the centres.
    """

    def __init__(self, data: "CudaDataset", n_centers: int, skips_far: bool) -> None:
        super().__init__(data)
        card, self._width = data.card, code_width(data.n_columns)
        self._stretch = _JUST_ABOVE_ONE if skips_far else np.inf
        self._n_slots = triton.cdiv(n_centers, MOST_SLOTS) * MOST_SLOTS
        self._scratch = min(_MOST_SCRATCH, int(data.card_bytes * _SHARE_FOR_SCRATCH))
        affordable = min(
            MOST_ANCHORS,
            data.blocks[0].span.stop // _ROWS_PER_ANCHOR,
            n_centers // _CENTERS_PER_ANCHOR,
            self._scratch // (2 * self._n_slots * self._width),
        )
        # A power of two, so that a few centres more or less need no new codes of the rows.
        n_anchors = 1 << (max(affordable, 1).bit_length() - 1)
        self._anchors = upload(data.anchor_points(n_anchors), card)
        slots = torch.arange(self._n_slots, dtype=torch.int32, device=card)
        order = torch.where(slots < n_centers, slots, -1).repeat(n_anchors)
        owners = torch.arange(n_anchors, dtype=torch.int32, device=card)
        self._slots = Places(order, owners, owners * self._n_slots)
        self._codes = CudaCodes.empty(len(order), data.n_columns, card)
        self._n_turns = 0

    def turn_to(self, centers: torch.Tensor) -> None:
        super().turn_to(centers)
        if self._n_turns == 0:
            self._codes.fill(centers, self._slots, self._anchors, self.data.scale)
        # Any order of the slots is right, and centres move less and less.
        if self._n_turns & (self._n_turns - 1) == 0:
            by_distance = self._codes.norms.view(-1, self._n_slots).argsort(dim=1, stable=True)
            order = self._slots.order.view(-1, self._n_slots).gather(1, by_distance)
            self._slots = self._slots._replace(order=order.view(-1))
        self._codes.fill(centers, self._slots, self._anchors, self.data.scale)
        self._n_turns += 1

    def _encode(self, block: CudaBlock, rows: torch.Tensor) -> Anchored:
        key, anchored = (len(self._anchors), self.data.frame.scale), block.anchored
        if anchored is None or anchored.key != key:
            anchored = block.anchored = None  # frees the old codes before the new are made
            places = around_anchors(rows, self._anchors, self.data.frame.scale)
            codes = CudaCodes.empty(len(places.order), rows.shape[1], block.card)
            codes.fill(rows, places, self._anchors, self.data.scale)
            anchored = Anchored(key, places, codes)
            block.anchored = anchored if block.is_kept else None
        return anchored

    def label(
        self,
        block: CudaBlock,
        rows: torch.Tensor,
        labels: torch.Tensor,
        has_ties: torch.Tensor,
        drift: Drift | None = None,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        (_, places, own), theirs, n_slots = self._encode(block, rows), self._codes, self._n_slots
        queue, lengths, margins = self._queue(block, places, labels, drift)
        is_wide = self._width > WIDEST_HELD
        step = WIDE_STEP if is_wide else self._width
        shape = {"COLUMNS": step, "IS_WIDE": is_wide, "num_stages": 3 + is_wide}
        shape["num_warps"] = 8 if is_wide else 4
        # Lists have room for every centre, so only so many tiles of rows can be rechecked at once.
        n_tiles, n_words = len(queue) // TILE_ROWS.value, n_slots // WORD.value
        batch = min(n_tiles, self._scratch // (8 * n_words * TILE_ROWS.value) + 1)
        batches = range(0, n_tiles, batch)
        n_doubts, *counters = queue.new_zeros((1 + len(batches), MOST_ANCHORS))
        doubts, bars = torch.empty_like(queue), torch.empty_like(margins)
        rank(
            n_tiles,
            *(*places, queue, lengths, *own[:4], self._slots.order, *theirs),
            *(n_slots, self._width // step, tolerance_for(self._width), self._stretch),
            *(labels, margins, bars, doubts, n_doubts),
            # Fewer slots take fewer registers, so that more programs hide each other's waits.
            SLOTS=MOST_SLOTS if is_wide else 64 if step > 32 else 32,
            **shape,
        )
        n_cases = batch * TILE_ROWS.value
        words = queue.new_empty((n_cases, n_words), dtype=torch.int64)
        cases = *queue.new_empty((2, n_cases)), words
        for first, counter in zip(batches, counters, strict=True):
            list_contenders(
                min(batch, n_tiles - first),
                *(first, *places, doubts, n_doubts, own.codes, own.norms, own.steps, bars),
                *(theirs.codes, theirs.norms, theirs.steps, theirs.bases),
                *(n_slots, self._width // step, counter, *cases),
                **shape,
            )
            recheck(
                min(n_cases // TILE_ROWS.value, _MOST_RECHECKERS),
                *(rows, rows.shape[1], self.centers, self._slots.order, n_slots, self.data.scale),
                *(counter, *cases, labels, has_ties),
            )
        return places.order, margins


def new_labeller(data: "CudaDataset", n_centers: int, skips_far: bool = True) -> Labeller:
    if data.n_columns <= MOST_COLUMNS:
        return FewColumns(data, n_centers)
    return Screen(data, n_centers, skips_far)
