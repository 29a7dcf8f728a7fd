"""Renumbering a fitted estimator's clusters to agree with those of another.

Kuhn, "The Hungarian method for the assignment problem", Naval Research Logistics Quarterly 2, 1955.
"""

from typing import TypeVar

import numpy as np
import pandas as pd
import scipy  # which imports its slow `optimize` only on first use
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from steinhaus.base.arrays import MatrixLike
from steinhaus.base.errors import InputError
from steinhaus.kmeans.base.estimator import Estimator
from steinhaus.kmeans.base.failures import warn_caller
from steinhaus.kmeans.base.voting import VotingClusterer

Model = TypeVar("Model", bound=BaseEstimator)

# The attributes with one entry for each cluster, and those that hold cluster numbers.
_BY_CLUSTER = (
    *("cluster_centers_", "medoid_indices_", "coefficients_", "penalties_", "weights_", "means_"),
    *("_weights", "_stream_means", "_means", "_counts", "_norms", "_penalty_roots"),
)
_UNLESS_TIED = "covariances_", "precisions_", "precisions_cholesky_"
_LABELS = "labels_", "voter_labels_", "leaf_labels_"
_OF_SKLEARN = "KMeans", "MiniBatchKMeans", "GaussianMixture"


def align(model: Model, reference: BaseEstimator | ArrayLike, X: MatrixLike | None = None) -> Model:
    """Renumber a fitted estimator in place, so that its clusters match those of another.

    The clusters stay the same, and all that is stored by cluster follows its new number. Only a
    row that is exactly as near to two centres may change sides, since ties go to the lower number.

    Parameters
    ----------
    model : estimator
        Any of steinhaus, or scikit-learn's `KMeans`, `MiniBatchKMeans` or `GaussianMixture`.
    reference : estimator or array of shape (k, n_columns)
        An estimator that was fitted to the same columns, or its centres. If it has fewer clusters,
        the model's others get the next numbers. If it has more, a cluster whose match has a number
        beyond the model's takes a free one, with a warning.
    X : array, optional
        Rows on which the two should agree as often as possible. By default, the sum of the squared
        distances between matched centres is made least.

    Returns
    -------
    model

    Examples
    --------
    >>> import steinhaus as sh
    >>> old = sh.KMeans(2, random_state=0).fit([[0], [1], [9]])
    >>> new = sh.KMeans(2, random_state=0).fit([[0], [8], [9]])
    >>> new.labels_.tolist(), sh.align(new, old).labels_.tolist()
    ([1, 0, 0], [0, 1, 1])
    """
    kind = type(model)
    is_known = kind.__module__.startswith("sklearn.") and kind.__name__ in _OF_SKLEARN
    if not (is_known or isinstance(model, Estimator | VotingClusterer)):
        raise InputError(
            f"align renumbers a fitted estimator of steinhaus, not {kind.__name__}. "
            "To keep the numbers of a table's segments, use cluster_table(table, like=model)."
        )
    _check_fitted(model)
    costs = _costs(model, _as_estimator(reference), X)
    k = len(costs)
    own, matches = scipy.optimize.linear_sum_assignment(costs)
    numbers = matches if costs.shape[1] == k else _with_free_numbers(own, matches, k)
    _renumber(model, numbers)
    return model


def _with_free_numbers(own: np.ndarray, matches: np.ndarray, k: int) -> np.ndarray:
    """Return the numbers of k clusters, of which some lack a match with a number below k."""
    if len(beyond := matches[matches >= k]):
        warn_caller(
            f"The model has only {k} clusters, so those that match the reference's "
            f"{beyond.tolist()} got numbers that mean other clusters there."
        )
    numbers = np.full(k, -1)
    numbers[own[matches < k]] = matches[matches < k]
    numbers[numbers < 0] = np.setdiff1d(np.arange(k), numbers)
    return numbers


def count_pairs(first: np.ndarray, second: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Return how many rows have each pair of labels. Negative labels are left out."""
    known = (first >= 0) & (second >= 0)
    cells = first[known].astype(np.intp) * shape[1] + second[known]
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def _check_fitted(model: BaseEstimator) -> None:
    if _centers(model) is None:  # the general test takes longer than a small matching
        check_is_fitted(model)


def _as_estimator(reference: BaseEstimator | ArrayLike) -> BaseEstimator:
    if isinstance(reference, BaseEstimator):
        _check_fitted(reference)
        return reference
    centers = np.asarray(reference)
    if centers.ndim != 2 or centers.dtype.kind not in "iuf" or not np.isfinite(centers).all():
        raise InputError("reference must be a fitted estimator, or a matrix of finite centres.")
    from steinhaus.kmeans.estimator import KMeans

    return KMeans(len(centers), init=centers).fit(centers.astype(float))


def _centers(model: BaseEstimator) -> np.ndarray | None:
    centers = getattr(model, "cluster_centers_", None)
    return getattr(model, "means_", None) if centers is None else centers


def _count(model: BaseEstimator) -> int:
    return int(model.n_clusters_) if (centers := _centers(model)) is None else len(centers)


def _costs(model: BaseEstimator, reference: BaseEstimator, X: MatrixLike | None) -> np.ndarray:
    """Return how badly each of the model's clusters suits each of the reference's."""
    shape = _count(model), _count(reference)
    if X is not None:
        return -count_pairs(np.asarray(model.predict(X)), np.asarray(reference.predict(X)), shape)
    pair = model, reference
    if any(getattr(each, "metric", None) == "precomputed" for each in pair):
        raise InputError("Precomputed distances give no centres to compare. Pass X.")
    columns = [np.asarray(getattr(each, "feature_names_in_", ())).tolist() for each in pair]
    is_named = all(columns)
    if model.n_features_in_ != reference.n_features_in_ or (is_named and columns[0] != columns[1]):
        raise InputError("The model and the reference must have the same columns, in one order.")

    def ask(each: BaseEstimator, method: str, rows: np.ndarray) -> np.ndarray:
        frame = pd.DataFrame(rows).infer_objects()
        names = getattr(each, "feature_names_in_", range(frame.shape[1]))
        return np.asarray(getattr(each, method)(frame.set_axis(names, axis=1)))

    own, theirs = map(_centers, pair)
    if own is None or theirs is None:  # clusters of any shape are compared on the rows they keep
        kept = (getattr(m, name, None) for m in pair for name in ("landmarks_", "voters_"))
        rows = np.concatenate([part for part in kept if part is not None])
        return -count_pairs(ask(model, "predict", rows), ask(reference, "predict", rows), shape)
    if hasattr(reference, "metric") or hasattr(reference, "is_categorical_"):
        return np.square(ask(reference, "transform", own))
    size = max(np.abs(own).max(), np.abs(theirs).max()) or 1.0  # so that squares cannot overflow
    return np.asarray(cdist(own / size, theirs / size, "sqeuclidean"))


def _renumber(model: BaseEstimator, numbers: np.ndarray) -> None:
    """Give cluster i the number `numbers[i]`. Arrays are replaced, as copies may share them."""
    order, state = numbers.argsort(), vars(model)
    lookup = np.concatenate([numbers, [-1]])
    is_tied = state.get("_kind", state.get("covariance_type")) == "tied"
    names = _BY_CLUSTER + (() if is_tied else _UNLESS_TIED)
    changed = {
        name: state[name].take(order, axis=0) for name in names if state.get(name) is not None
    }
    for name in filter(state.__contains__, _LABELS):
        labels = state[name]
        take = lookup.astype(labels.dtype).take
        is_lazy = hasattr(labels, "map_blocks")
        changed[name] = labels.map_blocks(take, dtype=labels.dtype) if is_lazy else take(labels)
    if "membership_" in state:
        changed["membership_"] = state["membership_"][:, order]
    if "tree_" in state and state["tree_"].dtype.names:
        tree = changed["tree_"] = state["tree_"].copy()
        tree["label"] = lookup[tree["label"]]
    state.update(changed)
