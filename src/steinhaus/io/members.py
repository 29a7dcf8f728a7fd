"""The members of an .npz file, whose sizes and shapes are checked before memory is taken."""

import math
import zipfile
from typing import IO

import numpy as np
from numpy.lib import format as npy

from steinhaus.base.errors import quoted

# NumPy writes no other way, and zipfile would unpack the others without a bound.
_MOST_RATIOS = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1032}
_MOST_AXES = 64  # as in NumPy


def open_npz(file: IO[bytes]) -> zipfile.ZipFile:
    file_size = file.seek(0, 2)
    archive = zipfile.ZipFile(file)
    if sum(member.compress_size for member in archive.infolist()) > file_size:
        raise ValueError("its parts claim more bytes than it has")
    for member in archive.infolist():
        if member.compress_type not in _MOST_RATIOS:
            raise ValueError(f"{quoted(member.filename)} is not packed as NumPy packs")
        if member.file_size > member.compress_size * _MOST_RATIOS[member.compress_type]:
            raise ValueError(f"{quoted(member.filename)} claims more bytes than it has")
    return archive


def is_shape(shape: object) -> bool:
    return (
        isinstance(shape, list | tuple)
        and len(shape) <= _MOST_AXES
        and all(type(length) is int and 0 <= length < 2**63 for length in shape)
    )


def describe_array(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo
) -> tuple[tuple[int, ...], np.dtype, int]:
    """Return the shape, the type and the number of bytes, without reading the values."""
    with archive.open(member) as stream:
        is_first = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        n_bytes = member.file_size - stream.tell()
    if not is_shape(shape) or not (dtype.hasobject or math.prod(shape) * dtype.itemsize == n_bytes):
        raise ValueError(f"{quoted(member.filename)} does not have the size that it declares")
    return shape, dtype, n_bytes


def read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(member) as stream:
        return np.asarray(npy.read_array(stream, allow_pickle=False))


def write_array(archive: zipfile.ZipFile, name: str, array: np.ndarray) -> None:
    """Add a member without a timestamp, so that the same content gives the same bytes."""
    with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as stream:
        npy.write_array(stream, array, allow_pickle=False)
