"""How `KMeans` follows its `nan_policy`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse

from steinhaus.base.arrays import Array, Matrix, MatrixLike
from steinhaus.base.checks import check_choice, check_threads
from steinhaus.base.errors import InputError
from steinhaus.base.tuning import ONLINE_MIN_WORK
from steinhaus.core.backends import backend_of
from steinhaus.core.inputs import check_rows, check_weights, naming_bad_values, refuse_bad_values
from steinhaus.kmeans.base.inputs import Weights, check_enough_rows
from steinhaus.kmeans.base.parameters import DEFAULT_TOL, RunSettings
from steinhaus.kmeans.missing.fit import fit_observed, search_sample
from steinhaus.kmeans.missing.kernels import Prototypes
from steinhaus.kmeans.missing.partition import overall_center
from steinhaus.kmeans.missing.rows import IncompleteRows
from steinhaus.kmeans.missing.training import (
    LEAST_TRAINED_CLUSTERS,
    filled_rows,
    iteration_budget,
    trained_starts,
)
from steinhaus.kmeans.online.fit import NAME as ONLINE

if TYPE_CHECKING:
    from steinhaus.kmeans.estimator import KMeans

_SAMPLE_ROWS = 2048
_LEAST_GAIN = 1e-3  # of the inertia, for which a large fit makes another iteration
# The swaps that may fail, by effort.
_PATIENCE = {"draft": 0, "quick": 0, "normal": 3, "best": 50}


class naming_the_policy(naming_bad_values):
    """Adds the option to the message about a NaN."""

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            super().__exit__(kind, error, trace)
        except InputError as refusal:
            if not str(refusal).startswith("X contains NaN"):
                raise
            fix = 'or use the observed values alone with nan_policy="omit".'
            raise InputError(f"{str(refusal).removesuffix('.')}, {fix}") from None


def rows_to_omit_from(model: "KMeans", X: MatrixLike, reset: bool = False) -> Array | None:
    """Return the checked rows if the policy is "omit" and they have a NaN."""
    if check_choice("nan_policy", model.nan_policy, ["raise", "omit"]) == "raise":
        return None
    if model._on_sphere:
        raise InputError('A row with missing values has no direction. Use nan_policy="raise".')
    if backend_of(X) or model.device == "cuda":
        if reset:
            raise InputError('nan_policy="omit" needs its rows in memory, on the CPU. Load them.')
        return None  # the blocks of a file or of Dask come back here as arrays
    matrix: Matrix = check_rows(X, model) if reset else model._check_new_rows(X)
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    if not np.isnan(values.min(initial=0)):
        return None
    if scipy.sparse.issparse(matrix):
        raise InputError('nan_policy="omit" takes NaN only in dense rows. Call .toarray() on X.')
    if np.isinf(values).any():
        names = getattr(model, "feature_names_in_", None)
        refuse_bad_values(np.where(np.isnan(values), 0, values), names)
    return values


def against_centers(
    model: "KMeans", matrix: Array, sample_weight: Weights = None
) -> tuple[IncompleteRows, Prototypes]:
    """Return new rows and the fitted centres at one scale."""
    weights, centers = check_weights(sample_weight, len(matrix)), model.cluster_centers_
    data = IncompleteRows(matrix, weights, check_threads(model.n_threads), also_cover=centers)
    data.may_screen = True
    return data, data.centers_at(centers)


def fit_omitting(
    model: "KMeans", matrix: Array, sample_weight: Weights, settings: RunSettings, effort: str
) -> None:
    """Fit rows that have missing values, and set the model's attributes."""
    if model.algorithm not in ("auto", "lloyd", "hamerly") or model.checkpoint is not None:
        raise InputError(
            'With missing values, algorithm must be "auto", "lloyd" or "hamerly", and there is no '
            "checkpoint. Change that, or fill in the values."
        )
    k = settings.n_clusters
    check_enough_rows(k, len(matrix))
    weights, given = check_weights(sample_weight, len(matrix)), model._known_centers(k, matrix)
    data = IncompleteRows(matrix, weights, check_threads(model.n_threads), also_cover=given)
    middle, has_values = overall_center(data)
    if not has_values.all():
        names = getattr(model, "feature_names_in_", range(len(has_values)))
        raise InputError(f"Column {names[int(has_values.argmin())]!r} of X is all NaN. Drop it.")
    is_large = matrix.size * k >= ONLINE_MIN_WORK and settings.tol >= DEFAULT_TOL
    is_free = model.algorithm == "auto" and effort in ("draft", "normal")
    is_hurried = is_large and is_free
    is_default = isinstance(model.init, str) and model.init == "k-means++"
    data.may_screen = is_large
    trained: list[Prototypes] = []
    is_quick_when_filled = k >= LEAST_TRAINED_CLUSTERS or len(matrix) <= 2 * _SAMPLE_ROWS
    if is_free and is_default and is_quick_when_filled and settings.tol >= DEFAULT_TOL:
        filled = filled_rows(data, middle, weights is not None)
        trained = trained_starts(
            data, middle, filled, model._starts(filled, settings), settings, effort
        )
        del filled
    starts: Iterable[Prototypes] = trained
    sample, patience, budget = data, 0, None
    if trained:
        budget = iteration_budget(data, k)
    else:
        patience = _PATIENCE[effort]
        if effort != "quick" and model._renumbers():
            size = _SAMPLE_ROWS * (16 if effort == "best" else 1)
            sample = search_sample(data, middle, size, settings)
        # Only the starts see the columns' means in place of the missing values.
        seeds = filled_rows(sample, middle, weights is not None or sample is not data)
        starts = (data.centers_at(start.centers.values) for start in model._starts(seeds, settings))
    if is_hurried:
        # An iteration gains about the summed squared shift times the weight of a cluster.
        settings = settings._replace(tol=max(settings.tol, _LEAST_GAIN * k))
    with model._watching(settings.n_runs, settings.max_iter) as watcher:
        fit = fit_observed(
            data, sample, middle, starts, settings, patience, watcher, model._renumbers(), budget
        )
    model.cluster_centers_, model.labels_, model.inertia_ = fit.means, fit.labels, fit.inertia
    model._finish(fit.run, data.true_cost, fit.weights)
    model.algorithm_ = ONLINE if trained and is_large else "hamerly"
    model._weights = np.bincount(fit.labels, weights, k).astype(np.float64)
    model.__dict__.pop("_stream_means", None)
