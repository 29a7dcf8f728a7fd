"""The estimator of k-means with limits on the clusters' sizes."""

from collections.abc import Iterator
from dataclasses import KW_ONLY

import numpy as np

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.checks import Seed, check_integer
from steinhaus.base.errors import InputError
from steinhaus.base.public import public
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.passes import nearest_centers, renumber, total_cost
from steinhaus.core.restarts import cost_rank
from steinhaus.core.sampling.priority import new_seed
from steinhaus.io.model_checks import require_floats
from steinhaus.kmeans.base.center_estimator import CenterEstimator
from steinhaus.kmeans.base.inputs import Weights
from steinhaus.kmeans.base.parameters import DEFAULT_TOL, Init, RunSettings, with_parameters
from steinhaus.kmeans.base.progress import Callback
from steinhaus.kmeans.effort import fit_with_effort
from steinhaus.methods.balanced.large.labelling import label_with_price_column, suits_a_column
from steinhaus.methods.balanced.large.partition import PricedPartition
from steinhaus.methods.balanced.partition import BalancedPartition, LimitedPartition
from steinhaus.methods.balanced.transport import label_by_prices

# The exact transport holds about a byte for each pair of a row and a cluster, and 40 for each pair
# of clusters.
_MOST_PAIRS, _MOST_CLUSTERS = 2**31, 5000
# From here on, it takes many times as long as k-means without limits does.
_LARGE_PAIRS, _LARGE_CLUSTERS = 2**23, 256


def _check_limits(
    size_min: object, size_max: object, n_rows: int, n_clusters: int
) -> tuple[int, int]:
    if n_rows < n_clusters:
        raise InputError(
            f"n_clusters={n_clusters} is more than the {n_rows} rows of positive weight."
        )
    even = n_rows // n_clusters, -(-n_rows // n_clusters)
    if size_min is None and size_max is None:
        return even
    least = 1 if size_min is None else max(check_integer("size_min", size_min, 0), 1)
    most = n_rows if size_max is None else min(check_integer("size_max", size_max), n_rows)
    job = f"{n_clusters} clusters of {n_rows} rows in all"
    if least > even[0]:
        raise InputError(f"size_min={least} is impossible for {job}. It may be at most {even[0]}.")
    if most < even[1]:
        raise InputError(f"size_max={most} is impossible for {job}. It must be at least {even[1]}.")
    return least, most


@public
@with_parameters
class BalancedKMeans(CenterEstimator):
    """K-means with clusters of equal size, or of sizes within limits.

    `labels_` are the cheapest for the centres among all labels that keep the limits, so a row need
    not be with its nearest centre. `predict` draws the same borders: it picks the least squared
    distance plus `penalties_`, row by row, and so gives similar shares to similar data but keeps no
    limit. It repeats `labels_`, except where a limit splits tied rows or the rows' weights differ.
    The same input and seed give the same bits on any number of threads.

    A large fit of dense rows (from 256 clusters, and 2^23 for rows times clusters) keeps the limits
    just as exactly, but each row chooses among a few clusters. Its labels are then nearly the
    cheapest, and `predict` repeats most of them. `tol=0` asks for the cheapest, which is possible
    up to 5,000 clusters, and 2^31 for rows times clusters.

    Sizes count rows. A `sample_weight` scales a row's cost and its pull on the centre, and a row of
    weight 0 takes no place.

    Parameters
    ----------
    n_clusters : int, default=8
        For sparse rows at most 5,000, and at most 2^31 when multiplied by their number.
    size_min, size_max : int, optional
        The fewest and the most rows in a cluster. If neither is given, sizes differ by at most 1.
        If one is, the other side is free. No cluster is ever empty.
    init : str, array or callable, default="k-means++"
        As in `KMeans`. A start that is chosen by name is first improved by k-means without limits.
    n_init, max_iter, tol, random_state, n_threads, callback, verbose
        As in `KMeans`.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_columns)
        By falling weight, then by coordinates, unless `init` gave the centres.
    labels_ : int32 array of shape (n_rows,)
    penalties_ : array of shape (n_clusters,)
        What keeps a cluster's size down or, if negative, up, for a row of average weight.
    inertia_ : float
        The weighted sum of squared distances from the rows to the centres of their labels.
    n_iter_, history_, n_features_in_, feature_names_in_
        As in `KMeans`.

    Examples
    --------
    >>> import steinhaus as sh
    >>> model = sh.BalancedKMeans(2, random_state=0).fit([[0], [1], [2], [3], [10], [11]])
    >>> model.labels_.tolist()
    [0, 0, 0, 1, 1, 1]
    >>> model.predict([[1.5], [3.5]]).tolist()
    [0, 1]
    """

    n_clusters: int = 8
    _: KW_ONLY
    size_min: int | None = None
    size_max: int | None = None
    init: Init = "k-means++"
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = 1e-4
    random_state: Seed = None
    n_threads: int | None = None
    callback: Callback | None = None
    verbose: int = 0

    def _fit(self, X: MatrixLike, sample_weight: Weights) -> None:
        settings = self._check_settings()
        data = self._training_data(X, sample_weight, settings.n_clusters)
        weightless = np.flatnonzero(data.weights == 0)
        n_counted = data.n_rows - len(weightless)
        limits = _check_limits(self.size_min, self.size_max, n_counted, settings.n_clusters)
        counted: Array | slice = slice(None)
        states: Iterator[LimitedPartition]
        if self._is_large(data, n_counted, settings):
            counted = np.flatnonzero(data.weights) if len(weightless) else counted
            states = self._large_states(
                data.subset(counted) if len(weightless) else data, limits, settings
            )
        else:
            starts = self._warm_starts(data, settings)
            states = (BalancedPartition(start, *limits) for start in starts)
        matrix, labels = data.matrix, np.full(data.n_rows, -1, np.int32)

        def snapshot(state: LimitedPartition) -> tuple[Array, Array]:
            labels[counted] = state.labels
            return state.centers.values, labels

        best, run = self._best_run(
            states, settings, lambda state: cost_rank(state.measure_cost(), state.data), snapshot
        )
        data, (centers, labels) = best.data, snapshot(best)
        self.inertia_ = data.true_cost(best.cost)
        order = self._order(best.count_weights(), centers)
        prices = best.prices_for_new_rows()[order]
        self.cluster_centers_, self.labels_ = centers[order], renumber(labels, order)
        # The signed roots are kept, as squares could leave the range of float64.
        self._penalty_roots = np.copysign(np.sqrt(np.abs(prices)), prices) / data.frame.scale
        self.penalties_ = self._penalty_roots * np.abs(self._penalty_roots)
        if len(weightless):
            self.labels_[weightless] = self._label(self._centers_for(matrix[weightless]))
        self._finish(run, data.true_cost, None)

    def _is_large(self, data: Dataset, n_rows: int, settings: RunSettings) -> bool:
        """Return whether rows choose among a few clusters, in place of the exact transport."""
        n_clusters = settings.n_clusters
        if n_clusters <= _MOST_CLUSTERS and n_rows * n_clusters <= _MOST_PAIRS:
            is_default = isinstance(self.init, str) and settings.tol >= DEFAULT_TOL
            is_large = n_clusters >= _LARGE_CLUSTERS and n_rows * n_clusters >= _LARGE_PAIRS
            return is_default and is_large and not data.is_sparse
        if data.is_sparse:
            raise InputError(
                f"n_clusters={n_clusters} is too many to balance on {n_rows:,} sparse rows: the "
                f"limits are {_MOST_CLUSTERS:,} clusters, and {_MOST_PAIRS:,} for rows times "
                "clusters. Dense rows have no such limits."
            )
        return True

    def _large_states(
        self, data: Dataset, limits: tuple[int, int], settings: RunSettings
    ) -> Iterator[PricedPartition]:
        """Yield the state of each run, which starts from a fit without limits."""
        is_named = isinstance(self.init, str)
        effort, may_train = "normal" if is_named else "quick", is_named and self.init == "k-means++"
        for _ in range(settings.n_runs):
            # Runs may go side by side, so each needs a generator of its own.
            own = settings._replace(n_runs=1, rng=np.random.default_rng(new_seed(settings.rng)))
            starts = self._starts(data, own)
            free = fit_with_effort(
                data, own._replace(tol=DEFAULT_TOL), effort, starts, may_train=may_train
            )
            yield PricedPartition(free.solution, *limits, own)

    def predict(self, X: MatrixLike) -> Array:
        """Return each row's cluster of least squared distance plus penalty."""
        return self._label(self._centers_for(self._check_new_rows(X)))

    def score(self, X: MatrixLike, y: object = None, sample_weight: Weights = None) -> float:
        """Return minus the inertia of X under the labels of `predict`, so that higher is better."""
        matrix = self._check_new_rows(X)
        centers = self._centers_for(matrix, sample_weight)
        return -centers.data.true_cost(total_cost(centers, self._label(self._centers_for(matrix))))

    def _label(self, centers: CenterSet) -> Array:
        if not self._penalty_roots.any():
            return nearest_centers(centers)
        roots = self._penalty_roots * centers.data.frame.scale
        prices = roots * np.abs(roots)
        is_large = len(prices) > _MOST_CLUSTERS and not centers.data.is_sparse
        if is_large and prices.any() and suits_a_column(prices):
            return label_with_price_column(centers, prices)
        labels = np.full(centers.data.n_rows, -1, np.int32)
        label_by_prices(centers, prices, labels)
        return labels

    def _check_stored_centers(self, n_clusters: int) -> None:
        super()._check_stored_centers(n_clusters)
        require_floats(self, _penalty_roots=(n_clusters,))
