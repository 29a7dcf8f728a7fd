"""Rows on a GPU as the algorithms see them."""

import zlib

import numpy as np
import torch
from torch import Tensor

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.cuda import passes
from steinhaus.core.cuda.device import download, upload
from steinhaus.core.cuda.partition import CudaPartition
from steinhaus.core.cuda.rows import CudaRows
from steinhaus.core.sampling.priority import Draw, PrioritySample, SampleRequest, finish_draw

_WORDS_AT_ONCE = 2**24


class CudaDataset(CudaRows):
    """The passes over rows on a GPU. Labels are int32 tensors."""

    def partition(self, centers: CenterSet, algorithm: str) -> CudaPartition:
        return CudaPartition(centers, algorithm)

    def draw(self, request: SampleRequest, labels: Tensor | None = None) -> Draw:
        chances = weights = self.weigh(self.scale.new_ones(self.n_rows))
        totals = np.zeros(1)
        if request.points is not None:
            centers = upload(request.points, self.gpu)
            labels = passes.nearest_centers(self, centers) if labels is None else labels
            distances = passes.own_distances(self, centers, labels)
            chances = self.weigh(distances.masked_fill_(distances < self.noise, 0))
            sizes = passes.sum_by_label(weights, labels, len(centers))
            totals = np.append(sizes, download(chances.sum()))
            if request.floors is not None:
                chances += weights * upload(request.floors, self.gpu).index_select(0, labels)
        generator = torch.Generator(self.gpu).manual_seed(request.seed)
        priorities = chances / (1 - torch.empty_like(chances).uniform_(generator=generator))
        rows = priorities.topk(min(request.size + 1, self.n_rows)).indices
        found = [download(part) for part in (rows, priorities[rows], chances[rows], weights[rows])]
        sample = PrioritySample(*(part[found[1] > 0] for part in found))
        return finish_draw(request, sample.best(request.size), totals)

    def labels_and_cost(self, points: Array) -> tuple[Array, float]:
        centers = upload(points, self.gpu)
        labels = passes.nearest_centers(self, centers)
        return download(labels), passes.total_cost(self, centers, labels)

    def errors_and_utilities(self, points: Array) -> tuple[Array, Array]:
        return passes.errors_and_utilities(self, upload(points, self.gpu))

    def export_labels(
        self, points: Array, labels: Tensor | None = None, order: Array | None = None
    ) -> Array:
        if labels is None:
            labels = passes.nearest_centers(self, upload(points, self.gpu))
        elif order is not None:
            labels = upload(order.argsort(), self.gpu, torch.int32).index_select(0, labels)
        return download(self.label_zero_rows(labels))

    def label_zero_rows(self, labels: Tensor) -> Tensor:
        return labels if self.zero_rows is None else labels.index_fill(0, self.zero_rows, 0)

    def checksum(self) -> int:
        total = 0 if self.gpu_weights is None else zlib.crc32(download(self.gpu_weights).data)
        for words in self._rows.view(-1).view(torch.int16).split(_WORDS_AT_ONCE):
            # Odd factors that differ from word to word; the products wrap around.
            factors = torch.arange(1, 2 * len(words), 2, device=words.device) ** 3
            total = zlib.crc32(download((words * factors).sum(0, keepdim=True)).data, total)
        return total
