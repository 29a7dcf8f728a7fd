"""Recognising arrays on a GPU, without importing their libraries."""

import sys
from typing import Any


def is_on_gpu(X: object) -> bool:
    """Return whether X is a CUDA tensor of PyTorch or an array of CuPy."""
    torch = sys.modules.get("torch")
    cupy = sys.modules.get("cupy")
    if torch is not None and isinstance(X, torch.Tensor):
        return bool(X.is_cuda)
    return cupy is not None and isinstance(X, cupy.ndarray)


def on_host(values: Any) -> Any:
    """Return a NumPy copy of an array on a GPU, and anything else as it is."""
    if not is_on_gpu(values):
        return values
    if hasattr(values, "get"):
        return values.get()
    tensor = values.detach().cpu()
    is_narrow = tensor.is_floating_point() and tensor.itemsize < 4  # NumPy has no bfloat16
    return (tensor.float() if is_narrow else tensor).numpy()
