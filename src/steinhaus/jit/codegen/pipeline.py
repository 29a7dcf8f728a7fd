"""Numba's part of compiling: from the bytecode of a kernel and its helpers to LLVM's code.

Numba would optimise each helper and turn it into machine code, then do both again inside each of
its callers. Here it does neither, and `codegen.objects` does both once, for the whole kernel.
This builds on Numba's internal classes, which is why its version is pinned.
"""

import functools
import graphlib
import operator
from collections.abc import Sequence
from types import FunctionType

from llvmlite.binding import ModuleRef
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import codegen, compiler, errors, registry
from numba.core.base import BaseContext
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager
from numba.core.typing import Signature, templates
from numba.extending import lower_builtin

from steinhaus.jit.codegen import arithmetic, memory  # noqa: F401
from steinhaus.jit.compiler import HELPERS, Function
from steinhaus.jit.cpu import CHECKS_BOUNDS

_Types = tuple[types.Type, ...]


class _Library(codegen.JITCodeLibrary):
    """Holds a function's code as it was generated, without that of its helpers."""

    def _optimize_functions(self, module: ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True


def _scalar_extreme(name: str, is_better: Function) -> Function:
    """Return a `min` or `max` for kernels. Numba compiles its own anew for each pair of types."""

    def lower(
        context: BaseContext, builder: IRBuilder, signature: Signature, values: Sequence[Value]
    ) -> Value:
        common = signature.return_type
        compare = context.get_function(is_better, types.boolean(common, common))
        return functools.reduce(lambda a, b: builder.select(compare(builder, (b, a)), b, a), values)

    def choose_types(self: templates.AbstractTemplate, arguments: _Types, _: object) -> Signature:
        common = self.context.unify_types(*map(types.unliteral, arguments))
        return common(*[common] * len(arguments)) if isinstance(common, types.Number) else None

    def placeholder(*values: float) -> float:
        raise NotImplementedError(f"{name} is for kernels.")

    typing = type(
        name, (templates.AbstractTemplate,), {"key": placeholder, "generic": choose_types}
    )
    templates.infer_global(placeholder, types.Function(typing))
    lower_builtin(placeholder, types.VarArg(types.Number))(lower)
    return placeholder


_BUILTINS = {"min": _scalar_extreme("min", operator.lt), "max": _scalar_extreme("max", operator.gt)}
# These serve closures, array expressions and the like, which kernels do without.
_UNUSED_PASSES = {"inline_closure_likes", "nopython_rewrites", "inline_overloads", "with_lifting"}


class _Compiler(compiler.Compiler):
    def compile_extra(self, function: Function) -> compiler.CompileResult:
        names = function.__globals__ | _BUILTINS
        return super().compile_extra(
            FunctionType(function.__code__, names, closure=function.__closure__)
        )

    def define_pipelines(self) -> list[PassManager]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [step for step in pipeline.passes if step[0].name() not in _UNUSED_PASSES]
        pipeline.finalize()
        return [pipeline]


def _widened(argument: types.Type) -> types.Type:
    """Widen small integers to int64, so that each helper is compiled for fewer types."""
    is_small = isinstance(argument, types.Integer) and argument.bitwidth < 64
    return types.int64 if is_small else types.unliteral(argument)


def _compile(body: Function, arguments: _Types, is_inlined: bool) -> compiler.CompileResult:
    target = registry.cpu_target
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt = False
    flags.error_model = "numpy"
    flags.forceinline = is_inlined
    flags.boundscheck = CHECKS_BOUNDS
    contexts = target.typing_context, target.target_context
    library = _Library(target.target_context.codegen(), body.__name__)
    return _Compiler(*contexts, library, arguments, None, flags, {}).compile_extra(body)


@functools.cache
def _register(name: Function) -> None:
    """Let kernels call a helper."""
    choose_body, is_inlined = HELPERS[name]

    @functools.cache
    def compile_for(arguments: _Types) -> compiler.CompileResult:
        return _compile(choose_body(*arguments), arguments, is_inlined)

    class Typing(templates.AbstractTemplate):
        key = staticmethod(name)

        def generic(self, arguments: _Types, keywords: dict[str, types.Type]) -> Signature:
            if keywords:
                raise errors.TypingError(f"{name.__name__} takes no keywords in a kernel.")
            return compile_for(tuple(map(_widened, arguments))).signature

    def call(
        context: BaseContext, builder: IRBuilder, signature: Signature, values: Sequence[Value]
    ) -> Value:
        compiled = compile_for(signature.args)
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, signature, values)

    templates.infer_global(name, types.Function(Typing))
    lower_builtin(name, types.VarArg(types.Any))(call)


def _linked(kernel: _Library) -> ModuleRef:
    order: graphlib.TopologicalSorter[codegen.CodeLibrary] = graphlib.TopologicalSorter()
    pending, seen = [kernel], set()
    while pending:
        if (library := pending.pop()) not in seen:
            seen.add(library)
            # Numba's own libraries have linked in what they call.
            callees = library._linking_libraries if isinstance(library, _Library) else []
            order.add(library, *callees)
            pending += callees
    # The linker takes only the functions that are already called, so callers come first.
    module, *helpers = (each._get_module_for_linking() for each in [*order.static_order()][::-1])
    for helper in helpers:
        module.link_in(helper, preserve=True)
    return module


@global_compiler_lock
def translate(kernel: Function, arguments: _Types) -> tuple[compiler.CompileResult, ModuleRef]:
    """Return Numba's account of a kernel, and its code together with that of all its helpers."""
    for helper in list(HELPERS):
        _register(helper)
    compiled = _compile(kernel, arguments, is_inlined=False)
    return compiled, _linked(compiled.library)
