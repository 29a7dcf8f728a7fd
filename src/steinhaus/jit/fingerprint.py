"""A hash of all that decides a kernel's machine code.

It follows the names that the bytecode uses, through helpers, constants and named tuples, wherever
they are defined and however they were imported. It reads the loaded objects and not their files,
which an upgrade may have replaced since.
"""

import dis
import functools
import hashlib
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import numpy as np
from llvmlite import binding

from steinhaus.jit import abi, cpu
from steinhaus.jit.compiler import HELPERS
from steinhaus.jit.dispatch import Kernel

_PACKAGE = __name__.rpartition(".")[0]
_LIBRARIES = "builtins", "math", "numpy", "operator", "_operator", "typing"


@functools.cache
def _compiler() -> str:
    """Describe what all kernels share: the code generator and its settings."""
    here = Path(__file__).parent
    sources = [*sorted(here.glob("codegen/*.py")), here / "argument_types.py", here / "llvm.py"]
    settings = (
        [hashlib.sha256(path.read_bytes()).hexdigest() for path in sources],
        (binding.get_process_triple(), binding.llvm_version_info),
        (sys.version_info[:2], abi.OFFSETS, abi.TABLE),
        (cpu.LEVEL.model, cpu.LEVEL.features, cpu.WIDTH, cpu.INTEGERS_PER_WORD, cpu.CHECKS_BOUNDS),
    )
    return repr(settings)


def fingerprint(*inputs: object) -> str:
    """Return the hash of a kernel's function and of the other inputs to its compilation."""
    parts = [_compiler(), *_describe(inputs, set())]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:32]


def _full_name(value: object) -> str:
    return f"{getattr(value, '__module__', '')}.{getattr(value, '__qualname__', '')}"


def _describe(value: object, seen: set[int]) -> Iterator[str]:
    if isinstance(value, Kernel):
        value = value.function
    if isinstance(value, FunctionType):
        yield f"{_full_name(value)} {value in HELPERS and HELPERS[value].is_inlined}"
        is_known = value.__module__.partition(".")[0] in _LIBRARIES or id(value) in seen
        if not is_known and not value.__module__.startswith(_PACKAGE):
            seen.add(id(value))
            yield from _describe_code(value.__code__, value.__globals__, seen)
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            yield from _describe((value.__defaults__, *cells), seen)
    elif isinstance(value, tuple | list):
        yield f"{_full_name(type(value))} of {len(value)}"
        for item in value:
            yield from _describe(item, seen)
    elif isinstance(value, dict):
        yield from _describe(list(value.items()), seen)
    elif isinstance(value, set | frozenset):
        yield repr(sorted(map(repr, value)))
    elif isinstance(value, np.ndarray | np.generic):
        yield f"{value.dtype} {value.shape} {value.tobytes().hex()}"
    elif isinstance(value, type):
        yield f"{_full_name(value)} {getattr(value, '_fields', '')}"
    elif isinstance(value, ModuleType):
        yield value.__name__
    else:
        yield repr(value)


def _describe_code(code: CodeType, names: dict[str, object], seen: set[int]) -> Iterator[str]:
    """Describe bytecode without its line numbers and docstring, which change no machine code."""
    yield f"{code.co_argcount} {code.co_varnames}"
    value: object = None
    for step in dis.get_instructions(code):
        if step.opname == "LOAD_GLOBAL":
            value = names.get(step.argval, step.argval)
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(value, ModuleType):
            value = getattr(value, step.argval)
        else:
            value = step.argval
        yield step.opname
        if isinstance(value, CodeType):
            yield from _describe_code(value, names, seen)
        else:
            yield from _describe(value, seen)
