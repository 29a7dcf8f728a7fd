"""What all public estimators share: `fit`, its progress reports and its warnings."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.checks import check_threads
from steinhaus.core.lloyd import Run
from steinhaus.io.model_checks import require, require_array
from steinhaus.kmeans.base.failures import all_or_nothing, warn_caller
from steinhaus.kmeans.base.inputs import Weights
from steinhaus.kmeans.base.progress import Callback, Watcher, history_table, watching


class Estimator(BaseEstimator):
    """An estimator that labels its rows. A subclass implements `_fit`."""

    n_threads: int | None
    callback: Callback | None
    verbose: int
    labels_: Array
    _on_sphere = False

    @all_or_nothing
    def fit(self, X: MatrixLike, y: object = None, sample_weight: Weights = None) -> Self:
        """Cluster the rows of X. `y` is ignored.

        X is an array, a DataFrame or a SciPy sparse matrix. `KMeans`, `SphericalKMeans`,
        `MiniBatchKMeans`, `FuzzyCMeans` and `GaussianMixture` also take a Dask array or DataFrame,
        or the path of a .npy, .fvecs, .bvecs, .fbin or Parquet file, or of a folder of such shards.
        The first two also take a CUDA tensor or a CuPy array. Rows of weight 0 get labels, but
        count for nothing else.
        """
        self._fit(X, sample_weight)
        return self

    def fit_predict(self, X: MatrixLike, y: object = None, sample_weight: Weights = None) -> Array:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def _fit(self, X: MatrixLike, sample_weight: Weights) -> None:
        """Check the parameters and the input, and set the fitted attributes."""
        raise NotImplementedError

    def _watching(self, n_runs: int | None, max_iter: int) -> AbstractContextManager[Watcher]:
        return watching(self.callback, self.verbose, n_runs, max_iter)

    def _finish(self, run: Run, true_cost: Callable[[float], float], weights: Array | None) -> None:
        """Set `history_` and `n_iter_`, and warn of `max_iter` and of clusters without weight."""
        self.history_ = history_table(run.history, true_cost)
        self.n_iter_ = len(run.history)
        if run.ending == "max_iter":
            warn_caller(f"The fit had not converged after max_iter={self.max_iter} iterations.")
        if weights is not None and not weights.all():
            name = "n_components" if hasattr(self, "n_components") else "n_clusters"
            warn_caller(
                f"Only {np.count_nonzero(weights)} of {name}={len(weights)} clusters have rows. "
                "Most likely X has no more distinct points than that."
            )

    def _check_stored(self) -> None:
        """Check what `load` has read from a model file, as the kernels trust it."""
        check_threads(self.n_threads)
        require(type(self.n_features_in_) is int, "n_features_in_ is not an integer")
        if hasattr(self, "feature_names_in_"):
            names = self.feature_names_in_
            require_array(names, (self.n_features_in_,), "feature_names_in_", [object])
            require(all(isinstance(name, str) for name in names), "feature_names_in_ is not text")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
