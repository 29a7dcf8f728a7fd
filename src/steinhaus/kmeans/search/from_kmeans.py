"""K-means solutions as starts for methods whose own iterations cost more."""

from collections.abc import Iterable, Iterator

import numpy as np

from steinhaus.kmeans.fit import Solution, fit_from_starts
from steinhaus.kmeans.search.effort import improve_fit
from steinhaus.kmeans.seeding.starts import Start


def kmeans_solutions(starts: Iterable[Start], rng: np.random.Generator) -> Iterator[Solution]:
    """Run k-means from each start. Only the first gets a search, which would make all alike."""
    for index, start in enumerate(starts):
        yield improve_fit(fit_from_starts([start]), "quick" if index else "normal", rng).solution
