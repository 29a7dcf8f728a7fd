"""What the estimators with centres share: reading input, starting, and using a fitted model."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted

from steinhaus.base.arrays import Array
from steinhaus.base.checks import check_choice, check_integer, check_memory, check_threads, is_auto
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.inputs import check_rows, check_weights, naming_bad_values
from steinhaus.core.labelling import label_rows
from steinhaus.core.lloyd import Run
from steinhaus.core.passes import distance_matrix, total_cost
from steinhaus.core.remote import AnyDataset
from steinhaus.kmeans.base.failures import warn_caller
from steinhaus.kmeans.base.inputs import call_init, check_centers, check_enough_rows
from steinhaus.kmeans.base.progress import history_table
from steinhaus.kmeans.base.remote_rows import open_remote, row_by_row, summed_over_rows
from steinhaus.kmeans.fit import Solution
from steinhaus.kmeans.seeding import starts
from steinhaus.kmeans.seeding.from_kmeans import warmed_up


class CenterEstimator(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    """An estimator whose rows belong to the nearest of its `cluster_centers_`."""

    cluster_centers_: Array
    labels_: Array
    inertia_: float
    init: Any
    n_init: Any
    n_threads: int | None
    _on_sphere: ClassVar[bool] = False

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return `labels_`."""
        labels: Array = self.fit(X, sample_weight=sample_weight).labels_
        return labels

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return each row's distance to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    @row_by_row
    def predict(self, X: Any) -> Array:
        """The index of each row's nearest centre; the lowest one if several are equally near."""
        matrix = self._check_new_rows(X)
        with self._naming_bad_values(matrix):
            return self._nearest(self._centers_for(matrix, survey=False))

    @row_by_row
    def transform(self, X: Any) -> Any:
        """Each row's distance to each centre, as an array of shape (n_rows, n_clusters)."""
        return self._distances(self._centers_for(self._check_new_rows(X)))

    @summed_over_rows
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of X under the fitted centres, so that higher is better."""
        centers = self._centers_for(self._check_new_rows(X), sample_weight)
        return -centers.data.true_cost(total_cost(centers, label_rows(centers)))

    def _nearest(self, centers: CenterSet) -> Array:
        return label_rows(centers)

    def _distances(self, centers: CenterSet) -> Array:
        return distance_matrix(centers)

    def _weighted_rows(self, matrix: Any, sample_weight: Any) -> tuple[Any, Array | None]:
        """The rows and weights as the engine is to see them."""
        return matrix, check_weights(sample_weight, matrix.shape[0])

    def _known_centers(self, n_clusters: int, matrix: Any) -> Array | None:
        """What the frame of a fit must hold beside the rows."""
        is_given = self._has_given_centers()
        return check_centers("init", self.init, n_clusters, matrix) if is_given else None

    def _training_data_anywhere(
        self, X: Any, sample_weight: Any, n_clusters: int, **choices: Any
    ) -> AnyDataset:
        """For the estimators that also run on remote rows."""
        data = open_remote(self, X, sample_weight, self._on_sphere, init=self.init, **choices)
        if data is None:
            return self._training_data(X, sample_weight, n_clusters)
        check_enough_rows(n_clusters, data.n_rows)
        return data

    def _training_data(
        self, X: Any, sample_weight: Any, n_clusters: int, may_be_short: bool = False
    ) -> Dataset:
        """Check the input of a fit."""
        matrix = check_rows(X, self)
        if not may_be_short:
            check_enough_rows(n_clusters, matrix.shape[0])
        with self._naming_bad_values(matrix):
            return Dataset(
                *self._weighted_rows(matrix, sample_weight),
                n_threads=check_threads(self.n_threads),
                memory=check_memory(getattr(self, "memory", "auto")),
                also_cover=self._known_centers(n_clusters, matrix),
                on_sphere=self._on_sphere,
            )

    def _has_given_centers(self) -> bool:
        init = getattr(self, "init", "")
        return not isinstance(init, str) and not callable(init)

    def _count_runs(self) -> int:
        """What `n_init` comes to."""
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

    def _starts(
        self, data: AnyDataset, n_clusters: int, n_runs: int, rng: np.random.Generator
    ) -> Iterator[starts.Start]:
        """The start of each run, from `init`."""
        for _ in range(n_runs):
            if isinstance(self.init, str):
                yield starts.METHODS[self.init].start(data, n_clusters, rng)
                continue
            if callable(self.init):
                assert isinstance(data, Dataset)
                matrix = data.matrix.copy() if data.is_sparse else data.rows
                points = call_init(self.init, matrix, n_clusters, rng)
            else:
                points = check_centers("init", self.init, n_clusters, data)
            yield starts.Start(CenterSet.at(data.covering(points), points))

    def _warm_starts(
        self, data: AnyDataset, n_clusters: int, n_runs: int, rng: np.random.Generator
    ) -> Iterator[CenterSet]:
        """Like `_starts`, but those that `init` names are first improved by k-means."""
        found = self._starts(data, n_clusters, n_runs, rng)
        if isinstance(self.init, str):
            return (solution.centers for solution in warmed_up(found, rng))
        return (start.centers for start in found)

    def _expose(self, solution: Solution, run: Run) -> None:
        """Set the fitted attributes. Centres that the user gave keep their numbers."""
        true_cost = solution.centers.data.true_cost
        self.history_ = history_table(run.history, true_cost)
        self.inertia_, self.n_iter_ = true_cost(solution.cost), len(run.history)
        if isinstance(getattr(self, "init", ""), str):
            self.cluster_centers_, self.labels_ = solution.in_standard_order()
        else:
            self.cluster_centers_, self.labels_ = solution.in_given_order()

    def _check_new_rows(self, X: Any) -> Any:
        if not hasattr(self, "cluster_centers_"):
            check_is_fitted(self, "cluster_centers_")
        return check_rows(X, self, reset=False)

    def _centers_for(
        self, matrix: Any, sample_weight: Any = None, survey: bool = True, points: Any = None
    ) -> CenterSet:
        """The fitted centres or other points, ready for these rows in a type that holds both."""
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
                survey=survey,
                on_sphere=self._on_sphere,
            )
        return CenterSet.at(data, points)

    def _naming_bad_values(self, matrix: Any) -> Any:
        return naming_bad_values(matrix, getattr(self, "feature_names_in_", None))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
