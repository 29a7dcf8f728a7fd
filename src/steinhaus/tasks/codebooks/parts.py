"""What training and encoding share: each subspace as a dataset, and the errors of bad values."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from steinhaus.base.arrays import MAX_MAGNITUDE, Array
from steinhaus.base.errors import InputError
from steinhaus.base.threads import default_thread_count, run_tasks
from steinhaus.io.vectors import blocks_of, detached

if TYPE_CHECKING:
    from steinhaus.core.cuda.dataset import CudaDataset

T = TypeVar("T")

# Parts are worked on side by side as long as their copies take no more than this.
_BYTES_FOR_PARTS = 2**29


def working_type(*dtypes: np.dtype) -> np.dtype:
    return np.dtype(np.float32 if np.result_type(np.float32, *dtypes) == np.float32 else np.float64)


def over_parts(
    task: Callable[[int, Array, int], T], vectors: Array, n_parts: int, dtype: np.dtype, device: str
) -> list[T]:
    """Call `task(part, its columns, threads to use)` for each subspace."""
    n_threads = default_thread_count()
    length = vectors.shape[1] // n_parts
    affordable = _BYTES_FOR_PARTS // (len(vectors) * length * dtype.itemsize)
    at_once = 1 if device == "cuda" else max(1, min(n_parts, n_threads, affordable))

    def run(part: int, _: int) -> T:
        columns = np.require(vectors[:, part * length : (part + 1) * length], dtype, ["C", "A"])
        return task(part, columns, n_threads // at_once)

    return run_tasks(run, n_parts, at_once)


def locate_bad_value(vectors: Array, error: ValueError) -> InputError:
    """Turn the engine's refusal of some value into one that says where it is."""
    for span in blocks_of(*vectors.shape):
        if len(bad := np.argwhere(~(abs(detached(vectors[span])) <= np.float64(MAX_MAGNITUDE)))):
            row, column = bad[0] + (span.start, 0)
            return InputError(
                f"value {column + 1:,} of vector {row + 1:,} is {vectors[row, column]}; "
                "replace it, or drop the vector"
            )
    return InputError(str(error))


def on_gpu(columns: Array, n_threads: int, also_cover: Array | None = None) -> "CudaDataset":
    from steinhaus.core.cuda.dataset import CudaDataset
    from steinhaus.core.cuda.device import host_tensor, open_gpu

    return CudaDataset(host_tensor(columns), open_gpu(), n_threads=n_threads, also_cover=also_cover)
