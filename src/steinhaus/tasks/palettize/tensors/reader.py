"""Files of named tensors, .safetensors and .npz, read and written one tensor at a time."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from steinhaus.base.errors import InputError, reading_as
from steinhaus.tasks.palettize.tensors.base import TensorFile
from steinhaus.tasks.palettize.tensors.npz import NpzFile
from steinhaus.tasks.palettize.tensors.safetensors import SafetensorsFile


@contextlib.contextmanager
def open_tensors(path: Path) -> Iterator[TensorFile]:
    """The format is told by the content."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {str(path)!r}: {error.strerror}; check the path") from None
    with file:
        start = file.read(9)
        if start.startswith(b"version h"):
            raise InputError("the file is a Git LFS pointer; fetch the model with `git lfs pull`")
        is_zip = start.startswith((b"PK\x03\x04", b"PK\x05\x06"))
        if not is_zip and start[8:] != b"{":
            raise InputError(f"{str(path)!r} is neither .safetensors nor .npz; convert it to one")
        with reading_as(".npz" if is_zip else ".safetensors"):
            tensors = NpzFile(file) if is_zip else SafetensorsFile(file)
        yield tensors
