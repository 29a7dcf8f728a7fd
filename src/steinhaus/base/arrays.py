"""The types of arrays, and of the input that users pass."""

import os
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Array = NDArray[Any]

#: Checked rows in memory: a C-contiguous float array, or canonical CSR.
Matrix: TypeAlias = "Array | csr_array"

PathLike: TypeAlias = str | os.PathLike[str]


class Shaped(Protocol):
    """A DataFrame, a sparse matrix, a tensor or a Dask collection."""

    @property
    def shape(self) -> tuple[int, ...]: ...


#: What users pass as `X`.
MatrixLike: TypeAlias = ArrayLike | Shaped | PathLike


#: Beyond this, the square of a difference overflows float64.
MAX_MAGNITUDE = 1e153
