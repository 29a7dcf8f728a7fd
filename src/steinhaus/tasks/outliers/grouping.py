"""Peer groups: clusters that are too large for outliers to have made them.

Small clusters are judged by the large ones, as in He, Xu and Deng, "Discovering cluster-based local
outliers", Pattern Recognition Letters 24, 2003.
"""

import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from steinhaus.core.nearest import nearest_of
from steinhaus.kmeans.estimator import KMeans
from steinhaus.methods.trimmed.estimator import TrimmedKMeans
from steinhaus.tasks.outliers.evidence import Evidence

SUSPECT_SHARE = 0.05  # of rows that nobody vouches for
_LEAST_PEERS, _LEAST_SHARE, _LEAST_TRUSTED_SHARE = 10, 0.03, 0.005
_MOST_GROUPS, _MOST_ROWS = 100, 100_000
_CLOSE = 1.25  # times the distance to the nearest group


def usual_min_peers(n_rows: int, is_trusted: bool) -> int:
    """
    >>> usual_min_peers(1000, False), usual_min_peers(1000, True), usual_min_peers(12, False)
    (31, 10, 4)
    """
    least = min(_LEAST_PEERS, math.ceil(n_rows / 3))
    return max(least, int((_LEAST_TRUSTED_SHARE if is_trusted else _LEAST_SHARE) * n_rows) + 1)


def usual_count(n_rows: int, min_peers: int) -> int:
    """More than the natural clusters, so that the groups can follow their shapes."""
    return max(1, min(round(n_rows**0.5 / 2), n_rows // (2 * min_peers), _MOST_GROUPS))


def find_centers(
    matrix: np.ndarray, k: int, min_peers: float, is_trusted: bool, seed: int
) -> np.ndarray:
    """At most k, the largest group's first."""
    if len(matrix) > _MOST_ROWS:
        min_peers *= _MOST_ROWS / len(matrix)
        matrix = matrix[np.random.default_rng(seed).choice(len(matrix), _MOST_ROWS, replace=False)]

    def fit(count: int, init: Any) -> Any:
        if is_trusted:
            return KMeans(count, init=init, effort="quick", random_state=seed).fit(matrix)
        return TrimmedKMeans(count, trim=SUSPECT_SHARE, init=init, random_state=seed).fit(matrix)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # empty clusters are dropped like other small ones
        model = fit(min(k, len(matrix)), "k-means++")
        while True:
            sizes = np.bincount(model.labels_ + 1, minlength=model.n_clusters + 1)[1:]
            kept = np.argsort(-sizes, kind="stable")[: max(1, np.count_nonzero(sizes >= min_peers))]
            if len(kept) == len(sizes):
                return np.array(model.cluster_centers_[kept])
            model = fit(len(kept), model.cluster_centers_[kept])


def assign(centers: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Each row's nearest group, by the cells that it has."""
    groups = nearest_of(centers, evidence.matrix).astype(np.intp)
    gappy = np.flatnonzero(evidence.gaps.any(axis=1))
    for rows, squares in _squared_distances(centers, evidence, gappy):
        groups[rows] = squares.argmin(axis=0)
    return groups


def close_seconds(centers: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Each row's second nearest group; -1 where that is clearly farther than the nearest."""
    found = np.full(len(evidence), -1)
    places = np.arange(len(evidence) if len(centers) > 1 else 0)
    for rows, squares in _squared_distances(centers, evidence, places):
        order = squares.argsort(axis=0, kind="stable")[:2]
        least = np.take_along_axis(squares, order, axis=0)
        found[rows] = np.where(least[-1] <= _CLOSE**2 * least[0], order[-1], -1)
    return found


def _squared_distances(
    centers: np.ndarray, evidence: Evidence, places: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of these rows, with a row of squares for each centre. Empty cells add nothing."""
    for rows in np.array_split(places, 1 + len(places) * centers.shape[1] // 2**16):
        matrix, is_known = evidence.matrix[rows], ~evidence.gaps[rows]
        yield rows, np.array([(np.square(matrix - own) * is_known).sum(axis=1) for own in centers])
