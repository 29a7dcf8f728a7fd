"""Peer groups: clusters that are too large for outliers to have made them.

Small clusters are judged by the large ones, as in He, Xu and Deng, "Discovering cluster-based local
outliers", Pattern Recognition Letters 24, 2003.
"""

import math
import warnings
from collections.abc import Iterator

import numpy as np

from steinhaus.core.nearest import nearest_of
from steinhaus.kmeans.estimator import KMeans
from steinhaus.methods.trimmed.estimator import TrimmedKMeans
from steinhaus.tasks.outliers.evidence import EncodedRows

TRIMMED_SHARE = 0.05  # of rows that are not known to be good
_LEAST_PEERS = 10
_LEAST_SHARE, _LEAST_TRUSTED_SHARE = 0.03, 0.005
_MOST_GROUPS = 100
_MOST_ROWS = 100_000
_CLOSE = 1.25  # times the distance to the nearest group


def default_min_peers(n_rows: int, is_trusted: bool) -> int:
    """
    >>> default_min_peers(1000, False), default_min_peers(1000, True), default_min_peers(12, False)
    (31, 10, 4)
    """
    least = min(_LEAST_PEERS, math.ceil(n_rows / 3))
    return max(least, int((_LEAST_TRUSTED_SHARE if is_trusted else _LEAST_SHARE) * n_rows) + 1)


def default_k(n_rows: int, min_peers: int) -> int:
    """Return a k above the number of natural clusters, so that groups can follow their shapes."""
    return max(1, min(round(n_rows**0.5 / 2), n_rows // (2 * min_peers), _MOST_GROUPS))


def find_centers(
    matrix: np.ndarray, k: int, min_peers: float, is_trusted: bool, seed: int
) -> np.ndarray:
    """Return at most k centres, the largest group's first."""
    if len(matrix) > _MOST_ROWS:
        min_peers *= _MOST_ROWS / len(matrix)
        matrix = matrix[np.random.default_rng(seed).choice(len(matrix), _MOST_ROWS, replace=False)]

    def fit(count: int, init: str | np.ndarray) -> KMeans | TrimmedKMeans:
        if is_trusted:
            return KMeans(count, init=init, effort="quick", random_state=seed).fit(matrix)
        return TrimmedKMeans(count, trim=TRIMMED_SHARE, init=init, random_state=seed).fit(matrix)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # empty clusters are dropped like other small ones
        model = fit(min(k, len(matrix)), "k-means++")
        while True:
            sizes = np.bincount(model.labels_ + 1, minlength=model.n_clusters + 1)[1:]
            kept = np.argsort(-sizes, kind="stable")[: max(1, np.count_nonzero(sizes >= min_peers))]
            if len(kept) == len(sizes):
                return np.array(model.cluster_centers_[kept])
            model = fit(len(kept), model.cluster_centers_[kept])


def assign(centers: np.ndarray, encoded: EncodedRows) -> np.ndarray:
    """Return each row's nearest group, leaving out its missing values."""
    groups = nearest_of(centers, encoded.matrix).astype(np.intp)
    incomplete = np.flatnonzero(encoded.is_missing.any(axis=1))
    for rows, squares in _squared_distances(centers, encoded, incomplete):
        groups[rows] = squares.argmin(axis=0)
    return groups


def second_nearest(centers: np.ndarray, encoded: EncodedRows) -> np.ndarray:
    """Return each row's second nearest group, or -1 if it is clearly farther than the nearest."""
    found = np.full(len(encoded), -1)
    positions = np.arange(len(encoded) if len(centers) > 1 else 0)
    for rows, squares in _squared_distances(centers, encoded, positions):
        order = squares.argsort(axis=0, kind="stable")[:2]
        least = np.take_along_axis(squares, order, axis=0)
        found[rows] = np.where(least[-1] <= _CLOSE**2 * least[0], order[-1], -1)
    return found


def _squared_distances(
    centers: np.ndarray, encoded: EncodedRows, positions: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield blocks of rows and their squared distances by centre. Missing values add nothing."""
    for rows in np.array_split(positions, 1 + len(positions) * centers.shape[1] // 2**16):
        matrix = encoded.matrix[rows]
        is_known = ~encoded.is_missing[rows]
        squares = [(np.square(matrix - center) * is_known).sum(axis=1) for center in centers]
        yield rows, np.array(squares)
