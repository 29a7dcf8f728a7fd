"""The pictures of the segments' shares, and of how they split as k grows."""

from itertools import pairwise

import numpy as np

from steinhaus.base.errors import counted
from steinhaus.plot.colors import color
from steinhaus.tables.formatting import joined, percent, sentence
from steinhaus.tables.report.flows import Bar, Block, lay_out
from steinhaus.tasks.cluster.explanation import MAX_SEGMENTS
from steinhaus.tasks.cluster.neighbors import Neighbors, Split, overlaps

_NAMED_ORIGIN = 0.1  # of a segment's rows
_MAX_ORIGINS = 3


def listed_segments(split: Split) -> list[int]:
    """Return the largest segments: by their part of the value if there is one, else by number."""
    largest = sorted(sorted(split.numbers, key=lambda at: -split.counts[at])[:MAX_SEGMENTS])
    return [at for at in split.value.ranking if at in largest] if split.value else largest


def share_bars(split: Split, noun: str) -> list[Bar]:
    """Return the segments' shares of the rows, and below them those of the value."""
    value = split.value
    listed = listed_segments(split)

    def blocks(shares: np.ndarray) -> list[Block]:
        rest = float(shares[:-1].sum() - shares[listed].sum()) * (len(listed) < len(split.numbers))
        others = [Block("", "others", color(-1), rest), Block("", "noise", color(-1), shares[-1])]
        return [*_blocks(split, shares, listed), *others]

    if not (value and value.has_shares and (value.shares >= 0).all()):
        return lay_out([""], [blocks(split.shares)], [])
    levels = [blocks(value.row_shares), blocks(value.shares)]
    flow = np.diag([min(a.share, b.share) > 0 for a, b in zip(*levels, strict=True)]).astype(float)
    return lay_out([sentence(f"{noun}s"), sentence(value.label)], levels, [flow], untangle=False)


def split_bars(neighbors: Neighbors) -> list[Bar]:
    splits = neighbors.splits
    return lay_out(
        [counted(split.k, "segment") for split in splits],
        [_blocks(split, split.shares, split.numbers) for split in splits],
        [overlaps(a, b)[np.ix_(a.numbers, b.numbers)] for a, b in pairwise(splits)],
    )


def _blocks(split: Split, shares: np.ndarray, numbers: list[int]) -> list[Block]:
    return [
        Block(split.marks[at], split.names[at], color(split.colors[at]), float(shares[at]))
        for at in numbers
    ]


def origins(neighbors: Neighbors, split: Split) -> list[str]:
    """Say for each segment of another k how much of each chosen segment it holds."""
    shared = overlaps(split, neighbors.chosen)
    taken = shared / shared.sum(axis=0).clip(1)

    def origin(own: np.ndarray, parts: np.ndarray) -> str:
        ranked = np.argsort(-own, kind="stable")[:_MAX_ORIGINS].tolist()
        sources = [at for at in ranked if own[at] > _NAMED_ORIGIN * own.sum() or parts[at] > 0.5]
        return joined([f"{percent(parts[at])} of segment {at}" for at in sources])

    return list(map(origin, shared, taken))
