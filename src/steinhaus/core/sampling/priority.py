"""Drawing rows by priority: one pass, whose results merge in any order.

A row's priority is its chance divided by a uniform number, and the highest are kept (Duffield, Lund
and Thorup, "Priority sampling for estimation of arbitrary subset sums", JACM 54, 2007).
"""

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.labelling import label_rows
from steinhaus.core.passes import own_distances


class SampleRequest(NamedTuple):
    """A row's chance is its weight times (squared distance to the nearest point + its floor)."""

    size: int  # the most rows to draw
    seed: int
    points: Array | None = None  # without any, the chance is the weight
    floors: Array | None = None  # per point, in the frame's units


class PrioritySample(NamedTuple):
    """The rows of highest priority, by number. There is one to spare, which sets the bar."""

    rows: Array
    priorities: Array
    chances: Array
    weights: Array

    def best(self, size: int) -> "PrioritySample":
        order = self.rows.argsort()
        if len(order) > size + 1:
            order = order[np.sort((-self.priorities[order]).argsort(kind="stable")[: size + 1])]
        return PrioritySample(*(part[order] for part in self))

    def merged(self, other: "PrioritySample", size: int) -> "PrioritySample":
        return PrioritySample(*map(np.concatenate, zip(self, other, strict=True))).best(size)

    def bar(self, size: int) -> float:
        """What a further row's priority must pass."""
        return float(self.priorities.min()) if len(self.rows) > size else 0.0

    def winners(self, size: int) -> tuple[Array, Array]:
        """The rows, and weights with which they stand for all those that had a chance."""
        won = self.priorities > (bar := self.bar(size))
        return self.rows[won], self.weights[won] * np.maximum(bar / self.chances[won], 1)


class Draw(NamedTuple):
    """The result of a lottery over all the rows, in the frame's units."""

    rows: Array
    weights: Array  # with which these rows stand for all
    sizes: Array  # per point: the weight of the rows that are nearest to it
    cost: float  # the inertia of the points


def issue_tickets(
    chances: Array, weights: Array, uniforms: Array, size: int, bar: float = 0.0
) -> PrioritySample:
    """Empty weights stand for ones. The uniforms are overwritten."""
    priorities = np.divide(chances, np.subtract(1, uniforms, out=uniforms), out=uniforms)
    rows = np.flatnonzero(priorities > bar)
    if len(rows) > size + 1:
        passed = priorities if len(rows) == len(priorities) else priorities[rows]
        rows = rows[passed >= np.partition(passed, -size - 1)[-size - 1]]
    own = weights[rows] if len(weights) else np.ones(len(rows))
    return PrioritySample(rows, priorities[rows], chances[rows], own)


def enter_rows(
    data: Dataset, lottery: SampleRequest, labels: Array | None = None, bar: float = 0.0
) -> tuple[PrioritySample, Array]:
    """The tickets of rows in memory, and the points' sizes followed by their cost.

    A row's luck depends on the seed and its number alone, and so not on the borders of blocks.
    """
    if lottery.points is None:
        chances, totals = data.weigh(np.ones(data.n_rows)), np.zeros(1)
    else:
        centers = CenterSet.at(data, lottery.points)
        labels = label_rows(centers) if labels is None else labels
        distances = own_distances(centers, labels)
        if data.noise:
            distances[distances < data.noise] = 0
        sizes = np.bincount(labels, data.weights if len(data.weights) else None, len(centers))
        chances = data.weigh(distances)
        totals = np.append(sizes, chances.sum())
        if lottery.floors is not None:
            chances += data.weigh(lottery.floors[labels])
    stream = np.random.PCG64(lottery.seed).advance(data.first_row)
    uniforms = np.random.Generator(stream).random(data.n_rows)
    tickets = issue_tickets(chances, data.weights, uniforms, lottery.size, bar)
    return tickets._replace(rows=tickets.rows + data.first_row), totals


def close_lottery(lottery: SampleRequest, tickets: PrioritySample, totals: Array) -> Draw:
    return Draw(*tickets.winners(lottery.size), totals[:-1], float(totals[-1]))
