"""The fuzzy c-means estimator."""

from dataclasses import KW_ONLY

import numpy as np

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.checks import Seed
from steinhaus.base.errors import InputError
from steinhaus.base.public import public
from steinhaus.core.blocks.dataset import BlockDataset
from steinhaus.core.centers import CenterSet
from steinhaus.core.labelling.choice import label_rows
from steinhaus.core.restarts import rank_of
from steinhaus.core.sampling.priority import SampleRequest
from steinhaus.core.soft.all_pairs import COST
from steinhaus.kmeans.base.center_estimator import CenterEstimator
from steinhaus.kmeans.base.failures import warn_caller
from steinhaus.kmeans.base.inputs import Weights
from steinhaus.kmeans.base.parameters import Init, with_parameters
from steinhaus.kmeans.base.progress import Callback
from steinhaus.kmeans.base.remote_rows import row_by_row, summed_over_rows
from steinhaus.kmeans.fit import Solution
from steinhaus.methods.fuzzy.blocks import BlockFuzzyPartition, partition_coefficient
from steinhaus.methods.fuzzy.partition import (
    FuzzyPartition,
    fuzzy_moments,
    memberships,
    weigh_squares,
)
from steinhaus.methods.fuzzy.starts import choose_centers

# A row's share in a centre is about n_clusters^-m, which must not underflow.
_LARGEST_M = 30
# Memberships count as all equal if the partition coefficient is within this factor of its least.
_EVEN = 1.001
# Memberships never stop changing in their last digits, so a tolerance of 0 means this.
_LEAST_TOL = 1e-26


@public
@with_parameters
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
        As in `KMeans`. A start that is chosen by name is first improved by k-means, unless
        the centres would at once draw together.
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

    n_clusters: int = 8
    _: KW_ONLY
    m: float = 2.0
    init: Init = "k-means++"
    n_init: int | str = "auto"
    max_iter: int = 1000
    tol: float = 1e-6
    random_state: Seed = None
    n_threads: int | None = None
    memory: int | str = "auto"
    callback: Callback | None = None
    verbose: int = 0

    def _fit(self, X: MatrixLike, sample_weight: Weights) -> None:
        settings = self._check_settings()
        settings = settings._replace(tol=max(settings.tol, _LEAST_TOL))
        m = self._check_m()
        data = self._training_data_anywhere(X, sample_weight, settings.n_clusters)
        new_state = BlockFuzzyPartition if isinstance(data, BlockDataset) else FuzzyPartition
        found = self._warm_starts(data, settings)
        if isinstance(self.init, str):
            found = choose_centers(data, self._starts(data, settings), found, new_state, m)
        states = (new_state(centers, m) for centers in found)
        best, run = self._best_run(states, settings, rank_of)
        data = best.data
        # The loop also takes settled labels for convergence, but fuzzy centres go on moving.
        is_moving = best.shift > settings.tol * run.history[-1].inertia / data.total_weight
        if run.ending == "converged" and is_moving:
            run.ending = "max_iter"
        points = best.centers.values
        self.__dict__.pop("membership_", None)
        if isinstance(data, BlockDataset):
            weights = data.draw(SampleRequest(0, 0, points)).sizes
            solution = Solution(best.centers, None, best.cost, weights, has_ties=True)
            self.cluster_centers_, self.labels_ = solution.export(self._renumbers())
            self.partition_coefficient_ = partition_coefficient(data, self.cluster_centers_, m)
        else:
            row_weights = data.weights if len(data.weights) else None
            weights = np.bincount(best.labels, row_weights, len(points))
            self.cluster_centers_ = points[self._order(weights, points)]
            centers = CenterSet.at(data, self.cluster_centers_, screen=False)
            self.membership_, labels = memberships(centers, m)
            self.labels_ = label_rows(centers) if labels is None else labels
            self.partition_coefficient_ = weigh_squares(data, self.membership_) / data.total_weight
        self.inertia_ = data.true_cost(best.cost)
        self._finish(run, data.true_cost, weights if best.cost == 0 else None)
        is_even = len(weights) > 1 and len(weights) * self.partition_coefficient_ < _EVEN
        if is_even and best.cost > 0:
            warn_caller(
                f"With m={m:g} all rows belong equally to all clusters. Try an m nearer to 1."
            )

    @row_by_row
    def predict_proba(self, X: MatrixLike) -> Array:
        """Return each row's membership in each cluster. A row on a centre belongs to it alone."""
        return memberships(self._centers_for(self._check_new_rows(X)), self._check_m())[0]

    @summed_over_rows
    def score(self, X: MatrixLike, y: object = None, sample_weight: Weights = None) -> float:
        """Return minus the objective of X under the fitted centres, so that higher is better."""
        centers = self._centers_for(self._check_new_rows(X), sample_weight)
        moments = fuzzy_moments(centers, self._check_m(), np.zeros(centers.data.n_rows, np.int32))
        return -centers.data.true_cost(moments.totals[COST])

    def _check_m(self) -> float:
        if not isinstance(self.m, float | int | np.number) or not 1 < float(self.m) <= _LARGEST_M:
            raise InputError(f"m must be above 1 and at most {_LARGEST_M}, not {self.m!r}.")
        return float(self.m)
