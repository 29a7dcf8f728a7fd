"""What the formats of named tensors have in common."""

import contextlib
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from steinhaus.base.errors import InputError, quoted, reading_as

MOST_VALUES = 2**31  # in a tensor that is read into memory
LONGEST_HEADER = 100_000_000  # as in the format's specification
METADATA = "__metadata__"
CHUNK = 2**22  # bytes that are copied at a time
#: The types that we look into, as they lie in a file. NumPy has no bfloat16.
STORAGE = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "U8": "|u1"}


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
