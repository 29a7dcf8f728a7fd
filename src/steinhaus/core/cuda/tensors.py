"""From the tensors and CuPy arrays of users to rows that the kernels take, and back."""

import sys

import torch
from torch import Tensor

from steinhaus.base.arrays import Array, Shaped
from steinhaus.base.errors import InputError
from steinhaus.core import sphere
from steinhaus.core.cuda.device import download, host_tensor

_FLOATS = torch.float16, torch.bfloat16, torch.float32, torch.float64
_VALUES_AT_ONCE = 2**24


def as_tensor(X: object) -> Tensor:
    """Return a tensor on the same memory. DLPack makes PyTorch's stream wait for CuPy's work."""
    if isinstance(X, Tensor):
        return X.detach()
    return torch.from_dlpack(sys.modules["cupy"].ascontiguousarray(X))


def like(X: object, result: Tensor) -> Shaped:
    """Return the result in the library that X belongs to."""
    return result if isinstance(X, Tensor) else sys.modules["cupy"].from_dlpack(result)


def check_tensor(X: object) -> Tensor:
    """Return contiguous rows of a floating type, copied on the GPU only if X is not that."""
    rows = as_tensor(X)
    if rows.layout != torch.strided:
        raise InputError("A GPU takes dense rows, and X is sparse. Call .to_dense() on it.")
    if rows.ndim != 2 or not rows.numel():
        raise InputError(
            f"X must have rows and columns, but its shape is {tuple(rows.shape)}. "
            "For a single column use X.reshape(-1, 1)."
        )
    if rows.is_complex():
        raise InputError("X is complex. Give the real and imaginary parts as columns.")
    return (rows if rows.dtype in _FLOATS else rows.double()).contiguous()


def first_bad_row(rows: Tensor) -> int:
    """Return the index of the first row with a NaN or an infinity."""
    are_finite = torch.cat([part.isfinite().all(1) for part in _parts(rows)])
    return int(download(are_finite.byte().argmin()))


def unit_rows(rows: Tensor, n_threads: int | None) -> tuple[Tensor, Array]:
    """Return what `core.sphere.unit_rows` does. On the GPU, lengths may round differently."""
    dtype = torch.promote_types(rows.dtype, torch.float32)
    if not rows.is_cuda:
        matrix, is_zero = sphere.unit_rows(rows.to(dtype).numpy(), n_threads)
        return host_tensor(matrix), is_zero
    units = torch.empty_like(rows, dtype=dtype)
    zeros = []
    for part, out in zip(_parts(rows), _parts(units), strict=True):
        values = part.double()
        # Dividing by the largest value first keeps the squares in range.
        values = values * (1 / values.abs().amax(1, keepdim=True).clamp_min(1e-300))
        squares = values.square().sum(1, keepdim=True)
        out.copy_(values * torch.where(squares == 0, 0.0, 1 / squares.sqrt()))
        zeros.append(squares[:, 0] == 0)
    return units, download(torch.cat(zeros))


def _parts(rows: Tensor) -> tuple[Tensor, ...]:
    return rows.split(_VALUES_AT_ONCE // rows.shape[1] + 1)
