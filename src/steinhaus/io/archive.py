"""An .npz file of arrays with a JSON header, read without trusting what it says about itself."""

import json
import math
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import scipy.sparse

from steinhaus.base.errors import InputError
from steinhaus.io.members import describe_array, open_npz, read_array, write_array

_HEADER = "header"
# We write without compression. This allows for a file that NumPy has saved again with it.
_MOST_GROWTH = 64 << 20
_MOST_HEADER_GROWTH = 4 << 20  # as Python objects, JSON takes up to 30 times its size
_MOST_EMPTY_CELLS = 1 << 20  # a loop over an array without bytes must end, too


def write_archive(path: Path, header: object, arrays: Mapping[str, np.ndarray]) -> None:
    """Write the header and the arrays. The same content gives the same bytes."""
    text = json.dumps(header, allow_nan=False, indent=1)
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in {_HEADER: np.array(text.encode("ascii")), **arrays}.items():
            write_array(archive, name, array)


class Archive:
    """An open archive, whose sizes and checksums are verified before their use."""

    def __init__(self, file: IO[bytes], max_bytes: int) -> None:
        file_size = file.seek(0, 2)
        self._zip = open_npz(file)
        self._unread = {member.filename: member for member in self._zip.infolist()}
        size = sum(member.file_size for member in self._unread.values())
        if size > max_bytes:
            raise InputError(
                f"the file holds {size:,} bytes, more than the limit of {max_bytes:,}; "
                "in Python, steinhaus.load takes a model with a higher max_bytes"
            )
        header = self._unread.get(f"{_HEADER}.npy")
        is_header_huge = header and header.file_size > file_size + _MOST_HEADER_GROWTH
        if size > file_size + _MOST_GROWTH or is_header_huge:
            raise InputError(
                f"the file's {file_size:,} bytes would unpack to {size:,}, which is too large "
                "for a file that steinhaus wrote; save it again"
            )

    def header(self) -> Any:
        return json.loads(self.array(_HEADER).item())

    def array(self, name: str) -> np.ndarray:
        """Return an array. Each can be read once, so that a header cannot multiply the data."""
        if (entry := self._unread.pop(f"{name}.npy", None)) is None:
            raise ValueError(f"it has no {name}")
        shape, dtype, n_bytes = describe_array(self._zip, entry)
        if dtype.hasobject:
            raise ValueError(f"{name} holds pickled objects")
        if not n_bytes and math.prod(filter(None, shape)) > _MOST_EMPTY_CELLS:
            raise ValueError(f"{name} does not have the size that it declares")
        array = read_array(self._zip, entry)
        return array.astype(array.dtype.newbyteorder("="), copy=False)


def checked_csr(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, shape: Sequence[int]
) -> scipy.sparse.csr_array:
    """Build a sparse matrix from a file's arrays, checking the indices that SciPy trusts."""
    matrix = scipy.sparse.csr_array((data, indices, indptr), shape)
    matrix.check_format(full_check=True)
    if (np.diff(matrix.indptr) < 0).any():  # which that check skips if the last one is 0
        raise ValueError("a sparse matrix has its rows out of order")
    return matrix
