"""A quicker start and end for the program. A library must leave such settings to its caller."""

import atexit
import gc
import importlib
import sys
from types import ModuleType


class _Deferred(ModuleType):
    """Stands in for a module until one of its names is used."""

    def __getattr__(self, name: str) -> object:
        if name.startswith("__") and name not in ("__all__", "__path__"):
            raise AttributeError(name)  # `inspect` and `warnings` ask every module for these
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(importlib.import_module(self.__name__), name)


def shorten() -> None:
    """Save about a third of a small command's time."""
    # Each full search for garbage visits all the libraries' objects, and so does the one at exit.
    gc.set_threshold(10_000, 10, 100)
    atexit.register(gc.freeze)
    # scikit-learn always imports it, which takes longer than the rest of scikit-learn.
    sys.modules.setdefault("scipy.stats", _Deferred("scipy.stats"))
