"""Exact, repeatable and fast k-means."""

import lazy_loader

from steinhaus.base import import_hook as _import_hook
from steinhaus.base import thread_limit as _thread_limit  # noqa: F401

__version__ = "0.3.0"

# Each name in `__init__.pyi` is imported on first use, so that the command line starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

_import_hook.import_with("skl2onnx", "steinhaus.export.onnx")
