"""The mixtures from which EM starts, by the names that `init_params` takes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.kmeans.effort import kmeans_starts
from steinhaus.kmeans.seeding import starts
from steinhaus.methods.mixture.fit import EM
from steinhaus.methods.mixture.gaussians import Mixture, invert_precisions

#: The `init` of k-means behind each name.
SEEDINGS = {
    "kmeans": "k-means++",
    "k-means++": "k-means++",
    "random_from_data": "random",
    "random": "random-partition",
}
# For so few, the exact optimum of one column costs more than EM does, and seldom differs.
_FEW_COMPONENTS = 3


class GivenParts(NamedTuple):
    """Starting values from the user."""

    weights: Array | None
    means: Array | None
    precisions: Array | None


def start_mixtures(
    em: EM, method: str, given: GivenParts, n_runs: int, rng: np.random.Generator
) -> Iterator[Mixture]:
    """Yield each run's start. Parts not given come from the rows nearest to some centres."""
    kind = em.passes.kind
    n_threads = em.passes.data.n_threads
    weights, means, precisions = given
    covariances = None if precisions is None else invert_precisions(kind, precisions, n_threads)
    if weights is not None and means is not None and covariances is not None:
        yield Mixture.of(kind, weights, means, covariances, n_threads)
        return
    for centers in _centers(em, method, means, n_runs, rng):
        found = em.from_partition(centers)
        if (means is not None or method == "random") and not found.weights.all():
            # A mean that is nearest to no row should still get its chance.
            found = found.with_empty_components_filled()
        if all(part is None for part in given):
            yield found
            continue
        yield Mixture.of(
            kind,
            found.weights if weights is None else weights,
            found.means if means is None else means,
            found.covariances if covariances is None else covariances,
            n_threads,
        )


def _centers(
    em: EM, method: str, means: Array | None, n_runs: int, rng: np.random.Generator
) -> Iterator[CenterSet]:
    data = em.passes.data
    if means is not None:
        points = means.astype(data.dtype)
        return iter([CenterSet.at(data.covering(points), points)])
    n_components = em.passes.n_components
    if method == "kmeans":
        is_few = data.n_columns == 1 and n_components <= _FEW_COMPONENTS
        return kmeans_starts(data, n_components, n_runs, rng, "draft" if is_few else "normal")
    seed = starts.METHODS[SEEDINGS[method]].start
    return (seed(data, n_components, rng).centers for _ in range(n_runs))
