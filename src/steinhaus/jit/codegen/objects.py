"""Compiling a variant into an object file that needs nothing but the C library."""

import gc
import os

import numpy as np
from llvmlite import binding, ir
from numba import from_dtype, types

from steinhaus.jit.codegen.entry import entry_module
from steinhaus.jit.codegen.pipeline import translate
from steinhaus.jit.compiler import Function
from steinhaus.jit.llvm import LOADS_LINKABLE, target_machine
from steinhaus.jit.signatures import ArrayType, ScalarType, TupleType, Type

_MATH = (
    *("acos", "asin", "atan2", "cbrt", "cos", "erf", "exp", "expm1", "fmod", "hypot", "ldexp"),
    *("log", "log1p", "log2", "nextafter", "pow", "sin", "sqrt", "tanh"),
)
_C_LIBRARY = {*_MATH, *(f"{name}f" for name in _MATH)}


def _numba_type(kind: Type) -> types.Type:
    if kind is None:
        return types.none
    if isinstance(kind, ScalarType):
        return from_dtype(np.dtype(kind.dtype))
    if isinstance(kind, ArrayType):
        return types.Array(from_dtype(np.dtype(kind.dtype)), kind.ndim, "C")
    return types.BaseTuple.from_types([*map(_numba_type, kind.items)], kind.kind)


def _optimize(module: binding.ModuleRef, machine: binding.TargetMachine) -> None:
    """Run LLVM's usual passes, except those that would unroll and vectorise our loops once more."""
    options = binding.create_pipeline_tuning_options(speed_level=2)
    options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
    builder = binding.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)


def _keep_public(module: binding.ModuleRef, name: str) -> None:
    """Make all else private. Private helpers lose their unused arguments, which are many."""
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and not value.name.startswith("llvm."):
            value.linkage = "external" if value.name == name else "internal"


def _resolve_imports(module: binding.ModuleRef, kernel: Function) -> None:
    """Call the C library without Numba's wrappers, and refuse all else, which would not load."""
    for value in (*module.functions, *module.global_variables):
        if value.is_declaration and value.name.removeprefix("numba_") in _C_LIBRARY:
            value.name = value.name.removeprefix("numba_")
        is_foreign = not value.name.startswith("llvm.") and value.name not in _C_LIBRARY
        if (value.is_declaration and is_foreign) or value.name.startswith("numba.dynamic"):
            raise TypeError(f"{kernel.__name__} needs {value.name}, which kernels cannot use.")


def _call_through_offset_table(module: binding.ModuleRef, source: ir.Module) -> None:
    """Do as -fno-plt does, because LLVM's loader reserves too little memory for other calls."""
    merge_by_maximum = ir.IntType(32)(7)
    source.add_named_metadata(
        "llvm.module.flags", [merge_by_maximum, "RtLibUseGOT", ir.IntType(32)(1)]
    )
    for function in module.functions:
        if function.name in _C_LIBRARY:
            function.add_function_attribute("nonlazybind")


def _compile(kernel: Function, arguments: TupleType, symbol: str, is_linkable: bool) -> bytes:
    machine = target_machine(is_linkable)
    compiled, module = translate(kernel, tuple(map(_numba_type, arguments.items)))
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    body = compiled.fndesc.llvm_func_name
    _keep_public(module, body)
    _optimize(module, machine)
    _resolve_imports(module, kernel)
    # The optimiser has marked the pointers through which nothing is written.
    is_written = [
        not {b"readonly", b"readnone"} & set(argument.attributes)
        for argument in module.get_function(body).arguments
    ]
    source = entry_module(compiled, arguments, is_written, symbol)
    if is_linkable and LOADS_LINKABLE:
        _call_through_offset_table(module, source)
    entry = binding.parse_assembly(str(source))
    entry.triple, entry.data_layout = module.triple, module.data_layout
    module.link_in(entry)
    _keep_public(module, symbol)
    if is_linkable and os.name == "nt":
        module.get_function(symbol).storage_class = "dllexport"
    module.verify()
    return bytes(machine.emit_object(module))


def compile_object(kernel: Function, arguments: TupleType, symbol: str, is_linkable: bool) -> bytes:
    """Return an object file whose only public function is the entry point `symbol`."""
    # Compiling makes so many objects that collecting them would take a fifth of its time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return _compile(kernel, arguments, symbol, is_linkable)
    finally:
        if was_collecting:
            gc.enable()
