"""Priority sampling: distinct rows with given chances, in one pass whose results merge.

A row's priority is its chance divided by a uniform number, and the highest are kept (Duffield, Lund
and Thorup, "Priority sampling for estimation of arbitrary subset sums", JACM 54, 2007). Weighted
sums over the sample are unbiased estimates of those over all rows that had a chance.
"""

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.labelling.choice import label_rows
from steinhaus.core.passes import assigned_distances


class SampleRequest(NamedTuple):
    """A row's chance is its weight times (squared distance to the nearest point + its floor)."""

    size: int  # the most rows to draw
    seed: int
    points: Array | None = None  # without any, the chance is the weight
    floors: Array | None = None  # per point, in the frame's units


class PrioritySample(NamedTuple):
    """The rows of highest priority. One more than the sample's size sets the threshold."""

    rows: Array
    priorities: Array
    chances: Array
    weights: Array

    def best(self, size: int) -> "PrioritySample":
        order = self.rows.argsort(kind="stable")  # which is quick for rows that are in order
        if len(order) > size + 1:
            priorities = self.priorities[order]
            least = np.partition(priorities, -size - 1)[-size - 1]
            is_kept = priorities > least
            ties = np.flatnonzero(priorities == least)
            is_kept[ties[: size + 1 - np.count_nonzero(is_kept)]] = True
            order = order[is_kept]
        return PrioritySample(*(part[order] for part in self))

    def joined(self, other: "PrioritySample") -> "PrioritySample":
        return PrioritySample(*map(np.concatenate, zip(self, other, strict=True)))

    def merged(self, other: "PrioritySample", size: int) -> "PrioritySample":
        return self.joined(other).best(size)

    def threshold(self, size: int) -> float:
        """Return the threshold that a further row's priority must exceed."""
        return float(self.priorities.min()) if len(self.rows) > size else 0.0

    def weighted_rows(self, size: int) -> tuple[Array, Array]:
        """Return the sampled rows and their unbiased weights."""
        threshold = self.threshold(size)
        kept = self.priorities > threshold
        return self.rows[kept], self.weights[kept] * np.maximum(threshold / self.chances[kept], 1)


EMPTY_SAMPLE = PrioritySample(np.empty(0, np.intp), *np.empty((3, 0)))


class Draw(NamedTuple):
    """The answer to a `SampleRequest`, in the frame's units."""

    rows: Array
    weights: Array  # with which these rows stand for all
    sizes: Array  # per point: the weight of the rows that are nearest to it
    cost: float  # the inertia of the points


def new_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


def prioritize(
    chances: Array, weights: Array, uniforms: Array, size: int, threshold: float = 0, first: int = 0
) -> PrioritySample:
    """Sample a block that begins at row `first`. Empty weights are ones. Overwrites `uniforms`."""
    priorities = np.divide(chances, np.subtract(1, uniforms, out=uniforms), out=uniforms)
    rows = np.flatnonzero(priorities > threshold)
    if len(rows) > size + 1:
        passed = priorities if len(rows) == len(priorities) else priorities[rows]
        rows = rows[passed >= np.partition(passed, -size - 1)[-size - 1]]
    weights = weights[rows] if len(weights) else np.ones(len(rows))
    return PrioritySample(rows + first, priorities[rows], chances[rows], weights)


def draw_by_priority(
    chances: Array, weights: Array, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return up to `size` distinct rows in order, and their unbiased weights."""
    if chances.all():
        uniforms = rng.random(len(chances))
    else:
        # Rows without a chance take no random number, so they change no other row's draw.
        uniforms = np.zeros(len(chances))
        uniforms[chances > 0] = rng.random(np.count_nonzero(chances))
    return prioritize(chances, weights, uniforms, size).weighted_rows(size)


def weighted_order(weights: Array, rng: np.random.Generator) -> Array:
    """Return all indices, in the order of draws by weight without replacement."""
    with np.errstate(divide="ignore"):
        return np.argsort(np.log(rng.exponential(size=len(weights))) - np.log(weights))


def sample_rows(
    data: Dataset, request: SampleRequest, labels: Array | None = None, threshold: float = 0.0
) -> tuple[PrioritySample, Array]:
    """Return the sample of rows in memory, and the points' sizes followed by their cost.

    A row's uniform number depends on the seed and its index alone, not on the borders of blocks.
    """
    if request.points is None:
        chances, totals = data.weigh(np.ones(data.n_rows)), np.zeros(1)
    else:
        centers = CenterSet.at(data, request.points)
        labels = label_rows(centers) if labels is None else labels
        distances = assigned_distances(centers, labels)
        if data.noise:
            distances[distances < data.noise] = 0
        sizes = np.bincount(labels, data.weights if len(data.weights) else None, len(centers))
        chances = data.weigh(distances)
        totals = np.append(sizes, chances.sum())
        if request.floors is not None:
            chances += data.weigh(request.floors[labels])
    stream = np.random.PCG64(request.seed).advance(data.first_row)
    uniforms = np.random.Generator(stream).random(data.n_rows)
    sample = prioritize(chances, data.weights, uniforms, request.size, threshold, data.first_row)
    return sample, totals


def finish_draw(request: SampleRequest, sample: PrioritySample, totals: Array) -> Draw:
    return Draw(*sample.weighted_rows(request.size), totals[:-1], float(totals[-1]))
