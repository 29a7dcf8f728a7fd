"""A user's own vectors for some texts."""

import os

import numpy as np

from steinhaus.base.errors import InputError, counted


def read_embeddings(source: str | os.PathLike[str] | np.ndarray, n_texts: int) -> np.ndarray:
    """One vector a text, in the order of the rows of clustered.csv."""
    if isinstance(source, str | os.PathLike):
        try:  # mapped, so that a header cannot claim more memory than the file has
            source = np.lib.format.open_memmap(source, "r")
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or "it is no .npy file of numbers"
            raise InputError(f"cannot read {str(source)!r}: {cause}; check --embeddings") from None
    vectors = np.asarray(source)
    if vectors.ndim != 2 or not vectors.shape[1] or vectors.dtype.kind not in "fiu":
        raise InputError(
            f"--embeddings takes a matrix of numbers, not {vectors.dtype} of shape {vectors.shape}"
        )
    if len(vectors) != n_texts:
        raise InputError(
            f"--embeddings has {counted(len(vectors), 'row')} for {counted(n_texts, 'text')}; "
            "give one for each, empty texts too"
        )
    is_short = vectors.dtype.itemsize <= 4
    vectors = np.ascontiguousarray(vectors, np.float32 if is_short else np.float64)
    if not (is_finite := np.isfinite(vectors).all(axis=1)).all():
        raise InputError(f"row {is_finite.argmin() + 1} of --embeddings is not finite; mend it")
    return vectors
