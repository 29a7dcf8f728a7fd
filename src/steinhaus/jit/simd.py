"""Vectors for kernels. `jit.codegen` turns these functions into LLVM's vector instructions.

Vectors support arithmetic and comparisons, with each other and with scalars. A comparison gives
a vector of booleans, for `where` and `bits`. Nothing is reassociated, so sums keep their order.
An index is an integer or a tuple into a C-contiguous array, checked under NUMBA_BOUNDSCHECK=1.
"""

# mypy: disable-error-code="empty-body"

import functools
from typing import NoReturn, TypeAlias

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.jit.compiler import Function

Index: TypeAlias = int | tuple[int, ...]
Operand: TypeAlias = "Vector | float | np.number"


class Vector:
    """A fixed number of lanes, each with a number of one type."""

    def __add__(self, other: Operand) -> "Vector": ...

    __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __add__
    __and__ = __or__ = __xor__ = __lt__ = __le__ = __gt__ = __add__


def _for_kernels(declared: Function) -> Function:
    @functools.wraps(declared)
    def refuse(*_: object) -> NoReturn:
        raise TypeError(f"Only kernels can call {declared.__name__}.")

    return refuse


@_for_kernels
def load(array: Array, index: Index, lanes: int) -> Vector:
    """Read `lanes` values, starting at `array[index]`."""


@_for_kernels
def load_first(array: Array, index: Index, lanes: int, count: int) -> Vector:
    """Read at most `count` values; the other lanes are zero and their memory is not touched."""


@_for_kernels
def store(array: Array, index: Index, vector: Vector) -> None:
    """Write a vector, starting at `array[index]`."""


@_for_kernels
def store_first(array: Array, index: Index, vector: Vector, count: int) -> None:
    """Write at most the first `count` lanes."""


@_for_kernels
def store_selected(array: Array, index: Index, vector: Vector, selected: int) -> int:
    """Write the 32-bit lanes whose bits are set, contiguously, and return their number.

    A whole vector's worth of the array may be overwritten.
    """


@_for_kernels
def gather(array: Array, indices: Vector) -> Vector:
    """Return `array[indices]`, for a vector of int32."""


@_for_kernels
def gather_column(matrix: Array, rows: Vector, column: int) -> Vector:
    """Return `matrix[rows, column]`, for a vector of int32."""


@_for_kernels
def prefetch(array: Array, index: Index) -> None:
    """Start to bring `array[index]` into the cache."""


@_for_kernels
def splat(value: float, lanes: int) -> Vector:
    """Return the same value in each of `lanes` lanes."""


@_for_kernels
def lane_numbers(lanes: int) -> Vector:
    """Return 0, 1, 2, ... as int32."""


@_for_kernels
def convert(vector: Vector, dtype: type) -> Vector:
    """Convert each lane to another number type. Floats are rounded toward zero."""


@_for_kernels
def reinterpret(vector: Vector, dtype: type) -> Vector:
    """Read the bits of each lane as another type of the same size."""


@_for_kernels
def multiply_add(a: Operand, b: Operand, c: Operand) -> Vector:
    """Return a * b + c, fused where that is faster."""


@_for_kernels
def fma(a: Operand, b: Operand, c: Operand) -> Vector:
    """Return a * b + c with a single rounding on every processor."""


@_for_kernels
def sqrt(vector: Vector) -> Vector:
    """Return the square root of each lane."""


@_for_kernels
def absolute(vector: Vector) -> Vector:
    """Return the magnitude of each lane."""


@_for_kernels
def where(mask: Vector, then: Operand, otherwise: Operand) -> Vector:
    """Return `then` in the lanes where the mask is true, and `otherwise` in the rest."""


@_for_kernels
def minimum(a: Operand, b: Operand) -> Vector:
    """Return the smaller in each lane; `b` if either is NaN."""


@_for_kernels
def maximum(a: Operand, b: Operand) -> Vector:
    """Return the larger in each lane; `b` if either is NaN."""


@_for_kernels
def lane_sum(vector: Vector) -> float:
    """Return the sum of the lanes, by adding halves."""


@_for_kernels
def pairwise_sum(vector: Vector) -> float:
    """Return ((v0 + v1) + (v2 + v3)) + ..., which is NumPy's order."""


@_for_kernels
def lane_min(vector: Vector) -> float:
    """Return the smallest lane."""


@_for_kernels
def lane_max(vector: Vector) -> float:
    """Return the largest lane."""


@_for_kernels
def bits(mask: Vector) -> int:
    """Return an integer whose bit i says whether lane i is true."""


@_for_kernels
def lowest_bit(number: int) -> int:
    """Return the position of the lowest set bit."""


@_for_kernels
def transpose(target: Array, target_index: Index, source: Array, source_index: Index) -> None:
    """Copy a square of WIDTH by WIDTH values, swapping the last two axes."""


@_for_kernels
def store_packed(words: Array, index: Index, integers: Vector) -> None:
    """Narrow int32 lanes and write them INTEGERS_PER_WORD to a word, starting at words[index]."""


@_for_kernels
def add_products(words: Vector, word: float, totals: Vector) -> Vector:
    """Add to each lane of `totals` the dot product of that lane's word with `word`.

    A word is one float32 or INTEGERS_PER_WORD integers. Those in `words` hold TILE_OFFSET more.
    """


@_for_kernels
def vector_of(values: tuple[float, ...]) -> Vector:
    """Return the values of a tuple, one in each lane."""
