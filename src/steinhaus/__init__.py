"""Exact, repeatable and fast k-means."""

import lazy_loader

__version__ = "0.2.0"

# Each name in `__init__.pyi` is imported on first use, so that the command line starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
