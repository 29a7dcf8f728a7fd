"""Results to figures. Each function draws on `ax`, or on a new pyplot figure, and returns it."""

import lazy_loader

# The reports share the colours, and must not pay for importing Matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
