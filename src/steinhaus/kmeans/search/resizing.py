"""From a solution to the start of one with more or fewer clusters."""

import numpy as np
from scipy.spatial.distance import cdist

from steinhaus.core.centers import CenterSet
from steinhaus.core.passes import assigned_distances, distance_matrix
from steinhaus.kmeans.fit import Solution
from steinhaus.kmeans.seeding.starts import Start

_TRIALS = 6


def grown(solution: Solution, n_centers: int, rng: np.random.Generator) -> Start:
    """Add centres as greedy k-means++ would. With too few distinct rows, add fewer."""
    data, points = solution.centers.data, [solution.centers.values]
    closest = assigned_distances(solution.centers, solution.labels)
    for _ in range(n_centers - len(solution.centers)):
        if not (costs := data.weigh(closest)).any():
            break
        rows = rng.choice(data.n_rows, _TRIALS, p=costs / costs.sum())
        distances = distance_matrix(CenterSet.on_rows(data, rows)).T.astype(np.float64)
        options = np.minimum(np.square(distances * data.frame.scale), closest)
        best = data.weigh(options).sum(axis=1).argmin()
        closest = options[best]
        points.append(data.points(rows[[best]]))
    return Start(CenterSet.at(data, np.concatenate(points)))


def shrunk(solution: Solution, n_centers: int) -> Start:
    """Merge the pairs that add least to the cost, as in Ward's method (JASA 58, 1963)."""
    data = solution.centers.data
    points = solution.centers.values.astype(np.float64) * data.frame.scale
    weights = np.maximum(solution.weights, 1e-150)
    while len(points) > n_centers:
        costs = cdist(points, points, "sqeuclidean") / np.add.outer(1 / weights, 1 / weights)
        np.fill_diagonal(costs, np.inf)
        kept, gone = divmod(int(costs.argmin()), len(points))
        weights[kept] += weights[gone]
        points[kept] += (points[gone] - points[kept]) * (weights[gone] / weights[kept])
        points, weights = np.delete(points, gone, axis=0), np.delete(weights, gone)
    return Start(CenterSet.at(data, (points / data.frame.scale).astype(data.dtype)))
