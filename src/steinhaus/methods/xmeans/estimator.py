"""The X-means estimator."""

from typing import Any, Self

import numpy as np

from steinhaus.base.checks import Seed, check_choice, check_integer, check_number, check_rng
from steinhaus.base.public import public
from steinhaus.kmeans.base.center_estimator import CenterEstimator
from steinhaus.kmeans.base.failures import (
    all_or_nothing,
    warn_caller,
    warn_if_clusters_are_empty,
    warn_if_unfinished,
)
from steinhaus.kmeans.base.inputs import check_enough_rows
from steinhaus.kmeans.base.progress import Callback, watching
from steinhaus.kmeans.seeding.starts import greedy_plusplus
from steinhaus.methods.xmeans.fit import XMeansSearch


@public
class XMeans(CenterEstimator):
    """k-means that finds k itself, by splitting clusters while BIC or AIC improves.

    The criteria take clusters to be round Gaussians, of any size and spread. A long or
    skewed cluster is cut into several: on such data `choose_k` does better. The result does not
    depend on the data's scale.

    Parameters
    ----------
    min_clusters : int, default=2
        With 1, data without clusters stays whole.
    max_clusters : int, default=50
        Ending there gives a `ConvergenceWarning`.
    criterion : "bic" or "aic", default="bic"
        As `metrics.bic_score` and `metrics.aic_score`. AIC splits more readily.
    max_iter, tol, random_state, n_threads, callback, verbose
        As in `KMeans`. Each solution that is tried on all rows is one run.

    Attributes
    ----------
    n_clusters_ : int
    ks_ : array
        The numbers of clusters that were tried.
    scores_ : array of shape (len(ks_), 2)
        Their criterion with a shared variance and with separate ones. Of the two minima, that with
        fewer clusters is the result.
    cluster_centers_, labels_, inertia_, n_iter_, history_, n_features_in_, feature_names_in_
        As in `KMeans`, for the run that gave the best solution.

    Examples
    --------
    >>> import steinhaus as sh
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs(600, centers=4, random_state=7)
    >>> sh.XMeans(random_state=0).fit(X).n_clusters_
    4
    """

    def __init__(
        self,
        min_clusters: int = 2,
        max_clusters: int = 50,
        *,
        criterion: str = "bic",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Seed = None,
        n_threads: int | None = None,
        callback: Callback | None = None,
        verbose: int = 0,
    ) -> None:
        self.min_clusters = min_clusters
        self.max_clusters = max_clusters
        self.criterion = criterion
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_threads = n_threads
        self.callback = callback
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X: an array, a DataFrame or a SciPy sparse matrix. `y` is ignored."""
        least = check_integer("min_clusters", self.min_clusters)
        most = check_integer("max_clusters", self.max_clusters, least)
        criterion = check_choice("criterion", self.criterion, ["bic", "aic"])
        max_iter, tol = check_integer("max_iter", self.max_iter), check_number("tol", self.tol)
        rng, data = check_rng(self.random_state), self._training_data(X, sample_weight, 1)
        check_enough_rows(least, data.n_rows, "min_clusters")
        with watching(self.callback, self.verbose, None, max_iter) as watcher:
            first = greedy_plusplus(data, least, rng)
            search = XMeansSearch(first, criterion, rng, max_iter, tol, watcher.observer())
            search.run(most)
        solution, run = search.best.solution, search.best.run
        self._expose(solution, run)
        self.n_clusters_, self.ks_ = len(self.cluster_centers_), np.array(sorted(search.scores))
        self.scores_ = np.array([search.scores[k] for k in self.ks_])
        warn_if_unfinished(run.ending, max_iter)
        warn_if_clusters_are_empty(solution.weights)
        if least < self.n_clusters_ == most and solution.cost > 0:
            message = (
                f"The best {criterion.upper()} is at max_clusters={most}. There may be more "
                "clusters, or they are not round: raise max_clusters, or try choose_k."
            )
            warn_caller(message)
        return self
