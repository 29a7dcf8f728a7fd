"""Questions about an argument's type, by which a `by_type` function chooses its body."""

from typing import TypeAlias

from numba import types

#: What a `by_type` function receives in place of each argument.
ArgumentType: TypeAlias = types.Type


def is_array(argument: ArgumentType) -> bool:
    return isinstance(argument, types.Array)


def holds_int32(array: types.Array) -> bool:
    return bool(array.dtype == types.int32)


def is_none(argument: ArgumentType) -> bool:
    return isinstance(argument, types.NoneType)
