"""Blocks of rows: kept on the GPU with their codes while they fit, else sent on each pass."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
import triton
from torch import Tensor

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError, option
from steinhaus.base.tuning import DEFAULT_MEMORY
from steinhaus.core.cuda.anchoring import Anchored, code_width
from steinhaus.core.cuda.device import download, float_type, free_bytes, host_tensor, upload
from steinhaus.core.cuda.kernels.distance import SCANNED_VALUES, magnitudes
from steinhaus.core.cuda.kernels.few_columns import MOST_COLUMNS
from steinhaus.core.cuda.kernels.jit import SPAN
from steinhaus.core.dataset import check_size, measure_magnitudes
from steinhaus.core.remote import RemoteDataset
from steinhaus.core.units import DataSummary, WeightSummary

# The rest is for centres, sums, contenders and the temporaries of PyTorch.
_SHARE_FOR_ROWS = 0.6
# Labels, distances and the like, for all rows; and queues and bounds, for those of a kept block.
_BYTES_PER_ROW, _BYTES_PER_KEPT_ROW = 64, 48
_BLOCKS_PER_GPU = 16
_LARGEST_BLOCK = 2**30
# Enough for the anchors, of which the first is their mean.
_SAMPLE = 64


@dataclass
class CudaBlock:
    span: slice
    source: Tensor  # on the host or on the GPU
    gpu: torch.device
    is_kept: bool
    anchored: Anchored | None = None  # the last encoding, if the block is kept

    def rows(self) -> Tensor:
        """Return the rows as a tensor on the GPU."""
        if self.source.device == self.gpu:
            return self.source
        if not self.is_kept:
            # Pinning overlaps the GPU's work on the last block, and the copy waits for that work.
            return self.source.pin_memory().to(self.gpu)
        self.source = self.source.to(self.gpu)
        return self.source


def split_rows(rows: Tensor, gpu: torch.device, free: int) -> list[CudaBlock]:
    """Split the rows unless they all fit. Borders are multiples of SPAN, and so change no sum."""
    n_rows, n_columns = rows.shape
    row_bytes = n_columns * rows.element_size()
    budget = _SHARE_FOR_ROWS * free - _BYTES_PER_ROW * n_rows
    if _BYTES_PER_ROW * n_rows > free:
        raise InputError(
            f"The labels and distances of {n_rows:,} rows need {_BYTES_PER_ROW * n_rows / 1e9:.3g} "
            f"GB on the GPU, which has {free / 1e9:.3g} GB free. "
            f"Free some, or use {option('device', 'cpu')}."
        )
    code_bytes = 2 * code_width(n_columns) * (n_columns > MOST_COLUMNS)
    kept_bytes = code_bytes + _BYTES_PER_KEPT_ROW + row_bytes * (rows.device != gpu)
    size = n_rows
    if n_rows * kept_bytes > budget:
        size = min(free // _BLOCKS_PER_GPU, _LARGEST_BLOCK) // (kept_bytes + row_bytes)
        size = max(size // SPAN.value, 1) * SPAN.value
    spans = [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
    return [CudaBlock(span, rows[span], gpu, span.stop * kept_bytes <= budget) for span in spans]


class CudaRows(RemoteDataset):
    """A contiguous tensor of any floating type. One that is on the GPU is never copied.

    Centres are float64 if the rows or `also_cover` are, and else float32.
    The parameters are those of `Dataset`. Rows on the sphere come with `zero_rows`, the numbers
    of those that have no direction.
    """

    backend = "cuda"

    def __init__(
        self,
        rows: Tensor,
        gpu: torch.device,
        weights: Array | None = None,
        *,
        n_threads: int | None = None,
        memory: int = DEFAULT_MEMORY,
        also_cover: Array | None = None,
        zero_rows: Array | None = None,
    ) -> None:
        check_size(*rows.shape)
        self._rows = rows
        self.gpu = gpu
        self.gpu_bytes = free_bytes(gpu)
        self.blocks = split_rows(rows, gpu, self.gpu_bytes)
        is_double = rows.dtype == torch.float64 or getattr(also_cover, "dtype", None) == np.float64
        self.dtype = np.dtype(np.float64 if is_double else np.float32)
        largest, smallest = self._measure_magnitudes()
        if also_cover is not None:
            largest = max(largest, measure_magnitudes(also_cover)[0])
        self.zero_rows = None if zero_rows is None else upload(zero_rows, gpu, torch.int64)
        if zero_rows is not None:
            largest = max(largest, 1.0)
        sample = self.points(np.random.default_rng(0).integers(len(rows), size=_SAMPLE))
        weight_sums = None if weights is None else WeightSummary.of(weights)
        shape = len(rows), rows.shape[1], self.dtype, rows.shape[1]
        summary = DataSummary(*shape, largest, smallest, sample, weight_sums, zero_rows is not None)
        super().__init__(summary, n_threads, memory)
        #: The frame's scale as a tensor, for the kernels, whose scalar arguments would be float32.
        self.scale = upload([self.frame.scale], gpu)
        self.gpu_weights: Tensor | None = None
        if weights is not None:
            self.gpu_weights = upload(np.ldexp(weights, -self.weight_exponent), gpu)

    def _measure_magnitudes(self) -> tuple[float, float]:
        found = []
        for block in self.blocks:
            rows = block.rows()
            n_programs = triton.cdiv(rows.numel(), SCANNED_VALUES.value)
            largest, smallest = (rows.new_empty(n_programs, dtype=torch.float64) for _ in range(2))
            magnitudes(n_programs, rows, rows.numel(), largest, smallest, num_warps=8)
            found += [largest.max(), smallest.min()]
        extremes = download(torch.stack(found))
        return measure_magnitudes(extremes[::2].copy())[0], float(extremes[1::2].min())

    def covering(self, points: Array) -> Self:
        wider = super().covering(points)
        if wider is not self:
            wider.scale = upload([wider.frame.scale], self.gpu)
        return wider

    def anchor_points(self, count: int) -> Array:
        """Return the frame's origin, followed by `count - 1` random rows."""
        origin = self.frame.origin[: self.n_columns].astype(np.float64) / self.frame.scale
        assert self.summary.sample is not None
        return np.vstack([origin, self.summary.sample[: count - 1]])

    def weigh(self, per_row: Tensor) -> Tensor:
        return per_row if self.gpu_weights is None else per_row * self.gpu_weights

    def points(self, rows: Array) -> Array:
        picked = self._rows[host_tensor(np.array(rows, np.int64)).to(self._rows.device)]
        return download(picked.to(float_type(self.dtype)))
