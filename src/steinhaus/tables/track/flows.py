"""The movements as a drawing: the earlier segments above, and today's below."""

from typing import TYPE_CHECKING

import numpy as np

from steinhaus.plot.colors import color
from steinhaus.tables.report.flows import Bar, Block, lay_out

if TYPE_CHECKING:
    from steinhaus.tables.track.movements import Movements

_ABSENT_COLOR = "#7b8594"


def movement_bars(movements: "Movements") -> list[Bar]:
    """Lay out both times on one scale, with those who joined above and those who left below."""
    counts = movements.counts
    # An earlier segment stands above its successor, and has its colour.
    successors = np.where(movements.successors < 0, len(movements.names), movements.successors)
    order = np.argsort(successors, kind="stable")
    earlier = [
        (str(old), movements.previous_names[old], color(int(max(movements.successors[old], -1))))
        for old in order
    ]
    later = [(str(new), name, color(new)) for new, name in enumerate(movements.names)]
    unassigned = "", "in no segment", color(-1)
    earlier += [unassigned, ("+", "joined", _ABSENT_COLOR)]
    later += [unassigned, ("\u2212", "left", _ABSENT_COLOR)]
    flow = counts[np.ix_([*order, -1, -2], [*range(len(movements.names)), -1, -2])]

    def blocks(parts: list[tuple[str, str, str]], sizes: np.ndarray) -> list[Block]:
        # Shares are of the rows in that time's table, without the block at the end.
        shares = sizes / max(1, sizes[:-1].sum())
        return [Block(*part, share) for part, share in zip(parts, shares.tolist(), strict=True)]

    levels = blocks(earlier, flow.sum(axis=1)), blocks(later, flow.sum(axis=0))
    return lay_out(["Before", "Now"], levels, [flow], untangle=False)
