"""The types of arrays, and of the input that users pass."""

import os
from typing import Any, Protocol, TypeAlias

from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

PathLike: TypeAlias = str | os.PathLike[str]


class Shaped(Protocol):
    """A DataFrame, a sparse matrix, a tensor or a Dask collection."""

    @property
    def shape(self) -> tuple[int, ...]: ...


#: What users pass as `X`.
MatrixLike: TypeAlias = ArrayLike | Shaped | PathLike


#: Beyond this, the square of a difference overflows float64.
MAX_MAGNITUDE = 1e153
