"""How the Triton kernels are compiled and launched."""

import inspect
from collections.abc import Callable

import torch
import triton
import triton.language as tl

#: Rows are listed and tallied in spans of this many, and one anchor owns each whole span.
SPAN = tl.constexpr(512)
INF = tl.constexpr(float("inf"))


class Kernel:
    """A Triton kernel that is compiled once per type, whatever the sizes and the rows' address."""

    def __init__(self, function: Callable[..., None]) -> None:
        parameters = inspect.signature(function).parameters.values()
        sizes = [each.name for each in parameters if each.annotation in (tl.int32, tl.int64)]
        self.compiled = triton.jit(
            function, do_not_specialize=sizes, do_not_specialize_on_alignment=["rows"]
        )

    def __call__(self, n_programs: int, *arguments: object, **options: object) -> None:
        # Triton launches on the current GPU, whichever the tensors are on.
        with torch.cuda.device_of(next(filter(torch.is_tensor, arguments))):
            # Fusing a product into a sum would change the bits of exact distances and limbs.
            self.compiled[(n_programs,)](*arguments, enable_fp_fusion=False, **options)


@triton.jit
def load_double(pointers: tl.tensor, mask: tl.tensor) -> tl.tensor:
    """Load values of any floating type as float64, and zero outside the mask."""
    values = tl.load(pointers, mask, 0.0)
    if values.dtype != tl.float64:
        values = values.to(tl.float32).to(tl.float64)
    return values
