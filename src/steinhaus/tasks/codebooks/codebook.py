"""Vectors as the indices of centres: whole or in equal parts, and in one level or several.

Jégou, Douze and Schmid, "Product quantization for nearest neighbor search", IEEE Transactions on
Pattern Analysis and Machine Intelligence 33, 2011.
Chen, Guan and Wang, "Approximate nearest neighbor search by residual vector quantization",
Sensors 10, 2010.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.checks import check_integer
from steinhaus.base.errors import InputError
from steinhaus.base.public import public

MOST_CENTERS, MOST_LEVELS = 2**20, 256


class Loss(NamedTuple):
    """Sums over some vectors: of the squared error, and of the squared length."""

    squared_error: float
    squared_length: float

    @classmethod
    def total(cls, losses: list["Loss"]) -> "Loss":
        return losses[0] if len(losses) == 1 else cls(*map(sum, zip(*losses, strict=True)))


@public
@dataclass(frozen=True, repr=False, eq=False)
class Codebook:
    """Centres that stand for vectors.

    Attributes
    ----------
    centers : ndarray of shape (subspaces * levels, k, dimensions / subspaces)
        One set for each column of the codes. As in faiss, subspaces are runs of neighbouring
        dimensions, and all levels of one subspace come before those of the next.
    columns : list of str
        The dimensions' names, if it was trained on a table.
    levels : int
        A subspace is reconstructed as the sum of one centre from each level.
    penalties : ndarray of shape (subspaces * levels, k), or None
        What encoding adds to each centre's squared distance, if the codebook is balanced.
    """

    centers: Array
    columns: list[str]
    levels: int = 1
    penalties: Array | None = None

    def __post_init__(self) -> None:
        if len(self.centers) % check_integer("levels", self.levels, 1, MOST_LEVELS):
            raise InputError(
                f"{len(self.centers):,} sets of centres do not divide into {self.levels} levels"
            )
        if (penalties := self.penalties) is not None and not (
            penalties.shape == self.centers.shape[:2]
            and penalties.dtype.kind == "f"
            and np.isfinite(penalties).all()
        ):
            raise InputError("the penalties are not one finite number for each centre")

    @property
    def subspaces(self) -> int:
        return len(self.centers) // self.levels

    @property
    def k(self) -> int:
        return int(self.centers.shape[1])

    @property
    def dimensions(self) -> int:
        return int(self.subspaces * self.centers.shape[2])

    @property
    def balanced(self) -> bool:
        return self.penalties is not None

    @property
    def code_type(self) -> np.dtype:
        return np.min_scalar_type(self.k - 1)

    @property
    def bits(self) -> int:
        """What one code takes when it is packed."""
        return max((self.k - 1).bit_length(), 1)

    def __repr__(self) -> str:
        levels = f", levels={self.levels}" if self.levels > 1 else ""
        sizes = f"k={self.k}, subspaces={self.subspaces}{levels}, dimensions={self.dimensions}"
        return f"Codebook({sizes}{', balanced' if self.balanced else ''})"


def decode(codebook: Codebook, codes: Array) -> Array:
    sets, levels = np.arange(len(codebook.centers)), codebook.levels
    parts: Array = codebook.centers[sets[::levels], codes[:, ::levels]]
    for level in range(1, levels):
        parts += codebook.centers[sets[level::levels], codes[:, level::levels]]
    return parts.reshape(len(codes), codebook.dimensions)
