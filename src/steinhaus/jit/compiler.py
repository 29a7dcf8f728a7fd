"""How kernels are declared and compiled.

Kernels run without the GIL and without Numba's allocator: the caller passes every array, scratch
included, so the loops count no references.

Numba would optimise each helper and turn it into machine code, then do both again inside each of
its callers. Here that happens once, for the whole kernel, in less than half the time. Loops are
neither unrolled nor vectorised for us: use `jit.simd`.
"""

import functools
import gc
import operator
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

import numba
from numba import types
from numba.core import codegen, compiler, errors, registry
from numba.core.base import BaseContext
from numba.core.compiler_machinery import PassManager
from numba.core.typing import Signature, templates
from numba.extending import lower_builtin

from steinhaus.jit.cache import KernelCache
from steinhaus.jit.simd import IRBuilder, ModuleRef, Value, optimize

Function = Callable[..., Any]
_Types = tuple[types.Type, ...]


class _HelperLibrary(codegen.JITCodeLibrary):
    """Holds a helper's code as it was generated, for kernels to link in."""

    def _optimize_functions(self, module: ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelLibrary(codegen.JITCodeLibrary):
    _optimize_functions = _HelperLibrary._optimize_functions

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            # Private helpers lose their unused arguments, of which bundles of arrays have many.
            if function.linkage.name == "linkonce_odr":
                function.linkage = "internal"
        optimize(self._final_module, self._codegen._tm)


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


class _HelperCompiler(compiler.Compiler):
    def compile_extra(self, function: FunctionType) -> compiler.CompileResult:
        names = function.__globals__ | _BUILTINS
        return super().compile_extra(
            FunctionType(function.__code__, names, closure=function.__closure__)
        )

    def define_pipelines(self) -> list[PassManager]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [step for step in pipeline.passes if step[0].name() not in _UNUSED_PASSES]
        pipeline.finalize()
        return [pipeline]


class _KernelCompiler(_HelperCompiler):
    def compile_extra(self, function: FunctionType) -> compiler.CompileResult:
        # Compiling makes so many objects that collecting them would take a fifth of its time.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()

    def define_pipelines(self) -> list[PassManager]:
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()
        return super().define_pipelines()


def _widened(argument: types.Type) -> types.Type:
    """Widen small integers to int64, so that each helper is compiled for fewer types."""
    is_small = isinstance(argument, types.Integer) and argument.bitwidth < 64
    return types.int64 if is_small else types.unliteral(argument)


def kernel(function: Function) -> Function:
    """Declare an entry point, which is called from Python and cached on disk."""
    options = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
    dispatcher = numba.njit(pipeline_class=_KernelCompiler, **options)(function)
    dispatcher._cache = KernelCache(dispatcher.py_func)
    return dispatcher


def _helper(name: Function, choose_body: Function, inlined: bool) -> Function:
    """Let kernels call `name`, and so run the function that `choose_body` picks for the types."""

    @functools.cache
    def compile_for(arguments: _Types) -> compiler.CompileResult:
        target = registry.cpu_target
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.nrt = False
        flags.error_model = "numpy"
        flags.forceinline = inlined
        flags.boundscheck = numba.config.BOUNDSCHECK
        contexts = target.typing_context, target.target_context
        library = _HelperLibrary(target.target_context.codegen(), name.__name__)
        body = choose_body(*arguments)
        return _HelperCompiler(*contexts, library, arguments, None, flags, {}).compile_extra(body)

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
    return name


def subroutine(function: Function) -> Function:
    """Declare a function that only kernels call."""
    return _helper(function, lambda *_: function, inlined=False)


def inline(function: Function) -> Function:
    """Declare a small function that only kernels call, and that is inlined into them."""
    return _helper(function, lambda *_: function, inlined=True)


def by_type(choose: Function) -> Function:
    """Declare an inlined function whose body `choose` returns, given the argument types."""
    return _helper(choose, choose, inlined=True)
