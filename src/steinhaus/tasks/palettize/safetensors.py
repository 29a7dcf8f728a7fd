"""The .safetensors format: the length of a JSON header, that header, and the unpadded bytes.

The library of that name cannot do this job. Without PyTorch it reads bfloat16 and the 8-bit floats
only by loading the whole file, and it takes all tensors at once to write them.
"""

import contextlib
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from steinhaus.base.errors import quoted
from steinhaus.io.members import is_shape
from steinhaus.tasks.palettize import tensor_file
from steinhaus.tasks.palettize.tensor_file import METADATA, STORAGE, TensorEntry, TensorFile


class SafetensorsFile(TensorFile):
    suffix = ".safetensors"

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        size = file.seek(0, 2)
        file.seek(0)
        length = int.from_bytes(file.read(8), "little")
        if length > min(size - 8, tensor_file.LONGEST_HEADER):
            raise ValueError(f"its header claims {length:,} bytes")
        header = json.loads(file.read(length))
        self.metadata = dict(header.pop(METADATA, None) or {})
        self.entries = {}
        end = 0
        for name, fields in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
            kind, shape, span = fields["dtype"], fields["shape"], fields["data_offsets"]
            if not (isinstance(kind, str) and is_shape(shape) and is_shape(span)):
                raise ValueError(f"tensor {quoted(name)} has an invalid type, shape or offsets")
            if not end == span[0] <= span[1]:
                raise ValueError(f"tensor {quoted(name)} does not start where the last one ends")
            entry = TensorEntry(name, kind, tuple(shape), span[1] - end, 8 + length + end)
            if kind in STORAGE and entry.n_values * int(STORAGE[kind][2]) != entry.n_bytes:
                raise ValueError(f"tensor {quoted(name)} does not have the size that it declares")
            self.entries[name] = entry
            end = span[1]
        if 8 + length + end != size:
            raise ValueError(f"it has {size:,} bytes, but its header says {8 + length + end:,}")

    def _read(self, entry: TensorEntry) -> np.ndarray:
        self.file.seek(entry.offset)
        return np.frombuffer(self.file.read(entry.n_bytes), STORAGE[entry.kind], entry.n_values)

    @contextlib.contextmanager
    def rewriting(self, path: Path) -> Iterator[None]:
        # New tensors wait in a temporary file, as the header comes first and is known last.
        self._parts: list[tuple[TensorEntry, IO[bytes]]] = []
        with tempfile.TemporaryFile(dir=path.parent) as self._pending:
            yield
            self._write(path)

    def add(self, name: str, kind: str, values: np.ndarray) -> None:
        entry = TensorEntry(name, kind, values.shape, values.nbytes, self._pending.tell())
        self._pending.write(values.data)
        self._parts.append((entry, self._pending))

    def copy(self, entry: TensorEntry) -> None:
        self._parts.append((entry, self.file))

    def _write(self, path: Path) -> None:
        # With the widest types first, every tensor is aligned for those who map the file.
        self._parts.sort(key=lambda part: -(part[0].n_bytes // max(part[0].n_values, 1)))
        header: dict[str, object] = {METADATA: self.metadata} if self.metadata else {}
        end = 0
        for entry, _ in self._parts:
            span = [end, end := end + entry.n_bytes]
            header[entry.name] = {"dtype": entry.kind, "shape": entry.shape, "data_offsets": span}
        text = json.dumps(header, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 8)
        with path.open("wb") as file:
            file.write(len(text).to_bytes(8, "little") + text)
            for entry, source in self._parts:
                source.seek(entry.offset)
                for done in range(0, entry.n_bytes, tensor_file.CHUNK):
                    file.write(source.read(min(tensor_file.CHUNK, entry.n_bytes - done)))
