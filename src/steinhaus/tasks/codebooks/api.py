"""Training a codebook, encoding vectors and decoding them, in one call each."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from steinhaus.base.arrays import Array, PathLike
from steinhaus.base.checks import check_choice, check_integer, check_seed
from steinhaus.base.errors import InputError, option
from steinhaus.core.backends import check_device
from steinhaus.io.outputs import plan_file
from steinhaus.io.vectors import WRITTEN_ENDINGS, blocks_of, detached, map_vectors, write_vectors
from steinhaus.kmeans.effort import EFFORTS
from steinhaus.tables import options as shared
from steinhaus.tables.read.reader import TableSource
from steinhaus.tasks.codebooks import codebook as books
from steinhaus.tasks.codebooks.codebook import Codebook, Loss
from steinhaus.tasks.codebooks.file import load_codebook, write_codebook
from steinhaus.tasks.codebooks.reader import VectorOptions, is_path, read_vectors


@dataclass(frozen=True, eq=False)
class Quantization:
    """A codebook, and how well it stands for some vectors.

    Attributes
    ----------
    codebook : Codebook
    n_vectors : int
    mean_squared_error : float
        The squared distance from a vector to its reconstruction, averaged over the vectors.
    relative_error : float or None
        The root of that, over the root of the vectors' mean squared length; None if that is 0.
    notes : list of str
    """

    codebook: Codebook
    n_vectors: int
    mean_squared_error: float
    relative_error: float | None
    notes: list[str]

    def summary(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        book = self.codebook
        return {
            "vectors": self.n_vectors,
            "dimensions": book.dimensions,
            "k": book.k,
            "subspaces": book.subspaces,
            "bytes_per_vector": book.subspaces * book.code_type.itemsize,
            "mean_squared_error": self.mean_squared_error,
            "relative_error": self.relative_error,
            "notes": self.notes,
        }


@dataclass(frozen=True, eq=False)
class Encoding(Quantization):
    """Also has `codes`: unsigned integers of shape (vectors, subspaces)."""

    codes: Array = field(repr=False)


def train_codebook(
    vectors: TableSource,
    k: int = 256,
    *,
    subspaces: int = 1,
    effort: str = "quick",
    sample: int | None = None,
    device: str = "auto",
    seed: int = 0,
    out: PathLike | None = None,
    force: bool = False,
    progress: Callable[[str], object] = lambda step: None,
    **options: Unpack[VectorOptions],
) -> Quantization:
    """Learn the centres that will stand for vectors, as `steinhaus codebook train` does.

    Parameters
    ----------
    vectors : array, DataFrame or path
        A .npy, .fvecs or .bvecs file, or a table. Nothing is scaled.
    k : int
        Centres in each subspace.
    subspaces : int
        Above 1, vectors are cut into this many equal parts, each with centres of its own.
    effort : {"draft", "quick", "normal", "best"}
        "quick" makes 7 to 16 passes. The others converge, then search as `KMeans` does.
    sample : int, optional
        Train on this many random vectors, which the reported error then describes.
    device : {"auto", "cpu", "cuda"}
        With "cuda" it trains on a GPU, where "quick" is 25 iterations.
    out : path, optional
        The .npz file to write.
    force : bool
        Replace outputs that were changed, or that steinhaus did not write.
    **options
        `columns`, `ignore` and the options for reading a table, as in `cluster_table`.

    Examples
    --------
    >>> vectors = np.array([[0.0, 5], [1, 5], [10, 7], [11, 5]])
    >>> book = train_codebook(vectors, k=2, subspaces=2).codebook
    >>> encoding = encode_vectors(book, vectors)
    >>> encoding.codes.tolist(), encoding.mean_squared_error
    ([[0, 0], [0, 0], [1, 1], [1, 0]], 0.25)
    >>> decode_vectors(book, encoding.codes)[2].tolist()
    [10.5, 7.0]
    """
    shared.check_options(options, VectorOptions)
    k = check_integer("k", k, 1, books.MOST_CENTERS)
    seed = check_seed(seed)
    subspaces = check_integer("subspaces", subspaces)
    effort = check_choice("effort", effort, EFFORTS, any_case=True)
    device = check_device(device)
    sample = None if sample is None else check_integer("sample", sample, k)
    outputs = plan_file(out, "train", [".npz", ""], [vectors], force, sheet=options.get("sheet"))
    progress("Reading")
    rows, columns, notes = read_vectors(vectors, options, [])
    _check_sizes(len(rows), rows.shape[1], k, subspaces)
    progress("Training")
    with books.locating_bad_values(rows):
        chosen = None
        if sample is not None and sample < len(rows):
            chosen = np.sort(np.random.default_rng(seed).choice(len(rows), sample, False))
        rows = detached(rows, chosen)
        centers, loss = books.train(rows, k, subspaces, effort, seed, device)
    if len(rows) < 10 * k and loss.squared_error:
        notes.append("With under 10 vectors to a centre, new vectors will fit worse than these.")
    result = Quantization(Codebook(centers, columns), len(rows), *_errors(loss, len(rows)), notes)
    if outputs:
        with outputs.staged() as scratch:
            write_codebook(scratch, result.codebook)
    return result


def encode_vectors(
    codebook: Codebook | PathLike,
    vectors: TableSource,
    *,
    device: str = "auto",
    out: PathLike | None = None,
    force: bool = False,
    **options: Unpack[VectorOptions],
) -> Encoding:
    """Give each vector its nearest centres' indices, as `steinhaus codebook encode` does.

    A table's columns are matched by name if the codebook was trained on one. `out` is a .npy file.
    The codes are the same on any `device`.
    """
    shared.check_options(options, VectorOptions)
    device = check_device(device)
    outputs = plan_file(
        out, "encode", [".npy", ""], [codebook, vectors], force, sheet=options.get("sheet")
    )
    book = codebook if isinstance(codebook, Codebook) else load_codebook(codebook)
    rows, _, notes = read_vectors(vectors, options, book.columns)
    if rows.shape[1] != book.dimensions:
        raise InputError(
            f"the vectors have {rows.shape[1]:,} dimensions and the codebook {book.dimensions:,}; "
            "train one on vectors like these"
        )
    with books.locating_bad_values(rows):
        codes, loss = books.encode(book, rows, device)
    result = Encoding(book, len(rows), *_errors(loss, len(rows)), notes, codes)
    if outputs:
        with outputs.staged() as scratch:
            write_vectors(scratch, [codes], codes.shape, codes.dtype)
    return result


def decode_vectors(
    codebook: Codebook | PathLike,
    codes: Array | PathLike,
    *,
    out: PathLike | None = None,
    force: bool = False,
) -> Array:
    """Return the vectors that codes stand for, as `steinhaus codebook decode` writes them.

    With `out`, a .npy or .fvecs file, they are written block by block and returned memory-mapped.
    """
    outputs = plan_file(out, "decode", [*WRITTEN_ENDINGS, ""], [codebook, codes], force)
    book = codebook if isinstance(codebook, Codebook) else load_codebook(codebook)
    if (given := map_vectors(Path(codes)) if is_path(codes) else codes) is None:
        raise InputError(f"{str(codes)!r} is not a .npy file; give what `codebook encode` wrote")
    indices = books.checked_codes(book, detached(np.asarray(given)))
    if out is None or not outputs:
        return books.decode(book, indices)
    if not len(indices):
        raise InputError("there are no codes; give what `codebook encode` wrote")
    shape = len(indices), book.dimensions
    with outputs.staged() as scratch:
        blocks = (books.decode(book, indices[span]) for span in blocks_of(*shape))
        write_vectors(scratch, blocks, shape, book.centers.dtype)
    return np.asarray(map_vectors(Path(out)))


def _check_sizes(n_vectors: int, dimensions: int, k: int, subspaces: int) -> None:
    if n_vectors < k:
        raise InputError(f"{n_vectors:,} vectors are too few for {option('k', k)}; lower it")
    if dimensions % subspaces:
        divisors = [count for count in range(1, dimensions + 1) if dimensions % count == 0]
        nearest = sorted(sorted(divisors, key=lambda count: abs(count - subspaces))[:3])
        raise InputError(
            f"{option('subspaces')} must divide the {dimensions:,} dimensions; "
            f"try {' or '.join(map(str, nearest))}"
        )


def _errors(loss: Loss, n_vectors: int) -> tuple[float, float | None]:
    error, length = loss
    if not math.isfinite(error + length):
        raise InputError("the sum of squares exceeds float64; rescale the vectors")
    return error / n_vectors, math.sqrt(error) / math.sqrt(length) if length else None
