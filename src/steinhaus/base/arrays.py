"""The types of arrays, and of the input that users pass."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeGuard

from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Array = NDArray[Any]

#: Checked rows in memory: a C-contiguous float array, or canonical CSR.
Matrix: TypeAlias = "Array | csr_array"

PathLike: TypeAlias = str | os.PathLike[str]


def is_path_list(source: object) -> TypeGuard[Sequence[PathLike]]:
    return (
        isinstance(source, list | tuple)
        and len(source) > 0
        and all(isinstance(item, str | os.PathLike) for item in source)
    )


class Shaped(Protocol):
    """A DataFrame, a sparse matrix, a tensor or a Dask collection."""

    @property
    def shape(self) -> tuple[int, ...]: ...


#: What users pass as `X`.
MatrixLike: TypeAlias = ArrayLike | Shaped | PathLike


#: Beyond this, the square of a difference overflows float64.
MAX_MAGNITUDE = 1e153
