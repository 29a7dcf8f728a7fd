"""Whether a loaded model holds together. The kernels trust the shapes and indices that they get."""

import math
from typing import Any

import numpy as np

# Fitted arrays by their dimensions: k clusters, d columns, v voters.
_SHAPES = {
    "cluster_centers_": "kd",
    "feature_names_in_": "d",
    "medoid_indices_": "k",
    "weights_": "k",
    "means_": "kd",
    "_means": "kd",
    "_counts": "k",
    "_penalty_roots": "k",
    "voters_": "vd",
    "voter_labels_": "v",
}
_STATISTICS_SHAPES = {"gower": "d", "seuclidean": "d", "mahalanobis": "dd"}
_COVARIANCE_SHAPES = {"full": "kdd", "tied": "dd", "diag": "kd", "spherical": "k"}


def check_model(model: Any) -> None:
    """Raise a ValueError, or whatever else a missing part leads to, unless the model is usable."""
    kind = type(model).__name__
    if hasattr(model, "fit"):
        _check_estimator(model)
    elif kind == "TableModel":
        _check_table_model(model)
    elif kind == "CategoryFeature":
        _require(model.categories and _are_texts([model.column, *model.categories]), "a category")
    elif kind in ("NumericFeature", "DateFeature"):
        divisors = [model.spread, 1 if model.log_unit is None else model.log_unit]
        is_finite = all(map(math.isfinite, [model.median, model.offset, *divisors]))
        is_named = _are_texts([model.column, getattr(model, "pattern", "")])
        _require(is_named and is_finite and min(divisors) > 0, "a column's scaling")


def _check_estimator(model: Any) -> None:
    sizes, shapes = {"d": model.n_features_in_}, dict(_SHAPES)
    if hasattr(model, "covariances_"):
        names = "covariances_", "precisions_", "precisions_cholesky_"
        shapes |= dict.fromkeys(names, _COVARIANCE_SHAPES[model._kind])
    metric = getattr(model, "metric", None)
    if metric in _STATISTICS_SHAPES:
        shapes["_statistics"] = _STATISTICS_SHAPES[metric]
    if metric == "gower" and model.cluster_centers_.dtype.names:
        shapes["cluster_centers_"] = "k"
    for name, dimensions in shapes.items():
        if (array := getattr(model, name, None)) is not None:
            expected = [
                sizes.setdefault(*pair) for pair in zip(dimensions, array.shape, strict=False)
            ]
            _require(array.ndim == len(dimensions) and [*array.shape] == expected, name)
            may_have_gaps = metric is not None or array.dtype.kind != "f"
            _require(array.size and (may_have_gaps or np.isfinite(array).all()), name)
    if metric == "precomputed":
        _require_indices(model.medoid_indices_, 0, sizes["d"], "medoid_indices_")
    if type(model).__name__ == "BisectingKMeans":
        _check_tree(model.tree_, sizes["k"], sizes["d"])
    if "v" in sizes:
        _require_indices(model.voter_labels_, -1, model.n_clusters_, "voter_labels_")
        _require(model.reach_ >= 0, "reach_")
    else:
        _require("k" in sizes, "the centres")


def _check_tree(tree: np.ndarray, k: int, width: int) -> None:
    """Children come in pairs after their parent, so every way down ends at a leaf."""
    lefts, centers = tree["left"], tree["center"]
    is_leaf = lefts == -1
    _require(
        len(tree) and centers.shape == (len(tree), width) and np.isfinite(centers).all(), "tree_"
    )
    _require((is_leaf | (lefts > np.arange(len(tree)))).all(), "tree_")
    _require_indices(lefts, -1, len(tree) - 1, "tree_")
    _require_indices(tree["label"][is_leaf], 0, k, "tree_")


def _check_table_model(model: Any) -> None:
    estimator, width = model.estimator, len(model.preparation.names)
    centers = getattr(estimator, "cluster_centers_", getattr(estimator, "means_", None))
    k = estimator.n_clusters_ if centers is None else len(centers)
    taken = len(model.columns) if model.metric == "gower" else width
    _require(model.centers.shape == (k, width) and np.isfinite(model.centers).all(), "centers")
    _require(len(model.names) == k and _are_texts([*model.names, *model.missing]), "names")
    _require(estimator.n_features_in_ == taken and model.far >= 0, "the preparation")


def _are_texts(values: list[Any]) -> bool:
    return all(isinstance(value, str) for value in values)


def _require_indices(array: np.ndarray, least: int, stop: int, part: str) -> None:
    _require(array.dtype.kind == "i" and ((least <= array) & (array < stop)).all(), part)


def _require(condition: object, part: str) -> None:
    if not condition:
        raise ValueError(f"{part} does not fit the rest")
