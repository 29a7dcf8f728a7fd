"""Vectors in memory as a NumPy array, whichever library holds them.

A library is only used if the caller has imported it, as no object of it can exist otherwise.
"""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError
from steinhaus.base.gpu_arrays import on_host

_ARROW_TABLES = "Table", "RecordBatch"
_ARROW_COLUMNS = "Array", "ChunkedArray"


def as_numpy(X: Any) -> Array:
    """Return dense vectors as a NumPy array, which shares their memory where that is possible.

    X is a tensor, a table or column of pandas, Polars or Arrow, or whatever NumPy takes. A column
    of equally long lists gives a row for each list, and so does a table with one such column: its
    others are then IDs. Floats that NumPy lacks become float32, and missing values become NaN.
    The caller checks the shape and the values, and must not write to the result.
    """
    if type(X) is np.ndarray and X.dtype.kind in "biuf":
        return X
    if _is(X, "torch", "Tensor"):
        return _from_tensor(X)
    if _is(X, "polars", "LazyFrame"):
        raise InputError("X is a LazyFrame of Polars. Call .collect() on it.")
    if _is_table(X):
        lists = _list_columns(X)
        if len(lists) > 1:
            raise InputError(
                f"Both {lists[0]!r} and {lists[1]!r} hold lists. Pass the column with the vectors."
            )
        return as_numpy(X[lists[0]]) if lists else _from_table(X)
    if _is(X, "polars", "Series"):
        return _from_polars(X)
    if _is(X, "pyarrow", *_ARROW_COLUMNS):
        return _from_arrow(X)
    if _is(X, "pandas", "Series") and hasattr(X.dtype, "pyarrow_dtype"):
        return _from_arrow(X.array.__arrow_array__(), X.name)
    if _holds_arrays(X):
        return _stack(list(X))
    if np.ma.is_masked(X):
        return np.asarray(X.astype(_float_type([X.dtype])).filled(np.nan))
    try:
        array = np.asarray(on_host(X))
    except ValueError as error:
        raise InputError(f"X is not a table of numbers: {error}") from None
    return array.astype(np.float32) if _is_narrow_float(array) else array


def is_foreign(X: Any) -> bool:
    """Return whether X needs `as_numpy`: scikit-learn would refuse it, or make it float64."""
    if _is(X, "pandas", "DataFrame"):
        types = set(X.dtypes)
        if all(kind.kind in "biuf" for kind in types):
            return all(hasattr(kind, "numpy_dtype") for kind in types) and bool(types)
        return bool(_list_columns(X))
    return (
        _is(X, "torch", "Tensor")
        or _is(X, "polars", "DataFrame", "Series", "LazyFrame")
        or _is(X, "pyarrow", *_ARROW_TABLES, *_ARROW_COLUMNS)
        or _holds_arrays(X)
        or _is_narrow_float(X)
    )


def column_names(X: Any) -> list[object] | None:
    """Return the names of the columns of `as_numpy(X)`, if they have any."""
    if not _is_table(X) or _list_columns(X):
        return None
    names = X.column_names if _is(X, "pyarrow", *_ARROW_TABLES) else X.columns
    return list(names if isinstance(names, list) else names.tolist())


def _is(X: object, library: str, *classes: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(X, tuple(getattr(module, n, ()) for n in classes))


def _is_table(X: object) -> bool:
    is_frame = _is(X, "pandas", "DataFrame") or _is(X, "polars", "DataFrame")
    return is_frame or _is(X, "pyarrow", *_ARROW_TABLES)


def _is_narrow_float(X: object) -> bool:
    """Return whether X has one of the types that JAX and others add to NumPy."""
    return isinstance(X, np.ndarray) and X.dtype.name.startswith(("bfloat", "float8"))


def _holds_arrays(X: Any) -> bool:
    """Return whether each item of X is an object of its own that NumPy would not unpack."""
    if isinstance(X, list | tuple):
        return bool(X) and _is(X[0], "torch", "Tensor")
    if not (isinstance(X, np.ndarray) or _is(X, "pandas", "Series")) or X.ndim != 1:
        return False
    if hasattr(X.dtype, "pyarrow_dtype"):
        return _is_arrow_list(X.dtype.pyarrow_dtype)
    if X.dtype != object:
        return False
    first = next((item for item in X if item is not None and not isinstance(item, float)), None)
    return isinstance(first, list | tuple) or getattr(first, "ndim", 0) > 0


def _is_arrow_list(kind: Any) -> bool:
    return hasattr(getattr(kind, "storage_type", kind), "value_field")


def _list_columns(table: Any) -> list[Any]:
    if _is(table, "pandas", "DataFrame"):
        others = [at for at, kind in enumerate(table.dtypes.tolist()) if kind.kind not in "biuf"]
        return [table.columns[at] for at in others if _holds_arrays(table.iloc[:, at])]
    if _is(table, "polars", "DataFrame"):
        return [name for name, kind in table.schema.items() if hasattr(kind, "inner")]
    return [field.name for field in table.schema if _is_arrow_list(field.type)]


def _float_type(types: Iterable[np.dtype]) -> np.dtype:
    """Return float32 for floats, alone or beside small integers, if it holds all of them."""
    common = np.result_type(np.bool_, *set(types))
    return np.dtype(np.float32 if common in (np.float16, np.float32) else np.float64)


def _not_numbers(name: object, kind: object) -> InputError:
    if name in (None, ""):
        return InputError(f"X holds {kind}, not numbers.")
    return InputError(
        f"Column {name!r} holds {kind}, not numbers. Leave the column out, or encode it as numbers."
    )


def _check_lengths(lengths: Array) -> int:
    """Return the length that all vectors have. That of a missing one is 0."""
    if not len(lengths):
        return 0
    if not lengths.all():
        raise InputError(
            f"The vector in row {(lengths == 0).argmax()} is missing or empty. Drop such rows."
        )
    if (others := lengths != lengths[0]).any():
        row = others.argmax()
        raise InputError(
            f"The vector in row {row} has {lengths[row]} values, but the first has {lengths[0]}. "
            "All must be equally long."
        )
    return int(lengths[0])


def _from_tensor(tensor: Any) -> Array:
    if "sparse" in str(tensor.layout):
        raise InputError("X is a sparse tensor. Call .to_dense() on it, or use SciPy's csr_array.")
    tensor = tensor.detach().cpu()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    elif tensor.is_floating_point() and tensor.itemsize < 4:
        tensor = tensor if tensor.dtype == sys.modules["torch"].float16 else tensor.float()
    return np.asarray(tensor.numpy(force=True))


def _stack(items: Sequence[Any]) -> Array:
    rows = [as_numpy(item) for item in items]
    _check_lengths(np.array([len(row) if row.ndim else 0 for row in rows]))
    try:
        stacked = np.array(rows)
        if stacked.dtype.kind in "US":
            raise ValueError("they hold text")
        return stacked.astype(np.float64) if stacked.dtype == object else stacked
    except (TypeError, ValueError) as error:
        raise InputError(f"The vectors of X are not lists of numbers: {error}") from None


def _from_table(table: Any) -> Array:
    if _is(table, "pandas", "DataFrame"):
        for name, kind in table.dtypes.items():
            if kind.kind not in "biuf":
                raise _not_numbers(name, kind)
        if all(isinstance(kind, np.dtype) and kind.kind == "f" for kind in set(table.dtypes)):
            return np.asarray(table.to_numpy())
        types = (np.dtype(getattr(kind, "numpy_dtype", kind.type)) for kind in set(table.dtypes))
        return np.asarray(table.to_numpy(_float_type(types), na_value=np.nan))
    if _is(table, "polars", "DataFrame"):
        columns = list(map(_from_polars, table.get_columns()))
    else:
        columns = list(map(_from_arrow, table.columns, table.column_names))
    dtype = _float_type(column.dtype for column in columns)
    rows = np.empty((len(table), len(columns)), dtype)
    # A piece at a time, so that the strided writes stay in the processor's cache.
    step = max(2**16 // (len(columns) or 1), 1024)
    for first in range(0, len(rows) if columns else 0, step):
        span = slice(first, first + step)
        rows[span] = np.array([column[span] for column in columns], dtype).T
    return rows


def _from_polars(column: Any) -> Array:
    pl = sys.modules["polars"]
    kind = column.dtype
    if hasattr(kind, "inner"):
        lists = column.list if kind == pl.List else column.arr
        length = _check_lengths(lists.len().fill_null(0).to_numpy())
        if not length:
            return np.empty((0, 0))
        values = _from_polars(lists.explode())
        return values.reshape(len(column), length, *values.shape[1:])
    if not (kind.is_numeric() or kind == pl.Boolean):
        raise _not_numbers(column.name, kind)
    is_plain = kind.is_float() or not (
        column.has_nulls() or kind.is_decimal() or "128" in str(kind)
    )
    return np.asarray((column if is_plain else column.cast(pl.Float64)).to_numpy())


def _from_arrow(column: Any, name: object = None) -> Array:
    pa = sys.modules["pyarrow"]
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    column = getattr(column, "storage", column)
    kind = column.type
    if _is_arrow_list(kind):
        length = _check_lengths(column.value_lengths().fill_null(0).to_numpy())
        values = _from_arrow(column.flatten(), name)
        return values.reshape(len(column), length, *values.shape[1:])
    is_whole = pa.types.is_integer(kind) or pa.types.is_boolean(kind)
    if pa.types.is_decimal(kind) or (is_whole and column.null_count):
        column = column.cast(pa.float64(), safe=False)
    elif not (is_whole or pa.types.is_floating(kind)):
        raise _not_numbers(name, kind)
    return np.asarray(column.to_numpy(zero_copy_only=False))
