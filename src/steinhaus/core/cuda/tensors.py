"""From the tensors and CuPy arrays of users to rows that the kernels take, and back."""

import sys
from typing import Any

import torch

from steinhaus.base.arrays import Array
from steinhaus.core import sphere
from steinhaus.core.cuda.device import download, host_tensor

_FLOATS = torch.float16, torch.bfloat16, torch.float32, torch.float64
_VALUES_AT_ONCE = 2**24


def as_tensor(X: Any) -> torch.Tensor:
    """The same memory. DLPack makes PyTorch's stream wait for CuPy's work on it."""
    if isinstance(X, torch.Tensor):
        return X.detach()
    return torch.from_dlpack(sys.modules["cupy"].ascontiguousarray(X))


def like(X: Any, result: torch.Tensor) -> Any:
    """The result in the library that X belongs to."""
    return result if isinstance(X, torch.Tensor) else sys.modules["cupy"].from_dlpack(result)


def check_tensor(X: Any) -> torch.Tensor:
    """Contiguous rows of a floating type, copied on the card only if X is not that."""
    rows = as_tensor(X)
    if rows.layout != torch.strided:
        raise ValueError("A GPU takes dense rows, and X is sparse. Call .to_dense() on it.")
    if rows.ndim != 2 or not rows.numel():
        raise ValueError(
            f"X must have rows and columns, but its shape is {tuple(rows.shape)}. "
            "For a single column use X.reshape(-1, 1)."
        )
    if rows.is_complex():
        raise ValueError("X is complex. Give the real and imaginary parts as columns.")
    return (rows if rows.dtype in _FLOATS else rows.double()).contiguous()


def first_bad_row(rows: torch.Tensor) -> int:
    """The first row with a NaN or an infinity."""
    are_finite = torch.cat([part.isfinite().all(1) for part in _parts(rows)])
    return int(download(are_finite.byte().argmin()))


def unit_rows(rows: torch.Tensor, n_threads: int | None) -> tuple[torch.Tensor, Array]:
    """What `core.sphere.unit_rows` gives; on the card, but for the rounding of each length."""
    dtype = torch.promote_types(rows.dtype, torch.float32)
    if not rows.is_cuda:
        matrix, is_zero = sphere.unit_rows(rows.to(dtype).numpy(), n_threads)
        return host_tensor(matrix), is_zero
    units, zeros = torch.empty_like(rows, dtype=dtype), []
    for part, out in zip(_parts(rows), _parts(units), strict=True):
        values = part.double()
        # Dividing by the largest value first keeps the squares in range.
        values = values * (1 / values.abs().amax(1, keepdim=True).clamp_min(1e-300))
        squares = values.square().sum(1, keepdim=True)
        out.copy_(values * torch.where(squares == 0, 0.0, 1 / squares.sqrt()))
        zeros.append(squares[:, 0] == 0)
    return units, download(torch.cat(zeros))


def _parts(rows: torch.Tensor) -> tuple[torch.Tensor, ...]:
    parts: tuple[torch.Tensor, ...] = rows.split(_VALUES_AT_ONCE // rows.shape[1] + 1)
    return parts
