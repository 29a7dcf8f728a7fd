"""Greedy k-means++.

Arthur and Vassilvitskii, "k-means++: the advantages of careful seeding", SODA 2007.
"""

import math

import numpy as np

from steinhaus.core.dataset import Dataset
from steinhaus.kmeans.seeding.seeder import Seeder

_LARGEST_POOL = 384
# Below this many multiply-adds a pass is cheaper than the Python around it.
_CHEAP_PASS = 1e6


def seed_plusplus(
    data: Dataset, n_centers: int, rng: np.random.Generator, n_trials: int | None = None
) -> Seeder:
    """Return each centre is the best of `n_trials` rows drawn in proportion to squared distance.

    With fewer distinct rows than centres, the rest repeat the first centre.
    """
    n_trials = n_trials or 2 + int(math.log(n_centers))
    # Candidates for sparse rows are stored densely, so they may not outnumber the centres by much.
    limit = max(n_centers, 32) if data.is_sparse else _LARGEST_POOL
    least = min(int(_CHEAP_PASS / (data.n_rows * data.row_work)), 3 * n_trials * n_centers)
    largest = max(n_trials, min(limit, max(least, n_trials * n_centers // 3)))
    seeder = Seeder(data, n_centers, largest)
    seeder.add(seeder.draw(rng.random(1))[0])
    candidates = np.empty(0, np.intp)
    cutoffs = np.empty(0)
    affordable = float(largest)
    while seeder.n_chosen < n_centers:
        # Distances shrink as centres are added, so a pool serves only so many of them.
        steps = min(seeder.n_chosen // 2 + 1, 1.25 * (n_centers - seeder.n_chosen))
        size = max(n_trials, int(min(max(steps * n_trials, least), largest, affordable)))
        uniforms = rng.random((2, max(size - len(candidates), 0)))
        drawn = seeder.draw(uniforms[0])
        if len(drawn) < len(uniforms[0]):
            break
        candidates = np.concatenate([candidates, drawn])
        cutoffs = np.concatenate([cutoffs, uniforms[1] * seeder.closest[drawn]])
        before = seeder.n_chosen
        used = seeder.choose(candidates[:size], cutoffs[:size], n_trials)
        affordable = 0.8 * size / max(seeder.fullness, 1e-9) * seeder.n_chosen / before
        valid = used + np.flatnonzero(seeder.closest[candidates[used:]] > cutoffs[used:])
        candidates, cutoffs = candidates[valid], cutoffs[valid]
    seeder.chosen[seeder.n_chosen :] = seeder.chosen[0]
    return seeder
