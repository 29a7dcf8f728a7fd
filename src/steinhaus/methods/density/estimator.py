"""scikit-learn's DBSCAN, and OPTICS, with their parameters chosen from the data.

Ester, Kriegel, Sander and Xu, "A density-based algorithm for discovering clusters in large spatial
databases with noise", KDD 1996. Ankerst, Breunig, Kriegel and Sander, "OPTICS: ordering points to
identify the clustering structure", SIGMOD 1999.
"""

import math
from dataclasses import KW_ONLY

import numpy as np

from steinhaus.base.checks import check_integer, check_number
from steinhaus.base.errors import InputError, option
from steinhaus.kmeans.base.parameters import with_parameters
from steinhaus.kmeans.base.voting import NOISE, VotingClusterer
from steinhaus.methods.density.radius import best_range, stable_ranges, stable_valleys


@with_parameters
class _DensityClusterer(VotingClusterer):
    """`n_clusters` is a count or a list of counts to aim for. None leaves it to the data."""

    n_clusters: int | list[int] | None = None
    _: KW_ONLY
    eps: float | None = None
    min_samples: int | None = None
    min_share: float = 0.02
    max_rows: int | None = None
    random_state: int | None = None

    def _choose_rows(self, weights: np.ndarray, max_rows: int) -> tuple[np.ndarray, int]:
        """Return the rows to cluster, and the fewest of them that make a cluster."""
        rows = self._sample(weights, check_integer("max_rows", self.max_rows or max_rows))
        if len(rows) < 3:
            raise InputError(
                f"a density method needs at least 3 rows; use another {option('method')}"
            )
        if self.eps is not None and check_number("eps", self.eps) == 0:
            raise InputError("eps must be above 0.")
        # Chance bridges between clusters get likelier with more rows, so neighbourhoods must grow.
        automatic = round(math.log2(len(rows)) ** 2 / 12)
        wanted = automatic if self.min_samples is None else self.min_samples
        self.min_samples_ = min(max(2, check_integer("min_samples", wanted or 2)), len(rows))
        least = math.ceil(check_number("min_share", self.min_share) * len(rows))
        self.n_sampled_ = len(rows)
        return rows, max(least, self.min_samples_)

    def _choose_radius(
        self, links: np.ndarray, lengths: np.ndarray, counts: np.ndarray, least: int
    ) -> float:
        wanted = None if self.n_clusters is None else np.atleast_1d(self.n_clusters).tolist()
        candidates = stable_ranges(links, lengths, counts, least)
        self.counts_by_radius_ = np.array([(s.low, s.high, s.n_clusters) for s in candidates])
        if best := best_range(candidates, wanted):
            return best.radius
        # One cluster, with its most remote rows as noise.
        return float(np.quantile(lengths[lengths > 0], 0.98)) if lengths.any() else 1.0

    def _set_voters(
        self, points: np.ndarray, labels: np.ndarray, counts: np.ndarray, least: int
    ) -> None:
        """Make the points voters. Groups that are too small become noise."""
        is_large = np.bincount(labels + 1, counts)[1:] >= least * (1 - 1e-9)
        if not is_large.any():
            raise InputError("every row is noise; raise the parameter eps, or lower min_samples")
        numbers = np.r_[np.where(is_large, is_large.cumsum() - 1, NOISE), NOISE]
        self.voters_, self.voter_labels_ = points, numbers[labels]


class Dbscan(_DensityClusterer):
    """Clusters of any shape at one density: the one at which they stay apart for longest."""

    def _fit(self, X: np.ndarray, weights: np.ndarray) -> None:
        from sklearn.cluster import DBSCAN

        rows, least = self._choose_rows(weights, 10_000)
        points, point_of_row = np.unique(X[rows], axis=0, return_inverse=True)
        counts = np.bincount(point_of_row, weights[rows] / weights[rows].mean())
        centered = points - points.mean(axis=0)
        self.eps_ = self.reach_ = self.eps or self._choose_radius(
            *_spanning_tree(centered, counts, self.min_samples_), counts, least
        )
        search = DBSCAN(self.eps_, min_samples=self.min_samples_)
        self._set_voters(points, search.fit_predict(centered, sample_weight=counts), counts, least)
        self._label_all(X, weights, rows, self.voter_labels_[point_of_row])


class Optics(_DensityClusterer):
    """Clusters of any shape, each at its own density: the valleys of the reachability plot.

    With `n_clusters` or `eps`, the plot is cut at one height instead.
    """

    def _fit(self, X: np.ndarray, weights: np.ndarray) -> None:
        from sklearn.cluster import cluster_optics_dbscan

        if np.ptp(weights[weights > 0]):
            raise InputError(
                f"optics cannot weigh rows; drop {option('weights')}, "
                f"or use {option('method', 'dbscan')}"
            )
        rows, least = self._choose_rows(weights, 4_000)
        points = X[rows]
        counts = np.ones(len(rows))
        order, reachability, core = optics_order(points - points.mean(axis=0), self.min_samples_)
        heights = reachability[order]

        is_free = self.n_clusters is None and self.eps is None
        valleys = stable_valleys(heights, least) if is_free else []
        if sum(map(len, valleys)) > len(rows) / 2:
            labels = np.full(len(rows), NOISE)
            for number, valley in enumerate(valleys):
                labels[order[valley]] = number
            self.eps_ = None
            self.reach_ = max(float(heights[valley[1:]].max()) for valley in valleys)
        else:
            links = np.c_[order[:-1], order[1:]]
            self.eps_ = self.reach_ = self.eps or self._choose_radius(
                links, heights[1:], counts, least
            )
            labels = cluster_optics_dbscan(
                reachability=reachability, core_distances=core, ordering=order, eps=self.eps_
            )
        self._set_voters(points[order], labels[order], counts, least)
        self.reachability_ = heights  # of the voters, which are in the plot's order
        self._label_all(X, weights, rows[order], self.voter_labels_)


def optics_order(points: np.ndarray, min_samples: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the order of the plot, and by point the reachability and the core distance."""
    from scipy.spatial.distance import cdist

    unit = 2.0 ** np.frexp(np.abs(points).max())[1]  # so that squares neither overflow nor vanish
    points, order = points / unit, np.empty(len(points), np.intp)
    reachability, core = np.empty((2, len(points)))
    is_left, offered = np.ones(len(points), bool), np.full(len(points), np.inf)
    for step in range(len(points)):
        order[step] = point = offered.argmin()
        reachability[point], offered[point], is_left[point] = offered[point], np.inf, False
        distances = cdist(points[point, None], points)[0]
        core[point] = np.partition(distances, min_samples - 1)[min_samples - 1]
        np.minimum(offered, np.maximum(distances, core[point]), out=offered, where=is_left)
    return order, reachability * unit, core * unit


def _spanning_tree(
    points: np.ndarray, counts: np.ndarray, min_samples: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the links by which clusters grow, and the radius from which each holds (Prim)."""
    from scipy.spatial.distance import cdist
    from sklearn.neighbors import NearestNeighbors

    n_points = len(points)
    search = NearestNeighbors(n_neighbors=min(min_samples, n_points)).fit(points)
    distances, nearest = search.kneighbors(points)
    too_few = counts[nearest[:, :-1]].cumsum(axis=1) < min_samples
    core = distances[np.arange(n_points), too_few.sum(axis=1)]

    # The points outside the tree stay at the front of these arrays.
    points = points.copy()
    ends = np.c_[np.arange(n_points), np.zeros(n_points, int)]
    lengths = np.full(n_points, np.inf)
    newest = 0
    for last in range(n_points - 1, 0, -1):
        for array in points, core, ends, lengths:
            array[[newest, last]] = array[[last, newest]]
        radii = np.maximum(
            cdist(points[last, None], points[:last])[0], core[:last].clip(core[last])
        )
        nearer = np.flatnonzero(radii < lengths[:last])
        lengths[nearer], ends[nearer, 1] = radii[nearer], ends[last, 0]
        newest = int(lengths[:last].argmin())
    return ends[:-1], lengths[:-1]
