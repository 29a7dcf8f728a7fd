"""A Gaussian mixture over blocks: the passes in memory, summed in a fixed order."""

from functools import partial
from typing import Any

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.blocks.cache import Labels
from steinhaus.core.blocks.dataset import BlockDataset, nearest_labels
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.remote import AnyDataset
from steinhaus.core.soft.all_pairs import Moments
from steinhaus.methods.mixture.gaussians import Mixture
from steinhaus.methods.mixture.passes import MixturePasses


def _mixture_moments(
    kind: str, mixture: Mixture | None, origins: Array, block: Dataset, labels: Array
) -> Moments:
    return MixturePasses(block, kind, len(origins)).moments(mixture, origins, labels)


def _write_most_probable(mixture: Mixture, block: Dataset, labels: Array) -> None:
    labels[:] = MixturePasses(block, mixture.kind, len(mixture.means)).most_probable(mixture)


class BlockMixturePasses:
    """The passes of `MixturePasses` that EM needs, for rows in blocks."""

    def __init__(self, data: BlockDataset, kind: str, n_components: int) -> None:
        self.data = data
        self.kind = kind
        self.n_components = n_components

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


def passes_over(data: AnyDataset, kind: str, size: int) -> MixturePasses | BlockMixturePasses:
    if isinstance(data, Dataset):
        return MixturePasses(data, kind, size)
    assert isinstance(data, BlockDataset)
    return BlockMixturePasses(data, kind, size)
