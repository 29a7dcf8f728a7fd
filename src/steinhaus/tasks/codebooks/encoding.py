"""Encoding with centres that are prepared once for each codebook, and again if they change."""

import weakref
from functools import cached_property

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.scratch import read_only
from steinhaus.base.threads import default_thread_count, run_tasks
from steinhaus.core.serving.index import CenterIndex
from steinhaus.core.serving.kernels import have_same_bits
from steinhaus.core.serving.subspaces import SubspaceIndex
from steinhaus.io.vectors import blocks_of, detached
from steinhaus.tasks.codebooks.beam import DEFAULT_BEAM, Level, empty_codes, search
from steinhaus.tasks.codebooks.codebook import Codebook, Loss
from steinhaus.tasks.codebooks.kernels import sum_squares
from steinhaus.tasks.codebooks.parts import on_gpu, over_parts, working_type
from steinhaus.tasks.codebooks.single import encode_few

_VALUES_PER_SPAN = 2**18


def measure_loss(rows: Array, centers: Array, levels: int, codes: Array) -> Loss:
    # The spans depend on the shape alone, so the sums have the same bits on any number of threads.
    step = -(-_VALUES_PER_SPAN // rows.shape[1])

    def measure(index: int, _: int) -> Loss:
        span, totals = slice(index * step, (index + 1) * step), np.empty(2)
        sum_squares(rows[span], centers, levels, codes[span], totals)
        return Loss(*totals.tolist())

    if len(rows) <= step:
        return measure(0, 0)
    return Loss.total(run_tasks(measure, -(-len(rows) // step), default_thread_count()))


def _words_of(centers: Array) -> Array:
    return read_only(centers.ravel().view(np.int32))


class _Encoder:
    """A copy of a codebook, with its indexes. Threads may share it."""

    def __init__(self, book: Codebook) -> None:
        self.centers = np.array(book.centers, working_type(book.centers.dtype), order="C")
        self._words, self._is_balanced = _words_of(self.centers), book.balanced
        self._penalties = np.array(book.penalties if book.balanced else [])
        self._n_parts, self._n_levels = book.subspaces, book.levels

    def matches(self, book: Codebook) -> bool:
        if book.penalties is not None and not np.array_equal(book.penalties, self._penalties):
            return False
        words = _words_of(np.ascontiguousarray(book.centers, self.centers.dtype))
        return len(words) == len(self._words) and have_same_bits(words, self._words, 0, len(words))

    @cached_property
    def _index(self) -> CenterIndex | SubspaceIndex:
        return CenterIndex(self.centers[0]) if self._n_parts == 1 else SubspaceIndex(self.centers)

    @cached_property
    def _levels(self) -> list[Level]:
        penalties = self._penalties if self._is_balanced else [None] * len(self.centers)
        return list(map(Level, self.centers, penalties))

    def codes(self, rows: Array, device: str, beam: int) -> Array:
        """Return int32 codes for C-contiguous rows, whose type is no narrower than the centres'."""
        is_plain = self._n_levels == 1 and not self._is_balanced
        if is_plain and device != "cuda":
            return self._index.predict(rows).reshape(len(rows), -1)

        def encode_part(part: int, columns: Array, n_threads: int) -> Array:
            own = slice(part * self._n_levels, (part + 1) * self._n_levels)
            centers = self.centers[own].astype(rows.dtype, copy=False)
            if is_plain:
                labels = on_gpu(columns, n_threads, centers[0]).labels_and_cost(centers[0])[0]
                return np.asarray(labels, np.int32)[:, None]
            width = 1 if self._is_balanced else beam
            start = empty_codes(len(columns))
            return search(columns, centers, self._levels[own], start, width, n_threads, 1)[:, 0]

        where = device if is_plain else "cpu"
        return np.hstack(over_parts(encode_part, rows, self._n_parts, rows.dtype, where))


# Kept beside the codebooks, so that their pickles and copies hold nothing more.
_ENCODERS: weakref.WeakKeyDictionary[Codebook, _Encoder] = weakref.WeakKeyDictionary()


def encode(
    codebook: Codebook, vectors: Array, device: str = "cpu", beam: int = DEFAULT_BEAM
) -> tuple[Array, Loss]:
    """Return the codes and their loss, reading one block of vectors at a time."""
    if result := encode_few(codebook, vectors):
        return result
    encoder = _ENCODERS.get(codebook)
    if encoder is None or not encoder.matches(codebook):
        encoder = _ENCODERS[codebook] = _Encoder(codebook)
    codes = np.empty((len(vectors), len(codebook.centers)), codebook.code_type)
    dtype = working_type(vectors.dtype, encoder.centers.dtype)
    losses = []
    for span in blocks_of(*vectors.shape):
        rows = np.ascontiguousarray(detached(vectors[span]), dtype)
        rows = rows if rows.flags.aligned else rows.copy()
        codes[span] = found = encoder.codes(rows, device, beam)
        losses.append(measure_loss(rows, encoder.centers, codebook.levels, found))
    return codes, Loss.total(losses)
