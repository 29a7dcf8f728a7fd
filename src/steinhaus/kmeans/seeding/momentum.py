"""A quick start near a minimum, for many clusters on data that has none of its own.

On such data Lloyd's centres creep the same way for dozens of iterations. Here they overshoot their
means and keep part of their speed (Polyak, "Some methods of speeding up the convergence of
iteration methods", USSR Computational Mathematics and Mathematical Physics 4, 1964).
"""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.means.update import Means
from steinhaus.core.passes import nearest_centers
from steinhaus.core.sampling.subsets import sample_with_far_rows
from steinhaus.kmeans.seeding.starts import Start, greedy_plusplus

_SEEDING_ROWS_PER_CENTER, _LEAST_SEEDING_ROWS = 8, 2048


def _pace(data: Dataset, n_centers: int) -> tuple[int, float, float]:
    """Return the passes, stride and momentum that do as well as 25 plain iterations.

    A stride is stable below 2 (1 + momentum). With many columns, centres wobble long before that.
    """
    if data.n_rows <= 32 * n_centers:  # small clusters settle soon
        return 7, 2.0, 0.4
    if data.n_columns <= 12:
        return 8, 2.5, 0.5
    return min(9 + data.n_columns // 16, 16), 2.0, 0.4


def start_with_momentum(data: Dataset, n_centers: int, rng: np.random.Generator) -> Start:
    """Return the means after a few passes over dense, unweighted rows."""
    n_passes, stride, momentum = _pace(data, n_centers)
    start = _seeds(data, n_centers, rng)
    means = Means(CenterSet.at(data, start))
    probes = CenterSet.at(data, start)
    slots = np.arange(n_centers)
    velocity = np.zeros_like(start)
    for done in range(1, n_passes + 1):
        labels = nearest_centers(probes)
        means.move_centers(means.tally_all(labels))
        if done < n_passes:
            velocity = stride * (means.centers.values - probes.values) + momentum * velocity
            probes.place(slots, probes.values + velocity)
    return Start(means.centers, labels)


def _seeds(data: Dataset, n_centers: int, rng: np.random.Generator) -> Array:
    """Run k-means++ on a sample that favours far rows, so that a rare, far group is in it."""
    size = max(_SEEDING_ROWS_PER_CENTER * n_centers, _LEAST_SEEDING_ROWS)
    if data.n_rows > 4 * size:
        data = data.subset(sample_with_far_rows(data, size, rng)[0])
    return greedy_plusplus(data, n_centers, rng).centers.values
