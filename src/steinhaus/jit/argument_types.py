"""Questions about an argument's type, by which a `by_type` function chooses its body."""

from numba import types


def is_array(argument: types.Type) -> bool:
    return isinstance(argument, types.Array)


def holds_int32(array: types.Array) -> bool:
    return bool(array.dtype == types.int32)


def is_none(argument: types.Type) -> bool:
    return isinstance(argument, types.NoneType)
