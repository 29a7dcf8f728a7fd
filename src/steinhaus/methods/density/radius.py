"""How dense clusters grow and join as the radius of a neighbourhood grows, and where to stop."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np


@dataclass(frozen=True)
class RadiusRange:
    """A range of radii over which no cluster appears or joins another."""

    low: float
    high: float
    n_clusters: int
    covered: float  # the share of rows in clusters, at the upper end
    score: float  # the share of pairs of rows in different clusters, summed over log(radius)

    @property
    def radius(self) -> float:
        """Near the upper end, where the clusters are most complete."""
        return float(self.low**0.1 * self.high**0.9)


def stable_ranges(
    links: np.ndarray, lengths: np.ndarray, weights: np.ndarray, least: float
) -> list[RadiusRange]:
    """Join points along the links of a spanning tree, shortest first.

    A group counts as a cluster from the weight `least`.
    """
    from scipy.cluster.hierarchy import DisjointSet

    positive = lengths[lengths > 0]
    if not len(positive):
        return []
    groups = DisjointSet(range(len(weights)))
    shares = (weights / weights.sum()).tolist()
    least = least / weights.sum() * (1 - 1e-9)
    large = [share for share in shares if share >= least]
    count = len(large)
    covered = sum(large)
    squares = sum(share**2 for share in large)

    order = np.argsort(lengths, kind="stable")
    radii = np.maximum(lengths[order], positive.min()).tolist()
    steps = []
    for (a, b), low, high in zip(links[order].tolist(), radii, radii[1:], strict=False):
        parts = shares[groups[a]], shares[groups[b]]
        groups.merge(a, b)
        shares[groups[a]] = sum(parts)
        for sign, share in (-1, parts[0]), (-1, parts[1]), (1, sum(parts)):
            if share >= least:
                count += sign
                covered += sign * share
                squares += sign * share**2
        if high > low:
            score = (covered**2 - squares) * math.log(high / low)
            steps.append(RadiusRange(low, high, count, covered, score))
    runs = [list(run) for _, run in groupby(steps, lambda step: step.n_clusters)]
    return [replace(run[-1], low=run[0].low, score=sum(step.score for step in run)) for run in runs]


def best_range(candidates: list[RadiusRange], wanted: Collection[int] | None) -> RadiusRange | None:
    """Return the range that keeps most rows apart for longest, nearest to a wanted count."""

    def rank(span: RadiusRange) -> tuple[int, float]:
        miss = min(abs(span.n_clusters - k) for k in wanted) if wanted else 0
        return -miss, span.score

    if wanted and max(wanted) == 1:
        return None
    # Any cloud has a few dense spots, which leave most rows out.
    real = [span for span in candidates if span.n_clusters > 1 and span.covered > 0.5]
    return max(real, key=rank, default=None)


def stable_valleys(heights: np.ndarray, least: int) -> list[range]:
    """Return the valleys of a reachability plot with the most mass, each at its own depth.

    A valley's mass is its width summed over log(height). It is kept whole unless the valleys
    within it have more: Campello, Moulavi and Sander, "Density-based clustering based on
    hierarchical density estimates", PAKDD 2013.
    """

    @dataclass
    class Valley:
        start: int
        stop: int
        level: float = 0.0
        mass: float = 0.0
        inner: tuple[range, ...] = ()
        inner_mass: float = 0.0

        def best(self) -> tuple[tuple[range, ...], float]:
            if self.mass >= self.inner_mass:
                return (range(self.start, self.stop),), self.mass
            return self.inner, self.inner_mass

    positive = heights[1:][heights[1:] > 0]
    if not len(positive):
        return []
    levels = np.log(np.maximum(heights, np.quantile(positive, 0.05)))  # equal rows have no depth
    by_end = [Valley(at, at + 1) for at in range(len(heights))]  # kept up to date at both ends
    for ridge in (1 + np.argsort(heights[1:], kind="stable")).tolist():
        left, right = by_end[ridge - 1], by_end[ridge]
        wide = [valley for valley in (left, right) if valley.stop - valley.start >= least]
        for valley in wide:
            valley.mass += (valley.stop - valley.start) * (levels[ridge] - valley.level)
        joined = wide[0] if len(wide) == 1 else Valley(0, 0)
        if len(wide) == 2:
            (first, first_mass), (second, second_mass) = left.best(), right.best()
            joined.inner, joined.inner_mass = first + second, first_mass + second_mass
        joined.start, joined.stop, joined.level = left.start, right.stop, levels[ridge]
        by_end[joined.start] = by_end[joined.stop - 1] = joined
    return list(by_end[0].inner)
