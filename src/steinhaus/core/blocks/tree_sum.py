"""Sums of floats over blocks, whose bits do not depend on which process has which block."""

import functools
from collections.abc import Sequence

import numpy as np

from steinhaus.base.arrays import Array


def _add(first: Sequence[Array], second: Sequence[Array]) -> list[Array]:
    return list(map(np.add, first, second))


class TreeSum:
    """Adds the blocks' summaries along a fixed binary tree, as soon as both halves are there."""

    def __init__(self) -> None:
        self._nodes: dict[tuple[int, int], Sequence[Array]] = {}

    def add(self, index: int, summary: Sequence[Array], level: int = 0) -> None:
        while (sibling := self._nodes.pop((level, index ^ 1), None)) is not None:
            summary, level, index = _add(summary, sibling), level + 1, index // 2
        self._nodes[level, index] = summary

    def merged(self, other: "TreeSum") -> "TreeSum":
        both = TreeSum()
        for (level, index), summary in [*self._nodes.items(), *other._nodes.items()]:
            both.add(index, summary, level)
        return both

    def total(self) -> Sequence[Array]:
        """Return the sum, once all blocks have been added."""
        return functools.reduce(_add, (self._nodes[node] for node in sorted(self._nodes)))
