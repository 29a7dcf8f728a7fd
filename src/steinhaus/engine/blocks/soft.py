"""Fuzzy c-means and Gaussian mixtures over blocks: the passes in memory, summed along the tree."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from steinhaus.engine.blocks.cache import Labels
from steinhaus.engine.blocks.dataset import BlockDataset, nearest_labels
from steinhaus.engine.centers import CenterSet
from steinhaus.engine.dataset import Dataset
from steinhaus.engine.methods.fuzzy import FuzzyPartition, fuzzy_moments, sum_squared_memberships
from steinhaus.engine.methods.gaussians import Mixture
from steinhaus.engine.methods.mixture import MixturePasses
from steinhaus.kernels.layouts import Array
from steinhaus.kernels.methods.all_pairs import Moments


def _fuzzy_moments(points: Array, m: float, block: Dataset, labels: Array) -> Moments:
    return fuzzy_moments(CenterSet.at(block, points, screen=False), m, labels)


def _squared_memberships(points: Array, m: float, block: Dataset, _: Array) -> Sequence[Array]:
    return (np.array(sum_squared_memberships(CenterSet.at(block, points, screen=False), m)),)


def partition_coefficient(data: BlockDataset, points: Array, m: float) -> float:
    total = data.sum_blocks(partial(_squared_memberships, points, m), Labels())[0]
    return float(total) / data.total_weight


class BlockFuzzyPartition(FuzzyPartition):
    data: BlockDataset

    def _no_labels(self) -> Labels:
        return Labels()

    def _measure(self) -> Moments:
        summarize = partial(_fuzzy_moments, self.centers.values.copy(), self.m)
        return Moments(*self.data.sum_blocks(summarize, self.labels, relabels=True))

    def _rows_for_refill(self, count: int) -> Array:
        points = self.centers.values
        return self.data.farthest_rows(points, nearest_labels(points), count)


def _mixture_moments(
    kind: str, mixture: Mixture | None, origins: Array, block: Dataset, labels: Array
) -> Moments:
    return MixturePasses(block, kind, len(origins)).moments(mixture, origins, labels)


def _write_most_probable(mixture: Mixture, block: Dataset, labels: Array) -> None:
    labels[:] = MixturePasses(block, mixture.kind, len(mixture.means)).most_probable(mixture)


class BlockMixturePasses:
    """What EM needs of `MixturePasses`."""

    def __init__(self, data: BlockDataset, kind: str, n_components: int) -> None:
        self.data, self.kind, self.n_components = data, kind, n_components

    def no_labels(self) -> Labels:
        return Labels()

    def nearest(self, centers: CenterSet) -> Labels:
        return nearest_labels(centers.values)

    def moments(self, mixture: Mixture | None, origins: Array, labels: Any) -> Moments:
        summarize = partial(_mixture_moments, self.kind, mixture, origins)
        with np.errstate(over="ignore", invalid="ignore"):
            return Moments(*self.data.sum_blocks(summarize, labels, relabels=mixture is not None))

    def most_probable(self, mixture: Mixture) -> Any:
        return self.data.list_labels(Labels(partial(_write_most_probable, mixture)))
