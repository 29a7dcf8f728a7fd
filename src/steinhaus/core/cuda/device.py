"""The card, and the only ways between it and the host."""

import warnings
from typing import Any

import numpy as np
import torch
import triton

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError

_ON_THE_CPU = 'Use device="cpu" (--device cpu)'


def open_gpu(tensor: torch.Tensor | None = None) -> torch.device:
    """The tensor's card, or else PyTorch's current one."""
    if not torch.cuda.is_available() or torch.version.cuda is None:
        if triton.knobs.runtime.interpret:
            return torch.device("cpu")
        cause, mend = "PyTorch finds no NVIDIA GPU", "check that nvidia-smi shows one"
        if torch.version.cuda is None:
            cause, mend = "this build of PyTorch has none", "install its CUDA build"
        raise InputError(f"CUDA was asked for, but {cause}. {_ON_THE_CPU}, or {mend}.")
    if tensor is not None and tensor.is_cuda:
        card = tensor.device
    else:
        card = torch.device("cuda", torch.cuda.current_device())
    if torch.cuda.get_device_capability(card) < (8, 0):
        raise InputError(
            f"The {torch.cuda.get_device_name(card)} is too old: the kernels need compute "
            f"capability 8.0 or later. {_ON_THE_CPU}."
        )
    return card


def free_bytes(card: torch.device) -> int:
    """What PyTorch can still allocate there, its cache included."""
    if card.type != "cuda":
        return 2**30
    free, total = torch.cuda.mem_get_info(card)
    allowed = torch.cuda.get_per_process_memory_fraction(card) * total
    within_reach = int(min(free + torch.cuda.memory_reserved(card), allowed))
    return within_reach - int(torch.cuda.memory_allocated(card))


def host_tensor(array: Array) -> torch.Tensor:
    """A view of the array, which is only ever read."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(array)


def upload(array: Any, card: torch.device, dtype: torch.dtype = torch.float64) -> torch.Tensor:
    """A contiguous copy on the card."""
    return host_tensor(np.ascontiguousarray(array)).to(card, copy=True).to(dtype)


def download(tensor: torch.Tensor) -> Array:
    """A copy on the host, once the card has caught up."""
    array: Array = tensor.to("cpu", copy=True).numpy()
    return array


def float_type(dtype: np.dtype[Any]) -> torch.dtype:
    return torch.float32 if dtype == np.float32 else torch.float64
