"""The .safetensors format: the length of a JSON header, that header, and the bytes without gaps.

The library of that name cannot do this job. Without PyTorch it reads bfloat16 and the 8-bit floats
only by loading the whole file, and it takes all tensors at once to write them.
"""

import contextlib
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from steinhaus.base.errors import quoted
from steinhaus.io.members import is_shape
from steinhaus.tasks.palettize.tensors.base import (
    CHUNK,
    LONGEST_HEADER,
    METADATA,
    STORAGE,
    Entry,
    TensorFile,
    TensorWriter,
)


def _copy_span(source: IO[bytes], start: int, length: int, target: IO[bytes]) -> None:
    source.seek(start)
    for done in range(0, length, CHUNK):
        target.write(source.read(min(CHUNK, length - done)))


class SafetensorsFile(TensorFile):
    suffix = ".safetensors"

    def __init__(self, file: IO[bytes]) -> None:
        self.file, size = file, file.seek(0, 2)
        file.seek(0)
        length = int.from_bytes(file.read(8), "little")
        if length > min(size - 8, LONGEST_HEADER):
            raise ValueError(f"its header claims {length:,} bytes")
        header = json.loads(file.read(length))
        self.metadata, self.entries, end = dict(header.pop(METADATA, None) or {}), {}, 0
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

    def __init__(self, source: SafetensorsFile, spool: IO[bytes]) -> None:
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
        header: dict[str, Any] = {METADATA: self.metadata} if self.metadata else {}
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
