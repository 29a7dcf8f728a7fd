"""Tools with which a loaded model checks its parts, in its method `_check_stored`.

The kernels trust the types, shapes and indices that they get. No check may refuse what any version
of steinhaus has written.
"""

import dataclasses
import typing
from collections.abc import Collection, Iterable
from types import UnionType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from steinhaus.base.arrays import Array

FLOATS = np.float32, np.float64
INTEGERS = np.int32, np.int64


def check_model(model: object) -> None:
    """Check a model's fields and stored parts. A missing part may raise any kind of error."""
    if dataclasses.is_dataclass(model):
        hints = typing.get_type_hints(type(model))
        for field in dataclasses.fields(model):
            require_type(getattr(model, field.name), hints[field.name], field.name)
    if hasattr(model, "_check_stored"):
        model._check_stored()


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
    kind = typing.get_origin(hint) or hint
    parts = typing.get_args(hint)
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
    return isinstance(value, kind)
