"""A bag of visual words for a folder of images, in one call."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import scipy.sparse

from steinhaus.base.arrays import Array, PathLike
from steinhaus.base.checks import check_integer, check_seed
from steinhaus.base.errors import InputError, quoted, reading_as
from steinhaus.base.public import public
from steinhaus.base.threads import default_thread_count, run_tasks
from steinhaus.io.archive import checked_csr
from steinhaus.io.images import ImageSource
from steinhaus.io.outputs import Outputs, plan_folder
from steinhaus.tables.store.table import Dialect
from steinhaus.tables.write import write_csv
from steinhaus.tasks.codebooks import words
from steinhaus.tasks.codebooks.codebook import Codebook
from steinhaus.tasks.codebooks.file import read_codebook, write_codebook

INDEX, HISTOGRAMS = "words.npz", "histograms.csv"
MOST_WORDS = 2**14 - 1  # a spreadsheet has one more column than this
_PARTS = "data", "indices", "indptr"


class Match(NamedTuple):
    image: str
    similarity: float


@public
@dataclass(frozen=True, repr=False, eq=False)
class VisualWords:
    """A vocabulary, and how often each image has each of its words.

    Attributes
    ----------
    codebook : Codebook
    images : list of str
        Paths within the folder.
    histograms : scipy.sparse.csr_array of shape (images, words)
    notes : list of str
    """

    codebook: Codebook
    images: list[str]
    histograms: scipy.sparse.csr_array
    notes: list[str]

    def __repr__(self) -> str:
        return f"VisualWords({len(self.images)} images, {self.codebook.k} words)"

    def query(self, image: ImageSource, top: int = 10) -> list[Match]:
        """Return the images most like a file, Pillow image or array, with cosines from 0 to 1."""
        top = check_integer("top", top)
        words.require_scikit_image()
        if not len(descriptors := words.describe(image)):
            raise InputError("the query has no detail to describe; give a photo")
        counts = words.count_words(self.codebook, [descriptors])
        scores = words.similarities(self.histograms, counts)
        order = np.argsort(-scores, kind="stable")[:top]
        return [Match(self.images[at], float(scores[at])) for at in order if scores[at] > 0]

    def summary(self) -> dict[str, object]:
        """Return what `--json` prints."""
        sizes = {"images": len(self.images), "descriptors": int(self.histograms.sum())}
        return {"k": self.codebook.k, **sizes, "notes": self.notes}


def visual_words(
    folder: PathLike,
    k: int | None = None,
    *,
    seed: int = 0,
    out: PathLike | None = None,
    force: bool = False,
    progress: Callable[[str], object] = lambda step: None,
) -> VisualWords:
    """Count visual words in the images in and below a folder, as `steinhaus codebook words` does.

    Parameters
    ----------
    k : int, optional
        The number of words. By default 3 for every 4 descriptors, and at most 4,096.
    out : path, optional
        The folder for histograms.csv and for words.npz, which `load_visual_words` reads.
    force : bool
        Replace outputs that were changed, or that steinhaus did not write.
    """
    k = None if k is None else check_integer("k", k, 1, MOST_WORDS)
    seed = check_seed(seed)
    if not (files := words.image_files(Path(folder))):
        raise InputError(f"found no images in {str(folder)!r}; give a folder of them")
    outputs = plan_folder(out, "words", [INDEX, HISTOGRAMS], [folder], force)
    words.require_scikit_image()

    def describe(at: int, _: int) -> Array | InputError:
        if at % (len(files) // 20 + 1) == 0:
            progress(f"Describing image {at + 1:,} of {len(files):,}")
        try:
            return words.describe(files[at])
        except InputError as error:
            return error

    described = {}
    notes = []
    results = run_tasks(describe, len(files), default_thread_count())
    for file, found in zip(files, results, strict=True):
        name = file.relative_to(folder).as_posix().encode(errors="backslashreplace").decode()
        if isinstance(found, InputError):
            notes.append(f"Skipped {quoted(name)}: {found}.")
            continue
        described[name] = found
        if not len(found):
            notes.append(f"{quoted(name)} has no detail to describe, so no query will find it.")
    if not described:
        raise InputError(f"no image could be read; the first: {results[0]}")
    progress("Learning words")
    descriptors = list(described.values())
    book = words.learn_words(descriptors, k, seed)
    result = VisualWords(book, list(described), words.count_words(book, descriptors), notes)
    if outputs:
        _write(result, outputs)
    return result


def _write(result: VisualWords, outputs: Outputs) -> None:
    counts = result.histograms.astype(np.int16).T.toarray(order="C")
    columns = {f"word_{word}": pa.chunked_array([row]) for word, row in enumerate(counts)}
    with outputs.staged() as scratch:
        names = pa.chunked_array([result.images])
        write_csv(scratch / HISTOGRAMS, {"image": names, **columns}, Dialect())
        parts = {part: getattr(result.histograms, part) for part in _PARTS}
        write_codebook(scratch / INDEX, result.codebook, images=np.array(result.images), **parts)


def load_visual_words(path: PathLike) -> VisualWords:
    """Read a words.npz, or the one in a folder, to query it."""
    file = Path(path, INDEX) if Path(path).is_dir() else Path(path)
    book, (images, data, indices, indptr) = read_codebook(file, ["images", *_PARTS])
    with reading_as("as visual words"):
        histograms = checked_csr(data, indices, indptr, (len(images), book.k))
        is_counts = histograms.dtype.kind == "i" and (histograms.data > 0).all()
        if not is_counts or book.centers.shape[::2] != (1, words.DESCRIPTOR_LENGTH):
            raise ValueError("its words or counts have the wrong form")
    return VisualWords(book, list(map(str, images)), histograms, [])


def is_saved_index(path: Path) -> bool:
    """Return whether this is an earlier output, and not a folder of images."""
    if path.is_dir():
        return (path / INDEX).is_file() and not words.image_files(path)
    return path.suffix == ".npz"
