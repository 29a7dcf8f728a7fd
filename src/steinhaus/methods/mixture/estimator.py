"""The Gaussian mixture estimator."""

import math
from dataclasses import KW_ONLY

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from steinhaus.base.arrays import Array, Matrix, MatrixLike
from steinhaus.base.checks import (
    Seed,
    check_choice,
    check_integer,
    check_number,
    check_rng,
    is_auto,
)
from steinhaus.base.errors import InputError
from steinhaus.base.public import public
from steinhaus.core.dataset import Dataset
from steinhaus.core.inputs import as_dataset, check_rows, check_weights
from steinhaus.core.numbering import standard_order
from steinhaus.core.remote import AnyDataset
from steinhaus.io.model_checks import require, require_floats, stored_length
from steinhaus.kmeans.base.estimator import Estimator
from steinhaus.kmeans.base.inputs import Weights, check_enough_rows
from steinhaus.kmeans.base.parameters import with_parameters
from steinhaus.kmeans.base.progress import Callback
from steinhaus.kmeans.base.remote_rows import open_remote, row_by_row, summed_over_rows
from steinhaus.methods.mixture.blocks import passes_over
from steinhaus.methods.mixture.checks import check_given_parts, check_matrices_fit
from steinhaus.methods.mixture.fit import EM, default_reg_covar
from steinhaus.methods.mixture.gaussians import KINDS, Mixture, covariance_shape
from steinhaus.methods.mixture.passes import MixturePasses, RowScores
from steinhaus.methods.mixture.starts import SEEDINGS, start_mixtures


@public
@with_parameters
class GaussianMixture(DensityMixin, Estimator):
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

    n_components: int = 1
    _: KW_ONLY
    covariance_type: str = "full"
    tol: float = 1e-3
    reg_covar: float | str = "auto"
    max_iter: int = 100
    n_init: int = 1
    init_params: str = "kmeans"
    weights_init: ArrayLike | None = None
    means_init: ArrayLike | None = None
    precisions_init: ArrayLike | None = None
    random_state: Seed = None
    warm_start: bool = False
    n_threads: int | None = None
    memory: int | str = "auto"
    callback: Callback | None = None
    verbose: int = 0
    verbose_interval: int = 10

    def _fit(self, X: MatrixLike, sample_weight: Weights) -> None:
        n_components = check_integer("n_components", self.n_components)
        kind = check_choice("covariance_type", self.covariance_type, KINDS)
        max_iter, tol = check_integer("max_iter", self.max_iter), check_number("tol", self.tol)
        is_warm = bool(self.warm_start) and self.__sklearn_is_fitted__()
        last = self._mixture() if is_warm else None
        if last and (kind, n_components) != (last.kind, len(last.means)):
            raise InputError("warm_start needs the last fit's n_components and covariance_type.")
        method = check_choice("init_params", self.init_params, SEEDINGS)
        remote = open_remote(self, X, sample_weight, {"init_params": method}, reset=not is_warm)
        data = remote or self._dataset(check_rows(X, self, reset=not is_warm), sample_weight)
        check_enough_rows(n_components, data.n_rows, "n_components")
        check_matrices_fit(kind, n_components, data.n_columns)
        inits = self.weights_init, self.means_init, self.precisions_init
        given = check_given_parts(*inits, kind, n_components, data.n_columns)
        n_runs = check_integer("n_init", self.n_init)
        rng = check_rng(self.random_state)
        n_runs = 1 if is_warm or given.means is not None else n_runs
        passes = passes_over(data, kind, n_components)
        with self._watching(n_runs, max_iter) as watcher:
            em = EM(passes, self._reg_covar(data), max_iter, tol, watcher.observer(tuple, float))
            if last:
                fit = em.run(last, self.lower_bound_)
            else:
                fit = em.best_of(start_mixtures(em, method, given, n_runs, rng))
        mixture = fit.mixture
        if not is_warm and all(part is None for part in given):
            mixture = mixture.in_order(standard_order(mixture.weights, mixture.means))
        self._kind, self.weights_, self.means_ = kind, mixture.weights, mixture.means
        self.covariances_, self.precisions_cholesky_ = mixture.covariances, mixture.factors
        self.precisions_ = mixture.precisions()
        self.labels_ = passes.most_probable(mixture)
        self.lower_bound_: float = fit.likelihoods[-2]
        self.log_likelihood_ = fit.likelihoods[-1]
        self.lower_bounds_ = np.array(fit.likelihoods[:-1])
        self.converged_ = fit.run.ending == "converged"
        self._finish(fit.run, float, self.weights_)

    @row_by_row
    def predict(self, X: MatrixLike) -> Array:
        """Return each row's most probable component; in a tie, the lowest one."""
        return self._describe(X).labels

    @row_by_row
    def predict_proba(self, X: MatrixLike) -> Array:
        """Return the probability that each row came from each component."""
        return self._describe(X, with_probabilities=True).probabilities

    @row_by_row
    def score_samples(self, X: MatrixLike) -> Array:
        """Return the log of the density at each row."""
        return self._describe(X).log_densities

    def score(self, X: MatrixLike, y: object = None, sample_weight: Weights = None) -> float:
        """Return the weighted mean of `score_samples`."""
        return self._mean_likelihood(X, sample_weight)[0]

    def aic(self, X: MatrixLike, sample_weight: Weights = None) -> float:
        """Return Akaike's criterion, where lower is better. A weight counts as so many rows."""
        likelihood, count = self._mean_likelihood(X, sample_weight)
        return 2 * self._mixture().count_parameters() - 2 * likelihood * count

    def bic(self, X: MatrixLike, sample_weight: Weights = None) -> float:
        """Return Schwarz's criterion, where lower is better. A weight counts as so many rows."""
        likelihood, count = self._mean_likelihood(X, sample_weight)
        return math.log(count) * self._mixture().count_parameters() - 2 * likelihood * count

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Return rows drawn by `random_state`, and their components, in rising order."""
        mixture = self._mixture()
        rng = check_rng(self.random_state)
        counts = rng.multinomial(check_integer("n_samples", n_samples), mixture.weights)
        rows = [mixture.draw(component, count, rng) for component, count in enumerate(counts)]
        return np.concatenate(rows), np.arange(len(counts), dtype=np.int32).repeat(counts)

    def _reg_covar(self, data: AnyDataset) -> float:
        if is_auto(self.reg_covar):
            return default_reg_covar(data)
        return check_number("reg_covar", self.reg_covar)

    def _dataset(self, matrix: Matrix, sample_weight: Weights = None) -> Dataset:
        names = getattr(self, "feature_names_in_", None)
        return as_dataset(matrix, sample_weight, self.n_threads, names, self.memory)

    def _mixture(self) -> Mixture:
        check_is_fitted(self)
        parts = self.weights_, self.means_, self.covariances_, self.precisions_cholesky_
        return Mixture(self._kind, *parts)

    def _describe(self, X: MatrixLike, with_probabilities: bool = False) -> RowScores:
        mixture = self._mixture()
        data = self._dataset(check_rows(X, self, reset=False))
        passes = MixturePasses(data, mixture.kind, len(mixture.means))
        return passes.describe(mixture, with_probabilities)

    def _mean_likelihood(self, X: MatrixLike, sample_weight: Weights) -> tuple[float, float]:
        """Return the mean log-likelihood and the total weight."""
        total, count = self._total_likelihood(X, None, sample_weight)
        return total / count, count

    @summed_over_rows
    def _total_likelihood(
        self, X: MatrixLike, y: object = None, sample_weight: Weights = None
    ) -> tuple[float, float]:
        densities = self.score_samples(X)
        weights = check_weights(sample_weight, len(densities))
        count = len(densities) if weights is None else float(weights.sum())
        return float(np.average(densities, weights=weights)) * count, count

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "means_")

    def _check_stored(self) -> None:
        super()._check_stored()
        require(self._kind in KINDS, "the covariance type is unknown")
        sizes = stored_length(self.means_, "means_"), self.n_features_in_
        shape = covariance_shape(self._kind, *sizes)
        require_floats(self, weights_=sizes[:1], means_=sizes)
        require_floats(self, covariances_=shape, precisions_=shape, precisions_cholesky_=shape)
