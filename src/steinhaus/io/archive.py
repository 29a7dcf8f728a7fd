"""An .npz file of arrays with a JSON header, read without trusting what it says about itself."""

import json
import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from steinhaus.io.errors import InputError

_HEADER = "header"
# We write without compression. This leaves room for a file that NumPy has saved again with it.
_MOST_GROWTH = 64 << 20


def write_archive(path: Path, header: Any, arrays: Mapping[str, np.ndarray]) -> None:
    """The same content gives the same bytes."""
    text = json.dumps(header, allow_nan=False, indent=1)
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in {_HEADER: np.array(text.encode("ascii")), **arrays}.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, array, allow_pickle=False)


class Archive:
    """Sizes are checked before anything is allocated, and checksums as it is read."""

    def __init__(self, file: IO[bytes], max_bytes: int) -> None:
        file_size = file.seek(0, 2)
        self._zip = zipfile.ZipFile(file)
        self._unread = {member.filename: member for member in self._zip.infolist()}
        size = sum(member.file_size for member in self._unread.values())
        if size > max_bytes:
            raise InputError(
                f"the model holds {size:,} bytes, more than the limit of {max_bytes:,}; "
                "if that is right, load it in Python with a higher max_bytes"
            )
        if size > file_size + _MOST_GROWTH:
            raise InputError(
                f"the model's {file_size:,} bytes would unpack to {size:,}, which is too large "
                "for a file that steinhaus wrote; save the model again"
            )

    def header(self) -> Any:
        return json.loads(self.array(_HEADER).item())

    def array(self, name: str) -> np.ndarray:
        """Each can be read once, so that a header cannot multiply the file's size."""
        if (entry := self._unread.pop(f"{name}.npy", None)) is None:
            raise ValueError(f"it has no {name}")
        with self._zip.open(entry) as member:
            is_first = npy.read_magic(member) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
            shape, _, dtype = read_header(member)
            if dtype.hasobject:
                raise ValueError(f"{name} holds pickled objects")
            if math.prod(shape) * max(dtype.itemsize, 1) != entry.file_size - member.tell():
                raise ValueError(f"{name} does not have the size that it declares")
            member.seek(0)
            array: np.ndarray = npy.read_array(member, allow_pickle=False)
        return array.astype(array.dtype.newbyteorder("="), copy=False)
