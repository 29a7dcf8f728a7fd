"""Files of vectors, .npy, .fvecs, .bvecs and .fbin: mapped for reading, written in blocks."""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from steinhaus.base.errors import InputError, option, reading_as
from steinhaus.io.disk_array import gather_rows
from steinhaus.io.pages import OpenFile, Pages

# Each vector is its length as an int32, then its values.
_VECS = {".fvecs": "<f4", ".bvecs": "u1"}
# As in DiskANN and the Big ANN benchmarks: the numbers of rows and columns, then the values.
_BINS = {".fbin": "<f4", ".u8bin": "u1", ".i8bin": "i1"}
ENDINGS = ".npy", *_VECS, *_BINS
WRITTEN_ENDINGS = ".npy", ".fvecs"
_BLOCK_VALUES = 2**23
MOST_HELD_BYTES = 2**30


def map_vectors(path: Path) -> np.ndarray | None:
    """Return the file's array as a memory map, or None if it has another format.

    Take its values through `Pages`, which turns a change of the file into an error.
    """
    if path.exists() and not (path.is_file() or path.is_dir()):
        return None  # a pipe can be read only once
    try:
        file = OpenFile(path)
        start = file.stream.read(8)
    except OSError as error:
        raise InputError(f"cannot read {str(path)!r}: {error.strerror}; check the path") from None
    if start.startswith(npy.MAGIC_PREFIX):
        with reading_as(".npy"):
            # This mapping only supplies the header. If the file has changed since, `Pages` tells.
            like = np.load(path, mmap_mode="r", allow_pickle=False)
            return file.map(like.dtype, like.offset, like.shape, np.isfortran(like))
    if (ending := path.suffix.lower()) in _VECS:
        with reading_as(ending):
            return _map_vecs(file, np.dtype(_VECS[ending]), int.from_bytes(start[:4], "little"))
    if ending in _BINS:
        with reading_as(ending):
            return _map_bin(file, np.dtype(_BINS[ending]), start)
    return None


def _map_bin(file: OpenFile, dtype: np.dtype, header: bytes) -> np.ndarray:
    n_rows, length = (int.from_bytes(part, "little") for part in (header[:4], header[4:]))
    size = file.first_status.st_size
    if size != 8 + n_rows * length * dtype.itemsize:
        raise ValueError(
            f"its header declares {n_rows:,} vectors of length {length:,}, "
            f"which do not fit its {size:,} bytes"
        )
    return file.map(dtype, 8, (n_rows, length))


def _map_vecs(file: OpenFile, dtype: np.dtype, length: int) -> np.ndarray:
    size = file.first_status.st_size
    row_bytes = 4 + length * dtype.itemsize
    if not length or size % row_bytes:
        raise ValueError(f"its {size:,} bytes do not divide into vectors of length {length:,}")
    vector = np.dtype([("length", "<i4"), ("values", dtype, (length,))])
    rows = file.map(vector, 0, (size // row_bytes,))
    pages = Pages(rows)
    for span in blocks_of(len(rows), length):
        if (others := pages.read(rows["length"][span]) != length).any():
            number = span.start + others.argmax() + 1
            raise ValueError(f"vector {number:,} differs in length from the first")
    return rows["values"]


def detached(vectors: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
    """Return the array, or the matrix's ascending `rows`, beyond the reach of its file's writers.

    A large copy lies in a scratch file.
    """
    pages = Pages(vectors)
    if not pages.is_copied or not vectors.size or not vectors.ndim:
        return vectors if rows is None else vectors[rows]

    def part(span: slice) -> np.ndarray:
        if rows is None:
            return pages.read(vectors[span])
        first, last = rows.searchsorted([span.start, span.stop])
        return pages.take(vectors[span], rows[first:last] - span.start)

    parts = map(part, blocks_of(len(vectors), vectors.size // len(vectors)))
    return gather_rows(parts, len(vectors if rows is None else rows), MOST_HELD_BYTES)


def write_vectors(
    path: Path, blocks: Iterable[np.ndarray], shape: tuple[int, int], dtype: np.dtype
) -> None:
    """Write blocks of rows as .fvecs, if the name ends so, or else as .npy."""
    with path.open("wb") as file:
        if as_vecs := path.suffix.lower() == ".fvecs":
            length = np.array(shape[1], "<i4").view("<f4")
        else:
            header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
            npy.write_array_header_1_0(file, header)
        for block in blocks:
            if as_vecs:
                if np.abs(block).max() > np.finfo(np.float32).max:
                    raise InputError(
                        f"the values are too large for .fvecs; end {option('out')} in .npy"
                    )
                block = np.insert(block.astype("<f4"), 0, length, axis=1)
            file.write(np.ascontiguousarray(block).data)


def blocks_of(n_rows: int, row_length: int) -> Iterable[slice]:
    """Return spans of rows, of some tens of megabytes each."""
    step = math.ceil(_BLOCK_VALUES / row_length)
    return (slice(start, start + step) for start in range(0, n_rows, step))
