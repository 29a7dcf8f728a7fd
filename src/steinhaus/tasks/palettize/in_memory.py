"""A dict of tensors, to be written as one of the formats."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.core.vectors import as_numpy
from steinhaus.tasks.palettize.npz import NpzFile
from steinhaus.tasks.palettize.safetensors import SafetensorsFile
from steinhaus.tasks.palettize.tensor_file import METADATA, TensorEntry, TensorFile

# From the names that NumPy and PyTorch share to those of safetensors.
_KINDS = {
    "bool": "BOOL",
    "bfloat16": "BF16",
    "complex64": "C64",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2",
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    **{f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"U{bits}" for bits in (8, 16, 32, 64)},
}
_NOT_IN_NUMPY = "BF16", "F8_E4M3", "F8_E5M2"


def _is_torch(tensor: object) -> bool:
    return hasattr(tensor, "detach")


def _describe(name: object, tensor: Any) -> TensorEntry:
    if not isinstance(name, str) or name == METADATA:
        raise InputError(f"{name!r} cannot be the name of a tensor; rename it")
    dtype = getattr(tensor, "dtype", None)
    kind = _KINDS.get(getattr(dtype, "name", str(dtype).removeprefix("torch.")))
    if kind is None:
        what = type(tensor).__name__ if dtype is None else dtype
        raise InputError(
            f"{quoted(name)} is of type {what}, not an array of numbers; "
            "give a flat dict of tensors, such as model.state_dict()"
        )
    return TensorEntry(name, kind, tuple(tensor.shape), tensor.nbytes)


class _FromDict(TensorFile):
    """Replaces the reading half of a format."""

    def __init__(self, tensors: Mapping[str, Any]) -> None:
        self._tensors = tensors
        self.entries = {name: _describe(name, tensor) for name, tensor in tensors.items()}
        self.metadata = {}

    def _read(self, entry: TensorEntry) -> np.ndarray:
        tensor = self._tensors[entry.name]
        if entry.kind in _NOT_IN_NUMPY and _is_torch(tensor):
            import torch

            tensor = tensor.detach().view(torch.int16 if entry.kind == "BF16" else torch.uint8)
        array = as_numpy(tensor) if _is_torch(tensor) else np.asarray(tensor)
        if entry.kind in _NOT_IN_NUMPY:
            array = array.view(f"u{array.itemsize}")
        return np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1)

    def copy(self, entry: TensorEntry) -> None:
        self.add(entry.name, entry.kind, self._read(entry).reshape(entry.shape))


class DictAsSafetensors(_FromDict, SafetensorsFile):
    def __init__(self, tensors: Mapping[str, Any]) -> None:
        super().__init__(tensors)
        if any(map(_is_torch, tensors.values())):
            self.metadata["format"] = "pt"  # which the loader of Transformers asks for


class DictAsNpz(_FromDict, NpzFile):
    def __init__(self, tensors: Mapping[str, Any]) -> None:
        super().__init__(tensors)
        for entry in self.entries.values():
            if entry.kind in _NOT_IN_NUMPY:
                raise InputError(
                    f"{quoted(entry.name)} is {entry.kind}, which .npz cannot hold; "
                    f"end {option('out')} in .safetensors"
                )
