"""The k-prototypes estimator.

Huang, "Extensions to the k-means algorithm for clustering large data sets with categorical
values", Data Mining and Knowledge Discovery 2, 1998.
"""

from dataclasses import KW_ONLY
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted, validate_data

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.checks import (
    Seed,
    check_integer,
    check_number,
    check_rng,
    check_threads,
    is_auto,
)
from steinhaus.base.errors import InputError
from steinhaus.base.public import public
from steinhaus.core.inputs import check_weights
from steinhaus.io.model_checks import require, require_array, stored_length
from steinhaus.kmeans.base.estimator import Estimator
from steinhaus.kmeans.base.failures import all_or_nothing
from steinhaus.kmeans.base.inputs import Weights, check_enough_rows
from steinhaus.kmeans.base.parameters import RunSettings, with_parameters
from steinhaus.kmeans.base.progress import Callback
from steinhaus.kmeans.missing.fit import ObservedFit, fit_observed, search_sample
from steinhaus.kmeans.missing.kernels import Prototypes
from steinhaus.kmeans.missing.partition import overall_center
from steinhaus.kmeans.missing.rows import IncompleteRows
from steinhaus.methods.prototypes.columns import (
    Category,
    Columns,
    codes_of,
    find_categorical,
    read_categories,
    read_numbers,
    read_table,
)
from steinhaus.methods.prototypes.starts import greedy_start

_SAMPLE_ROWS = 5_000
_AUTO_RUNS = 4
_PATIENCE = 20  # swaps that may fail; modes have many more local minima than means


@public
@with_parameters
class KPrototypes(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """Cluster a table of numbers and categories around means and modes.

    A row's cost to a centre is the sum of its squared differences in the numbers, plus `gamma` for
    each category that differs. With categories alone this is k-modes. A missing value adds nothing,
    and a category that the fit did not see differs from every centre. Numbers count in their own
    units, and dates in seconds, so scale them first if their spreads differ.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    gamma : float, optional
        The cost of an unequal category. By default it is half the mean variance of the columns of
        numbers, so 0.5 if they are standardised; if none of them varies, it is 1.
    categorical : list of int or str, optional
        The positions or names of columns whose numbers stand for categories. Columns of text,
        booleans and pandas categories need not be named. `fit` takes it too.
    n_init : int or "auto", default="auto"
        The number of runs; "auto" is 4. A search then moves the centres of the best one.
    max_iter : int, default=300
        The most iterations of one run. Reaching it gives a `ConvergenceWarning`.
    tol : float, default=0
        As in `KMeans`. With 0 a run goes on until no label changes.
    random_state, n_threads, callback, verbose
        As in `KMeans`. The callback's centres hold the means, and then codes for the modes.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_columns)
        Means and modes in the order of the columns of X, by falling weight. Its type is `object`
        if there are categories. A column of categories without any value has None.
    labels_ : int32 array of shape (n_rows,)
    inertia_ : float
        The weighted sum of the rows' costs to their centres.
    gamma_ : float
    n_clusters_ : int
    is_categorical_ : bool array of shape (n_columns,)
    n_iter_, history_, n_features_in_, feature_names_in_
        As in `KMeans`.

    Examples
    --------
    >>> import pandas as pd
    >>> import steinhaus as sh
    >>> table = pd.DataFrame({"age": [20, 24, None, 60, 62], "plan": ["a", "a", "a", "b", None]})
    >>> model = sh.KPrototypes(2, random_state=0).fit(table)
    >>> model.cluster_centers_.tolist()
    [[22.0, 'a'], [61.0, 'b']]
    >>> model.predict(pd.DataFrame({"age": [58], "plan": ["new"]})).tolist()
    [1]
    """

    __metadata_request__fit: ClassVar[dict[str, str]] = {"categorical": UNUSED}
    __metadata_request__predict: ClassVar[dict[str, str]] = {"categorical": UNUSED}

    n_clusters: int = 8
    _: KW_ONLY
    gamma: float | None = None
    categorical: Columns = None
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = 0.0
    random_state: Seed = None
    n_threads: int | None = None
    callback: Callback | None = None
    verbose: int = 0

    @all_or_nothing
    def fit(
        self,
        X: MatrixLike,
        y: object = None,
        sample_weight: Weights = None,
        *,
        categorical: Columns = None,
    ) -> Self:
        """Cluster the rows of a DataFrame or an array. `categorical` overrides the parameter."""
        settings = RunSettings(
            check_integer("n_clusters", self.n_clusters),
            _AUTO_RUNS if is_auto(self.n_init) else check_integer("n_init", self.n_init),
            check_integer("max_iter", self.max_iter),
            check_number("tol", self.tol),
            check_rng(self.random_state),
        )
        table = self._read(X, reset=True)
        check_enough_rows(settings.n_clusters, len(table))
        named = self.categorical if categorical is None else categorical
        has_types = not isinstance(X, np.ndarray) or X.dtype.kind not in "SU"
        self.is_categorical_ = find_categorical(table, named, has_types)
        numbers = read_numbers(table, self.is_categorical_)
        codes, categories = read_categories(table, self.is_categorical_)
        weights = check_weights(sample_weight, len(table))
        given = self.gamma
        self.gamma_ = _gamma(numbers, weights) if given is None else check_number("gamma", given)
        data = IncompleteRows(numbers, weights, check_threads(self.n_threads), codes, self.gamma_)

        middle = overall_center(data)[0]
        sample = search_sample(data, middle, _SAMPLE_ROWS, settings)
        k, n_runs, max_iter, _, rng = settings
        starts = (greedy_start(sample, middle, k, rng) for _ in range(n_runs))
        with self._watching(n_runs, max_iter) as watcher:
            fit = fit_observed(data, sample, middle, starts, settings, _PATIENCE, watcher)
        self.cluster_centers_ = self._centers_of(fit, categories)
        self.labels_, self.inertia_, self.n_clusters_ = fit.labels, fit.inertia, k
        self._finish(fit.run, data.true_cost, fit.weights)
        return self

    def fit_predict(
        self,
        X: MatrixLike,
        y: object = None,
        sample_weight: Weights = None,
        *,
        categorical: Columns = None,
    ) -> Array:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight, categorical=categorical).labels_

    def predict(self, X: MatrixLike, *, categorical: Columns = None) -> Array:
        """Return the centre of each row's lowest cost; in a tie, the lowest one.

        The columns are read as in the fit, so `categorical` is not needed, and has no effect.
        """
        rows, centers = self._against_centers(X)
        return rows.nearest(centers).labels

    def transform(self, X: MatrixLike) -> Array:
        """Return the square root of each row's cost to each centre."""
        rows, centers = self._against_centers(X)
        return rows.distances(centers)

    def score(self, X: MatrixLike, y: object = None, sample_weight: Weights = None) -> float:
        """Return minus the cost of X under the fitted centres, so that higher is better."""
        rows, centers = self._against_centers(X, sample_weight)
        return -rows.true_cost(rows.total(rows.nearest(centers)))

    def _read(self, X: MatrixLike, reset: bool) -> pd.DataFrame:
        table = read_table(X)
        validate_data(self, table, reset=reset, skip_check_array=True)
        return table

    def _centers_of(self, fit: ObservedFit, categories: list[list[Category]]) -> Array:
        if not categories:
            return fit.means
        centers = np.empty((len(fit.means), self.n_features_in_), object)
        centers[:, ~self.is_categorical_] = fit.means
        places = np.flatnonzero(self.is_categorical_)
        for place, values, modes in zip(places, categories, fit.modes.T, strict=True):
            centers[:, place] = [values[mode] if values else None for mode in modes]
        return centers

    def _against_centers(
        self, X: MatrixLike, sample_weight: Weights = None
    ) -> tuple[IncompleteRows, Prototypes]:
        check_is_fitted(self, "cluster_centers_")
        table, marks = self._read(X, reset=False), self.is_categorical_
        means, modes = (
            self.cluster_centers_[:, ~marks].astype(float),
            self.cluster_centers_[:, marks],
        )
        rows = IncompleteRows(
            read_numbers(table, marks),
            check_weights(sample_weight, len(table)),
            check_threads(self.n_threads),
            read_categories(table, marks, modes)[0],
            self.gamma_,
            means,
        )
        return rows, rows.centers_at(means, codes_of(modes))

    def _check_stored(self) -> None:
        super()._check_stored()
        centers, width = self.cluster_centers_, self.n_features_in_
        shape = stored_length(centers, "cluster_centers_"), width
        require_array(centers, shape, "cluster_centers_", [object, np.float64])
        require_array(self.is_categorical_, (width,), "is_categorical_", [bool])
        means = centers[:, ~self.is_categorical_].astype(float)
        require(np.isfinite(means).all(), "cluster_centers_ has means that are not finite")
        are_plain = all(isinstance(value, Category) for value in centers.flat)
        require(are_plain, "cluster_centers_ has values that are no categories")
        require(0 <= self.gamma_ < np.inf, "gamma_ is negative or not finite")

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _gamma(numbers: Array, weights: Array | None) -> float:
    """Return half the mean variance of the columns that vary, or else 1."""
    variances = []
    for column in numbers.T:
        counts = ~np.isnan(column) if weights is None else ~np.isnan(column) & (weights > 0)
        values, shares = column[counts], None if weights is None else weights[counts]
        if len(values) and values.min() < values.max():
            with np.errstate(over="ignore", invalid="ignore"):
                squares = (values - np.average(values, weights=shares)) ** 2
                variances.append(np.average(squares, weights=shares))
    gamma = float(np.mean(variances)) / 2 if variances else 1.0
    if not np.isfinite(gamma):
        raise InputError("The variance of a column exceeds float64. Rescale the data.")
    return gamma
