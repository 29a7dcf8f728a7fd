"""The scratch arrays in which a thread scores rows."""

import numpy as np
from numpy.typing import DTypeLike

from steinhaus.base.scratch import aligned_empty, aligned_zeros
from steinhaus.base.tuning import L1_BYTES, L2_BYTES
from steinhaus.core.layouts import N_TERMS, STRIDE, Codes, Workspace
from steinhaus.jit.cpu import LANES, WIDTH


def new_codes(n_vectors: int, n_words: int, word_type: DTypeLike) -> Codes:
    return Codes(
        aligned_zeros((n_vectors, n_words), word_type), aligned_zeros((n_vectors, N_TERMS))
    )


NO_CODES = new_codes(0, WIDTH, np.float32)


def new_workspace(n_candidates: int, n_words: int, codes: Codes, n_held: int = 0) -> Workspace:
    """Return scratch for a batch of tiles, or to hold `n_held` tiles and score one at a time."""
    tile_bytes = 4 * LANES * (n_words + n_candidates)
    if 4 * n_candidates * n_words > 2 * L2_BYTES:
        # The centres do not stay cached, so each stretch of them should serve several tiles.
        n_tiles = min(8, L2_BYTES // (4 * LANES * n_words), 2**24 // tile_bytes)
    else:
        n_tiles = L1_BYTES // tile_bytes
    n_tiles = 1 if n_held else max(n_tiles, 1)
    new_tiles = aligned_empty if n_held else aligned_zeros  # held tiles are all filled at once
    n_held = n_held or n_tiles
    per_row = aligned_zeros((4, n_held * LANES))
    return Workspace(
        words=aligned_zeros((LANES, n_words), codes.words.dtype),
        terms=np.zeros((LANES, N_TERMS), np.float32),
        tile_words=new_tiles((n_held, n_words, LANES), codes.words.dtype),
        tile_terms=aligned_zeros((n_held, N_TERMS, LANES)),
        scores=aligned_zeros((n_tiles, n_candidates + STRIDE, LANES)),
        candidates=np.zeros(n_candidates + LANES, np.int32),
        picked=per_row[0].view(np.int32),
        labels=per_row[1].view(np.int32),
        nearest=per_row[2],
        second=per_row[3],
        codes=codes,
        best=np.zeros(LANES),
    )
