"""Questions about an argument's type, by which a `by_type` function chooses its body."""

from typing import Protocol


class ArgumentType(Protocol):
    """What a `by_type` function receives in place of each argument: Numba's type for it."""

    name: str
    ndim: int  # of an array
    fields: tuple[str, ...]  # of a named tuple

    def __getitem__(self, position: int) -> "ArgumentType": ...


def is_array(argument: object) -> bool:
    return hasattr(argument, "ndim")


def holds_int32(array: object) -> bool:
    return str(getattr(array, "dtype", None)) == "int32"


def is_none(argument: ArgumentType) -> bool:
    return argument.name == "none"
