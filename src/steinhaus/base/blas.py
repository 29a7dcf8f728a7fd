"""Keeping BLAS to one thread, as its rounding depends on their number."""

import functools
from contextlib import AbstractContextManager

from threadpoolctl import ThreadpoolController


@functools.cache
def _libraries() -> ThreadpoolController:
    """Find the libraries once, as that takes milliseconds. Only loaded ones are found."""
    import scipy.linalg  # noqa: F401  # SciPy has a BLAS of its own

    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    limits: AbstractContextManager[object] = _libraries().limit(limits=1, user_api="blas")
    return limits
