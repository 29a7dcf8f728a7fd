"""How kernels are declared and compiled.

Kernels run without the GIL and without Numba's allocator: the caller passes every array, scratch
included, so the loops count no references.

Numba would optimise each helper and turn it into machine code, then do both again inside each of
its callers. Here that happens once, for the whole kernel, in less than half the time. Loops are
neither unrolled nor vectorised for us: use `kernels.simd`.
"""

import functools
import gc
from collections.abc import Callable
from typing import Any

import numba
from numba import types
from numba.core import codegen, compiler, errors, registry
from numba.core.typing import templates
from numba.extending import lower_builtin

from steinhaus.kernels.cache import KernelCache
from steinhaus.kernels.simd import optimize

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


class _KernelCompiler(compiler.Compiler):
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


def kernel(function: Function) -> Function:
    """An entry point, called from Python and cached on disk."""
    options = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
    dispatcher = numba.njit(pipeline_class=_KernelCompiler, **options)(function)
    dispatcher._cache = KernelCache(function)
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
        return compiler.compile_extra(*contexts, body, arguments, None, flags, {}, library)

    class Typing(templates.AbstractTemplate):
        key = staticmethod(name)

        def generic(self, arguments: tuple[Any, ...], keywords: Any) -> Any:
            if keywords:
                raise errors.TypingError(f"{name.__name__} takes no keywords in a kernel.")
            return compile_for(tuple(map(types.unliteral, arguments))).signature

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
