"""Centres laid out in tiles, and the search of dense rows among them."""

import collections

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.base.scratch import aligned_zeros, read_only, round_up
from steinhaus.base.threads import run_spans
from steinhaus.core.centers import CenterSet, screen_suits
from steinhaus.core.dataset import Dataset, NotFiniteError
from steinhaus.core.layouts import N_TERMS, NORM, STRIDE, TOTAL
from steinhaus.core.scoring.encode import SIGN_BITS
from steinhaus.core.scoring.scores import WORDS_AT_ONCE
from steinhaus.core.serving.kernels import Batch, search_dense
from steinhaus.core.serving.selection import Selection
from steinhaus.jit.cpu import INTEGERS_PER_WORD, LANES

# A batch reads all the centres once, so more rows save traffic, until their scores cause it.
_MOST_BATCH_ROWS = 8 * STRIDE
_SCORE_BYTES = 2**22
# What it costs to choose and measure one of the nearest centres, besides its columns.
_CHOICE_WORK = 4000

_Scratch = tuple[tuple[Array, ...], tuple[Array, ...]]


def new_selection(n_rows: int, n_centers: int) -> Selection:
    # With one more tile, the rows do not all fall into the same sets of the cache.
    width = round_up(n_centers, LANES) + LANES
    listed, members = np.empty(width + LANES, np.int32), np.zeros(n_centers, np.int32)
    measured, squares = np.empty((2, n_centers))
    return Selection(aligned_zeros((n_rows, width)), listed, measured, members, squares)


def choice_work(n: int, row_work: float) -> float:
    return n * (_CHOICE_WORK + tuning.EXACT_WORK * row_work)


def require_finite(spans_were_finite: list[bool]) -> None:
    if not all(spans_were_finite):
        raise NotFiniteError("Input contains NaN, infinity or a value that is too large.")


def _as_tiles(vectors: Array, n_parts: int) -> Array:
    """Return `[vector, item]` as `[tile, item, lane]`. Each part starts a new tile."""
    parts = vectors.reshape(n_parts, -1, vectors.shape[1])
    n_whole, n_left = divmod(parts.shape[1], LANES)
    tiles = aligned_zeros((n_parts, n_whole + (n_left > 0), parts.shape[2], LANES), parts.dtype)
    lanes = tiles.swapaxes(2, 3)
    lanes[:, :n_whole] = parts[:, : n_whole * LANES].reshape(lanes[:, :n_whole].shape)
    lanes[:, -1, :n_left] = parts[:, n_whole * LANES :]
    return tiles.reshape(-1, *tiles.shape[2:])


class CenterTiles:
    """Fixed centres for each of `n_parts` equal runs of columns. Threads may share it.

    `values` is C-contiguous, holds one part's centres after another's, and must not change.
    """

    def __init__(self, values: Array, n_parts: int = 1) -> None:
        self.n_parts, self.n_centers = n_parts, len(values) // n_parts
        n_columns = values.shape[1]
        screened = screen_suits(n_columns, self.n_centers)
        data = Dataset(values, n_threads=1, also_cover=values, scan=False)
        centers = CenterSet.at(data, values, screened)
        words, terms = centers.codes
        n_words = round_up(-(-n_columns // (INTEGERS_PER_WORD if screened else 1)), WORDS_AT_ONCE)
        tile_words = _as_tiles(words[:, :n_words], n_parts)
        if screened:
            tile_words ^= SIGN_BITS
        tile_terms = _as_tiles(terms[:, :TOTAL], n_parts)
        n_tiles = len(tile_terms) // n_parts
        tile_terms[n_tiles - 1 :: n_tiles, NORM, (self.n_centers - 1) % LANES + 1 :] = np.inf
        self._tiles = read_only(values), tile_words, tile_terms
        self._frame = tuple(data.frame)
        self._row_words = words.shape[1]
        self._scan_work = centers.scan_work
        self._choice_work = n_parts * choice_work(1, data.row_work)
        # Appending and popping are atomic, so each search has scratch of its own.
        self._spare: collections.deque[_Scratch] = collections.deque()

    def _new_scratch(self) -> _Scratch:
        fitting = _SCORE_BYTES // (4 * max(self.n_centers, self._row_words)) // STRIDE * STRIDE
        n_rows = min(max(fitting, STRIDE), _MOST_BATCH_ROWS)
        batch = Batch(
            aligned_zeros((n_rows, self._row_words), self._tiles[1].dtype),
            aligned_zeros((n_rows, N_TERMS)),
            np.arange(n_rows, dtype=np.int32),
            aligned_zeros((n_rows, LANES)),
        )
        return tuple(batch), tuple(new_selection(n_rows, self.n_centers))

    def search(self, rows: Array, n: int, n_threads: int | None) -> tuple[Array, Array]:
        """Return the distances and labels of the n nearest centres, as (n_rows * n_parts, n).

        The rows are C-contiguous, and of the centres' type.
        """
        n_rows, n_parts, tiles, frame = len(rows), self.n_parts, self._tiles, self._frame
        parts = read_only(rows if n_parts == 1 else rows.reshape(n_rows * n_parts, -1))
        shape = n_rows * n_parts, n
        distances, labels = np.empty(shape, rows.dtype), np.empty(shape, np.int32)

        def search_span(start: int, stop: int, _: int) -> bool:
            try:
                batch, selection = self._spare.pop()
            except IndexError:
                batch, selection = self._new_scratch()
            is_finite: bool = search_dense(
                parts, start, stop, n_parts, tiles, frame, distances, labels, batch, selection
            )
            self._spare.append((batch, selection))
            return is_finite

        if n_rows == 1:
            require_finite([search_span(0, 1, 0)])
        else:
            work = n_rows * (self._scan_work + n * self._choice_work)
            require_finite(run_spans(search_span, n_rows, work, n_threads, STRIDE))
        return distances, labels
