"""Fitting copies of the caller's estimator. The measures know no estimator of their own."""

import inspect
import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from steinhaus.base.arrays import Array, MatrixLike


def check_model(model: object) -> None:
    if isinstance(model, type) or not hasattr(model, "fit_predict"):
        raise TypeError(
            "The first argument must be a clustering estimator, such as KMeans(3), "
            f"not {type(model).__name__}."
        )


def fit_afresh(
    model: Any, X: MatrixLike, weights: Array | None, rng: np.random.Generator, **changes: int
) -> Array:
    """Return the labels from a silent copy of the model, with a new seed and no given centres."""
    params = model.get_params(deep=False)
    fresh = {"random_state": int(rng.integers(2**31)), "callback": None, "verbose": 0}
    fresh["checkpoint"] = None
    for name, value in params.items():
        if name.endswith("init") and np.ndim(value):
            fresh[name] = inspect.signature(type(model)).parameters[name].default
    copy = clone(model).set_params(**{key: fresh[key] for key in fresh.keys() & params}, **changes)
    with warnings.catch_warnings():
        # A sample may well have fewer distinct rows than there are clusters.
        warnings.simplefilter("ignore", ConvergenceWarning)
        options = {} if weights is None else {"sample_weight": weights}
        return np.asarray(copy.fit_predict(X, **options))
