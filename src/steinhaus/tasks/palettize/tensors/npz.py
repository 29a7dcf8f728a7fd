"""Named tensors in an .npz file."""

import contextlib
import json
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from steinhaus.base.errors import InputError, quoted, reading_as
from steinhaus.io.members import describe_array, open_npz, read_array, write_array
from steinhaus.tasks.palettize.tensors.base import (
    CHUNK,
    LONGEST_HEADER,
    METADATA,
    STORAGE,
    Entry,
    TensorFile,
    TensorWriter,
)

_MOST_RATIO = 100  # of the metadata to its packed size; as Python objects it grows further
_KINDS = {code[1:]: kind for kind, code in STORAGE.items() if kind != "BF16"}


class NpzFile(TensorFile):
    """The format has no metadata, so ours is a JSON file among the arrays."""

    suffix = ".npz"

    def __init__(self, file: IO[bytes]) -> None:
        self.zip, self.entries, self.metadata = open_npz(file), {}, {}
        for member in self.zip.infolist():
            if member.filename.endswith("/data.pkl"):
                raise InputError("the file is a PyTorch pickle; convert it to .safetensors")
            if member.filename == f"{METADATA}.json":
                if member.file_size > min(LONGEST_HEADER, _MOST_RATIO * member.compress_size):
                    raise ValueError(f"its metadata claims {member.file_size:,} bytes")
                self.metadata = dict(json.loads(self.zip.read(member)))
                continue
            entry = self._describe(member)
            if self.entries.setdefault(entry.name, entry) is not entry:
                raise ValueError(f"it holds {quoted(entry.name)} twice")

    def _describe(self, member: zipfile.ZipInfo) -> Entry:
        name = member.filename.removesuffix(".npy")
        if name == member.filename:
            return Entry(name, "file", (), member.file_size, member)
        shape, dtype, n_bytes = describe_array(self.zip, member)
        return Entry(name, _KINDS.get(dtype.str[1:], dtype.name), shape, n_bytes, member)

    def _read(self, entry: Entry) -> np.ndarray:
        array = read_array(self.zip, entry.place)
        return np.ascontiguousarray(array, STORAGE[entry.kind]).reshape(-1)

    @contextlib.contextmanager
    def rewritten(self, path: Path) -> Iterator[TensorWriter]:
        with zipfile.ZipFile(path, "w") as archive:
            writer = _NpzWriter(self, archive)
            yield writer
            if writer.metadata:
                archive.writestr(zipfile.ZipInfo(f"{METADATA}.json"), json.dumps(writer.metadata))


class _NpzWriter(TensorWriter):
    def __init__(self, source: NpzFile, archive: zipfile.ZipFile) -> None:
        self.source, self.zip, self.metadata = source, archive, dict(source.metadata)

    def add(self, name: str, kind: str, values: np.ndarray) -> None:
        write_array(self.zip, name, values)

    def copy(self, entry: Entry) -> None:
        member = zipfile.ZipInfo(entry.place.filename)
        member.compress_type = entry.place.compress_type
        with (
            reading_as(".npz"),
            self.source.zip.open(entry.place) as old,
            self.zip.open(member, "w", force_zip64=True) as new,
        ):
            shutil.copyfileobj(old, new, CHUNK)
