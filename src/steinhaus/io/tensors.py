"""Files of named tensors, .safetensors and .npz, read and written one tensor at a time.

The safetensors library wants a whole model in memory to write it, and needs PyTorch for bfloat16.
Its format is the length of a JSON header, that header, and the tensors' bytes without gaps.
"""

import contextlib
import json
import math
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from steinhaus.io.errors import InputError, quoted, reading_as

MOST_VALUES = 2**31  # in a tensor that is read into memory
_LONGEST_HEADER = 100_000_000  # as in the format's specification
_METADATA = "__metadata__"
_CHUNK = 2**22
#: The types that we look into, as they lie in a file. NumPy has no bfloat16.
STORAGE = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "U8": "|u1"}
_KINDS = {code[1:]: kind for kind, code in STORAGE.items() if kind != "BF16"}


class Entry(NamedTuple):
    """What a file says of a tensor. `kind` is its type as safetensors names it."""

    name: str
    kind: str
    shape: tuple[int, ...]
    n_bytes: int
    place: Any = None

    @property
    def n_values(self) -> int:
        return math.prod(self.shape)


def is_shape(shape: Any) -> bool:
    return isinstance(shape, list | tuple) and all(type(n) is int and n >= 0 for n in shape)


class TensorFile:
    """A file of either format, open for reading."""

    suffix: str
    entries: dict[str, Entry]
    metadata: dict[str, str]

    def read(self, entry: Entry) -> np.ndarray:
        """The values, flat and in C order, as `STORAGE` has them."""
        if entry.n_values > MOST_VALUES:
            raise InputError(
                f"tensor {quoted(entry.name)} has {entry.n_values:,} values, more than the limit "
                f"of {MOST_VALUES:,}; split it"
            )
        with reading_as(self.suffix):
            return self._read(entry)

    def _read(self, entry: Entry) -> np.ndarray:
        raise NotImplementedError

    def rewritten(self, path: Path) -> "contextlib.AbstractContextManager[TensorWriter]":
        """A writer for a new file of the same format."""
        raise NotImplementedError


class TensorWriter:
    """`metadata` starts as the source's, and may be changed until the file is closed."""

    metadata: dict[str, str]

    def add(self, name: str, kind: str, values: np.ndarray) -> None:
        raise NotImplementedError

    def copy(self, entry: Entry) -> None:
        """Pass one of the source's tensors through, whatever its type."""
        raise NotImplementedError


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
            tensors = _Npz(file) if is_zip else _Safetensors(file)
        yield tensors


def _copy_span(source: IO[bytes], start: int, length: int, target: IO[bytes]) -> None:
    source.seek(start)
    for done in range(0, length, _CHUNK):
        target.write(source.read(min(_CHUNK, length - done)))


class _Safetensors(TensorFile):
    suffix = ".safetensors"

    def __init__(self, file: IO[bytes]) -> None:
        self.file, size = file, file.seek(0, 2)
        file.seek(0)
        length = int.from_bytes(file.read(8), "little")
        if length > min(size - 8, _LONGEST_HEADER):
            raise ValueError(f"its header claims {length:,} bytes")
        header = json.loads(file.read(length))
        self.metadata, self.entries, end = dict(header.pop(_METADATA, None) or {}), {}, 0
        for name, fields in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
            kind, shape, span = fields["dtype"], fields["shape"], fields["data_offsets"]
            if not (isinstance(kind, str) and is_shape(shape) and is_shape(span)):
                raise ValueError(f"tensor {quoted(name)} has no proper type, shape or offsets")
            if not end == span[0] <= span[1]:
                raise ValueError(f"tensor {quoted(name)} does not start where the last one ends")
            entry = Entry(name, kind, tuple(shape), span[1] - end, 8 + length + end)
            if kind in STORAGE and entry.n_values * int(STORAGE[kind][2]) != entry.n_bytes:
                raise ValueError(f"tensor {quoted(name)} does not have the size that it declares")
            self.entries[name], end = entry, span[1]
        if 8 + length + end != size:
            raise ValueError(f"it has {size:,} bytes, but its header says {8 + length + end:,}")

    def _read(self, entry: Entry) -> np.ndarray:
        self.file.seek(entry.place)
        return np.frombuffer(self.file.read(entry.n_bytes), STORAGE[entry.kind], entry.n_values)

    @contextlib.contextmanager
    def rewritten(self, path: Path) -> Iterator[TensorWriter]:
        with tempfile.TemporaryFile(dir=path.parent) as spool:
            writer = _SafetensorsWriter(self, spool)
            yield writer
            writer.finish(path)


class _SafetensorsWriter(TensorWriter):
    """New tensors wait in a spool, as the header comes first and is known last."""

    def __init__(self, source: _Safetensors, spool: IO[bytes]) -> None:
        self.source, self.spool, self.metadata = source, spool, dict(source.metadata)
        self.parts: list[tuple[Entry, IO[bytes]]] = []

    def add(self, name: str, kind: str, values: np.ndarray) -> None:
        entry = Entry(name, kind, values.shape, values.nbytes, self.spool.tell())
        self.spool.write(values.data)
        self.parts.append((entry, self.spool))

    def copy(self, entry: Entry) -> None:
        self.parts.append((entry, self.source.file))

    def finish(self, path: Path) -> None:
        # With the widest types first, every tensor is aligned for those who map the file.
        self.parts.sort(key=lambda part: -(part[0].n_bytes // max(part[0].n_values, 1)))
        header: dict[str, Any] = {_METADATA: self.metadata} if self.metadata else {}
        end = 0
        for entry, _ in self.parts:
            span = [end, end := end + entry.n_bytes]
            header[entry.name] = {"dtype": entry.kind, "shape": entry.shape, "data_offsets": span}
        text = json.dumps(header, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 8)
        with path.open("wb") as file:
            file.write(len(text).to_bytes(8, "little") + text)
            for entry, holder in self.parts:
                _copy_span(holder, entry.place, entry.n_bytes, file)


class _Npz(TensorFile):
    """The format has no metadata, so ours is a JSON file among the arrays."""

    suffix = ".npz"

    def __init__(self, file: IO[bytes]) -> None:
        self.zip, self.entries, self.metadata = zipfile.ZipFile(file), {}, {}
        for member in self.zip.infolist():
            if member.filename.endswith("/data.pkl"):
                raise InputError("the file is a PyTorch pickle; convert it to .safetensors")
            if member.filename == f"{_METADATA}.json" and member.file_size <= _LONGEST_HEADER:
                self.metadata = dict(json.loads(self.zip.read(member)))
                continue
            entry = self._describe(member)
            if self.entries.setdefault(entry.name, entry) is not entry:
                raise ValueError(f"it holds {quoted(entry.name)} twice")

    def _describe(self, member: zipfile.ZipInfo) -> Entry:
        name = member.filename.removesuffix(".npy")
        if name == member.filename:
            return Entry(name, "file", (), member.file_size, member)
        with self.zip.open(member) as stream:
            is_first = npy.read_magic(stream) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
            shape, _, dtype = read_header(stream)
            n_bytes = member.file_size - stream.tell()
        if not dtype.hasobject and math.prod(shape) * dtype.itemsize != n_bytes:
            raise ValueError(f"{quoted(name)} does not have the size that it declares")
        return Entry(name, _KINDS.get(dtype.str[1:], dtype.name), shape, n_bytes, member)

    def _read(self, entry: Entry) -> np.ndarray:
        with self.zip.open(entry.place) as stream:
            array = npy.read_array(stream, allow_pickle=False)
        return np.ascontiguousarray(array, STORAGE[entry.kind]).reshape(-1)

    @contextlib.contextmanager
    def rewritten(self, path: Path) -> Iterator[TensorWriter]:
        with zipfile.ZipFile(path, "w") as archive:
            writer = _NpzWriter(self, archive)
            yield writer
            if writer.metadata:
                archive.writestr(zipfile.ZipInfo(f"{_METADATA}.json"), json.dumps(writer.metadata))


class _NpzWriter(TensorWriter):
    def __init__(self, source: _Npz, archive: zipfile.ZipFile) -> None:
        self.source, self.zip, self.metadata = source, archive, dict(source.metadata)

    def add(self, name: str, kind: str, values: np.ndarray) -> None:
        with self.zip.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as stream:
            npy.write_array(stream, values, allow_pickle=False)

    def copy(self, entry: Entry) -> None:
        member = zipfile.ZipInfo(entry.place.filename)
        member.compress_type = entry.place.compress_type
        with (
            reading_as(".npz"),
            self.source.zip.open(entry.place) as old,
            self.zip.open(member, "w", force_zip64=True) as new,
        ):
            shutil.copyfileobj(old, new, _CHUNK)
