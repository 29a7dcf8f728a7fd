"""Variants that no wheel has brought: each is compiled on first use, and cached on disk."""

import functools
import importlib.util
import logging
import os
import threading
import time
from collections.abc import Callable

from steinhaus.jit import cache
from steinhaus.jit.cpu import LEVEL
from steinhaus.jit.signatures import Variant, full_name, spell, symbol, types_of

NUMBA_SERIES = "0.68"
_ADVICE = f'Compiling needs Numba: pip install "numba=={NUMBA_SERIES}.*"'
_PATIENCE_SECONDS = 2.0
_lock = threading.RLock()  # neither Numba nor LLVM can be shared between threads
_compiling_seconds = 0.0


def require_compiler(reason: str) -> None:
    if importlib.util.find_spec("numba") is None:
        raise RuntimeError(f"{reason}. {_ADVICE}")


def _check_numbas_version() -> None:
    """A wheel pins none, so another library may have brought one whose internal classes differ."""
    if not (found := importlib.import_module("numba").__version__).startswith(f"{NUMBA_SERIES}."):
        raise RuntimeError(f"A kernel is missing, and Numba {found} cannot compile it. {_ADVICE}")


@functools.cache
def _explain_wait() -> None:
    if os.environ.get("STEINHAUS_COMPILE") != "quietly":
        logging.getLogger("steinhaus").warning(
            "steinhaus is compiling its kernels for this processor. Later runs find them in the "
            "cache, and `steinhaus compile` fills it ahead of time."
        )


def object_code(function: Callable[..., object], variant: Variant, is_linkable: bool) -> bytes:
    """Return a variant's object file, from the cache if it is there."""
    from steinhaus.jit.fingerprint import fingerprint

    global _compiling_seconds
    name, types = symbol(function, variant), types_of(function, variant)[0]
    entry = f"{function.__name__}-{fingerprint(function, name, types, is_linkable)}"
    if (code := cache.read(entry)) is None:
        job = f"Compiling {full_name(function)} for {LEVEL.name} and {spell(variant)}"
        if os.environ.get("STEINHAUS_COMPILE") == "never":
            raise RuntimeError(f"{job} is forbidden by STEINHAUS_COMPILE=never.")
        if _compiling_seconds >= _PATIENCE_SECONDS:
            _explain_wait()
        start = time.monotonic()
        _check_numbas_version()
        from steinhaus.jit.codegen.objects import compile_object

        code = compile_object(function, types, name, is_linkable)
        _compiling_seconds += time.monotonic() - start
        cache.write(entry, code)
    return code


def load_or_compile(function: Callable[..., object], variant: Variant) -> int:
    """Return the address of a variant's entry point."""
    require_compiler(f"{full_name(function)} is not built for {LEVEL.name} and {spell(variant)}")
    from steinhaus.jit.llvm import LOADS_LINKABLE
    from steinhaus.jit.loader import load_object

    with _lock:
        code = object_code(function, variant, LOADS_LINKABLE)
        return load_object(code, symbol(function, variant))
