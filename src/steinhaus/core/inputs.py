"""From what users pass as rows and weights to what the engine takes."""

import sys
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from steinhaus.base.arrays import Array, Matrix
from steinhaus.base.checks import check_memory, check_threads
from steinhaus.base.errors import InputError
from steinhaus.base.gpu_arrays import on_host
from steinhaus.core.backends import backend_of, refuse
from steinhaus.core.dataset import Dataset, NotFiniteError
from steinhaus.core.matrices import Names as Names
from steinhaus.core.matrices import canonical_csr, in_either_order, in_row_order
from steinhaus.core.matrices import refuse_bad_values as refuse_bad_values
from steinhaus.core.units import WeightSummary
from steinhaus.core.vectors import as_numpy, column_names, is_foreign

_FLOATS = np.dtype(np.float64), np.dtype(np.float32)


def check_rows(
    X: Any, estimator: BaseEstimator | None = None, *, reset: bool = True, any_order: bool = False
) -> Any:
    """Return a C-contiguous float array or canonical CSR, copied only if X is not one.

    An estimator gets the columns' number and names or, unless `reset`, has them compared.
    With `any_order`, an array in column order may stay so.
    Values are checked later, by the engine's first pass: see `naming_bad_values`.
    """
    # scikit-learn's general checks take as long as a small fit does.
    if (plain := plain_numbers(X)) and _takes_columns(estimator, *plain, reset):
        ordered = in_either_order if any_order else in_row_order
        return ordered(plain[0], check_threads(getattr(estimator, "n_threads", None)))
    is_csr = issparse(X) and X.format == "csr" and X.ndim == 2 and all(X.shape)
    if is_csr and X.dtype in _FLOATS and _takes_columns(estimator, X, None, reset):
        return canonical_csr(X)
    if getattr(estimator, "device", None) == "cpu":
        X = on_host(X)
    if place := backend_of(X):
        caller = "This function" if estimator is None else type(estimator).__name__
        refuse(place, "estimator", caller)
    if is_foreign(X):
        table, X = X, as_numpy(X)
        if estimator is not None and column_names(table):
            matrix = check_rows(X)
            validate_data(estimator, table, reset=reset, skip_check_array=True)
            return matrix
    _refuse_text_columns(X)
    options = {
        "accept_sparse": "csr",
        "dtype": np.float32 if getattr(X, "dtype", None) == np.float16 else list(_FLOATS),
        "ensure_all_finite": False,
    }
    if np.ma.is_masked(X):
        X = X.astype(np.float64).filled(np.nan)
    if estimator is None:
        matrix = check_array(X, input_name="X", **options)
    else:
        matrix = validate_data(estimator, X, reset=reset, **options)
    return canonical_csr(matrix) if issparse(matrix) else check_rows(np.asarray(matrix))


def plain_numbers(X: Any) -> tuple[Array, list[str] | None] | None:
    """Return the floats and column names of an array or DataFrame that needs no further checks."""
    if type(X) is np.ndarray:
        return (X, None) if X.ndim == 2 and X.size and X.dtype in _FLOATS else None
    pandas = sys.modules.get("pandas")
    if pandas is None or type(X) is not pandas.DataFrame or not all(X.shape):
        return None
    dtypes, names = set(X.dtypes.tolist()), X.columns.tolist()
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return None
    kinds = set(map(type, names))
    if kinds != {int} and not (kinds == {str} and len(set(names)) == len(names)):
        return None
    common = np.result_type(*dtypes)
    values = X.to_numpy(common if common in _FLOATS else np.float64)
    return values, names if kinds == {str} else None


def _takes_columns(
    estimator: BaseEstimator | None, matrix: Matrix, names: list[str] | None, reset: bool
) -> bool:
    """Record the columns or compare them. What differs is left to scikit-learn's messages."""
    if estimator is None:
        return True
    if not reset:
        known = getattr(estimator, "feature_names_in_", None)
        is_named_alike = names is None if known is None else known.tolist() == names
        return is_named_alike and matrix.shape[1] == estimator.n_features_in_
    estimator.n_features_in_ = matrix.shape[1]
    vars(estimator).pop("feature_names_in_", None)
    if names is not None:
        estimator.feature_names_in_ = np.array(names, object)
    return True


def _refuse_text_columns(X: Any) -> None:
    if not hasattr(X, "select_dtypes"):
        return
    for name, column in X.select_dtypes(exclude=["number", "bool"]).items():
        for value in column.dropna():
            if isinstance(value, str) or not hasattr(value, "__float__"):
                raise InputError(
                    f"Column {name!r} holds {value!r}, which is not a number. "
                    "Leave the column out, or encode it as numbers."
                )


def check_table_shape(shape: tuple[float, ...]) -> None:
    """Refuse a shape without rows or columns, for input that `check_rows` does not see."""
    if len(shape) != 2 or 0 in shape:
        raise InputError(f"X has shape {shape}, but it needs rows and columns, at least one each.")


def check_weights(sample_weight: object, n_rows: int) -> Array | None:
    """Return float64 weights, or None for all ones."""
    if (weights := check_weights_shape(sample_weight, n_rows)) is None:
        return None
    check_weight_values(weights)
    check_some_weight(weights.any())
    WeightSummary.of(weights).check_span()
    return None if (weights == 1).all() else weights


def check_weights_shape(sample_weight: object, n_rows: int) -> Array | None:
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(as_numpy(sample_weight), np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must hold numbers: {error}") from None
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    return weights


def check_weight_values(weights: Array, first_row: int = 0) -> None:
    bad = ~((weights >= 0) & (weights < np.inf))
    if bad.any():
        raise InputError(
            f"sample_weight is {weights[bad.argmax()]} in row {first_row + bad.argmax()}. "
            "Weights must be finite and not negative."
        )


def check_some_weight(has_some: bool | np.bool_) -> None:
    if not has_some:
        raise InputError(
            "sample_weight is zero for all rows. At least one weight must be positive."
        )


class naming_bad_values:
    """Turns the engine's report of a NaN or infinity into a message that says where it is."""

    # Not by contextlib, whose generators would slow a small `predict` by several percent.
    def __init__(self, matrix: Matrix, names: Names = None, first_row: int = 0) -> None:
        self._rows = matrix, names, first_row

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, NotFiniteError):
            refuse_bad_values(*self._rows)
            raise InputError(str(error)) from None


def as_dataset(
    matrix: Matrix, sample_weight: object, n_threads: object, names: Names, memory: object = "auto"
) -> Dataset:
    """Return rows from `check_rows` as a dataset, with the user's weights and limits."""
    weights = check_weights(sample_weight, matrix.shape[0])
    budget = check_memory(memory)
    with naming_bad_values(matrix, names):
        return Dataset(matrix, weights, n_threads=check_threads(n_threads), memory=budget)


def working_type(dtype: np.dtype) -> np.dtype:
    """Return the float type to which `check_rows` converts this type."""
    if dtype.kind not in "biuf":
        raise InputError(f"X holds values of type {dtype}, which are not real numbers.")
    return np.dtype(np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64)
