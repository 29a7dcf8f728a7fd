"""Training a codebook, encoding vectors and decoding them, in one call each."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from steinhaus.base.arrays import Array, PathLike, is_path_list
from steinhaus.base.checks import check_choice, check_integer, check_seed
from steinhaus.base.errors import InputError, counted, option
from steinhaus.core.backends import check_device
from steinhaus.core.vectors import as_numpy
from steinhaus.io.outputs import plan_file
from steinhaus.io.shards import open_vectors
from steinhaus.io.vectors import WRITTEN_ENDINGS, blocks_of, detached, map_vectors, write_vectors
from steinhaus.kmeans.effort import EFFORTS
from steinhaus.tables import options as shared
from steinhaus.tasks.codebooks import codes as forms
from steinhaus.tasks.codebooks.beam import DEFAULT_BEAM, MOST_BEAM
from steinhaus.tasks.codebooks.codebook import MOST_CENTERS, MOST_LEVELS, Codebook, Loss, decode
from steinhaus.tasks.codebooks.encoding import encode
from steinhaus.tasks.codebooks.file import load_codebook, write_codebook
from steinhaus.tasks.codebooks.parts import locate_bad_value
from steinhaus.tasks.codebooks.reader import (
    VectorOptions,
    VectorSource,
    files_of,
    is_path,
    read_vectors,
)
from steinhaus.tasks.codebooks.training import Plan, train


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
            "levels": book.levels,
            "bytes_per_vector": len(book.centers) * book.code_type.itemsize,
            "mean_squared_error": self.mean_squared_error,
            "relative_error": self.relative_error,
            "notes": self.notes,
        }


@dataclass(frozen=True, eq=False)
class Encoding(Quantization):
    """Also has `codes`: unsigned integers of shape (vectors, subspaces * levels).

    Unique codes have one more column, and packed codes are rows of bytes.
    """

    codes: Array = field(repr=False)

    def summary(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return super().summary() | {"bytes_per_vector": self.codes[0].nbytes}


def train_codebook(
    vectors: VectorSource,
    k: int = 256,
    *,
    subspaces: int = 1,
    levels: int = 1,
    balanced: bool = False,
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
    vectors : array, tensor, table, path or list of paths
        A .npy, .fvecs, .bvecs or .fbin file, a folder of those, or a table. Nothing is scaled.
    k : int
        Centres in each subspace.
    subspaces : int
        Above 1, vectors are cut into this many equal parts, each with centres of its own.
    levels : int
        Above 1, each further set of k centres quantises what the earlier ones leave.
    balanced : bool
        Give each centre equally many vectors, and a penalty that evens out new ones too.
    effort : {"draft", "quick", "normal", "best"}
        "quick" trains for a few epochs. The others are those of `KMeans`.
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
    k = check_integer("k", k, 1, MOST_CENTERS)
    seed = check_seed(seed)
    subspaces = check_integer("subspaces", subspaces)
    levels = check_integer("levels", levels, 1, MOST_LEVELS)
    effort = check_choice("effort", effort, EFFORTS, any_case=True)
    device = check_device(device)
    if balanced and (device == "cuda" or effort != "quick"):
        other = option("device", device) if device == "cuda" else option("effort", effort)
        raise InputError(f"{option('balanced')} does not go with {other}; leave out one of them")
    sample = None if sample is None else check_integer("sample", sample, k)
    outputs = plan_file(
        out, "train", [".npz", ""], files_of(vectors), force, sheet=shared.part(options)
    )
    progress("Reading")
    rows, columns, notes = read_vectors(vectors, options, [])
    _check_sizes(len(rows), rows.shape[1], k, subspaces)
    progress("Training")
    chosen = None
    if sample is not None and sample < len(rows):
        chosen = np.sort(np.random.default_rng(seed).choice(len(rows), sample, False))
    used = detached(rows, chosen)
    try:
        book, loss = train(used, Plan(k, subspaces, levels, bool(balanced), effort, device), seed)
    except ValueError as error:
        raise locate_bad_value(rows, error) from error
    if len(used) < 10 * k and loss.squared_error:
        notes.append("With under 10 vectors to a centre, new vectors will fit worse than these.")
    result = Quantization(
        replace(book, columns=columns), len(used), *_errors(loss, len(used)), notes
    )
    if outputs:
        with outputs.staged() as scratch:
            write_codebook(scratch, result.codebook)
    return result


def encode_vectors(
    codebook: Codebook | PathLike,
    vectors: VectorSource,
    *,
    beam: int | None = None,
    unique: bool = False,
    packed: bool = False,
    device: str = "auto",
    out: PathLike | None = None,
    force: bool = False,
    **options: Unpack[VectorOptions],
) -> Encoding:
    """Give each vector its nearest centres' indices, as `steinhaus codebook encode` does.

    A table's columns are matched by name if the codebook was trained on one. `out` is a .npy file.
    The codes are the same on any `device`.

    Parameters
    ----------
    beam : int, optional
        With several levels, how many partial codes are kept at each: 5 by default. More give a
        lower error in more time. A balanced codebook keeps 1.
    unique : bool
        Add a column that numbers the vectors with equal codes from 0, in their order.
    packed : bool
        Give each code only the bits that k needs, in faiss's layout.
    """
    if options:
        shared.check_options(options, VectorOptions)
    device = check_device(device)
    if unique and packed:
        raise InputError(
            f"{option('unique')} adds a column that cannot be packed; leave out {option('packed')}"
        )
    outputs = None
    if out is not None:  # the arguments alone take a tenth of the time for one vector
        sources = [codebook, *files_of(vectors)]
        outputs = plan_file(out, "encode", [".npy", ""], sources, force, sheet=shared.part(options))
    book = codebook if isinstance(codebook, Codebook) else load_codebook(codebook)
    beam = DEFAULT_BEAM if beam is None else _check_beam(beam, book)
    rows, _, notes = read_vectors(vectors, options, book.columns)
    if rows.shape[1] != book.dimensions:
        raise InputError(
            f"the vectors have {rows.shape[1]:,} dimensions and the codebook {book.dimensions:,}; "
            "train one on vectors like these"
        )
    try:
        codes, loss = encode(book, rows, device, beam)
    except ValueError as error:
        raise locate_bad_value(rows, error) from error
    if unique:
        codes = forms.with_counter(codes)
        if n_repeats := int(np.count_nonzero(codes[:, -1])):
            notes.append(
                f"Only the last column tells {counted(n_repeats, 'vector')} from earlier ones."
            )
    elif packed:
        codes = forms.pack(codes, book.bits)
    result = Encoding(book, len(rows), *_errors(loss, len(rows)), notes, codes)
    if outputs:
        with outputs.staged() as scratch:
            write_vectors(scratch, [codes], codes.shape, codes.dtype)
    return result


def decode_vectors(
    codebook: Codebook | PathLike,
    codes: VectorSource,
    *,
    packed: bool = False,
    out: PathLike | None = None,
    force: bool = False,
) -> Array:
    """Return the vectors that codes stand for, as `steinhaus codebook decode` writes them.

    With `out`, a .npy or .fvecs file, they are written block by block and returned memory-mapped.
    The last column of unique codes is ignored. Packed codes are known by their shape, but need
    `packed` where they are as wide as others.
    """
    outputs = plan_file(out, "decode", [*WRITTEN_ENDINGS, ""], [codebook, *files_of(codes)], force)
    book = codebook if isinstance(codebook, Codebook) else load_codebook(codebook)
    is_stored = is_path(codes) or is_path_list(codes)
    if (given := open_vectors(codes) if is_stored else as_numpy(codes)) is None:
        raise InputError(f"{str(codes)!r} is not a .npy file; give what `codebook encode` wrote")
    indices = forms.plain_codes(book, detached(given), packed)
    if out is None or not outputs:
        return decode(book, indices)
    if not len(indices):
        raise InputError("there are no codes; give what `codebook encode` wrote")
    shape = len(indices), book.dimensions
    with outputs.staged() as scratch:
        blocks = (decode(book, indices[span]) for span in blocks_of(*shape))
        write_vectors(scratch, blocks, shape, book.centers.dtype)
    return np.asarray(map_vectors(Path(out)))


def _check_beam(given: int, book: Codebook) -> int:
    beam = check_integer("beam", given, 1, MOST_BEAM)
    if beam > 1 and book.balanced:
        raise InputError(f"a beam search would undo the codebook's balance; drop {option('beam')}")
    return beam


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
