"""From a table as users have it to numbers and codes of categories."""

import numbers
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.utils.validation import check_array

from steinhaus.base.arrays import Array, MatrixLike
from steinhaus.base.errors import InputError
from steinhaus.core.backends import backend_of, refuse
from steinhaus.core.distances.gower import as_numbers, as_table, category_text, is_quantity
from steinhaus.core.vectors import column_names
from steinhaus.kmeans.missing.kernels import MISSING

#: Columns by position or name, or a boolean for each.
Columns: TypeAlias = int | str | Sequence[int | str | bool] | Array | None
Category: TypeAlias = str | int | float | bool | None


def read_table(X: MatrixLike) -> pd.DataFrame:
    if place := backend_of(X):
        refuse(place, "estimator", "KPrototypes")
    if scipy.sparse.issparse(X):
        raise InputError("KPrototypes takes a table or a dense array, not sparse rows.")
    if isinstance(X, np.ndarray) and not X.size:
        check_array(X)  # for scikit-learn's own message
    table = X.to_pandas() if hasattr(X, "to_pandas") else X
    if isinstance(table, pd.DataFrame) and table.shape[1] > 1 and column_names(table) is None:
        return table  # `as_table` would keep only its column of lists, which is refused later
    return as_table(table)


def find_categorical(table: pd.DataFrame, named: Columns, has_types: bool) -> Array:
    """Return whether each column holds categories.

    An array of text has no types by column, so there all but the named ones are numbers.
    """
    if named is None or has_types:
        marks = np.array([not is_quantity(column) for _, column in table.items()])
    else:
        marks = np.zeros(table.shape[1], bool)
    if named is None:
        return marks
    entries = list(named) if isinstance(named, Iterable) and not isinstance(named, str) else [named]
    if len(entries) == len(marks) and all(isinstance(each, bool | np.bool_) for each in entries):
        return np.asarray(marks | np.array(entries))
    for entry in entries:
        is_position = isinstance(entry, numbers.Integral) and not isinstance(entry, bool)
        if is_position and -len(marks) <= int(entry) < len(marks):
            marks[int(entry)] = True
        elif isinstance(entry, str) and entry in table.columns:
            marks |= table.columns == entry
        else:
            raise InputError(
                f"categorical holds {entry!r}, which is no column of X. "
                f"Give names, or positions from 0 to {len(marks) - 1}."
            )
    return marks


def read_numbers(table: pd.DataFrame, is_categorical: Array) -> Array:
    places = np.flatnonzero(~is_categorical)
    matrix = np.empty((len(table), len(places)))
    for index, place in enumerate(places):
        matrix[:, index] = as_numbers(table.iloc[:, place])
    return matrix


def read_categories(
    table: pd.DataFrame, is_categorical: Array, known: Array | None = None
) -> tuple[Array, list[list[Category]]]:
    """Return the codes, and each column's categories. Those in a column of `known` come first.

    Values that print alike are one category, so 1, 1.0 and "1" are. Empty text is missing.
    """
    places = np.flatnonzero(is_categorical)
    codes = np.empty((len(table), len(places)), np.int32)
    categories = []
    for index, place in enumerate(places):
        column = table.iloc[:, place]
        try:
            found, distinct = pd.factorize(column)
        except TypeError as error:
            raise InputError(
                f"Column {column.name!r} holds neither numbers nor categories ({error}). "
                "Leave it out."
            ) from None
        values = [_plain(value) for value in distinct.tolist()]
        firsts = [] if known is None else [value for value in known[:, index] if value is not None]
        named = {category_text(value): value for value in [*firsts, *values] if value != ""}
        code_of = {text: code for code, text in enumerate(named)}
        renumbered = [code_of.get(category_text(value), MISSING) for value in values]
        codes[:, index] = np.array([*renumbered, MISSING], np.int32)[found]
        categories.append(list(named.values()))
    return codes, categories


def codes_of(modes: Array) -> Array:
    """Return the codes that `read_categories` gives to its `known` values."""
    codes = np.zeros(modes.shape, np.int32)
    for index, column in enumerate(modes.T):
        codes[:, index] = pd.factorize(np.array([*map(category_text, column)], object))[0]
    return codes


def _plain(value: object) -> Category:
    """Return a category in a type that a model file can hold."""
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    return value if isinstance(value, str | int | float) else str(value)
