"""The fuzzy c-means estimator."""

from typing import Any, Self

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.checks import Seed, check_integer, check_number, check_rng
from steinhaus.base.public import public
from steinhaus.core.blocks.dataset import BlockDataset
from steinhaus.core.centers import CenterSet
from steinhaus.core.soft.all_pairs import COST
from steinhaus.kmeans.base.center_estimator import CenterEstimator
from steinhaus.kmeans.base.failures import (
    all_or_nothing,
    warn_caller,
    warn_if_clusters_are_empty,
    warn_if_unfinished,
)
from steinhaus.kmeans.base.progress import Callback, watching
from steinhaus.kmeans.base.remote_rows import row_by_row, summed_over_rows
from steinhaus.methods.fuzzy.blocks import partition_coefficient
from steinhaus.methods.fuzzy.fit import fit_fuzzy
from steinhaus.methods.fuzzy.partition import fuzzy_moments, memberships, weigh_squares

# A row's share in a centre is about n_clusters^-m, which must not underflow.
_LARGEST_M = 30
# Memberships count as all equal if the partition coefficient is within this factor of its least.
_EVEN = 1.001


@public
class FuzzyCMeans(CenterEstimator):
    """Give each row a membership in every cluster.

    Minimises the sum over rows and clusters of weight * membership^m * squared distance, where a
    row's memberships add up to 1. `labels_` and `predict` give the nearest centre, which is the one
    of highest membership. The same input and seed give the same bits on any number of threads.

    Parameters
    ----------
    n_clusters : int, default=8
    m : float, default=2.0
        The fuzzifier, above 1 and at most 30. Near 1 the result is that of k-means; larger values
        share rows more evenly. Data with many columns needs a small one, such as 1.2.
    init : str, array or callable, default="k-means++"
        As in `KMeans`. A start that is chosen by name is first improved by k-means.
    n_init : int or "auto", default="auto"
        The number of runs, of which the lowest objective is kept. "auto" is as in `KMeans`.
    max_iter : int, default=1000
        The most iterations of one run. Reaching it gives a `ConvergenceWarning`.
    tol : float, default=1e-6
        A run stops when the summed squared shift of the centres is at most `tol` times the
        objective per unit of weight.
    random_state, n_threads, memory, callback, verbose
        As in `KMeans`.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_columns)
        By the falling weight of their nearest rows, unless `init` gave the centres.
    membership_ : float64 array of shape (n_rows, n_clusters)
        Only for rows in memory; for others, call `predict_proba`.
    labels_ : int32 array of shape (n_rows,)
    partition_coefficient_ : float
        The weighted mean of the rows' summed squared memberships: 1 for a hard partition, and
        1 / n_clusters if all memberships are equal.
    inertia_ : float
        The objective.
    n_iter_ : int
    history_ : record array of shape (n_iter_,)
        For each iteration, the objective after it as `inertia`, and the number of rows that it
        `moved` to another nearest centre.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import steinhaus as sh
    >>> model = sh.FuzzyCMeans(2, random_state=0).fit([[0], [1], [2], [10], [11]])
    >>> model.labels_.tolist()
    [0, 0, 0, 1, 1]
    >>> model.predict_proba([[1], [5]]).round(2)
    array([[1.  , 0.  ],
           [0.65, 0.35]])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        m: float = 2.0,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 1000,
        tol: float = 1e-6,
        random_state: Seed = None,
        n_threads: int | None = None,
        memory: int | str = "auto",
        callback: Callback | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_threads = n_threads
        self.memory = memory
        self.callback = callback
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X, which is what `KMeans.fit` takes. `y` is ignored."""
        n_clusters, m = check_integer("n_clusters", self.n_clusters), self._check_m()
        max_iter, tol = check_integer("max_iter", self.max_iter), check_number("tol", self.tol)
        n_runs, rng = self._count_runs(), check_rng(self.random_state)
        data = self._training_data_anywhere(X, sample_weight, n_clusters)
        with watching(self.callback, self.verbose, n_runs, max_iter) as watcher:
            # A centre on a row is slow to leave it, as that row's share dwarfs all others.
            starts = self._warm_starts(data, n_clusters, n_runs, rng)
            fit = fit_fuzzy(starts, m, max_iter, tol, watcher.observer())
        solution, data = fit.solution, fit.solution.centers.data
        self._expose(solution, fit.run)
        self.__dict__.pop("membership_", None)
        if isinstance(data, BlockDataset):
            self.partition_coefficient_ = partition_coefficient(data, self.cluster_centers_, m)
        else:
            self.membership_ = memberships(CenterSet.at(data, self.cluster_centers_), m)
            self.partition_coefficient_ = weigh_squares(data, self.membership_) / data.total_weight
        warn_if_unfinished(fit.run.ending, max_iter)
        if (
            n_clusters > 1
            and solution.cost > 0
            and n_clusters * self.partition_coefficient_ < _EVEN
        ):
            message = f"With m={m:g} all rows belong equally to all clusters. Try an m nearer to 1."
            warn_caller(message)
        elif solution.cost == 0:
            warn_if_clusters_are_empty(solution.weights)
        return self

    @row_by_row
    def predict_proba(self, X: Any) -> Array:
        """Each row's membership in each cluster. A row on a centre belongs to it alone."""
        return memberships(self._centers_for(self._check_new_rows(X)), self._check_m())

    @summed_over_rows
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the objective of X under the fitted centres, so that higher is better."""
        centers = self._centers_for(self._check_new_rows(X), sample_weight)
        moments = fuzzy_moments(centers, self._check_m(), np.zeros(centers.data.n_rows, np.int32))
        return -centers.data.true_cost(moments.totals[COST])

    def _check_m(self) -> float:
        if not isinstance(self.m, float | int | np.number) or not 1 < float(self.m) <= _LARGEST_M:
            raise ValueError(f"m must be above 1 and at most {_LARGEST_M}, not {self.m!r}.")
        return float(self.m)
