"""From chosen rows to the centres at which the runs of fuzzy c-means begin."""

import itertools
from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from steinhaus.core.centers import CenterSet
from steinhaus.core.remote import AnyDataset
from steinhaus.core.soft.moments import scaled_points
from steinhaus.kmeans.seeding.starts import Start
from steinhaus.methods.fuzzy.partition import FuzzyPartition

# With this m, a step is one of k-means.
_HARD = 1 + 1e-9
# Centres that keep less of their spread through one step end far from those of k-means.
_KEPT_SPREAD = 0.6
# Of its way from the middle: a centre that starts there is held by no single row.
_NEAR = 0.1
# The most of that way that a centre of k-means goes.
_INWARD = 0.3


def _drawn_inward(centers: CenterSet) -> CenterSet:
    """Move centres toward their middle, as k-means gives far rows more of them than pays here."""
    points = scaled_points(centers)
    ways = points.mean(axis=0) - points
    lengths = np.sqrt(np.square(ways).sum(axis=1))
    # Within half the gap to its neighbour, the centre of a clear group finds its way back.
    steps = np.minimum(_INWARD * lengths, KDTree(points).query(points, 2)[0][:, 1] / 2)
    points += ways * (steps / np.where(lengths > 0, lengths, 1))[:, None]
    centers.place(np.arange(len(points)), points / centers.data.frame.scale)
    return centers


def choose_centers(
    data: AnyDataset,
    starts: Iterator[Start],
    of_kmeans: Iterator[CenterSet],
    new_state: type[FuzzyPartition],
    m: float,
) -> Iterator[CenterSet]:
    """Return each run's centres, off the rows, whose shares would dwarf all others.

    They come from k-means, unless a step from the first start shows that they draw together.
    With few columns they cannot all meet (Yu, Cheng and Huang, "Analysis of the weighting exponent
    in the FCM", IEEE Transactions on Systems, Man, and Cybernetics B 34, 2004).
    """
    of_kmeans = map(_drawn_inward, of_kmeans)
    if data.n_columns <= 2 * m / (m - 1):
        return of_kmeans
    probe = new_state(next(starts).centers, _HARD)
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
        return of_kmeans
    all_points = itertools.chain([points], (scaled_points(start.centers) for start in starts))
    nearer = (middle + _NEAR * (each - middle) for each in all_points)
    return (CenterSet.at(data, each / data.frame.scale, screen=False) for each in nearer)
