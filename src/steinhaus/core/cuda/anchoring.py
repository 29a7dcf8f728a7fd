"""Grouping rows around a few anchors, and encoding vectors as offsets from those.

Rounding errors grow with the offsets, so near anchors leave few rows in doubt. Which anchor a row
gets changes only the speed.
"""

from functools import partial
from typing import NamedTuple

import torch
import triton
from torch import Tensor

from steinhaus.core.cuda.kernels.encode import ENCODED_ROWS, encode, tolerance_for
from steinhaus.core.cuda.kernels.jit import SPAN

MOST_ANCHORS = 64
#: Rows of up to this many codes stay in shared memory while all the centres pass.
WIDEST_HELD = 128
WIDE_STEP = 64
_VALUES_AT_ONCE = 2**25


def code_width(n_columns: int) -> int:
    if n_columns > WIDEST_HELD:
        return int(triton.cdiv(n_columns, WIDE_STEP)) * WIDE_STEP
    return max(16, int(triton.next_power_of_2(n_columns)))


class Ordering(NamedTuple):
    """An order of some vectors in which those of one anchor lie together. All are int32."""

    order: Tensor  # per position: the vector's number, or -1
    owners: Tensor  # per span of positions: the anchor
    starts: Tensor  # per anchor: the first position


class CudaCodes(NamedTuple):
    """The encoded vector at each position, as `kernels.encode.encode` describes it."""

    codes: Tensor
    norms: Tensor
    slacks: Tensor
    steps: Tensor
    bases: Tensor

    @classmethod
    def empty(cls, n_places: int, n_columns: int, gpu: torch.device) -> "CudaCodes":
        codes = torch.empty((n_places, code_width(n_columns)), dtype=torch.float16, device=gpu)
        return cls(codes, *torch.empty((4, n_places), dtype=torch.float32, device=gpu))

    def fill(self, vectors: Tensor, places: Ordering, anchors: Tensor, scale: Tensor) -> None:
        n_places, width = self.codes.shape
        step = min(width, 32)
        encode(
            n_places // ENCODED_ROWS.value,
            *(vectors, vectors.shape[1], places.order, places.owners),
            n_places // len(places.owners),
            *(anchors, scale, tolerance_for(width), width // step, *self),
            COLUMNS=step,
            num_warps=8,
        )


class Anchored(NamedTuple):
    """The rows of a block as the tensor cores take them."""

    key: tuple[int, float]  # the number of anchors, and the frame's scale
    places: Ordering
    codes: CudaCodes


def in_given_order(n_rows: int, gpu: torch.device) -> Ordering:
    """Return the ordering that keeps all rows in order, under one anchor."""
    n_spans = triton.cdiv(n_rows, SPAN.value)
    order = torch.arange(n_spans * SPAN.value, dtype=torch.int32, device=gpu)
    order[n_rows:].fill_(-1)
    return Ordering(order, order.new_zeros(n_spans), order.new_zeros(1))


def around_anchors(rows: Tensor, anchors: Tensor, scale: float) -> Ordering:
    """Group the rows by their roughly nearest anchor and sort them by distance, without waiting."""
    n_rows, n_anchors = len(rows), len(anchors)
    arange = partial(torch.arange, device=rows.device)
    span = SPAN.value
    if n_anchors == 1:
        return in_given_order(n_rows, rows.device)
    keys, by_key = _sort_keys(rows, anchors * scale, scale).sort(stable=True)
    row_anchors = keys >> 24
    firsts = torch.searchsorted(row_anchors, arange(n_anchors + 1, dtype=torch.int32))
    n_spans = (firsts.diff() + span - 1) // span
    ends = n_spans.cumsum(0)
    starts = (ends - n_spans) * span
    spans = arange(n_rows // span + n_anchors)
    order = keys.new_full((len(spans) * span,), -1)
    places = arange(n_rows) + (starts - firsts[:-1])[row_anchors.long()]
    order[places] = by_key.int()
    owners = torch.searchsorted(ends, spans, right=True).clamp_max(n_anchors - 1)
    return Ordering(order, owners.int(), starts.int())


def _sort_keys(rows: Tensor, scaled_anchors: Tensor, scale: float) -> Tensor:
    """Return keys that hold each row's anchor above the leading 24 bits of its squared distance."""
    points = (scaled_anchors - scaled_anchors[0]).float()
    fits_float32 = rows.dtype != torch.float64 and 2.0**-126 <= scale <= 2.0**126
    less_origin = -scaled_anchors[0].to(torch.float32 if fits_float32 else torch.float64)
    norms = points.square().sum(1)
    keys = []
    with torch.autocast(rows.device.type, enabled=False):
        for part in rows.split(_VALUES_AT_ONCE // max(points.shape) + 1):
            offsets = torch.add(less_origin, part, alpha=scale).float()
            lows, nearest = torch.addmm(norms, offsets, points.T, alpha=-2).min(1)
            squares = (lows + torch.linalg.vector_norm(offsets, dim=1).square()).clamp_min(0)
            keys.append(nearest.int() << 24 | (squares.view(torch.int32) >> 7) & 0xFFFFFF)
    return torch.cat(keys)
