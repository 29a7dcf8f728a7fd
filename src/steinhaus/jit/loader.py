"""Loading object files into this process with LLVM, which needs no linker."""

import ctypes
import functools

from llvmlite import binding

from steinhaus.jit.cpu import IS_X86
from steinhaus.jit.llvm import LOADS_LINKABLE, target_machine


@functools.cache
def _engine() -> binding.ExecutionEngine:
    machine, empty = target_machine(LOADS_LINKABLE), binding.parse_assembly("")
    empty.triple = machine.triple
    # This memory manager keeps an object's code within reach of its constants.
    engine = binding.create_mcjit_compiler(empty, machine, use_lmm=LOADS_LINKABLE or not IS_X86)
    # A thread may still be in a kernel when Python shuts down, so the code is never freed.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))
    return engine


def load_object(code: bytes, symbol: str) -> int:
    """Load an object file for the life of the process, and return the address of a function."""
    engine = _engine()
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return int(engine.get_function_address(symbol))
