"""Spherical k-means, set up for texts."""

import numpy as np
from scipy.sparse import csr_array

from steinhaus.base.arrays import Matrix
from steinhaus.kmeans.spherical import SphericalKMeans

_MOST_SEARCHES = 4
_SEARCH_WORK = 5e7  # values x clusters that all searches together may cost per pass
# Texts are so far apart that bounds save little. Below this they cost more to compile than that.
_SMALL_PASS = 2e7


def fit_directions(
    points: Matrix, weights: np.ndarray | None, k: int, seed: int, n_init: int = 1
) -> SphericalKMeans:
    algorithm = "lloyd" if points.size * k < _SMALL_PASS else "auto"
    estimator = SphericalKMeans(
        k, n_init=n_init, algorithm=algorithm, effort="normal", random_state=seed
    )
    return estimator.fit(points, sample_weight=weights)


def best_fit(
    points: Matrix, copies: np.ndarray, k: int, starts: list[int], seed: int
) -> SphericalKMeans:
    """Return the best of several whole fits, as on texts a good start says little about the end."""
    weights = copies if copies.max() > 1 else None
    if starts:
        estimator = SphericalKMeans(k, init=csr_array(points[starts]).toarray())
        sizes = np.bincount(estimator.fit(points, sample_weight=weights).labels_, copies, k)
        estimator.cluster_centers_ = estimator.cluster_centers_[np.argsort(-sizes, kind="stable")]
        return estimator
    n_searches = int(np.clip(_SEARCH_WORK // (points.size * k), 1, _MOST_SEARCHES))
    seeds = np.random.default_rng(seed).integers(2**32, size=n_searches).tolist()
    fits = (fit_directions(points, weights, k, fit_seed, n_init=2) for fit_seed in seeds)
    return min(fits, key=lambda fit: fit.inertia_)
