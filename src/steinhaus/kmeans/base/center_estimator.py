"""What the estimators with centres share: reading input, starting, and using a fitted model."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from steinhaus.base.arrays import Array, Matrix, MatrixLike
from steinhaus.base.checks import (
    check_choice,
    check_integer,
    check_memory,
    check_number,
    check_rng,
    check_threads,
    is_auto,
)
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset, NotFiniteError
from steinhaus.core.inputs import check_rows, check_weights, naming_bad_values
from steinhaus.core.labelling.choice import label_rows
from steinhaus.core.lloyd import Run, Steps, run_lloyd
from steinhaus.core.numbering import standard_order
from steinhaus.core.passes import distance_matrix, total_cost
from steinhaus.core.remote import AnyDataset
from steinhaus.core.restarts import best_run, side_by_side
from steinhaus.core.serving.prepared import PreparedCenters, prepared_for
from steinhaus.core.sphere import check_some_direction
from steinhaus.io.model_checks import require_floats, stored_length
from steinhaus.kmeans.base.estimator import Estimator
from steinhaus.kmeans.base.failures import warn_caller
from steinhaus.kmeans.base.inputs import Weights, call_init, check_enough_rows, check_init
from steinhaus.kmeans.base.parameters import Init, RunSettings
from steinhaus.kmeans.base.progress import Snapshot
from steinhaus.kmeans.base.remote_rows import open_remote, row_by_row, summed_over_rows
from steinhaus.kmeans.effort import kmeans_starts
from steinhaus.kmeans.fit import Solution, fit_from_starts
from steinhaus.kmeans.search.effort import improve_fit
from steinhaus.kmeans.seeding import starts
from steinhaus.kmeans.seeding.robust import robust_rows

State = TypeVar("State", bound=Steps)

# Within these, in the units of a frame, no squared distance has overflowed or lost its digits.
_SAFE_COSTS = 1e-100, 1e100


class CenterEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """An estimator whose rows belong to the nearest of its `cluster_centers_`."""

    cluster_centers_: Array
    inertia_: float
    init: Init
    n_init: int | str

    # ClusterMixin comes first among the bases, and its method names no `sample_weight`.
    fit_predict = Estimator.fit_predict

    def fit_transform(
        self, X: MatrixLike, y: object = None, sample_weight: Weights = None
    ) -> Array:
        """Fit, and return each row's distance to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    @row_by_row
    def predict(self, X: MatrixLike) -> Array:
        """Return the index of each row's nearest centre; in a tie, the lowest one."""
        matrix = self._check_new_rows(X, any_order=True)
        with self._naming_bad_values(matrix):
            return self._prepared_centers().predict(matrix, check_threads(self.n_threads))

    def nearest(self, X: MatrixLike, n: int) -> tuple[Array, Array]:
        """Return `(distances, labels)` of each row's n nearest centres, of shape (n_rows, n).

        The nearest comes first, and of equally near ones the lowest index. The distances are those
        of `transform`. They alone decide, also where `predict` has another rule.
        """
        matrix = self._check_new_rows(X, any_order=True)
        n = check_integer("n", n, 1, len(self.cluster_centers_))
        with self._naming_bad_values(matrix):
            return self._prepared_centers().nearest(matrix, n, check_threads(self.n_threads))

    @row_by_row
    def transform(self, X: MatrixLike) -> Array:
        """Return each row's distance to each centre, in the shape (n_rows, n_clusters)."""
        return self._distances(self._centers_for(self._check_new_rows(X)))

    @summed_over_rows
    def score(self, X: MatrixLike, y: object = None, sample_weight: Weights = None) -> float:
        """Return minus the inertia of X under the fitted centres, so that higher is better."""
        matrix = self._check_new_rows(X)
        # The centres' frame nearly always suits the rows too, which saves a pass over them.
        with contextlib.suppress(NotFiniteError):
            centers = self._centers_for(matrix, sample_weight, scan=False)
            labels = self._prepared_centers().predict_directly(centers.data)
            cost = total_cost(centers, label_rows(centers) if labels is None else labels)
            if _SAFE_COSTS[0] < cost < _SAFE_COSTS[1]:
                return -centers.data.true_cost(cost)
        centers = self._centers_for(matrix, sample_weight)
        return -centers.data.true_cost(total_cost(centers, label_rows(centers)))

    def _prepared_centers(self) -> PreparedCenters:
        return prepared_for(self.cluster_centers_, self._on_sphere, check_threads(self.n_threads))

    def _distances(self, centers: CenterSet) -> Array:
        return distance_matrix(centers)

    def _weighted_rows(self, matrix: Matrix, sample_weight: Weights) -> tuple[Matrix, Array | None]:
        """Return the rows and weights from which the dataset is made."""
        return matrix, check_weights(sample_weight, matrix.shape[0])

    def _known_centers(self, n_clusters: int, matrix: Matrix) -> Array | None:
        """Return the starting centres, if given, as the dataset's scale must suit them too."""
        is_given = self._has_given_centers()
        return check_init(self.init, n_clusters, matrix) if is_given else None

    def _training_data_anywhere(
        self, X: MatrixLike, sample_weight: Weights, n_clusters: int, **choices: object
    ) -> AnyDataset:
        """Check the input of a fit that also runs on a file, on Dask or on a GPU."""
        data = open_remote(self, X, sample_weight, {"init": self.init, **choices})
        if data is None:
            return self._training_data(X, sample_weight, n_clusters)
        check_enough_rows(n_clusters, data.n_rows)
        return data

    def _training_data(
        self, X: MatrixLike, sample_weight: Weights, n_clusters: int, may_be_short: bool = False
    ) -> Dataset:
        """Check the input of a fit on rows in memory."""
        matrix = check_rows(X, self)
        if not may_be_short:
            check_enough_rows(n_clusters, matrix.shape[0])
        with self._naming_bad_values(matrix):
            data = Dataset(
                *self._weighted_rows(matrix, sample_weight),
                n_threads=check_threads(self.n_threads),
                memory=check_memory(getattr(self, "memory", "auto")),
                also_cover=self._known_centers(n_clusters, matrix),
                on_sphere=self._on_sphere,
            )
        if self._on_sphere:
            check_some_direction(data.given_weights)
        return data

    def _check_settings(self) -> RunSettings:
        return RunSettings(
            check_integer("n_clusters", self.n_clusters),
            self._count_runs(),
            check_integer("max_iter", self.max_iter),
            check_number("tol", self.tol),
            check_rng(self.random_state),
        )

    def _has_given_centers(self) -> bool:
        return not self._renumbers() and not callable(self.init)

    def _count_runs(self) -> int:
        """Check `init` and `n_init`, and return the number of runs."""
        asked = None if is_auto(self.n_init) else check_integer("n_init", self.n_init)
        if isinstance(self.init, str):
            method = starts.METHODS[check_choice("init", self.init, starts.METHODS)]
            return asked or method.restarts
        if callable(self.init):
            return asked or 10
        if asked not in (None, 1):
            message = f"init gives the centres, so there is one run and not n_init={self.n_init}."
            warn_caller(message, RuntimeWarning)
        return 1

    def _starts(self, data: AnyDataset, settings: RunSettings) -> Iterator[starts.Start]:
        """Yield the start of each run, from `init`."""
        for _ in range(settings.n_runs):
            if isinstance(self.init, str):
                yield starts.METHODS[self.init].start(data, settings.n_clusters, settings.rng)
                continue
            if callable(self.init):
                assert isinstance(data, Dataset)
                matrix = data.matrix.copy() if data.is_sparse else data.rows
                points = call_init(self.init, matrix, settings.n_clusters, settings.rng)
            else:
                points = check_init(self.init, settings.n_clusters, data)
            yield starts.Start(CenterSet.at(data.covering(points), points))

    def _warm_starts(self, data: AnyDataset, settings: RunSettings) -> Iterator[CenterSet]:
        """Return each run's starting centres, improved by k-means if `init` is a name."""
        found, (n_clusters, n_runs, _, _, rng) = self._starts(data, settings), settings
        if not isinstance(self.init, str):
            return (start.centers for start in found)
        if self.init == "k-means++":
            return kmeans_starts(data, n_clusters, n_runs, rng)
        fits = enumerate(fit_from_starts([start]) for start in found)
        improved = (improve_fit(fit, "quick" if run else "normal", rng) for run, fit in fits)
        return (fit.solution.centers for fit in improved)

    def _robust_starts(
        self, data: Dataset, settings: RunSettings, metric: str, trim: float = 0
    ) -> Iterator[CenterSet]:
        """Return each run's starting centres. "k-means++" follows the estimator's own cost."""
        n_clusters, n_runs, _, _, rng = settings
        if not isinstance(self.init, str) or self.init != "k-means++":
            return (start.centers for start in self._starts(data, settings))
        choices = (robust_rows(data, n_clusters, rng, metric, trim) for _ in range(n_runs))
        return (CenterSet.on_rows(data, rows) for rows in choices)

    def _best_run(
        self,
        states: Iterable[State],
        settings: RunSettings,
        cost: Callable[[State], float | tuple[float, float]],
        snapshot: Snapshot | None = None,
        true_cost: Callable[[float], float] | None = None,
    ) -> tuple[State, Run]:
        """Run the loop on each state, and return that of the lowest cost with its run."""
        n_clusters, n_runs, max_iter, tol, _ = settings
        with self._watching(n_runs, max_iter) as watcher:
            observe = watcher.observer(snapshot, true_cost)

            def run_from(state: State) -> tuple[State, Run]:
                return state, run_lloyd(state, max_iter, tol, observe)

            if observe is None:
                runs = side_by_side(run_from, states, lambda state: (state.data, n_clusters))
            else:
                runs = map(run_from, states)
            return best_run(runs, cost)[:2]

    def _renumbers(self) -> bool:
        """Return whether clusters are numbered by weight. Given centres keep their numbers."""
        return isinstance(getattr(self, "init", ""), str)

    def _order(self, weights: Array, centers: Array) -> Array:
        """Return the clusters in the order in which they are to be numbered."""
        return standard_order(weights, centers) if self._renumbers() else np.arange(len(centers))

    def _set_result(self, solution: Solution, run: Run, warn_if_empty: bool = True) -> None:
        """Set the fitted attributes of a method whose labels are the nearest centres."""
        true_cost = solution.centers.data.true_cost
        self.inertia_ = true_cost(solution.cost)
        self.cluster_centers_, self.labels_ = solution.export(self._renumbers())
        self._finish(run, true_cost, solution.weights if warn_if_empty else None)

    def _check_new_rows(self, X: MatrixLike, any_order: bool = False) -> Matrix:
        if not hasattr(self, "cluster_centers_"):
            check_is_fitted(self, "cluster_centers_")
        return check_rows(X, self, reset=False, any_order=any_order)

    def _centers_for(
        self,
        matrix: Matrix,
        sample_weight: Weights = None,
        points: Array | None = None,
        scan: bool = True,
    ) -> CenterSet:
        """Prepare the fitted centres, or other points, and the rows in a type that holds both."""
        points = self.cluster_centers_ if points is None else points
        dtype = np.promote_types(matrix.dtype, points.dtype)
        points = np.ascontiguousarray(points, dtype)
        with self._naming_bad_values(matrix):
            rows, weights = self._weighted_rows(matrix, sample_weight)
            data = Dataset(
                rows.astype(dtype, copy=False),
                weights,
                n_threads=check_threads(self.n_threads),
                also_cover=points,
                scan=scan,
                on_sphere=self._on_sphere,
            )
        return CenterSet.at(data, points)

    def _naming_bad_values(self, matrix: Matrix) -> naming_bad_values:
        return naming_bad_values(matrix, getattr(self, "feature_names_in_", None))

    def _check_stored(self) -> None:
        super()._check_stored()
        self._check_stored_centers(stored_length(self.cluster_centers_, "cluster_centers_"))

    def _check_stored_centers(self, n_clusters: int) -> None:
        """Check the centres, and whatever else `predict` and `partial_fit` need of a cluster."""
        require_floats(self, cluster_centers_=(n_clusters, self.n_features_in_))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
