"""Rows on a GPU, or in host memory from where they are sent to it."""

import zlib
from typing import Any, Self

import numpy as np
import torch
import triton

from steinhaus.base.arrays import Array
from steinhaus.base.tuning import DEFAULT_MEMORY
from steinhaus.core.centers import CenterSet
from steinhaus.core.cuda import passes
from steinhaus.core.cuda.blocks import split_rows
from steinhaus.core.cuda.device import download, float_type, free_bytes, host_tensor, upload
from steinhaus.core.cuda.kernels.distance import SURVEYED_VALUES, magnitudes
from steinhaus.core.cuda.partition import CudaPartition
from steinhaus.core.dataset import check_size, measure_magnitudes
from steinhaus.core.remote import RemoteDataset
from steinhaus.core.sampling.priority import Draw, PrioritySample, SampleRequest, close_lottery
from steinhaus.core.units import DataSummary, WeightSummary

# Enough for the anchors, of which the first is their mean.
_SAMPLE = 64
_WORDS_AT_ONCE = 2**24


class CudaDataset(RemoteDataset):
    """A contiguous tensor of any floating type. One that is on the card is never copied.

    Centres are float64 if the rows or `also_cover` are, and else float32. Labels are int32 tensors.
    The parameters are those of `Dataset`. Rows on the sphere come with `zero_rows`, the numbers
    of those that have no direction.
    """

    place = "cuda"

    def __init__(
        self,
        rows: torch.Tensor,
        card: torch.device,
        weights: Array | None = None,
        *,
        n_threads: int | None = None,
        memory: int = DEFAULT_MEMORY,
        also_cover: Array | None = None,
        zero_rows: Array | None = None,
    ) -> None:
        check_size(*rows.shape)
        self._rows, self.card = rows, card
        free = free_bytes(card)
        self.blocks, self.card_bytes = split_rows(rows, card, free), free
        is_double = rows.dtype == torch.float64 or getattr(also_cover, "dtype", None) == np.float64
        self.dtype = np.dtype(np.float64 if is_double else np.float32)
        largest, smallest = self._measure_magnitudes()
        if also_cover is not None:
            largest = max(largest, measure_magnitudes(also_cover)[0])
        self.zero_rows = None if zero_rows is None else upload(zero_rows, card, torch.int64)
        if zero_rows is not None:
            largest = max(largest, 1.0)
        sample = self.points(np.random.default_rng(0).integers(len(rows), size=_SAMPLE))
        weighing = None if weights is None else WeightSummary.of(weights)
        shape = len(rows), rows.shape[1], self.dtype, rows.shape[1]
        survey = DataSummary(*shape, largest, smallest, sample, weighing, zero_rows is not None)
        super().__init__(survey, n_threads, memory)
        #: The frame's, for the kernels, whose scalar arguments would be float32.
        self.scale = upload([self.frame.scale], card)
        self.card_weights: Any = None
        if weights is not None:
            self.card_weights = upload(np.ldexp(weights, -self.weight_exponent), card)

    def _measure_magnitudes(self) -> tuple[float, float]:
        found = []
        for block in self.blocks:
            rows = block.rows()
            n_programs = triton.cdiv(rows.numel(), SURVEYED_VALUES.value)
            largest, smallest = (rows.new_empty(n_programs, dtype=torch.float64) for _ in range(2))
            magnitudes(n_programs, rows, rows.numel(), largest, smallest, num_warps=8)
            found += [largest.max(), smallest.min()]
        extremes = download(torch.stack(found))
        return measure_magnitudes(extremes[::2].copy())[0], float(extremes[1::2].min())

    def covering(self, points: Array) -> Self:
        wider = super().covering(points)
        if wider is not self:
            wider.scale = upload([wider.frame.scale], self.card)
        return wider

    def anchor_points(self, count: int) -> Array:
        """The frame's origin, and then some rows."""
        origin = self.frame.origin[: self.n_columns].astype(np.float64) / self.frame.scale
        assert self.survey.sample is not None
        return np.vstack([origin, self.survey.sample[: count - 1]])

    def weigh(self, per_row: torch.Tensor) -> torch.Tensor:
        return per_row if self.card_weights is None else per_row * self.card_weights

    def points(self, rows: Array) -> Array:
        picked = self._rows[host_tensor(np.array(rows, np.int64)).to(self._rows.device)]
        return download(picked.to(float_type(self.dtype)))

    def partition(self, centers: CenterSet, algorithm: str) -> CudaPartition:
        return CudaPartition(centers, algorithm)

    def draw(self, lottery: SampleRequest, labels: Any = None) -> Draw:
        chances = weights = self.weigh(self.scale.new_ones(self.n_rows))
        totals = np.zeros(1)
        if lottery.points is not None:
            centers = upload(lottery.points, self.card)
            labels = passes.nearest_centers(self, centers) if labels is None else labels
            distances = passes.own_distances(self, centers, labels)
            chances = self.weigh(distances.masked_fill_(distances < self.noise, 0))
            sizes = passes.sum_by_label(weights, labels, len(centers))
            totals = np.append(sizes, download(chances.sum()))
            if lottery.floors is not None:
                chances += weights * upload(lottery.floors, self.card).index_select(0, labels)
        generator = torch.Generator(self.card).manual_seed(lottery.seed)
        priorities = chances / (1 - torch.empty_like(chances).uniform_(generator=generator))
        rows = priorities.topk(min(lottery.size + 1, self.n_rows)).indices
        tickets = PrioritySample(
            *map(download, (rows, priorities[rows], chances[rows], weights[rows]))
        )
        entered = PrioritySample(*(part[tickets.priorities > 0] for part in tickets))
        return close_lottery(lottery, entered.best(lottery.size), totals)

    def labels_and_cost(self, points: Array) -> tuple[Array, float]:
        centers = upload(points, self.card)
        labels = passes.nearest_centers(self, centers)
        return download(labels), passes.total_cost(self, centers, labels)

    def errors_and_utilities(self, points: Array) -> tuple[Array, Array]:
        return passes.errors_and_utilities(self, upload(points, self.card))

    def export_labels(self, points: Array, labels: Any = None, order: Array | None = None) -> Array:
        if labels is None:
            labels = passes.nearest_centers(self, upload(points, self.card))
        elif order is not None:
            labels = upload(order.argsort(), self.card, torch.int32).index_select(0, labels)
        return download(self.label_zero_rows(labels))

    def label_zero_rows(self, labels: torch.Tensor) -> torch.Tensor:
        return labels if self.zero_rows is None else labels.index_fill(0, self.zero_rows, 0)

    def checksum(self) -> int:
        total = 0 if self.card_weights is None else zlib.crc32(download(self.card_weights).data)
        for words in self._rows.view(-1).view(torch.int16).split(_WORDS_AT_ONCE):
            # Odd factors that differ from place to place; the products wrap around.
            factors = torch.arange(1, 2 * len(words), 2, device=words.device) ** 3
            total = zlib.crc32(download((words * factors).sum(0, keepdim=True)).data, total)
        return total
