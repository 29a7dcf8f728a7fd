"""Calling a kernel: its variant comes from the wheel's library, or else from the compiler."""

import ctypes
import functools
import os
from collections.abc import Callable
from pathlib import Path

from steinhaus.jit import cpu
from steinhaus.jit.abi import Entry, entry_at
from steinhaus.jit.signatures import (
    TupleType,
    Variant,
    full_name,
    in_layout,
    spell,
    symbol,
    types_of,
    variant_of,
)


@functools.cache
def library() -> ctypes.CDLL | None:
    """Return the kernels that the wheel has brought for this processor, if any."""
    path = cpu.library_path(cpu.LEVEL)
    is_as_built = cpu.LEVEL.width == cpu.WIDTH and not cpu.CHECKS_BOUNDS
    return ctypes.CDLL(str(path)) if is_as_built and path.exists() else None


def shipped_address(function: Callable[..., object], variant: Variant) -> int | None:
    """Return where the wheel's library holds a variant, if it does."""
    entry = getattr(library(), symbol(function, variant), None)
    return None if entry is None else ctypes.cast(entry, ctypes.c_void_p).value


def _load(function: Callable[..., object], variant: Variant, types: TupleType) -> Entry:
    if not cpu.runs_here(cpu.LEVEL):
        raise RuntimeError(f"This processor cannot run STEINHAUS_CPU={cpu.LEVEL.name}.")
    if log := os.environ.get("STEINHAUS_VARIANT_LOG"):
        with Path(log).open("a", encoding="utf-8") as lines:
            lines.write(f"{full_name(function)} {spell(variant)}\n")
    if (address := shipped_address(function, variant)) is None:
        from steinhaus.jit.on_demand import load_or_compile

        address = load_or_compile(function, variant)
    return entry_at(address, types)


class Kernel:
    """A function that runs as machine code, in one variant for each set of argument types."""

    def __init__(self, function: Callable[..., object]) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self._loaded: dict[str, tuple[Entry, TupleType]] = {}
        self._entries: tuple[Entry, ...] = ()

    def __call__(self, *arguments: object) -> object:
        for entry in self._entries:
            if (result := entry(arguments)) is not NotImplemented:
                return result
        return self._call_slowly(arguments)

    def _call_slowly(self, arguments: tuple[object, ...]) -> object:
        variant = variant_of(self.function, arguments)
        if (key := spell(variant)) not in self._loaded:
            types = types_of(self.function, variant)[0]
            self._loaded[key] = _load(self.function, variant, types), types
        self._entries = tuple(entry for entry, _ in reversed([*self._loaded.values()]))
        entry, types = self._loaded[key]
        result = entry(tuple(map(in_layout, arguments, types.items)))
        if result is NotImplemented:
            raise ValueError(
                f"{self.function.__name__} must write to an array that is read-only or is not "
                "contiguous. If the model is mapped from a file, work on a copy.deepcopy of it."
            )
        return result

    def __reduce__(self) -> str:
        return self.function.__qualname__
