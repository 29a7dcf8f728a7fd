"""Tools with which a loaded model checks its parts, in its method `_check_stored`.

The kernels trust the types, shapes and indices that they get. No check may refuse what any version
of steinhaus has written.
"""

import dataclasses
import math
import typing
from collections.abc import Callable, Collection, Iterable
from types import UnionType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import BaseEstimator

from steinhaus.base.arrays import MAX_MAGNITUDE, Array

FLOATS = np.float32, np.float64
INTEGERS = np.int32, np.int64
_LARGEST_PEER_VALUE = 1e50  # a score divides one by another, and squares that


def check_model(model: object) -> None:
    """Raise a ValueError, or whatever else a missing part leads to, unless the model is usable."""
    if dataclasses.is_dataclass(model):
        hints = typing.get_type_hints(type(model))
        for field in dataclasses.fields(model):
            require_type(getattr(model, field.name), hints[field.name], field.name)
    if hasattr(model, "_check_stored"):
        model._check_stored()
    elif check := _CHECKS.get(type(model).__name__):
        check(model)


def require(condition: object, message: str) -> None:
    """Raise a ValueError with the message, which `load` quotes, unless the condition holds."""
    if not condition:
        raise ValueError(message)


def require_type(value: object, hint: object, name: str) -> None:
    """Require a value of the type that the hint describes."""
    require(_is_a(value, hint), f"{name} has the wrong type, {type(value).__name__}")


def require_array(
    array: object,
    shape: tuple[int, ...],
    name: str,
    dtypes: Collection[DTypeLike] = (*FLOATS, *INTEGERS),
    *,
    finite: bool = False,
) -> None:
    """Require an array of the shape and of one of the types, with finite values if so asked."""
    if not isinstance(array, np.ndarray):
        raise ValueError(f"{name} is not an array")
    require(array.shape == shape, f"{name} has shape {array.shape}, expected {shape}")
    expected = " or ".join(str(np.dtype(dtype)) for dtype in dtypes)
    require(array.dtype in dtypes, f"{name} has dtype {array.dtype}, expected {expected}")
    require(not finite or np.isfinite(array).all(), f"{name} has values that are not finite")


def require_floats(model: object, **shapes: tuple[int, ...]) -> None:
    """Require each named attribute to be an array of finite floats with the given shape."""
    for name, shape in shapes.items():
        require_array(getattr(model, name), shape, name, FLOATS, finite=True)


def stored_length(array: Array, name: str) -> int:
    """Return the length of an array that must not be empty."""
    require(isinstance(array, np.ndarray) and array.ndim and array.size, f"{name} has no values")
    return len(array)


def require_indices(array: Array, start: int, stop: int, name: str) -> None:
    """Require integers from `start` up to, but not including, `stop`."""
    are_valid = array.dtype.kind == "i" and ((start <= array) & (array < stop)).all()
    require(are_valid, f"{name} must hold integers from {start} to {stop - 1}")


def are_within(arrays: Iterable[Array], limit: float) -> bool:
    """Return whether every value is a number of magnitude `limit` or less."""
    return all((np.abs(array) <= np.float64(limit)).all() for array in arrays)


def _is_a(value: object, hint: Any) -> bool:
    kind, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind in (UnionType, typing.Union):
        return any(_is_a(value, part) for part in parts)
    if kind is list:
        return isinstance(value, list | tuple) and all(_is_a(item, *parts) for item in value)
    if kind is dict:
        return isinstance(value, dict) and all(_is_a(item, parts[1]) for item in value.values())
    if kind is np.ndarray:
        return isinstance(value, np.ndarray) and value.dtype in (*FLOATS, *INTEGERS)
    if kind is float:
        return isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63)
    if kind is bool:  # as the caller gave it
        return isinstance(value, int | str | None)
    return isinstance(value, BaseEstimator if kind is Any else kind)


def _count_clusters(model: Any) -> int:
    """Of a model around an estimator, whose names and outcomes must agree with it."""
    estimator = model.estimator
    centers = getattr(estimator, "cluster_centers_", getattr(estimator, "means_", None))
    k = estimator.n_clusters_ if centers is None else len(centers)
    _require(len(model.names) == k, "names")
    _require(all(len(outcome.expected) == k + 1 for outcome in model.outcomes), "an outcome")
    return int(k)


def _check_table_model(model: Any) -> None:
    shape = _count_clusters(model), len(model.preparation.names)
    taken = len(model.columns) if model.metric == "gower" else shape[1]
    _require(model.centers.shape == shape and np.isfinite(model.centers).all(), "centers")
    _require(model.estimator.n_features_in_ == taken and model.far >= 0, "the preparation")
    _require(model.metric == "euclidean" or hasattr(model.estimator, "transform"), "metric")


def _check_place_model(model: Any) -> None:
    shape = _count_clusters(model), model.estimator.n_features_in_
    _require(model.centers.shape == shape and shape[1] == 3, "centers")
    _require(are_within([model.centers], 2), "centers")


def _check_text_model(model: Any) -> None:
    _count_clusters(model)
    centers, vocabulary = model.estimator.cluster_centers_, model.vocabulary
    _require(are_within([centers], 2), "cluster_centers_")
    _require(not hasattr(model.estimator, "feature_names_in_"), "feature_names_in_")
    _require(vocabulary is None or len(vocabulary.terms) == centers.shape[1], "vocabulary")


def _check_vocabulary(vocabulary: Any) -> None:
    terms, idf = vocabulary.terms, vocabulary.idf
    _require(idf.shape == (len(set(terms)),) == (len(terms),), "vocabulary")
    _require(idf.dtype in FLOATS and ((idf > 0) & (idf < 100)).all(), "vocabulary")


def _check_outlier_model(model: Any) -> None:
    inspection, peers, habits = model.inspection, model.peers, model.habits
    k, width = len(peers.centers), len(inspection.measures)
    shapes = {
        "centers": (k, len(inspection.preparation.names)),
        "means": (k, width),
        "spreads": (k, width),
        "sizes": (k,),
        "tails": (width,),
    }
    for name, shape in shapes.items():
        _require(k and getattr(peers, name).shape == shape, name)
    by_level = [(k, len(levels) + 1) for levels in inspection.levels.values()]
    for arrays in peers.rarities, habits.holders:
        _require([array.shape for array in arrays] == by_level, "levels")
    _require(all(size < 2**15 for _, size in by_level), "levels")
    _require(sorted(inspection.judged) == sorted(model.columns) != [], "columns")
    arrays = [*(getattr(peers, name) for name in shapes), *peers.rarities, *habits.holders]
    _require(are_within(arrays, _LARGEST_PEER_VALUE) and math.isfinite(model.threshold), "peers")
    for divisors in peers.spreads, peers.sizes, peers.tails:
        _require((divisors >= 1 / _LARGEST_PEER_VALUE / 2).all(), "peers")
    _require(all(own.dtype.kind == "i" and (own >= 0).all() for own in habits.holders), "holders")
    _require(habits.ranges.shape == (k, width, 2), "ranges")
    lows, highs = habits.ranges[~np.isnan(habits.ranges[..., 0])].T
    _require((lows <= highs).all() and are_within([lows, highs], MAX_MAGNITUDE), "ranges")


def _check_outcome(outcome: Any) -> None:
    _require(np.isfinite([outcome.overall, *outcome.counts]).all(), "an outcome")


def _check_scaling(feature: Any) -> None:
    divisors = [feature.spread, 1 if feature.log_unit is None else feature.log_unit]
    is_finite = all(map(math.isfinite, [feature.median, feature.offset, *divisors]))
    _require(is_finite and min(divisors) > 0, "a column's scaling")


_CHECKS: dict[str, Callable[[Any], None]] = {
    "TableModel": _check_table_model,
    "PlaceModel": _check_place_model,
    "TextModel": _check_text_model,
    "Vocabulary": _check_vocabulary,
    "OutlierModel": _check_outlier_model,
    "Outcome": _check_outcome,
    "NumericFeature": _check_scaling,
    "DateFeature": _check_scaling,
    "CategoryFeature": lambda feature: _require(feature.categories, "a category"),
}


def _require(condition: object, part: str) -> None:
    require(condition, f"{part} does not fit the rest")
