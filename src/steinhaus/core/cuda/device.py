"""Finding the GPU, and all copies between it and the host."""

import warnings

import numpy as np
import torch
import triton
from numpy.typing import ArrayLike
from torch import Tensor

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError, option


def open_gpu(tensor: Tensor | None = None) -> torch.device:
    """Return the tensor's GPU, or else PyTorch's current one."""
    use_cpu = f"Use {option('device', 'cpu')}"
    if not torch.cuda.is_available() or torch.version.cuda is None:
        if triton.knobs.runtime.interpret:
            return torch.device("cpu")
        cause, fix = "PyTorch finds no NVIDIA GPU", "check that nvidia-smi shows one"
        if torch.version.cuda is None:
            cause, fix = "this build of PyTorch has no CUDA support", "install its CUDA build"
        raise InputError(f"CUDA was asked for, but {cause}. {use_cpu}, or {fix}.")
    gpu = None if tensor is None else tensor.device
    if gpu is None or gpu.type != "cuda":
        gpu = torch.device("cuda", torch.cuda.current_device())
    if torch.cuda.get_device_capability(gpu) < (8, 0):
        raise InputError(
            f"The {torch.cuda.get_device_name(gpu)} is too old: the kernels need compute "
            f"capability 8.0 or later. {use_cpu}."
        )
    return gpu


def free_bytes(gpu: torch.device) -> int:
    """Return how many bytes PyTorch can still allocate there, its cache included."""
    if gpu.type != "cuda":
        return 2**30
    free, total = torch.cuda.mem_get_info(gpu)
    allowed = torch.cuda.get_per_process_memory_fraction(gpu) * total
    within_reach = int(min(free + torch.cuda.memory_reserved(gpu), allowed))
    return within_reach - int(torch.cuda.memory_allocated(gpu))


def host_tensor(array: Array) -> Tensor:
    """Return a view of the array, which must only be read."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(array)


def upload(array: ArrayLike, gpu: torch.device, dtype: torch.dtype = torch.float64) -> Tensor:
    """Return a contiguous copy on the GPU."""
    return host_tensor(np.ascontiguousarray(array)).to(gpu, copy=True).to(dtype)


def download(tensor: Tensor) -> Array:
    """Wait for the GPU, and return a copy on the host."""
    return tensor.to("cpu", copy=True).numpy()


def float_type(dtype: np.dtype) -> torch.dtype:
    return torch.float32 if dtype == np.float32 else torch.float64
