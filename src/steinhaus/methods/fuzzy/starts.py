"""From chosen rows to the centres at which the runs of fuzzy c-means begin."""

import itertools
from collections.abc import Iterator

import numpy as np

from steinhaus.core.centers import CenterSet
from steinhaus.core.soft.moments import scaled_points
from steinhaus.kmeans.search.from_kmeans import kmeans_solutions
from steinhaus.kmeans.seeding.starts import Start
from steinhaus.methods.fuzzy.partition import FuzzyPartition

# With this m, a step is one of k-means.
_HARD = 1 + 1e-9
# Centres that keep less of their spread through one step end far from those of k-means.
_KEPT_SPREAD = 0.6
# Of its way from the middle: a centre that starts there is held by no single row.
_NEAR = 0.1


def improved_centers(
    starts: Iterator[Start], new_state: type[FuzzyPartition], m: float, rng: np.random.Generator
) -> Iterator[CenterSet]:
    """Yield each start's centres off their rows, whose shares would dwarf all others.

    They are those of k-means, unless the first start shows that they would draw together anyway.
    """
    first = next(starts)
    data = first.centers.data
    probe = new_state(CenterSet.at(data, first.centers.values, screen=False), _HARD)
    probe.assign()
    probe.move_centers()
    weights, means = probe.moments.weights[:, None], scaled_points(probe.centers)
    middle = (weights * means).sum(axis=0) / data.total_weight
    spread = float((weights * np.square(means - middle)).sum())
    cost_if_met = (probe.cost + spread) * len(means) ** (1 - m)
    probe.m = m
    probe.assign()
    probe.move_centers()
    points = scaled_points(probe.centers)
    kept = float((weights * np.square(points - middle)).sum())
    if kept >= _KEPT_SPREAD * spread or probe.cost < cost_if_met:
        yield from (
            found.centers for found in kmeans_solutions(itertools.chain([first], starts), rng)
        )
        return
    for other in itertools.chain([points], (scaled_points(start.centers) for start in starts)):
        near = (middle + _NEAR * (other - middle)) / data.frame.scale
        yield CenterSet.at(data, near, screen=False)
