"""The cost of a partition without its farthest rows."""

import math

import numpy as np

from steinhaus.base.arrays import Array

# Closer than this, shares and distances count as equal: 0.29 times 100 is below 29 in float64.
_SLACK = 1 + 1e-10


def cutoff(distances: Array, weights: Array, trim: float, total: float | None = None) -> float:
    """Return the least distance with at most the share `trim` of the weight beyond; inf for 0.

    Empty weights stand for ones. Given the `total` weight, rows below the result may be left out.
    """
    if trim == 0:
        return math.inf
    count = len(distances)
    total = total or (weights.sum() if len(weights) else len(distances))
    allowance = trim * total * _SLACK
    if not len(weights):
        place = max(count - 1 - int(allowance), 0)
        return float(np.partition(distances, place)[place]) * _SLACK
    # Sorting a little more than the share to be trimmed is nearly always enough.
    for place in max(int(count * (1 - 2 * trim)) - 64, 0), 0:
        tail = np.flatnonzero((distances >= np.partition(distances, place)[place]) & (weights > 0))
        if weights[tail].sum() > allowance * _SLACK:
            break
    tail = tail[distances[tail].argsort()[::-1]]
    n_trimmed = int(np.cumsum(weights[tail]).searchsorted(allowance, "right"))
    return float(distances[tail[min(n_trimmed, len(tail) - 1)]]) * _SLACK


def trimmed_cost(distances: Array, weights: Array, trim: float) -> float:
    """Return the cost without exactly the share `trim` of the weight, even if that splits a row."""
    limit = cutoff(distances, weights, trim) / _SLACK
    weights = weights if len(weights) else np.ones(len(distances))
    inside = np.where(distances < limit, weights, 0)
    rest = max((1 - trim) * weights.sum() - inside.sum(), 0) * limit if trim else 0
    return float((inside * distances).sum() + rest)
