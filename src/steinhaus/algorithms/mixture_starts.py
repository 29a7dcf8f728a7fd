"""The mixtures from which EM starts, by the names that `init_params` takes."""

from typing import NamedTuple

import numpy as np

from steinhaus.algorithms import starts
from steinhaus.algorithms.em import EM
from steinhaus.algorithms.kmeans import fit_from_starts
from steinhaus.engine.centers import CenterSet
from steinhaus.engine.gaussians import Mixture, invert_precisions
from steinhaus.engine.passes import nearest_centers
from steinhaus.kernels.layouts import Array

_SEEDINGS = {"k-means++": "k-means++", "random_from_data": "random", "random": "random-partition"}
START_NAMES = "kmeans", *_SEEDINGS


class GivenParts(NamedTuple):
    """Starting values from the user."""

    weights: Array | None
    means: Array | None
    precisions: Array | None


def start_mixture(em: EM, method: str, given: GivenParts, rng: np.random.Generator) -> Mixture:
    """The given parts, and for the others those of a partition."""
    kind, n_threads = em.passes.kind, em.passes.data.n_threads
    weights, means, covariances = given.weights, given.means, None
    if given.precisions is not None:
        covariances = invert_precisions(kind, given.precisions, n_threads)
    if weights is None or means is None or covariances is None:
        found = em.from_partition(*_partition(em, method, means, rng))
        if (means is not None or method == "random") and not found.weights.all():
            # A mean that is nearest to no row should still get its chance.
            found = found.with_empty_components_filled()
        weights = found.weights if weights is None else weights
        means = found.means if means is None else means
        covariances = found.covariances if covariances is None else covariances
    return Mixture.of(kind, weights, means, covariances, n_threads)


def _partition(
    em: EM, method: str, means: Array | None, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Centres and labels."""
    data, count = em.passes.data, em.passes.n_components
    if means is not None:
        points = means.astype(data.dtype)
        centers = CenterSet.at(data.covering(points), points)
    elif method == "kmeans":
        solution = fit_from_starts([starts.greedy_plusplus(data, count, rng)]).solution
        return solution.centers.values, solution.labels
    else:
        centers = starts.METHODS[_SEEDINGS[method]].start(data, count, rng).centers
    return centers.values, nearest_centers(centers)
