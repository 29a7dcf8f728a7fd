"""SciPy's sparse arrays, imported only when one is made: that takes longer than all the rest."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def issparse(value: object) -> bool:
    if "scipy.sparse" not in sys.modules:
        return False
    import scipy.sparse  # which waits, if another thread is still importing it

    return bool(scipy.sparse.issparse(value))


def new_csr(source: object, shape: tuple[int, ...] | None = None) -> "csr_array":
    """Return `scipy.sparse.csr_array(source, shape)`."""
    from scipy.sparse import csr_array

    return csr_array(source, shape)
