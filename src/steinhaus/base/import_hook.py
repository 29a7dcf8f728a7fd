"""Importing one of our modules as soon as the program has imported some other library.

The package imports this module first of all, so it uses only what Python has loaded anyway.
"""

import importlib
import importlib.util
import sys
import warnings
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def import_with(library: str, module: str) -> None:
    """Import `module` now if `library` is loaded, or else right after it is."""
    if sys.modules.get(library):
        _import(library, module)
    else:
        sys.meta_path.insert(0, _Finder(library, module))


def _import(library: str, module: str) -> None:
    try:
        importlib.import_module(module)
    except Exception as error:  # a release that we do not fit must not break either import
        warnings.warn(f"steinhaus cannot work with this {library}: {error!r}", stacklevel=2)


class _Finder:
    """Lets the other finders find the library, and wraps its loader."""

    def __init__(self, library: str, module: str) -> None:
        self._names = library, module
        self._is_searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != self._names[0] or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is not None and spec.loader is not None:
            loader: Any = _Loader(spec.loader, self._names)
            spec.loader = loader
        return spec


class _Loader:
    def __init__(self, loader: Any, names: tuple[str, str]) -> None:
        self._loader, self._names = loader, names

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _import(*self._names)
