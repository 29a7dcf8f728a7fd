"""What the formats of named tensors, .safetensors and .npz, have in common."""

import contextlib
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from steinhaus.base.errors import InputError, quoted, reading_as

MOST_VALUES = 2**31  # in a tensor that is read into memory
LONGEST_HEADER = 100_000_000  # as in the format's specification
METADATA = "__metadata__"
CHUNK = 2**22  # bytes that are copied at a time
#: The types that we look into, as they lie in a file. NumPy has no bfloat16.
STORAGE = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "U8": "|u1"}


class TensorEntry(NamedTuple):
    """What a file says of a tensor. `kind` is its type as safetensors names it."""

    name: str
    kind: str
    shape: tuple[int, ...]
    n_bytes: int
    offset: int = 0  # in a .safetensors file

    @property
    def n_values(self) -> int:
        return math.prod(self.shape)


class TensorFile:
    """An open file, from which a new one of the same format is written one tensor at a time."""

    suffix: str
    entries: dict[str, TensorEntry]
    metadata: dict[str, str]

    def read(self, entry: TensorEntry) -> np.ndarray:
        """Return the values, flat and in C order, as `STORAGE` has them."""
        if entry.n_values > MOST_VALUES:
            raise InputError(
                f"tensor {quoted(entry.name)} has {entry.n_values:,} values, more than the limit "
                f"of {MOST_VALUES:,}; split it"
            )
        with reading_as(self.suffix):
            return self._read(entry)

    def _read(self, entry: TensorEntry) -> np.ndarray:
        raise NotImplementedError

    def rewriting(self, path: Path) -> contextlib.AbstractContextManager[None]:
        """Direct `add` and `copy` to a new file, which gets `metadata` as it is at the end."""
        raise NotImplementedError

    def add(self, name: str, kind: str, values: np.ndarray) -> None:
        raise NotImplementedError

    def copy(self, entry: TensorEntry) -> None:
        """Copy one tensor to the new file, whatever its type."""
        raise NotImplementedError
