"""The Gaussian mixture estimator."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from steinhaus.base.arrays import Array
from steinhaus.base.checks import (
    Seed,
    check_choice,
    check_integer,
    check_number,
    check_rng,
    is_auto,
)
from steinhaus.base.public import public
from steinhaus.core.dataset import Dataset
from steinhaus.core.inputs import as_dataset, check_rows, check_weights
from steinhaus.core.numbering import standard_order
from steinhaus.core.remote import AnyDataset
from steinhaus.kmeans.base.failures import (
    all_or_nothing,
    warn_if_clusters_are_empty,
    warn_if_unfinished,
)
from steinhaus.kmeans.base.inputs import check_enough_rows
from steinhaus.kmeans.base.progress import Callback, history_table, watching
from steinhaus.kmeans.base.remote_rows import open_remote, row_by_row, summed_over_rows
from steinhaus.methods.mixture.blocks import BlockMixturePasses
from steinhaus.methods.mixture.checks import check_given_parts, check_matrices_fit
from steinhaus.methods.mixture.fit import EM, default_padding
from steinhaus.methods.mixture.gaussians import KINDS, Mixture
from steinhaus.methods.mixture.passes import Description, MixturePasses
from steinhaus.methods.mixture.starts import SEEDINGS, start_mixtures


@public
class GaussianMixture(DensityMixin, BaseEstimator):
    """Model the rows as draws from several normal distributions, fitted by EM.

    Unlike k-means, clusters may differ in size, spread and shape. `labels_` and `predict` give the
    most probable component, which need not have the nearest mean. All arithmetic is float64. The
    same input and seed give the same bits on any number of threads.

    Parameters
    ----------
    n_components : int, default=1
    covariance_type : str, default="full"
        "full" (a matrix for each component), "tied" (one matrix for all), "diag" (a variance for
        each component and column) or "spherical" (a variance for each component). The matrices
        may hold 2^27 values in all.
    tol : float, default=1e-3
        A run stops when the mean log-likelihood changes by less than this.
    reg_covar : float or "auto", default="auto"
        Added to every variance, so that no density becomes infinite. "auto" is 1e-6, unless rows
        typically differ by less than 0.1: then it is 1e-6 times the square of that difference.
    max_iter : int, default=100
        The most iterations of one run. Reaching it gives a `ConvergenceWarning`.
    n_init : int, default=1
        The number of runs, of which the highest likelihood is kept.
    init_params : str, default="kmeans"
        The partition from which a run starts: that of "kmeans", or that of the rows nearest to
        centres from "k-means++", "random_from_data" (rows) or "random" (means of random groups).
    weights_init, means_init, precisions_init : arrays, optional
        Starting values, shaped like the attributes. With `means_init`, those that are missing come
        from the rows nearest to each mean.
    warm_start : bool, default=False
        If True, a further `fit` makes one run from the last result.
    verbose_interval : int, default=10
        Has no effect, as the progress bar shows every iteration.
    random_state, n_threads, memory, callback, verbose
        As in `KMeans`.

    Attributes
    ----------
    weights_ : array of shape (n_components,)
        They add up to 1, and fall unless starting values or a warm start set the order.
    means_ : array of shape (n_components, n_columns)
    covariances_, precisions_, precisions_cholesky_ : arrays
        The covariances, their inverses, and upper triangles U with `U @ U.T` those inverses. By
        `covariance_type`, of shape (n_components, n_columns, n_columns), (n_columns, n_columns),
        (n_components, n_columns) or (n_components,).
    labels_ : int32 array of shape (n_rows,)
    log_likelihood_ : float
        The weighted mean over the rows, under the fitted model.
    lower_bound_, lower_bounds_ : float, array of shape (n_iter_,)
        As in scikit-learn, that mean before the last iteration and before each.
    converged_ : bool
    n_iter_ : int
    history_ : record array of shape (n_iter_,)
        For each iteration, minus the mean log-likelihood after it as `inertia`, and the number of
        rows that it `moved` to another most probable component.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import steinhaus as sh
    >>> model = sh.GaussianMixture(2, random_state=0).fit([[0], [1], [2], [10], [14]])
    >>> model.weights_.round(2).tolist(), model.means_.round(2).tolist()
    ([0.6, 0.4], [[1.0], [12.0]])
    >>> model.predict([[3], [6]]).tolist()  # 6 is nearer to the first, but the second is wider
    [0, 1]
    """

    _kind: str
    means_: Array
    lower_bound_: float

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float | str = "auto",
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Seed = None,
        warm_start: bool = False,
        n_threads: int | None = None,
        memory: int | str = "auto",
        callback: Callback | None = None,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.n_threads = n_threads
        self.memory = memory
        self.callback = callback
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to the rows of X, which is what `KMeans.fit` takes. `y` is ignored."""
        n_components = check_integer("n_components", self.n_components)
        kind = check_choice("covariance_type", self.covariance_type, KINDS)
        max_iter, tol = check_integer("max_iter", self.max_iter), check_number("tol", self.tol)
        is_warm = bool(self.warm_start) and self.__sklearn_is_fitted__()
        if is_warm and (kind, n_components) != (self._kind, len(self.means_)):
            raise ValueError("warm_start needs the last fit's n_components and covariance_type.")
        method = check_choice("init_params", self.init_params, SEEDINGS)
        data = open_remote(
            self, X, sample_weight, reset=not is_warm, init_params=method
        ) or self._dataset(check_rows(X, self, reset=not is_warm), sample_weight)
        check_enough_rows(n_components, data.n_rows, "n_components")
        check_matrices_fit(kind, n_components, data.n_columns)
        inits = self.weights_init, self.means_init, self.precisions_init
        given = check_given_parts(*inits, kind, n_components, data.n_columns)
        n_runs, rng = check_integer("n_init", self.n_init), check_rng(self.random_state)
        n_runs = 1 if is_warm or given.means is not None else n_runs
        passes_over: Any = MixturePasses if isinstance(data, Dataset) else BlockMixturePasses
        passes = passes_over(data, kind, n_components)
        with watching(self.callback, self.verbose, n_runs, max_iter) as watcher:
            em = EM(passes, self._padding(data), max_iter, tol, watcher.observer(tuple, float))
            if is_warm:
                fit = em.run(self._mixture(), self.lower_bound_)
            else:
                fit = em.best_of(start_mixtures(em, method, given, n_runs, rng))
        mixture = fit.mixture
        if not is_warm and all(part is None for part in given):
            mixture = mixture.in_order(standard_order(mixture.weights, mixture.means))
        self._kind, self.weights_, self.means_ = kind, mixture.weights, mixture.means
        self.covariances_, self.precisions_cholesky_ = mixture.covariances, mixture.factors
        self.precisions_, self.labels_ = mixture.precisions(), passes.most_probable(mixture)
        self.history_, self.n_iter_ = history_table(fit.run.history, float), len(fit.run.history)
        self.lower_bound_, self.log_likelihood_ = fit.likelihoods[-2:]
        self.lower_bounds_ = np.array(fit.likelihoods[:-1])
        self.converged_ = fit.run.ending == "converged"
        warn_if_unfinished(fit.run.ending, max_iter)
        warn_if_clusters_are_empty(self.weights_, "n_components")
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    @row_by_row
    def predict(self, X: Any) -> Array:
        """Each row's most probable component; the lowest one if several are equally so."""
        return self._describe(X).labels

    @row_by_row
    def predict_proba(self, X: Any) -> Array:
        """The probability that each row came from each component."""
        return self._describe(X, with_probabilities=True).probabilities

    @row_by_row
    def score_samples(self, X: Any) -> Array:
        """The log of the density at each row."""
        return self._describe(X).log_densities

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The weighted mean of `score_samples`."""
        return self._mean_likelihood(X, sample_weight)[0]

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's information criterion; lower is better. A weight counts as so many rows."""
        likelihood, count = self._mean_likelihood(X, sample_weight)
        return 2 * self._mixture().count_parameters() - 2 * likelihood * count

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion; lower is better. A weight counts as so many rows."""
        likelihood, count = self._mean_likelihood(X, sample_weight)
        return math.log(count) * self._mixture().count_parameters() - 2 * likelihood * count

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Rows drawn from the model by `random_state`, and their components, in rising order."""
        mixture, rng = self._mixture(), check_rng(self.random_state)
        counts = rng.multinomial(check_integer("n_samples", n_samples), mixture.weights)
        rows = [mixture.draw(component, count, rng) for component, count in enumerate(counts)]
        return np.concatenate(rows), np.arange(len(counts), dtype=np.int32).repeat(counts)

    def _padding(self, data: AnyDataset) -> float:
        if is_auto(self.reg_covar):
            return default_padding(data)
        return check_number("reg_covar", self.reg_covar)

    def _dataset(self, matrix: Any, sample_weight: Any = None) -> Dataset:
        names = getattr(self, "feature_names_in_", None)
        return as_dataset(matrix, sample_weight, self.n_threads, names, self.memory)

    def _mixture(self) -> Mixture:
        check_is_fitted(self)
        parts = self.weights_, self.means_, self.covariances_, self.precisions_cholesky_
        return Mixture(self._kind, *parts)

    def _describe(self, X: Any, with_probabilities: bool = False) -> Description:
        mixture, data = self._mixture(), self._dataset(check_rows(X, self, reset=False))
        passes = MixturePasses(data, mixture.kind, len(mixture.means))
        return passes.describe(mixture, with_probabilities)

    def _mean_likelihood(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        """Also returns the total weight."""
        total, count = self._total_likelihood(X, None, sample_weight)
        return total / count, count

    @summed_over_rows
    def _total_likelihood(
        self, X: Any, y: Any = None, sample_weight: Any = None
    ) -> tuple[float, float]:
        densities = self.score_samples(X)
        weights = check_weights(sample_weight, len(densities))
        count = len(densities) if weights is None else float(weights.sum())
        return float(np.average(densities, weights=weights)) * count, count

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "means_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
