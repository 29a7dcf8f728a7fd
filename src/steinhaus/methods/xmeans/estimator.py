"""The X-means estimator."""

from dataclasses import KW_ONLY

import numpy as np

from steinhaus.base.arrays import MatrixLike
from steinhaus.base.checks import Seed, check_choice, check_integer, check_number, check_rng
from steinhaus.base.public import public
from steinhaus.kmeans.base.center_estimator import CenterEstimator
from steinhaus.kmeans.base.failures import warn_caller
from steinhaus.kmeans.base.inputs import Weights, check_enough_rows
from steinhaus.kmeans.base.parameters import with_parameters
from steinhaus.kmeans.base.progress import Callback
from steinhaus.kmeans.seeding.starts import greedy_plusplus
from steinhaus.methods.xmeans.fit import XMeansSearch


@public
@with_parameters
class XMeans(CenterEstimator):
    """k-means that finds k itself, by splitting clusters while BIC or AIC improves.

    The criteria take clusters to be Gaussians of any size and spread, which are round or share one
    shape. A skewed cluster, or a long one among others, is cut into several: on such data
    `choose_k` does better. The result does not depend on the data's scale.

    Parameters
    ----------
    min_clusters : int, default=2
        With 1, data without clusters stays whole.
    max_clusters : int, default=50
        Ending there gives a `ConvergenceWarning`.
    criterion : "bic" or "aic", default="bic"
        As `metrics.bic_score` and `metrics.aic_score`, but a rounded value stands for its whole
        interval, and a column that is linear in others does not count. AIC splits more readily.
    max_iter, tol, random_state, n_threads, callback, verbose
        As in `KMeans`. Each solution that is tried on all rows is one run.

    Attributes
    ----------
    n_clusters_ : int
    ks_ : array
        The numbers of clusters that were tried.
    scores_ : array of shape (len(ks_), 2)
        Their criterion with a shared variance and with separate ones. Of the two minima, that with
        fewer clusters is the result, unless still fewer of a shared shape fit clearly better.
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

    min_clusters: int = 2
    max_clusters: int = 50
    _: KW_ONLY
    criterion: str = "bic"
    max_iter: int = 300
    tol: float = 1e-4
    random_state: Seed = None
    n_threads: int | None = None
    callback: Callback | None = None
    verbose: int = 0

    def _fit(self, X: MatrixLike, sample_weight: Weights) -> None:
        least = check_integer("min_clusters", self.min_clusters)
        most = check_integer("max_clusters", self.max_clusters, least)
        criterion = check_choice("criterion", self.criterion, ["bic", "aic"])
        max_iter, tol = check_integer("max_iter", self.max_iter), check_number("tol", self.tol)
        rng = check_rng(self.random_state)
        data = self._training_data(X, sample_weight, 1)
        check_enough_rows(least, data.n_rows, "min_clusters")
        with self._watching(None, max_iter) as watcher:
            first = greedy_plusplus(data, least, rng)
            search = XMeansSearch(first, criterion, rng, max_iter, tol, watcher.observer())
            search.run(most)
        best = search.best
        self._set_result(best.solution, best.run)
        self.n_clusters_ = len(self.cluster_centers_)
        self.ks_ = np.array(sorted(search.scores))
        self.scores_ = np.array([search.scores[k] for k in self.ks_])
        if least < self.n_clusters_ == most and best.solution.cost > 0:
            warn_caller(
                f"The best {criterion.upper()} is at max_clusters={most}. There may be more "
                "clusters, or they are not round: raise max_clusters, or try choose_k."
            )
