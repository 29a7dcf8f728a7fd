"""Memory for kernels to work in."""

import ctypes
import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike

from steinhaus.base.arrays import Array
from steinhaus.base.tuning import CACHE_LINE_BYTES

T = TypeVar("T")


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
    """Return zeros that start on a cache line, as a vector load across two lines costs double."""
    return _aligned(np.zeros, shape, dtype)


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
    return _aligned(np.empty, shape, dtype)


def _aligned(allocate: Callable[..., Array], shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    memory = allocate(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE_BYTES, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory.data))
    return np.ndarray(shape, dtype, memory, -address % CACHE_LINE_BYTES)


def read_only(array: Array) -> Array:
    """Return a read-only view. Kernels see all rows this way, so that they compile only once."""
    view = array.view()
    view.flags.writeable = False
    return view


class PerThread(dict[int, T]):
    """One value for each thread, made when that thread first asks."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make

    def __missing__(self, thread: int) -> T:
        self[thread] = self._make()
        return self[thread]
