"""Memory for kernels to work in."""

import ctypes
import math
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

from steinhaus.kernels.compiler.cpu import LANES
from steinhaus.kernels.layouts import ENTRIES, N_TERMS, STRIDE, Array, Codes, Csr, Workspace

T = TypeVar("T")

_CACHE_LINE = 64
_FIRST_LEVEL_BYTES = 24 * 2**10
_SECOND_LEVEL_BYTES = 256 * 2**10


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned_zeros(shape: tuple[int, ...], dtype: Any = np.float32) -> Array:
    """Zeros that start on a cache line, as a vector load across two lines costs double."""
    memory = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory.data))
    return np.ndarray(shape, dtype, memory, -address % _CACHE_LINE)


def read_only(array: Array) -> Array:
    """A read-only view. Kernels see all rows this way, so that they compile only once."""
    view = array.view()
    view.flags.writeable = False
    return view


def read_only_csr(matrix: Any) -> Csr:
    """The same for the arrays of a SciPy CSR matrix."""
    return Csr(*map(read_only, (matrix.data, matrix.indices, matrix.indptr)))


class PerThread(dict[int, T], Generic[T]):
    """One value for each thread, made when that thread first asks."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make

    def __missing__(self, thread: int) -> T:
        self[thread] = self._make()
        return self[thread]


def new_codes(n_vectors: int, n_words: int, word_type: Any) -> Codes:
    return Codes(
        aligned_zeros((n_vectors, n_words), word_type), aligned_zeros((n_vectors, N_TERMS))
    )


def new_workspace(n_candidates: int, n_words: int, codes: Codes) -> Workspace:
    tile_bytes = 4 * LANES * (n_words + n_candidates)
    if 4 * n_candidates * n_words > 2 * _SECOND_LEVEL_BYTES:
        # The centres do not stay cached, so each stretch of them should serve several tiles.
        n_tiles = min(8, _SECOND_LEVEL_BYTES // (4 * LANES * n_words), 2**24 // tile_bytes)
    else:
        n_tiles = _FIRST_LEVEL_BYTES // tile_bytes
    n_tiles = max(n_tiles, 1)
    per_row = aligned_zeros((4, n_tiles * LANES))
    return Workspace(
        words=aligned_zeros((LANES, n_words), codes.words.dtype),
        terms=np.zeros((LANES, N_TERMS), np.float32),
        tile_words=aligned_zeros((n_tiles, n_words, LANES), codes.words.dtype),
        tile_terms=aligned_zeros((n_tiles, N_TERMS, LANES)),
        scores=aligned_zeros((n_tiles, n_candidates + STRIDE, LANES)),
        candidates=np.zeros(n_candidates + LANES, np.int32),
        picked=per_row[0].view(np.int32),
        labels=per_row[1].view(np.int32),
        nearest=per_row[2],
        second=per_row[3],
        codes=codes,
        entry_columns=np.empty(ENTRIES, np.int64),
        entry_values=np.empty(ENTRIES, np.float32),
        held=np.zeros(LANES),
    )
