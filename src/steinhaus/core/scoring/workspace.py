"""The scratch arrays in which a thread scores rows."""

import numpy as np
from numpy.typing import DTypeLike

from steinhaus.base.scratch import aligned_zeros
from steinhaus.base.tuning import L1_BYTES, L2_BYTES
from steinhaus.core.layouts import ENTRIES, N_TERMS, STRIDE, Codes, Workspace
from steinhaus.jit.cpu import LANES


def new_codes(n_vectors: int, n_words: int, word_type: DTypeLike) -> Codes:
    return Codes(
        aligned_zeros((n_vectors, n_words), word_type), aligned_zeros((n_vectors, N_TERMS))
    )


def new_workspace(n_candidates: int, n_words: int, codes: Codes) -> Workspace:
    tile_bytes = 4 * LANES * (n_words + n_candidates)
    if 4 * n_candidates * n_words > 2 * L2_BYTES:
        # The centres do not stay cached, so each stretch of them should serve several tiles.
        n_tiles = min(8, L2_BYTES // (4 * LANES * n_words), 2**24 // tile_bytes)
    else:
        n_tiles = L1_BYTES // tile_bytes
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
        best=np.zeros(LANES),
    )
