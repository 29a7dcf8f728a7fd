"""How kernels and their helpers are declared. Declaring one imports no compiler.

Kernels run without the GIL and allocate nothing: the caller passes every array, scratch included.
Their arguments are arrays, None, tuples or named tuples of arguments, and scalars, which must be
annotated as int, float, bool or np.float32. Loops are neither unrolled nor vectorised for us:
use `jit.simd`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from steinhaus.jit.dispatch import Kernel

Function = Callable[..., Any]


class Helper(NamedTuple):
    choose_body: Function  # given the types of the arguments
    is_inlined: bool


#: The functions that kernels may call.
HELPERS: dict[Function, Helper] = {}


def kernel(function: Function) -> Function:
    """Declare an entry point, which is called from Python. Other kernels may call it too."""
    declared = Kernel(function)
    HELPERS[declared] = Helper(lambda *_: function, is_inlined=False)
    return declared


def subroutine(function: Function) -> Function:
    """Declare a function that only kernels call."""
    HELPERS[function] = Helper(lambda *_: function, is_inlined=False)
    return function


def inline(function: Function) -> Function:
    """Declare a small function that only kernels call, and that is inlined into them."""
    HELPERS[function] = Helper(lambda *_: function, is_inlined=True)
    return function


def by_type(choose: Function) -> Function:
    """Declare an inlined function whose body `choose` returns, given the argument types."""
    HELPERS[choose] = Helper(choose, is_inlined=True)
    return choose
