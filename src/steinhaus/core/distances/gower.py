"""The distance between rows of a table with numbers, categories and missing values.

Gower, "A general coefficient of similarity and some of its properties", Biometrics 27, 1971.
Ordered categories count by rank, as in Kaufman and Rousseeuw, "Finding Groups in Data", 1990.
"""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from pandas.api.types import is_bool_dtype, is_complex_dtype, is_numeric_dtype

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError, option
from steinhaus.base.scratch import read_only
from steinhaus.core.distances.base import Distances, Filler, as_panels
from steinhaus.core.distances.kernels import gower_distances
from steinhaus.core.vectors import as_numpy, column_names, is_foreign


def as_table(X: Any) -> pd.DataFrame:
    """Return X as a DataFrame in which columns of numbers have a numeric type."""
    if scipy.sparse.issparse(X):
        raise InputError(
            f"{option('metric', 'gower')} takes a table or a dense array, not sparse rows."
        )
    if column_names(X):
        if not isinstance(X, pd.DataFrame):
            X = X.to_pandas()  # which keeps text and categories
    elif is_foreign(X) and not (isinstance(X, pd.DataFrame) and X.shape[1] > 1):
        X = as_numpy(X)
    if not isinstance(X, pd.DataFrame):
        if np.ma.is_masked(X):
            X = X.astype(np.float64).filled(np.nan)
        # Left to itself, NumPy would turn the numbers of mixed rows into text.
        X = X if isinstance(X, np.ndarray) else np.asarray(X, object)
        if X.ndim != 2 and not X.dtype.names:
            raise InputError(
                f"X must have rows and columns, but its shape is {X.shape}. Reshape your data."
            )
        X = pd.DataFrame(X)
    if not X.size:
        raise InputError(f"X must have rows and columns, but its shape is {X.shape}.")
    if any(map(is_complex_dtype, X.dtypes)):
        raise InputError("Complex data not supported. Split such a column into two.")
    return X.infer_objects()


def _columns(table: pd.DataFrame) -> list[pd.Series]:
    return [column for _, column in table.items()]


def is_quantity(column: pd.Series) -> bool:
    if column.dtype.kind in "mM":
        return True
    if column.dtype == object:
        kinds = "decimal", "date", "integer", "floating", "mixed-integer-float"
        return pd.api.types.infer_dtype(column) in kinds
    return is_numeric_dtype(column) and not is_bool_dtype(column)


def as_numbers(column: pd.Series) -> Array:
    """Return a column of quantities as floats. Dates and durations are in seconds."""
    if column.dtype == object and pd.api.types.infer_dtype(column) == "date":
        column = pd.to_datetime(column)
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, unit="s", tz=column.dt.tz)
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    try:
        values: Array = column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"Column {column.name!r} must hold numbers: {error}") from None
    if np.isinf(values).any():
        raise InputError(
            f"X contains infinity in row {np.isinf(values).argmax()}, column {column.name!r}. "
            "Fill or drop such values."
        )
    return values


def category_text(value: object) -> str:
    # A missing value turns a column of integers into floats, which are the same categories.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _texts(column: pd.Series) -> Array:
    """Return a column of categories as Python strings, with "" for a missing value."""
    codes, values = pd.factorize(column)
    return np.array([*map(category_text, values), ""], object)[codes]


def _ranks(column: pd.Series, levels: Array) -> Array:
    texts = _texts(column)
    ranks: Array = pd.Index(levels[levels != ""]).get_indexer(texts)
    if (unknown := (ranks < 0) & (texts != "")).any():
        raise InputError(
            f"Column {column.name!r} holds {texts[unknown.argmax()]!r}, "
            "which is not among its ordered categories."
        )
    return np.where(ranks < 0, np.nan, ranks)


def learn_columns(table: pd.DataFrame) -> tuple[Array, Array]:
    """Return each column's range (NaN for unordered categories) and ordered categories (or "")."""
    columns = _columns(table)
    orders = [
        list(map(category_text, column.cat.categories))
        if getattr(column.dtype, "ordered", False)
        else []
        for column in columns
    ]
    longest = max(map(len, orders))
    levels = np.array([order + [""] * (longest - len(order)) for order in orders], str)
    ranges = np.full(len(columns), np.nan)
    for index, column in enumerate(columns):
        if orders[index] or is_quantity(column):
            values = _ranks(column, levels[index]) if orders[index] else as_numbers(column)
            values = values[~np.isnan(values)]
            ranges[index] = np.ptp(values) if len(values) else 0
    return ranges, levels


def _is_number_column(ranges: Array, levels: Array) -> Array:
    return ~np.isnan(ranges) & (levels == "").all(axis=1)


def plain_rows(table: pd.DataFrame, ranges: Array, levels: Array) -> Array:
    """Return rows without Python objects: a matrix if all columns are numbers, else records."""
    columns = _columns(table)
    is_number = _is_number_column(ranges, levels)
    fields = [
        as_numbers(column) if number else _texts(column).astype(str)
        for column, number in zip(columns, is_number, strict=True)
    ]
    if is_number.all():
        return np.column_stack(fields)
    names = [str(column.name) for column in columns]
    usable = names if len(set(names) - {""}) == len(names) else [""] * len(names)
    kinds = [(name, field.dtype) for name, field in zip(usable, fields, strict=True)]
    return np.array(list(zip(*fields, strict=True)), kinds)


def _encode(tables: list[pd.DataFrame], ranges: Array, levels: Array) -> Array:
    """Return the rows of all the tables as floats: numbers, ranks, codes of categories, and NaN."""
    encoded = np.empty((sum(map(len, tables)), len(ranges)))
    is_number = _is_number_column(ranges, levels)
    for index, parts in enumerate(zip(*map(_columns, tables), strict=True)):
        if is_number[index]:
            encoded[:, index] = np.concatenate([as_numbers(part) for part in parts])
        elif np.isnan(ranges[index]):
            texts = np.concatenate([_texts(part) for part in parts])
            encoded[:, index] = np.where(texts == "", np.nan, pd.factorize(texts)[0])
        else:
            encoded[:, index] = np.concatenate([_ranks(part, levels[index]) for part in parts])
    return encoded


class GowerDistances(Distances):
    """The mean of |difference| / range, or of unequal categories, over the columns in both rows."""

    is_symmetric = True

    def __init__(
        self,
        rows: pd.DataFrame,
        targets: pd.DataFrame,
        n_threads: int,
        ranges: Array,
        levels: Array,
    ):
        encoded = _encode([rows] if targets is rows else [rows, targets], ranges, levels)
        n_rows, n_targets = len(rows), len(targets)
        super().__init__(encoded[:n_rows], encoded[-n_targets:], n_threads, 8 * len(ranges) + 24)
        is_category = np.isnan(ranges)
        self._has_missing = bool(np.isnan(encoded).any())
        self._factors = np.divide(1, ranges, out=is_category.astype(np.float64), where=ranges > 0)
        self._caps = np.where(is_category, 1, np.inf)

    def toward(self, targets: Array) -> Filler:
        panels = as_panels(read_only(self.targets), targets, 1.0)
        return lambda rows, out: gower_distances(
            self.rows, rows, panels, self._factors, self._caps, self._has_missing, out
        )
