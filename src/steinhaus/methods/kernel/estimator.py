"""The kernel k-means estimator."""

from dataclasses import KW_ONLY
from typing import cast

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.blas import one_blas_thread
from steinhaus.base.checks import (
    Seed,
    check_choice,
    check_integer,
    check_memory,
    check_number,
    check_rng,
    check_threads,
    is_auto,
)
from steinhaus.base.errors import InputError
from steinhaus.base.public import public
from steinhaus.base.threads import default_thread_count
from steinhaus.core.dataset import measure_magnitudes
from steinhaus.core.inputs import check_rows, check_weights, naming_bad_values
from steinhaus.core.lloyd import Steps, run_lloyd
from steinhaus.core.sampling.priority import weighted_order
from steinhaus.io.model_checks import require, require_floats, stored_length
from steinhaus.kmeans.base.estimator import Estimator
from steinhaus.kmeans.base.inputs import Weights, check_enough_rows
from steinhaus.kmeans.base.parameters import with_parameters
from steinhaus.kmeans.base.progress import Callback
from steinhaus.methods.kernel.partition import KernelCenters, KernelPartition, KernelRows
from steinhaus.methods.kernel.similarity import LOCAL, NAMES, Similarity
from steinhaus.methods.kernel.start import choose_start

MAX_CLUSTERS = 500
MAX_LANDMARKS = 10_000
_EXACT_ROWS = 2_000
_LANDMARKS = 400
_SAMPLE_ROWS = 1_000
_PER_CLUSTER = 8  # landmarks, and rows of the sample


@public
@with_parameters
class KernelKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """K-means in the feature space of a kernel, which finds rings and other curved shapes.

    Each row goes to the centre that is nearest in that space. A fit is exact for few rows. For many
    the centres are combinations of some rows, the landmarks, and time and memory are linear.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters, at most 500.
    kernel : {"rbf", "laplacian", "poly", "linear"}, default="rbf"
        As in `sklearn.metrics.pairwise`.
    gamma : float, optional
        The factor of the distance or product in the kernel. For "rbf" and "laplacian" the default
        is the one whose clusters part the fewest neighbours, and for "poly" 1 / n_columns.
    degree : int, default=3
    coef0 : float, default=1
        The power and the constant of "poly".
    n_landmarks : int or "auto", default="auto"
        With no more rows than this, the fit is exact. "auto" is all of up to 2,000 rows, and else
        400, or 8 for each cluster if that is more. At most 10,000.
    n_init : int, default=3
        The number of starts from k-means++, beside one from the graph of neighbours. Above 2,000
        rows they are compared on a sample.
    max_iter : int, default=300
        The most iterations on all rows. Reaching it gives a `ConvergenceWarning`.
    memory : int or str, default="auto"
        The most memory for keeping the kernel's values between iterations; "auto" is 512 MB.
    random_state, n_threads, callback, verbose
        As in `KMeans`. The callback's centres are the coefficients of the landmarks.

    Attributes
    ----------
    labels_ : int32 array of shape (n_rows,)
        Clusters are numbered by falling weight.
    inertia_ : float
        The weighted sum of squared distances to the centres, in the feature space.
    gamma_ : float
    landmarks_ : array of shape (n_landmarks, n_columns)
        Rows of X, so a saved model holds them.
    coefficients_ : array of shape (n_clusters, n_landmarks)
        Each centre as a combination of the landmarks.
    n_clusters_ : int
    n_iter_, history_, n_features_in_, feature_names_in_
        As in `KMeans`, but `history_` has the inertia before the centres move.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from sklearn.metrics import adjusted_rand_score
    >>> import steinhaus as sh
    >>> X, ring = make_circles(500, factor=0.4, noise=0.05, random_state=0)
    >>> adjusted_rand_score(ring, sh.KernelKMeans(2, random_state=0).fit_predict(X))
    1.0
    """

    n_clusters: int = 8
    _: KW_ONLY
    kernel: str = "rbf"
    gamma: float | None = None
    degree: int = 3
    coef0: float = 1.0
    n_landmarks: int | str = "auto"
    n_init: int = 3
    max_iter: int = 300
    memory: int | str = "auto"
    random_state: Seed = None
    n_threads: int | None = None
    callback: Callback | None = None
    verbose: int = 0

    # ClusterMixin comes first among the bases, and its method names no `sample_weight`.
    fit_predict = Estimator.fit_predict

    def _fit(self, X: MatrixLike, sample_weight: Weights) -> None:
        k = check_integer("n_clusters", self.n_clusters, most=MAX_CLUSTERS)
        n_runs = check_integer("n_init", self.n_init)
        max_iter = check_integer("max_iter", self.max_iter)
        rng, memory = check_rng(self.random_state), check_memory(self.memory)
        matrix, weights = self._read(X, sample_weight, reset=True)
        check_enough_rows(k, len(matrix))
        has_gamma = self.gamma is not None and not is_auto(self.gamma)
        similarity = self._similarity(self.gamma if has_gamma else 1 / matrix.shape[1])
        n_landmarks = self._count_landmarks(len(matrix), k)
        is_exact = len(matrix) <= n_landmarks
        size = max(_EXACT_ROWS if len(matrix) <= _EXACT_ROWS else _SAMPLE_ROWS, _PER_CLUSTER * k)
        drawn = np.flatnonzero(weights)
        is_whole = is_exact and len(drawn) == len(matrix) <= size
        if not is_whole:
            drawn = drawn[weighted_order(weights[drawn], rng)[: max(size, n_landmarks)]]
        sample = np.resize(drawn, min(max(len(drawn), k), size))
        # Where some are left out, the draw has taken the weights into account.
        is_all = np.count_nonzero(weights) <= size
        shares = weights[sample] / weights.max() if is_all else np.ones(size)
        landmarks = matrix if is_exact else matrix[drawn[:n_landmarks]].astype(np.float64)
        if is_exact:
            matrix = landmarks = matrix.astype(np.float64)

        with one_blas_thread(), self._watching(1, max_iter) as watcher:
            points = matrix if is_whole else matrix[sample].astype(np.float64)
            n_threads = self._count_threads()
            similarity, labels, values = choose_start(
                points, shares, similarity, has_gamma, k, n_runs, rng, n_threads
            )
            data = KernelRows(matrix, weights, landmarks, similarity, n_threads, memory)
            if is_whole:
                data.hold(values)
            else:
                within = KernelRows(points, shares, points, similarity, n_threads)
                within.hold(values)
                beyond = KernelRows(matrix, weights, points, similarity, n_threads, 0)
                labels = beyond.nearest(within.means(labels, k))[0]
            state = KernelPartition(data, labels, k)
            # The start is often the end, and then this spares a pass.
            state.renumber()
            observe = watcher.observer(lambda each: (each.centers.coefficients, each.labels))
            run = run_lloyd(cast(Steps, state), max_iter, 0, observe)
            if state.renumber():
                state.assign()
        self.coefficients_, self._norms = state.centers
        self.landmarks_, self.gamma_, self.n_clusters_ = landmarks, float(similarity.gamma), k
        self.labels_, self.inertia_ = state.labels, state.cost
        self._finish(run, data.true_cost, state.count_weights())

    def predict(self, X: MatrixLike) -> Array:
        """Return the index of each row's nearest centre in the feature space."""
        rows, centers = self._against_centers(X)
        with one_blas_thread():
            return rows.nearest(centers)[0]

    def transform(self, X: MatrixLike) -> Array:
        """Return each row's distance to each centre in the feature space."""
        rows, centers = self._against_centers(X)
        with one_blas_thread():
            return np.asarray(np.sqrt(np.maximum(rows.scores(centers) + rows.diagonal[:, None], 0)))

    def score(self, X: MatrixLike, y: object = None, sample_weight: Weights = None) -> float:
        """Return minus the inertia of X under the fitted centres, so that higher is better."""
        rows, centers = self._against_centers(X, sample_weight)
        with one_blas_thread():
            return -float((rows.nearest(centers)[1] * rows.weights).sum())

    def _read(self, X: MatrixLike, sample_weight: Weights, reset: bool) -> tuple[Array, Array]:
        matrix = check_rows(X, self, reset=reset)
        if not isinstance(matrix, np.ndarray):
            raise InputError(
                "KernelKMeans takes dense rows, not sparse ones. Call .toarray() on X."
            )
        with naming_bad_values(matrix, getattr(self, "feature_names_in_", None)):
            largest = measure_magnitudes(matrix)[0]
        if reset and 0 < largest < 1e-140:
            raise InputError("The values are too small to square in float64. Rescale the data.")
        weights = check_weights(sample_weight, len(matrix))
        return matrix, np.ones(len(matrix)) if weights is None else weights

    def _similarity(self, gamma: object) -> Similarity:
        name = check_choice("kernel", self.kernel, NAMES)
        if (factor := check_number("gamma", gamma)) == 0 and name in LOCAL:
            raise InputError("gamma must be above 0, or all rows are alike.")
        degree, coef0 = check_integer("degree", self.degree), check_number("coef0", self.coef0)
        return Similarity(name, factor, degree, coef0)

    def _count_landmarks(self, n_rows: int, k: int) -> int:
        if is_auto(self.n_landmarks):
            return n_rows if n_rows <= _EXACT_ROWS else max(_LANDMARKS, _PER_CLUSTER * k)
        return check_integer("n_landmarks", self.n_landmarks, most=MAX_LANDMARKS)

    def _count_threads(self) -> int:
        return check_threads(self.n_threads) or default_thread_count()

    def _against_centers(
        self, X: MatrixLike, sample_weight: Weights = None
    ) -> tuple[KernelRows, KernelCenters]:
        check_is_fitted(self, "coefficients_")
        matrix, weights = self._read(X, sample_weight, reset=False)
        similarity = self._similarity(self.gamma_)
        rows = KernelRows(matrix, weights, self.landmarks_, similarity, self._count_threads(), 0)
        return rows, KernelCenters(self.coefficients_, self._norms)

    def _check_stored(self) -> None:
        super()._check_stored()
        k = stored_length(self.coefficients_, "coefficients_")
        size = stored_length(self.landmarks_, "landmarks_")
        shapes = {"landmarks_": (size, self.n_features_in_), "coefficients_": (k, size)}
        require_floats(self, _norms=(k,), **shapes)
        require(type(self.n_clusters_) is int and self.n_clusters_ == k, f"n_clusters_ is not {k}")
        self._similarity(self.gamma_)

    @property
    def _n_features_out(self) -> int:
        return self.n_clusters_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags
