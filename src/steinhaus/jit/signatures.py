"""The types of a kernel's arguments, which decide the variant of it that runs.

Few things make a variant of their own: an array's dtype and number of axes, a tuple's class, and
None. A scalar is converted to its annotated type. An array is read in place whether or not it is
writable, and is copied first if it is unaligned, byte-swapped or not C-contiguous.
"""

import hashlib
import importlib
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias, get_args, get_origin

import numpy as np

#: The type of each argument and field that is not a scalar, such as {"rows.data": "float32[1]"}.
Variant: TypeAlias = Mapping[str, str]

_SCALARS = {int: "int64", float: "float64", bool: "bool", np.float32: "float32"}


class ScalarType(NamedTuple):
    dtype: str


class ArrayType(NamedTuple):
    dtype: str
    ndim: int


class TupleType(NamedTuple):
    kind: type
    items: tuple["Type", ...]


Type: TypeAlias = ScalarType | ArrayType | TupleType | None
_Slots: TypeAlias = list[tuple[str, object]]  # paths with their annotations


def full_name(named: Callable[..., object]) -> str:
    return f"{named.__module__}.{named.__qualname__}"


def find(name: str) -> Callable[..., object]:
    """Return the kernel or class of this full name."""
    module, _, attribute = name.rpartition(".")
    return getattr(importlib.import_module(module), attribute)


def spell(variant: Variant) -> str:
    return " ".join(f"{path}={kind}" for path, kind in variant.items())


def parse(text: str) -> dict[str, str]:
    return {path: kind for path, _, kind in (item.partition("=") for item in text.split())}


def symbol(function: Callable[..., object], variant: Variant) -> str:
    """Return the name of a variant's entry point in the machine code."""
    text = f"{full_name(function)} {sorted(variant.items())}"
    return f"{function.__name__}_{hashlib.sha256(text.encode()).hexdigest()[:16]}"


def _parameters(function: Callable[..., object]) -> _Slots:
    found = inspect.signature(function).parameters
    return [(name, parameter.annotation) for name, parameter in found.items()]


def _fields(path: str, kind: type, annotation: object, count: int) -> _Slots:
    if names := getattr(kind, "_fields", None):
        return [(f"{path}.{name}", kind.__annotations__.get(name)) for name in names]
    given = get_args(annotation) if get_origin(annotation) is tuple else (None, ...)
    each = given[:1] * count if ... in given else given
    return [(f"{path}.{position}", item) for position, item in enumerate(each)]


def variant_of(function: Callable[..., object], arguments: Sequence[object]) -> Variant:
    """Return the variant that takes these arguments."""

    def describe(slots: _Slots, values: Sequence[object]) -> Iterator[tuple[str, str]]:
        if len(slots) != len(values):
            paths = ", ".join(path for path, _ in slots)
            raise TypeError(f"{function.__name__} takes {paths}, but got {len(values)} values.")
        for (path, annotation), value in zip(slots, values, strict=True):
            if annotation in _SCALARS:
                continue
            if isinstance(value, np.ndarray):
                yield path, f"{value.dtype.name}[{value.ndim}]"
            elif isinstance(value, tuple):
                kind = type(value)
                yield path, f"tuple[{len(value)}]" if kind is tuple else full_name(kind)
                yield from describe(_fields(path, kind, annotation, len(value)), value)
            elif value is None:
                yield path, "None"
            else:
                raise TypeError(
                    f"{path} of {function.__name__} is a {type(value).__name__}. Kernels take "
                    "arrays, tuples, None, and scalars annotated as int, float, bool or np.float32."
                )

    return dict(describe(_parameters(function), arguments))


def types_of(function: Callable[..., object], variant: Variant) -> tuple[TupleType, Variant]:
    """Return the types of all arguments, and the part of `variant` that the kernel has a use for.

    Raises KeyError if the variant leaves out an argument or a field.
    """
    used = {}

    def resolve(path: str, annotation: object) -> Type:
        if annotation in _SCALARS:
            return ScalarType(_SCALARS[annotation])
        used[path] = variant[path]
        name, _, count = variant[path].removesuffix("]").partition("[")
        if name == "None":
            return None
        if count and name != "tuple":
            return ArrayType(name, int(count))
        kind = tuple if count else find(name)
        assert isinstance(kind, type)
        fields = _fields(path, kind, annotation, int(count or 0))
        return TupleType(kind, tuple(resolve(*field) for field in fields))

    return TupleType(tuple, tuple(resolve(*slot) for slot in _parameters(function))), used


def tuple_classes(kind: Type) -> list[type]:
    """Return the classes of all tuples within a type, outermost first."""
    if not isinstance(kind, TupleType):
        return []
    return [kind.kind, *(inner for item in kind.items for inner in tuple_classes(item))]


def in_layout(value: object, kind: Type) -> object:
    """Return an argument with a read-only copy of each array that cannot be read in place."""
    if isinstance(kind, TupleType) and isinstance(value, tuple):
        return tuple.__new__(kind.kind, map(in_layout, value, kind.items))
    if not (isinstance(kind, ArrayType) and isinstance(value, np.ndarray)):
        return value
    if value.flags.c_contiguous and value.flags.aligned and value.dtype.isnative:
        return value
    copy = np.array(value, kind.dtype, order="C")
    copy.flags.writeable = False  # what a kernel wrote into it would be lost
    return copy
