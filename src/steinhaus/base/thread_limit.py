"""The default number of threads, and how threadpoolctl lowers it.

The package imports this at once, as threadpoolctl limits only the pools that it already knows.
"""

import functools
import os

import threadpoolctl


@functools.cache
def _usable_cores() -> int:
    import joblib  # which takes too long for the start of the command line

    return int(joblib.cpu_count())


def _allowed_by_environment() -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(_usable_cores(), int(limit)) if limit.isdigit() and int(limit) else _usable_cores()


def default_thread_count() -> int:
    """Return the cores that this process may use, or fewer by OMP_NUM_THREADS or threadpoolctl."""
    return _PoolController.limit or _allowed_by_environment()


class _PoolController(threadpoolctl.LibController):
    # The pool does what OpenMP does for scikit-learn, so a limit on that holds for it too.
    user_api = "openmp"
    internal_api = "steinhaus"
    # A controller is found by way of a loaded library. We have none, so NumPy's stands in.
    filename_prefixes = ("_multiarray_umath",)
    limit: int | None = None

    def get_num_threads(self) -> int:
        return default_thread_count()

    def set_num_threads(self, num_threads: int) -> None:
        _PoolController.limit = num_threads if 0 < num_threads < _allowed_by_environment() else None

    def get_version(self) -> None:
        return None


threadpoolctl.register(_PoolController)
