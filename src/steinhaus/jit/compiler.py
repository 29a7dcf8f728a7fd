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
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numba
from numba import types
from numba.core import codegen, compiler, errors, registry
from numba.core.typing import templates
from numba.extending import lower_builtin

from steinhaus.jit.cache import KernelCache
from steinhaus.jit.simd import optimize

Function = Callable[..., Any]


class _HelperLibrary(codegen.JITCodeLibrary):
    """Holds a helper's code as it was generated, for kernels to link in."""

    def _optimize_functions(self, module: Any) -> None:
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


def _scalar_extreme(name: str, is_better: Function) -> Any:
    """Like Python's `min` or `max`. Numba's own cost a whole compilation for each pair of types."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        common = signature.return_type
        compare = context.get_function(is_better, types.boolean(common, common))
        return functools.reduce(lambda a, b: builder.select(compare(builder, (b, a)), b, a), values)

    def choose_types(self: Any, arguments: tuple[Any, ...], _: Any) -> Any:
        common = self.context.unify_types(*map(types.unliteral, arguments))
        return common(*[common] * len(arguments)) if isinstance(common, types.Number) else None

    def stand_in(*values: Any) -> Any:
        raise NotImplementedError(f"{name} is for kernels.")

    typing = type(name, (templates.AbstractTemplate,), {"key": stand_in, "generic": choose_types})
    templates.infer_global(stand_in, types.Function(typing))
    lower_builtin(stand_in, types.VarArg(types.Number))(lower)
    return stand_in


_BUILTINS = {"min": _scalar_extreme("min", operator.lt), "max": _scalar_extreme("max", operator.gt)}
# These serve closures, array expressions and the like, which kernels do without.
_IDLE_PASSES = {"inline_closure_likes", "nopython_rewrites", "inline_overloads", "with_lifting"}


class _HelperCompiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        names = function.__globals__ | _BUILTINS
        return super().compile_extra(
            FunctionType(function.__code__, names, closure=function.__closure__)
        )

    def define_pipelines(self) -> Any:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [step for step in pipeline.passes if step[0].name() not in _IDLE_PASSES]
        pipeline.finalize()
        return [pipeline]


class _KernelCompiler(_HelperCompiler):
    def compile_extra(self, function: Function) -> Any:
        # Compiling makes so many objects that collecting them would take a fifth of its time.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()

    def define_pipelines(self) -> Any:
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()
        return super().define_pipelines()


def _widened(argument: Any) -> Any:
    """Helpers take small integers as int64, so that each is compiled for fewer types."""
    is_small = isinstance(argument, types.Integer) and argument.bitwidth < 64
    return types.int64 if is_small else types.unliteral(argument)


def kernel(function: Function) -> Function:
    """An entry point, called from Python and cached on disk."""
    options = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
    dispatcher = numba.njit(pipeline_class=_KernelCompiler, **options)(function)
    dispatcher._cache = KernelCache(dispatcher.py_func)
    return dispatcher


def _helper(name: Function, choose_body: Function, merged: bool) -> Function:
    """Let kernels call `name`, and so run the function that `choose_body` picks for the types."""

    @functools.cache
    def compile_for(arguments: tuple[Any, ...]) -> Any:
        flags, target = compiler.Flags(), registry.cpu_target
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.nrt, flags.error_model, flags.forceinline = False, "numpy", merged
        flags.boundscheck = numba.config.BOUNDSCHECK
        contexts = target.typing_context, target.target_context
        library = _HelperLibrary(target.target_context.codegen(), name.__name__)
        body = choose_body(*arguments)
        return _HelperCompiler(*contexts, library, arguments, None, flags, {}).compile_extra(body)

    class Typing(templates.AbstractTemplate):
        key = staticmethod(name)

        def generic(self, arguments: tuple[Any, ...], keywords: Any) -> Any:
            if keywords:
                raise errors.TypingError(f"{name.__name__} takes no keywords in a kernel.")
            return compile_for(tuple(map(_widened, arguments))).signature

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        compiled = compile_for(signature.args)
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, signature, values)

    templates.infer_global(name, types.Function(Typing))
    lower_builtin(name, types.VarArg(types.Any))(call)
    return name


def subroutine(function: Function) -> Function:
    """A function that only kernels call."""
    return _helper(function, lambda *_: function, merged=False)


def inline(function: Function) -> Function:
    """A small function that only kernels call, merged into its callers."""
    return _helper(function, lambda *_: function, merged=True)


def by_type(choose: Function) -> Function:
    """A merged function with several bodies: `choose` gets the argument types and returns one."""
    return _helper(choose, choose, merged=True)
