"""A weighted sample whose cost is near that of all the rows, for any centres near a solution.

Bachem, Lucic and Krause, "Practical coreset constructions for machine learning", arXiv 2017.
"""

import numpy as np

from steinhaus.core.dataset import Dataset
from steinhaus.core.remote import draw_rows, stand_in
from steinhaus.core.sampling.priority import SampleRequest, new_seed
from steinhaus.core.sampling.rare_groups import cost_floors
from steinhaus.kmeans.fit import Solution

_LEAST_ROWS, _ROWS_PER_CENTER, _LEAST_ROWS_PER_CENTER = 2**16, 400, 10
_MOST_BYTES = 96 * 2**20


def summarize(solution: Solution, rng: np.random.Generator) -> Dataset:
    """Return a coreset of the solution's rows, drawn in one pass wherever they are."""
    data, points = solution.centers.data, solution.centers.values
    size = min(max(_LEAST_ROWS, _ROWS_PER_CENTER * len(points)), _MOST_BYTES // points[0].nbytes)
    size = max(size, _LEAST_ROWS_PER_CENTER * len(points))
    floors = cost_floors(solution.weights, solution.cost)
    drawn = draw_rows(data, SampleRequest(size, new_seed(rng), points, floors), solution.labels)
    sample = stand_in(data, data.points(drawn.rows), drawn.weights)
    sample.memory //= 4  # the labels of all the rows may hold half of it
    return sample
