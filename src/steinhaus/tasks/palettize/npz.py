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
from steinhaus.tasks.palettize import tensor_file
from steinhaus.tasks.palettize.tensor_file import METADATA, STORAGE, TensorEntry, TensorFile

_MOST_RATIO = 100  # of the metadata to its packed size; as Python objects it grows further
_KINDS = {code[1:]: kind for kind, code in STORAGE.items() if kind != "BF16"}


class NpzFile(TensorFile):
    """The format has no metadata, so ours is a JSON file among the arrays."""

    suffix = ".npz"

    def __init__(self, file: IO[bytes]) -> None:
        self.zip = open_npz(file)
        self.entries, self.metadata = {}, {}
        self._members: dict[str, zipfile.ZipInfo] = {}
        for member in self.zip.infolist():
            if member.filename.endswith("/data.pkl"):
                raise InputError("the file is a PyTorch pickle; convert it to .safetensors")
            if member.filename == f"{METADATA}.json":
                limit = min(tensor_file.LONGEST_HEADER, _MOST_RATIO * member.compress_size)
                if member.file_size > limit:
                    raise ValueError(f"its metadata claims {member.file_size:,} bytes")
                self.metadata = dict(json.loads(self.zip.read(member)))
                continue
            entry = self._describe(member)
            if self.entries.setdefault(entry.name, entry) is not entry:
                raise ValueError(f"it holds {quoted(entry.name)} twice")
            self._members[entry.name] = member

    def _describe(self, member: zipfile.ZipInfo) -> TensorEntry:
        name = member.filename.removesuffix(".npy")
        if name == member.filename:
            return TensorEntry(name, "file", (), member.file_size)
        shape, dtype, n_bytes = describe_array(self.zip, member)
        return TensorEntry(name, _KINDS.get(dtype.str[1:], dtype.name), shape, n_bytes)

    def _read(self, entry: TensorEntry) -> np.ndarray:
        array = read_array(self.zip, self._members[entry.name])
        return np.ascontiguousarray(array, STORAGE[entry.kind]).reshape(-1)

    @contextlib.contextmanager
    def rewriting(self, path: Path) -> Iterator[None]:
        with zipfile.ZipFile(path, "w") as self._target:
            yield
            if self.metadata:
                member = zipfile.ZipInfo(f"{METADATA}.json")
                self._target.writestr(member, json.dumps(self.metadata))

    def add(self, name: str, kind: str, values: np.ndarray) -> None:
        write_array(self._target, name, values)

    def copy(self, entry: TensorEntry) -> None:
        original = self._members[entry.name]
        member = zipfile.ZipInfo(original.filename)
        member.compress_type = original.compress_type
        with (
            reading_as(".npz"),
            self.zip.open(original) as old,
            self._target.open(member, "w", force_zip64=True) as new,
        ):
            shutil.copyfileobj(old, new, tensor_file.CHUNK)
