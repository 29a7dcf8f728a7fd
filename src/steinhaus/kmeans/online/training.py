"""Training: grow from one cluster to k on ever more rows, then sweep over them all a few times."""

import math
from collections.abc import Callable

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.dataset import Dataset
from steinhaus.core.index.vectors import integers_pay
from steinhaus.core.lloyd import Step
from steinhaus.kmeans.online.clusters import OnlineClusters
from steinhaus.kmeans.online.schedule import Schedule

_GROWTH = 1.6
_GROWTH_BATCHES, _GROWTH_PROBES, _GROWTH_FORGETTING = 2, 4, 2.0
_LEAST_BATCHES, _LEAST_BATCH_ROWS = 12, 512
# Past this share of the cost, the rounding of the scores would spoil the clusters.
_MOST_ROUNDING = 0.05
# After the last epoch no sweep can repair around a move, so its gain must be far above its cost.
_FINAL_TRUST, _FINAL_TRIED_SHARE = 0.25, 0.02
# While moves still cut the cost by this share, there are groups left that lack a centre.
_WORTH_AN_EPOCH = 0.02
_MOST_EXTRA_EPOCHS = 20
# If the noise moves no more rows than this, the groups lie apart, and cooling gains nothing.
_SETTLED_SHARE = 1e-3


def grown_clusters(
    data: Dataset,
    order: Array,
    weights: Array | None,
    k: int,
    schedule: Schedule,
    rng: np.random.Generator,
    at_any_rounding: bool,
) -> OnlineClusters | None:
    """Return k rough clusters, or None if not even float32 tells the rows apart well enough."""
    for as_integers in (True, False) if integers_pay(data.n_columns) else (False,):
        clusters = OnlineClusters(data, order, weights, k, as_integers, rng)
        is_last_resort = at_any_rounding and not as_integers
        if _grow(clusters, schedule) and (
            is_last_resort or clusters.rounding_share() < _MOST_ROUNDING
        ):
            return clusters
    return None


def _grow(clusters: OnlineClusters, schedule: Schedule) -> bool:
    """Split until there are enough clusters, and return whether the rows allow as many.

    Linde, Buzo and Gray, "An algorithm for vector quantizer design", IEEE Transactions on
    Communications 28, 1980. Here each round splits only the clusters that gain most.
    """
    n_rows, sizes = len(clusters.order), [clusters.capacity]
    while sizes[-1] > 2:
        sizes.append(max(int(sizes[-1] / _GROWTH), 2))
    n_seen, n_setbacks = _LEAST_BATCH_ROWS // 2, 0
    while (n_clusters := clusters.n_clusters) < clusters.capacity:
        size = next(size for size in reversed(sizes) if size > n_clusters)
        n_seen = min(max(n_seen, schedule.growth_rows_per_center * size), n_rows)
        n_batches = min(_GROWTH_BATCHES, -(-n_seen // _LEAST_BATCH_ROWS))
        clusters.sweep(n_seen, n_batches, _GROWTH_PROBES, _GROWTH_FORGETTING)
        clusters.relocate(size - n_clusters, tried_share=1.0, trust=1.0)
        if clusters.n_clusters < size:
            # Too few clusters have distinct rows to split.
            n_setbacks += n_seen == n_rows
            if n_setbacks > len(sizes) or (n_seen == n_rows and clusters.n_clusters == n_clusters):
                return False
            n_seen *= 2
    return True


def run_epochs(
    clusters: OnlineClusters, schedule: Schedule, max_iter: int, observe: Callable[[Step], bool]
) -> Step | None:
    """Sweep and move centres in turns, and return the last epoch, which `observe` has not seen.

    If `observe` ends the training by returning True, the result is None.

    The means forget quickly at first, and their noise lets the centres leave shallow minima. They
    forget ever more slowly, along a cosine, and in the last epoch not at all.
    """
    n_rows = len(clusters.order)
    size = clusters.effective_rows / clusters.capacity
    n_batches = min(max(round(math.sqrt(size)), _LEAST_BATCHES), -(-n_rows // _LEAST_BATCH_ROWS))
    # Near 1 where clusters have far more rows than columns. Their means then bear more noise, and
    # the neighbours of a removed centre close in on its rows, so that it is missed less.
    density = size / (size + 2 * clusters.data.n_columns)
    fastest = min((1 + density) / 2 * math.sqrt(size), 2 * n_batches)
    last = min(schedule.n_epochs, max_iter) - 1
    for epoch in range(most := min(schedule.n_epochs + _MOST_EXTRA_EPOCHS, max_iter)):
        heat = (1 + math.cos(math.pi * epoch / last)) / 2 if epoch < last else 0
        n_moved = clusters.sweep(n_rows, n_batches, schedule.n_probes, fastest * heat)
        step = Step(clusters.cost(), n_moved)
        if epoch < last:
            gain = clusters.relocate(0, schedule.tried_share, 1 + 1.3 * density * heat)
            if not gain and n_moved <= _SETTLED_SHARE * n_rows:
                last = epoch + 1
        else:
            gain = clusters.relocate(0, _FINAL_TRIED_SHARE, _FINAL_TRUST)
            if gain <= _WORTH_AN_EPOCH * step.inertia or epoch == most - 1:
                break
        if observe(step):
            return None
    return step
