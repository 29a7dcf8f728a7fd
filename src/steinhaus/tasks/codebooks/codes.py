"""The forms of codes: one integer for each, with a counter that makes rows unique, or packed."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError, option
from steinhaus.io.vectors import blocks_of
from steinhaus.tasks.codebooks.codebook import Codebook


def with_counter(codes: Array) -> Array:
    """Add a column that numbers equal rows from 0, in a wider type if it needs one.

    Rajput and others, "Recommender systems with generative retrieval", NeurIPS 2023.
    """
    keys = codes.view(f"V{codes[0].nbytes}")[:, 0]
    order = keys.argsort(kind="stable")
    ranked, places = keys[order], np.arange(len(codes))
    is_first = np.append(True, ranked[1:] != ranked[:-1])
    ranks = places - np.maximum.accumulate(places * is_first)
    counter = np.empty(len(codes), np.min_scalar_type(ranks.max()))
    counter[order] = ranks
    return np.column_stack([codes, counter])


def _packed_width(n_codes: int, bits: int) -> int:
    return -(-n_codes * bits // 8)


def pack(codes: Array, bits: int) -> Array:
    """Return each row as a string of bits, the lowest first, filled up to whole bytes."""
    packed = np.empty((len(codes), _packed_width(codes.shape[1], bits)), np.uint8)
    for span in blocks_of(len(codes), codes.shape[1] * bits):
        digits = codes[span, :, None] >> np.arange(bits, dtype=codes.dtype) & 1
        packed[span] = np.packbits(digits.reshape(len(digits), -1), axis=1, bitorder="little")
    return packed


def _unpack(packed: Array, book: Codebook) -> Array:
    n_codes, bits = len(book.centers), book.bits
    codes = np.empty((len(packed), n_codes), book.code_type)
    values = 1 << np.arange(bits, dtype=book.code_type)
    for span in blocks_of(len(codes), n_codes * bits):
        digits = np.unpackbits(packed[span], axis=1, count=n_codes * bits, bitorder="little")
        codes[span] = digits.reshape(-1, n_codes, bits) @ values
    return codes


def plain_codes(book: Codebook, given: Array, packed: bool) -> Array:
    """Return checked codes of any form as one integer for each set of centres."""
    n_codes = len(book.centers)
    n_bytes = _packed_width(n_codes, book.bits)
    codes = given[:, None] if given.ndim == 1 and n_codes == 1 else given
    # Tables give their integers as floats.
    if (
        codes.dtype.kind == "f"
        and ((codes == np.floor(codes)) & (abs(codes) < np.float64(2**53))).all()
    ):
        codes = codes.astype(np.int64)
    may_be_packed = codes.dtype == np.uint8 and codes.shape[1:] == (n_bytes,)
    is_unpacked = codes.dtype.kind in "iu" and codes.shape[1:] in ((n_codes,), (n_codes + 1,))
    if may_be_packed and (packed or not is_unpacked or book.bits > 8):
        codes, may_be_packed = _unpack(codes, book), False
    elif packed or not is_unpacked:
        raise InputError(
            f"the codes are {codes.dtype} of shape {codes.shape}, but this codebook takes rows of "
            f"{f'{n_bytes} bytes' if packed else f'{n_codes} integers'}; "
            "give what `codebook encode` made with it"
        )
    codes = codes[:, :n_codes]
    if codes.size and not 0 <= codes.min() <= codes.max() < book.k:
        hint = f", or {option('packed', True)} if they are packed" if may_be_packed else ""
        raise InputError(
            f"the codes go from {codes.min()} to {codes.max()}, but this codebook's from 0 to "
            f"{book.k - 1}; give the codebook that made them{hint}"
        )
    return codes
