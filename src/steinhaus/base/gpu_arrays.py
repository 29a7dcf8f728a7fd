"""Telling the arrays that lie on a GPU, without importing their libraries."""

import sys
from typing import Any


def is_on_gpu(X: Any) -> bool:
    """Whether it is a CUDA tensor of PyTorch or an array of CuPy."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch is not None and isinstance(X, torch.Tensor):
        return bool(X.is_cuda)
    return cupy is not None and isinstance(X, cupy.ndarray)


def on_host(values: Any) -> Any:
    """A NumPy copy of an array on a GPU; anything else as it is."""
    if not is_on_gpu(values):
        return values
    if hasattr(values, "get"):
        return values.get()
    tensor = values.detach().cpu()
    # NumPy has no bfloat16.
    return (
        tensor.float() if tensor.is_floating_point() and tensor.itemsize < 4 else tensor
    ).numpy()
