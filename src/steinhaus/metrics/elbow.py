"""The elbow of the curve of inertia against k."""

import numpy as np
from numpy.typing import ArrayLike

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError

CLEAR_BEND = 1.25  # a gentler one occurs by chance
# Keeps a flat stretch, or an inertia of 0, from giving a ratio without bound.
_LEAST_SLOPE = 1e-3
_LEAST_INERTIA = 1e-30


def find_elbow(ks: ArrayLike, inertias: ArrayLike) -> int | None:
    """Return the k after which the inertia's fall slows down the most; None if it never does.

    Slopes are taken on logarithmic axes, where data without clusters gives a straight line and the
    data's scale plays no part. The first and the last k cannot be the elbow.

    Examples
    --------
    >>> from steinhaus.metrics import find_elbow
    >>> find_elbow([1, 2, 3, 4, 5, 6], [40000, 18363, 5241, 1127, 1039, 922])
    4
    """
    ks, inertias = np.asarray(ks), np.asarray(inertias, np.float64)
    if ks.ndim != 1 or ks.shape != inertias.shape or not (np.diff(ks, prepend=0) > 0).all():
        raise InputError("ks must be positive and increasing, and as long as inertias.")
    if not ((inertias >= 0) & (inertias < np.inf)).all():
        raise InputError("inertias must be finite and not negative.")
    sharpness = np.nan_to_num(measure_bends(ks, inertias))
    return int(ks[sharpness.argmax()]) if len(ks) and sharpness.max() > 1 + 1e-9 else None


def measure_bends(ks: Array, inertias: Array) -> Array:
    """Return how many times steeper the curve is before each k than after it; NaN at both ends."""
    bends = np.full(len(ks), np.nan)
    if len(ks) > 2 and inertias[0] > 0:
        heights = np.log(np.maximum(np.minimum.accumulate(inertias) / inertias[0], _LEAST_INERTIA))
        slopes = np.maximum(-np.diff(heights) / np.diff(np.log(ks)), _LEAST_SLOPE)
        # Small wobbles between nearly flat steps are no bends.
        slopes += np.sort(slopes)[(len(slopes) - 1) // 2]
        # One poor fit makes one flat step, so the curve must stay flat for two.
        bends[1:-1] = slopes[:-1] / np.maximum(slopes[1:], np.append(slopes[2:], 0))
    return bends
