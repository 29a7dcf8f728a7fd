"""The module names under which pickles of version 0.2.0 look for their estimators."""

import sys

import steinhaus

_MODULES = (
    "balanced bisecting fuzzy kmeans kmedians kmedoids minibatch mixture spherical trimmed xmeans"
)

sys.modules.update({f"{__name__}.{name}": steinhaus for name in _MODULES.split()})
