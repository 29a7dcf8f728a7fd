"""Fuzzy c-means over blocks: the passes in memory, summed in a fixed order."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.blocks.cache import Labels
from steinhaus.core.blocks.dataset import BlockDataset, nearest_labels
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.soft.all_pairs import Moments
from steinhaus.methods.fuzzy.partition import FuzzyPartition, fuzzy_moments, sum_squared_memberships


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
