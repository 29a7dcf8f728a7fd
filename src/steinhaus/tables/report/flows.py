"""Bars of segments, one above the other, and the bands of rows that pass between them.

`flows` in parts.html draws them. The bars are HTML, so that their text keeps its size on a phone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

_GAP = 0.008  # between two blocks, as a share of the width
_THINNEST = 0.002  # band that is drawn
_SWEEPS = 3


@dataclass(frozen=True)
class Block:
    """A segment in a bar."""

    mark: str  # its number, or the like
    name: str
    color: str
    share: float
    left: float = 0
    width: float = 0


class Band(NamedTuple):
    path: str  # in a box of 1000 x 100
    color: str


class Bar(NamedTuple):
    title: str
    blocks: list[Block]
    bands: list[Band]  # that lead down to the next bar


def lay_out(
    titles: Sequence[str],
    levels: Sequence[Sequence[Block]],
    flows: Sequence[np.ndarray],
    untangle: bool = True,
) -> list[Bar]:
    """Place the blocks. Each flow counts the rows by their block in one bar and in the next."""
    orders = [np.arange(len(level)) for level in levels]
    for _ in range(_SWEEPS * untangle):
        orders = _untangled(orders, flows)
    placed = [
        _placed([level[at] for at in order.tolist()])
        for level, order in zip(levels, orders, strict=True)
    ]
    bands = [
        _bands(placed[at], placed[at + 1], flow[np.ix_(orders[at], orders[at + 1])])
        for at, flow in enumerate(flows)
    ]
    shown = ([block for block in level if block.width] for level in placed)
    return list(map(Bar, titles, shown, [*bands, []]))


def _untangled(orders: list[np.ndarray], flows: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Sort each bar by where its rows are in the next, upward and then downward.

    Sugiyama, Tagawa and Toda, "Methods for visual understanding of hierarchical system
    structures", IEEE Trans. SMC 11, 1981.
    """

    def follow(order: np.ndarray, leader: np.ndarray, flow: np.ndarray) -> np.ndarray:
        middles = leader.argsort() @ flow / flow.sum(axis=0).clip(1e-300)
        return order[middles[order].argsort(kind="stable")]

    orders = list(orders)
    for at, flow in enumerate(flows):
        orders[at + 1] = follow(orders[at + 1], orders[at], flow)
    for at, flow in reversed(list(enumerate(flows))):
        orders[at] = follow(orders[at], orders[at + 1], flow.T)
    return orders


def _placed(blocks: list[Block]) -> list[Block]:
    shares = np.array([max(block.share, 0) for block in blocks])
    gap = min(_GAP, 0.2 / len(blocks))
    widths = shares / (shares.sum() or 1) * (1 - gap * (np.count_nonzero(shares) - 1))
    steps = widths + gap * (shares > 0)
    places = zip(blocks, (steps.cumsum() - steps).tolist(), widths.tolist(), strict=True)
    return [replace(block, left=left, width=width) for block, left, width in places]


def _bands(upper: list[Block], lower: list[Block], flow: np.ndarray) -> list[Band]:
    def edges(blocks: list[Block], flow: np.ndarray) -> np.ndarray:
        lefts, widths = np.array([(block.left, block.width) for block in blocks]).T[:, :, None]
        parts = widths * flow / flow.sum(axis=1, keepdims=True).clip(1e-300)
        ends = lefts + parts.cumsum(axis=1)
        return 1000 * np.stack([ends - parts, ends], axis=2)

    tops, bottoms = edges(upper, flow), edges(lower, flow.T)
    bands = []
    for source, goal in np.argwhere(flow > _THINNEST * flow.sum()).tolist():
        (a, b), (c, d) = tops[source, goal].round(1), bottoms[goal, source].round(1)
        path = f"M{a:g} 0C{a:g} 50 {c:g} 50 {c:g} 100H{d:g}C{d:g} 50 {b:g} 50 {b:g} 0z"
        bands.append(Band(path, lower[goal].color))
    return bands
