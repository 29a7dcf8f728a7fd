"""Keeping BLAS to one thread, as its rounding depends on their number."""

import functools
from contextlib import AbstractContextManager

from threadpoolctl import ThreadpoolController

_libraries = functools.cache(ThreadpoolController)  # finding them takes milliseconds


def one_blas_thread() -> AbstractContextManager[object]:
    limits: AbstractContextManager[object] = _libraries().limit(limits=1, user_api="blas")
    return limits
